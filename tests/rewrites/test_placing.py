"""Placement: the least cost by exhaustion, pins, requirements, and the way back."""

import json
import math
import random
from dataclasses import replace
from itertools import combinations, product
from pathlib import Path

import pytest

import flowkb
from flowkb.kb.xlm.model import Expression, Trait, value_of
from flowkb.rewrites.costs.assignment import Factor, Objective, cheapest_within
from tests.support.flows import EXAMPLES, flow, node, saved
from tests.support.random_flows import call, random_flow, step, store_with_pes, table, typed, with_resources

URL = "postgresql://127.0.0.1:1/none"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return store_with_pes(tmp_path_factory.mktemp("pes"))


def requiring(owner, *texts):
    said = (Trait("requirement", Expression("", *text.split(" ", 2)[:2], "", text.split(" ", 2)[2])) for text in texts)
    return replace(owner, resources=(*owner.resources, *said))


def sales(rows=5_000_000, **changes):
    """A large table is filtered and summed, and then joined to a small file."""
    nodes = (
        with_resources(node("sales", "TableInput", typed("shop amount"), table="sales", connection=URL), size=rows),
        step("large", "Filter", "shop amount", None, "filter_cond: amount > 3"),
        step("sums", "Grouper", "shop amount", "shop total", "group_by: shop", "aggregation: total := SUM|amount"),
        table("shops", "id floor", [(1, 2)]),
        step(
            "join", "Join", ("shop total", "id floor"), "floor total", "join_cond: shop = id", origins=("sums", "shops")
        ),
        call("code", "costly", "floor total", "total", "score"),
    )
    return flow(*(changes.get(each.name, lambda same: same)(each) for each in nodes))


def engines(placed):
    return {each.node: each.engine for each in placed.nodes if each.engine != "xlm"}


def test_work_on_a_large_table_stays_in_its_database(store):
    placed = flowkb.place(store, sales(sums=lambda each: with_resources(each, selectivity=0.001)))
    inside, outside = dict.fromkeys(["sales", "large", "sums"], "postgres"), ["shops", "code"]
    assert engines(placed).items() >= (inside | dict.fromkeys(outside, "duckdb")).items()
    assert {each.implementation for each in placed.nodes if each.node == "sums"} == {"Hash"}
    assert [each for each in flowkb.validate(store, placed.flow).findings if "semantic" not in each.message] == []
    assert {each.flow_id for each in placed.flow.nodes if each.name in inside} == {"postgres"}
    assert float(value_of(placed.flow.resources, "estimated_seconds")) == pytest.approx(placed.seconds, rel=0.01)
    assert flowkb.place(store, placed.flow).seconds == pytest.approx(placed.seconds)


def test_a_small_table_is_not_worth_a_second_engine(store):
    assert set(engines(flowkb.place(store, sales(100))).values()) == {"duckdb"}


@pytest.mark.parametrize("seed", range(2))
def test_no_other_placement_costs_less(store, seed):
    """Each other placement is estimated by pinning every node."""
    from flowkb.api.store import current_snapshot
    from flowkb.rewrites.editor.graph import Graph
    from flowkb.rewrites.placement import place_flow
    from flowkb.rewrites.sites import Site

    chance = random.Random(seed)
    made = next(each for n in range(99) if len((each := random_flow(seed * 99 + n, 3)).nodes) == 6)
    tables = {"optype": "TableInput", "properties": node("", "", "", table="t", connection=URL).properties}
    nodes = (
        with_resources(each, selectivity=10 ** chance.uniform(-3, 0))
        if each.is_operator
        else replace(
            with_resources(each, size=10 ** chance.randrange(5, 10)), **tables if each is made.nodes[0] else {}
        )
        for each in made.nodes
    )
    made, sites = replace(made, nodes=tuple(nodes)), [Site("duckdb"), Site("postgres", URL), Site("spark")]
    totals, graph = [], Graph(made, current_snapshot(store).catalogue)
    for choice in product([each.engine for each in sites], repeat=6):
        pins = {each.name: engine for each, engine in zip(made.nodes, choice, strict=True)}
        try:
            estimates = place_flow(graph.around(graph.nodes), sites, pins, {}, "duckdb").estimates
        except flowkb.InputError:
            continue
        totals.append(sum(each.seconds for each in estimates.values()))
    assert flowkb.place(store, made).seconds == pytest.approx(min(totals))
    assert max(totals) > min(totals) * 1.01


@pytest.mark.parametrize("seed", range(40))
def test_the_search_agrees_with_exhaustion_on_any_graph_and_bound(seed):
    chance = random.Random(seed)
    options = {name: sorted(chance.sample(range(3), chance.choice([1, 2, 3, 3]))) for name in "abcdef"}
    scopes = [*((name,) for name in options), *chance.sample(list(combinations(options, 2)), 8)]
    factors = [
        Factor(scope, {sites: chance.random() for sites in product(*map(options.get, scope))}) for scope in scopes
    ]
    whole = Objective(factors, {site: chance.random() for site in range(3)})
    part, most = Objective(chance.sample(factors, 5), whole.starts), chance.uniform(2, 4)
    choices = (dict(zip(options, each, strict=True)) for each in product(*options.values()))
    least = min((whole.of(each) for each in choices if part.of(each) <= most), default=math.inf)
    found = cheapest_within(whole, options, [(part, most)])
    assert (whole.of(found) if found else math.inf) == pytest.approx(least)


def test_pins_and_preferences_are_kept(store):
    placed = flowkb.place(store, sales(large=lambda each: replace(each, engine="spark")), pins={"sums": "DuckDB"})
    assert (engines(placed)["large"], engines(placed)["sums"]) == ("spark", "duckdb")
    placed = flowkb.place(store, requiring(sales(100), "preferred_engine = postgres"))
    assert [name for name, engine in engines(placed).items() if engine != "postgres"] == ["shops", "code"]
    assert placed
    assert "holds for all but shops and code: for shops, it has no FileInput" in " ".join(placed.flow.notes)
    assert set(engines(flowkb.place(store, sales(), engines="spark")).values()) == {"spark"}


@pytest.mark.parametrize(
    ("made", "said"),
    [
        (lambda: requiring(sales(), "latency <= 10 ms"), "latency <= 10 ms cannot be met: the lowest estimate is"),
        (lambda: sales(sums=lambda each: requiring(each, "cost < 0.000001")), "of sums cannot be met"),
        (lambda: requiring(sales(), "engine = postgres"), "cannot be met for shops: it has no FileInput"),
        (lambda: requiring(sales(), "preferred_engine = abacus"), "the dictionary has no such engine"),
    ],
)
def test_a_requirement_that_cannot_be_met_is_named(kb, store, made, said):
    ran = kb("flow place -o placed.xlm --store", store.path, saved(made()))
    assert (ran.no(), Path("placed.xlm").exists()) == ("", False)
    assert said in ran.err


def test_a_pin_that_cannot_run_is_refused(kb, store):
    error = kb("flow place --pin code=postgres --store", store.path, saved(sales())).refused()
    assert "node 'code' cannot be placed: postgres cannot run it, as it has no UserDefinedFunction" in error


def test_a_users_cost_model_takes_the_place_of_ours(registered):
    made = flow(table("rows", "a", [(1,)]), step("sort", "Sort", "a", None, "sort_key: a"))
    model = 'ex:slow a xlm:CostModel ; rdfs:label "duckdb.SORTCOST" ; xlm:formula "{}" .'
    assert engines(flowkb.place(registered(model.format("1e12 * n")), made))["sort"] == "spark"
    with pytest.raises(flowkb.InputError, match=r"duckdb\.SORTCOST, rows \* 2, has no value for n = 1"):
        flowkb.place(registered(model.format("rows * 2")), made)


@pytest.mark.parametrize("seed", range(4))
def test_stripping_undoes_placing(store, seed):
    made = random_flow(seed)
    pins = {each.name: random.Random(each.name).choice(["duckdb", "spark"]) for each in made.nodes}
    placed = flowkb.place(store, made, pins=pins).flow
    assert flowkb.validate(store, placed).conforms
    stripped = flowkb.strip_engines(store, placed)
    assert [(each.name, each.engine, each.implementation, each.resources) for each in stripped.nodes] == [
        (each.name, "xlm", "", ()) for each in made.nodes
    ]
    assert sorted(stripped.edges, key=repr) == sorted(made.edges, key=repr)
    assert list(flowkb.run(store, stripped, show="last").table.column_names) == [
        each.name for each in made.nodes[-1].outputs[0].attributes
    ]


def test_the_example_strips_and_places_again(kb):
    assert "The connector ship was removed" in kb("flow place --strip -o bare.xlm", EXAMPLES / "xlm" / "sales.xlm").err
    estimate = json.loads(kb("flow place bare.xlm --format json -o placed.xlm").ok())
    assert estimate["seconds"] == pytest.approx(sum(each["seconds"] for each in estimate["nodes"]))
    assert "tolerated_failures = 1 is not a requirement that placement can check" in " ".join(estimate["notes"])
    kb("validate placed.xlm").ok()


def test_a_run_records_what_placement_then_uses(kb):
    rows = table("rows", "a", [(n,) for n in range(200)])
    saved(flow(rows, step("few", "Filter", "a", None, "filter_cond: a < 2")))
    kb("run flow.xlm --record flow.xlm").ok()
    source, few = flowkb.read_flow("flow.xlm").nodes
    assert (value_of(source.resources, "size"), value_of(few.resources, "selectivity")) == ("200", "0.01")
    assert [each.rows for each in flowkb.place(flowkb.open_store(), "flow.xlm").nodes] == [200, 2]
    assert "--record needs a whole run" in kb("run flow.xlm --record flow.xlm --preview 1").refused()


def test_what_depends_on_a_locale_goes_into_a_database_only_if_it_is_pinned(store):
    names = node("names", "TableInput", "name", table="names", connection=URL)
    made = flow(names, node("lower", "Filter", "name", None, "filter_cond: LOWER|name = 'é'"))
    assert engines(flowkb.place(store, made))["lower"] == "duckdb"
    assert engines(flowkb.place(store, made, pins={"lower": "postgres"}))["lower"] == "postgres"


def test_an_engine_with_no_cost_models_is_named(store):
    def doubts(engines):
        return [each for each in flowkb.place(store, sales(100), engines=engines).flow.notes if "No cost model" in each]

    assert doubts(None) == doubts("spark-streaming,duckdb") == []
    assert "are measured for pig, so" in doubts("duckdb,pig")[0]


def test_too_many_sites_are_refused():
    with pytest.raises(flowkb.InputError, match="among 10 engines and databases at most"):
        cheapest_within(Objective([Factor(("a",), {})], {}), {"a": range(11)}, [])
