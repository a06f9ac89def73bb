"""The cheapest multiset of steps that would do if every branch saw every other's fields.

This is an answer set program. It is built through clingo's backend, where an atom is a number and its negation
the negative. Written out, its core is:

    { taken(S, 1) }.                      % any step S may be taken,
    { taken(S, N) } :- taken(S, N - 1).   % and again, once a landmark or a plan mentions that
    applied(A) :- taken(S, 1), holds(F) for each fact F that the action A of S needs.
    holds(F) :- applied(A).               % for each fact that A gives
    ended :- holds(F) for each fact F that an ending needs.
    :- not ended.
    #minimize { cost(S) : taken(S, N) }.

Stable models are well founded, so no step can be justified by its own outputs.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import clingo

from flowkb.planner.clock import tick
from flowkb.planner.search.branch_constraints import encode_branches
from flowkb.planner.search.chains import contract_chains
from flowkb.planner.search.join_constraints import AppliedAction, encode_joins
from flowkb.planner.search.task import Task

#: How often the clock is looked at while clingo works.
_POLL_SECONDS = 0.02


class Relaxation:
    """The program for some of a task's actions. Constraints can be added to it between one answer and the next."""

    def __init__(self, task: Task, actions: Iterable[int], limit: float = math.inf, by_branches: bool = False) -> None:
        """No multiset that costs more than `limit` is offered. `by_branches` is nearer the truth, but far larger."""
        self._task = task
        self._actions = [task.actions[number] for number in actions]
        self._limit = limit
        self.by_branches = by_branches
        self.start_count = len({action.step for action in self._actions if not action.needs})
        #: For each step of a chain, all its steps. They share their atoms.
        self._chains: dict[int, list[int]] = {}
        if by_branches:
            # Every step is written out once for each branch, so it pays to have fewer.
            self._actions, self._chains = contract_chains(task, self._actions)
        # Equivalence preprocessing has given wrong answers in incremental solving (clasp issues 33 and 98).
        self._control = clingo.Control(["--opt-strategy=usc", "--models=0", "--eq=0"], message_limit=0)
        #: By step and count, the atom that says that the step is taken at least so many times.
        self._taken: dict[tuple[int, int], int] = {}
        with self._control.backend() as backend:
            self._encode(backend)

    def cheapest(self) -> dict[int, int] | None:
        """How often each step is taken in a cheapest multiset, or None once none is left within the limit."""
        best: dict[int, int] | None = None

        def keep(model: clingo.Model) -> None:
            # Each model is cheaper than the last. A step's higher counts come later, and replace its lower ones.
            nonlocal best
            if sum(model.cost) <= self._limit:
                best = {step: count for (step, count), atom in self._taken.items() if model.is_true(atom)}

        def stop_past_the_limit(lower_bound: Sequence[int]) -> None:
            # clingo is not told the limit, which would steer it: the order of ties must not depend on what is wanted.
            if sum(lower_bound) > self._limit:
                self._control.interrupt()

        # Solving in the background lets a time limit or Ctrl-C stop it.
        with self._control.solve(on_model=keep, on_unsat=stop_past_the_limit, async_=True) as solving:
            while not solving.wait(_POLL_SECONDS):
                tick()
        return best

    def require_one_of(self, landmark: Mapping[int, int]) -> None:
        """Rule out each multiset that has none of these steps as often as its count."""
        with self._control.backend() as backend:
            backend.add_rule([], [-self._taken_atom(backend, step, count) for step, count in landmark.items()])

    def forbid_all_of(self, steps: Mapping[int, int]) -> None:
        """Rule out this multiset, and any that holds it."""
        with self._control.backend() as backend:
            backend.add_rule([], [self._taken_atom(backend, step, count) for step, count in steps.items()])

    def _taken_atom(self, backend: clingo.Backend, step: int, count: int) -> int:
        """The atom `taken(step, count)`. The first time, its choice rule and its cost are added."""
        if (step, count) not in self._taken:
            body = []
            if count > 1:
                body.append(self._taken_atom(backend, step, count - 1))
            atom = backend.add_atom()
            backend.add_rule([atom], body, choice=True)
            chain = self._chains.get(step, [step])
            backend.add_minimize(0, [(atom, sum(self._task.costs[link] for link in chain))])
            for link in chain:
                self._taken[link, count] = atom
        return self._taken[step, count]

    def _encode(self, backend: clingo.Backend) -> None:
        task = self._task
        holds: dict[int, int] = defaultdict(backend.add_atom)
        applied = []
        for action in self._actions:
            tick()
            taken = self._taken_atom(backend, action.step, 1)
            inputs = [holds[fact] for fact in action.needs]
            atom = backend.add_atom()
            backend.add_rule([atom], [taken, *inputs])
            for fact in action.gives:
                backend.add_rule([holds[fact]], [atom])
            applied.append(AppliedAction(action, atom))

        ended = backend.add_atom()
        for ending in task.endings:
            backend.add_rule([ended], [holds[fact] for fact in ending.needs])
        backend.add_rule([], [-ended])

        if self.by_branches:
            encode_branches(backend, task, self._actions, partial(self._taken_atom, backend))
        elif self.start_count > 1:
            encode_joins(backend, task, applied, partial(self._taken_atom, backend))
        for position in range(task.mark_count):
            self._encode_mark(backend, applied, 1 << position)

    def _encode_mark(self, backend: clingo.Backend, applied: list[AppliedAction], mark: int) -> None:
        """Require that some field with the mark ends the plan or is a key."""
        task = self._task
        if any(ending.marks & mark for ending in task.endings):
            return

        marked: dict[int, int] = defaultdict(backend.add_atom)
        for action, atom in applied:
            tick()
            if action.marks & mark:
                marks_outputs = atom
            elif action.generates:
                # It takes no field, so it passes no mark on.
                continue
            else:
                marks_outputs = backend.add_atom()
                for fact in action.needs:
                    backend.add_rule([marks_outputs], [atom, marked[fact]])
            for fact in action.gives:
                backend.add_rule([marked[fact]], [marks_outputs])

        useful = task.key_facts()
        for ending in task.endings:
            useful.update(ending.needs)
        # These say how a branch began, and are not fields.
        useful.difference_update(task.lasting)
        backend.add_rule([], [-marked[fact] for fact in sorted(useful)])
