"""From a question to its rows, in Python and on the command line: when the user is asked, and what is explored."""

import io
import json
import pickle
from pathlib import Path

import pytest

import flowkb

SHOP = """\
ex:town_id a mlv:type ; rdfs:subClassOf type:identifier ; fk:dataType "integer" .
ex:order_id a mlv:type ; rdfs:subClassOf type:identifier ; fk:dataType "integer" .
ex:town a mlv:type ; fk:dataType "string" . ex:kind a mlv:type ; fk:dataType "string" .
ex:clerk a mlv:type ; fk:dataType "string" . ex:weather a mlv:type ; fk:dataType "string" .
ex:freight a mlv:type ; fk:dataType "integer" . ex:charge a mlv:type ; fk:dataType "integer" .
ex:towns a mlv:pe ; fk:file "towns.csv" ; mlv:output [ fk:key ( "id" ) ;
    mlv:parameter [ rdfs:label "id" ; a ex:town_id ] , [ rdfs:label "name" ; a ex:town ] ] .
ex:orders a mlv:pe ; fk:file "orders.csv" ; mlv:output [ fk:key ( "id" ) ;
    mlv:parameter [ rdfs:label "id" ; a ex:order_id ] , [ rdfs:label "billed" ; a ex:town_id ] ,
        [ rdfs:label "shipped" ; a ex:town_id ] , [ rdfs:label "clerk" ; a ex:clerk ] ,
        [ rdfs:label "freight" ; a ex:freight ] ] .
ex:items a mlv:pe ; fk:file "items.csv" ; mlv:output [ fk:key ( "order" "kind" ) ;
    mlv:parameter [ rdfs:label "order" ; a ex:order_id ] , [ rdfs:label "kind" ; a ex:kind ] ,
        [ rdfs:label "charge" ; a ex:charge ] ] .
ex:sky a mlv:pe ; fk:file "sky.csv" ; mlv:output [ mlv:parameter [ rdfs:label "weather" ; a ex:weather ] ] .
ex:carriage a fk:Metric ; fk:expression "sum(freight)" .
ex:takings a fk:Metric ; fk:expression "sum(charge)" .
"""


@pytest.fixture
def shop(registered, write):
    write("towns.csv", "id,name\n1,Ayr\n2,Bath\n3,Cork\n")
    write("orders.csv", "id,billed,shipped,clerk,freight\n1,1,2,Zoe,10\n2,1,1,Al,20\n3,2,2,Mo,70\n4,2,1,Al,5\n")
    write("items.csv", "order,kind,charge\n1,tea,1\n1,jam,2\n2,jam,4\n3,tea,8\n4,tea,16\n")
    write("sky.csv", "weather\nrain\n")
    return registered(SHOP)


def names(offers):
    return {offer.name for offer in offers}


def test_ask_takes_options_and_parameters_alike_and_notes_the_rows(shop):
    options = {"least": 10, "join.kind": "inner"}
    answered = flowkb.ask(shop, "town@billed,sum(freight)", where="freight >= :least", options=options)
    assert sorted(answered) == [("Ayr", 30), ("Bath", 70)]
    assert "over the rows of orders" in answered.notes[0]


def test_an_overlap_is_refused_with_its_reasons_or_allowed_with_a_note(shop):
    with pytest.raises(flowkb.NoPlanError, match="--allow-overlap") as refused:
        flowkb.ask(shop, "kind,sum(freight)")
    assert [reason.kind for reason in pickle.loads(pickle.dumps(refused.value)).reasons] == ["grain"]
    answered = flowkb.ask(shop, "kind,sum(freight)", allow_overlap=True)
    assert sorted(answered) == [("jam", 30), ("tea", 85)]
    assert len(answered.notes) > 1


def test_several_meanings_are_asked_back_with_a_pick_and_a_role_that_agree(shop):
    with pytest.raises(flowkb.MeaningError) as asked:
        flowkb.ask(shop, "town,sum(freight)")
    expected = {"town@billed": [("Ayr", 30), ("Bath", 75)], "town@shipped": [("Ayr", 25), ("Bath", 80)]}
    assert len(asked.value.plans) == len(expected)
    for plan in asked.value.plans:
        role = plan.roles["town"]
        assert f"--pick {plan.id}  {plan.meaning}" in str(asked.value) and role in str(asked.value)
        assert sorted(flowkb.ask(shop, "town,sum(freight)", pick=plan.id)) == expected[role]
        assert sorted(flowkb.ask(shop, [role, "sum(freight)"])) == expected[role]


def test_choose_is_called_only_for_a_choice_and_must_give_one_of_the_plans(shop):
    other = flowkb.choose_plan(shop, "sum(freight)", choose=lambda _: pytest.fail("There is nothing to choose."))
    assert flowkb.assemble(flowkb.choose_plan(shop, "town,sum(freight)", choose=lambda plans: plans[1]))
    with pytest.raises(flowkb.MeaningError):
        flowkb.choose_plan(shop, "town,sum(freight)", choose=lambda _: None)
    with pytest.raises(TypeError, match="one of the plans"):
        flowkb.choose_plan(shop, "town,sum(freight)", choose=lambda _: other)


@pytest.mark.usefixtures("shop")
class TestTheCommands:
    def test_plan_lists_each_meaning_with_its_role_and_its_kinds_of_join(self, kb):
        listed = kb("plan --goal town,sum(freight)").ok()
        assert listed.count("  Means   SUM(freight)") == listed.count("left join") == 2
        assert "Write   town@billed" in listed and "Write   town@shipped" in listed
        assert "inner join" in kb("plan --goal town@billed,sum(freight) --set join.kind=inner").ok()

    @pytest.mark.parametrize("command", ["run", "plan -o flow.xlm", "plan --format xlm"])
    @pytest.mark.parametrize("goal", ["town,sum(freight)", "town,clerk"])
    def test_several_meanings_need_a_pick(self, kb, command, goal):
        message = kb(command, "--goal", goal).refused()
        assert "town@billed" in message and "town@shipped" in message
        assert not Path("flow.xlm").exists()

    def test_a_terminal_is_asked(self, kb, monkeypatch):
        second = json.loads(kb("plan --goal town,sum(freight) --format json").ok())["plans"][1]
        expected = kb(f"run --goal town,sum(freight) --pick {second['id']}").ok()
        monkeypatch.setattr("sys.stdin", io.StringIO("9\n2\n"))
        monkeypatch.setattr("sys.stdin.isatty", lambda: True)
        monkeypatch.setattr("sys.stderr.isatty", lambda: True)
        ran = kb("run --goal town,sum(freight)")
        assert ran.ok() == expected
        assert "Which do you mean?" in ran.err and second["meaning"] in ran.err

    def test_a_tie_of_a_plain_goal_is_asked_back_by_run_and_not_when_written(self, kb):
        assert "Several plans cost 1" in kb("run --goal order_id").refused()
        kb("plan --goal order_id -o flow.xlm").ok()

    @pytest.mark.parametrize("command", ["run", "plan -o flow.xlm", "plan", "plan --format json"])
    def test_an_unclear_total_is_asked_back(self, kb, command):
        ran = kb(command, "--goal", "sum(charge + freight)")
        assert ran.status == 2 and "can mean two things" in ran.out + ran.err

    def test_quiet_keeps_what_a_reader_must_know(self, kb):
        ran = kb("run -q --goal kind,sum(freight) --allow-overlap")
        assert "over the rows of orders" in ran.err and "note: " in ran.err

    @pytest.mark.parametrize("format", ["table", "csv"])
    @pytest.mark.parametrize(
        ("flags", "first_cells"),
        [
            ("--goal clerk,carriage --order-by 'carriage desc'", "Mo Al Zoe"),
            ("--goal clerk,carriage --order-by carriage --limit 2", "Zoe Al"),
            ("--goal clerk --order-by 'freight desc'", "Mo Al Zoe Al"),
            ("--goal clerk --distinct", "Al Mo Zoe"),
            ("--goal clerk,carriage --limit 2", "Al Mo"),
            ("--goal clerk,carriage --limit 0", ""),
            ("--goal clerk,carriage,takings", "Al Mo Zoe"),
            ("--goal clerk,carriage --where 'carriage < 50'", "Al Zoe"),
            ("--goal 'clerk,rank() over (order by sum(freight))'", "Al Mo Zoe"),
            ("--goal town@shipped,carriage --empty-groups", "Ayr Bath Cork"),
        ],
    )
    def test_rows_are_printed_in_order(self, kb, format, flags, first_cells):
        lines = kb(f"run -q {flags} --format {format}").ok().splitlines()[1:]
        assert [line.replace(",", " ").split()[0] for line in lines] == first_cells.split()

    def test_a_sink_gets_the_rows_in_order(self, kb):
        question = "--goal clerk,carriage --order-by 'carriage desc' --limit 2"
        kb(f"run {question} --sink write_file --set write_file.path=top.csv").ok()
        assert Path("top.csv").read_text().split() == ["clerk,carriage", "Mo,70", "Al,25"]

    def test_a_flow_takes_no_flag_of_a_question(self, kb):
        kb("plan --goal clerk -o flow.xlm").ok()
        assert "--limit is for planning" in kb("run flow.xlm --limit 0").refused()

    def test_explore_marks_what_would_be_asked_back(self, kb):
        listed = kb("plan --explore --goal sum(freight) --where 'freight > 5'").ok()
        assert "town?" in listed and "Metrics that you can add" in listed and "kind" not in listed


@pytest.mark.parametrize(
    ("goal", "flags"),
    [
        (["sum(freight)"], {}),
        (["sum(freight)"], {"allow_overlap": True}),
        (["town@billed", "takings"], {"where": "clerk = 'Al'"}),
        (["kind", "count(*)"], {}),
        (["clerk"], {"distinct": True}),
    ],
)
def test_just_what_has_a_plan_is_offered(shop, goal, flags):
    explored = flowkb.explore(shop, goal, timeout=None, **flags)
    offers = {offer.name: offer for offer in (*explored.types, *explored.metrics)}
    candidates = {"town", "town_id", "order_id", "kind", "clerk", "weather", "freight", "charge", "carriage", "takings"}
    if "sum(freight)" in goal:
        # That is the same column under another name.
        candidates.remove("carriage")
    for name in (candidates | offers.keys()) - set(goal):
        answer = flowkb.plan(shop, [*goal, name], **flags)
        assert (name in offers) == bool(answer), name
        if answer:
            assert explored.cost + offers[name].extra_cost == answer.plans[0].cost
            assert offers[name].asks_back or not answer.is_ambiguous
    for source in ("towns", "orders", "items", "sky"):
        assert (source in names(explored.sources)) == bool(flowkb.plan(shop, goal, source=source, **flags)), source
    assert "write_file" in names(explored.sinks)
    for sink in names(explored.sinks):
        assert flowkb.plan(shop, goal, sink=sink, **flags)


def test_a_plain_goal_is_offered_the_metrics_that_it_can_group(shop):
    assert names(flowkb.explore(shop, "kind", timeout=None).metrics) == {"takings"}
    assert names(flowkb.explore(shop, timeout=None).metrics) == {"takings", "carriage"}


def test_exploring_a_question_stops_with_no_plan_or_no_time(shop):
    assert not flowkb.explore(shop, "kind,sum(freight)")
    assert flowkb.explore(shop, "sum(freight)", timeout=1e-9).timed_out
    with pytest.raises(flowkb.InputError, match="--limit"):
        flowkb.explore(shop, "sum(freight)", limit=-1)


def test_each_offer_for_a_plain_goal_has_a_plan_under_its_name(registered):
    """The tables share no key, so only a plain goal joins them. Two of their types' names would make a question."""
    store = registered("""
        ex:shop a mlv:type ; mlv:parent type:identifier . ex:visit a mlv:type ; mlv:parent type:identifier .
        ex:sale a mlv:type ; mlv:parent type:identifier . ex:amount a mlv:type ; fk:dataType "integer" .
        ex:guests a mlv:type ; fk:dataType "integer" . ex:month a mlv:type ; fk:dataType "date" ; fk:grain "month" .
        ex:sales a mlv:pe ; mlv:output [ fk:key ( "id" ) ; mlv:parameter [ rdfs:label "id" ; a ex:sale ] ,
            [ rdfs:label "shop" ; a ex:shop ] , [ rdfs:label "amount" ; a ex:amount ] ] .
        ex:visits a mlv:pe ; mlv:output [ fk:key ( "id" ) ; mlv:parameter [ rdfs:label "id" ; a ex:visit ] ,
            [ rdfs:label "shop" ; a ex:shop ] , [ rdfs:label "n" ; a ex:guests ] , [ rdfs:label "m" ; a ex:month ] ] .
        ex:all_guests a fk:Metric ; rdfs:label "guests" ; fk:expression "sum(amount)" .""")
    for goal, has_month in (("amount", False), ("visit", True)):
        found = flowkb.explore(store, goal)
        assert ("month" in [offer.name for offer in found.types]) == has_month
        for offer in (*found.types, *found.metrics):
            costs = [plan.cost for plan in flowkb.plan(store, [goal, offer.name], top=1).plans]
            assert costs == [found.cost + offer.extra_cost], offer.name
