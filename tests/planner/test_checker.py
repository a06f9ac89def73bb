"""The checker refuses what is not a plan, and sees each plan as it is after all rearranging."""

from dataclasses import replace

import pytest

import flowkb
from flowkb.planner import plain_plans
from flowkb.planner.checker.plan_check import NotAPlanError, PlanChecker, check_plan
from flowkb.planner.plan_tree import JoinNode, SourceNode, StepNode, fold, with_inputs
from tests.support.turtle import pe, steps, types


def table(name, key, /, **columns):
    fields = " , ".join(f'[ rdfs:label "{label}" ; a ex:{kind} ]' for label, kind in columns.items())
    return f'ex:{name} a mlv:pe ; mlv:output [ fk:key ( "{key}" ) ; mlv:parameter {fields} ] .\n'


SHOP = (
    types(*(f"{name}<type:identifier" for name in ("person", "town", "order")), "boss<person", "who", "place")
    + 'ex:amount a mlv:type ; fk:dataType "integer" . ex:pay a mlv:type ; fk:dataType "integer" .'
    + table("people", "id", id="person", name="who", boss="boss", town="town", pay="pay")
    + table("towns", "id", id="town", name="place")
    + table("orders", "id", id="order", buyer="person", amount="amount")
)


def rebuilt(tree, change):
    return fold(tree, lambda node, inputs: change(with_inputs(node, inputs)))


def test_the_checker_refuses_what_is_not_a_plan(bikes):
    plan = flowkb.plan(bikes, "rider,terrain").plans[0]
    catalogue, request, goal = plan._context.knowledge.catalogue, plan._context.request, plan._found.tree
    whole = goal.input
    classify, join = whole.use, whole.input
    trips, stations = join.left, join.right
    check_plan(catalogue, request, replace(goal, input=JoinNode(StepNode(stations, classify), trips)), 4)
    with_other_outputs = SourceNode(stations.use._replace(outputs=trips.use.outputs[:3]))
    # What the checker knows of a good plan does not pass one that shares its sources.
    checker = PlanChecker(catalogue, request)
    checker.check(goal, 4)
    with pytest.raises(NotAPlanError):
        checker.check(replace(goal, input=JoinNode(StepNode(trips, classify), stations)), 4)
    for branch, cost, asked in [
        (whole, 3, request),
        (JoinNode(StepNode(trips, classify), stations), 4, request),
        (StepNode(stations, classify), 2, request),
        (join, 3, request),
        (StepNode(JoinNode(trips, with_other_outputs), classify), 4, request),
        (whole, 4, request._replace(avoid=(classify.pe.iri,))),
        (whole, 4, request._replace(via=("https://example.org/bikes#price",))),
        (whole, 4, request._replace(source="urn:flowkb:pe#directory")),
        (goal, 4, request),
    ]:
        with pytest.raises(NotAPlanError):
            check_plan(catalogue, asked, replace(goal, input=branch), cost)
    for tree, cost in [(whole, 4), (replace(goal, input=join, fields=goal.fields[:1]), 3)]:
        with pytest.raises(NotAPlanError):
            check_plan(catalogue, request, tree, cost)


def test_a_tree_whose_joins_were_wrongly_turned_is_refused(registered, monkeypatch):
    def loses_a_side(tree, *_):
        return rebuilt(tree, lambda node: replace(node, right=node.left) if isinstance(node, JoinNode) else node)

    store = registered(SHOP)
    assert sorted(steps(flowkb.plan(store, "amount,place").plans[0])) == ["join", "join_2", "orders", "people", "towns"]
    monkeypatch.setattr(plain_plans, "orient_joins", loses_a_side)
    with pytest.raises(NotAPlanError):
        flowkb.plan(store, "amount,place")


def test_a_question_gives_no_field_to_two_inputs_of_a_sink_that_must_differ(registered):
    store = registered(SHOP + pe("link", {"one": "who", "other": "who"}, more="fk:distinctInputs true"))
    (reason,) = flowkb.plan(store, "who", where="pay > 0", sink="link").reasons
    assert reason.message == "The sink takes a different field for each of one (who) and other (who)."
    assert steps(flowkb.plan(store, "who,who@boss", sink="link").plans[0])[-1] == "link"
