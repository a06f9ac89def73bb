import json

import pytest

import flowkb
from tests.support.turtle import EX, steps, types

ONTOLOGY = types("Shape", "round<Shape", "square<Shape", "Colour", "red<Colour", "blue<Colour", "Job", "paint<Job") + (
    'ex:blue rdfs:label "Sky blue" ; <http://www.geneontology.org/formats/oboInOwl#hasExactSynonym> "azure" .'
)
TOOLS = [
    {
        "id": "painter 2.0",
        "taxonomyOperations": ["paint", "varnish"],
        "inputs": [{"Shape": [EX + "round", "square"]}],
        "outputs": [{"Shape": ["round"], "Colour": ["red", "blue", "mauve"]}],
    },
    {"id": "bin", "label": "Waste bin", "inputs": [{"Colour": ["red"]}], "outputs": []},
]


def test_any_dimensions_with_alternatives_choices_roots_and_unknown_terms(kb, write):
    ran = kb("register", write("shapes.ttl", ONTOLOGY), write("tools", json.dumps({"functions": TOOLS})))
    assert "directly under its dimension's root: mauve and varnish." in ran.err
    store = flowkb.open_store()
    assert flowkb.why(store, "mauve", "Colour")
    assert flowkb.why(store, "varnish", "Job")
    assert "adds Sky blue&round" in kb("plan --have square&red --goal azure --via Job").ok()
    assert not flowkb.plan(store, "blue", have="square").plans
    both = flowkb.plan(store, "blue", have="square&Colour", sink="waste bin").plans[0]
    assert steps(both) == ["painter_2_0", "painter_2_0_2", "bin"]
    assert flowkb.validate(store, flowkb.assemble(both, auto_bind=True)).conforms


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"functions": [\n{"id": "a",}]}', "tools.json:2:12: this is not valid JSON"),
        ('{"functions": [{"label": "a"}]}', 'tool number 1 has no "id"'),
        ('{"functions": [{"id": "a"}, {"id": "a"}]}', "the tool a is described twice"),
        ('{"functions": [\n{"id": "a", "inputs": ["round"]}]}', 'tools.json:2: the tool a needs "inputs" to be a list'),
        (
            '{"functions": [{"id": "a", "inputs": [{"Size": ["big"]}]}]}',
            "no registered file describes the dimension Size",
        ),
    ],
)
def test_faulty_annotations_name_the_tool_and_the_cause(kb, write, text, message):
    assert message in kb("register", write("shapes.ttl", ONTOLOGY), write("tools.json", text)).refused()
