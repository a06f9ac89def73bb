"""Input that is too deep, too long or that multiplies is refused, and says by which limit."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import flowkb
from flowkb.kb.sparql import results
from flowkb.kb.xlm import markup, model
from flowkb.reasoner import user_rules
from flowkb.reasoner.flows import lineage
from tests.support.flows import flow, node, saved
from tests.support.turtle import HEADER, built, pe, types

DEEP = 50_000
RDF_XML = '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:e="urn:e:">{}</rdf:RDF>'.format
NAMES = [f"ex:t{number}" for number in range(600)]

FILES = {
    "triple terms": (HEADER + "ex:a ex:p " + "<<( ex:a ex:p " * DEEP + "1" + " )>>" * DEEP, "nest more than 64 deep"),
    "long prefix": (f"@prefix : <urn:{'x' * DEEP}> . " + ":a :b :c ." * 999, "over 200 times its size"),
    "deep RDF/XML": (RDF_XML("<e:T><e:p>" * DEEP), "elements nest over 2,000 deep"),
    "wide RDF/XML": (RDF_XML("<e:T " + " ".join(f'e:p{n}=""' for n in range(2001)) + "/>"), "over 2,000 attributes"),
    "deep JSON-LD": ('{"@context":' + '{"p":{"@context":' * DEEP, "nests more than 150 deep"),
    "deep tools": ('{"functions":' + "[" * DEEP, "nests more than 150 deep"),
    "deep dictionary": ('{"operations":' + "[" * DEEP, "nests more than 150 deep"),
    "deep flow": ('{"design": {"a":' + "[" * DEEP, "nests more than 150 deep"),
    "chained terms": (json.dumps({"@context": {f"p{n}": f"p{n + 1}:a" for n in range(200)}}), "or over 150 deep"),
    "deep rule": ("CONSTRUCT {} WHERE " + "{" * DEEP + "}" * DEEP, "brackets nest more than 64 deep"),
    "long intersection": (HEADER + f"ex:a owl:intersectionOf ({' '.join(NAMES)}) .", "of over 64 members"),
    **{
        link: (HEADER + "".join(map(f"{{}} {link} {{}} .".format, NAMES, NAMES[1:])), f"t0> is {words}")
        for link, words in (("mlv:parent", "below"), ("owl:sameAs", "the same as over 64"))
    },
}


@pytest.mark.parametrize("case", FILES)
def test_a_file_past_a_limit_is_refused(case):
    text, message = FILES[case]
    with pytest.raises(flowkb.InputError, match=f"^file:.*{message}"):
        built("", file=text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("document", [RDF_XML, "<design>{}</design>".format], ids=["RDF/XML", "xLM"])
@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ('<!ENTITY e0 "">' + "".join(f'<!ENTITY e{n + 1} "&e{n};&e{n};">' for n in range(30)), "of other entities"),
        (f'<!ENTITY e30 "{"x" * 250}">', "adds over 10 times the file's size"),
        (f'<!ENTITY e30 "{"x" * 2001}">', "is over 2000 characters long"),
        ('<!ENTITY % more "">', "is external or a parameter"),
        ('<!ENTITY e30 SYSTEM "other.txt">', "is external or a parameter"),
        ('<!ATTLIST a b CDATA "repeated">', "gives the attribute b a default"),
    ],
    ids=["laughs", "many uses", "long", "parameter", "external", "default"],
)
def test_a_doctype_cannot_multiply_a_file(declared, message, document, encoding):
    Path("file.xml").write_text(f"<!DOCTYPE d [{declared}]>" + document("&e30;" * 5000), encoding)
    with pytest.raises(flowkb.InputError, match=message):
        flowkb.read_flow("file.xml")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("ASK { FILTER " + "(" * DEEP + "1" + ")" * DEEP + "}", "query:1:77: brackets nest more than 64 deep"),
        ("ASK { FILTER " + "SUBSTR(" * 30 + "'a'" + ", 1)" * 30 + "}", "SUBSTR or REGEX counts as four"),
        ("ASK { FILTER (" + "1 + " * DEEP + "1) }", "over 4,000 tokens"),
        ("ASK { FILTER (" + "!" * DEEP + "true) }", "over 4,000 tokens"),
        ("SELECT * { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i }", "The result is over 1 MB"),
    ],
    ids=["brackets", "calls", "operators", "negations", "result"],
)
def test_a_query_past_a_limit_is_refused(query, message, monkeypatch):
    monkeypatch.setattr(results, "LARGEST_RESULT", 1_000_000)
    with pytest.raises(flowkb.InputError, match=message):
        flowkb.query(flowkb.open_store(), query)


def test_data_and_text_in_a_query_are_not_counted():
    query = (
        f"ASK {{ VALUES ?a {{ {'1 ' * 20_000} }} FILTER (?a IN ({'2, ' * 20_000} 1) && '''\\'{'(' * 99}''' != '') }}"
    )
    assert flowkb.query(flowkb.open_store(), query)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("CONSTRUCT { ?a ?b ?c } WHERE { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i }", "matches in over 50,000 ways"),
        ("CONSTRUCT { ?a rdfs:seeAlso ?c } WHERE { ?a ?b ?c }", "adds over 100 triples"),
    ],
)
def test_a_rule_that_multiplies_is_stopped(rule, message, monkeypatch):
    monkeypatch.setattr(user_rules, "MOST_MATCHES", 50_000)
    monkeypatch.setattr(user_rules, "MOST_TRIPLES", 100)
    with pytest.raises(flowkb.InputError, match=f"rule.rq: this rule {message}"):
        built("", **{"rule.rq": rule})


def test_types_that_nest_repeat_or_share_are_read_once_or_reported():
    shared = "".join(f"_:u{n} owl:unionOf ({f' _:u{n + 1}' * 8} ) ." for n in range(14)) + "_:u14 owl:unionOf (ex:a) ."
    fields = {"shared": "_:u0", "circle": "ex:a , _:c", "many": " , ".join(NAMES[:65])}
    catalogue = types("a", *(name[3:] for name in NAMES[:65])) + "ex:g a mlv:genericType ." + pe("f", fields)
    made = built(catalogue + shared + "_:c mlv:parent ex:g ; mlv:genericParameter _:c .")
    assert sorted(each.message for each in made.findings) == [
        "input 'circle' of ex:f nests generic types more than 8 deep, or in a cycle.",
        "input 'many' of ex:f is of more than 64 types at once.",
    ]


def test_an_expression_past_a_limit_is_reported():
    limits = {
        model.Expression("", "(" * 999 + "a" + ")" * 999): "it is nested too deeply",
        model.Expression("", "CASE " + "WHEN a THEN 1 " * 400 + "END"): "over 400 operators or WHENs",
        model.Expression("", "a + " * 200_000): "it is over 500,000 characters long",
        model.Expression("$$ f(" + "$1," * DEEP + ")", f"'{'x' * DEEP}'"): "a template is over 500,000 characters",
        model.Expression("", "CASE " * 9 + "a" + (" WHEN 1 THEN 1" * 9 + " END") * 9): "it has over 500,000 terms",
    }
    keep = replace(node("keep", "Filter", "a"), params=tuple(model.Param("xlm", "filter_cond", e) for e in limits))
    report = flowkb.validate(flowkb.open_store(), flow(node("in", "FileInput", "a", file_path="x"), keep))
    assert len(report.findings) == len(limits)
    assert [limit for limit in limits.values() if limit not in str(report.findings)] == []


@pytest.mark.parametrize("name", ["flow.xlm", "flow.json"])
def test_a_flow_of_too_many_elements_is_refused(name, monkeypatch):
    flowkb.write_flow(flow(node("in", "FileInput", "a b c d e f g h")), name)
    monkeypatch.setattr(markup, "MOST_ELEMENTS", 30)
    with pytest.raises(flowkb.InputError, match="more than 30 elements"):
        flowkb.read_flow(name)


def test_a_value_that_oxigraph_could_not_read_is_refused():
    with pytest.raises(flowkb.InputError, match=r"over 16 MB long. It starts: <\S+/node/1> <urn:flowkb:xlm#name>"):
        flowkb.validate(flowkb.open_store(), flow(node("x" * 17_000_000, "FileInput", "a")))


def test_a_tangle_is_not_given_to_graphviz():
    edges = " ".join(f"n{one}>n{other}" for other in range(40) for one in range(other))
    tangle = flow(*(node(f"n{number}", "Union", "a") for number in range(40)), edges=edges)
    with pytest.raises(flowkb.InputError, match="limited to 4,000 nodes"):
        flowkb.draw(flowkb.open_store(), tangle, format="svg")


def test_only_what_needs_the_whole_lineage_is_bound_by_its_size(monkeypatch):
    monkeypatch.setattr(lineage, "MOST_ORIGINS", 8)
    unknown = node("code", "UserDefinedFunction", "a b c", "x y z")
    store, file = flowkb.open_store(), saved(flow(node("in", "FileInput", "a b c", file_path="x"), unknown))
    assert flowkb.validate(store, file).conforms
    with pytest.raises(flowkb.InputError, match="lineage of node 'code' has over 8 links"):
        flowkb.register(store, file)


def test_a_wide_flow_is_checked_attribute_by_attribute():
    wide = " ".join(f"a{number}:integer" for number in range(1000))
    made = flow(node("in", "FileInput", wide, file_path="x"), node("keep", "Distinct", f"{wide}x b"))
    faults = [each.message for each in flowkb.validate(flowkb.open_store(), made).faults]
    assert sorted(fault.split("'")[5] for fault in faults) == ["a999", "b"]


@pytest.mark.parametrize("flag", ["--order-by", "--where", "--source", "--engine"])
def test_a_very_long_argument_is_not_repeated_whole(kb, flag):
    refusal = kb("plan", "--goal", "latitude", flag, "x" * 40_000).refused()
    assert "characters left out" in refusal
    assert len(refusal) < 1_000
