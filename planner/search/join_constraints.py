"""What is true of the starts in any tree of branches. Each of these spares the relaxation many landmarks.

The relaxation pretends that all branches share one tuple, so by itself it would offer sources that nothing can
join. Two steps are *linked* if one gives a fact that the other needs, or if they are on the two sides of a key.
In any plan, a path of links leads from every start to the goal, and from every start to every other.
"""

from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from clingo import Backend

from flowkb.planner.clock import tick
from flowkb.planner.search.task import Action, Task


class AppliedAction(NamedTuple):
    """An action, and the atom which says that its step is taken and its needs hold."""

    action: Action
    atom: int


#: For a step and a count, the atom that says that the step is taken at least so many times.
TakenAtom = Callable[[int, int], int]


def encode_joins(backend: Backend, task: Task, applied: list[AppliedAction], taken: TakenAtom) -> None:
    """Require that the starts which are taken are linked to the goal, and to each other."""
    goal_fact = (task.lasting or task.endings[0].needs)[0]
    to_goal = _Links(backend)
    to_goal.begin_at_fact(goal_fact)
    to_goal.require_of_all_starts(task, applied)

    # Sharing a field links two starts only on the way to a key, so the links are followed again without the rest.
    towards_keys = _towards_keys(task, applied)
    to_first_start = _Links(backend)
    for step, conditions in _first_start_conditions(backend, applied, taken).items():
        to_first_start.begin_at_step(step, conditions)
    to_first_start.require_of_all_starts(task, towards_keys)


def _first_start_conditions(backend: Backend, applied: list[AppliedAction], taken: TakenAtom) -> dict[int, list[int]]:
    """For each start, the conditions under which it is taken and no start with a lower number is."""
    starts = sorted({action.step for action, _ in applied if not action.needs})
    has_earlier = {step: backend.add_atom() for step in starts}
    for previous, step in pairwise(starts):
        backend.add_rule([has_earlier[step]], [has_earlier[previous]])
        backend.add_rule([has_earlier[step]], [taken(previous, 1)])
    return {step: [taken(step, 1), -has_earlier[step]] for step in starts}


def _towards_keys(task: Task, applied: list[AppliedAction]) -> list[AppliedAction]:
    """The starts, the clearing steps, and what leads to those or to a key; each giving only the facts that do."""
    wanted = task.key_facts()

    def is_on_the_way(action: Action) -> bool:
        return not action.needs or action.clears or not wanted.isdisjoint(action.gives)

    size_before = -1
    while size_before != len(wanted):
        tick()
        size_before = len(wanted)
        for action, _ in applied:
            if is_on_the_way(action):
                wanted.update(action.needs)

    kept = []
    for action, atom in applied:
        if is_on_the_way(action):
            gives = tuple(fact for fact in action.gives if fact in wanted)
            kept.append(AppliedAction(action._replace(gives=gives), atom))
    return kept


class _Links:
    """The rules that follow links from some beginning. Each table has an atom for a step or a fact."""

    def __init__(self, backend: Backend) -> None:
        self._rule = backend.add_rule
        #: A path of links leads to the step.
        self._linked: dict[int, int] = defaultdict(backend.add_atom)
        #: A linked step gives the fact, so one that needs it is linked too.
        self._offered: dict[int, int] = defaultdict(backend.add_atom)
        #: A linked step needs the fact or could be joined on it, so one that gives it is linked too.
        self._sought: dict[int, int] = defaultdict(backend.add_atom)

    def begin_at_fact(self, fact: int) -> None:
        self._rule([self._sought[fact]], [])

    def begin_at_step(self, step: int, conditions: list[int]) -> None:
        self._rule([self._linked[step]], conditions)

    def require_of_all_starts(self, task: Task, applied: list[AppliedAction]) -> None:
        """Follow the links through these actions and the task's keys, and rule out a start that they miss."""
        rule = self._rule
        for action, atom in applied:
            tick()
            linked = self._linked[action.step]
            for fact in action.gives:
                rule([linked], [atom, self._sought[fact]])
                rule([self._offered[fact]], [linked])
            for fact in action.needs:
                rule([linked], [atom, self._offered[fact]])
                rule([self._sought[fact]], [linked])
            if not action.needs:
                rule([], [atom, -linked])
        for one, other in task.keys:
            rule([self._sought[other]], [self._offered[one]])
            rule([self._sought[one]], [self._offered[other]])
