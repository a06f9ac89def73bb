"""What is true of the starts in any tree of branches. Each of these spares the relaxation many landmarks."""

from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise

from clingo import Backend

from flowkb.planner.clock import tick
from flowkb.planner.search.task import Action, Task

#: Each action with the atom that says that it is applied.
Applied = list[tuple[Action, int]]
#: The atom that says that a step is taken at least so many times.
Taken = Callable[[int, int], int]


def encode_joins(backend: Backend, task: Task, applied: Applied, taken: Taken) -> None:
    goal = (task.lasting or task.endings[0].needs)[0]
    _link(backend, task, applied, {}, goal)
    # Sharing a field links two starts only on the way to a key, so the links are followed again without the rest.
    towards_keys = _towards_keys(task, applied)
    starts = sorted({action.step for action, _ in applied if not action.needs})
    earlier = {step: backend.add_atom() for step in starts}
    for before, step in pairwise(starts):
        backend.add_rule([earlier[step]], [earlier[before]])
        backend.add_rule([earlier[step]], [taken(before, 1)])
    _link(backend, task, towards_keys, {step: [taken(step, 1), -earlier[step]] for step in starts}, None)


def _towards_keys(task: Task, applied: Applied) -> Applied:
    """The starts, the clearing steps, and what leads to those or to a key; with only the facts that do."""
    wanted = {fact for pair in task.keys for fact in pair}
    size = -1
    while size != len(wanted):
        tick()
        size = len(wanted)
        kept = [(a, atom) for a, atom in applied if not a.needs or a.clears or not wanted.isdisjoint(a.gives)]
        wanted.update(fact for action, _ in kept for fact in action.needs)
    return [(a._replace(gives=tuple(fact for fact in a.gives if fact in wanted)), atom) for a, atom in kept]


def _link(backend: Backend, task: Task, applied: Applied, roots: dict[int, list[int]], goal: int | None) -> None:
    """Every start is linked by shared facts and keys to the goal, or to a root step whose conditions hold."""
    rule = backend.add_rule
    offered: dict[int, int] = defaultdict(backend.add_atom)
    sought: dict[int, int] = defaultdict(backend.add_atom)
    links: dict[int, int] = defaultdict(backend.add_atom)
    if goal is not None:
        rule([sought[goal]], [])
    for step, conditions in roots.items():
        rule([links[step]], conditions)
    for action, atom in applied:
        tick()
        linked = links[action.step]
        for fact in action.gives:
            rule([linked], [atom, sought[fact]])
            rule([offered[fact]], [linked])
        for fact in action.needs:
            rule([linked], [atom, offered[fact]])
            rule([sought[fact]], [linked])
        if not action.needs:
            rule([], [atom, -linked])
    for one, other in task.keys:
        rule([sought[other]], [offered[one]])
        rule([sought[one]], [offered[other]])
