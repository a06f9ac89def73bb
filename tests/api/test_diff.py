"""`kb diff` says what `kb register` then does, and changes nothing."""

import json
from pathlib import Path

import pytest

import flowkb
from tests.support.flows import EXAMPLES
from tests.support.turtle import pe, types

TYPES = types("a", "b", "c")
CHAIN = pe("rows", gives="a", more='fk:file "a.csv"') + pe("first", "a", "b") + pe("second", "b", "c")


@pytest.fixture
def store(write):
    """A small store, with a stored flow that goes from a to c."""
    store = flowkb.init_store(empty=True)
    flowkb.register(store, write("catalogue.ttl", TYPES + CHAIN))
    flowkb.write_flow(flowkb.assemble(flowkb.plan(store, "c").plans[0]), "flow.xlm")
    flowkb.register(store, "flow.xlm")
    return store


def contents():
    return {path: path.read_bytes() for path in Path(".kb").rglob("*") if path.is_file()}


def feeds(store):
    rows = flowkb.query(store, "SELECT ?x ?y { ?x fk:canFeed ?y }")
    return {flowkb.Feed(*(str(iri).rpartition("#")[2] for iri in row)) for row in rows}


def test_it_says_what_registering_then_does_and_changes_nothing(store, write, kb):
    changed = CHAIN.replace('"a.csv"', '"https://me:hunter2@host/b.csv" ; fk:cost 2') + pe("third", "d", "a")
    write("catalogue.ttl", types("a", "b<d", "d") + 'ex:c a mlv:type ; fk:dataType "date" .' + changed)
    before = contents()
    for path in Path(".kb").rglob("*"):
        path.chmod(0o555 if path.is_dir() else 0o444)
    text = kb("diff catalogue.ttl").no()
    found = flowkb.diff(store, "catalogue.ttl")
    for path in Path(".kb").rglob("*"):
        path.chmod(0o755)
    assert contents() == before

    assert [(change.change, change.name, change.details) for change in (*found.types, *found.pes)] == [
        ("changed", "b", ("parents: none -> d",)),
        ("changed", "c", ("data type: none -> date",)),
        ("added", "d", ()),
        ("changed", "rows", ("file: 'a.csv' -> 'https://me:***@host/b.csv'", "cost: 1 -> 2")),
        ("added", "third", ()),
    ]
    assert "hunter2" not in text + found.to_json()
    assert text.endswith("would break 1 stored flow.\n")

    fed = feeds(store)
    registration = flowkb.register(store, "catalogue.ttl")
    assert registration.report == found.report
    assert set(found.feeds_gained) == feeds(store) - fed != set()
    [effect] = found.flow_effects
    assert (effect.name, effect.source, effect.effect) == ("c", "flow.xlm", "breaks")
    assert effect.reasons == tuple(finding.message for finding in flowkb.validate(store, "flow.xlm").faults)
    assert kb("diff catalogue.ttl").ok() == "Nothing would change.\n"

    # What is broken already is not put down to a later change.
    assert flowkb.diff(store, write("more.ttl", types("e"))).is_safe
    back = flowkb.diff(store, write("catalogue.ttl", TYPES + CHAIN))
    assert [effect.effect for effect in back.flow_effects] == ["repaired"]
    assert back.feeds_lost == found.feeds_gained


def test_a_cheaper_plan_is_told_once_and_one_of_another_meaning_needs_a_pick(store, write, kb):
    write("direct.ttl", pe("direct", "a", "c"))
    assert "Its plan would cost 2, not 3: rows, direct." in kb("diff direct.ttl").ok()
    flowkb.register(store, "direct.ttl")
    assert flowkb.diff(store, write("more.ttl", types("e"))).flow_effects == ()
    [effect] = flowkb.diff(store, write("stored.ttl", pe("stored", gives="c"))).flow_effects
    assert effect.effect == "cheaper"
    assert "needs --pick" in effect.reasons[0]


def test_a_valid_flow_that_could_not_be_planned_again_is_named(store, write):
    found = flowkb.diff(store, write("catalogue.ttl", TYPES + CHAIN + "ex:first owl:deprecated true ."))
    assert found.pes[0].details == ("deprecated: no -> yes",)
    assert ([effect.effect for effect in found.flow_effects], found.is_safe) == (["unplannable"], True)


def test_a_refusal_is_told_with_its_cause(store, write, kb):
    write("catalogue.ttl", TYPES + CHAIN.replace("ex:second", "ex:renamed"))
    found = json.loads(kb("diff catalogue.ttl --format json").no())
    assert (found["refused"], found["safe"], found["compared"]) == (True, False, True)
    assert [(change["change"], change["name"]) for change in found["pes"]] == [
        ("removed", "second"),
        ("added", "renamed"),
    ]
    assert found["findings"][0]["message"] in kb("register catalogue.ttl").refused()

    write("theirs.ttl", "ex:p owl:disjointWith ex:q . ex:thing a ex:p , ex:q .")
    assert "`kb register --vocabulary theirs.ttl`" in kb("diff theirs.ttl").no()
    assert "warning" in kb("diff --vocabulary theirs.ttl").ok()
    assert "bad.ttl:1" in kb("diff", write("bad.ttl", "ex:a ex:b")).refused()
    assert "either files" in kb("diff").refused()


def test_sync_shows_what_would_go(store, kb):
    Path("flow.xlm").unlink()
    assert kb("diff --sync .").ok().startswith("Files\n  - flow.xlm\nFlows\n  - c\n")


def test_with_no_store_none_is_made_and_a_long_list_says_that_it_is_cut(write, kb):
    write("many.ttl", types(*(f"t{number}" for number in range(25))) + pe("notes", gives={"text": "type:text"}))
    text = kb("diff many.ttl").ok()
    assert "  and 5 more (see --format json)\nPEs\n  + notes\nWould now feed\n" in text
    assert "notes -> split_words" in text
    assert not Path(".kb").exists()


def test_show_lists_the_flows_that_use_a_pe_a_type_or_a_metric(store, write):
    more = types("above", "c<above") + pe("unused", "b", "a") + 'ex:n a fk:Metric ; fk:expression "count(a)" .'
    flowkb.register(store, write("more.ttl", more))
    flowkb.write_flow(flowkb.assemble(flowkb.choose_plan(store, "n as total")), "total.json")
    flowkb.register(store, "total.json")

    def users(name):
        return flowkb.show(store, name)[0].details.get("used by flows")

    assert users("rows") == users("a") == ("c in flow.xlm", "total in total.json")
    assert users("above") == ("c in flow.xlm, as c",)
    assert users("n") == ("total in total.json",)
    assert users("unused") is None
    changed = flowkb.diff(store, write("more.ttl", more.replace("count(a)", "count(distinct a)")))
    assert changed.metrics[0].details == ("definition: count(a) -> count(distinct a)",)
    assert [(effect.name, effect.effect) for effect in changed.flow_effects] == [("total", "unplannable")]


def test_a_changed_setting_of_a_series_or_of_its_time_is_listed(write):
    cafe = (EXAMPLES / "cafe" / "cafe.ttl").read_text()
    store = flowkb.open_store()
    flowkb.register(store, write("cafe.ttl", cafe))
    write(
        "cafe.ttl",
        cafe.replace("year to date", "all").replace('"timestamp" ; fk:grain "day"', '"timestamp" ; fk:grain "hour"'),
    )
    found = flowkb.diff(store, "cafe.ttl")
    assert [(change.name, change.details) for change in (*found.types, *found.metrics)] == [
        ("sold_at", ("grain: day -> hour",)),
        ("revenue_so_far", ("window: year to date -> all",)),
    ]
