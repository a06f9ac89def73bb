"""Whatever a planning call is given, it gives an answer or one of our errors, and a plan assembles to a valid flow."""

import json
import math
import os
import random
from contextlib import suppress

import pytest

import flowkb
from flowkb.api.store import current_snapshot
from flowkb.kb.catalogue.model import plain_name
from flowkb.kb.vocabulary import local_name
from flowkb.kb.xlm.conventions import quoted
from tests.support.mutating import mutants
from tests.support.odd_labels import LABELS, store_with_odd_labels

WORDS = (*LABELS, "person", "boss", "town", "picture", "link<", "anything", "sum(", "count(*)", " as ", "distinct ")
WORDS += ("join", "goal", "sink", "have", "filter", "totals", "people", "fetch", " OR ", " AND ", ":x", "@id", "@boss")
GOALS = [
    "picture,person",
    "link<picture>,R&D,width, height",
    "person&boss,<https://example.org/x#t1>,ex:t2",
    "town,sum(Price (net)) as total,count(*)",
    'person,avg("size [cm]" * t3) / max(t4) as "a, b",count(distinct boss)',
    "t1@boss,t2@people.id,picture@town,min(t5)",
    "town,count(picture),sum(t1),count(town)",
    "t1 + 1 as town,t2 as id,cast(t3 as varchar)",
]
CONDITIONS = [
    "t1 > 600 AND town IN ('a', 'b')",
    "\"R&D\"@boss BETWEEN :low AND 5 OR NOT person LIKE 'a%'",
    "sum(t2) > 3 AND count(*) < total",
    "CASE WHEN picture IS NULL THEN 1 ELSE t1 END = t2",
]
NAMES = [
    "fetch",
    "operation,people",
    "Towns, etc.",
    "join",
    "write_file",
    "print_rows",
    "person,link<picture>",
    "t1,t1",
]
BINDINGS = ["fetch.the.link=view@back", "join.left=people.home.town", "goal.person=the boss", "boss.field=id"]
OPTIONS = ["join.kind=left", "fetch.max. tries=3", "sink.path=out.csv", "towns.delimiter=;", "have.path=${IN}"]
NUMBERS = (0, -1, 1, 2, 10**30, 10**400)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return store_with_odd_labels(tmp_path_factory.mktemp("odd"))


def calls():
    """Each has one damaged argument, beside some whole ones."""
    chance = random.Random(0)
    seeds = {"goal": GOALS, "where": CONDITIONS, "bind": BINDINGS, "options": OPTIONS, "pick": ["1", "p3f9a2c1"]}
    seeds |= dict.fromkeys(("have", "via", "avoid", "source", "sink"), NAMES)
    whole = {"where": CONDITIONS, "have": ["town", "boss,t1"], "via": ["fetch"], "source": ["towns"]}
    whole |= {"sink": ["write_file"], "bind": BINDINGS, "options": OPTIONS, "engine": ["duckdb", ""]}
    whole |= {"top": NUMBERS, "pick": NUMBERS, "timeout": (*NUMBERS[:2], 1e-9, math.nan, math.inf, 10**400)}
    for flag in seeds:
        for text in mutants(seeds[flag], 60 if flag == "goal" else 8, WORDS):
            asked = {key: chance.choice(each) for key, each in whole.items() if chance.random() < 0.07}
            asked = {"goal": chance.choice(GOALS), "top": 2, **asked, flag: text}
            yield asked | {key: dict([asked[key].partition("=")[::2]]) for key in ("bind", "options") if key in asked}


def questions(store, runs):
    """Well-formed ones, of the store's own names, with aliases that clash with those."""
    chance = random.Random(int(os.environ.get("FLOWKB_FUZZ_SEED", "0")))
    pick = chance.choice
    pes = [pe for pe in current_snapshot(store).catalogue.pes.values() if "example" in pe.iri and pe.ports]
    fields = [each for pe in pes for each in pe.ports[0].parameters if plain_name(each)]

    def name():
        return local_name(plain_name(pick(fields)))

    def subject():
        return name() + pick(["", "", "", "", "", f"@{name()}", f"@{quoted(pick(fields).label)}"])

    def term():
        forms = ("{}", "{}", "{}", "count({})", "max({})", "sum({})", "count(*)", "count(distinct {})", "({} IS NULL)")
        return pick((*forms, "count({}) + count({})", "coalesce({}, {})")).format(subject(), subject())

    for _ in range(int(os.environ.get("FLOWKB_FUZZ_RUNS", runs))):
        aliases = (name(), name().upper(), quoted(pick(fields).label), "count", "total")
        goal = [term() + f" as {pick(aliases)}" * (chance.random() < 0.2) for _ in range(pick([1, 2, 2, 3]))]
        flags = {key: pick(pes).iri for key in ("via", "avoid", "source")}
        flags |= {
            "have": [name(), name()],
            "sink": pick(["write_file", "print_rows"]),
            "options": {"join.kind": "left"},
        }
        asked = {key: each for key, each in flags.items() if chance.random() < 0.12}
        where = [pick(["{} IS NOT NULL", "{} = {}", "{} = :x", "TRUE"]).format(term(), subject())]
        yield {"goal": goal, "where": where * (chance.random() < 0.4), "top": 2, "timeout": 2, **asked}


def check(store, asked):
    with suppress(flowkb.InputError):
        if not asked.keys() & {"where", "bind", "options", "pick"}:
            json.loads(
                flowkb.explore(store, **{k: v for k, v in asked.items() if k != "top"} | {"timeout": 0.02}).to_json()
            )
    later = {key: asked[key] for key in ("bind", "options") if key in asked}
    try:
        answer = flowkb.plan(store, **asked)
        assert json.loads(answer.to_json())["plans"] or answer.reasons or answer.timed_out
        flows = [flowkb.assemble(plan, auto_bind=True, **later) for plan in answer.plans[:1]]
        assert all(map(flowkb.to_xlm, flows))
    except flowkb.InputError:
        return False
    for flow in flows:
        assert flowkb.validate(store, flow).conforms, flowkb.validate(store, flow).findings
    return bool(flows)


def test_any_call_gives_a_result_or_our_error(store):
    assembled = 0
    for asked in (*calls(), *questions(store, 20)):
        try:
            assembled += check(store, asked)
        except Exception as error:
            error.add_note(repr(asked))
            raise
    assert assembled > 5
