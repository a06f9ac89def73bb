"""Subsumption and partial compatibility, as the rules store them and as `why` tells them."""

import itertools

import pytest

import flowkb
from tests.support import worlds
from tests.support.turtle import EX, applied, pe, types

GENERICS = (
    types("blob", "scan<blob", "page<scan", "sound<blob", "words", "checked", "n")
    + "ex:link a mlv:genericType . ex:secure a mlv:genericType ; mlv:parent ex:link ."
    + "ex:avatar a mlv:type ; mlv:parent ex:link ; mlv:genericParameter ex:scan ."
    + f"ex:scan_link owl:equivalentClass {applied('link', 'scan')} ."
    + "ex:good_scan owl:equivalentClass [ owl:intersectionOf ( ex:scan ex:checked ) ] ."
    + "_:t a ex:blob . _:u a ex:blob . _:v a ex:blob ."
    + pe("pages", gives={"x": applied("secure", "page")})
    + pe("texts", gives={"x": applied("link", "words")})
    + pe("fetch", {"x": applied("link", "_:t")}, {"y": "_:t"})
    + pe("publish", {"x": "_:u"}, {"y": applied("link", "_:u")})
    + pe("check", {"x": "_:v"}, {"y": "_:v , ex:checked"})
    + pe("read", "scan", "n")
    + pe("read_good", "good_scan", "n")
    + pe("read_both", {"x": "ex:scan , ex:checked"}, "n")
    + pe("count", "words", "n")
    + pe("index", {"x": applied("link", "scan")}, "n")
    + pe("either", {"x": "[ owl:unionOf ( ex:words ex:sound ) ]"}, "n")
    + pe("apart", gives="scan checked")
)
FEEDS = {
    "pages": "fetch index",
    "texts": "",
    "fetch": "publish check read read_good read_both either",
    "publish": "fetch index",
    "check": "publish check read read_good read_both either",
    "apart": "publish check read",
}


def test_what_can_feed_what_is_the_same_stored_joined_and_explained(registered):
    store = registered(GENERICS)
    expected = {(feeder, fed) for feeder, fed_pes in FEEDS.items() for fed in fed_pes.split()}
    for pattern in ("?x fk:canFeed ?y", "?x fk:provides ?t . ?y fk:needs ?t"):
        rows = flowkb.query(store, f"SELECT ?x ?y {{ {pattern} FILTER STRSTARTS(STR(?x), STR(ex:)) }}")
        assert {(x.removeprefix(EX), y.removeprefix(EX)) for x, y in rows} == expected
    pes = [entry.name for entry in flowkb.list_entries(store, "pes") if entry.source]
    assert {pair for pair in itertools.product(FEEDS, pes) if flowkb.why(store, *pair)} == expected


def test_generic_types_are_covariant_and_named_ones_are_types_of_their_own(registered):
    store = registered(GENERICS)
    holding = [
        ("secure<page>", "link<blob>"),
        ("link<link<page>>", "link<link<scan>>"),
        ("link<scan>", "link"),
        ("avatar", "link<blob>"),
        ("avatar", "scan_link"),
        ("secure<page>", "scan_link"),
        ("scan_link", "link<scan>"),
        ("page&checked", "good_scan"),
        ("good_scan", "checked&blob"),
    ]
    for lower, upper in holding:
        explanation = flowkb.why(store, lower, upper)
        assert explanation.holds, (lower, upper)
        assert "[inferred]" not in str(explanation)
    for lower, upper in [
        ("link<blob>", "link<scan>"),
        ("link<scan>", "secure<scan>"),
        ("link", "link<blob>"),
        ("link<scan>", "avatar"),
    ]:
        assert str(flowkb.why(store, lower, upper)).startswith(f"{lower} is not a {upper}")


def test_a_variable_can_take_the_subtypes_of_its_bound(registered):
    query = "SELECT ?t { ex:fetch mlv:output/mlv:parameter/rdf:type/fk:canTake ?t . ?t a mlv:type } ORDER BY ?t"
    assert list(flowkb.query(registered(GENERICS), query)) == [(EX + n,) for n in ("blob", "page", "scan", "sound")]


def test_a_variable_with_no_bound_takes_anything(registered):
    store = registered(types("a", "b") + pe("s", gives="a") + pe("same", {"x": "_:t"}, {"y": "_:t", "z": "b"}))
    assert flowkb.query(store, "ASK { ex:s fk:canFeed ex:same . ex:same fk:canFeed pe:geoip }")
    assert flowkb.plan(store, "b", source="s").plans[0].steps[1].title == "same<a>"


def test_types_on_a_cycle_are_equivalent(registered):
    store = registered(types("a<b", "b<c", "c<a") + pe("s", gives="c"))
    assert all(flowkb.why(store, *pair) for pair in itertools.permutations("abc", 2))
    assert flowkb.plan(store, "b").plans[0].cost == 1


def test_the_type_of_a_field_is_not_class_membership(registered):
    store = registered(
        types("data", "format", "named")
        + "ex:data owl:disjointWith ex:format . rdfs:label rdfs:domain ex:named ."
        + "ex:data rdfs:subClassOf [ owl:onProperty fk:expression ; owl:hasValue '1' ] . _:t a ex:data , ex:format ."
        + pe("s", gives={"x": "ex:data , ex:format"})
        + pe("f", {"x": "_:t"}, {"y": "_:t"})
    )
    assert flowkb.plan(store, "data&format").plans[0].cost == 1
    assert not flowkb.plan(store, "named").plans


@pytest.mark.parametrize("seed", range(5))
def test_every_step_of_a_plan_is_fed_by_a_pe_that_can_feed_it(registered, seed):
    world = worlds.random_world(seed)
    store = registered(worlds.to_turtle(world))
    stored = set(flowkb.query(store, "SELECT ?x ?y { ?x fk:canFeed ?y }"))
    used = set()
    for goal in ("t0", "t1", "t2", "t3", "t4", "t5", "k0", "k1"):
        for plan in flowkb.plan(store, goal, top=20, auto_bind=True).plans:
            pes = {step.id: step.pe for step in plan.steps}
            used |= {(pes[f.split(".")[0]], s.pe) for s in plan.steps if s.pe.startswith(EX) for f in s.inputs.values()}
    assert used
    assert used <= stored
