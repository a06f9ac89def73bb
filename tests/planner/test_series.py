"""Metrics over time, on examples/cafe. Each expected value was worked out from its few rows."""

import shutil
from pathlib import Path

import pytest

import flowkb
from tests.support.engines import on_spark
from tests.support.flows import EXAMPLES

MONTH = "metric_time__month"
ANSWERS = [
    (f"{MONTH},revenue", (), [("2024-01-01", 30), ("2024-02-01", 45), ("2024-03-01", 8)]),
    ("revenue,site_visits,closing_stock", (), [(83, 5, 11)]),
    # A series has only the groups that meet its condition, and then its fill.
    (f"{MONTH},large_sales", (), [("2024-01-01", 2), ("2024-02-01", 1), ("2024-03-01", 0), ("2024-04-01", 0)]),
    ("shop,large_sales", (), [(1, 2), (2, 1)]),
    ("shop,large_sales,revenue", (), [(1, 2, 55), (2, 1, 27), (3, 0, 1)]),
    # A condition on time chooses the periods, and the window still reaches before them.
    (f"{MONTH},revenue_so_far", f"{MONTH} IN ('2024-02-01', '2024-04-01')", [("2024-02-01", 75), ("2024-04-01", 83)]),
    (
        "metric_time,weekly_customers",
        "metric_time BETWEEN '2024-02-06' AND '2024-02-10'",
        [("2024-02-06", 2), ("2024-02-07", 1), ("2024-02-10", 1)],
    ),
    # A bare metric_time is the month here, and all of January is before February.
    ("metric_time,growth", (), [("2024-01-01", None), ("2024-02-01", 15), ("2024-03-01", -37), ("2024-04-01", None)]),
    (f"{MONTH},earlier(revenue, '5 days')", (), [("2024-01-01", 10), ("2024-02-01", 65), ("2024-04-01", 8)]),
    (
        f"{MONTH},earlier(growth, '1 month')",
        "shop = 1",
        [("2024-02-01", None), ("2024-03-01", 35), ("2024-04-01", None)],
    ),
    (
        "metric_time__week,earlier(revenue, 'start of month')",
        "metric_time < '2024-02-15'",
        [("2024-02-05", 5), ("2024-02-12", 5)],
    ),
    (
        "metric_time__term,revenue,earlier(revenue, '1 term')",
        (),
        [("first", 35, None), ("second", 40, 35), ("third", 8, 40)],
    ),
    ("metric_time,earlier(revenue, '1 term')", (), [("2024-02-09", 10), ("2024-03-09", 40)]),
    ("metric_time__term,earlier(revenue_so_far, '1 term')", (), [("second", 35), ("third", 75)]),
    # A customer is no identifier.
    ("revenue", "sum(amount) PER customer > 20", [(67,)]),
    (f"{MONTH},closing_stock", (), [("2024-01-01", 10), ("2024-02-01", 11)]),
    (
        f"metric_time__year,{MONTH},closing_stock",
        (),
        [("2024-01-01", "2024-01-01", 10), ("2024-01-01", "2024-02-01", 11)],
    ),
    # February has fewer days than January, and still gets the value of its last.
    (f"{MONTH},earlier(revenue_so_far, '1 month')", (), [("2024-02-01", 30), ("2024-03-01", 75), ("2024-04-01", 83)]),
    # A FILTER inside is about the earlier rows: those of Wednesday 31 January and Thursday 1 February.
    (
        f"{MONTH},earlier(revenue FILTER (WHERE metric_time__extract_dow < 5), '1 month')",
        (),
        [("2024-02-01", 20), ("2024-03-01", 5)],
    ),
    ("manager,revenue", (), [("Ida", 15), ("Jo", 40), ("Kim", 27), (None, 1)]),
    ("manager,closing_stock", "counted_on < '2024-02-01'", [("Ida", 4), ("Kim", 6)]),
    ("channel,site_visits,sales_after_a_visit", (), [("mail", 2, 1), ("web", 3, 1)]),
    ("sales_after_a_visit", "channel = 'mail'", [(2,)]),
    ("shop,revenue FILTER (WHERE amount < 10) / revenue", "revenue > 30", [(1, 5 / 55)]),
    ("closing_stock", "revenue PER shop > 30", [(3,)]),
    ("sold_at__extract_dow,revenue", "amount >= 20", [(3, 20), (6, 40)]),
    ("sold_at__month,sum(amount)", "amount < 10", [("2024-02-01", 5), ("2024-03-01", 8)]),
]


@pytest.fixture
def cafe(project):
    shutil.copytree(EXAMPLES / "cafe", project, dirs_exist_ok=True)
    store = flowkb.open_store()
    flowkb.register(store, "cafe.ttl")
    return store


def answer(store, goal, where=(), **wishes):
    rows = flowkb.ask(store, goal, where=where, **wishes)
    return sorted((tuple(str(value) if hasattr(value, "year") else value for value in row) for row in rows), key=repr)


@pytest.mark.parametrize("engine", ["duckdb", pytest.param("spark", marks=on_spark)])
def test_each_kind_of_series_gives_its_rows(cafe, engine):
    for goal, where, expected in ANSWERS:
        assert answer(cafe, goal, where, engine=engine) == sorted(expected, key=repr), goal


def test_a_shifted_series_keeps_its_own_condition_on_time_and_its_periods(cafe, write):
    series = 'a fk:Series ; fk:expression "sum(amount)" ; fk:time <https://example.org/cafe#sold_at>'
    more = f"""
        ex:midweek {series} ; fk:where "sold_at__extract_dow < 5" .
        ex:since_february {series} ; fk:where "metric_time >= '2024-02-01'" ; fk:window "all" ; fk:periodValue "last" .
        ex:filled {series} ; fk:window "all" ; fk:periodValue "last" ; fk:everyPeriod true ; fk:fill 0 ."""
    flowkb.register(cafe, write("more.ttl", more))
    for term, expected in {
        "earlier(midweek, '1 month')": [("2024-02-01", 20), ("2024-03-01", 5)],
        "earlier(midweek, '2 days')": [("2024-02-01", 25)],
        "earlier(since_february, '1 month')": [("2024-03-01", 75), ("2024-04-01", 83)],
        "earlier(filled, '2 months')": [("2024-01-01", 0), ("2024-02-01", 0), ("2024-03-01", 30), ("2024-04-01", 75)],
    }.items():
        assert answer(cafe, f"{MONTH},{term}") == expected, term


def test_a_running_total_can_be_written_in_a_language_that_has_none(cafe):
    flow = flowkb.assemble(flowkb.choose_plan(cafe, f"{MONTH},revenue_so_far"))
    assert "GROUP" in flowkb.translate(cafe, flow, "pig", on_note=print)
    assert sorted(total for _, total in flowkb.run(cafe, flow))[:3] == [30, 75, 83]


def test_a_question_with_no_meaning_is_refused_by_name(cafe, kb):
    for goal, cause in {
        "growth": "EARLIER(revenue, '1 month') has a value for each period",
        "shop,weekly_customers": "weekly_customers has a value for each period",
        "metric_time__hour,revenue": "revenue is known only to the day",
        "sold_at__hour,revenue": "sold_at is known only to the day",
        "metric_time,sum(amount)": "metric_time__day is for series, and SUM(amount) is not a series",
        "metric_time": "Add an fk:Series to the goal",
        f"{MONTH},earlier(growth, '5 days')": "It would have one by metric_time__day",
        "metric_time__week,growth": "EARLIER(revenue, '1 month') has no value for just these periods",
        f"{MONTH},earlier(sum(amount), '1 day')": "EARLIER takes an fk:Series",
        f"{MONTH},earlier(revenue, 'soon')": "a text such as '14 days'",
        "amount__month,revenue": "amount__month needs a date or a timestamp",
    }.items():
        assert cause in kb("run --goal", goal).refused()
    assert "shops has versions, and is looked up only at a time" in kb("plan --goal 'manager,sum(amount)'").no()


def test_versions_that_overlap_fail_the_run(cafe):
    with Path("shops.csv").open("a") as file:
        file.write("2,Lee,2024-03-01,2024-03-01\n")
    assert ("Kim", 27) in answer(cafe, "manager,revenue")
    with Path("shops.csv").open("a") as file:
        file.write("2,Lee,2024-03-01,\n")
    with pytest.raises(flowkb.RunError, match="shop=2"):
        answer(cafe, "manager,revenue")


def test_a_look_up_takes_the_partition_of_its_own_row(registered, write):
    write("plans.csv", "day,user,tier\n2024-01-01,1,free\n2024-01-02,1,paid\n")
    write("calls.csv", "day,user,minutes\n2024-01-01,1,3\n2024-01-02,1,4\n2024-01-03,1,5\n")
    store = registered("""
        ex:user a mlv:type ; mlv:parent type:identifier ; fk:dataType "integer" . ex:tier a mlv:type ; fk:dataType "string" .
        ex:day a mlv:type ; fk:dataType "date" ; fk:partition true . ex:minutes a mlv:type ; fk:dataType "integer" .
        ex:plans a mlv:pe ; fk:file "plans.csv" ; mlv:output [ fk:key ( "user" ) ; mlv:parameter
            [ rdfs:label "day" ; a ex:day ] , [ rdfs:label "user" ; a ex:user ] , [ rdfs:label "tier" ; a ex:tier ] ] .
        ex:calls a mlv:pe ; fk:file "calls.csv" ; mlv:output [ mlv:parameter
            [ rdfs:label "day" ; a ex:day ] , [ rdfs:label "user" ; a ex:user ] , [ rdfs:label "minutes" ; a ex:minutes ] ] .""")
    assert answer(store, "user__tier,sum(minutes)") == [("free", 3), ("paid", 4), (None, 5)]
    assert answer(store, "minutes,tier") == [(3, "free"), (4, "paid"), (5, None)]


def test_a_series_whose_settings_do_not_go_together_is_not_registered(cafe, kb, write):
    for settings, cause in {
        'fk:expression "sum(amount)"': "needs an fk:time",
        'fk:expression "sum(amount)" ; fk:time c:amount': "must be a type of dates or timestamps",
        'fk:expression "sum(amount)" ; fk:time c:sold_at ; fk:window "a while"': "and not 'a while'",
        'fk:expression "sum(amount)" ; fk:time c:sold_at ; fk:fill "none"': "needs fk:fill to be one number",
        'fk:expression "revenue + sum(amount)"': "Make each total a series",
        'fk:expression "revenue" ; fk:everyPeriod true': "no setting but fk:grain and fk:fill",
    }.items():
        ran = kb(
            "register",
            write("more.ttl", f"@prefix c: <https://example.org/cafe#> . ex:more a fk:Series ; {settings} ."),
        )
        assert ran.status and cause in ran.out + ran.err


def test_a_chain_of_series_that_each_name_the_last_twice_is_refused_when_it_grows_too_large(cafe, write):
    chain = 'ex:s0 a fk:Series ; fk:expression "revenue" .'
    for level in range(1, 18):
        chain += f'ex:s{level} a fk:Series ; fk:expression "s{level - 1} + s{level - 1}" .'
    with pytest.raises(flowkb.InputError, match="when expanded, it has over 200 series"):
        flowkb.register(cafe, write("chain.ttl", chain))
