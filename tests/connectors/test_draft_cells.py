"""What a draft finds in a text file's cells, and that a run then reads the same."""

from dataclasses import replace
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest

from flowkb.connectors.drafts.folders import tables_at
from flowkb.connectors.sources import source


@pytest.fixture
def drafted(write):
    """For a file's text: its table, and its columns as a run reads them with the drafted types and settings."""

    def draft(content, name="a.csv"):
        path = str(write(name, content))
        (table,) = tables_at(path, Path(), None)
        reader = source("a", {"file_path": path, **table.settings}, {})
        columns = {}
        for column in table.columns:
            if not any("A run stops" in note for note in column.notes):
                wanted = {c.label: "string" for c in table.columns} | {column.label: column.data_type}
                batches = replace(reader, columns=wanted).read(path)
                columns[column.label] = [value for batch in batches for value in batch[column.label].to_pylist()]
        return table, columns

    return draft


def decimals(text):
    return [Decimal(number) for number in text.split()]


@pytest.mark.parametrize(
    ("cells", "data_type", "values"),
    [
        ("1|n/a|-|NULL| NA ", "integer", [1, None, None, None, None]),
        ("$1,234.50|($12.00)|-$3", "decimal(18,2)", decimals("1234.5 -12 -3")),
        ("1.234,50 €|7,00 €", "decimal(18,2)", decimals("1234.5 7")),
        ("$1,234|$5", "decimal(18,2)", decimals("1234 5")),
        ("1,234|12,500|7", "integer", [1234, 12500, 7]),
        ("1 234 567|12", "integer", [1234567, 12]),
        ("12.34|0.10", "decimal(18,2)", decimals("12.34 0.1")),
        ("9.5|12|0.25", "decimal(18,2)", decimals("9.5 12 0.25")),
        ("1.000|2.500", "decimal(18,3)", decimals("1 2.5")),
        ("0.123456789|1.5", "double", [0.123456789, 1.5]),
        ("1e-3|2|inf", "double", [0.001, 2, float("inf")]),
        ("12.5%|3.0%", "decimal(18,1)", decimals("12.5 3")),
        ("$5|€5", "string", ["$5", "€5"]),
        ("1.5|1,5", "string", ["1.5", "1,5"]),
        ("12|007|NA", "string", ["12", "007", None]),
        ("1|99999999999999999999", "string", ["1", "99999999999999999999"]),
        ("1.2.10|1.3.11", "string", ["1.2.10", "1.3.11"]),
        ("yes|No|n/a", "boolean", [True, False, None]),
        ("yes|no|unknown", "string", ["yes", "no", "unknown"]),
        ("01/02/2024|13/02/2024|\\N", "date", [date(2024, 2, 1), date(2024, 2, 13), None]),
        ("1/2/24|2/13/24", "date", [date(2024, 1, 2), date(2024, 2, 13)]),
        ("05-Mar-24|06-Mar-24", "date", [date(2024, 3, 5), date(2024, 3, 6)]),
        ("Jan 1 2000|Feb 1 2000", "date", [date(2000, 1, 1), date(2000, 2, 1)]),
        ("12%|0.3", "string", ["12%", "0.3"]),
        ("2024-02-30|2024-01-01", "string", ["2024-02-30", "2024-01-01"]),
        ("13/01/2024|01/13/2024", "string", ["13/01/2024", "01/13/2024"]),
        ("Oslo|NULL|Null|None", "string", ["Oslo", None, "Null", "None"]),
    ],
)
def test_a_column_is_read_as_its_cells_are_meant(drafted, cells, data_type, values):
    table, columns = drafted("who,v\n" + "".join(f'x,"{cell}"\n' for cell in cells.split("|")))
    assert (table.columns[1].data_type, columns["v"]) == (data_type, values)


def test_a_version_is_no_number(drafted):
    assert drafted("app,version\na,1.1\nb,1.10\n")[1]["version"] == ["1.1", "1.10"]


def test_the_last_of_many_rows_counts(drafted):
    table, _ = drafted("a,b,c\n" + "1,1,1\n" * 30_000 + "01,1.25,n/a\n")
    assert [column.data_type for column in table.columns] == ["string", "decimal(18,2)", "integer"]


def test_na_is_null_where_the_file_shows_it_and_is_no_country(drafted):
    _, columns = drafted("country,town,n\nNO,Oslo,1\nNA,NA,NA\n")
    assert columns == {"country": ["NO", "NA"], "town": ["Oslo", None], "n": [1, None]}
    assert drafted("sex,n\nMALE,1\nFEMALE,2\nNA,NA\n")[1]["sex"] == ["MALE", "FEMALE", None]
    table, columns = drafted("town,n\nOslo,1\nNA,2\n")
    assert columns["town"] == ["Oslo", "NA"] and table.columns[0].notes[0].startswith("Check:")


def test_each_column_may_have_its_own_notation(drafted):
    _, columns = drafted("a;b;c;d\n1,5;1.5;31/01/2024;01/31/2024\n")
    assert list(columns.values()) == [decimals("1.5"), decimals("1.5"), [date(2024, 1, 31)], [date(2024, 1, 31)]]


@pytest.mark.parametrize(("cell", "setting"), [("01/02/2024", "date_format"), ("1.234", "decimal_mark")])
def test_what_can_be_read_in_two_ways_is_left_for_the_user(drafted, cell, setting):
    table, _ = drafted(f"a;b\nx;{cell}\n")
    assert setting in table.columns[1].notes[0] and table.settings == {"delimiter": ";"}


@pytest.mark.parametrize(
    ("content", "amounts"),
    [
        ("Sales 2024\n\nregion,amount\n,EUR\nN,10\nS,20\nTotal,30\n", [10, 20]),
        ('region,amount\nN,$900.00\nS,($5.00)\nE,$200.00\nTotal,"$1,095.00"\n', [900, -5, 200]),
        ("region;amount\nN;1.200\nS;500\nSumme;1.700\n", [1200, 500]),
        ("region;amount\nN;10\nS;20\nTotal;30,00 €\n", [10, 20]),
        ("year,amount\n2023,10\n2024,20\nTotal,15\n", [10, 20]),
        ("region,amount\nN,10\nS,20\nSubtotal,30\nE,1\nW,2\nSubtotal,3\nGrand Total,33\n", [10, 20, 1, 2]),
        ("region,amount\nN,10\nS,20\nE,4\n,34\n", [10, 20, 4]),
        ("region,amount\nN,10\nN,20\nN Total,30\nS,5\nS Total,5\nGrand Total,35\n", [10, 20, 5]),
        ("region,town,amount\nN,A,10\nN,B,20\nN,Subtotal,30\nS,C,5\nS,Subtotal,5\nTotal,,35\n", [10, 20, 5]),
        ("a,b,amount\nE,x,7\nE,x Total,7\nE Total,,7\nN,y,1\nN,y Total,1\nN,z,2\nN,z Total,2\nN Total,,3\n", [7, 1, 2]),
        ("region,amount\nTotal,35\nN,10\nE,20\nS,5\n", [10, 20, 5]),
        ("region,town,amount\nAll,Total,35\nN,Total,30\nN,A,10\nN,B,20\nS,Total,5\nS,C,5\n", [10, 20, 5]),
        ("sex,year,amount\nF,2023,1\nF,2024,2\nTotal,2023,5\nTotal,2024,9\nM,2023,4\nM,2024,7\n", [1, 2, 4, 7]),
        (
            "firm,year,amount\nBP,2023,1\nBP,2024,2\nTotal,2023,5\nTotal,2024,8\nEni,2023,4\nEni,2024,7\n",
            [1, 2, 5, 8, 4, 7],
        ),
        ("item,amount\na,9\n\ufeffitem,amount\nb,100\n", [9, 100]),
        ("film,amount\nAlien,5\nTotal Recall,5\nHeat,4\n", [5, 5, 4]),
        ("film,amount\nAlien,5\nTotal Recall,5\nHeat,4\nTotal,14\n", [5, 5, 4]),
        ("film,amount\nAlien,5\nHeat,4\nTotal Recall,7\n", [5, 4, 7]),
        ("firm,amount\nShell,30\nBP,20\nTotal,18\n", [30, 20, 18]),
        ("firm,land,amount\nShell,UK,10\nBP,UK,20\nTotal,France,30\n", [10, 20, 30]),
        ("firm,amount\nShell,pending\nBP,20\n", ["pending", "20"]),
    ],
)
def test_units_and_totals_are_left_out_and_data_is_not(drafted, content, amounts):
    assert drafted(content)[1]["amount"] == amounts


@pytest.mark.parametrize(
    "below",
    [
        "Source: a census,,",
        "Source: a census, 2020\n* provisional",
        ',,\nAll figures are rounded,,\n"Ask us\nfor more",,\n\n',
        "Total,6,3\n\n(3 rows affected)\r\n",
    ],
)
def test_footnotes_are_left_out(drafted, below):
    assert drafted(f"town,n,m\nA,1,1\nB,2,1\nC,3,1\n{below}")[1]["town"] == ["A", "B", "C"]


@pytest.mark.parametrize("last", ["Alien: Resurrection,", "The Lord of the Rings,", '"Heat\nNote: long",'])
def test_a_last_row_with_just_a_name_is_data(drafted, last):
    assert drafted(f"film,n\nA,1\nB,2\n{last}\n")[1]["n"] == [1, 2, None]


def test_a_footnote_is_left_out_of_a_later_and_longer_export(drafted, write):
    table, _ = drafted("town,n\nA,1\n(1 rows affected)\n")
    path = str(write("a.csv", "town,n\n" + "Bergen,1\n" * 300_000 + "(300000 rows affected)\n"))
    batches = source("a", {"file_path": path, **table.settings}, {"town": "string"}).read(path)
    assert sum(batch.num_rows for batch in batches) == 300_000


def test_a_title_is_recorded(drafted):
    assert drafted("Sales\n\na;b\n1;2\n")[0].settings == {"delimiter": ";", "header_row": "3"}


def test_a_first_row_of_data_is_no_header_but_one_of_years_is(drafted):
    assert drafted("Oslo,12\nRome,30\n")[1] == {"column_1": ["Oslo", "Rome"], "column_2": [12, 30]}
    assert list(drafted("town,2023,2024\nOslo,1,2\n")[1]) == ["town", "2023", "2024"]


def test_json_has_the_keys_of_all_its_rows(drafted):
    _, columns = drafted('{"a": 1.234}\n' * 10_001 + '{"a": "n/a", "b": true}\n', "a.jsonl")
    assert (columns["a"][-2:], columns["b"][-2:]) == ([Decimal("1.234"), None], [None, True])


def test_spaces_around_a_text_are_kept_and_pointed_out_where_they_part_equal_values(drafted):
    table, columns = drafted("name,town,n\nBob,Oslo ,1\n Bob ,Bergen, 2 \nAnn,Oslo ,3\n")
    assert columns == {"name": ["Bob", " Bob ", "Ann"], "town": ["Oslo ", "Bergen", "Oslo "], "n": [1, 2, 3]}
    name, town, _ = table.columns
    assert "' Bob ' and 'Bob' differ only in spaces" in name.notes[0]
    assert not town.notes
