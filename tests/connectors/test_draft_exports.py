"""Unedited drafts of series of files, and of numbers that are stored as text, give the right totals."""

import sqlite3
from contextlib import closing
from datetime import date
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import flowkb
from flowkb.connectors.drafts.folders import tables_at

STORES = {"stores.csv": "store_id,city\n1,Oslo\n2,Rome\n"}
FIRST = "sale_id,store_id,amount\n1,1,10\n2,2,20\n"
SECOND = "sale_id,store_id,amount\n3,1,100\n4,2,200\n"
CORRECTED = "sale_id,store_id,amount\n1,1,11\n2,2,22\n"


@pytest.fixture
def answer(kb):
    """The last row of the answer to a goal, from the unedited draft of some data."""

    def ask(subject, goal):
        kb(f"draft {subject} -o draft.ttl").ok()
        kb("register draft.ttl").ok()
        return kb("run -q --goal", goal).ok().splitlines()[-1].split()

    return ask


@pytest.mark.parametrize(
    ("files", "sources"),
    [
        ({"sales_2023.csv": FIRST, "sales_2024.csv": SECOND, **STORES}, {"sales": "sales_*.csv"}),
        ({"2024-01 sales.csv": FIRST, "2024-02 sales.csv": SECOND, **STORES}, {"sales": "* sales.csv"}),
        ({"sales-jan.csv": FIRST, "sales-February.csv": SECOND, **STORES}, {"sales": "sales-*.csv"}),
        ({"sales_1.csv": FIRST, "sales_2.csv": SECOND, "sales_staff.csv": "who\nAnn\n"}, {"sales": "sales_[0-9]*.csv"}),
        ({"north.csv": FIRST, "south.csv": SECOND}, {"data": "data"}),
        ({"sales_2023.csv": FIRST, "sales_2024.csv": CORRECTED, **STORES}, {"sales_2024": "sales_2024.csv"}),
        ({"sales.csv": FIRST, "sales (1).csv": SECOND}, {"sales": "sales.csv"}),
        ({"a.csv": FIRST, "b.csv": FIRST + "3,1,5\n"}, {"a": "a.csv"}),
        ({"budget.csv": FIRST, "actual.csv": SECOND}, {"budget": "budget.csv"}),
        ({"sizes.csv": "id,name\n1,S\n2,M\n", "hues.csv": "id,name\n1,red\n2,blue\n"}, {"hues": "hues.csv"}),
    ],
)
def test_files_are_one_table_unless_they_repeat_each_other(write, files, sources):
    for name, text in files.items():
        write(f"data/{name}", text)
    found = {table.name: Path(table.facts["fk:file"]).name for table in tables_at("data", Path(), None)}
    assert sources.items() <= found.items()


def test_a_total_is_over_all_of_a_series(kb, write, answer):
    for name, text in {"sales_2023.csv": FIRST, "sales_2024.csv": SECOND, **STORES}.items():
        write(f"data/{name}", text)
    assert answer("data", "city,sum(amount)") == ["Rome", "220"]
    kb("plan --goal city,sum(amount) --sink write_file --set sink.path=totals.csv -o totals.xlm").ok()
    assert "warning" not in kb("register totals.xlm").err


def test_a_registered_draft_can_be_removed_and_made_again(write, answer):
    write("sales.csv", FIRST)
    assert answer("sales.csv", "sum(amount)") == ["30"]
    write("sales.csv", FIRST + "3,1,0.25\n")
    Path("draft.ttl").unlink()
    assert answer("sales.csv", "sum(amount)") == ["30.25"]


def test_sqlite_has_numbers_and_dates_among_its_texts(answer, kb):
    with closing(sqlite3.connect("shop.db")) as link:
        link.executescript(
            """CREATE TABLE items (price REAL, stock TEXT, sold TEXT, due TEXT, zip TEXT);
            INSERT INTO items VALUES (9.5, '9', '2024-01-05', '31/01/2024', '02134'),
                ('n/a', '1,000', '', '01/02/2024', '10001'), (100, '', '2023-05-01', 'n/a', '10001')"""
        )
    goal = "max(price),max(stock),min(year(sold)),max(due),min(zip)"
    assert answer("shop.db", goal) == ["100.00", "1000", "2023", "2024-02-01", "02134"]
    kb("plan --goal max(stock) -o most.xlm").ok()
    assert "converts stock by column_settings" in kb("flow convert most.xlm --to sql").refused()


def test_a_date_in_sqlite_that_can_be_read_in_two_ways_is_asked_about(answer, kb):
    with closing(sqlite3.connect("shop.db")) as link:
        link.executescript("CREATE TABLE bills (due TEXT, fee INT); INSERT INTO bills VALUES ('01/02/2024', 5)")
    assert answer("shop.db", "sum(fee)") == ["5"]
    assert "--set bills.date_format=" in kb("run --goal max(due)").err
    assert "2024-02-01" in kb("run --goal max(due) --set bills.date_format=DD/MM/YYYY").ok()


@pytest.mark.parametrize(
    ("texts", "greatest"), [(["100", "n/a"], "100.00"), (["pending", "100"], "pending")], ids=["numbers", "words"]
)
def test_parquet_files_may_disagree_on_a_type(answer, texts, greatest):
    Path("data").mkdir()
    pq.write_table(pa.table({"price": [9.5, 20.25]}), "data/part-0.parquet")
    pq.write_table(pa.table({"price": texts}), "data/part-1.parquet")
    assert answer("data", "max(price)") == [greatest]


def test_a_frame_has_numbers_and_dates_among_its_texts():
    frame = pd.DataFrame({"stock": [9, "n/a", 100], "sold": ["12/31/2023", "1/5/2024", None]})
    result = flowkb.ask(flowkb.from_frames({"items": frame}), "max(stock) as most,max(sold) as latest")
    assert result.to_arrow().to_pylist() == [{"most": 100, "latest": date(2024, 1, 5)}]


def test_the_footnotes_of_a_sheet_are_no_rows(answer):
    workbook = openpyxl.Workbook()
    for row in (["year", "amount"], [2023, 1], [2024, 2], ["Total", 3], [], ["Figures are provisional"]):
        workbook.active.append(row)
    workbook.save("years.xlsx")
    assert answer("years.xlsx", "count(*),sum(amount),max(year)") == ["2", "3", "2024"]


def test_a_first_question_that_is_refused_says_what_to_write(kb, write, answer):
    write("data/shops.csv", "id,name,zip,opened,staff\n1,Oslo,02134,2024-01-05,3\n")
    assert answer("data", "sum(staff)") == ["3"]
    for goal, advice in {
        "name": "Did you mean shop_name",
        "dayofweek(opened)": "kb dictionary dayofweek",
        "zip = 02134": "as in '02134'",
        "opened > 2024-01-01": "as in '2024-01-31'",
        "staff > avg(staff)": "OVER ()",
    }.items():
        assert advice in kb("plan --goal", goal).refused()
