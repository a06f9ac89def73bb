"""Windows of a series, which are totalled day by day first, beside the same totals of each window's own rows."""

import random
import statistics
from datetime import date, timedelta
from decimal import Decimal

import psycopg
import pytest

import flowkb
from tests.support.engines import batch_engines

pytestmark = pytest.mark.usefixtures("always_validated")

CALENDAR = [date(2023, 12, 20) + timedelta(days) for days in range(30)] + [date(9999, 12, 31)]
TOTALS = {
    "sum(amount)": lambda amounts: sum(amounts) if amounts else None,
    "count(amount)": len,
    "min(amount)": lambda amounts: min(amounts, default=None),
    "avg(amount)": lambda amounts: statistics.fmean(amounts) if amounts else None,
    "count(distinct amount)": lambda amounts: len(set(amounts)),
    "median(amount)": lambda amounts: statistics.median(amounts) if amounts else None,
}
INEXACT = ("avg(amount)", "median(amount)")
#: The last has more digits than a double holds.
DECIMALS = [Decimal("0.10"), Decimal("-7.25"), Decimal("1234567890123456.78")]
#: Whether the window that ends on a day has a sale's day.
WINDOWS = {
    "all": lambda sold, end: sold <= end,
    "year to date": lambda sold, end: sold <= end and sold.year == end.year,
    "3 days": lambda sold, end: 0 <= (end - sold).days < 3,
}
CATALOGUE = """
    ex:sold a mlv:type ; fk:dataType "date" ; fk:grain "day" .
    ex:any_day a mlv:type ; fk:dataType "date" ; fk:grain "day" ; fk:calendar true .
    ex:shop a mlv:type ; fk:dataType "string" .
    ex:amount a mlv:type ; fk:dataType "integer" .
    ex:days a mlv:pe ; fk:file "days.csv" ; mlv:output [ mlv:parameter [ rdfs:label "day" ; a ex:any_day ] ] .
    ex:sales a mlv:pe ; fk:file "sales.csv" ; mlv:output [ mlv:parameter
        [ rdfs:label "sold" ; a ex:sold ] , [ rdfs:label "shop" ; a ex:shop ] , [ rdfs:label "amount" ; a ex:amount ] ] .
"""


def random_sales(amounts):
    """Some are from before the calendar begins, and each field is sometimes null."""
    rng = random.Random(1)
    days = [None, *(date(2023, 12, 15) + timedelta(days) for days in range(0, 32, 2))]
    return [(rng.choice(days), rng.choice(["a", "b", None]), rng.choice([None, *amounts])) for _ in range(70)]


def register_series(write, catalogue, window):
    """A store with the series s0, s1 and so on, one for each of the TOTALS."""
    for number, total in enumerate(TOTALS):
        catalogue += f'ex:s{number} a fk:Series ; fk:expression "{total}" ; fk:time ex:sold ; fk:window "{window}" .'
    store = flowkb.init_store()
    flowkb.register(store, write("sales.ttl", catalogue))
    return store


def write_files(write, sales):
    lines = [",".join(str(value or "") for value in sale) for sale in sales]
    write("sales.csv", "\n".join(["sold,shop,amount", *lines]))
    write("days.csv", "\n".join(["day", *map(str, CALENDAR)]))


def assert_totals(store, sales, window, engine="duckdb"):
    in_window = {}
    for end in CALENDAR:
        for sold, shop, amount in sales:
            if sold and WINDOWS[window](sold, end):
                amounts = in_window.setdefault((end, shop), [])
                if amount is not None:
                    amounts.append(amount)

    for number, (name, total) in enumerate(TOTALS.items()):
        goal = f"metric_time,shop,s{number} as total"
        rows = flowkb.ask(store, goal, engine=engine, counts=False).table.to_pylist()
        found = {(row["metric_time"], row["shop"]): row["total"] for row in rows}
        expected = {group: total(amounts) for group, amounts in in_window.items()}
        assert len(rows) == len(expected), name
        if name in INEXACT:
            expected = pytest.approx({group: value and float(value) for group, value in expected.items()})
        assert found == expected, name


@pytest.mark.parametrize("window", WINDOWS)
def test_each_day_has_the_total_of_the_rows_in_its_window(window, write):
    sales = random_sales([1, 2, 5, -7])
    write_files(write, sales)
    assert_totals(register_series(write, CATALOGUE, window), sales, window)


@batch_engines
def test_decimals_stay_exact(engine, write):
    sales = random_sales(DECIMALS)
    write_files(write, sales)
    store = register_series(write, CATALOGUE.replace('"integer"', '"decimal(18,2)"'), "year to date")
    assert_totals(store, sales, "year to date", engine)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("window", "amounts", "data_type"),
    [("all", [1, 2, 5, -7], "integer"), ("year to date", DECIMALS, "decimal(18,2)"), ("3 days", [1, 2], "integer")],
)
def test_the_totals_are_the_same_on_postgresql(window, amounts, data_type, write, postgres):
    sales = random_sales(amounts)
    with psycopg.connect(postgres) as link:
        link.execute("DROP TABLE IF EXISTS running_days, running_sales")
        link.execute("CREATE TABLE running_days (day date)")
        link.execute(f"CREATE TABLE running_sales (sold date, shop text, amount {data_type})")
        link.cursor().executemany("INSERT INTO running_days VALUES (%s)", [[day] for day in CALENDAR])
        link.cursor().executemany("INSERT INTO running_sales VALUES (%s, %s, %s)", sales)
    catalogue = CATALOGUE.replace('"integer"', f'"{data_type}"')
    for name in ("days", "sales"):
        table = f'fk:table "running_{name}" ; fk:connection "{postgres}"'
        catalogue = catalogue.replace(f'fk:file "{name}.csv"', table)
    assert_totals(register_series(write, catalogue, window), sales, window, "postgres")
