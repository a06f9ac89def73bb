"""Each fault gives its message, and flowkb's way of running its shapes agrees with pySHACL."""

import pyoxigraph
import pytest

from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.dictionary.model import Contents
from flowkb.kb.sources.triples import quads
from flowkb.reasoner.inference import reason
from flowkb.reasoner.shacl.catalogue_checks import CATALOGUE_SHAPES
from tests.support.agreement import assert_pyshacl_agrees
from tests.support.turtle import applied, built, pe, port, types

BASE = types("a", "b") + "ex:box a mlv:genericType .\n"
FIELD = '[ rdfs:label "x" ; a ex:a ]'


def source(more):
    return pe("f", gives="a", more=more)


def giving(parameter):
    return f"ex:f a mlv:pe ; mlv:output [ mlv:parameter {parameter} ] ."


FAULTS = {
    'ex:a fk:dataType "int" .': 'ex:a has the data type "int". Use',
    'ex:a fk:dataType "string" , "date" .': "more than one fk:dataType",
    'ex:a mlv:parent "b" .': 'has the text "b" as its parent',
    "ex:a mlv:parent ex:c .": "has the parent ex:c, which is declared nowhere",
    'ex:a mlv:nativeCode "x" , "y" .': "more than one mlv:nativeCode",
    "ex:a mlv:nativeCode ex:b .": "Write it as text",
    'ex:a mlv:parent ex:b ; mlv:nativeCode "x" . ex:b mlv:parent ex:a ; mlv:nativeCode "y" .': "ex:a is in a subtype cycle with ex:b",
    "ex:a fk:joinable true .": "is not an identifier",
    'ex:a fk:joinable "yes" .': "Write true or false",
    pe(
        "f", gives={"x": applied("a", "b")}
    ): "the type of output 'x' of ex:f gives an argument to ex:a, which is not generic",
    pe("f", gives={"x": applied("box", "c")}): "has the generic parameter ex:c, which is declared nowhere",
    pe("f", gives={"x": applied("box", "ex:a , ex:b")}): "more than one mlv:genericParameter",
    pe("f", gives={"x": '[ mlv:parent ex:box ; mlv:genericParameter "a" ]'}): "as its generic parameter",
    "_:t a ex:c ." + pe("f", {"x": "_:t"}, "a"): "is a variable with the bound ex:c",
    pe("f", {"x": "[ owl:unionOf ( ex:a ex:c ) ]"}, "a"): "input 'x' of ex:f lists the type ex:c",
    pe("f", gives={"x": "[ owl:unionOf ( ex:a ex:b ) ]"}): "write fk:choiceOf",
    pe("f", {"x": "[ fk:choiceOf ( ex:a ex:b ) ]"}, "a"): "write owl:unionOf",
    f"[] a mlv:pe ; mlv:output {port('a')} .": "is a PE with no name",
    f"ex:f mlv:output {port('a')} .": "ex:f has ports but is not declared a PE",
    **{source(f"fk:cost {cost}"): "one whole number from 1" for cost in ("0", '"2"', "1.5", "1 , 2", "2000000")},
    source('fk:clears "yes"'): "true or false",
    source("fk:file <urn:x:file>"): "one string, in quotes",
    source('fk:file "a.csv" ; fk:table "t" ; fk:connection "c"'): "both fk:file and fk:table",
    source('fk:table "t"'): "no fk:connection",
    pe("f", "a", "b", 'fk:file "a.csv"'): "but is not a source",
    source('fk:eventTime "when"'): "has fk:eventTime 'when', but no output",
    source('fk:operation "sort"'): "as its operation",
    source('fk:key ( "a" )'): "belongs on an output port",
    source(f"mlv:parameter {FIELD}"): "outside any port",
    source('mlv:input "a"'): 'has the text "a" as an input',
    source(f"mlv:input {FIELD}"): "the input port of ex:f has a type but no parameter",
    source('fk:option "n"'): "as an option",
    source('fk:option [ fk:dataType "string" ]'): "an option of ex:f needs one rdfs:label",
    source('fk:option [ rdfs:label "n" ]'): "option 'n' of ex:f has no fk:dataType",
    source('fk:option [ rdfs:label "n" ; fk:dataType "integer" ; fk:default 1 , 2 ]'): "needs fk:default to be one",
    pe("f", "a", "b", 'fk:option [ rdfs:label "a" ; fk:dataType "string" ]'): "two inputs or options called 'a'",
    f'ex:f a mlv:pe ; mlv:output [ rdfs:label "p" ; mlv:parameter {FIELD} ] , [ rdfs:label "p" ; mlv:parameter {FIELD} ] .': "two output ports called 'p'",
    giving(f"{FIELD} , {FIELD}"): "two parameters called 'x'",
    giving(f'{FIELD} ; fk:key ( "y" )'): "has a key with 'y' in it",
    giving(f'{FIELD} ; fk:key "x"'): "a key that is not a list",
    giving('"x"'): "as a parameter",
    giving("[ a ex:a ]"): "an output of ex:f has no rdfs:label",
    giving('[ rdfs:label " " ; a ex:a ]'): "one non-empty string",
    giving('[ rdfs:label "x" ]'): "output 'x' of ex:f has no type",
    giving('[ rdfs:label "x" ; a "a" ]'): 'has the text "a" as its type',
    giving('[ rdfs:label "x" ; a xsd:string ]'): "give it an fk:dataType",
    'ex:f a mlv:pe ; mlv:input [ mlv:parameter [ rdfs:label "x" ; a ex:a ; fk:expression "1" ] ] .': "only an output can have",
    giving(
        '[ rdfs:label "x" ; a ex:a ; fk:defaultWay "true" ]'
    ): "output 'x' of ex:f needs fk:defaultWay to be true or false",
    source("fk:defaultWay true"): "ex:f has an fk:defaultWay, which belongs on a source's output",
    pe(
        "f", gives="a", more='mlv:input [ mlv:parameter [ rdfs:label "x" ; a ex:a ; fk:defaultWay true ] ]'
    ): "belongs on a source's output",
    pe(
        "f", "a", more='mlv:output [ mlv:parameter [ rdfs:label "x" ; a ex:b ; fk:defaultWay true ] ]'
    ): "but its PE has inputs",
    "ex:f a fk:Metric .": "ex:f is a metric with no fk:expression",
    '[] a fk:Metric ; fk:expression "sum(a)" .': "is a metric with no name",
    'ex:f a fk:Metric ; fk:expression "sum(a)" , "sum(b)" .': "needs fk:expression to be one non-empty string",
    'ex:f a fk:Metric ; fk:expression " " .': "one non-empty string",
    'ex:f a fk:Metric ; fk:expression "sum(a)" ; fk:where ( "a > 1" "b > 1" ) .': "needs each fk:where to be a condition",
    'ex:f a fk:Metric , mlv:type ; fk:expression "sum(a)" .': "is both a metric and a type",
    source('a fk:Metric ; fk:expression "sum(a)"'): "is both a metric and a PE",
    source('fk:where "a > 1"'): "has an fk:where, which only a metric can have",
}
BEYOND_SHACL = {
    pe("f", {"x": f"[ owl:unionOf ( ex:a {applied('box', '_:t')} ) ]"}, {"y": "_:t"}): "in only some alternatives",
    "_:t a ex:a ." + pe("f", "a", {"y": "_:t"}): "ex:f has a type variable in its output 'y' that occurs in no input",
    source('fk:option [ rdfs:label "n" ; fk:dataType "integer" ; fk:default "many" ]'): "asks for a whole number",
    "_:t mlv:parent ex:box ; mlv:genericParameter _:t ." + pe("f", gives={"x": "_:t"}): "or in a cycle",
    pe("f", gives={"x": "[ mlv:genericParameter ex:a ]"}): "with no mlv:parent",
    pe("f", gives={"x": "[ a owl:Restriction ; owl:onProperty ex:p ; owl:hasValue 1 ]"}): "Give the class a name",
}
WARNINGS = {
    source("fk:operation ex:sort"): "has the operation ex:sort, which is declared nowhere",
    'ex:i a mlv:type ; fk:dataType "integer" . ex:e mlv:parent ex:i , ex:s . ex:s a mlv:type ; fk:dataType "string" .': "ex:e inherits different data types",
    "ex:f a mlv:pe .": "which makes it a sink",
    'ex:f fk:expression "sum(a)" .': "If it is a metric, add `a fk:Metric`",
    source("mlv:input []"): "so it is ignored",
}


@pytest.mark.parametrize(("text", "message"), (FAULTS | BEYOND_SHACL | WARNINGS).items(), ids=lambda text: text[-30:])
def test_a_fault_is_told_in_words_that_name_its_place(text, message):
    findings = built(BASE + text).findings
    (finding, *_) = [each for each in findings if message in each.message] or pytest.fail(str(findings))
    assert finding.severity == ("warning" if text in WARNINGS else "violation")
    assert finding.file == "test.ttl"
    assert "_:" not in finding.message
    assert "{?" not in finding.message


def test_pyshacl_finds_the_same_results():
    texts = (text.replace("ex:f", f"ex:f{n}").replace("_:t", f"_:t{n}") for n, text in enumerate(FAULTS | WARNINGS))
    graph = pyoxigraph.Store()
    for document in built(BASE + "\n".join(texts)).documents:
        graph.extend(quads(document.triples))
    reason(graph, [], [], Dictionary(Contents()), lambda _: None)
    assert_pyshacl_agrees(graph, *CATALOGUE_SHAPES, at_least=len(FAULTS) - 5)
