"""Data frames in, results out, and both in a notebook."""

import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import flowkb
from flowkb.connectors.drafts.frames import tables_of
from flowkb.connectors.frame_source import frame_source
from tests.support.engines import engines

CUSTOMERS = pd.DataFrame({"id": [1, 2], "city": pd.Categorical(["Oslo", "<b>Lima</b>"])}).set_index("id")
ORDERS = pd.DataFrame({"id": [7, 8, 9, 10], "customer_id": [1, 1, 2, None], "amount": [1.5, np.nan, 4.0, 8.0]})
BY_CITY = {"Oslo": 1.5, "<b>Lima</b>": 4.0, None: 8.0}


@pytest.fixture(scope="module")
def shop():
    return flowkb.from_frames({"orders": ORDERS, "customers": CUSTOMERS})


def read(frame):
    """The frame's columns, as a run reads them by its draft."""
    frames = {"given": frame}
    (table,) = tables_of(frames)
    columns = {column.label: column.data_type for column in table.columns}
    batches = frame_source("given", {"file_path": "frame://given"}, columns, frames).read("")
    return pa.Table.from_batches(batches).to_pydict()


@engines("duckdb", "spark")
def test_from_two_frames_to_an_answer(shop, engine):
    assert dict(flowkb.ask(shop, "city, sum(amount)", engine=engine)) == BY_CITY


def test_a_registered_draft_takes_any_librarys_frame_or_a_file(kb):
    store = flowkb.open_store()
    Path("shop.ttl").write_text(flowkb.draft(store, {"orders": ORDERS, "customers": CUSTOMERS}))
    flowkb.register(store, "shop.ttl")
    frames = {"orders": pl.from_pandas(ORDERS), "customers": pa.Table.from_pandas(CUSTOMERS)}
    assert dict(flowkb.ask(store, "city, sum(amount)", frames=frames)) == BY_CITY
    assert "reads the data frame 'orders', which this run was not given" in kb("run --goal sum(amount)").refused()
    ORDERS.to_csv("orders.csv")
    assert "13.5" in kb("run --goal sum(amount) --set orders.path=orders.csv").ok()
    with pytest.raises(flowkb.RunError, match="The data frame 'orders', row 2, column 'amount': 'x' is not a number"):
        flowkb.ask(store, "sum(amount)", frames={"orders": pd.DataFrame({"amount": ["1", "x"]})})


def test_a_frame_is_not_passed_over_for_a_file(bikes):
    with pytest.raises(flowkb.InputError, match="trips is given as a data frame, but is described with data"):
        flowkb.ask(bikes, "sum(ride_time)", frames={"trips": ORDERS})


def test_the_columns_of_pandas():
    noon = datetime(2024, 1, 31, 12, tzinfo=UTC)
    uuid = "f81d4fae-7dec-11d0-a765-00a0c91e6bf6"
    columns = {
        "zoned": (pd.to_datetime(["2024-01-31 13:00", None]).tz_localize("Europe/Oslo"), [noon, None]),
        "naive": (pd.to_datetime(["2024-01-31 12:00", None]), [noon, None]),
        "count": (pd.array([2**53 + 1, None], "Int64"), [2**53 + 1, None]),
        "text": (["007", np.nan], ["007", None]),
        "mixed": ([1, "a"], ["1", "a"]),
        "flag": ([True, None], [True, None]),
        "price": ([Decimal("1.50"), None], [Decimal("1.50"), None]),
        "day": ([date(2024, 1, 31), pd.NaT], [date(2024, 1, 31), None]),
        "took": (pd.to_timedelta(["90s", None]), [90, None]),
        "month": (pd.PeriodIndex(["2024-01", None], freq="M"), ["2024-01", None]),
        "band": (pd.cut([1, 9], [0, 5]), ["(0, 5]", None]),
        "tags": ([["a"], None], ['["a"]', None]),
        "uuid": ([UUID(uuid), None], [uuid, None]),
        2024: (np.array([2**63, 1], np.uint64), [2**63, 1]),
    }
    frame = pd.DataFrame({name: given for name, (given, _) in columns.items()})
    assert read(frame) == {str(name): expected for name, (_, expected) in columns.items()}


def test_an_index_is_a_column_unless_it_only_numbers_the_rows():
    assert list(read(ORDERS[ORDERS.amount > 2])) == ["id", "customer_id", "amount"]
    assert read(pd.DataFrame({"n": [1]}, index=["a"])) == {"index": ["a"], "n": [1]}
    totals = ORDERS.groupby("customer_id").agg({"amount": ["sum"]})
    assert read(totals) == {"customer_id": [1, 2], "amount_sum": [1.5, 4.0]}


def test_the_columns_of_polars():
    frame = pl.DataFrame({"kind": ["a", None], "n": [1, 2], "point": [{"x": 1}, None]})
    frame = frame.cast({"kind": pl.Categorical, "n": pl.Int128})
    assert read(frame) == {"kind": ["a", None], "n": [1, 2], "point": ['{"x":1}', None]}


def test_a_result_goes_to_each_library(shop):
    result = flowkb.ask(shop, "customer_id, sum(amount) as spent", order_by="spent")
    expected = {"customer_id": [1, 2, None], "spent": [1.5, 4.0, 8.0]}
    pd.testing.assert_frame_equal(result.to_pandas(), pd.DataFrame(expected).astype({"customer_id": "Int64"}))
    assert result.to_polars().to_dict(as_series=False) == expected
    assert pl.DataFrame(result).to_dict(as_series=False) == expected
    assert pa.table(result).to_pydict() == result.to_arrow().to_pydict() == expected
    assert duckdb.from_arrow(result).fetchall() == list(result)


def test_results_and_plans_in_a_notebook(shop):
    result = flowkb.ask(shop, "city, sum(amount)")
    assert repr(result) == "<flowkb.Run: 3 rows of city and sum_amount>"
    assert "&lt;b&gt;Lima" in result._repr_html_()
    long = flowkb.ask(shop, "amount", frames={"orders": pa.table({"amount": pa.arange(0, 5000)})})._repr_html_()
    assert long.count("<tr>") == 21
    assert "The first 20 of 5,000 rows." in long
    answer = flowkb.plan(shop, "city, sum(amount)", where="city <> '<b>'")
    assert len(repr(answer.plans[0])) < 100
    assert "&lt;b&gt;" in answer._repr_html_()
    assert "<b>" not in answer._repr_html_()


def test_no_library_of_frames_is_imported_unasked():
    script = "import sys, flowkb; print(*{'pandas', 'polars', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
