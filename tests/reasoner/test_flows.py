"""Stored flows, and what is derived from them."""

import random
from dataclasses import replace
from pathlib import Path

import networkx
import pytest

import flowkb
from flowkb.reasoner.flows import inference
from tests.support.flows import EXAMPLES, flow, node, saved

SALES = (EXAMPLES / "xlm" / "sales.xlm").read_text()


def stored(*flows):
    store = flowkb.open_store()
    flowkb.register(store, [saved(each, f"{each.metadata.name}.xlm") for each in flows])
    return store


def rows(store, query):
    return set(flowkb.query(store, query))


@pytest.mark.parametrize("extension", [".xlm", ".json", ".ttl"])
def test_a_stored_flow_is_written_out_by_name_when_its_file_is_gone(kb, write, extension):
    write("in.xlm", SALES.replace("<nodes>", '<nodes count="10"><note>kept</note>'))
    kb(f"flow convert in.xlm -o sales{extension}").ok()
    kb(f"register sales{extension}").ok()
    Path(f"sales{extension}").unlink()
    for name in ("regional_sales", "sales", f"sales{extension}"):
        assert kb(f"flow convert {name}").ok() == kb("flow convert in.xlm").ok()
    assert "Did you mean regional_sales?" in kb("flow draw regional_sale").refused()


def test_an_export_brings_its_flows_into_another_store(kb, bikes, write):
    write("sales.xlm", SALES)
    kb("plan --goal terrain -o terrain.xlm").ok()
    kb("register sales.xlm terrain.xlm").ok()
    kb("export -o all.ttl").ok()
    assert "2 flows" in kb("register all.ttl --store other").err
    assert kb("flow convert terrain --store other").ok() == kb("flow convert terrain.xlm").ok()
    assert "is also in all.ttl" in kb("register sales.xlm --store other").refused()


def test_flows_fall_into_the_classes_of_section_3():
    def two(name, one, other, between=(), **ids):
        first = node("a", "FileInput", "x", file_path="x", engine=one, flow_id=ids.get("first", ""))
        return flow(first, *between, node("b", "Distinct", "x", engine=other), name=name)

    move = [node("move", "Connector", "x")]
    store = stored(
        two("logical", "xlm", ""),
        two("physical", "pig", "PigLatin"),
        two("controlled", "pig", "pig", move, first="f1"),
        replace(two("apart", "xlm", "xlm"), edges=()),
        two("hybrid", "pig", "sql", move),
        two("half", "pig", "xlm"),
    )
    found = rows(
        store,
        "SELECT ?name (STRAFTER(STR(?c), '#') AS ?kind) { [ a xlm:Flow , ?c ; xlm:name ?name ] . ?c rdfs:subClassOf xlm:Flow FILTER (?c NOT IN (xlm:Flow, owl:Nothing)) }",
    )
    expected = {
        "logical": "Single Logical",
        "physical": "Single Physical",
        "controlled": "Multi Physical",
        "apart": "Multi Logical",
        "hybrid": "Multi Hybrid Physical",
        "half": "Multi Logical",
    }
    assert found == {(name, f"{kind}Flow") for name, kinds in expected.items() for kind in kinds.split()}


def test_reachability_and_the_order_of_subflows_are_what_networkx_finds():
    rng, graphs, flows = random.Random(1), {}, []
    for name in (f"f{number}" for number in range(6)):
        pairs = [(a, b) for a in range(9) for b in range(a + 1, 9) if rng.random() < 0.25]
        nodes = [node(f"n{n}", "Union", "x", flow_id=f"s{n // 3}") for n in rng.sample(range(9), 9)]
        made = flow(*nodes, edges=" ".join(f"n{a}>n{b}" for a, b in pairs), name=name)
        flows.append(replace(made, edges=(replace(made.edges[0], enabled="N"), *made.edges[1:])))
        graphs[name] = networkx.DiGraph([(f"n{a}", f"n{b}") for a, b in pairs[1:]])
    store = stored(*flows)
    assert rows(store, "SELECT ?f ?a ?b { [ xlm:name ?f ; xlm:node [ xlm:name ?a ; xlm:reaches/xlm:name ?b ] ] }") == {
        (name, *pair) for name, graph in graphs.items() for pair in networkx.transitive_closure(graph).edges
    }
    by_paths = rows(store, "SELECT ?a ?b { ?a (^xlm:inSubflow/xlm:feeds+/xlm:inSubflow)+ ?b FILTER (?a != ?b) }")
    assert rows(store, "SELECT ?a ?b { ?a xlm:precedes ?b }") == by_paths != set()
    assert not flowkb.query(store, "ASK { ?a xlm:precedes ?b ; xlm:position ?x . ?b xlm:position ?y FILTER (?x > ?y) }")


def test_past_the_budget_a_query_on_reachability_is_given_its_equivalent(monkeypatch):
    monkeypatch.setattr(inference, "MOST_PATHS", 2)
    store = stored(flow(*(node(name, "Union", "x") for name in "abc")))
    with pytest.raises(flowkb.InputError, match=r"xlm:feeds\+"):
        flowkb.query(store, "ASK { ?a xlm:reaches ?b }")
    assert len(rows(store, "SELECT * { ?a xlm:feeds+ ?b }")) == 3


def test_lineage_goes_through_params_pes_and_unions(kb, bikes):
    first, second = (node(name, "FileInput", f"{name}_x {name}_y", file_path="x") for name in "ab")
    union = node("u", "Union", ["a_x a_y", "b_x b_y"], "a_x a_y", origins="ab")
    saved(flow(first, second, union, node("end", "Project", "a_x a_y", "z", "addition: z := $$ UPPER($1)|a_y")))
    kb("plan --goal rider,terrain --bind join.left=start -o planned.xlm").ok()
    flowkb.register(bikes, ["flow.xlm", "planned.xlm"])
    origins = """SELECT ?from {{ [] xlm:output/xlm:attribute [ xlm:name "{}" ; xlm:comesFrom+ ?first ] .
                                 ?first xlm:name ?from FILTER NOT EXISTS {{ ?first xlm:comesFrom [] }} }}""".format
    assert rows(bikes, origins("z")) == {("a_y",), ("b_y",)}
    assert rows(bikes, origins("terrain")) == {("metres",)}
