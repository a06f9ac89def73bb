"""Nothing is lost between XML, JSON and RDF."""

import json
import re
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from xml.etree.ElementTree import canonicalize

import pytest
import rdflib
import xmlschema
from hypothesis import given, settings
from hypothesis import strategies as st

import flowkb
from flowkb.kb.vocabulary import XLM
from flowkb.kb.xlm import model
from flowkb.kb.xlm.conventions import quote_name, quote_value, unquote
from flowkb.kb.xlm.xml_encoding import flow_from_xml, flow_to_xml
from tests.support.flows import EXAMPLES

SALES = EXAMPLES / "xlm" / "sales.xlm"
EXTENSIONS = (".xlm", ".json", ".ttl")
XSD = xmlschema.XMLSchema(flowkb.xml_schema())

raw = st.text("a0<>&\"'\\]$, \n\r\té\u2028𝄞", max_size=6) | st.sampled_from(["0.250", "007", "1e3", "true", "]]>"])
text = raw.map(lambda each: each.strip(" \t\r\n") or each)


def some(strategy, most=2):
    return st.lists(strategy, max_size=most).map(tuple)


expressions = st.builds(model.Expression, text, text, text, text, text)
traits = some(st.builds(model.Trait, text, expressions), 1)
schemata = some(st.builds(model.Schema, text, some(st.builds(model.Attribute, text, text, traits, text))))
params = some(st.builds(model.Param, text, text, expressions))
nodes = some(st.builds(model.Node, *[text] * 6, schemata, schemata, params, traits, traits, traits))
infos = some(st.builds(model.Info, st.sampled_from(["flow1", "flöw2", "nodes", "node"]), raw), 3)
metadata = st.builds(model.Metadata, text, infos, text, text, text)
flows = st.builds(model.Flow, metadata, some(st.builds(model.Edge, *[text] * 6)), nodes, traits, traits, traits)

UNKNOWN = [
    *("<note>kept</note>", "<note> a &lt; b </note>", "<empty/>", '<x:y xmlns:x="urn:x" x:z="1&#10;2"/>'),
    *("<a><b>1</b><c>2</c><b>3</b></a>", "<a>mixed <b>text</b> here</a>", "<own><nodes><node>1</node></nodes></own>"),
]


def through(flow, *extensions):
    for extension in extensions:
        flowkb.write_flow(flow, f"flow{extension}")
        flow = flowkb.read_flow(f"flow{extension}")
    return flow


@settings(max_examples=60)
@given(flows, st.permutations(EXTENSIONS))
def test_every_construct_survives_every_encoding(flow, order):
    assert through(flow, *order) == flow
    XSD.validate(flow_to_xml(flow))


@settings(max_examples=40)
@given(st.data(), st.permutations(EXTENSIONS))
def test_unknown_elements_and_attributes_survive_wherever_they_stand(data, order):
    xml = flow_to_xml(flowkb.read_flow(SALES))
    for number in range(4):
        ends = [
            end.start()
            for end in re.finditer(r"</(?!info|extract|report|note|[abc]>|own|node>1)", xml)
            if "<own>" not in xml[end.start() - 30 : end.start()]
        ]
        at = data.draw(st.sampled_from(ends))
        xml = xml[:at] + data.draw(st.sampled_from(UNKNOWN)) + xml[at:]
        at = data.draw(st.sampled_from([tag.end() for tag in re.finditer(r"<[a-z]+(?=/?>)", xml)]))
        xml = f'{xml[:at]} extra{number}="0{number} &quot;&#9;"{xml[at:]}'
    again = flow_to_xml(through(flow_from_xml(xml, "f"), *order))
    assert canonicalize(again, strip_text=True) == canonicalize(xml, strip_text=True)


@pytest.mark.parametrize(("one", "other"), list(permutations(EXTENSIONS, 2)))
def test_the_command_converts_between_any_two(kb, one, other):
    Path("sales.xlm").write_bytes(SALES.read_bytes())
    kb(f"flow convert sales.xlm -o a{one}").ok()
    kb(f"flow convert a{one} -o b{other}").ok()
    assert kb(f"flow convert b{other}").ok() == kb("flow convert sales.xlm").ok()
    assert kb(f"validate --strict b{other}").ok() == "Valid.\n"
    assert all(form in Path(f"b{other}").read_text() for form in ("0.250", "007", "040"))


def test_the_schema_takes_our_output_and_refuses_a_misspelt_element(kb):
    kb("plan --goal person,emailaddress --sink write_file --auto-bind -o planned.xlm").ok()
    XSD.validate("planned.xlm")
    XSD.validate(str(SALES))
    assert not XSD.is_valid(SALES.read_text().replace("optype>", "optyp>"))
    assert kb("flow schema").ok() == flowkb.xml_schema()


def test_other_tools_read_the_turtle_and_we_read_what_they_write():
    flow = through(flowkb.read_flow(SALES), ".ttl")
    graph = rdflib.Graph().parse("flow.ttl")
    ends = graph.query(f"PREFIX xlm: <{XLM}> SELECT ?to {{ [ xlm:from/xlm:name 'fork' ; xlm:to/xlm:name ?to ] }}")
    assert sorted(str(name) for (name,) in ends) == ["total1", "total2"]
    for syntax, name in (("nt", "f.nt"), ("xml", "f.rdf"), ("json-ld", "f.jsonld"), ("turtle", "f.ttl")):
        graph.serialize(name, format=syntax, encoding="utf-8")
        assert flowkb.read_flow(name) == flow


def test_json_and_turtle_can_be_written_by_hand(write):
    write(
        "f.json",
        '{"nodes": [{"name": 7, "owner": {"@id2": 1, "team": ["a", "b"]}, "ndresources": [{"expr": {"rightop": 0.250}}]}]}',
    )
    (node,) = flowkb.read_flow("f.json").nodes
    assert (node.name, node.resources[0].expression.rightop) == ("7", "0.250")
    again = json.loads(flowkb.to_xlm(through(flowkb.read_flow("f.json"), ".ttl", ".xlm"), format="json"))
    assert again["design"]["nodes"][0]["owner"] == {"@id2": "1", "team": ["a", "b"]}

    write(
        "g.ttl",
        """ex:f a xlm:Flow ; dcterms:creator "us" ; xlm:node ex:b , ex:a ; xlm:edge [ xlm:from ex:b ; xlm:to ex:a ] .
                      ex:b a xlm:Datastore ; xlm:name "first" . ex:a a xlm:Operator ; xlm:name "second" ; xlm:flowID 007 .""",
    )
    flow = flowkb.read_flow("g.ttl")
    assert [(each.name, each.type, each.flow_id) for each in flow.nodes] == [
        ("first", "Datastore", ""),
        ("second", "Operator", "007"),
    ]
    assert flow.edges == (model.Edge("first", "second"),)
    assert '<ns:creator xmlns:ns="http://purl.org/dc/terms/">us</ns:creator>' in flowkb.to_xlm(flow)


def test_paths_follow_the_flow_to_another_folder(kb, write):
    write(
        "a/f.xlm",
        SALES.read_text().replace("<ptype>file_path", "<ptype>file_name").replace("public/totals.csv", "'x y.csv'"),
    )
    kb("flow convert a/f.xlm -o b/f.json").ok()
    assert "'../a/x y.csv'" in Path("b/f.json").read_text()


def test_loose_info_is_kept_to_the_last_space():
    flow = model.Flow(replace(model.Metadata(), info=(model.Info("", " all\r\n"), model.Info("one", "\n x "))))
    assert through(flow, *EXTENSIONS) == flow


@given(raw)
def test_any_name_or_value_survives_being_an_operand(value):
    assert unquote(quote_name(value).strip()) == value == unquote(quote_value(value).strip())
