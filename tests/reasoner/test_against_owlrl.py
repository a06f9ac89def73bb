"""The closure of random small catalogues, against plain owlrl on the whole input."""

import os
import random

import owlrl
import pytest
import rdflib
from rdflib import OWL, RDF, RDFS, URIRef

from flowkb.kb.vocabulary import FK
from tests.support.turtle import EX, HEADER, built, pe

CATALOGUES = int(os.environ.get("FLOWKB_CATALOGUES", "45"))
CLASSES, PROPERTIES, INDIVIDUALS = (
    [f"ex:{letter}{n}" for n in range(count)] for letter, count in (("C", 6), ("p", 4), ("i", 5))
)
AXIOMS = [
    "{C} rdfs:subClassOf {C} .",
    "{C} mlv:parent {C} .",
    "{C} owl:equivalentClass {C} .",
    "{C} owl:equivalentClass [ owl:intersectionOf ( {C} {C} ) ] .",
    "[ owl:intersectionOf ( {C} {C} {C} ) ] rdfs:subClassOf {C} .",
    "{C} owl:equivalentClass [ owl:intersectionOf ( {C} [ owl:onProperty {p} ; owl:someValuesFrom {C} ] ) ] .",
    "{C} owl:unionOf ( {C} {C} ) .",
    "{C} owl:oneOf ( {i} {i} ) .",
    "{C} owl:equivalentClass [ owl:onProperty {p} ; owl:someValuesFrom {C} ] .",
    "{C} owl:equivalentClass [ owl:onProperty {p} ; owl:someValuesFrom owl:Thing ] .",
    "{C} owl:equivalentClass [ owl:onProperty [ owl:inverseOf {p} ] ; owl:someValuesFrom {C} ] .",
    "{C} rdfs:subClassOf [ owl:onProperty {p} ; owl:allValuesFrom {C} ] .",
    "{C} owl:equivalentClass [ owl:onProperty {p} ; owl:allValuesFrom {C} ] .",
    "{C} rdfs:subClassOf [ owl:onProperty {p} ; owl:hasValue {i} ] .",
    "{C} owl:equivalentClass [ owl:onProperty {p} ; owl:hasValue {i} ] .",
    "{C} rdfs:subClassOf [ owl:onProperty {p} ; owl:maxCardinality 1 ] .",
    '{C} rdfs:subClassOf [ owl:onProperty {p} ; owl:onClass {C} ; owl:maxQualifiedCardinality "1"^^xsd:nonNegativeInteger ] .',
    "{C} owl:equivalentClass [ owl:onProperty ex:size ; owl:someValuesFrom xsd:decimal ] . {i} ex:size 7 .",
    "{p} rdfs:subPropertyOf {p} .",
    "{p} owl:equivalentProperty {p} .",
    "{p} owl:inverseOf {p} .",
    "{p} a owl:TransitiveProperty .",
    "{p} a owl:SymmetricProperty .",
    "{p} a owl:FunctionalProperty .",
    "{p} a owl:InverseFunctionalProperty .",
    "{p} owl:propertyChainAxiom ( {p} {p} ) .",
    "{p} owl:propertyChainAxiom ( {p} [ owl:inverseOf {p} ] {p} ) .",
    "{p} rdfs:domain {C} .",
    "{p} rdfs:range {C} .",
    "{i} owl:sameAs {i} .",
    "{C} owl:sameAs {C} .",
    "{p} owl:sameAs {p} .",
]
CONFLICTS = [
    "{C} owl:disjointWith {C} .",
    "{C} owl:complementOf {C} .",
    "{p} a owl:IrreflexiveProperty .",
    "{p} a owl:AsymmetricProperty .",
    "{p} owl:propertyDisjointWith {p} .",
    "ex:i0 owl:differentFrom ex:i1 .",
    "[] a owl:AllDisjointClasses ; owl:members ( ex:C0 ex:C1 ex:C2 ) .",
    "{C} rdfs:subClassOf [ owl:onProperty {p} ; owl:maxCardinality 0 ] .",
    "[] owl:sourceIndividual {i} ; owl:assertionProperty {p} ; owl:targetIndividual {i} .",
]
VOCABULARY = "mlv:parent rdfs:subPropertyOf rdfs:subClassOf ."


def random_catalogue(seed):
    chance = random.Random(seed)

    def fill(template):
        for slot, names in (("{C}", CLASSES), ("{p}", PROPERTIES), ("{i}", INDIVIDUALS)):
            while slot in template:
                template = template.replace(slot, chance.choice(names), 1)
        return template

    declarations = [f"{c} a owl:Class ." for c in CLASSES] + [f"{p} a owl:ObjectProperty ." for p in PROPERTIES]
    facts = ["{i} a {C} ."] * 3 + ["{i} {p} {i} ."] * 4
    axioms = [AXIOMS[seed % len(AXIOMS)], *chance.choices(AXIOMS, k=5), *chance.choices(CONFLICTS, k=seed % 3 == 0)]
    return "\n".join([*declarations, *map(fill, facts + axioms)]) + "\n"


def by_owlrl(turtle):
    graph = rdflib.Graph().parse(data=HEADER + VOCABULARY + turtle, format="turtle")
    owlrl.DeductiveClosure(owlrl.OWLRL_Semantics).expand(graph)
    return graph


def about_the_users_things(graph):
    return {
        (s, p, o)
        for s, p, o in graph
        if s.startswith(EX) and isinstance(o, URIRef) and isinstance(p, URIRef) and not p.startswith(FK)
        if not (p == OWL.sameAs and s == o)
    }


@pytest.mark.parametrize("seed", range(CATALOGUES))
def test_on_named_things_the_closure_is_owlrls(seed):
    turtle = random_catalogue(seed)
    # A PE's fields are described with these classes, and must change nothing.
    ours, theirs = built(turtle + pe("step", "C0 C1", {"out": "ex:C2 , ex:C3"})), by_owlrl(turtle)

    inconsistent = any("error" in str(predicate) for predicate in theirs.predicates())
    assert any("inconsistent" in finding.message for finding in ours.findings) == inconsistent
    if not inconsistent:
        graph = rdflib.Graph().parse(data=ours.documents[0].triples + ours.inferred, format="nt")
        graph.remove((URIRef(EX + "step"), None, None))
        assert about_the_users_things(graph) == about_the_users_things(theirs)


@pytest.mark.parametrize("seed", [seed for seed in range(CATALOGUES // 2) if seed % 3])
def test_a_type_is_below_another_just_if_any_individual_of_it_would_be_inferred_to_be(seed):
    turtle = random_catalogue(seed)
    above = built(turtle).catalogue.above
    for name in CLASSES[seed % 2 :: 2]:
        classes = by_owlrl(f"{turtle} ex:somebody a {name} .").objects(URIRef(EX + "somebody"), RDF.type)
        assert {each for each in above[EX + name[3:]] if each.startswith(EX)} == {
            str(c) for c in classes if c.startswith(EX)
        }


def test_a_key_needs_all_its_properties_to_agree():
    """owlrl leaves out the last property of a key, so here the W3C's rule is the measure."""
    result = built("""ex:C a owl:Class ; owl:hasKey ( ex:p ex:q ) .
        ex:a a ex:C ; ex:p 1 ; ex:q 2 . ex:b a ex:C ; ex:p 1 ; ex:q 2 . ex:c a ex:C ; ex:p 1 ; ex:q 3 .""")
    same = rdflib.Graph().parse(data=result.inferred, format="nt").subject_objects(OWL.sameAs)
    assert {(s.fragment, o.fragment) for s, o in same} == {("a", "b"), ("b", "a")}


def test_a_long_hierarchy_is_closed_whole():
    chain = "ex:t0 a mlv:type ." + "".join(f"ex:t{n + 1} mlv:parent ex:t{n} ." for n in range(120))
    graph = rdflib.Graph().parse(data=built(chain).inferred, format="nt")
    assert sum(lower.startswith(EX) for lower, _ in graph.subject_objects(RDFS.subClassOf)) == 120 * 121 // 2
