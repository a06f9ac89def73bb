"""A planned flow is valid, and each way to break it is told with its node and line."""

import json
from pathlib import Path

import pytest
import rdflib
from rdflib import RDF, SH

import flowkb
from tests.support.agreement import assert_pyshacl_agrees_on_flow

PLAN = "plan --goal rider,terrain --bind join.left=start --set join.kind=inner -o flow.xlm"
EDGE = "<edge><from>{}</from><to>{}</to></edge></edges>".format
# The text to find, what to put there, which occurrence, and the message.
BREAKS = [
    (
        "<to>join</to>",
        "<to>joint</to>",
        0,
        "the edge from 'trips' to 'joint' leads to a node that the flow does not have",
    ),
    ("<from>trips</from>", "<from>trip</from>", 0, "starts from a node that the flow does not have"),
    ("</edges>", EDGE("trips", "join"), 0, "has more than one edge to 'join'"),
    ("</edges>", EDGE("classify_terrain", "stations"), 0, "closes a cycle"),
    ("<name>stations</name>", "<name>trips</name>", 0, "node 'trips' has the same name as an earlier node"),
    ("<name>stations</name>", "<name/>", 0, "a node has no <name>"),
    ("<type>Operator</type>", "<type>Step</type>", 0, "to be Operator, Datastore or Intermediate"),
    ("<type>Operator</type>", "<type>Datastore</type>", 0, "node 'join' is a data store"),
    ("<type>Datastore</type>", "<type>Operator</type>", 0, "is an operator with no <output> schema"),
    ("<optype>Join</optype>", "", 0, "node 'join' has no <optype>"),
    ("<ptype>card_origin</ptype>", "<ptype>note</ptype>", 0, "no card_origin says which one it fills"),
    ("<name>rider</name>", "<name>start</name>", 0, "has two attributes called 'start'"),
    ("<name>metres</name>", "<name>feet</name>", 0, "from 'stations' to 'join' does not carry 'metres'"),
    (
        "bikes#altitude",
        "bikes#fare",
        1,
        "carries 'metres' as bike:altitude, but the node that it leads to expects bike:fare",
    ),
    (
        "<type>double</type>",
        "<type>string</type>",
        1,
        'stored as "double", but the node that it leads to expects "string"',
    ),
    ("bikes#terrain", "bikes#ground", 0, "has the semantic type bike:ground, which is not registered"),
    ("bikes#classify_terrain", "bikes#os.system", 0, "runs the PE bike:os.system, which is not registered"),
    ("pe_signature</leftop><op>=</op><rightfun/><rightop>", "pe_signature</leftop><rightop>0", 0, "has changed since"),
]
STEP_BREAKS = [
    ("<enabled>Y", "<enabled>maybe", 0, "Write Y or N"),
    ("<leftop>start</leftop><op>=", "<leftop>id</leftop><op>=", 0, "which are both from one side"),
    ("<type>double", "<type>boolean", None, "but its type is stored as 'double'"),
    ("<rightop>terrain</rightop>", "<rightop>nothing</rightop>", 1, "the flow has 'nothing' as a goal"),
    (
        "bikes#altitude",
        "bikes#fare",
        None,
        "node 'classify_terrain' binds 'metres', of type bike:fare, to the input 'metres'",
    ),
    ("bikes#terrain", "bikes#fare", 0, "gives 'terrain' as bike:fare, but it is bike:terrain"),
    ("<rightop>metres</rightop>", "<rightop>feet</rightop>", 1, "but its input schema has no such attribute"),
    ("<rightop>'100'", "<rightop>'high'", 0, "sets 'hill_from' to 'high', but it must be a number"),
    ("<leftop>hill_from", "<leftop>hill_form", 0, "Did you mean hill_from?"),
    (
        "<leftop>start</leftop><op>=",
        "<leftop>begin</leftop><op>=",
        0,
        "uses 'begin', which is not in the node's input schema",
    ),
    ("<leftop>start</leftop><op>=", "<leftop>rider</leftop><op>=", 0, "which are not identifiers of one kind"),
    ("<name>rider</name>", "<name>driver</name>", 2, "node 'join' gives 'driver'"),
]


def broken(text, old, new, occurrence):
    if occurrence is None:
        return text.replace(old, new)
    parts = text.split(old)
    assert len(parts) > occurrence + 1, old
    return old.join(parts[: occurrence + 1]) + new + old.join(parts[occurrence + 1 :])


def test_each_way_to_break_a_flow_is_found(kb, bikes):
    kb(PLAN).ok()
    assert kb("validate flow.xlm --strict").ok() == "Valid.\n"
    for *change, message in BREAKS + STEP_BREAKS:
        Path("broken.xlm").write_text(broken(Path("flow.xlm").read_text(), *change))
        lines = kb("validate broken.xlm").no().splitlines()
        assert any(message in line and line.split(":")[1].isdecimal() for line in lines), (message, lines)


def test_pyshacl_finds_the_same_results(kb, bikes):
    kb(PLAN).ok()
    text = Path("flow.xlm").read_text()
    for group in (BREAKS[0::3], BREAKS[1::3], BREAKS[2::3]):
        changed = text
        for *change, _ in reversed(group):
            changed = broken(changed, *change)
        Path("broken.xlm").write_text(changed)
        assert_pyshacl_agrees_on_flow(bikes, flowkb.read_flow("broken.xlm"), at_least=5)


def test_an_unset_required_option_is_a_warning_that_strict_fails_on(kb, bikes):
    assert "price.per_minute" in kb("plan --goal fare --source trips -o flow.xlm").err
    assert "warning: node 'price' leaves the required option 'per_minute' unset" in kb("validate flow.xlm").ok()
    kb("validate flow.xlm --strict").no()
    kb("plan --goal fare --source trips --set price.per_minute=0.25 -o flow.xlm").ok()
    kb("validate flow.xlm --strict").ok()


def test_a_pe_that_has_changed_is_reported_but_one_that_is_reworded_is_not(kb, bikes):
    kb(PLAN).ok()
    text = Path("bikes.ttl").read_text()
    Path("bikes.ttl").write_text(
        text.replace("One row for each hire", "Hires") + f"bike:trips <{rdflib.OWL.deprecated}> true ."
    )
    kb("validate bikes.ttl flow.xlm").ok()
    Path("bikes.ttl").write_text(text.replace('"finish"', '"end"'))
    assert "node 'trips' was planned with bike:trips, which has changed since" in kb("validate bikes.ttl flow.xlm").no()


@pytest.mark.parametrize("text", ["<design/>", "<design><nodes/></design>"])
def test_the_report_comes_as_json_and_as_shacl(kb, write, text):
    write("empty.xlm", text)
    assert json.loads(kb("validate empty.xlm --format json").no())["findings"][0]["message"] == "the flow has no nodes."
    report = rdflib.Graph().parse(data=kb("validate empty.xlm --format turtle").no(), format="turtle")
    node = report.value(predicate=RDF.type, object=SH.ValidationReport)
    result = report.value(node, SH.result)
    assert report.value(node, SH.conforms).value is False
    assert report.value(result, SH.sourceConstraintComponent) == SH.MinCountConstraintComponent
    assert report.value(result, SH.focusNode) == rdflib.URIRef("urn:flowkb:flow:empty.xlm")
