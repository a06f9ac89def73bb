"""For each step, a cost below which no plan has it, where most of a plan's cost is in joining many starts.

The steps of a task are of two kinds. The *core* is the starts, the steps that clear or have ports, and all that
leads to one of those or to a key. The others only *finish*: they could all be taken after the last join. So a plan is

- a *derivation*: finishing steps that make the goal from *terminals*, which are facts that the core gives, and
- a connected set of core steps that gives the terminals, which costs no less than their Steiner tree.

For the goal `terrain, rider`, one derivation is `classify`, with the terminals `position` and `rider`. Its tree is
`stations` and `trips`.

Derivations are grown back from the goal, those with the lowest bound first. Among tables the bound is exact, so the
first steps that it gives are just those of the cheapest plans.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import count
from typing import NamedTuple

from flowkb.planner.clock import tick
from flowkb.planner.search.steiner_trees import SteinerTrees, Terminals
from flowkb.planner.search.task import Action, Shortlist, Task, givers_by_fact

#: The work that is spent for each core step, where a derivation is one unit. With many terminals it would have no end.
_WORK_PER_STEP = 200
#: The solver is quick on a list of fewer steps than this.
_SHORT = 100


class _Derivation(NamedTuple):
    """A derivation, which is complete once no fact is open."""

    #: The facts that it has yet to provide.
    open_facts: tuple[int, ...]
    steps: frozenset[int] = frozenset()
    cost: int = 0
    terminals: Terminals = ()
    #: For each fact that it provides, those that the fact is made from. A terminal has none.
    made_from: Mapping[int, tuple[int, ...]] = {}

    def made_with(self, fact: int) -> set[int]:
        """The fact, and all that are being made from it. It cannot be made from one of those in turn."""
        found = {fact}
        pending = [fact]
        while pending:
            earlier = pending.pop()
            for later, needs in self.made_from.items():
                if earlier in needs and later not in found:
                    found.add(later)
                    pending.append(later)
        return found


class _Level(NamedTuple):
    """The steps that have one bound."""

    bound: float
    steps: set[int]
    next_bound: float


def tree_shortlists(task: Task, actions: list[Action]) -> Iterator[Shortlist]:
    """Ever more of these actions' steps, until that is too much work. The task must have no marks.

    The solver starts afresh on each list. So a level ends one only if it has grown by a tenth, but none that is
    long is more than twice the last.
    """
    shortlist: list[int] = []
    given_size = 0
    for level in _levels(task, actions):
        for step in sorted(level.steps.difference(shortlist)):
            if len(shortlist) >= max(_SHORT, 2 * given_size):
                # Where hundreds of plans tie, part of a level often has all that are wanted.
                yield Shortlist(sorted(shortlist), level.bound)
                given_size = len(shortlist)
            shortlist.append(step)
        if len(shortlist) > given_size * 1.1 or level.next_bound == math.inf:
            yield Shortlist(sorted(shortlist), level.next_bound)
            given_size = len(shortlist)


def _levels(task: Task, actions: list[Action]) -> Iterator[_Level]:
    """The steps by their bounds, lowest first. A step may come again with a higher one."""
    core_steps = _core_steps(task, actions)
    trees = SteinerTrees(task, [action for action in actions if action.step in core_steps])
    derivations = _Derivations(task, [action for action in actions if action.step not in core_steps], trees)

    waiting: dict[float, set[int]] = defaultdict(set)
    while (bound := min([derivations.bound, *waiting])) < math.inf:
        while derivations.bound <= bound:
            if derivations.work + trees.work > _WORK_PER_STEP * len(core_steps):
                return
            if complete := derivations.advance():
                waiting[bound] |= complete.steps
                for cost, steps in trees.steps_by_cost(complete.terminals):
                    waiting[complete.cost + cost].update(steps)
        level = waiting.pop(bound, set())
        yield _Level(bound, level, min([derivations.bound, *waiting]))


def _core_steps(task: Task, actions: list[Action]) -> set[int]:
    """The steps that a plan may have to take before its last join."""
    givers = givers_by_fact(actions)
    needs_of: dict[int, list[int]] = defaultdict(list)
    pending = []
    for action in actions:
        needs_of[action.step] += action.needs
        if not action.needs or action.clears or action.port:
            pending.append(action)
    for fact in task.key_facts():
        pending += givers.pop(fact, ())

    core = set()
    while pending:
        step = pending.pop().step
        core.add(step)
        for fact in needs_of.pop(step, ()):
            pending += givers.pop(fact, ())
    return core


class _Derivations:
    """A best-first search for derivations. The bound of one is the cost of its steps and its terminals so far."""

    def __init__(self, task: Task, finishing: list[Action], trees: SteinerTrees) -> None:
        self._costs = task.costs
        self._trees = trees
        self._givers = givers_by_fact(finishing)

        self._heap: list[tuple[float, int, _Derivation]] = []
        self._arrivals = count()
        for ending in task.endings:
            self._push(0, _Derivation(ending.needs))
        #: How many derivations have been looked at.
        self.work = 0

    @property
    def bound(self) -> float:
        """The lowest bound of any derivation that is still to come."""
        return self._heap[0][0] if self._heap else math.inf

    def advance(self) -> _Derivation | None:
        """Take the derivation with the lowest bound one fact further, or give it if it is complete."""
        tick()
        self.work += 1
        bound, _, derivation = heapq.heappop(self._heap)
        # A tree is costly to find, so a new terminal is counted only once its derivation has come this far.
        with_tree = derivation.cost + self._trees.least_cost(derivation.terminals)
        if with_tree > bound:
            self._push(with_tree, derivation)
            return None
        if not derivation.open_facts:
            return derivation
        for longer in self._ways_to_provide(derivation):
            self._push(bound + longer.cost - derivation.cost, longer)
        return None

    def _push(self, bound: float, derivation: _Derivation) -> None:
        if bound < math.inf:
            heapq.heappush(self._heap, (bound, next(self._arrivals), derivation))

    def _ways_to_provide(self, derivation: _Derivation) -> Iterator[_Derivation]:
        """The derivation with one more open fact provided, in each way."""
        open_facts, steps, cost, terminals, made_from = derivation
        # The fact with the fewest ways goes first. It brings in a terminal soonest, and most of a bound is their tree.
        fact = min(reversed(open_facts), key=lambda fact: len(self._givers.get(fact, ())))
        rest = tuple(other for other in open_facts if other != fact)
        if fact in self._trees.givers:
            yield _Derivation(rest, steps, cost, self._trees.with_terminal(terminals, fact), {**made_from, fact: ()})

        later_facts = derivation.made_with(fact)
        for action in self._givers.get(fact, ()):
            if later_facts.isdisjoint(action.needs):
                still_open = (*rest, *(need for need in action.needs if need not in made_from))
                new_cost = cost if action.step in steps else cost + self._costs[action.step]
                new_made_from = {**made_from, fact: action.needs}
                yield _Derivation(still_open, steps | {action.step}, new_cost, terminals, new_made_from)
