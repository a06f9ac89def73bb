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
    assert flowkb.plan(store, "blue", have="square").plans
    assert not flowkb.plan(store, "blue", have="Shape").plans
    both = flowkb.plan(store, "blue", have="square&Colour", sink="waste bin").plans[0]
    assert steps(both) == ["painter_2_0", "painter_2_0_2", "bin"]
    assert flowkb.validate(store, flowkb.assemble(both, auto_bind=True)).conforms


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"functions": [\n{"id": "a",}]}', "tools.json:2:12: the JSON is not well formed"),
        ('{"functions": [{"id": "a", "input": []}]}', 'the tool a has "input", where APE has "inputs"'),
        ('{"functions": [{"id": "a", "label": "\\ud83d"}]}', "tools.json:1:38: \\ud83d is half of a surrogate pair"),
        ('{"functions": [{"id": "a", "inputs": [{"Shape": [["a:b"]], "Colour": [""]}]}]}', "to be a list of terms"),
        ('{"functions": [{"id": "a", "inputs": [{"Colour": [""]}]}]}', "the tool a has an empty term"),
        ('{"functions": [{"label": "a"}]}', 'tool number 1 has no "id"'),
        ('{"functions": [\n{"id": "a", "inputs": ["round"]}]}', 'tools.json:2: the tool a needs "inputs" to be a list'),
        (
            '{"functions": [{"id": "a", "inputs": [{"Size": ["big"]}]}]}',
            "no registered file describes the dimension Size",
        ),
    ],
)
def test_faulty_annotations_name_the_tool_and_the_cause(kb, write, text, message):
    assert message in kb("register", write("shapes.ttl", ONTOLOGY), write("tools.json", text)).refused()


def test_tools_in_two_files_plan_as_they_would_in_one(kb, write):
    first = {"id": "first", "inputs": [{"Shape": ["square"]}], "outputs": [{"Shape": ["ex:round", "oval"]}]}
    second = {"id": "second", "inputs": [{"Shape": ["oval"]}], "outputs": [{"Shape": ["red"], "Colour": ["blue"]}]}
    files = [write(f"{each['id']}.json", json.dumps({"functions": [each]})) for each in (first, second)]
    assert (
        "under a dimension other than their own: red in second" in kb("register", write("o.ttl", ONTOLOGY), *files).err
    )
    assert steps(flowkb.plan(flowkb.open_store(), "blue", have="square").plans[0]) == ["first", "second"]
    assert flowkb.show(flowkb.open_store(), "oval")[0].entry.iri == EX + "oval"


def tool(name, inputs=(), outputs=(), **more):
    ports = {"inputs": [{"Shape": term} for term in inputs], "outputs": [{"Shape": term} for term in outputs]}
    return {"id": name, "taxonomyOperations": "Job", **ports, **more}


def registered(kb, write, functions):
    ontology = ONTOLOGY + types("photo<Shape", "tint<Shape", "font<Shape", "print<Shape")
    return kb("register", write("o.ttl", ontology), write("tools.json", json.dumps({"functions": functions})))


def test_one_id_with_several_signatures_is_one_name_for_all(kb, write):
    twice = tool("frame", ["photo"], ["print"])
    registered(kb, write, [twice, twice, tool("frame", ["tint"], ["print"])]).ok()
    store = flowkb.open_store()
    assert [steps(plan) for plan in flowkb.plan(store, "print", have="photo,tint", via="frame").plans] == [
        ["frame_1"],
        ["frame_2"],
    ]
    assert not flowkb.plan(store, "print", have="photo,tint", avoid="frame").plans


def test_single_objects_labels_and_implementations(kb, write):
    only = {
        "id": "frame",
        "inputs": {"Shape": "photo", "APE_label": "raw"},
        "outputs": [{"Shape": "print", "APE_label": ["for sale"]}, {}],
        "implementation": {"code": 'frame "$@input[0]"', "cwl_reference": "tools/frame.cwl"},
    }
    registered(kb, write, only).ok()
    store = flowkb.open_store()
    assert not flowkb.plan(store, "print", have="photo").plans
    (step,) = flowkb.plan(store, "print", have="photo&label:raw").plans[0].steps
    assert [field.type for field in step.adds] == [f"{EX}print & urn:flowkb:label#for%20sale"]
    found = kb("query", "SELECT ?code ?cwl { tool:frame fk:command ?code ; fk:cwl ?cwl }").ok()
    assert 'frame "$@input[0]"' in found
    assert "tools/frame.cwl" in found


def test_an_entry_that_only_refers_to_cwl_is_named_and_not_fetched(kb, write):
    entry = {"type": "CWL_ANNOTATION", "cwl_reference": "tools/crop.cwl"}
    assert (
        "files themselves: tools/crop.cwl." in registered(kb, write, [entry, tool("frame", ["photo"], ["print"])]).err
    )


@pytest.mark.parametrize("have", ["photo", ()])
def test_a_tool_with_no_inputs_gives_its_value_to_the_branch(kb, write, have):
    tools = [tool(f"pick_{name}", outputs=[name]) for name in ("photo", "tint", "font")]
    registered(kb, write, [*tools, tool("frame", ["photo", "tint", "font"], ["print"])]).ok()
    store = flowkb.open_store()
    (plan,) = flowkb.plan(store, "print", have=have, via="pick_tint").plans
    assert set(steps(plan)) == {"pick_tint", "pick_font", "frame"} | (set() if have else {"pick_photo"})
    assert plan.cost == len(plan.steps)
    assert flowkb.validate(store, flowkb.assemble(plan)).conforms
    if have:
        (reason, _) = flowkb.plan(store, "tint", have=have).reasons
        assert reason.message == "Tools with no inputs reach the goal, but no way to it uses --have."


def test_the_search_does_not_try_what_tools_with_no_inputs_make_alone(kb, write, monkeypatch):
    tools = [tool("pick", outputs=["tint"]), tool("frame", ["photo"], ["print"]), tool("probe", ["print"], ["tint"])]
    registered(kb, write, tools).ok()
    monkeypatch.setattr("flowkb.planner.search.arrangement.Arranger.landmarks", lambda *_: pytest.fail("a detour"))
    (plan,) = flowkb.plan(flowkb.open_store(), "tint", have="photo", top=1).plans
    assert steps(plan) == ["frame", "probe"]
