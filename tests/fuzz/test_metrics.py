"""A damaged metric, series, question about one or order gives a valid flow that runs, or one of our errors."""

import shutil
from contextlib import suppress
from pathlib import Path

import pytest

import flowkb
from tests.planner.test_series import ANSWERS
from tests.support.flows import EXAMPLES
from tests.support.mutating import mutants
from tests.support.reshaping import reshaped_rdf
from tests.support.turtle import HEADER

WORDS = ("revenue", "growth", "closing_stock", "metric_time", "__month", "__term", "earlier(", " PER ", " FILTER ")
WORDS += ("'1 month'", "'0 days'", "'999999 years'", "'start of week'", "sum(", "shop", "@shop", " desc", " nulls ")
ORDERS = ["takings desc, manager", "revenue / 2 DESC NULLS FIRST", '2, "manager" asc', "max(amount), upper(manager)"]
DEFINITIONS = """
    @prefix cafe: <https://example.org/cafe#> .
    ex:total a fk:Metric ; fk:expression "sum(amount) / count(distinct customer)" .
    ex:recent a fk:Series ; fk:expression "sum(amount)" ; fk:time cafe:sold_at ; fk:where "amount >= 10" ;
        fk:window "7 days" ; fk:periodValue "last" ; fk:everyPeriod true ; fk:fill 0 .
    ex:change a fk:Series ; fk:expression "recent - earlier(recent, '1 month')" ; fk:grain "month" .
    ex:opening a fk:Series ; fk:expression "sum(kilos)" ; fk:time cafe:counted_on ;
        fk:first cafe:counted_on ; fk:forEach cafe:shop .
    ex:converted a fk:Series ; fk:expression "count(*)" ; fk:time cafe:sold_at ;
        fk:after cafe:site_visits ; fk:match "customer" ; fk:window "2 weeks" .
"""


@pytest.fixture(scope="module")
def cafe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cafe")
    shutil.copytree(EXAMPLES / "cafe", folder, dirs_exist_ok=True)
    store = flowkb.init_store(folder / ".kb")
    flowkb.register(store, folder / "cafe.ttl")
    return store


def is_answered(store, goal, **wishes):
    """Whether the question has a plan. If it has, the plan's flow must be valid, and so be read by a run."""
    try:
        flow = flowkb.assemble(flowkb.choose_plan(store, goal, break_ties=True, **wishes))
    except flowkb.FlowkbError:
        return False
    # A value may still fail as it is computed.
    with suppress(flowkb.RunError):
        flowkb.run(store, flow, preview=1, counts=False)
    return True


def test_a_damaged_question_about_series_is_answered_or_refused(cafe):
    questions = [f"{goal} ; {where or 'TRUE'}" for goal, where, _ in ANSWERS]
    answered = 0
    for text in mutants(questions, 40, WORDS):
        goal, _, where = text.partition(";")
        answered += is_answered(cafe, goal, where=where or ())
    assert answered


def test_a_damaged_order_is_answered_or_refused(cafe):
    answered = 0
    for text in mutants(ORDERS, 20, WORDS):
        answered += is_answered(cafe, "manager,revenue as takings", order_by=text, limit=2)
    assert answered


def test_damaged_definitions_are_answered_or_refused(project):
    shutil.copytree(EXAMPLES / "cafe", project, dirs_exist_ok=True)
    store = flowkb.open_store()
    terms = [f"<urn:flowkb:ns#{name}>" for name in ("Metric", "Series", "last", "after", "through", "calendar")]
    for text in reshaped_rdf([HEADER + DEFINITIONS], 2, terms):
        Path("more.ttl").write_text(text)
        try:
            flowkb.register(store, ["cafe.ttl", "more.ttl"])
        except flowkb.InputError as error:
            assert "more.ttl" in str(error), text
            continue
        answers = []
        for name in ("total", "change", "opening", "converted"):
            answers.append(is_answered(store, f"shop,{name}"))
        assert any(answers), text
