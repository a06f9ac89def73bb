"""Planning a flow again keeps what it meant and what the user chose, or says what is gone."""

import shutil
from decimal import Decimal
from pathlib import Path

import pytest

import flowkb
from tests.conftest import ROOT
from tests.support.turtle import pe, steps, types

FINISH = '[ rdfs:label "finish" ; a bike:station_id ] ,'
#: Two steps from a to c, and an unrelated source.
CHAIN = types("a", "b", "c") + pe("rows", gives="a") + pe("first", "a", "b") + pe("second", "b", "c")


@pytest.fixture(autouse=True)
def fixed_date(monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1")


def change(store, old, new, file="bikes.ttl"):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))
    flowkb.register(store, file)


def planned(store, goal, file="flow.xlm", **arguments):
    Path(file).parent.mkdir(exist_ok=True)
    plan = flowkb.choose_plan(store, goal, break_ties=True, **arguments)
    flowkb.write_flow(flowkb.assemble(plan), file, on_note=lambda _: None)
    return Path(file).read_text()


def test_an_unchanged_catalogue_gives_the_same_flow_from_each_encoding(bikes, kb):
    questions = [
        {
            "goal": "rider,terrain,fare",
            "bind": {"join.left": "finish"},
            "options": {"join.kind": "inner"},
            "engine": "spark",
        },
        {"goal": "rider,terrain", "auto_bind": True, "via": "classify_terrain", "avoid": "price", "source": "trips"},
        {
            "goal": "terrain",
            "have": "altitude",
            "sink": "write_file",
            "options": {"sink.path": "o.csv", "have.path": "i.csv"},
        },
        {
            "goal": "station_name,sum(ride_time) as t",
            "where": "rider <> 'it''s $1 <&>'",
            "order_by": "t",
            "limit": 0,
            "pick": 2,
        },
        {"goal": "station_name@start,count(rider)", "distinct": True, "empty_groups": True},
    ]
    for number, question in enumerate(questions):
        file = f"flows/{number}.{('xlm', 'json', 'ttl')[number % 3]}"
        text = planned(bikes, file=file, **question)
        assert flowkb.validate(bikes, file).conforms
        ran = kb(f"flow replan {file} -o {file}")
        assert "note: It" not in ran.err and "edited" not in ran.err
        assert (ran.status, Path(file).read_text()) == (0, text)


def test_a_broken_flow_runs_again_with_the_users_choices_and_the_pes_new_default(bikes, kb):
    choices = {"bind": {"join.left": "finish"}, "options": {"price.per_minute": "0.15"}}
    planned(bikes, "rider,terrain,fare", **choices)
    change(bikes, "fk:default 100", "fk:default 10")
    assert "Plan the flow again with `kb flow replan`." in kb("validate flow.xlm").no()
    kb("flow replan flow.xlm -o flow.xlm").ok()
    rows = [("R1", "hill", Decimal("1.35")), ("R1", "valley", Decimal("0.75")), ("R2", "hill", Decimal("3.15"))]
    assert sorted(flowkb.run(bikes, "flow.xlm")) == rows


@pytest.mark.parametrize("goal", ["station_name,ride_time", "station_name,max(ride_time)"])
def test_a_new_way_to_the_same_source_does_not_take_the_old_ones_place(bikes, goal):
    change(bikes, FINISH, "")
    change(bikes, '"start"', '"finish"')
    planned(bikes, goal)
    change(bikes, '[ rdfs:label "finish"', '[ rdfs:label "start" ; a bike:station_id ] , [ rdfs:label "finish"')
    rows = [("Harbour", 300), ("Market Square", 540), ("Observatory", 1260)]
    assert sorted(flowkb.run(bikes, flowkb.replan(bikes, "flow.xlm").flow)) == rows


def test_a_meaning_that_is_gone_is_refused_until_another_is_picked(bikes, kb):
    for goal in ("station_name,sum(ride_time)", "station_name,ride_time"):
        with pytest.raises(flowkb.MeaningError) as asked:
            flowkb.choose_plan(bikes, goal)
        [by_finish] = [plan for plan in asked.value.plans if "finish" in plan.meaning]
        planned(bikes, goal, f"{len(goal)}.xlm", pick=by_finish.id)
    planned(bikes, "station_name,ride_time", "bound.xlm", bind={"join.right": "finish"})
    change(bikes, FINISH, "")
    for file in Path().glob("*.xlm"):
        refusal = kb(f"flow replan {file} -o new.xlm").refused()
        assert "No plan has the same meaning as before" in refusal and "finish" in refusal
        flags = refusal.splitlines()[-1].split("  ")[1]
        assert "note: It now means" in kb(f"flow replan {file} {flags} -o new.xlm").err
        assert ("Harbour", 540) in list(flowkb.run(bikes, "new.xlm"))


def test_a_renamed_field_with_no_rival_and_a_new_namesake_change_nothing(bikes):
    planned(bikes, "sum(ride_time)")
    change(bikes, '"seconds" ; a bike:ride_time', '"time" ; a bike:ride_time')
    change(bikes, "bike:fare  ", "<urn:other#ride_time> a mlv:type . bike:fare")
    replanned = flowkb.replan(bikes, "flow.xlm")
    assert (replanned.notes, replanned.plan.goal) == ((), {"ride_time": "trips.time"})


def test_a_changed_metric_is_asked_about(bikes):
    change(bikes, "bike:fare  ", 'bike:usage a fk:Metric ; fk:expression "sum(ride_time)" . bike:fare')
    planned(bikes, "usage")
    change(bikes, "sum(ride_time)", "max(ride_time)")
    with pytest.raises(flowkb.MeaningError, match=r"(?s)SUM\(ride_time\).*MAX\(ride_time\)") as asked:
        flowkb.replan(bikes, "flow.xlm")
    assert list(flowkb.run(bikes, flowkb.replan(bikes, "flow.xlm", pick=asked.value.plans[0].id).flow)) == [(1260,)]


def test_a_cheaper_plan_is_taken_only_if_it_keeps_the_meaning_and_the_choices(registered):
    with_option = CHAIN + 'ex:first fk:option [ rdfs:label "n" ; fk:dataType "integer" ; fk:default 1 ] .'
    store = registered(with_option + pe("slow", "a", "c", "fk:cost 9"))
    planned(store, "c", "free.xlm")
    planned(store, "c", "set.xlm", options={"first.n": 2})
    planned(store, "c", "via.xlm", via="second")
    planned(store, "c", "picked.xlm", pick=2)
    registered(with_option + pe("slow", "a", "c", "fk:cost 9") + pe("direct", "a", "c") + pe("stored", gives="c"))

    free = flowkb.replan(store, "free.xlm")
    assert steps(free.plan) == ["rows", "direct"]
    assert free.notes[:3] == (
        "It now uses direct.",
        "It no longer uses first and second.",
        "Its cost was 3 and is now 2.",
    )
    assert f"--pick {flowkb.plan(store, 'c').plans[0].id}" in free.notes[3]
    assert steps(flowkb.replan(store, "set.xlm").plan) == ["rows", "first", "second"]
    assert steps(flowkb.replan(store, "set.xlm", unset="first.n").plan) == ["rows", "direct"]
    assert steps(flowkb.replan(store, "via.xlm").plan) == ["rows", "first", "second"]
    assert steps(flowkb.replan(store, "picked.xlm").plan) == ["rows", "slow"]

    registered(CHAIN)
    with pytest.raises(flowkb.MeaningError, match="which you picked"):
        flowkb.replan(store, "picked.xlm")
    with pytest.raises(flowkb.InputError, match=r"Its --set first.n cannot be kept.*`--unset first.n`"):
        flowkb.replan(store, "set.xlm")
    registered(CHAIN.replace(pe("second", "b", "c"), pe("direct", "a", "c")))
    with pytest.raises(flowkb.InputError, match="#second"):
        flowkb.replan(store, "via.xlm")


def test_choices_can_be_replaced(bikes):
    planned(bikes, "station_name,fare", bind={"join.right": "finish"}, options={"price.per_minute": "1"})
    new = {"bind": {"join.right": "start"}, "options": {"price.per_minute": "2", "join.kind": "inner"}}
    replanned = flowkb.replan(bikes, "flow.xlm", **new)
    assert replanned.flow.nodes == flowkb.assemble(flowkb.plan(bikes, "station_name,fare", **new).plans[0]).nodes
    flowkb.write_flow(replanned.flow, "inner.xlm")
    assert "a left join of trips.start" in flowkb.replan(bikes, "inner.xlm", unset="join.kind").notes[0]
    with pytest.raises(flowkb.InputError, match=r"no choice called 'price\.per_minut'.*price\.per_minute"):
        flowkb.replan(bikes, "flow.xlm", unset="price.per_minut")
    with pytest.raises(flowkb.InputError, match="price has no option called 'x'"):
        flowkb.replan(bikes, "flow.xlm", options={"price.x": 1})


def test_an_edited_value_is_kept_and_a_rewrite_is_said_to_be_lost(bikes):
    text = planned(bikes, "terrain", "flows/flow.xlm")
    Path("flows/flow.xlm").write_text(text.replace("'100'", "'7'", 1))
    replanned = flowkb.replan(bikes, flowkb.place(bikes, "flows/flow.xlm").flow)
    assert replanned.plan.steps[-1].options == {"hill_from": "7"}
    assert "rewritten or edited" in replanned.notes[0]
    assert "classify_terrain.hill_from stays '7'" in replanned.notes[1]
    # A flow that was moved by hand has paths that lead nowhere.
    Path("moved.xlm").write_text(text)
    assert len(list(flowkb.run(bikes, flowkb.replan(bikes, "moved.xlm").flow))) == 3


def test_no_password_is_recorded(bikes):
    options = {"write_table.connection": "postgresql://me:hunter2@db/x", "write_table.table": "t"}
    text = planned(bikes, "rider", sink="write_table", options=options)
    assert "hunter2" not in text
    assert "me:${PGPASSWORD}@db" in flowkb.to_xlm(flowkb.replan(bikes, "flow.xlm").flow)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("'3'", "'\"three\"'", "value for 'limit'"),
        ("'3'", "'{'", "value for 'limit'"),
        ("<leftop>limit", "<leftop>sample", "'sample', which this release of flowkb does not know"),
        ("<leftop>graph<", "<leftop>by_keys<", "value for 'by_keys'"),
    ],
)
def test_a_record_that_flowkb_did_not_write_is_refused(bikes, old, new, cause):
    Path("flow.xlm").write_text(planned(bikes, "rider", limit=3).replace(old, new))
    with pytest.raises(flowkb.InputError, match=cause):
        flowkb.replan(bikes, "flow.xlm")


def test_a_flow_of_the_first_release_is_planned_from_its_nodes_or_says_what_it_lacks(project):
    shutil.copytree(ROOT / "tests" / "promises" / "format-1", project, dirs_exist_ok=True)
    store = flowkb.open_store("store")
    replanned = flowkb.replan(store, "rider_terrain_fare")
    assert sorted(flowkb.run(store, replanned.flow)) == sorted(flowkb.run(store, "flows/planned.xlm"))
    assert [node.optype for node in replanned.flow.nodes if node.name == "join"] == ["Join"]

    flowkb.run(store, flowkb.replan(store, "flows/standard.ttl").flow)
    assert sorted(Path("words.csv").read_text().split()) == ["Mill", "Old", "Quay", "word"]
    with pytest.raises(flowkb.InputError, match="terrain and sum_ride_time, but no conditions, totals, roles"):
        flowkb.replan(store, "flows/question.xlm")
    with pytest.raises(flowkb.InputError, match="records no question"):
        flowkb.replan(store, "flows/hybrid.xlm")
