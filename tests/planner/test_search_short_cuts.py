"""What only saves time changes no list of plans, and a caller waits for no plan that it does not want."""

import random
from collections import Counter
from itertools import islice, takewhile

import pytest

import flowkb
from flowkb.api.goals.requests import read_request
from flowkb.kb.catalogue.names import Names
from flowkb.kb.vocabulary import local_name
from flowkb.planner.search import enumeration
from flowkb.planner.search.chains import contract_chains
from flowkb.planner.search.reduction import is_only_plan
from flowkb.planner.search.relaxation import Relaxation
from flowkb.planner.search.task import JOIN, Action, Task
from flowkb.planner.search.tree_bounds import tree_shortlists
from flowkb.planner.task import suppliers
from flowkb.planner.task.grounding import ground
from flowkb.planner.task.reachable import Reachable
from flowkb.reasoner.subsumption import Subsumption
from tests.support.turtle import built, pe, steps, types
from tests.support.worlds import random_world, to_turtle, type_name

MOST_COST = 11


def random_tables(seed):
    """Tables with keys and columns, and steps between those, of which a few may give keys, clear or have ports."""
    chance = random.Random(seed)
    keys, columns = range(1, 6), range(6, 15)
    actions = []
    for step in range(chance.randint(4, 7)):
        gives = chance.sample(keys, chance.choice([1, 2, 2])) + chance.sample(columns, chance.choice([1, 1, 2]))
        actions.append(Action(step, (), tuple(gives)))
    rare = 0.1 if seed % 2 else 0
    for step in range(len(actions), len(actions) + 9):
        needs = chance.sample(columns, chance.choice([1, 1, 2]))
        gives = chance.sample(keys if chance.random() < rare else columns, chance.choice([1, 1, 2]))
        port = (0, step % 2) if chance.random() < rare else None
        actions.append(Action(step, tuple(needs), tuple(gives), clears=chance.random() < rare, port=port))
    if seed % 3 == 0:
        actions = with_chains(actions, chance)
    costs = [chance.choice([1, 1, 2]) + (not action.needs) for action in actions]
    ending = Action(-1, tuple(chance.sample(columns, chance.randint(2, 4))), ())
    return Task(tuple(actions), tuple(costs), (ending,), ((1, 1), (2, 2), (3, 3), (4, 4), (4, 5)))


def with_chains(actions, chance):
    """The actions, with the outputs of some steps put at the end of a chain of new ones."""
    actions = list(actions)
    for number, action in list(enumerate(actions)):
        while action.needs and chance.random() < 0.4:
            between = 100 + len(actions)
            actions[number] = action._replace(gives=(between,))
            number = len(actions)
            action = Action(number, (between,), action.gives)
            actions.append(action)
    return actions


def cheap_plans(task, ties_only=False):
    def cost_and_steps(found):
        taken = sorted(task.actions[move.action].step for move in found.route if move != JOIN)
        return sum(task.costs[step] for step in taken), taken

    plans = map(cost_and_steps, enumeration.enumerate_plans(task, ties_only))
    return list(takewhile(lambda plan: plan[0] <= MOST_COST, plans))


@pytest.mark.parametrize("seed", range(40))
def test_tree_bounds_and_written_out_branches_change_no_list(seed, monkeypatch):
    task = random_tables(seed)
    monkeypatch.setattr(enumeration, "_FEW_STARTS", 0)
    expected = sorted(cheap_plans(task))

    monkeypatch.setattr(enumeration, "_FEW_STARTS", 12)
    monkeypatch.setattr(enumeration, "_MANY_SHORTFALLS", 0)
    monkeypatch.setattr(enumeration, "_FEW_STEPS", 8 if seed % 5 else 250)
    found = cheap_plans(task)
    assert sorted(found) == expected
    assert [cost for cost, _ in found] == [cost for cost, _ in expected]
    assert cheap_plans(task, ties_only=True) == [plan for plan in found if plan[0] == found[0][0]]


def test_a_plan_that_is_taken_for_the_only_one_is_so(monkeypatch):
    def first_two_plans():
        return [list(islice(enumeration.enumerate_plans(random_tables(seed)), 2)) for seed in range(150)]

    found = first_two_plans()
    assert 1 in map(len, found)
    monkeypatch.setattr(enumeration, "is_only_plan", lambda *_: False)
    assert found == first_two_plans()


def test_the_only_chain_of_joins_ends_the_search_and_a_second_does_not():
    chain = [Action(0, (), (1, 10)), Action(1, (), (1, 2)), Action(2, (), (2, 11)), Action(3, (), (2, 3))]
    task = Task(tuple(chain), (2,) * 5, (Action(-1, (10, 11), ()),), ((1, 1), (2, 2), (3, 3)))
    plan = {0: 1, 1: 1, 2: 1}
    assert is_only_plan(task, range(4), plan)
    assert not is_only_plan(task._replace(actions=(*chain, Action(4, (), (1, 3)))), range(5), plan)


@pytest.mark.parametrize("seed", [11, 75, 105])
def test_a_small_task_keeps_the_order_of_ties_that_it_has_without_written_out_branches(seed, monkeypatch):
    task = random_tables(seed)
    found = cheap_plans(task)
    monkeypatch.setattr(enumeration, "_FEW_STARTS", 0)
    assert found == cheap_plans(task)


def test_a_chain_is_one_step_as_far_as_nothing_else_meets_it():
    # Step 3 makes the goal from fact 3, and step 4 needs that fact too.
    actions = [Action(0, (), (1,)), Action(1, (1,), (2,)), Action(2, (2,), (3,)), Action(3, (3,), (4,))]
    actions.append(Action(4, (3,), (5,)))
    task = Task(tuple(actions), (1,) * 5, (Action(-1, (4, 5), ()),))
    contracted = contract_chains(task, actions)
    assert contracted.chains == {1: [1, 2], 2: [1, 2]}
    assert contracted.actions == [actions[0], Action(1, (1,), (3,)), *actions[3:]]
    assert contract_chains(task._replace(keys=((2, 2),)), actions) == (actions, {})


@pytest.mark.parametrize(("goal", "conversions"), [((1000,), [300]), ((1000, 1001), [300]), ((1001,), [])])
def test_among_many_tables_the_first_shortlist_is_the_cheapest_plan(goal, conversions):
    # The tables form a ring, and steps convert the goal 1000 to 1001 and back.
    tables = [Action(step, (), (step + 1, (step + 1) % 300 + 1)) for step in range(300)]
    for step, column in ((10, 1001), (25, 1002), (295, 1003)):
        tables[step] = tables[step]._replace(gives=(*tables[step].gives, column))
    actions = [*tables, Action(300, (1001,), (1000,)), Action(301, (1000,), (1001,))]
    keys = tuple((key, key) for key in range(1, 301))
    task = Task(tuple(actions), (2,) * 300 + (1, 1), (Action(-1, (*goal, 1002, 1003), ()),), keys)

    cheapest = [*range(26), *range(295, 300), *conversions]
    assert next(tree_shortlists(task, actions)).steps == cheapest
    route = next(enumeration.enumerate_plans(task)).route
    assert Counter(move.action for move in route if move != JOIN) == Counter(cheapest)


@pytest.mark.parametrize("seed", range(8))
def test_trying_only_the_suppliers_of_a_goal_gives_the_same_task(seed, monkeypatch):
    monkeypatch.setattr(suppliers, "_FEW_SOURCES", 0)
    world = random_world(seed)
    catalogue = built(to_turtle(world)).catalogue
    subsumption = Subsumption(catalogue)
    for question in world.questions:
        asked = question | {key: list(map(type_name, question[key])) for key in ("goal", "have")}
        request = read_request(catalogue, Names(catalogue), **asked)
        whole = Reachable(catalogue, subsumption, request)
        part = Reachable(catalogue, subsumption, request, among=suppliers.possible_suppliers(catalogue, request))
        assert ground(catalogue, subsumption, request, part) == ground(catalogue, subsumption, request, whole)


def test_a_goal_has_no_supplier_that_leads_elsewhere(monkeypatch):
    monkeypatch.setattr(suppliers, "_FEW_SOURCES", 0)
    functions = pe("narrow", "a", "kind") + pe("finish", "b", "c") + pe("key", "a", "k") + pe("aside", "a", "d")
    catalogue = built(types("k<type:identifier", "kind<b", *"abcd") + pe("source", "", "a") + functions).catalogue
    request = read_request(catalogue, Names(catalogue), ["c"], source=None, sink=None, have=(), via=(), avoid=())
    found = suppliers.possible_suppliers(catalogue, request)
    assert set(map(local_name, found)) == {"source", "narrow", "finish", "key"}


def test_plans_that_begin_alike_are_each_described_as_if_alone(registered):
    start = pe("one", "", "k a") + pe("two", "", "k e") + pe("first", "a", "b") + pe("second", "b", "c")
    ends = pe("near", "c", "d") + pe("far", "a c", "d") + pe("both", "b c", "d") + pe("joined", "c e", "d")
    ends += pe("also_joined", "b e", "d") + pe("total", "b", "f", "fk:clears true") + pe("left", "f", "d")
    store = registered(types("k<type:identifier", *"abcdef") + start + ends + pe("right", "f", "d"))
    listed = flowkb.plan(store, "d", top=20).plans
    assert len(listed) == 7
    assert listed == tuple(flowkb.plan(store, "d", pick=plan.rank).plans[0] for plan in listed)


@pytest.fixture
def two_ways(registered):
    slow = pe("slow", "a", "b", 'fk:cost 5 ; fk:option [ rdfs:label "pace" ; fk:dataType "integer" ; fk:default 1 ]')
    return registered(types("a", "b") + pe("source", "", "a") + pe("quick", "a", "b") + slow)


def test_choosing_a_plan_never_finds_a_costlier_one(two_ways, monkeypatch):
    offered = []
    cheapest = Relaxation.cheapest

    def recording(self):
        offered.append(cheapest(self))
        return offered[-1]

    monkeypatch.setattr(Relaxation, "cheapest", recording)
    assert steps(flowkb.choose_plan(two_ways, "b")) == ["source", "quick"]
    assert len(list(filter(None, offered))) == 1
    assert steps(flowkb.choose_plan(two_ways, "b", options={"slow.pace": 2})) == ["source", "quick"]


def test_the_first_plan_is_printed_before_the_second_is_looked_for(kb, two_ways, monkeypatch, capsys):
    whole = kb("plan --goal b").ok()
    assert [block.split()[:2] for block in whole.split("\n\n")] == [["Plan", "1"], ["Plan", "2"], ["There", "is"]]

    printed = []
    cheapest = Relaxation.cheapest

    def recording(self):
        printed.append(capsys.readouterr().out)
        return cheapest(self)

    monkeypatch.setattr(Relaxation, "cheapest", recording)
    kb("plan --goal b").ok()
    assert printed[:2] == ["", whole.split("\n\n")[0] + "\n"]


def test_no_plan_is_handed_on_from_a_list_that_is_refused(two_ways):
    seen = []
    with pytest.raises(flowkb.InputError):
        flowkb.plan(two_ways, "b", options={"nothing.pace": 2}, on_plan=seen.append)
    assert seen == []
    answer = flowkb.plan(two_ways, "b", options={"slow.pace": 2}, on_plan=seen.append)
    assert tuple(seen) == answer.plans
