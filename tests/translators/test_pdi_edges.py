"""Values on which PDI's functions and a flow's differ: zero divisors, halves, parts of days and emoji.

No PDI is run here. The import's values are those that Kettle's source gives, and each export is read back.
"""

from pathlib import Path

import pytest

import flowkb
from tests.support.kettle import fields, grid, step, transformation
from tests.support.tables import plain
from tests.translators.stores import read, save, store

EMOJI = "\U0001f600"


def rows(file):
    return list(flowkb.run(store(), file, counts=False))


def calculating(function, described, lines, result_type):
    """A transformation that works out the function of its fields a and b."""
    second = "b" if " b:" in described else None
    calculation = {"field_name": "r", "calc_type": function, "field_a": "a", "field_b": second}
    work = step("work", "Calculator", calculation=calculation | {"value_type": result_type})
    return transformation(grid("in", described, *lines), work)


def results(file):
    """The text of each row's last value, once it is seen that the file's export gives the same."""
    save(read(file), "back.ktr")
    found = [str(row[-1]) for row in rows(file)]
    assert sorted(str(row[-1]) for row in rows("back.ktr")) == sorted(found)
    return found


TIMES = "a:Date:ddHH b:Date:ddHH"


@pytest.mark.parametrize(
    ("function", "described", "result_type", "expected"),
    [
        ("DIVIDE", "a:Number b:Integer", "Number", {"1,0": "inf", "-1,0": "-inf", "0,0": "nan", ",0": "None"}),
        ("PERCENT_1", "a:Number b:Number", "Number", {"1,0": "inf", "1,4": "25.0"}),
        ("DIVIDE", "a:Integer b:Integer", "Integer", {"7,2": "3", ",0": "None", "1,": "None"}),
        ("REMAINDER", "a:Integer b:Number", "Number", {"7,0": "nan", "7,2.5": "2.0"}),
        ("REMAINDER", "a:Number b:Number", "Integer", {"7.6,2.6": "2"}),
        ("SQUARE_ROOT", "a:Number", "Number", {"-1": "nan", "2.25": "1.5"}),
        ("SQUARE_ROOT", "a:Integer", "Number", {"-1": "0.0", "8": "3.0"}),
        ("COMBINATION_2", "a:Integer b:Integer", "Number", {"1,1": "1.0"}),
        ("ROUND_STD_2", "a:Number b:Integer", "Number", {"1.005,2": "1.01", "-1.005,2": "-1.01", "25,-1": "30.0"}),
        ("ROUND_2", "a:Number b:Integer", "Number", {"1.015,2": "1.02", "0.545,2": "0.54", "2.5,0": "2.0"}),
        ("DATE_DIFF", TIMES, "Integer", {"0201,0123": "0", "0123,0301": "-1", "0323,0101": "2", "0101,": "None"}),
        ("COPY_FIELD", "a", "Integer", {"1.7": "1", "-1.7": "-1"}),
        ("UPPER_CASE", "a", "String", {"Straße": "STRASSE"}),
    ],
)
def test_a_calculation_gives_kettles_value(function, described, result_type, expected):
    assert results(calculating(function, described, expected, result_type)) == list(expected.values())


@pytest.mark.parametrize(
    ("function", "kind", "cause"),
    [
        ("DIVIDE", "Integer", "divides by zero"),
        ("PERCENT_1", "BigNumber", "divides by zero"),
        ("REMAINDER", "Integer", "divides by zero"),
        ("SQUARE_ROOT", "BigNumber", "takes the root of a negative"),
    ],
)
def test_a_calculation_fails_where_kettles_does(function, kind, cause):
    with pytest.raises(flowkb.RunError, match=f"the calculation r {cause}"):
        rows(calculating(function, f"a:{kind} b:{kind}", ["4,2", "-1,0"], kind))


@pytest.mark.parametrize(("function", "line"), [("ADD_DAYS", ",1"), ("ADD_MONTHS", "0101,"), ("ADD_HOURS", ",1")])
def test_adding_to_a_date_fails_for_a_null(function, line):
    with pytest.raises(flowkb.RunError, match="the calculation r adds to a date, and a field of it is null"):
        rows(calculating(function, "a:Date:ddHH b:Integer", ["0101,1", line], "Date"))


def test_a_calendar_of_a_constant_and_a_sequence_needs_no_check():
    counter = step("n", "Sequence", valuename="b", start_at=0, increment_by=7)
    later = {"field_name": "r", "calc_type": "ADD_DAYS", "field_a": "a", "field_b": "b", "value_type": "Date"}
    flow = read(transformation(grid("in", "a:Date:ddHH", "0101"), counter, step("w", "Calculator", calculation=later)))
    assert "Abort" not in [node.optype for node in flow.nodes]


def test_a_constant_divisor_needs_no_check():
    constant = step("c", "Constant", fields=fields("b:Integer", nullif="2"))
    division = {"field_name": "r", "calc_type": "DIVIDE", "field_a": "a", "field_b": "b", "value_type": "Integer"}
    flow = read(transformation(grid("in", "a:Integer", "7"), constant, step("w", "Calculator", calculation=division)))
    assert "Abort" not in [node.optype for node in flow.nodes]


def test_a_search_disregards_the_case_of_ascii_only():
    change = {"in_stream_name": "s", "replace_string": "café", "replace_by_string": "x", "case_sensitive": False}
    replacing = step("r", "ReplaceString", fields={"field": change})
    assert results(transformation(grid("in", "s", "CAFé", "CAFÉ"), replacing)) == ["x", "CAFÉ"]


def saving(**settings):
    return step("out", "TextFileOutput", separator=",", file={"name": "out.csv"}, **settings)


def test_an_infinity_is_written_as_java_does():
    rows(transformation(grid("in", "x:Number:0.00", "∞", "-∞", "1"), saving()))
    assert Path("out.csv").read_text(encoding="utf-8") == "∞\n-∞\n1.00\n"


def test_padding_and_fixed_widths_count_an_emoji_as_two(write):
    padding = {"in_stream_name": "s", "padding_type": "left", "pad_len": 4, "pad_char": "*"}
    texts = grid("in", "s", f"a{EMOJI}", f"abc{EMOJI}")
    padded = transformation(texts, step("pad", "StringOperations", fields={"field": padding}))
    assert results(padded) == [f"*a{EMOJI}", f"abc{EMOJI}"]

    rows(transformation(texts, saving(fields=fields("s", length=4))))
    assert Path("out.csv").read_text(encoding="utf-8") == f"a{EMOJI} \nabc?\n"

    cells = [{"name": "s", "position": 0, "length": 3}, {"name": "t", "position": 3, "length": 2}]
    source = {"name": str(write("fixed.txt", f"a{EMOJI}bc\n")), "type": "Fixed"}
    assert rows(transformation(step("in", "TextFileInput", file=source, fields={"field": cells}))) == [
        (f"a{EMOJI}", "bc")
    ]


def reading(write, is_lazy=True, **of_fields):
    write("in.csv", "1/2/2024;yes;1.50;007;05-JAN-2024\n01/02/2024;;2;8;\n")
    described = fields(
        "d:Date:dd/MM/yyyy b:Boolean x:Number:#.# n:Integer:# m:Date:dd-MMM-yyyy", group=",", **of_fields
    )
    settings = {"filename": "in.csv", "separator": ";", "enclosure": '"', "header": False}
    return step("in", "CsvInput", fields=described, lazy_conversion=is_lazy, **settings)


@pytest.mark.parametrize(
    ("is_lazy", "middle", "listed", "written"),
    [
        (False, step("s", "Dummy"), "", "01/02/2024,Y,1.5,7,05-Jan-2024\n01/02/2024,,2,8,\n"),
        (True, step("s", "Dummy"), "", "1/2/2024,yes,1.50,7,05-JAN-2024\n01/02/2024,,2,8,\n"),
        (True, step("s", "Dummy"), "d:Date:yyyyMMdd x:Number:0.0", "20240201,1.5\n20240201,2.0\n"),
        (True, step("s", "MemoryGroupBy", group={"field": {"name": "d"}}), "d", "1/2/2024\n"),
        (True, step("s", "IfNull", selectFields=True, fields={"field": {"name": "b", "value": "N"}}), "b", "yes\nN\n"),
        (True, step("s", "SelectValues", fields={"meta": {"name": "b", "storage_type": "normal"}}), "b n", "Y,7\n,8\n"),
    ],
)
def test_an_output_copies_the_text_of_a_lazy_field_that_keeps_its_format(write, is_lazy, middle, listed, written):
    rows(transformation(reading(write, is_lazy), middle, saving(fields=fields(listed))))
    assert Path("out.csv").read_text() == written


@pytest.mark.parametrize(
    ("listed", "first_cell"),
    [(fields("d"), "1/2/2024"), (fields("d", trim_type="both"), "01/02/2024"), (fields(""), "01/02/2024")],
)
def test_the_trim_type_of_an_output_replaces_that_of_a_lazy_input(write, listed, first_cell):
    rows(transformation(reading(write, trim_type="both"), saving(fields=listed)))
    assert Path("out.csv").read_text().splitlines()[0].split(",")[0] == first_cell


@pytest.mark.parametrize("listed", ["", "x"])
def test_an_output_of_a_lazy_field_with_an_exponent_is_engine_specific(write, listed):
    write("in.csv", "1.50E3\n")
    settings = {"filename": "in.csv", "separator": ";", "enclosure": '"', "header": False, "lazy_conversion": True}
    source = step("in", "CsvInput", fields=fields("x:Number:0.0E0", group=","), **settings)
    with pytest.raises(flowkb.InputError, match="writes a number by the mask"):
        rows(transformation(source, saving(fields=fields(listed))))


COLUMNS = {"x": "double", "n": "bigint", "m": "decimal(30,20)", "s": "varchar", "d": "date"}
ROWS = f"""x,n,m,s,d
1.005,2,0.99999999999999999999,a{EMOJI},2024-01-31
0.075,2,-1.00000000000000000001,abc{EMOJI}ß,
2.675,0,2.5,ß,2024-02-01
-0.0,-1,,,
"""


@pytest.mark.parametrize(
    ("values", "written"),
    [
        ("1 / x, 7 // n, 7 % n", "<calc_type>ADD<"),
        ("round(x, 2), round(x, n), x::decimal(9,2)", "ROUND_STD_1"),
        ("floor(m), ceil(m), round(m, 0)", "ROUND_STD_1"),
        ("lpad(s, 4, '*'), rpad(s, 4, '*'), upper(s)", "****"),
        ("d + 1", "IS NULL"),
    ],
)
def test_an_export_gives_the_flows_values(write, values, written):
    write("t.csv", ROWS)
    flow = read(write("q.sql", f"SELECT {values} FROM read_csv('t.csv', header = true, columns = {COLUMNS})"))
    save(flow, "q.ktr")
    assert written in Path("q.ktr").read_text(encoding="utf-8")
    assert plain(rows("q.ktr")) == plain(rows(flow))
