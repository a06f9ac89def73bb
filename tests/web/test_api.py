"""The JSON API, the guards, and the limits."""

import io
import json
import os
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import openpyxl
import pytest
import urllib3

import flowkb
from flowkb.web import browsing, messages, results, sparql
from flowkb.web.limits import Limits
from flowkb.web.workers import HUNG_UP, RefusalError, Workers
from tests.support.servers import kb_server, wait_until
from tests.support.turtle import pe, types

pytestmark = pytest.mark.xdist_group("web")

FARES = {"goal": "rider,fare", "source": "trips", "options": {"price.per_minute": "0.15"}}
ENDLESS = "SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i }"


def test_a_plan_is_the_json_of_the_command_line_and_of_the_schema(call, kb, served):
    reply = call(
        "POST", "api/plan", json={"goal": ["terrain", "sum(ride_time)"], "where": "rider = :who", "top": 2}
    ).json()
    printed = json.loads(
        kb(
            "plan --goal 'terrain,sum(ride_time)' --where 'rider = :who' --top 2 --format json --store",
            served[0] / ".kb",
        ).ok()
    )
    assert reply | {"search_seconds": 0} == printed | {"search_seconds": 0} and reply["plans"]
    assert messages.Answer(**reply).model_dump(mode="json") == reply
    assert {"/api/plan", "/api/assemble", "/api/validate", "/api/list/{kind}", "/sparql"} <= call(
        "GET", "openapi.json"
    ).json()["paths"].keys()


@pytest.mark.parametrize("route", ["api/preview", "api/assemble"])
def test_a_question_with_two_meanings_is_refused_with_the_plans_to_pick_from(call, route):
    question = {"goal": "station_name,sum(ride_time)"}
    assert call("POST", "api/plan", json=question).json()["ambiguous"]
    refused = call("POST", route, json=question)
    plans = messages.Refusal(**refused.json()).plans
    assert refused.status == 409
    assert {plan.roles["station_name"] for plan in plans} == {"station_name@start", "station_name@finish"}
    assert call("POST", route, json=question | {"pick": plans[1].id}).status == 200


def test_a_preview_is_ordered_and_limited_and_says_what_its_totals_are_over(call):
    question = {"goal": "station_name@finish,sum(ride_time) as time", "order_by": "time desc", "limit": 2}
    reply = call("POST", "api/preview", json=question).json()
    assert reply["rows"] == [["Observatory", "1260"], ["Market Square", "540"]]
    assert "finish" in reply["meaning"] and "over the rows of trips" in reply["notes"][0]
    assert call("POST", "api/preview", json=question | {"limit": -1}).status == 400


def test_text_stays_text_in_a_downloaded_result(call):
    question = {"goal": ["concat('=', rider) as formula", "-count(*) as trips"], "where": "rider = 'R2'"}
    as_csv = call("POST", "api/result", json=question | {"arrangement": {"format": "csv"}})
    assert as_csv.data.decode().splitlines() == ["formula,trips", "'=R2,-1"]
    workbook = call("POST", "api/result", json=question | {"arrangement": {"format": "xlsx"}})
    cell = openpyxl.load_workbook(io.BytesIO(workbook.data)).active["A2"]
    assert (cell.value, cell.data_type) == ("=R2", "s")


def test_a_result_has_the_names_that_were_picked(call):
    question = {"goal": "ride_time,station_name", "bind": {"join.left": "finish"}}
    reply = call("POST", "api/result", json=question | {"arrangement": {"sort": 0, "descending": True}}).json()
    assert (reply["columns"], reply["rows"][0]) == (["ride_time", "station_name"], ["1260", "Observatory"])


def test_a_result_past_the_limit_is_refused_and_not_cut(served):
    question = messages.QuestionRequest(goal="rider").arguments(60)
    with pytest.raises(RefusalError, match="more than 1 rows"):
        results.result(served[1], question, messages.Arrangement(), most_rows=1)


def test_a_question_is_explored(call):
    reply = call("POST", "api/explore", json={"goal": "sum(ride_time)", "where": "rider = 'R1'"}).json()
    asks_back = {offer["name"]: offer["asks_back"] for offer in reply["types"]}
    assert (asks_back["rider"], asks_back["station_name"]) == (False, True)


def test_assemble_then_validate(call):
    choice = call("POST", "api/assemble", json={"goal": "rider,terrain"})
    assert (choice.status, "terrain@start" in choice.json()["message"]) == (409, True)
    listed = call("POST", "api/plan", json={"goal": "rider,terrain"}).json()["plans"][0]
    choice = call("POST", "api/assemble", json={"goal": "rider,terrain", "pick": listed["id"]})
    assert (choice.status, "--bind join.left=start" in choice.json()["message"]) == (409, True)
    xlm = call("POST", "api/assemble", json={"goal": "rider,terrain", "bind": {"join.left": "start"}}).data.decode()
    assert call("POST", "api/validate", json={"content": xlm, "strict": True}).json() == {
        "conforms": True,
        "findings": [],
    }
    report = call("POST", "api/validate", json={"content": xlm.replace("#classify_terrain", "#other")}).json()
    assert (report["conforms"], report["findings"][0]["file"]) == (False, "document.xlm")
    assert call("POST", "api/validate", json={"content": "<design>"}).json()["message"].startswith("document.xlm:1")
    assert b'engine="spark"' in call("POST", "api/assemble", json=FARES | {"format": "spark"}).data


def test_the_catalogue(call):
    assert next(each["parents"] for each in call("GET", "api/list/types").json() if each["name"] == "ride_time") == [
        "duration"
    ]
    assert [each["name"] for each in call("GET", "api/search?text=above+the+sea&kind=type").json()] == ["altitude"]
    feeding = call("GET", "api/feeding?name=classify_terrain").json()
    assert [entry["name"] for entry in (*feeding["fed_by"], *feeding["feeds"])] == ["stations", "failing"]
    assert [
        call("GET", path).status
        for path in ("api/show?name=nothing", "api/flow?name=unregistered.xlm", "api/flow?name=trips", "api/list/files")
    ] == [404, 404, 404, 400]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"goal": "ryder"}, "Did you mean rider"),
        ({"gaol": "rider"}, "gaol"),
        ({"goal": "rider", "top": 10**6}, "top"),
        ({"goal": "\ud800"}, ""),
    ],
)
def test_a_wrong_request_is_a_400_with_its_cause(call, body, cause):
    reply = call("POST", "api/plan", body=json.dumps(body), headers={"Content-Type": "application/json"})
    assert reply.status == 400 and cause in reply.json()["message"]


def test_a_preview_gives_rows_and_writes_nothing(call, served):
    asked = FARES | {
        "sink": "write_file",
        "options": FARES["options"] | {"write_file.path": "previewed.csv"},
        "rows": 2,
    }
    assert call("POST", "api/preview", json=asked).json() == {
        "columns": ["rider", "fare"],
        "rows": [["R1", "1.35"], ["R2", "3.15"]],
        "meaning": "",
        "notes": [],
    }
    assert not (served[0] / "previewed.csv").exists()


@pytest.mark.parametrize(
    "asked",
    [
        {"goal": "rider", "options": {"trips.path": "stations.csv"}},
        {"goal": "rider", "options": {"TRIPS.file_path": "stations.csv"}},
        {"goal": "title", "options": {"photo_feed.path": "stations.csv"}},
        {"goal": "odd", "options": {"oddity.where_from": "stations.csv"}},
        {"goal": "rider", "have": "rider", "options": {"have.path": "trips.csv"}},
        {"goal": "rider", "where": "rider <> :name", "options": {"name": "${HOME}"}},
        FARES | {"options": {"price.per_minute": "${HOME}"}},
    ],
)
def test_a_preview_goes_only_where_the_catalogue_says(call, asked):
    assert call("POST", "api/preview", json=asked).status == 403


def test_another_host_or_origin_is_turned_away(call, served):
    own = served[2].rstrip("/")
    others = [
        {"Host": "example.org"},
        {"Host": "127.0.0.1.example.org"},
        {"Origin": "https://example.org"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ]
    assert [call("GET", "api/server", headers=each).status for each in (*others, {"Origin": own})] == [403] * len(
        others
    ) + [200]
    assert (
        "default-src 'self'"
        in call("GET", "", headers={"Sec-Fetch-Site": "cross-site"}).headers["Content-Security-Policy"]
    )


def test_a_registration_shows_at_once_and_fails_no_request(project, write):
    """There is no store at first, and previews are off."""
    with kb_server(folder=project) as (url, process):
        statuses, done = [], threading.Event()

        def ask(goal):
            return urllib3.request("POST", f"{url}api/plan", json={"goal": goal}, timeout=120)

        def keep_asking():
            while not done.is_set():
                statuses.extend(
                    [ask("fft2d").status, urllib3.request("GET", f"{url}sparql?query=ASK%7B%7D", timeout=120).status]
                )

        with ThreadPoolExecutor(1) as pool:
            asking = pool.submit(keep_asking)
            try:
                for name in ("first", "second", "third"):
                    assert ask(name).status == 400
                    flowkb.register(
                        flowkb.open_store(), write(f"{name}.ttl", types(name) + pe(f"{name}_pe", gives={"x": name}))
                    )
                    assert ask(name).json()["plans"]
            finally:
                done.set()
            asking.result()
        assert set(statuses) == {200}
        assert (
            "--allow-preview" in urllib3.request("POST", f"{url}api/preview", json={"goal": "first"}).json()["message"]
        )
        children = [
            int(each)
            for task in Path(f"/proc/{process.pid}/task").iterdir()
            for each in (task / "children").read_text().split()
        ]
    assert children
    wait_until(lambda: not any(map(is_running, children)))


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_what_overruns_is_really_stopped(served):
    workers = Workers(served[0] / ".kb", Limits(seconds=0.5, workers=1, requests=1, result_bytes=1000))
    try:
        (pid,) = (each._process.pid for each in workers._all)
        with ThreadPoolExecutor(1) as pool:
            endless = pool.submit(workers.do, sparql.answer, ENDLESS, [], [], "")
            wait_until(lambda: not workers._idle)
            with pytest.raises(RefusalError, match="busy"):
                workers.do(browsing.entries, "sources")
            with pytest.raises(RefusalError, match=r"more than 0\.5 s"):
                endless.result()
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)
        assert workers.do(sparql.answer, "ASK {}", [], [], "").status == 200
        (idle,) = workers._idle
        idle._process.kill()
        wait_until(lambda: not idle.is_alive())
        with pytest.raises(RefusalError, match="over 1,000 characters"):
            workers.do(browsing.entries, "types")
    finally:
        workers.close()


def test_so_is_what_takes_too_much_memory(served):
    workers = Workers(served[0] / ".kb", Limits(seconds=60, workers=1, worker_bytes=300_000_000))
    try:
        with pytest.raises(RefusalError, match="more than 300 MB"):
            workers.do(sparql.answer, "SELECT * { ?a ?b ?c . ?d ?e ?f } ORDER BY ?f", [], [], "")
    finally:
        workers.close()


def test_a_port_in_use_and_a_missing_extra_are_named(kb, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Give another with --port" in kb("serve --port", taken.getsockname()[1]).refused()
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    monkeypatch.delitem(sys.modules, "flowkb.web.server")
    monkeypatch.delattr("flowkb.web.server")
    assert "needs the web extra" in kb("serve").refused()


@pytest.mark.parametrize(("is_query", "patience"), [(False, 0.6), (True, 1000)])
def test_work_that_nobody_waits_for_is_stopped_or_not_begun(served, monkeypatch, is_query, patience):
    """A query is not given the time that other work has to finish."""
    monkeypatch.setattr("flowkb.web.workers._ABANDONED_SECONDS", patience)
    workers, hung_up = Workers(served[0] / ".kb", Limits(seconds=60, workers=1)), threading.Event()
    token = HUNG_UP.set(hung_up)
    try:
        assert workers.do(browsing.entries, "sources").status == 200
        threading.Timer(0.5, hung_up.set).start()
        for _ in ("under way", "not begun"):
            with pytest.raises(RefusalError, match="The request was cancelled"):
                workers.do(sparql.answer, ENDLESS, [], [], "", is_query=is_query)
    finally:
        HUNG_UP.reset(token)
        workers.close()


def test_every_error_of_the_api_has_a_message(call):
    replies = [
        call("GET", "api/nothing"),
        call("GET", "api/plan"),
        call("GET", "api/server", headers={"Host": "example.org"}),
    ]
    assert [(each.status, list(each.json())) for each in replies] == [
        (404, ["message"]),
        (405, ["message"]),
        (403, ["message"]),
    ]


def test_stopping_the_server_answers_what_is_under_way(served):
    with kb_server("--store", served[0] / ".kb", folder=served[0]) as (url, process), ThreadPoolExecutor(1) as pool:
        assert urllib3.request("GET", f"{url}sparql?query=ASK%7B%7D", timeout=120).status == 200
        endless = pool.submit(
            urllib3.request, "GET", f"{url}sparql", fields={"query": ENDLESS}, retries=False, timeout=120
        )
        wait([endless], 1)
        process.send_signal(signal.SIGINT)
        assert (endless.result().data, process.wait(60)) == (b"The server is stopping.", 0)
