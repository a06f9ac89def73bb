import flowkb
from tests.support.turtle import pe, types


def test_a_chain_is_proved_by_the_statements_that_make_it(kb, registered):
    registered(types("a<b", "b", "c", "d") + "ex:b rdfs:subClassOf ex:c . ex:d owl:equivalentClass ex:c .")
    assert kb("why a d").ok().splitlines() == [
        "a is a d   [a subtype of a subtype is a subtype]",
        "  ex:a mlv:parent ex:b   [stated in catalogue.ttl:1]",
        "  ex:b rdfs:subClassOf ex:c   [stated in catalogue.ttl:5]",
        "  ex:d owl:equivalentClass ex:c   [stated in catalogue.ttl:5]",
    ]


def test_no_proof_says_what_is_known_instead(kb, registered):
    registered(types("top", "a<top", "b<top"))
    assert "the nearest type above both is top" in kb("why a b").no()
    assert "it is the other way round: a is a top" in kb("why top a").no()
    assert "Give two types, or two PEs" in kb("why a geoip").refused()


def test_an_intersection_is_proved_member_by_member(registered):
    store = registered(
        types("x", "y", "both", "d<x") + "ex:d mlv:parent ex:y . ex:both owl:intersectionOf ( ex:x ex:y ) ."
    )
    proof = str(flowkb.why(store, "d", "both"))
    for fact in ("ex:both owl:intersectionOf ( ex:x ex:y )", "ex:d mlv:parent ex:x", "ex:d mlv:parent ex:y"):
        assert f"{fact}   [stated in catalogue.ttl:" in proof


def test_a_subtype_that_only_an_individual_shows_is_proved_through_one(registered):
    store = registered(
        types("a", "b")
        + "ex:a rdfs:subClassOf [ owl:onProperty ex:unit ; owl:hasValue ex:metre ] . ex:unit rdfs:domain ex:b ."
    )
    proof = str(flowkb.why(store, "a", "b"))
    assert "ex:unit rdfs:domain ex:b   [stated in catalogue.ttl:3]" in proof
    assert "a ex:a   [supposed]" in proof


def test_feeding_names_the_output_the_input_and_what_else_is_needed(kb, registered):
    registered(types("a<b", "b", "c") + pe("s", gives={"out": "a"}) + pe("f", {"in": "b", "more": "c"}, "c"))
    assert kb("why s f").ok().splitlines() == [
        "s can feed f",
        "  its output out meets the input in",
        "    a is a b",
        "      ex:a mlv:parent ex:b   [stated in catalogue.ttl:1]",
        "  f also needs more (c), from an earlier step",
    ]
    assert "s is a source, and takes nothing" in kb("why f s").no()


def test_an_inconsistency_fails_the_registration_and_shows_the_facts(kb, write):
    write(
        "bad.ttl", types("cat", "dog", "puppy<dog") + "ex:cat owl:disjointWith ex:dog .\nex:rex a ex:cat , ex:puppy ."
    )
    error = kb("register bad.ttl").refused()
    assert error.startswith(
        "bad.ttl:5: error: the catalogue is inconsistent. An individual is a member of two disjoint classes."
    )
    for fact in (
        "ex:cat owl:disjointWith ex:dog",
        "ex:rex a ex:cat",
        "ex:rex a ex:puppy",
        "ex:puppy mlv:parent ex:dog",
    ):
        assert f"{fact}   [stated in bad.ttl:" in error
    kb("validate bad.ttl").no()


def test_literals_can_be_inconsistent_too(kb, write):
    cases = {
        'ex:x ex:age "old"^^xsd:integer .': "which is not a valid xsd:integer",
        "ex:age rdfs:range xsd:integer . ex:x ex:age true .": "does not have the datatype",
        "ex:age a owl:FunctionalProperty . ex:x ex:age 1 , 2 .": "two different values",
    }
    for text, message in cases.items():
        assert message in kb("validate", write("bad.ttl", text)).no()
    kb("validate", write("good.ttl", 'ex:age rdfs:range xsd:decimal . ex:x ex:age "5"^^xsd:int .')).ok()
