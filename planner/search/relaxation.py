"""The cheapest multiset of steps that would do if every branch saw every other's fields.

This is an answer set program, built through clingo's backend. Stable models are well founded, so no
step can be justified by its own outputs.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial

import clingo

from flowkb.planner.clock import tick
from flowkb.planner.search.join_constraints import encode_joins
from flowkb.planner.search.task import Task


class Relaxation:
    def __init__(self, task: Task, actions: Iterable[int]) -> None:
        self._task = task
        self._actions = [task.actions[number] for number in actions]
        # Equivalence preprocessing has given wrong answers in incremental solving (clasp issues 33 and 98).
        self._control = clingo.Control(["--opt-strategy=usc", "--models=0", "--eq=0"], message_limit=0)
        #: The atom that says that a step is taken at least so many times.
        self._taken: dict[tuple[int, int], int] = {}
        with self._control.backend() as backend:
            self._encode(backend)

    def cheapest(self) -> dict[int, int] | None:
        """How often each step is taken, or None if nothing is left."""
        best: dict[int, int] | None = None

        def keep(model: clingo.Model) -> None:
            nonlocal best
            best = {step: count for (step, count), atom in self._taken.items() if model.is_true(atom)}

        # Solving in the background lets a time limit or Ctrl-C stop it.
        with self._control.solve(on_model=keep, async_=True) as solving:
            while not solving.wait(0.02):
                tick()
        return best

    def require_one_of(self, landmark: Iterable[tuple[int, int]]) -> None:
        with self._control.backend() as backend:
            backend.add_rule([], [-self._atom(backend, step, count) for step, count in landmark])

    def forbid_all_of(self, steps: Mapping[int, int]) -> None:
        """Rule out this multiset, and any that holds it."""
        with self._control.backend() as backend:
            backend.add_rule([], [self._atom(backend, step, count) for step, count in steps.items()])

    def _atom(self, backend: clingo.Backend, step: int, count: int) -> int:
        if (step, count) not in self._taken:
            fewer = [self._atom(backend, step, count - 1)] if count > 1 else []
            atom = self._taken[step, count] = backend.add_atom()
            backend.add_rule([atom], fewer, choice=True)
            backend.add_minimize(0, [(atom, self._task.costs[step])])
        return self._taken[step, count]

    def _encode(self, backend: clingo.Backend) -> None:
        task, rule = self._task, backend.add_rule
        holds: dict[int, int] = defaultdict(backend.add_atom)
        applied = []
        for action in self._actions:
            tick()
            body = [self._atom(backend, action.step, 1), *[holds[fact] for fact in action.needs]]
            applied.append(backend.add_atom())
            rule(applied[-1:], body)
            for fact in action.gives:
                rule([holds[fact]], applied[-1:])
        ended = backend.add_atom()
        for ending in task.endings:
            rule([ended], [holds[fact] for fact in ending.needs])
        rule([], [-ended])
        if len({action.step for action in self._actions if not action.needs}) > 1:
            encode_joins(backend, task, list(zip(self._actions, applied, strict=True)), partial(self._atom, backend))
        for mark in range(task.mark_count):
            self._encode_mark(backend, applied, 1 << mark)

    def _encode_mark(self, backend: clingo.Backend, applied: list[int], mark: int) -> None:
        """Some field with the mark ends the plan or is a key."""
        task, rule = self._task, backend.add_rule
        if any(ending.marks & mark for ending in task.endings):
            return
        marked: dict[int, int] = defaultdict(backend.add_atom)
        for action, atom in zip(self._actions, applied, strict=True):
            tick()
            passes = atom
            if not action.marks & mark:
                passes = backend.add_atom()
                for fact in action.needs:
                    rule([passes], [atom, marked[fact]])
            for fact in action.gives:
                rule([marked[fact]], [passes])
        uses = {fact for group in (*(ending.needs for ending in task.endings), *task.keys) for fact in group}
        rule([], [-marked[fact] for fact in sorted(uses.difference(task.lasting))])
