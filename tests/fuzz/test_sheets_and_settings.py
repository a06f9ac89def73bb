"""Damage inside a workbook's archive, or to the settings for a file's cells, gives rows or one of our errors."""

import io
import json
import zipfile
from contextlib import suppress
from datetime import date
from pathlib import Path

import xlsxwriter

import flowkb
from flowkb.connectors.drafts.folders import tables_at
from flowkb.connectors.sources import source
from tests.support.mutating import mutants
from tests.support.reshaping import reshaped_json

COLUMNS = {"region": "string", "weight": "double", "day": "date", "amount": "decimal(8,2)"}
REPORT = """Sales
region,weight,day,amount
,kg,,
NA,"1,5",31/01/2024,"$1,200.50"
region,weight,day,amount
EU,n/a,01/02/2024,($3.00)
Total,,,"$1,197.50"
Source: us
"""
SETTINGS = {
    "header_row": "2",
    "null_text": ["n/a", "NA"],
    "date_format": "DD/MM/YYYY",
    "column_settings": {
        "region": {"null_text": []},
        "weight": {"decimal_mark": ","},
        "amount": {"number_symbol": "$", "accounting": "true", "decimal_mark": "."},
    },
    "units_row": {"weight": "kg"},
    "repeated_header": ["region", "day"],
    "total_row": {"column": ["region"], "label": ["Total", "* Total"], "sum_of": "amount"},
    "footnote": "Source",
}
SETTING_WORDS = (*COLUMNS, "sums", "below", "YY", "MM/MM", "DD MMM YYYY", "%", "(", "*", ".", ",", "delimiter")
CELL_WORDS = ("A1", "B0", "XFD9", "A1048577", "D4:A1", '"s"', '"e"', '"d"', '"b"', "1e308", "-1", "2958466", "NaN")


def as_settings(values):
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in values.items()}


def row_count(path, settings):
    batches = source("in", {**settings, "file_path": path}, COLUMNS).read(path)
    return sum(batch.num_rows for batch in batches)


def test_damaged_settings_give_rows_or_our_error():
    Path("in.csv").write_text(REPORT)
    assert row_count("in.csv", as_settings(SETTINGS)) == 2
    for text in reshaped_json([json.dumps(SETTINGS)], 100, SETTING_WORDS):
        try:
            assert row_count("in.csv", as_settings(json.loads(text))) <= 7, text
        except flowkb.FlowkbError:
            continue
        except Exception as error:
            error.add_note(text)
            raise


def workbook_parts():
    """The XML, by its name in the archive, of a workbook with merged cells, dates and a formula."""
    with xlsxwriter.Workbook(file := io.BytesIO(), {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet("Sales")
        sheet.merge_range("A1:D1", "Sales")
        sheet.write_row("A2", COLUMNS)
        sheet.merge_range("A3:A4", "North")
        sheet.write_row("B3", [1.5, date(2024, 1, 31), 12])
        sheet.write_row("B4", [2, date(2024, 2, 1), "=D3"])
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def save(parts):
    with zipfile.ZipFile("in.xlsx", "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)


def test_a_workbook_with_damaged_xml_gives_rows_or_our_error():
    parts = workbook_parts()
    save(parts)
    assert row_count("in.xlsx", {}) == 2
    for name, runs in {"xl/worksheets/sheet1.xml": 60, "xl/workbook.xml": 10, "xl/sharedStrings.xml": 10}.items():
        for number, text in enumerate(mutants([parts[name]], runs, CELL_WORDS)):
            save(parts | {name: text})
            try:
                row_count("in.xlsx", {})
            except flowkb.FlowkbError as error:
                assert "in.xlsx" in str(error), text
            if number % 10 == 0:
                with suppress(flowkb.FlowkbError):
                    assert tables_at("in.xlsx", Path(), None), text
