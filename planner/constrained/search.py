"""The plans for a goal with constraints, cheapest first.

Each number of steps has a solver of its own, which is made only when no cheaper plan can be left in another. As in the
plain search, no plan has all the steps of an earlier one.
"""

import heapq
import math
from collections import Counter
from collections.abc import Iterator

from flowkb.planner.constrained.solver import Bound, Facts, Sequences, StepNumber, StepSequence
from flowkb.planner.constrained.task import sequence_task
from flowkb.planner.constrained.trees import checked_plan
from flowkb.planner.found_plan import FoundPlan
from flowkb.planner.knowledge import Knowledge
from flowkb.planner.request import Request


def find_constrained_plans(knowledge: Knowledge, request: Request, ties_only: bool = False) -> Iterator[FoundPlan]:
    """Finished and checked plans, cheapest first. It raises OutOfTimeError when time is up.

    With `ties_only`, it gives just the first and those that cost the same.
    """
    task = sequence_task(knowledge, request)
    least_cost = math.inf
    for sequence in _Search(Facts(knowledge.catalogue, task), request).sequences():
        plan = checked_plan(knowledge, task, sequence)
        if ties_only and plan.cost > least_cost:
            return
        least_cost = min(least_cost, plan.cost)
        yield plan


def has_constrained_plan(knowledge: Knowledge, request: Request) -> bool:
    facts = Facts(knowledge.catalogue, sequence_task(knowledge, request))
    return next(_Search(facts, request).sequences(), None) is not None


class _Search:
    def __init__(self, facts: Facts, request: Request) -> None:
        self._facts = facts
        self._lengths = request.lengths
        self._fewest_steps = Bound(facts, "steps")
        self._solvers: dict[int, Sequences] = {}
        self._found: list[Counter[StepNumber]] = []

    def sequences(self) -> Iterator[StepSequence]:
        fewest = self._fewest_steps.least()
        if fewest is None:
            return
        surplus = self._least_surplus()
        # Each length, after the least that a further plan of that length can cost.
        queue = [(length * self._facts.least_cost + surplus, length) for length in self._lengths if length >= fewest]
        while queue:
            least_cost, length = heapq.heappop(queue)
            if self._found and length not in self._solvers and not self._may_have_more(length):
                continue
            sequence = self._solver(length).cheapest()
            if sequence is None:
                del self._solvers[length]
                continue
            heapq.heappush(queue, (sequence.cost, length))
            if sequence.cost == least_cost:
                yield sequence
                self._forbid_all_of(Counter(sequence.steps))

    def _least_surplus(self) -> int:
        if len(set(self._facts.costs.values())) < 2:
            return 0
        return Bound(self._facts, "surplus").least() or 0

    def _may_have_more(self, length: int) -> bool:
        fewest = self._fewest_steps.least()
        return fewest is not None and fewest <= length

    def _solver(self, length: int) -> Sequences:
        if length not in self._solvers:
            self._solvers[length] = Sequences(self._facts, length)
            for steps in self._found:
                self._solvers[length].forbid_all_of(steps)
        return self._solvers[length]

    def _forbid_all_of(self, steps: Counter[StepNumber]) -> None:
        self._found.append(steps)
        self._fewest_steps.forbid_all_of(steps)
        for solver in self._solvers.values():
            solver.forbid_all_of(steps)
