"""Ontologies that others have published, and what they say of the terms that flowkb uses too."""

import json
import shutil
from pathlib import Path

import pytest

import flowkb
from benchmarks.wsc08 import CORPUS
from tests.support.corpus import needs_corpus
from tests.support.turtle import EX, built, pe, types

SUB_LABELS = "skos:altLabel rdfs:subPropertyOf rdfs:label . ex:caption rdfs:subPropertyOf rdfs:label .\n"


def errors(build):
    return [str(finding) for finding in build.findings if finding.severity == "violation"]


def test_a_sub_property_of_label_renames_nothing():
    build = built(
        SUB_LABELS
        + """ex:tide a mlv:type ; rdfs:label "tide" ; skos:altLabel "ebb" .
        ex:gauge a mlv:pe ;
            fk:option [ rdfs:label "port" ; ex:caption "Harbour" ; fk:dataType "string" ] ;
            mlv:output [ rdfs:label "out" ; ex:caption "Readings" ; mlv:parameter
                [ rdfs:label "level" ; ex:caption "A level" ; a ex:tide ] , [ ex:caption "peak" ; a ex:tide ] ] .""",
        standard=True,
    )
    assert build.findings == []
    gauge = build.catalogue.pes[EX + "gauge"]
    (port,) = gauge.ports
    assert [part.label for part in (*gauge.options, port, *port.parameters)] == ["port", "out", "level", "peak"]
    tide = build.catalogue.terms[EX + "tide"]
    assert (tide.label, tide.synonyms) == ("tide", ("ebb",))


def test_two_stated_labels_are_still_an_error():
    text = 'ex:gauge a mlv:pe ; mlv:output [ mlv:parameter [ rdfs:label "a", "b" ; ex:caption "c" ; a ex:tide ] ] .'
    (error,) = errors(built(SUB_LABELS + types("tide") + text))
    assert "needs its rdfs:label to be one non-empty string" in error


@pytest.mark.parametrize(
    ("text", "syntax"),
    [
        ('<Ontology xmlns="http://www.w3.org/2002/07/owl#"><Declaration/></Ontology>', "OWL/XML"),
        ("format-version: 1.2\nontology: tides\n\n[Term]\nid: T:1\n", "OBO"),
        ("! tides\n[Term]\nid: T:1\n", "OBO"),
        ("Prefix(:=<urn:x#>)\nOntology(<urn:x>)", "OWL's functional syntax"),
        ("Prefix: : <urn:x#>\nOntology: <urn:x>", "OWL's Manchester syntax"),
    ],
)
def test_an_ontology_that_is_not_rdf_is_named_with_the_way_to_convert_it(write, text, syntax):
    with pytest.raises(flowkb.InputError, match=f"this is {syntax}, which is not RDF. Convert it with `robot convert"):
        flowkb.register(flowkb.open_store(), write("tides.owl", text))


CONFLICT = "ex:ebb owl:disjointWith ex:flood . ex:slack a ex:ebb , ex:flood .\n"
STRICT = "ex:Dated sh:targetClass mlv:pe ; sh:property [ sh:path ex:issued ; sh:minCount 1 ] .\n"
TIDES = types("ebb", "flood") + CONFLICT + STRICT + 'ex:slack ex:hours "some"^^xsd:integer .\n'
FLAG = "`kb register --vocabulary tides.ttl`"


@pytest.fixture
def store():
    return flowkb.init_store(empty=True)


def test_a_vocabulary_has_warnings_for_its_faults_and_its_shapes_are_not_applied(kb, write, store):
    write("tides.ttl", TIDES)
    assert FLAG in kb("register tides.ttl").refused()
    ran = kb("register --vocabulary tides.ttl")
    ran.ok()
    assert "warning: this vocabulary is inconsistent, and is taken as it is. An individual is a" in ran.err
    assert "ex:slack a ex:ebb   [stated in tides.ttl" in ran.err
    assert "warning: ex:slack has ex:hours 'some', which is not a valid xsd:integer." in ran.err
    assert "a vocabulary" in kb("list sources").ok()

    assert flowkb.register(store, write("mine.ttl", pe("turn", "ebb", "flood"))).report.findings == ()
    assert "turn" in kb("plan --have ebb --goal flood").ok()
    assert flowkb.validate(store, "tides.ttl").conforms


def test_a_vocabulary_stays_one_until_it_is_unregistered(write, store):
    flowkb.register(store, write("tides.ttl", TIDES), vocabulary=True)
    write("tides.ttl", TIDES + types("neap"))
    write("mine.ttl", pe("turn", "ebb", "flood"))
    assert flowkb.sync(store, ".").replaced == ("tides.ttl",)

    shutil.rmtree(".kb/snapshots")
    assert flowkb.validate(flowkb.open_store(), write("more.ttl", pe("back", "flood", "ebb"))).conforms
    # A release that knows no vocabularies must not rebuild this store.
    assert json.loads(Path(".kb/store.json").read_text())["format"] == 2

    flowkb.unregister(store, ["tides.ttl", "mine.ttl"])
    assert json.loads(Path(".kb/store.json").read_text())["format"] == 1
    with pytest.raises(flowkb.ValidationError):
        flowkb.register(store, "tides.ttl")


def test_a_file_that_is_registered_can_become_a_vocabulary(write, store):
    flowkb.register(store, write("tides.ttl", types("ebb", "flood") + STRICT))
    with pytest.raises(flowkb.ValidationError):
        flowkb.register(store, write("mine.ttl", pe("turn", "ebb", "flood")))
    assert flowkb.register(store, "tides.ttl", vocabulary=True).replaced == ("tides.ttl",)
    assert flowkb.register(store, "mine.ttl").pes == 1


def test_the_users_own_conflict_is_refused_among_many_of_a_vocabulary(write, store):
    many = "".join(f"ex:a{number} a ex:ebb , ex:flood .\n" for number in range(30))
    report = flowkb.register(store, write("tides.ttl", TIDES + many), vocabulary=True).report
    assert "Only the first 10 conflicts of this kind are shown." in str(report.findings)
    with pytest.raises(flowkb.ValidationError) as refusal:
        flowkb.register(store, write("mine.ttl", types("bore<ebb") + "ex:severn a ex:bore , ex:flood ."))
    (fault,) = refusal.value.report.faults
    assert (fault.file, fault.focus) == ("mine.ttl", f"<{EX}severn>")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("mine.ttl", "ex:feeds rdfs:range ex:spring ."),
        ("mine.rq", "CONSTRUCT { ?y a ex:spring } WHERE { ?x ex:feeds ?y }"),
    ],
)
def test_a_conflict_that_names_none_of_the_users_terms_is_still_refused(write, store, name, text):
    many = "".join(f"ex:a{number} a ex:ebb , ex:spring .\n" for number in range(30))
    spring = types("spring<flood") + "ex:sea ex:feeds ex:wye . ex:wye a ex:ebb ."
    flowkb.register(store, write("tides.ttl", TIDES + many + spring), vocabulary=True)
    assert flowkb.register(store, write("harmless.ttl", types("bore<ebb"))).report.conforms
    with pytest.raises(flowkb.ValidationError) as refusal:
        flowkb.register(store, write(name, text))
    (fault,) = refusal.value.report.faults
    assert fault.focus == f"<{EX}wye>"
    assert name in fault.message


def test_the_users_shapes_are_not_applied_to_a_vocabulary(write, store):
    policy = "ex:Named sh:targetClass mlv:type ; sh:property [ sh:path rdfs:label ; sh:minCount 1 ] ."
    flowkb.register(store, write("policy.ttl", policy))
    with pytest.raises(flowkb.ValidationError, match=FLAG):
        flowkb.register(store, write("tides.ttl", types("ebb")))
    assert flowkb.register(store, "tides.ttl", vocabulary=True).types == 1


def test_shapes_that_cannot_be_run_are_refused_with_the_flag_that_lifts_that(kb, write, store):
    write("tides.ttl", types("ebb") + 'ex:S sh:targetClass mlv:type ; sh:property [ sh:minCount "many" ] .')
    assert FLAG in kb("register tides.ttl").refused()
    kb("register --vocabulary tides.ttl").ok()


@pytest.mark.parametrize("text", [CONFLICT + "ex:neap mlv:nativeCodes 1 .", CONFLICT + pe("turn", "", "ebb")])
def test_the_flag_is_not_named_where_it_is_not_the_way_out(write, store, text):
    with pytest.raises(flowkb.ValidationError) as refusal:
        flowkb.register(store, write("tides.ttl", types("ebb") + text))
    assert "--vocabulary" not in str(refusal.value)


def test_a_conflict_about_the_terms_of_flowkb_is_a_warning_in_the_users_file():
    build = built(types("tide") + "skos:altLabel a owl:FunctionalProperty .")
    assert {(finding.severity, finding.file) for finding in build.findings} == {("warning", "test.ttl")}
    assert build.catalogue


def test_what_would_redefine_the_terms_of_flowkb_is_one_error_in_the_users_file():
    (error,) = errors(built("fk:dataType rdfs:domain fk:Metric .", standard=True))
    assert error.startswith("test.ttl: error: these statements would redefine flowkb's own terms.")


def test_a_concept_types_a_field_and_a_broader_one_is_its_parent(kb, write, store):
    concepts = """ex:draught skos:broader ex:depth . ex:length skos:narrower ex:depth . ex:fee a skos:Concept .
        ex:swell a <http://qudt.org/schema/qudt/QuantityKind> ."""
    charge = pe("charge", {"size": "[ owl:unionOf ( ex:length ex:swell ) ]"}, "fee")
    registration = flowkb.register(store, write("port.ttl", concepts + pe("sound", "", "draught") + charge))
    assert (registration.types, registration.report.findings) == (5, ())
    assert "sound" in kb("plan --goal fee").ok()
    kb("plan --have length --goal draught --avoid sound").no()
    assert "ex:draught skos:broader ex:depth   [stated in port.ttl" in kb("why draught length").ok()


@needs_corpus
def test_skos_and_the_pizza_ontology_register_with_no_flag():
    files = [CORPUS / "vocabularies" / name for name in ("skos.nq", "pizza.owl")]
    findings = flowkb.register(flowkb.open_store(), files).report.findings
    assert {finding.focus.partition("#")[2] for finding in findings} == {"IceCream>", "CheeseyVegetableTopping>"}


@needs_corpus
@pytest.mark.slow
def test_a_pe_that_is_typed_with_qudts_quantity_kinds_plans(kb, write):
    kind = "<http://qudt.org/vocab/quantitykind/{}>".format
    write("survey.ttl", pe("altimeter", "", {"up": kind("Altitude")}) + pe("square", {"side": kind("Length")}, "plot"))
    kb("register --vocabulary", CORPUS / "vocabularies" / "qudt-quantitykind.ttl").ok()
    kb("register survey.ttl", write("plot.ttl", types("plot"))).ok()
    assert "altimeter" in kb("plan --goal plot").ok()
    kb("plan --have quantitykind:Mass --goal plot --avoid altimeter").no()
