"""Python's values become the arrays that Arrow itself would make, and an ordinary run does not import pandas."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal
from http import HTTPStatus

import pyarrow as pa
import pytest

from flowkb.connectors.python_values import array_of

LISTS = [
    [],
    [0, -(2**63), 2**63 - 1],
    [0.1, -0.0, float("nan"), float("inf")],
    [True, False, False] * 7,
    ["", "a", "b\0c"],
    ["Zoë", "", "😀"],
    [b"\xff", b""],
    [date.min, date(1969, 12, 31), date.max],
    [1, 2.5],
    [True, 1],
    [2**63],
    ["\ud800"],
    [HTTPStatus.OK],
    [Decimal("1.50")],
    [date(2024, 1, 31), datetime(2024, 1, 31, 9, 30)],
]
RUN = """
import sys, flowkb
program = flowkb.Program("flow.py")
program.read("rides", settings={"connection": "sqlite:///in.db", "table": "rides"}, columns=RIDES)
program.read("riders", settings={"file_path": "in.csv", "null_text": "n/a"}, columns=RIDERS)
program.check(input="riders", key=["name"])
both = RIDES | RIDERS
program.join("join", inputs=("rides", "riders"), kind="left", on="rider = name", select=", ".join(both), columns=both)
program.call("pe", input="join", code="pe:twice", folder=".", arguments={"km": "km"}, results={"far": "far"},
             columns={"name": "string", "seen": "timestamp", "far": "double"})
program.show(input="pe")
program.run(output=sys.stdout)
assert "pandas" not in sys.modules
"""


def outcome(function, values, kind):
    try:
        array = function(values, kind)
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        return repr(error)
    array.validate(full=True)
    return array.type, array.null_count, repr(array.to_pylist())


@pytest.mark.parametrize("values", LISTS, ids=ascii)
def test_an_array_is_that_of_arrow(values):
    for kind in (None, pa.string(), pa.int64(), pa.float64()):
        for given in (values, [None, *values, None]):
            assert outcome(array_of, given, kind) == outcome(pa.array, given, kind)


def test_a_run_over_a_database_a_file_and_a_function_does_not_import_pandas(write):
    pytest.importorskip("pandas")
    with closing(sqlite3.connect("in.db")) as database:
        database.executescript("CREATE TABLE rides (rider, km, day); INSERT INTO rides VALUES ('Zoë', 1.5, NULL)")
    write("in.csv", "Riders\nname,age,seen\nZoë,1 200,2024-01-31 09:30\n,,\nAl,n/a,\n")
    write("pe.py", "def twice(km):\n    return {'far': 2 * km}")
    rides = {"rider": "string", "km": "double", "day": "date"}
    riders = {"name": "string", "age": "integer", "seen": "timestamp"}
    script = f"RIDES = {rides}\nRIDERS = {riders}{RUN}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, encoding="utf-8", check=False)
    assert done.stdout.split() == ["name", "seen", "far", "Zoë", "2024-01-31", "09:30:00", "3.0"], done.stderr
    assert done.returncode == 0, done.stderr
