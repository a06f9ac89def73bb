"""From a question to its rows. It is decided here whether the user must be asked which plan is meant."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, TextIO, TypeAlias

from flowkb.api.arguments import File, NameList, as_texts
from flowkb.api.assembly import assemble
from flowkb.api.errors import MeaningError, NoPlanError
from flowkb.api.plans import Plan
from flowkb.api.rival_plans import plans_to_choose_from
from flowkb.api.store import Store

if TYPE_CHECKING:
    from flowkb.api.programs import Run

#: It is given several plans, and returns the one that is meant, or None if it cannot say.
PlanChooser: TypeAlias = Callable[[Sequence[Plan]], Plan | None]


def ask(
    store: Store,
    goal: NameList,
    *,
    source: str | None = None,
    sink: str | None = None,
    have: NameList = (),
    via: NameList = (),
    avoid: NameList = (),
    constraints: Mapping[str, object] | None = None,
    where: str | Iterable[str] | None = (),
    order_by: NameList = (),
    limit: int | None = None,
    distinct: bool = False,
    empty_groups: bool = False,
    allow_overlap: bool = False,
    engine: str | None = None,
    pick: int | str | None = None,
    timeout: float | None = 60,
    bind: Mapping[str, str] | None = None,
    options: Mapping[str, object] | None = None,
    auto_bind: bool = False,
    choose: PlanChooser | None = None,
    frames: Mapping[str, object] | None = None,
    preview: int | None = None,
    rejects: File | None = None,
    master: str | None = None,
    counts: bool | Literal["all"] = True,
    output: TextIO | None = None,
    format: str = "table",
    output_file: File | None = None,
) -> "Run":
    """The rows that answer a question: `choose_plan`, `assemble` and `run` in one call, with their arguments.

    `options` maps `step.option`, or the name of a `:parameter`, to a value. The result's notes begin with what a reader
    must know to trust the numbers: the rows that each total is over, and the plan's notes and warnings.
    """
    from flowkb.api.flows.parameters import node_options, parameter_options
    from flowkb.api.runs import run

    values = as_texts(options)
    plan = choose_plan(
        store,
        goal,
        source=source,
        sink=sink,
        have=have,
        via=via,
        avoid=avoid,
        constraints=constraints,
        where=where,
        order_by=order_by,
        limit=limit,
        distinct=distinct,
        empty_groups=empty_groups,
        allow_overlap=allow_overlap,
        engine=engine or "duckdb",
        pick=pick,
        timeout=timeout,
        bind=bind,
        options=node_options(values),
        auto_bind=auto_bind,
        choose=choose,
    )
    finished = run(
        store,
        assemble(plan),
        engine=engine,
        options=parameter_options(values),
        frames=frames,
        preview=preview,
        rejects=rejects,
        master=master,
        counts=counts,
        output=output,
        format=format,
        output_file=output_file,
    )
    totals = [f"{total}." for total in plan.totals]
    return replace(finished, notes=(*totals, *plan.notes, *plan.warnings, *finished.notes))


def choose_plan(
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
    pick: int | str | None = None,
    timeout: float | None = 60,
    bind: Mapping[str, str] | None = None,
    options: Mapping[str, object] | None = None,
    auto_bind: bool = False,
    choose: PlanChooser | None = None,
    break_ties: bool = False,
) -> Plan:
    """The one plan for a goal, ready for `assemble`. It takes the arguments of `plan`, and raises NoPlanError.

    If the goal has several meanings, or several plans are cheapest, only the user can decide. Without a `pick`,
    `choose` is given those plans and returns one. With none, or if it returns None, this raises MeaningError.

    With `break_ties`, a plain goal that has one meaning takes the first of its cheapest plans unasked.
    """
    answer = plans_to_choose_from(
        store,
        goal,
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
        pick=pick,
        timeout=timeout,
        bind=bind,
        options=options,
        auto_bind=auto_bind,
    )
    if not answer.plans:
        raise NoPlanError(answer)
    plans = answer.plans
    if len(plans) == 1 or (break_ties and _is_a_tie_of_a_plain_goal(plans)):
        return plans[0]

    chosen = choose(plans) if choose else None
    if chosen is None:
        raise MeaningError(plans)
    if chosen not in plans:
        raise TypeError(f"choose must return one of the plans that it is given, or None, and not {chosen!r:.60}.")
    return replace(chosen, _rivals=())


def _is_a_tie_of_a_plain_goal(plans: Sequence[Plan]) -> bool:
    # The request of a question has no goal of its own.
    request = plans[0]._context.request
    is_plain = bool(request.goal or request.constraints)
    return is_plain and len({plan.meaning for plan in plans}) == 1
