"""Planning, and assembling a plan into a flow."""

import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from flowkb.api.arguments import NameList
from flowkb.api.errors import ChoiceError
from flowkb.api.plans import Answer, Choice, Field, Plan, Step
from flowkb.api.requests import read_request
from flowkb.api.store import Store, current_snapshot
from flowkb.kb.catalogue.model import PE, Catalogue
from flowkb.kb.catalogue.names import Names
from flowkb.kb.errors import InputError
from flowkb.planner.assembly import outline
from flowkb.planner.assembly.draft import Draft, draft
from flowkb.planner.assembly.settings import field_name, options_of
from flowkb.planner.dead_ends import DeadEnd, Reason
from flowkb.planner.planning import Checked, find_plans
from flowkb.planner.request import HAVE, Request
from flowkb.planner.search.enumeration import OutOfTimeError, clock
from flowkb.reasoner.subsumption import Subsumption

if TYPE_CHECKING:
    from flowkb.kb.xlm.model import Flow

#: How far down the list a plan is looked for by its id.
MOST_PLANS_TO_PICK_FROM = 1000


class Assembly(NamedTuple):
    """All that it takes to turn a plan into a flow, without the store."""

    catalogue: Catalogue
    names: Names
    subsumption: Subsumption
    #: The folder that sources are named from.
    root: Path
    request: Request
    bind: dict[str, str]
    options: dict[str, str]
    auto_bind: bool
    checked: Checked | None = None

    def draft(self) -> Draft:
        assert self.checked
        return draft(
            self.checked.recipe,
            self.request,
            self.catalogue,
            self.subsumption,
            self.names,
            self.bind,
            self.options,
        )


def plan(
    store: Store,
    goal: NameList,
    *,
    source: str | None = None,
    sink: str | None = None,
    have: NameList = (),
    via: NameList = (),
    avoid: NameList = (),
    top: int = 5,
    pick: int | str | None = None,
    timeout: float | None = None,
    bind: Mapping[str, str] | None = None,
    options: Mapping[str, object] | None = None,
    auto_bind: bool = False,
) -> Answer:
    """The `top` cheapest plans that end in one tuple with every goal type, or the reasons that there is none.

    `pick` gives just one plan, by rank or by id. `bind` maps `step.input` to a field and `options` maps
    `step.option` to a value; each applies to the plans that have that step. An open choice is no error here.
    """
    snapshot = current_snapshot(store)
    started = time.perf_counter()
    if top < 1 or (timeout is not None and not timeout > 0):
        raise InputError(f"--{'top' if top < 1 else 'timeout'} must be more than 0.")
    tick = clock(started + (timeout or math.inf))
    catalogue, names, subsumption = snapshot.catalogue, snapshot.names, Subsumption(snapshot.catalogue)
    request = read_request(catalogue, names, goal, source, sink, have, via, avoid)
    shared = Assembly(
        catalogue,
        names,
        subsumption,
        snapshot.store.parent,
        request,
        dict(bind or {}),
        _texts(options),
        auto_bind,
    )

    found: list[Checked] = []
    reasons: list[Reason] = []
    timed_out = False
    count, is_wanted = _wanted(top, pick)
    try:
        for checked in islice(find_plans(catalogue, subsumption, request, tick), count):
            found.append(checked)
            if pick is not None and is_wanted(len(found), checked):
                break
        if not found:
            reasons.extend(DeadEnd(catalogue, subsumption, names, request, tick).reasons())
    except OutOfTimeError:
        timed_out = not reasons
    ranked = [(rank, checked) for rank, checked in enumerate(found, 1) if is_wanted(rank, checked)]
    if found and not ranked and not timed_out:
        searched = (
            f"the first {count}"
            if len(found) == count
            else f"the {len(found)} that there {'is' if len(found) == 1 else 'are'}"
        )
        raise InputError(f"Plan {pick} is not among {searched} for this goal.")
    plans = _present([(rank, shared._replace(checked=checked)) for rank, checked in ranked])
    exhausted = not timed_out and len(found) < count and (pick is None or not found)
    return Answer(plans, tuple(reasons), exhausted, timed_out, time.perf_counter() - started)


def assemble(
    plan: Plan,
    *,
    bind: Mapping[str, str] | None = None,
    options: Mapping[str, object] | None = None,
    auto_bind: bool = False,
) -> "Flow":
    """The plan as an xLM flow, with its fields bound and every field that nothing needs pruned.

    The arguments add to those that it was planned with. An open choice raises ChoiceError, unless
    `auto_bind` takes the nearest field; the flow then records that it did.
    """
    from flowkb.kb.xlm.paths import rebase
    from flowkb.planner.assembly.to_flow import to_flow

    given = plan._assembly
    assembly = given._replace(bind=given.bind | dict(bind or {}), options=given.options | _texts(options))
    drafted = assembly.draft()
    if drafted.refused:
        raise next(iter(drafted.refused.values()))
    if drafted.wiring.open and not (auto_bind or given.auto_bind):
        raise ChoiceError(tuple(_choices(drafted)))

    def file_of(pe: PE) -> str:
        return rebase(pe.file or "", (given.root / given.catalogue.terms[pe.iri].source).parent, given.root)

    return replace(to_flow(drafted, plan.id, plan.cost, _now(), given.subsumption, file_of), folder=given.root)


def _texts(options: Mapping[str, object] | None) -> dict[str, str]:
    return {
        key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in (options or {}).items()
    }


def _now() -> str:
    """SOURCE_DATE_EPOCH stands in for the time, as reproducible builds expect."""
    fixed = os.environ.get("SOURCE_DATE_EPOCH", "")
    moment = datetime.fromtimestamp(int(fixed) if fixed.isdecimal() else time.time(), UTC)
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def _wanted(top: int, pick: int | str | None) -> tuple[int, Callable[[int, Checked], bool]]:
    """How many plans to search for, and which of them to give."""
    text = str(pick).strip().lower()
    if pick is None:
        return top, lambda _rank, _checked: True
    if text.isdecimal() and int(text) > 0:
        return int(text), lambda rank, _checked: rank == int(text)
    if len(text) == 8 and text.startswith("p"):
        return MOST_PLANS_TO_PICK_FROM, lambda _rank, checked: checked.id == text
    raise InputError(f"--pick takes a rank from 1, or a plan's id such as p3f9a2c1, not {pick!r}.")


def _present(ranked: list[tuple[int, Assembly]]) -> tuple[Plan, ...]:
    drafts = [assembly.draft() for _, assembly in ranked]
    for setting, error in drafts[0].refused.items() if drafts else ():
        if all(setting in drafted.refused for drafted in drafts):
            raise error
    plans = []
    for (rank, assembly), drafted in zip(ranked, drafts, strict=True):
        checked = assembly.checked
        assert checked
        applicable = assembly._replace(
            bind={key: value for key, value in assembly.bind.items() if ("bind", key) not in drafted.refused},
            options={key: value for key, value in assembly.options.items() if ("set", key) not in drafted.refused},
        )
        choices = () if assembly.auto_bind else tuple(_choices(drafted))
        plans.append(
            Plan(rank, checked.id, checked.cost, checked.proven, _steps(drafted, assembly), choices, applicable)
        )
    return tuple(plans)


def _choices(drafted: Draft) -> Iterator[Choice]:
    stages = {stage.id: stage for stage in drafted.stages}
    for socket, fields in drafted.wiring.open.items():
        yield Choice(socket.step, socket.label, tuple(field_name(field, stages[socket.step]) for field in fields))


def _steps(drafted: Draft, assembly: Assembly) -> tuple[Step, ...]:
    names, bound = assembly.names, drafted.wiring.bound
    undecided = {} if assembly.auto_bind else drafted.wiring.open
    users: dict[outline.Field, dict[str, None]] = defaultdict(dict)
    for socket, field in bound.items():
        for each in undecided.get(socket, [field]):
            users[each][socket.step] = None
    steps = []
    for stage in drafted.stages:
        pe, binding, port, _ = stage.use
        if stage.id == outline.GOAL or pe.iri == HAVE:
            continue
        arguments = ", ".join(names.type_title(binding[name]) for name in pe.variables if name in binding)
        upstream = (each.upstream[0] if each.id == outline.GOAL else each for each in stage.upstream)
        steps.append(
            Step(
                stage.id,
                pe.iri,
                "join" if stage.is_join else names.title(pe.iri) + (f"<{arguments}>" if arguments else ""),
                pe.cost,
                port.label if port and len(pe.ports) > 1 else None,
                tuple(each.id for each in upstream),
                {socket.label: None if socket in undecided else str(bound[socket]) for socket in stage.sockets},
                tuple(Field(f.label, names.type_title(f.type), tuple(users.get(f, ()))) for f in stage.adds),
                {o.label: drafted.options.get(outline.Socket(stage.id, o.label), o.default) for o in options_of(stage)},
            )
        )
    return tuple(steps)
