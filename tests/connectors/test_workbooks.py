"""Workbooks in and out. openpyxl writes those that are read, and reads those that are written."""

import io
import zipfile
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import openpyxl
import openpyxl.utils.datetime
import pyarrow as pa
import pytest
import xlsxwriter

import flowkb
from flowkb.connectors.drafts.folders import tables_at
from flowkb.connectors.sources import source


def save(path="in.xlsx", *, merged=(), hidden=(), epoch=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    book.epoch = epoch or book.epoch
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
        if name in hidden:
            sheet.sheet_state = "hidden"
    book.save(path)


def read(columns, path="in.xlsx", **settings):
    batches = source("in", {"file_path": path, **settings}, columns).read(path)
    return [tuple(row.values()) for batch in batches for row in batch.to_pylist()]


@pytest.mark.parametrize("epoch", [None, openpyxl.utils.datetime.MAC_EPOCH])
def test_each_kind_of_cell(epoch):
    noon = datetime(2024, 1, 31, 12, 0, 5)
    cells = {
        "zip": ("007", 1234, "string", ["007", "1234"]),
        "n": (3, " 1200 ", "integer", [3, 1200]),
        "price": (0.1 + 0.2, 10 / 3, "decimal(8,2)", [Decimal("0.30"), Decimal("3.33")]),
        "ratio": (1.234, "2,5", "double", [1.234, 2.5]),
        "day": (date(2024, 2, 1), "31/01/2024", "date", [date(2024, 2, 1), date(2024, 1, 31)]),
        "at": (noon, None, "timestamp", [noon.replace(tzinfo=UTC), None]),
        "clock": (time(9, 30), None, "string", ["09:30:00", None]),
        "took": (timedelta(hours=36), None, "double", [129_600, None]),
        "paid": (True, "no", "boolean", [True, False]),
    }
    first, second, data_types, expected = zip(*cells.values(), strict=True)
    save(Sales=[["Sales in 2024"], [], list(cells), first, [], second], epoch=epoch)
    assert read(dict(zip(cells, data_types, strict=True))) == list(zip(*expected, strict=True))


def test_a_formula_gives_its_saved_value_and_an_error_is_no_null():
    with xlsxwriter.Workbook("in.xlsx") as book:
        sheet = book.add_worksheet("Sums")
        sheet.write_string("A2", "n")
        sheet.write_formula("A3", "=1+1", value=2)
        sheet.write_formula("A4", "=1/0", value="#DIV/0!")
    with pytest.raises(flowkb.RunError, match="sheet 'Sums', row 4, column 'n': '#DIV/0!' is not an integer"):
        read({"n": "integer"})
    assert read({"n": "integer"}, null_text="#DIV/0!") == [(2,), (None,)]


def test_a_formula_that_was_never_calculated_is_no_null():
    save(Sums=[["n", "twice"], [1, "=A2*2"]])
    assert read({"n": "integer"}) == [(1,)]
    with pytest.raises(flowkb.RunError, match="row 2, column 'twice': this formula was saved with no value"):
        read({"twice": "integer"})


def test_merged_labels_are_repeated_and_merged_amounts_are_asked_about():
    rows = [["Region", "Year", "Fee", "2023", None, "2024"], [None, None, None, "Q1", "Q2", "Q1", "Q2"]]
    rows += [["North", 2020, 5, 1, 2, 3, 4], [None, None, None, 5, 6, 7, 8]]
    save(Sales=rows, merged=["A1:A2", "D1:E1", "F1:G1", "A3:A4", "B3:B4", "C3:C4"])
    assert read({"region": "string", "year": "integer", "2024 Q2": "integer"}) == [
        ("North", 2020, 4),
        ("North", 2020, 8),
    ]
    with pytest.raises(flowkb.RunError, match="row 3, column 'Fee': this number is merged"):
        read({"fee": "integer"})
    assert read({"fee": "integer"}, merged_numbers="once") == [(5,), (None,)]
    assert read({"fee": "integer"}, merged_numbers="repeat") == [(5,), (5,)]


def test_which_sheet_is_read():
    save(Blank=[], Old=[["n"], [1]], New=[["n"], [2]], hidden=["Old"])
    assert read({"n": "integer"}) == [(2,)]
    assert read({"n": "integer"}, sheet="old") == [(1,)]
    with pytest.raises(flowkb.RunError, match="has no sheet 'Neww'"):
        read({"n": "integer"}, sheet="Neww")
    save(Old=[["n"], [1]], New=[["n"], [2]])
    with pytest.raises(flowkb.RunError, match=r"has the sheets Old and New\. Say which: --set in\.sheet="):
        read({"n": "integer"})


def test_merged_cells_and_errors_in_ods():
    def text(value, more=""):
        return f'<table:table-cell office:value-type="string" {more}><text:p>{value}</text:p></table:table-cell>'

    error = text("#N/A", 'office:string-value="" calcext:value-type="error"')
    rows = [text("region") + text("n"), text("North", 'table:number-rows-spanned="2"') + text("1")]
    rows.append("<table:covered-table-cell/>" + error)
    prefixes = "".join(
        f' xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    prefixes += ' xmlns:calcext="urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0"'
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    body = f'<office:body><office:spreadsheet><table:table table:name="S">{table}</table:table></office:spreadsheet></office:body>'

    def save_ods(body):
        with zipfile.ZipFile("in.ods", "w") as archive:
            archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            archive.writestr("META-INF/manifest.xml", "<manifest/>")
            archive.writestr("content.xml", f"<office:document-content{prefixes}>{body}</office:document-content>")

    wide_cell = text("x", 'table:number-columns-repeated="16000"')
    many_rows = f'<table:table-row table:number-rows-repeated="1000000">{wide_cell}</table:table-row>'
    save_ods(body.replace(table, many_rows))
    with pytest.raises(flowkb.RunError, match="a sheet that spans over 100,000,000 cells"):
        read({"x": "string"}, "in.ods")
    save_ods(body)
    assert read({"region": "string", "n": "string"}, "in.ods") == [("North", "1"), ("North", "#N/A")]


def test_files_that_cannot_be_read(monkeypatch):
    def refusal():
        with pytest.raises(flowkb.RunError) as caught:
            read({"n": "integer"})
        return str(caught.value)

    for heading in ("A1", "XFD1048575"):
        with xlsxwriter.Workbook("in.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write(heading, "n")
            sheet.write("XFD1048576", 1)
        assert "spans over 100,000,000 cells" in refusal()
    Path("in.xlsx").write_bytes(Path("in.xlsx").read_bytes()[:-100])
    assert "in.xlsx is damaged" in refusal()
    Path("in.xlsx").write_bytes(b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"))
    assert "protected by a password" in refusal()

    monkeypatch.setattr("flowkb.connectors.formats.workbook_files._LARGEST", 1_000_000)
    save(Sales=[["n"], [1]])
    with zipfile.ZipFile("in.xlsx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", " " * 2_000_000)
    assert "is over 1 MB when it is uncompressed" in refusal()


def written(**columns):
    sheet = openpyxl.load_workbook(io.BytesIO(flowkb.to_xlsx(pa.table(columns)))).active
    return {cells[0].value: cells[1:] for cells in sheet.columns}


def test_text_is_written_as_text():
    texts = ["=1+1", "{=A1}", "https://example.org/", "007", " a\nb ", "<r><t>x</t></r>", "#N/A"]
    cells = written(**{"=name": texts})["=name"]
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in cells] == [(text, "s", None) for text in texts]


def test_no_value_is_changed_by_writing_it():
    columns = {
        "small": [10**15 - 1, None],
        "large": [2**53 + 1, 1],
        "price": pa.array([Decimal("19.90"), None], pa.decimal128(38, 2)),
        "exact": [Decimal("0.12345678901234567"), None],
        "ratio": [0.1 + 0.2, float("inf")],
        "day": [date(2024, 1, 31), date(1899, 1, 1)],
        "at": [datetime(2024, 1, 31, 9, 30, tzinfo=UTC), None],
        "paid": [True, False],
    }
    assert {name: [cell.value for cell in cells] for name, cells in written(**columns).items()} == {
        "small": [10**15 - 1, None],
        "large": ["9007199254740993", "1"],
        "price": [19.9, None],
        "exact": ["0.12345678901234567", None],
        "ratio": [0.1 + 0.2, "inf"],
        "day": [datetime(2024, 1, 31), "1899-01-01"],
        "at": [datetime(2024, 1, 31, 9, 30), None],
        "paid": [True, False],
    }


def test_more_than_a_sheet_holds_is_refused():
    with pytest.raises(flowkb.RunError, match="more rows than a sheet's 1,048,575"):
        written(n=pa.arange(0, 1_048_576))
    with pytest.raises(flowkb.RunError, match="row 2 of the column 'note' has more than the 32,767 characters"):
        written(note=["é" * 32_767, "\U0001f600" * 16_384])


def test_a_run_writes_a_workbook(bikes, kb):
    kb("run --goal rider,sum(ride_time) -o out.xlsx").ok()
    assert list(openpyxl.load_workbook("out.xlsx").active.values) == [
        ("rider", "sum_ride_time"),
        ("R1", 840),
        ("R2", 1260),
    ]
    kb("run --goal rider --sink write_file --set write_file.path=out.xlsx --set write_file.sheet=Riders").ok()
    assert sorted(read({"rider": "string"}, "out.xlsx", sheet="Riders")) == [("R1",), ("R1",), ("R2",)]
    assert "trips" in kb("run --goal rider -o trips.csv").refused()
    assert "the output format cannot be inferred" in kb("run --goal rider -o flow.xlm").refused()


def test_the_draft_of_a_report_answers_as_it_is(kb):
    orders = [["Orders in 2024"], ["Author", "Ann"], [], ["Order ID", "Customer ID", "Price", "Weight"]]
    orders += [
        [None, None, None, "kg"],
        [1, "007", 0.1, 1.5],
        [2, "007", 0.3 - 0.1, "n/a"],
        [3, "008", 19.99, "#DIV/0!"],
    ]
    orders.append(["Total", None, 20.29, 1.5])
    customers = [["ID", "City"], ["007", "Oslo"], ["008", "Lima"]]
    save(Cover=[["Our shop"]], Orders=orders, Customers=customers, Blank=[], Old=customers, hidden=["Old"])
    kb("draft in.xlsx -o shop.ttl").ok()
    assert "the sheet 'Cover' is left out" in Path("shop.ttl").read_text()
    store = flowkb.open_store()
    assert flowkb.register(store, "shop.ttl").pes == 2
    answer = flowkb.ask(store, "city, sum(price), sum(weight)")
    assert list(answer) == [("Lima", Decimal("19.99"), None), ("Oslo", Decimal("0.30"), 1.5)]


def test_a_folder_of_workbooks_with_the_same_columns_is_one_table(kb, write):
    write("sales/~$feb.xlsx", "Excel's mark of an open file")
    save("sales/jan.xlsx", January=[["units"], [1]])
    save("sales/feb.xlsx", February=[["units"], [2]])
    kb("draft sales -o sales.ttl").ok()
    kb("register sales.ttl").ok()
    assert list(flowkb.ask(flowkb.open_store(), "sum(units)")) == [(3,)]


def test_a_point_in_a_text_may_part_thousands_but_that_of_a_number_never_does():
    def drafted_rows(*rows):
        save(Sales=[["price", "units"], *rows])
        (table,) = tables_at("in.xlsx", Path(), None)
        return read({column.label: column.data_type for column in table.columns}, **table.settings)

    assert drafted_rows(["2,5", "1.200"], ["1,25", "3"]) == [(2.5, 1200), (1.25, 3)]
    assert drafted_rows(["2,5", 1.125], ["1,25", 3]) == [(2.5, 1.125), (1.25, 3)]


def test_a_workbook_is_not_added_to_its_own_export(write):
    write("shop/sales/all.csv", "units\n1\n")
    save("shop/sales/all.xlsx", Sheet1=[["units"], [1]])
    assert [table.name for table in tables_at("shop/sales", Path(), None)] == ["all_csv", "all_xlsx"]
    with pytest.raises(flowkb.InputError, match="workbooks among other files"):
        tables_at("shop", Path(), None)
