"""Constraints as a user meets them: in flags, in flows, and in APE's configurations."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

import flowkb
from flowkb.cli.constraint_options import constraint_flags
from flowkb.planner.constraints import KINDS
from flowkb.web import jobs, messages
from tests.support.corpus import CORPUS, needs_corpus
from tests.support.mutating import mutants
from tests.support.turtle import pe, steps

PHOTOS = Path(__file__).parents[2] / "examples" / "photos"
CONFIG = json.loads((PHOTOS / "config.json").read_text())


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    shutil.copytree(PHOTOS, folder, dirs_exist_ok=True)
    store = flowkb.init_store(folder / ".kb")
    flowkb.register(store, [folder / "terms.ttl", folder / "tools.json"])
    return store


def template(name, *parameters):
    return {"constraintid": name, "parameters": [{"Operation": p} if isinstance(p, str) else p for p in parameters]}


def test_each_kind_of_constraint_has_a_flag():
    assert {flag.name for flag in constraint_flags()} == set(KINDS)


def test_a_goal_that_is_had_takes_a_step_if_all_must_be_used_or_it_must_be_made(kb, photos):
    line = f"plan --store {photos.path} --goal TIFF --have Photo&TIFF,Colour --top 1"
    assert "No step is needed" in kb(line).ok()
    assert "  frame  " in kb(f"{line} --use-all").ok()
    assert "cost 1" in kb(f"{line} --make-goal").ok()


def test_a_tool_is_used_twice_and_bind_may_swap_two_values_but_not_break_a_constraint(photos):
    asked = {"have": "Photo&RAW&label:a,Photo&RAW&label:b", "constraints": {"use_all": True}, "top": 1}
    for label in "ab":
        (plan,) = flowkb.plan(photos, "JPEG", bind={"develop.input1": f"Photo_RAW_{label}"}, **asked).plans
        assert steps(plan) == ["develop", "develop_2", "collage", "compress"]
        assert plan.steps[0].inputs["input1"] == f"have.Photo_RAW_{label}" != plan.steps[1].inputs["input1"]
    assert flowkb.validate(photos, flowkb.assemble(plan)).conforms
    with pytest.raises(flowkb.InputError, match="would give a plan that breaks --use-all"):
        flowkb.plan(photos, "JPEG", bind={"develop.input1": "Photo_RAW_a", "develop_2.input1": "Photo_RAW_a"}, **asked)


def test_a_flow_is_planned_again_with_its_constraints(photos):
    more = {"takes": [["develop", "label:x|JPEG"]], "max_steps": 9}
    config = CONFIG | {"inputs": {"Data": "Photo", "Format": ["RAW", "JPEG"], "APE_label": "x"}}
    plan = flowkb.choose_plan(photos, (), ape_config=config, constraints=more, auto_bind=True)
    assert steps(plan) == ["develop", "denoise", "sharpen", "compress"]
    flow = flowkb.assemble(plan)
    again = flowkb.replan(photos, flow)
    assert (steps(again.plan), again.flow.properties) == (steps(plan), flow.properties)


def test_no_rewrite_changes_an_order_that_was_asked_for(registered, write):
    write("rows.csv", "a\n1\n")
    store = registered(
        "".join(f'ex:{name} a mlv:type ; fk:dataType "integer" .' for name in "abc")
        + pe("rows", gives="a", more='fk:file "rows.csv"')
        + pe("slow", "a", "b", 'fk:cost 50 ; mlv:nativeCode "m:slow"')
        + pe("quick", "a", "c", 'mlv:nativeCode "m:quick"')
    )

    def after_push_down(constraints):
        flow = flowkb.push_down(store, flowkb.assemble(flowkb.choose_plan(store, "b,c", constraints=constraints)))
        return {(edge.source, edge.target) for edge in flow.edges}

    assert ("quick", "slow") in after_push_down({"max_steps": 3})
    assert ("slow", "quick") in after_push_down({"before": "slow,quick"})


def test_a_step_stays_after_a_look_up_if_its_place_was_asked_for(bikes):
    bind = {"join.left": "start"}
    plan = flowkb.choose_plan(bikes, "rider,terrain", constraints={"end_with": "classify_terrain"}, bind=bind)
    flow = flowkb.assemble(plan)
    assert ("stations", "join") in {(edge.source, edge.target) for edge in flow.edges}
    assert sorted(flowkb.run(bikes, flow), key=str) == sorted(flowkb.ask(bikes, "rider,terrain", bind=bind), key=str)
    open_choice = flowkb.plan(bikes, "rider,terrain", constraints={"use_all": True}).plans[0].choices
    assert [choice.names for choice in open_choice] == [("start", "finish")]


def test_a_run_takes_constraints_and_asks_back_if_the_joins_can_mean_two_things(kb, registered, write):
    write("sales.csv", "shop_id,buyer_id\n1,7\n")
    write("shops.csv", "shop_id,town\n1,Ely\n")
    write("buyers.csv", "buyer_id,town\n7,Rye\n")
    text = 'ex:town a mlv:type ; fk:dataType "string" .'
    for name in ("shop", "buyer"):
        text += f'ex:{name}_id a mlv:type ; mlv:parent type:identifier ; fk:dataType "integer" .'
        source = pe(f"{name}s", gives=f"{name}_id town", more=f'fk:file "{name}s.csv"')
        text += source.replace("[ mlv:parameter", f'[ fk:key ( "{name}_id" ) ; mlv:parameter')
    registered(text + pe("sales", gives="shop_id buyer_id", more='fk:file "sales.csv"'))
    line = "run --goal town --source sales --max-steps 3"
    assert "town from buyers" in kb(line).refused()
    assert "Rye" in kb(f"{line} --include buyers").ok()
    assert "--use-all" in kb("run flow.xlm --use-all").refused()


def test_a_run_goes_on_after_a_tool_with_no_outputs(registered, write):
    write("a.csv", "a\n1\n")
    write("midway.py", "def look(a): open('seen', 'w').write(str(a))\ndef double(a): return {'b': 2 * a}\n")
    text = 'ex:a a mlv:type ; fk:dataType "integer" . ex:b a mlv:type ; fk:dataType "integer" .'
    text += pe("numbers", gives="a", more='fk:file "a.csv"') + pe("double", "a", "b", 'mlv:nativeCode "midway:double"')
    store = registered(text + pe("look", "a", more='fk:tool true ; fk:sink true ; mlv:nativeCode "midway:look"'))
    plan = flowkb.plan(store, "b", top=1, constraints={"before": ["look,double"]}).plans[0]
    assert flowkb.run(store, flowkb.assemble(plan)).to_arrow().to_pylist() == [{"b": 2}]
    assert Path("seen").read_text() == "1"


def test_with_no_plan_the_constraints_in_the_way_are_named(photos):
    constraints = {"use_all": True, "include": "frame", "avoid_type": "Colour", "once": "Layout"}
    answer = flowkb.plan(photos, "JPEG", have="Photo&RAW", constraints=constraints)
    assert [reason.message for reason in answer.reasons][1:] == [
        "No plan satisfies --include frame and --avoid-type Colour together.",
        "Without --include frame there is a plan.",
        "Without --avoid-type Colour there is a plan.",
    ]
    too_short = flowkb.plan(photos, "JPEG", have="Photo&RAW", constraints={"max_steps": 1})
    assert "--max-steps" in too_short.reasons[1].message


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"constraints": {"use_al": True}}, "Did you mean use_all"),
        ({"constraints": {"before": "frame"}}, "--before takes two names"),
        ({"constraints": {"include": "Photo"}}, "is a type of data"),
        ({"constraints": {"max_steps": 51}}, "from 0 to 50"),
        ({"constraints": {"min_steps": 3, "max_steps": 2}}, "must not be more than"),
        ({"constraints": {"use_all": True}, "limit": 3}, "Constraints need a goal that is a list of types"),
        ({"ape_config": CONFIG | {"constraints": [{"constraintid": "SLTLx"}]}}, "1 is an SLTLx formula"),
        ({"ape_config": CONFIG | {"constraints": [template("gen_t", {})]}}, "'gen_t', which is not supported"),
        ({"ape_config": CONFIG | {"constraints": [template("ite_m", "frame")]}}, "ite_m takes 2 parameters"),
        ({"ape_config": CONFIG | {"constraints": [template("use_m", "fame")]}}, "Did you mean frame"),
        ({"ape_config": CONFIG | {"constraint_path": "c.json"}}, "not supported. Did you mean constraints_path"),
        ({"ape_config": CONFIG | {"solution_length": {"maximum": 2}}}, "the key 'maximum' is not supported"),
        ({"ape_config": CONFIG | {"constraints": template("use_m", "frame") | {"negated": True}}}, "key 'negated'"),
        ({"ape_config": CONFIG | {"constraints": template("operationInput", "frame")}}, "takes 2 parameters"),
        ({"ape_config": CONFIG | {"shared_memory": False}}, "shared_memory can be true"),
        ({"ape_config": CONFIG | {"constraints_path": "config.json"}}, "constraints_path is not read here"),
    ],
)
def test_what_cannot_be_asked_is_refused_by_name(photos, arguments, message):
    with pytest.raises(flowkb.InputError, match=message):
        flowkb.plan(photos, "JPEG", **arguments)


def test_a_configuration_is_strict_unless_it_says_otherwise(photos):
    config = CONFIG | {"inputs": [{"Data": "Photo", "Format": "Format"}], "constraints": [], "_comment": "x"}
    assert not flowkb.plan(photos, (), ape_config=config)
    for change in ({"strict_tool_annotations": False}, {"inputs": [{"Data": "Photo"}]}):
        plan = flowkb.plan(photos, (), ape_config=config | change).plans[0]
        assert steps(plan) == ["compress"]


def test_the_file_of_constraints_is_found_from_a_folder_above_and_never_fetched(photos, project):
    (project / "domain" / "case").mkdir(parents=True)
    (project / "domain/case/c.json").write_text(json.dumps({"constraints": [template("use_m", "frame")]}))
    path = project / "domain/case/config.json"
    path.write_text(json.dumps(CONFIG | {"constraints": [], "constraints_path": "./case/c.json"}))
    assert "frame" in steps(flowkb.plan(photos, (), ape_config=path).plans[0])
    path.write_text(json.dumps(CONFIG | {"constraints_path": "https://example.org/c.json"}))
    with pytest.raises(flowkb.InputError, match="nothing is fetched"):
        flowkb.plan(photos, (), ape_config=path)


def test_a_setting_that_is_null_has_its_default(photos):
    config = CONFIG | {"inputs": [*CONFIG["inputs"], {"Data": "Colour"}], "use_workflow_input": None}
    assert "frame" in steps(flowkb.plan(photos, (), ape_config=config, top=1).plans[0])


def test_a_configuration_with_no_inputs_has_only_its_own_tools(kb, photos, write):
    config = write("config.json", json.dumps({"outputs": [], "use_all_generated_data": "none"}))
    listed = kb(f"plan --store {photos.path} --ape-config {config}").ok()
    assert listed.splitlines()[1:] == ["  pick_colour  adds Colour&Format  unused", "", "There is no other plan."]


def test_a_damaged_configuration_gives_an_answer_or_an_error(photos, project):
    words = ("null", "true", "[]", "{}", '""', '"a|b"', '"APE_label"', '"Data"', '"Layout"', "1e9", '"\\u0000"')
    text = json.dumps(CONFIG | {"constraints_path": ""})
    answered = 0
    for mutant in mutants([text], 150, words):
        (project / "config.json").write_text(mutant, errors="replace")
        with suppress(flowkb.FlowkbError):
            flowkb.plan(photos, (), ape_config="config.json", top=1)
            answered += 1
    assert answered


def test_a_request_to_the_server_has_constraints_and_a_configuration(photos):
    asked = messages.PlanRequest(ape_config=CONFIG, constraints={"end_with": ["frame"], "min_steps": 2}, top=1)
    assert json.loads(jobs.plan(photos, asked.arguments(10)).content)["reasons"]
    asked = messages.PlanRequest(ape_config=CONFIG, constraints={"feeds": [["frame", "denoise"]]}, top=1)
    assert json.loads(jobs.plan(photos, asked.arguments(10)).content)["plans"][0]["cost"] == 6


@needs_corpus
@pytest.mark.parametrize(
    ("domain", "fewest_steps"),
    [
        (
            ("ape/ImageMagick/imagemagick_taxonomy.owl", "ape/ImageMagick/tool_annotations.json"),
            {"ImageMagick/Example1/config.json": 4},
        ),
        (
            ("ape/GeoGMT/GMT_UseCase_taxonomy.owl", "ape/GeoGMT/tool_annotations.json"),
            {"GeoGMT/E0/config.json": 6, "": 3},
        ),
        pytest.param(
            ("biotools/edam.owl", "biotools/bio.tools_fragment.json"),
            {"MassSpectometry/No1/config_original.json": 4, "MassSpectometry/No2/config_original.json": None},
            marks=pytest.mark.slow,
        ),
    ],
)
def test_apes_use_cases_take_as_few_steps_as_ape_finds(kb, domain, fewest_steps):
    kb("register", *(CORPUS / file for file in domain)).ok()
    store = flowkb.open_store()
    unconstrained = json.loads((CORPUS / "ape/GeoGMT/E0/config.json").read_text()) | {"constraints_path": ""}
    for name, fewest in fewest_steps.items():
        plans = flowkb.plan(store, (), ape_config=CORPUS / "ape" / name if name else unconstrained).plans
        assert (len(plans[0].steps) if plans else None) == fewest
        if plans:
            assert flowkb.validate(store, flowkb.assemble(plans[0], auto_bind=True), strict=True).conforms
