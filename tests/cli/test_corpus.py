"""The main job on public data, through the command."""

import json

import pytest

from benchmarks import biotools, wsc08
from tests.support.corpus import needs_corpus

pytestmark = [needs_corpus, pytest.mark.slow]
EXAMPLES = wsc08.CORPUS.parent / "examples"


@pytest.mark.parametrize(("number", "optimum"), sorted(wsc08.OPTIMA.items(), reverse=True))
def test_wsc08_plans_to_its_known_optimum_as_xlm_that_validates(kb, project, number, optimum):
    problem = wsc08.read_problem(number)
    (project / "set.ttl").write_text(wsc08.to_turtle(problem))
    kb("register set.ttl").ok()
    line = f"plan --have {','.join(problem.have)} --goal {','.join(problem.goal)}"
    plans = json.loads(kb(line, "--format", "json").ok())["plans"]
    assert (plans[0]["cost"], len(plans[0]["steps"]), plans[0]["proven"]) == (optimum, optimum, True)

    # Replayed on the challenge's own data, which never went through RDF.
    services = {service.name: service for service in problem.services}
    for plan in plans:
        known = set()
        for takes, gives in [
            ((), problem.have),
            *((services[s["id"]].inputs.values(), services[s["id"]].outputs.values()) for s in plan["steps"]),
        ]:
            assert known.issuperset(takes)
            for concept in gives:
                while concept:
                    known.add(concept)
                    concept = problem.parents[concept]
        assert known.issuperset(problem.goal)

    kb(line, "--auto-bind", "-o", "flow.xlm").ok()
    assert kb("validate flow.xlm --strict").ok() == "Valid.\n"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--source call_log --goal subscriber,tower_hemisphere", ["call_log", "towers", "join", "hemisphere"]),
        ("--goal page_count", ["inbox", "download<scan>", "count_pages"]),
        ("--goal page_count,tempo", ["inbox", "download<scan>", "count_pages", "download<recording>", "find_tempo"]),
    ],
)
def test_the_examples_beside_the_data_plan_as_their_comments_say(kb, flags, expected):
    assert "warning" not in kb("register", EXAMPLES / "calls.ttl", EXAMPLES / "generics.ttl").err
    plan = json.loads(kb(f"plan {flags} --format json").ok())["plans"][0]
    assert [step["title"] for step in plan["steps"]] == expected
    kb(f"plan {flags} -o flow.xlm").ok()
    kb("validate flow.xlm --strict").ok()


@pytest.mark.parametrize("tools", biotools.ROWS)
def test_biotools_plans_with_the_fewest_tools(kb, tools):
    kb("register", biotools.FOLDER / "edam.owl", biotools.FOLDER / tools).ok()
    for flags, fewest in biotools.ROWS[tools]:
        line = f"plan --have {biotools.HAVE} {flags}"
        plans = json.loads(kb(line, "--format", "json").out)["plans"]
        assert (plans[0]["cost"] if plans else None) == fewest
        if plans:
            kb(line, "--auto-bind", "-o", "flow.xlm").ok()
            kb("validate flow.xlm --strict").ok()
    assert "adds Amino acid property" in kb("plan --have", "Mass spectrum&Thermo RAW", "--goal", "Amino acid data").ok()
