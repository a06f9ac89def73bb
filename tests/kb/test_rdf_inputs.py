"""RDF files as people really save them, and their ordinary mistakes."""

import codecs
import json
import re
from pathlib import Path

import pytest
import rdflib
from rdflib.compare import isomorphic

import flowkb
from flowkb.api.builds.full_build import build
from flowkb.kb.sources.source import SourceFile
from tests.support.turtle import EX, HEADER, built, pe, types

CLEAN = HEADER + "\n" + types("a", "b") + pe("f", "a", "b", 'rdfs:comment """Café _:x <a_:b> ,\non two lines."""')
RDF_XML = """<?xml version="1.0" encoding="{encoding}"?>
<!DOCTYPE rdf:RDF [
    <!ENTITY owl "http://www.w3.org/2002/07/owl#" >
    <!ENTITY site 'https://example.org/' >
    <!ENTITY ex "&site;x#" >
]>
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:owl="&owl;" xmlns:zoo="&ex;"
         xmlns:rdfs="http://www.w3.org/2000/01/rdf-schema#">
    <!-- Classes -->
    <owl:Class rdf:about="&ex;animal"/>
    <owl:Class rdf:about="&ex;cat">
        <rdfs:subClassOf rdf:resource="&ex;animal"/>
        <rdfs:label>Chat écaillé &amp; co</rdfs:label>
    </owl:Class>
</rdf:RDF>
"""


def graph(turtle):
    return rdflib.Graph().parse(data=turtle, format="turtle")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("bom.ttl", codecs.BOM_UTF8 + CLEAN.encode()),
        ("utf16.ttl", CLEAN.encode("utf-16")),
        ("utf16be.ttl", codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be")),
        ("crlf.ttl", CLEAN.replace(".\n", ".\r\n").encode()),
        ("UPPER.TTL", CLEAN.encode()),
        ("no_extension", CLEAN.encode()),
        ("turtle_called.owl", CLEAN.encode()),
        ("my données/a b é#1%.ttl", CLEAN.encode()),
        *(
            (f"f.{end}", graph(CLEAN).serialize(format=f).encode())
            for end, f in (("rdf", "xml"), ("jsonld", "json-ld"), ("nt", "nt"))
        ),
        *((f"bare_{f}", graph(CLEAN).serialize(format=f).encode()) for f in ("pretty-xml", "json-ld", "nt")),
        ("graphs.trig", CLEAN.replace("\n", "\nex:g {\n", 1).encode() + b"}"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_it_reads_as_the_clean_file_does(kb, name, content):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content)
    kb("register", name).ok()
    assert isomorphic(graph(kb("export").ok()), graph(CLEAN))
    assert name in kb("list sources").ok()


@pytest.mark.parametrize(
    ("content", "place", "cause"),
    [
        (
            '\nex:a rdfs:label "café" .'.encode("latin-1"),
            "2:21",
            "not valid UTF-8. Save the file as UTF-8",
        ),
        ("\nex:a rdfs:label \u201cA\u201d .".encode(), "2:17", "curly quote"),
        (b"\nex:a a mlv:type .\nex:f a mlv:pe ; mlv:input [ mlv:para", "3:", "cut off"),
        (b'\nex:a rdfs:label "half', "2:", "cut off"),
        (b"\nex:a a mlv:type # why\n\nex:b a mlv:type .", "2:16", "a full stop, a semicolon or a comma is missing"),
        (b"\nex:a a mlv:type .\nex:b a mlv:type\n", "3:16", "lacks a full stop"),
        ("\nex:a\u00a0a mlv:type .".encode(), "2:5", "invisible no-break space"),
        (b"\n\nmine:a a mlv:type .", "3:1", "the prefix mine: is not declared"),
    ],
)
def test_a_syntax_error_has_its_line_column_and_cause(kb, content, place, cause):
    Path("bad.ttl").write_bytes(HEADER.encode() + content)
    error = kb("register bad.ttl").refused()
    assert error.startswith(f"bad.ttl:{place}")
    assert cause in error
    assert not Path(".kb").exists()


def test_a_known_prefix_comes_with_the_declaration_to_add(kb):
    Path("bad.ttl").write_text("\n<urn:x:a> a mlv:type .")
    error = kb("register bad.ttl").refused()
    assert error.startswith("bad.ttl:2:")
    assert "@prefix mlv: <http://go.warwick.ac.uk/crucible/mendeleev/ns#> ." in error


def test_relative_iris_are_the_same_on_every_machine(kb, write, project):
    exports = []
    for machine in ("one", "two"):
        file = write(f"{machine}/types/a.ttl", "<#thing> a mlv:type . <other> a mlv:type .")
        kb(f"register {file} --store {machine}/.kb").ok()
        exports.append(kb(f"export --format ntriples --store {machine}/.kb").ok())
    kb("register one/types/a.ttl --store elsewhere/.kb").ok()
    assert exports[0] == exports[1]
    assert "<flowkb:/types/a.ttl#thing>" in exports[0]
    assert "<flowkb:/a.ttl#thing>" in kb("export --format ntriples --store elsewhere/.kb").ok()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            types("a") + pe("f", gives="a").replace("output", "ouput"),
            r"bad.ttl:2: .*mlv:ouput is not a term.*Did you mean mlv:output\?",
        ),
        (types("a") + pe("f", gives="a", more="mlv:cost 2"), r"bad.ttl:2: .*Did you mean fk:cost\?"),
        (
            types("latitude") + "\n" + pe("f", gives={"lat": "lattitude"}),
            r"bad.ttl:3: error: output 'lat' of ex:f has the type ex:lattitude, which is declared nowhere. Did you mean ex:latitude",
        ),
        (
            types("a<identifier"),
            r"ex:a has the parent ex:identifier, which is declared nowhere. Did you mean type:identifier\?",
        ),
        (
            "@prefix mlv: <https://go.warwick.ac.uk/crucible/mendeleev/ns/> . ex:a a mlv:type .",
            "which is not quite <http://go",
        ),
    ],
)
def test_a_misspelling_is_refused_with_the_near_spelling(kb, write, text, message):
    assert re.search(message, kb("register", write("bad.ttl", text)).refused())


@pytest.mark.parametrize("encoding", ["UTF-8", "ISO-8859-1", "UTF-16"])
def test_rdfxml_with_entities_is_read(kb, encoding):
    Path("zoo.owl").write_bytes(RDF_XML.format(encoding=encoding).encode(encoding))
    kb("register zoo.owl").ok()
    assert kb("query", "SELECT ?l { ?c rdfs:subClassOf zoo:animal ; rdfs:label ?l }").ok() == "l\nChat écaillé & co\n"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</owl:Class>", "</owl:Clas>", "zoo.owl:14:7: the XML is not well formed: mismatched tag"),
        ('rdf:resource="&ex;animal"', 'rdf:resource="not an IRI"', "zoo.owl:12: this is not valid RDF/XML"),
        ("'https://example.org/'", 'SYSTEM "other.txt"', "zoo.owl:4: the entity site is external"),
        ("'https://example.org/'", f'"{"&owl;" * 100}"', "zoo.owl:4: the entity site is made of other entities"),
    ],
)
def test_faulty_rdfxml_has_a_line(kb, old, new, message):
    Path("zoo.owl").write_text(RDF_XML.format(encoding="UTF-8").replace(old, new))
    assert kb("register zoo.owl").refused().startswith(message)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps({"@context": "context.jsonld", "@id": EX + "a"}).encode(), "fetches nothing"),
        (b'{"name": "data"}', "is not a flow"),
        (b'{"@id": "urn:x:a",\n oops}', "file:2:"),
        (b"<!DOCTYPE html><html></html>", "a web page"),
        (b'<?xml version="1.0"?><Ontology xmlns="http://www.w3.org/2002/07/owl#"/>', "OWL/XML"),
        (b"\x1f\x8b\x08\x00", "gzip"),
    ],
)
def test_a_file_that_is_not_readable_rdf_says_what_it_is(kb, content, message):
    Path("file").write_bytes(content)
    assert message in kb("register file").refused()


def test_an_import_is_not_fetched_but_noted_until_it_is_registered(write):
    store = flowkb.open_store()
    write("a.ttl", types("a") + "<urn:x:a> a owl:Ontology ; owl:imports <urn:x:b> , <urn:x:a#part> .")
    write("b.ttl", types("b") + "<urn:x:b> a owl:Ontology .")
    assert flowkb.validate(store, ["a.ttl", "b.ttl"]).findings == ()
    (note,) = flowkb.register(store, "a.ttl").report.findings
    assert str(note).startswith("a.ttl:2: note: it imports <urn:x:b>, which is not registered.")


@pytest.mark.parametrize(("text", "content"), [("", "no triples"), ('ex:a ex:says "hello" .', "no PE, type or flow")])
def test_a_file_with_nothing_of_ours_gets_a_warning(kb, write, text, content):
    write("idle.ttl", text)
    kb("validate idle.ttl --strict").no()
    ran = kb("register idle.ttl")
    assert (ran.status, ran.err.splitlines()[0]) == (0, f"idle.ttl: warning: this file has {content} in it.")


def test_a_name_is_found_however_its_accents_are_encoded(registered):
    assert flowkb.show(registered('ex:a a mlv:type ; rdfs:label "cafe\u0301" .'), "café")[0].entry.iri == EX + "a"


def test_an_intersection_that_is_no_list_defines_nothing():
    made = built(types("a", "b") + 'ex:a owl:intersectionOf "b" . ex:b owl:intersectionOf ex:a .')
    assert made.catalogue.definitions == ()
    assert ["which is not a list" in each.message for each in made.findings] == [True, True]


def test_relative_iris_at_the_start_are_not_taken_for_tags():
    assert len(built("", **{"bare.ttl": "<a> <b> <c> ."}).documents[0].triples.split()) == 4


def test_a_missing_file_is_named_with_its_near_spelling(kb, write):
    write("types.ttl", "")
    assert kb("register typs.ttl").refused() == "typs.ttl: there is no such file. Did you mean types.ttl?\n"


JSON_LD_START = (
    '{"@context": {"@vocab": "http://e.org/", "see": {"@type": "@id"}, "names": {"@container": "@language"}},'
)


@pytest.mark.parametrize(
    ("member", "cause"),
    [
        ('"p": {"@value": "Size", "@language": "en_US"}', "'en_US' is not valid as a language tag"),
        ('"names": {"en_US": "Size"}', "'en_US' is not valid as a language tag"),
        ('"p": {"@id": "urn:b|c"}', "'urn:b|c' is not valid as an IRI"),
        ('"see": "urn:b c"', "'urn:b c' is not valid as an IRI"),
        ('"@type": "My Type"', "'http://e.org/My Type' is not valid as an IRI"),
        ('"my size": 1', "'http://e.org/my size' is not valid as an IRI"),
        ('"p": {"@value": "Size", "@language": ""}', "'' is not valid as a language tag"),
        ('"@Type": "urn:B"', "'@Type' is not a keyword of JSON-LD, so its triples would be lost. Did you mean @type?"),
        ('"p": {"@id": "@ann"}', "'@ann' is not a keyword"),
    ],
)
def test_json_ld_that_would_lose_a_triple_is_invalid(write, member, cause):
    file = write("terms.jsonld", f'{JSON_LD_START} "@id": "urn:a", "q": 1,\n{member}}}')
    (violation,) = [found for found in flowkb.validate(flowkb.open_store(), file).findings if cause in found.message]
    assert (violation.severity, violation.line) == ("violation", 2)


def test_json_ld_with_an_undefined_key_is_valid_and_gets_a_warning(write):
    file = write("terms.jsonld", '{"@id": "urn:a", "urn:p": 1,\n"label": "Size"}')
    report = flowkb.validate(flowkb.open_store(), file)
    (warning,) = [found for found in report.findings if "'label' has no IRI in the @context" in found.message]
    assert report.conforms
    assert (warning.severity, warning.line) == ("warning", 2)


def test_json_ld_may_have_keys_that_are_not_data(write):
    notes = '"@context": {"draft": null}, "draft": {"by": "Ann"}, "_comment": "Not a term.", "@comment": "Nor this."'
    file = write("terms.jsonld", f'{{{notes}, "@id": "urn:a", "urn:p": {{"@id": "_:b", "urn:q": 1}}}}')
    assert flowkb.validate(flowkb.open_store(), file).conforms


def test_a_store_that_already_holds_such_json_ld_is_rebuilt():
    source = SourceFile("terms.jsonld", f'{JSON_LD_START} "@id": "urn:a", "q": 1, "my size": 1}}'.encode(), "terms")
    assert build([source], False, print, check=False).catalogue
