import pytest

import flowkb
from tests.support.turtle import built, pe, types

CATALOGUE = types("a", "Customer", "Vip<Customer") + pe("s", gives={"who": "Customer"})


def shape(target, body):
    return f"ex:Shape a sh:NodeShape ; sh:targetClass {target} ; {body} .\n"


def test_a_registered_shape_holds_for_later_files_but_not_for_the_standard_pes(kb, write):
    policy = shape("mlv:pe", 'sh:property [ sh:path ex:owner ; sh:minCount 1 ; sh:message "Name its team." ]')
    kb("register", write("policy.ttl", policy)).ok()
    error = kb("register", write("a.ttl", CATALOGUE)).refused()
    assert error.startswith(
        "a.ttl:4: error: ex:s has too few values of ex:owner; it needs at least 1. Name its team.\nNothing"
    )
    kb("register", write("a.ttl", CATALOGUE + 'ex:s ex:owner "billing" .')).ok()


def test_a_shape_on_a_domain_class_is_about_its_members_and_not_about_fields(kb, write):
    text = CATALOGUE + shape("ex:Customer", "sh:property [ sh:path ex:name ; sh:minCount 1 ]")
    assert "ex:Shape matches no node" in kb("validate", write("a.ttl", text)).ok()
    assert kb("validate", write("a.ttl", text + "ex:ann a ex:Vip .")).no().count("error:") == 1


def test_a_literal_keeps_the_datatype_that_it_was_written_with(kb, write):
    text = CATALOGUE + shape("mlv:pe", "sh:property [ sh:path ex:retries ; sh:datatype xsd:int ]")
    kb("register", write("a.ttl", text + 'ex:s ex:retries "5"^^xsd:int .')).ok()
    assert "which is not of datatype xsd:int" in kb("validate", write("a.ttl", text + "ex:s ex:retries 5 .")).no()


@pytest.mark.parametrize(
    ("inner", "message"),
    [
        (
            "sh:node [ sh:property [ sh:path mlv:parameter ; sh:node [ sh:property [ sh:path ex:unit ; sh:minCount 1 ] ] ] ]",
            "output 'who' of ex:s has too few values of ex:unit",
        ),
        (
            """sh:property [ sh:path mlv:parameter ;
                 sh:or ( [ sh:path ex:unit ; sh:minCount 1 ] [ sh:path rdfs:label ; sh:pattern "_id$" ] ) ]""",
            "output 'who' of ex:s fits none of the alternatives: has too few values of ex:unit; it needs at least 1; "
            'or has rdfs:label "who", which does not match "_id$".',
        ),
    ],
)
def test_a_violation_inside_or_and_node_gives_the_innermost_cause(kb, write, inner, message):
    write("shapes.ttl", shape("mlv:pe", f"sh:property [ sh:path mlv:output ; {inner} ]"))
    assert message in kb("validate --shapes shapes.ttl", write("a.ttl", CATALOGUE)).no()


def test_a_sparql_constraint_is_run(kb, write):
    select = "SELECT $this ?value { $this mlv:output/mlv:parameter/a ?value FILTER (?value = ex:Customer) }"
    text = CATALOGUE + shape("mlv:pe", f'sh:sparql [ sh:message "It gives personal data." ; sh:select "{select}" ]')
    assert "ex:s: It gives personal data." in kb("validate", write("a.ttl", text)).no()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('sh:property [ sh:path ex:p ; sh:minCount "many" ]', "a shape is malformed"),
        ('sh:sparql [ sh:select "SELECT $this {" ]', "cannot be read"),
        ('sh:sparql [ sh:select "SELECT $this FROM <urn:x:nowhere> { }" ]', "cannot use SERVICE or FROM"),
    ],
)
def test_a_faulty_shape_is_refused(kb, write, body, message):
    assert message in kb("register", write("a.ttl", CATALOGUE + shape("mlv:pe", body))).refused()


def test_shapes_apply_to_flows(kb, write, bikes):
    kb("plan --goal rider -o flow.xlm").ok()
    write("policy.ttl", shape("xlm:Node", 'sh:property [ sh:path xlm:engine ; sh:in ( "duckdb" ) ]'))
    assert (
        'node \'trips\' has xlm:engine "xlm", which is not one of ( "duckdb" )'
        in kb("validate flow.xlm --shapes policy.ttl").no()
    )
    assert "warning" not in kb("register policy.ttl").err
    kb("validate flow.xlm").no()


def test_no_number_of_warnings_hides_a_violation():
    shapes = """ex:Mild a sh:NodeShape ; sh:targetSubjectsOf ex:p ; sh:class ex:c ; sh:severity sh:Warning .
                ex:Grave a sh:NodeShape ; sh:targetNode ex:z ; sh:class ex:c ."""
    findings = built(shapes + "".join(f"ex:a{number} ex:p 1 ." for number in range(201))).findings
    assert [each.message for each in findings if each.severity == "violation"] == ["ex:z is not a ex:c."]


def test_a_shape_that_leads_back_to_itself_says_that_it_was_cut_short():
    shape = (
        "ex:S a sh:NodeShape ; sh:targetNode ex:n0 ; sh:property [ sh:path ex:next ; sh:minCount 1 ; sh:node ex:S ] ."
    )
    (finding,) = built(shape + "".join(f"ex:n{n} ex:next ex:n{n + 1} ." for n in range(9))).findings
    assert str(finding).startswith("test.ttl:1: warning: ex:S leads back to itself")
    with pytest.raises(flowkb.InputError, match="shapes nest over 30 deep, or in a cycle"):
        built("ex:S a sh:NodeShape ; sh:targetNode ex:a ; " + "sh:node [ " * 31 + "]" * 31 + ".")
