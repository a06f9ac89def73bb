"""The reasons that a goal with constraints has no plan: which of them are in the way."""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from flowkb.kb.errors import listing
from flowkb.planner.clock import within
from flowkb.planner.constrained.search import has_constrained_plan
from flowkb.planner.constraints import PERMISSIONS, Constraint
from flowkb.planner.dead_ends.diagnosis import DeadEnd
from flowkb.planner.knowledge import Knowledge
from flowkb.planner.plain_plans import search_plans
from flowkb.planner.reason import Reason
from flowkb.planner.request import Request

#: The time for each search with some of the constraints, unless the catalogue is so large that all take longer.
_LEAST_SECONDS = 1.0
_LENGTHS = ("min_steps", "max_steps")


class _Flag(NamedTuple):
    text: str
    #: The field of the request that it adds to, and what it adds.
    field: str
    value: str | Constraint


def conflict_reasons(knowledge: Knowledge, request: Request) -> Iterator[Reason]:
    """First that there is no plan, then some flags that no plan satisfies together, and each that blocks it alone."""
    yield Reason("constraint", f"No plan of {_lengths_text(request)} satisfies all the constraints.")
    flags = _flags(knowledge, request)

    started = time.perf_counter()
    if not has_constrained_plan(knowledge, _with_only(request, [])):
        yield from _reasons_without_constraints(knowledge, _with_only(request, []))
        return
    seconds = max(_LEAST_SECONDS, 4 * (time.perf_counter() - started))
    answers: dict[frozenset[_Flag], bool | None] = {frozenset(flags): False, frozenset(): True}

    def has_plan(kept: list[_Flag]) -> bool:
        """Whether one is found soon. Showing that there is none can take far longer, and is needed many times."""
        if frozenset(kept) not in answers:
            answers[frozenset(kept)] = within(
                seconds, lambda: has_constrained_plan(knowledge, _with_only(request, kept))
            )
        return bool(answers[frozenset(kept)])

    conflict = _smallest_conflict(flags, has_plan)
    no_plan = "No plan satisfies" if answers.get(frozenset(conflict)) is False else "No plan was found that satisfies"
    together = " together" if len(conflict) > 1 else ""
    yield Reason("constraint", f"{no_plan} {listing([flag.text for flag in conflict], most=100)}{together}.")
    # A flag outside the conflict cannot be the only one in the way.
    for flag in conflict:
        if has_plan([other for other in flags if other != flag]):
            yield Reason("constraint", f"Without {flag.text} there is a plan.")


def _smallest_conflict(flags: list[_Flag], has_plan: Callable[[list[_Flag]], bool]) -> list[_Flag]:
    """Some of the flags that leave no plan, though any fewer of them do. All together leave none.

    Each round finds by bisection the shortest start of the list that completes the conflict. Its last flag is in it.
    """
    conflict: list[_Flag] = []
    while flags and (not conflict or has_plan(conflict)):
        rest = flags
        last = bisect_left(range(len(rest) - 1), True, key=lambda place: not has_plan(conflict + rest[: place + 1]))
        conflict.insert(0, flags[last])
        flags = flags[:last]
    return conflict


def _reasons_without_constraints(knowledge: Knowledge, request: Request) -> Iterator[Reason]:
    """Why there is no plan even with no constraint but the number of steps."""
    have = []
    for given in request.have:
        have += [given._replace(alternatives=(alternative,)) for alternative in given.alternatives]
    plain = request._replace(constraints=(), have=tuple(have))
    if plain.goal and next(search_plans(knowledge, plain), None) is None:
        yield from DeadEnd(knowledge, plain).reasons()
    else:
        yield Reason(
            "constraint", "There is no plan without the constraints either. --min-steps and --max-steps set the length."
        )


def _lengths_text(request: Request) -> str:
    lengths = request.lengths
    most = f"{lengths[-1]} step" if lengths[-1] == 1 else f"{lengths[-1]} steps"
    return f"{lengths[0]} to {most}" if lengths[0] > 1 else f"up to {most}"


def _flags(knowledge: Knowledge, request: Request) -> list[_Flag]:
    title = knowledge.names.title
    flags = [_Flag(f"--via {title(name)}", "via", name) for name in request.via]
    flags += [_Flag(f"--avoid {title(name)}", "avoid", name) for name in request.avoid]
    for constraint in request.constraints:
        if constraint.kind not in (*PERMISSIONS, *_LENGTHS):
            flags.append(_Flag(constraint.as_flag(title), "constraints", constraint))
    return flags


def _with_only(request: Request, flags: list[_Flag]) -> Request:
    fields: dict[str, list[Any]] = {"via": [], "avoid": [], "constraints": []}
    fields["constraints"] += [kept for kept in request.constraints if kept.kind in (*PERMISSIONS, *_LENGTHS)]
    for flag in flags:
        fields[flag.field].append(flag.value)
    return request._replace(
        via=tuple(fields["via"]), avoid=tuple(fields["avoid"]), constraints=tuple(fields["constraints"])
    )
