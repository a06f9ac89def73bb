import re

import pytest

import flowkb
from flowkb.kb.vocabulary import PACKAGE, XLM
from flowkb.kb.xlm.layout import LAYOUT
from tests.support.turtle import built, steps, types

UNDESCRIBED = """SELECT ?term { GRAPH ?g { ?term a ?kind } FILTER (isIRI(?term) && ?g != <urn:flowkb:inferred>)
                                FILTER NOT EXISTS { ?term rdfs:label [] ; skos:definition [] } }"""
PAPER_STYLE = """
@prefix pe: <https://example.org/paper#> .
type:byteBuffer rdf:type mlv:type ; mlv:nativeCode "java.nio.ByteBuffer" .
type:image rdf:type mlv:type ; mlv:parent type:byteBuffer .
type:URL rdf:type mlv:genericType ; mlv:nativeCode "java.net.URL" .
_:loose rdf:type [ mlv:parent type:URL ; mlv:genericParameter _:looseVariable ] .
_:looseVariable rdf:type type:byteBuffer .
_:looseOutput rdf:type _:looseVariable .
pe:fetch_url rdf:type mlv:pe ; mlv:nativeCode "lib.web.Fetch" ;
  mlv:input [ mlv:parameter [ rdfs:label "url" ; rdf:type [ mlv:parent type:URL ; mlv:genericParameter _:content ] ] ] ;
  mlv:output [ rdfs:label "Out" ;
    mlv:parameter [ rdfs:label "headers" ; rdf:type type:header_list ] ;
    mlv:parameter [ rdfs:label "body" ; rdf:type _:content ] ] .
_:content rdf:type type:byteBuffer .
"""
CASE_STUDIES = [
    ("image,fft2d", "Flickr", "HDFS", "photo_feed fetch_url fft write_file", ("photo", "avatar")),
    (
        "person,emailaddress",
        "Flickr",
        "Accumulo",
        "photo_feed fetch_url detect_faces recognise_face directory join write_table",
        ("photo", "avatar"),
    ),
    ("msisdn,tower_latitude,tower_longitude", "CDR", "GoogleMaps", "call_records tower_locations join draw_map", None),
    (
        "ipaddress,cluster_latitude,cluster_longitude",
        "Netflow",
        "GoogleMaps",
        "packet_capture geoip grid_cluster draw_map",
        ("source", "destination"),
    ),
]


def test_every_term_has_a_label_and_a_definition():
    store = flowkb.open_store()
    assert list(flowkb.query(store, UNDESCRIBED)) == []
    assert len(flowkb.list_entries(store, "pes")) >= 20


def test_the_standard_catalogue_passes_every_check():
    assert built(types("a"), standard=True).findings == []


def test_rules_shapes_and_flows_use_only_defined_terms():
    files = [*PACKAGE.glob("shapes/*.ttl"), *PACKAGE.glob("ontology/**/*.ttl"), *PACKAGE.glob("reasoner/rules/*/*.rq")]
    used = {curie for file in files for curie in re.findall(r"\b(?:fk|mlv|xlm|dict):\w[\w-]*", file.read_text())}
    used |= {f"<{XLM}{slot.predicate}>" for slots in LAYOUT.values() for slot in slots if slot.predicate}
    query = f"SELECT ?term {{ VALUES ?term {{ {' '.join(used)} }} FILTER NOT EXISTS {{ ?term skos:definition [] }} }}"
    assert list(flowkb.query(flowkb.open_store(), query)) == []


def test_a_catalogue_in_the_papers_style_registers_beside_the_standard_one(registered):
    store = registered(PAPER_STYLE)
    assert flowkb.show(store, "fetch_url")[0].entry.iri == "https://example.org/paper#fetch_url"
    fetchers = {plan.steps[1].pe for plan in flowkb.plan(store, "fft2d").plans}
    assert fetchers == {"https://example.org/paper#fetch_url", "urn:flowkb:pe#fetch_url"}


@pytest.mark.parametrize("bounded", [True, False])
@pytest.mark.parametrize(("goal", "source", "sink", "expected", "choice"), CASE_STUDIES)
def test_the_papers_case_studies(goal, source, sink, expected, choice, bounded):
    store = flowkb.open_store()
    plans = flowkb.plan(store, goal, source=source if bounded else None, sink=sink).plans
    (plan,) = [each for each in plans if steps(each) == expected.split()]
    assert plan.cost == plans[0].cost
    assert [each.names for each in plan.choices] == ([choice] if choice else [])
    assert flowkb.validate(store, flowkb.assemble(plan, auto_bind=True)).conforms
