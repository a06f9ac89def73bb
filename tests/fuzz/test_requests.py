"""A damaged request of the page, or configuration of APE, gets a reply or a refusal, and never an internal error."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from pydantic import ValidationError

import flowkb
from flowkb.web import jobs, messages, query_views, results
from flowkb.web.workers import RefusalError
from tests.support.flows import EXAMPLES
from tests.support.reshaping import reshaped_json

CONFIG = json.loads((EXAMPLES / "photos" / "config.json").read_text())
TEMPLATES = [
    {"constraintid": "operation_input", "parameters": [{"Operation": ["frame"]}, {"Format": ["TIFF", "JPEG"]}]},
    {"constraintid": "use_t", "parameters": [{"Data": ["Photo"], "APE_label": ["first"]}]},
]
QUESTION = {
    "goal": ["terrain@start", "sum(fare) as takings"],
    "where": ["ride_time > :least"],
    "order_by": ["takings desc"],
    "limit": 5,
    "options": {"least": 1, "price.per_minute": 2},
}
PLAIN_GOAL = {"goal": "rider,terrain", "bind": {"join.left": "finish"}, "options": {"join.kind": "inner"}, "pick": 1}
WORKFLOW = {
    "have": ["Photo&RAW"],
    "goal": ["Photo&JPEG"],
    "constraints": {"use_all": True, "max_steps": 5, "before": ["denoise,sharpen"], "takes": [["frame", "TIFF"]]},
}
WORDS = ("rider", "fare", "count(*)", "frame", "Photo", "RAW|JPEG", "APE_label", "csv", "xlsx", "sink", "engine", "via")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("requests")
    for example in ("bikes", "photos"):
        shutil.copytree(EXAMPLES / example, folder, dirs_exist_ok=True)
    store = flowkb.init_store(folder / ".kb")
    flowkb.register(store, [folder / name for name in ("bikes.ttl", "terms.ttl", "tools.json")])
    return store


def plan(store, body):
    return jobs.plan(store, messages.PlanRequest(**body).arguments(2))


def assemble(store, body):
    asked = messages.AssembleRequest(**body)
    return jobs.assemble(store, asked.arguments(2, without="format"), asked.format)


def result(store, body):
    asked = messages.ResultRequest(**body)
    return results.result(store, asked.arguments(2, without="arrangement"), asked.arrangement, 1000)


def query(store, body):
    asked = messages.QueryRequest(**body)
    return query_views.query_result(store, asked.query, asked.format)


ARRANGEMENT = {"sort": 1, "descending": True, "first": 2, "offset": 1, "format": "json"}
BODIES = {
    plan: [QUESTION, PLAIN_GOAL, WORKFLOW, {"ape_config": CONFIG, "top": 1}],
    assemble: [QUESTION | {"format": "duckdb"}, PLAIN_GOAL, WORKFLOW],
    result: [QUESTION | {"arrangement": ARRANGEMENT}, PLAIN_GOAL | {"arrangement": ARRANGEMENT}],
    query: [{"query": "SELECT * { ?pe fk:cost ?cost }", "format": name} for name in ("page", "xlsx", "turtle")],
}


@pytest.mark.parametrize("job", BODIES)
def test_a_damaged_request_is_answered_or_refused(store, job):
    bodies = [json.dumps(body) for body in BODIES[job]]
    assert job(store, json.loads(bodies[0])).status == 200
    for text in reshaped_json(bodies, 20, WORDS):
        try:
            assert job(store, json.loads(text)).status in (200, 400), text
        except (ValidationError, RefusalError, flowkb.FlowkbError):
            continue
        except Exception as error:
            error.add_note(text)
            raise


def test_a_damaged_file_of_constraints_is_answered_or_refused(store):
    Path("config.json").write_text(json.dumps(CONFIG | {"constraints": [], "constraints_path": "constraints.json"}))
    answered = 0
    for text in reshaped_json([json.dumps({"constraints": CONFIG["constraints"] + TEMPLATES})], 30, WORDS):
        Path("constraints.json").write_text(text)
        with suppress(flowkb.InputError):
            answered += bool(flowkb.plan(store, (), ape_config="config.json", top=1, timeout=0.1).to_json())
    assert answered
