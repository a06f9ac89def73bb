"""For each step, a cost below which no plan has it."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable

from flowkb.planner.search.task import Action, Task


def least_costs(task: Task, numbers: Iterable[int]) -> dict[int, float]:
    """The dearest chain of steps up to each step's inputs, plus the cheapest chain from it to the goal.

    A chain to the goal may cross a join, from a key to a start on the other side. The steps of the two
    chains are then all different, so their costs add up. Steps that no plan can have are left out.
    """
    actions = {number: task.actions[number] for number in numbers}
    providers: dict[int, list[int]] = defaultdict(list)
    for number, action in actions.items():
        for fact in action.gives:
            providers[fact].append(number)

    up_to = _costs_up_to(task, actions)
    other_side = min((cost for number, cost in up_to.items() if not actions[number].needs), default=0)
    ends = [(0, fact) for ending in task.endings for fact in ending.needs]
    ends += ((other_side, fact) for pair in task.keys for fact in pair)
    heapq.heapify(ends)
    least: dict[int, float] = defaultdict(lambda: math.inf)
    while ends:
        cost, fact = heapq.heappop(ends)
        for number in providers.pop(fact, ()):
            if (before := up_to.pop(number, None)) is not None:
                action = actions[number]
                least[action.step] = min(least[action.step], before + cost)
                for need in action.needs:
                    heapq.heappush(ends, (cost + task.costs[action.step], need))
    return dict(least)


def _costs_up_to(task: Task, actions: dict[int, Action]) -> dict[int, int]:
    """For each action that can be taken, its cost and that of the dearest of its inputs (h-max)."""
    consumers: dict[int, list[int]] = defaultdict(list)
    for number, action in actions.items():
        for fact in set(action.needs):
            consumers[fact].append(number)
    unmet = {number: len(set(action.needs)) for number, action in actions.items()}
    heap = sorted((task.costs[action.step], number) for number, action in actions.items() if not action.needs)
    up_to: dict[int, int] = {}
    while heap:
        cost, number = heapq.heappop(heap)
        up_to[number] = cost
        for fact in actions[number].gives:
            for consumer in consumers.pop(fact, ()):
                unmet[consumer] -= 1
                if not unmet[consumer]:
                    heapq.heappush(heap, (cost + task.costs[actions[consumer].step], consumer))
    return up_to
