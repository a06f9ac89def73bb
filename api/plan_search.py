"""Listing the plans for a goal. A plain goal's come from the search, and a question's from the graph of keys."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from flowkb.api.arguments import File, NameList
from flowkb.api.goals.arguments import GoalArguments
from flowkb.api.goals.goal_reader import listed_answer, read_goal
from flowkb.api.goals.selection import read_selection
from flowkb.api.plans import Answer, Plan
from flowkb.api.store import Store


def plan(
    store: Store,
    goal: NameList,
    *,
    source: str | None = None,
    sink: str | None = None,
    have: NameList = (),
    via: NameList = (),
    avoid: NameList = (),
    constraints: Mapping[str, object] | None = None,
    ape_config: File | Mapping[str, Any] | None = None,
    where: str | Iterable[str] | None = (),
    order_by: NameList = (),
    limit: int | None = None,
    distinct: bool = False,
    empty_groups: bool = False,
    allow_overlap: bool = False,
    engine: str | None = None,
    top: int = 5,
    ties_only: bool = False,
    on_plan: Callable[[Plan], None] | None = None,
    pick: int | str | None = None,
    timeout: float | None = 60,
    bind: Mapping[str, str] | None = None,
    options: Mapping[str, object] | None = None,
    auto_bind: bool = False,
) -> Answer:
    """The `top` cheapest plans that end in one tuple with every goal type, or the reasons that there is none.

    A goal may be a question, with totals and roles. `where` has conditions on its rows or totals, and `order_by`,
    `limit` and `distinct` shape its result. `empty_groups` keeps the groups that have no rows, and `allow_overlap`
    lets a sum count a row in several groups. A question with several meanings has a plan for each.

    `constraints` has a value for each constraint's flag, such as `{"use_all": True, "before": ["crop,frame"]}`.
    `ape_config` is a configuration of APE, or its file. What it asks for is added to the other arguments, and
    `goal` may then be empty.

    With an `engine`, only plans that it can run. `pick` gives just one plan, by rank or by id. `bind` maps
    `step.input` to a field and `options` maps `step.option` to a value; each applies to the plans that have that
    step. An open choice is no error here.

    Later plans of a plain goal can take far longer than the first. `ties_only` looks for none that costs more, and
    `on_plan` is called with each as soon as it is found. A question's plans are found together, and it ignores both.
    """
    selection = read_selection(top, pick, ties_only)
    arguments = GoalArguments(
        goal=goal,
        source=source,
        sink=sink,
        have=have,
        via=via,
        avoid=avoid,
        constraints=constraints,
        ape_config=ape_config,
        where=where,
        order_by=order_by,
        limit=limit,
        distinct=distinct,
        empty_groups=empty_groups,
        allow_overlap=allow_overlap,
        engine=engine,
        bind=bind,
        options=options,
        auto_bind=auto_bind,
    )
    return listed_answer(read_goal(store, arguments, timeout), selection, on_plan)
