"""Windows of a series, which are totalled day by day first, beside the same totals of each window's own rows."""

import random
import statistics
from datetime import date, timedelta

import pytest

import flowkb

CALENDAR = [date(2023, 12, 20) + timedelta(days) for days in range(30)] + [date(9999, 12, 31)]
TOTALS = {
    "sum(amount)": lambda amounts: sum(amounts) if amounts else None,
    "count(amount)": len,
    "min(amount)": lambda amounts: min(amounts, default=None),
    "avg(amount)": lambda amounts: statistics.fmean(amounts) if amounts else None,
    "count(distinct amount)": lambda amounts: len(set(amounts)),
    "median(amount)": lambda amounts: statistics.median(amounts) if amounts else None,
}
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


def random_sales():
    """Some are from before the calendar begins, and each field is sometimes null."""
    rng = random.Random(1)
    days = [None, *(date(2023, 12, 15) + timedelta(days) for days in range(0, 32, 2))]
    return [(rng.choice(days), rng.choice(["a", "b", None]), rng.choice([None, 1, 2, 5, -7])) for _ in range(70)]


@pytest.mark.parametrize("window", WINDOWS)
def test_each_day_has_the_total_of_the_rows_in_its_window(window, write):
    sales = random_sales()
    lines = [",".join(str(value or "") for value in sale) for sale in sales]
    write("sales.csv", "\n".join(["sold,shop,amount", *lines]))
    write("days.csv", "\n".join(["day", *map(str, CALENDAR)]))
    catalogue = CATALOGUE
    for number, total in enumerate(TOTALS):
        catalogue += f'ex:s{number} a fk:Series ; fk:expression "{total}" ; fk:time ex:sold ; fk:window "{window}" .'
    store = flowkb.init_store()
    flowkb.register(store, write("sales.ttl", catalogue))

    in_window = {}
    for end in CALENDAR:
        for sold, shop, amount in sales:
            if sold and WINDOWS[window](sold, end):
                amounts = in_window.setdefault((end, shop), [])
                if amount is not None:
                    amounts.append(amount)

    for number, (name, total) in enumerate(TOTALS.items()):
        rows = flowkb.ask(store, f"metric_time,shop,s{number} as total", counts=False).table.to_pylist()
        found = {(row["metric_time"], row["shop"]): row["total"] for row in rows}
        assert found == pytest.approx({group: total(amounts) for group, amounts in in_window.items()}), name
