"""A type that can have no members gets a warning with its proof, and no plan."""

import pytest

import flowkb
from tests.support.turtle import EX, built, pe, types

TYPES = types("salt", "fresh", "ice", "brackish<salt", "lagoon<brackish")
BRACKISH = "ex:brackish mlv:parent ex:fresh .\n"
DISJOINT = "ex:salt owl:disjointWith ex:fresh .\n"
NEEDS_A_SPRING = "ex:brackish rdfs:subClassOf [ owl:onProperty ex:spring ; owl:someValuesFrom owl:Thing ] .\n"
PES = pe("dredge", "", "lagoon") + pe("freeze", "salt", "ice")


def restricted(*restrictions):
    """Each is on ex:spring, unless it starts with another property."""
    parts = [text if text.startswith("ex:") else f"ex:spring ; {text}" for text in restrictions]
    return "".join(f"ex:brackish rdfs:subClassOf [ owl:onProperty {part} ] .\n" for part in parts)


@pytest.fixture
def store():
    return flowkb.init_store(empty=True)


@pytest.mark.parametrize(
    "axioms",
    [
        BRACKISH + DISJOINT,
        BRACKISH + "[] a owl:AllDisjointClasses ; owl:members ( ex:fresh ex:ice ex:salt ) .",
        BRACKISH + "ex:salt rdfs:subClassOf [ owl:complementOf ex:fresh ] .",
        "ex:brackish rdfs:subClassOf owl:Nothing .",
        BRACKISH + "[ owl:intersectionOf ( ex:salt ex:fresh ) ] rdfs:subClassOf owl:Nothing .",
        BRACKISH + "ex:salt owl:disjointWith [ owl:unionOf ( ex:ice ex:fresh ) ] .",
        "ex:brackish owl:disjointWith ex:salt .",
        NEEDS_A_SPRING + "ex:spring rdfs:domain ex:fresh ." + DISJOINT,
        NEEDS_A_SPRING + "ex:spring rdfs:domain ex:fresh . ex:fresh owl:disjointWith ex:salt .",
        restricted("owl:minCardinality 2", 'owl:maxCardinality "1"^^xsd:nonNegativeInteger'),
        restricted("owl:cardinality 2", "owl:cardinality 3"),
        restricted("ex:well ; owl:minCardinality 2", "owl:cardinality 1") + "ex:well rdfs:subPropertyOf ex:spring .",
        restricted("owl:minCardinality 2") + "ex:spring a owl:FunctionalProperty .",
        restricted("owl:someValuesFrom ex:ice", "owl:maxCardinality 0"),
        restricted("owl:someValuesFrom ex:ice", "owl:maxQualifiedCardinality 0 ; owl:onClass ex:ice"),
        restricted(
            "owl:minQualifiedCardinality 2 ; owl:onClass ex:lagoon", "owl:qualifiedCardinality 1 ; owl:onClass ex:salt"
        ),
        restricted("owl:someValuesFrom ex:salt", "owl:allValuesFrom ex:fresh") + DISJOINT,
        restricted("owl:someValuesFrom ex:fresh", "owl:allValuesFrom ex:salt") + DISJOINT,
        restricted("owl:someValuesFrom ex:salt") + "ex:spring rdfs:range ex:fresh ." + DISJOINT,
        restricted("owl:someValuesFrom ex:fresh") + "ex:spring rdfs:range ex:salt ." + DISJOINT,
        restricted("owl:someValuesFrom owl:Nothing"),
        restricted("owl:someValuesFrom [ owl:intersectionOf ( ex:salt ex:fresh ) ]") + DISJOINT,
        restricted("owl:minQualifiedCardinality 1 ; owl:onClass owl:Nothing"),
    ],
)
def test_an_empty_type_and_its_subtypes_get_warnings_with_proofs(axioms):
    build = built(TYPES + axioms)
    assert build.catalogue.empty_types == {EX + "brackish", EX + "lagoon"}
    assert [(finding.severity, finding.line) for finding in build.findings] == [("warning", 4), ("warning", 5)]
    for finding in build.findings:
        assert "can have no members" in finding.message
        assert "[stated in test.ttl" in finding.message
        assert "[inferred]" not in finding.message


@pytest.mark.parametrize(
    "axioms",
    [
        restricted("owl:minCardinality 2", "owl:maxCardinality 10"),
        restricted("owl:minCardinality 2", "ex:well ; owl:cardinality 1") + "ex:well rdfs:subPropertyOf ex:spring .",
        restricted("owl:minCardinality 2", "owl:maxQualifiedCardinality 1 ; owl:onClass ex:ice"),
        restricted(
            "owl:minQualifiedCardinality 2 ; owl:onClass ex:salt", "owl:qualifiedCardinality 1 ; owl:onClass ex:lagoon"
        ),
        restricted("owl:allValuesFrom owl:Nothing", "owl:minQualifiedCardinality 0 ; owl:onClass owl:Nothing"),
        restricted("owl:allValuesFrom ex:salt", "owl:allValuesFrom ex:fresh") + DISJOINT,
    ],
)
def test_restrictions_that_can_be_met_empty_nothing(axioms):
    assert built(TYPES + axioms).catalogue.empty_types == set()


def test_a_proof_goes_back_through_each_empty_type():
    needs = "ex:{} rdfs:subClassOf [ owl:onProperty ex:part ; owl:someValuesFrom ex:{} ] .\n"
    build = built(TYPES + BRACKISH + DISJOINT + needs.format("ice", "lagoon") + needs.format("floe", "ice"))
    (message,) = (finding.message for finding in build.findings if finding.focus == f"<{EX}floe>")
    assert "ex:lagoon can have none. The class is a subclass of two disjoint classes." in message
    assert "ex:salt owl:disjointWith ex:fresh   [stated in test.ttl:7]" in message


def test_no_plan_goes_through_an_empty_type(kb, write, store):
    write("water.ttl", TYPES + BRACKISH + DISJOINT + PES)
    assert "ex:salt owl:disjointWith ex:fresh   [stated in water.ttl" in kb("validate water.ttl").ok()
    kb("register water.ttl").ok()
    assert "it can have no members" in kb("show lagoon").ok()
    assert "no members" not in kb("show salt").ok()
    assert "out of reach" in kb("plan --goal ice").no()
    assert "dredge would give it, but lagoon can have no members" in kb("plan --goal salt").no()
    assert "lagoon can have no members" in kb("plan --have lagoon --goal ice").no()
    assert "freeze" in kb("plan --have salt --goal ice").ok()

    kb("register", write("sea.ttl", pe("pump", "", "salt", "fk:cost 5"))).ok()
    for goal in ("ice", "count(salt)"):
        plans = kb("plan --goal", goal).ok()
        assert "pump" in plans
        assert "dredge" not in plans


def test_an_output_can_still_be_set_to_its_other_choices(kb, write, store):
    tap = pe("tap", "", {"water": "[ fk:choiceOf ( ex:lagoon ex:fresh ) ]"})
    flowkb.register(store, write("water.ttl", TYPES + BRACKISH + DISJOINT + tap))
    assert "tap" in kb("plan --goal fresh").ok()
    kb("plan --goal salt").no()


def test_the_file_that_empties_a_type_or_uses_an_empty_one_gets_the_warning(write, store, monkeypatch):
    monkeypatch.setattr("flowkb.api.builds.incremental_build.FEWEST_TRIPLES", 0)

    def warnings(name, text):
        findings = flowkb.register(store, write(name, text)).report.findings
        return [(finding.file, finding.focus) for finding in findings]

    assert warnings("water.ttl", TYPES + BRACKISH + types(*(f"t{number}" for number in range(60)))) == []
    assert warnings("rule.ttl", DISJOINT) == [("rule.ttl", f"<{EX}brackish>"), ("rule.ttl", f"<{EX}lagoon>")]
    assert warnings("freeze.ttl", pe("freeze", "salt", "ice")) == []
    assert warnings("dredge.ttl", pe("dredge", "", "lagoon")) == [("dredge.ttl", f"<{EX}lagoon>")]
    slush = types("slush<salt") + "ex:slush mlv:parent ex:fresh ." + pe("melt", "", "ice")
    assert warnings("slush.ttl", slush) == [("slush.ttl", f"<{EX}slush>")]


def test_a_field_may_have_two_disjoint_types_as_in_edam(kb, write, store):
    mix = 'ex:mix a mlv:pe ; mlv:output [ mlv:parameter [ rdfs:label "water" ; a ex:salt , ex:fresh ] ] .'
    assert flowkb.register(store, write("water.ttl", TYPES + DISJOINT + mix)).report.findings == ()
    assert "mix" in kb("plan --goal salt&fresh").ok()
