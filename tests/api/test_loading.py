import sqlite3
import subprocess
import sys
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet
import pytest

import flowkb


def test_every_public_name_loads_and_is_documented():
    assert sorted(name for names in flowkb._MODULES.values() for name in names.split()) == sorted(flowkb.__all__)
    for name in flowkb.__all__:
        assert getattr(flowkb, name).__doc__, name
    with pytest.raises(AttributeError):
        _ = flowkb.build


def test_planning_imports_no_rdf_library(kb):
    kb("plan --goal fft2d").ok()
    code = "import sys, flowkb; flowkb.plan(flowkb.open_store(), 'fft2d'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "clingo" in loaded
    assert {"rdflib", "pyoxigraph", "owlrl", "pyshacl", "networkx", "flowkb.kb.xlm"}.isdisjoint(loaded)


def test_writing_a_plain_plan_imports_no_sql_parser_and_no_rdf_library(kb):
    kb("plan --goal fft2d").ok()
    plan = "flowkb.plan(flowkb.open_store(), 'fft2d').plans[0]"
    code = (
        f"import sys, flowkb; flowkb.write_flow(flowkb.assemble({plan}, auto_bind=True), 'f.xlm'); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "flowkb.relational.to_xlm" in loaded
    assert {"sqlglot", "networkx", "pyoxigraph"}.isdisjoint(loaded)


@pytest.mark.parametrize("extension", ["parquet", "db"])
def test_a_question_over_typed_data_imports_neither_pandas_nor_arrows_functions(extension, kb):
    rows = {"town": ["Oslo", "Bern", "Oslo"], "people": [1, 2, 4]}
    if extension == "parquet":
        pyarrow.parquet.write_table(pa.table(rows), "towns.parquet")
    else:
        with closing(sqlite3.connect("towns.db")) as database, database:
            database.execute("CREATE TABLE towns (town TEXT, people INTEGER)")
            database.executemany("INSERT INTO towns VALUES (?, ?)", zip(*rows.values(), strict=True))
    kb(f"draft towns.{extension} -o towns.ttl").ok()
    kb("register towns.ttl").ok()
    command = [sys.executable, "-X", "importtime", "-c", "from flowkb.cli.main import main; main()"]
    done = subprocess.run([*command, "run", "--goal", "town,sum(people)"], capture_output=True, text=True, check=True)
    assert done.stdout.split()[2:] == ["Bern", "2", "Oslo", "5"]
    loaded = set(done.stderr.split())
    assert "duckdb" in loaded
    assert {"pandas", "pyarrow.compute", "pyarrow.dataset", "fsspec", "rdflib", "networkx", "rich"}.isdisjoint(loaded)
