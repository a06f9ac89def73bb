"""Questions among so many tables that the catalogue's indexes are in shards, and ways that are long."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from functools import partial

import pytest

import flowkb
from benchmarks.warehouse_schema import warehouse, write_database
from flowkb.api import validation
from flowkb.api.store import current_snapshot
from flowkb.planner import plain_plans
from flowkb.planner.ways import derivations
from tests.support.tables import plain


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("warehouse")
    write_database(warehouse(170), folder / "warehouse.db")
    made = flowkb.init_store(folder / ".kb")
    (folder / "draft.ttl").write_text(str(flowkb.draft(made, folder / "warehouse.db", folder=folder)))
    flowkb.register(made, folder / "draft.ttl")
    return flowkb.open_store(folder / ".kb")


def sources_of(plan):
    return {step.id for step in plan.steps if not step.after}


def test_a_question_gives_the_rows_of_its_sql_and_touches_no_other_mart(store, monkeypatch):
    touched = []
    producers_of = derivations._producers_of
    monkeypatch.setattr(derivations, "_producers_of", lambda step: touched.append(step.pe.iri) or producers_of(step))

    rows = flowkb.ask(store, "family_title,sum(m7_delivery_value0)")

    query = """
        SELECT family_title, sum(m7_delivery_value0) FROM m7_delivery
        JOIN m7_contract USING (m7_contract_id) JOIN article USING (article_id) JOIN family USING (family_id) GROUP BY 1
    """
    with closing(sqlite3.connect(store.path.parent / "warehouse.db")) as database:
        assert plain(rows) == plain(database.execute(query).fetchall())
    assert {iri.partition("#m")[2].partition("_")[0] for iri in touched} == {"", "7"}


def test_a_way_with_four_fan_outs_is_found(store):
    answer = flowkb.plan(store, "m2_fleet_title,count(distinct m9_fleet_title)", avoid="workday,street,partner")
    (plan,) = answer.plans
    own_tables = {f"{mart}_{name}" for mart in ("m2", "m9") for name in ("fleet", "vehicle", "delivery", "contract")}
    assert sources_of(plan) == {"article", *own_tables}


def test_a_key_that_many_tables_have_is_taken_from_the_one_that_is_named(store):
    plan = flowkb.choose_plan(store, "partner_id,m3_contract_value0", distinct=True)
    assert sources_of(plan) == {"m3_contract"}


def test_a_plain_goal_with_two_meanings_is_asked_back(store):
    with pytest.raises(flowkb.MeaningError) as raised:
        flowkb.choose_plan(store, "workday_title,m3_contract_value0")
    assert "signed_on" in str(raised.value)
    assert "ended_on" in str(raised.value)


def test_a_keyed_goal_is_chosen_and_picked_with_no_search_of_other_marts(store, monkeypatch):
    searched = []
    ground = plain_plans.ground

    def recording(catalogue, *arguments):
        searched.append(len(catalogue.source_pes))
        return ground(catalogue, *arguments)

    (listed,) = flowkb.plan(store, "m3_fleet_title,m3_delivery_value0", top=1).plans
    monkeypatch.setattr(plain_plans, "ground", recording)
    assert flowkb.choose_plan(store, "m3_fleet_title,m3_delivery_value0").steps == listed.steps

    with pytest.raises(flowkb.MeaningError) as raised:
        flowkb.choose_plan(store, "zone_title,m3_claim_value0")
    for meaning in raised.value.plans:
        assert flowkb.choose_plan(store, "zone_title,m3_claim_value0", pick=meaning.id).id == meaning.id
    assert max(searched) < 12


def test_the_meanings_of_totals_from_three_marts_are_listed(store):
    goal = "zone_title,sum(m1_claim_value0),sum(m4_contract_value0),sum(m8_delivery_value0)"
    answer = flowkb.plan(store, goal)
    assert answer.is_ambiguous
    assert flowkb.choose_plan(store, goal.replace("zone_title", "zone_title@partner")).totals


@pytest.mark.parametrize(("subject", "via"), [("reason", ()), ("reason@returns", ()), ("reason", "returns")])
def test_a_way_through_a_shared_day_does_not_win_over_a_rows_own_lines(subject, via, write):
    with closing(sqlite3.connect("shop.db")) as database:
        database.executescript("""
            CREATE TABLE days (day_id INTEGER PRIMARY KEY);
            CREATE TABLE orders (order_id INTEGER PRIMARY KEY, day_id INTEGER REFERENCES days, total INTEGER);
            CREATE TABLE lines (line_id INTEGER PRIMARY KEY, order_id INTEGER REFERENCES orders);
            CREATE TABLE returns (
                return_id INTEGER PRIMARY KEY, line_id INTEGER REFERENCES lines, day_id INTEGER REFERENCES days,
                reason TEXT
            );
            INSERT INTO days VALUES (1), (2);
            INSERT INTO orders VALUES (1, 1, 10), (2, 2, 200);
            INSERT INTO lines VALUES (1, 1), (2, 2);
            INSERT INTO returns VALUES (1, 1, 2, 'damaged');
        """)
    shop = flowkb.init_store()
    flowkb.register(shop, write("shop.ttl", str(flowkb.draft(shop, "shop.db"))))
    ask = partial(flowkb.ask, shop, "sum(total)", where=f"{subject} = 'damaged'", via=via)

    with pytest.raises(flowkb.MeaningError) as raised:
        ask()

    totals = [ask(pick=plan.id).table.to_pylist() for plan in raised.value.plans]
    assert totals == [[{"sum_total": 200}], [{"sum_total": 10}]]
    assert ask(via="lines").table.to_pylist() == [{"sum_total": 10}]


def test_only_a_flow_that_is_as_it_was_assembled_goes_unvalidated(store, monkeypatch):
    flow = flowkb.assemble(flowkb.choose_plan(store, "m2_fleet_title,sum(m2_delivery_value0)"))
    assert flowkb.validate(store, flow).conforms
    with pytest.raises(flowkb.ValidationError):
        flowkb.translate(store, replace(flow, edges=flow.edges[1:]), "sql")

    monkeypatch.delattr(validation, "validate")
    assert "m2_fleet_title" in flowkb.translate(store, flow, "sql")


def test_an_index_in_shards_reads_as_a_whole_one(store):
    terms = current_snapshot(store).catalogue.terms
    assert not isinstance(terms, dict)
    types = [iri for iri, term in terms.items() if term.kind == "type"]
    assert types == sorted(types)
    assert [terms[iri] for iri in terms] == list(terms.values())
    assert "urn:no:such:term" not in terms
    with pytest.raises(flowkb.InputError, match="Did you mean m7_fleet_title"):
        flowkb.plan(store, "m7_fleet_titel")


def test_a_window_with_no_column_asks_whose_rows_it_is_over(store):
    with pytest.raises(flowkb.InputError, match="does not say which source's rows"):
        flowkb.plan(store, "row_number() over () as place")
    assert flowkb.ask(store, "row_number() over () as place", source="m3_claim").table["place"][0].as_py() == 1
