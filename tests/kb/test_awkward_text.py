"""What a user writes stays text, wherever it is written again."""

import csv
import io
import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import rdflib
from pyoxigraph import Literal

import flowkb
from flowkb.kb.xlm import model
from tests.support.flows import flow, node, saved
from tests.support.reshaping import AWKWARD
from tests.support.turtle import EX

TEXT = "".join(AWKWARD)
ACTED_ON = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
COMMENT = "SELECT ?text { ex:a rdfs:comment ?text }"


def catalogue(text):
    said = Literal(text)
    return f"""ex:a a mlv:type ; rdfs:label {said} ; rdfs:comment {said} ; fk:dataType "string" .
        ex:f a mlv:pe ; rdfs:label {said} ; rdfs:comment {said} ; mlv:output [ mlv:parameter [ rdfs:label "x" ; a ex:a ] ] ;
            fk:option [ rdfs:label "o" ; fk:dataType "string" ; fk:default "" ; rdfs:comment {said} ] ."""


def test_in_results_and_exports(registered):
    store = registered(catalogue(TEXT))
    rows = flowkb.query(store, COMMENT)
    for form in ("json", "xml"):
        (row,) = rdflib.query.Result.parse(io.BytesIO(rows.serialize(form).encode()), format=form)
        assert str(row[0]) == TEXT, form
    assert list(csv.reader(io.StringIO(rows.serialize("csv"), newline=""))) == [["text"], [TEXT]]
    assert rows.serialize("tsv").count("\n") == 2
    for form, theirs in {"turtle": "turtle", "xml": "xml", "json": "json-ld", "trig": "turtle"}.items():
        exported = flowkb.export(store, format=form)
        graph = rdflib.Graph().parse(
            data=re.sub(r"(?m)^<urn\S+ \{$|^\}$", "", exported) if form == "trig" else exported, format=theirs
        )
        assert str(graph.value(rdflib.URIRef(EX + "a"), rdflib.RDFS.comment)) == TEXT, form


def test_on_a_terminal_and_where_xml_cannot_hold_it(kb, registered):
    registered(catalogue(f"\x1b[2J\x07{TEXT}"))
    kb("plan --goal ex:a -o planned.xlm").ok()
    named = saved(flow(node(TEXT, "FileInput", "a", file_path=TEXT, engine=TEXT), node("b", TEXT, "a"), name=TEXT))
    for line in (
        "flow describe planned.xlm",
        *(f"{each} {named}" for each in ("flow describe", "flow draw", "validate")),
    ):
        assert not ACTED_ON.search(kb(line).ok()), line
    for line in ("show ex:f", "list types", "search alert", "why ex:a ex:a", f"query '{COMMENT}'"):
        assert not ACTED_ON.search(kb(line).ok()), line
    for line in ("export --format xml", f"query '{COMMENT}' --format xml"):
        assert "XML cannot represent" in kb(line).refused()


def test_in_pictures_and_reports():
    store, edge = flowkb.open_store(), model.Edge(AWKWARD[0], AWKWARD[1], "", TEXT, TEXT, TEXT)
    made = replace(flow(*(node(each, each, "a") for each in AWKWARD), name=TEXT), edges=(edge,))
    svg = ElementTree.fromstring(flowkb.draw(store, made, format="svg"))
    drawn = {each.text for each in svg.iter("{http://www.w3.org/2000/svg}text")}
    assert {" ".join(each.split()) for each in AWKWARD if each.isprintable()} <= drawn
    labels = re.findall(r'(?m)^ *n\d+\("<b>([^"<>]*)</b><br/>\1"\)$', flowkb.draw(store, made, format="mermaid"))
    assert len(labels) == len(AWKWARD)
    report = flowkb.validate(store, made)
    messages = {each.message for each in report.findings}
    assert all(any(f"has the optype {each!r}," in message for message in messages) for each in AWKWARD)
    assert {each["message"] for each in json.loads(report.to_json())["findings"]} == messages
    assert (
        set(map(str, rdflib.Graph().parse(data=report.to_turtle()).objects(None, rdflib.SH.resultMessage))) == messages
    )


def test_in_a_template_for_an_engine(write):
    store, name = flowkb.open_store(), "".join(each for each in AWKWARD if each.isprintable())
    files = [
        write(f"engine.{end}", flowkb.engine_template(store, name, format=form))
        for end, form in (("n3", "turtle"), ("json", "json"))
    ]
    flowkb.register(store, files)
    assert name in [each["name"] for each in json.loads(flowkb.export_dictionary(store))["engines"]]
