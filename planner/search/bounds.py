"""For each step, a cost below which no plan has it.

A plan that has a step also has a path of steps up to each of its inputs, and a path from it to the goal. The
steps of the two paths are all different, so their costs add up. Both are found by Dijkstra's algorithm, written
out because an action waits for all of its inputs, and because networkx is slow to import.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable

from flowkb.planner.search.task import Action, Task


def least_costs(task: Task, numbers: Iterable[int]) -> dict[int, int]:
    """The lower bound of each step, among these actions. Steps that no plan can have are left out."""
    actions = {number: task.actions[number] for number in numbers}
    up_to = _costs_up_to(task, actions)
    least: dict[int, int] = {}
    for number, onward in _costs_onward(task, actions, up_to).items():
        step = actions[number].step
        total = up_to[number] + onward
        if step not in least or total < least[step]:
            least[step] = total
    return least


def _costs_up_to(task: Task, actions: dict[int, Action]) -> dict[int, int]:
    """For each action that can be taken, its cost and that of the most expensive of its inputs (h-max)."""
    consumers: dict[int, list[int]] = defaultdict(list)
    unmet_count = {}
    heap = []
    for number, action in actions.items():
        needs = set(action.needs)
        unmet_count[number] = len(needs)
        for fact in needs:
            consumers[fact].append(number)
        if not needs:
            heap.append((task.costs[action.step], number))
    heapq.heapify(heap)

    up_to: dict[int, int] = {}
    while heap:
        cost, number = heapq.heappop(heap)
        up_to[number] = cost
        for fact in actions[number].gives:
            for consumer in consumers.pop(fact, ()):
                unmet_count[consumer] -= 1
                if not unmet_count[consumer]:
                    heapq.heappush(heap, (cost + task.costs[actions[consumer].step], consumer))
    return up_to


def _costs_onward(task: Task, actions: dict[int, Action], up_to: dict[int, int]) -> dict[int, int]:
    """For each action that can be taken and leads to the goal, the cost of the cheapest path of steps after it."""
    providers: dict[int, list[int]] = defaultdict(list)
    for number in up_to:
        for fact in actions[number].gives:
            providers[fact].append(number)

    # A path ends at a fact of the goal, or at a key. The other side of that join costs at least a start.
    cheapest_start = min((cost for number, cost in up_to.items() if not actions[number].needs), default=0)
    heap = []
    for ending in task.endings:
        for fact in ending.needs:
            heap.append((0, fact))
    for fact in task.key_facts():
        heap.append((cheapest_start, fact))
    heapq.heapify(heap)

    onward: dict[int, int] = {}
    while heap:
        cost, fact = heapq.heappop(heap)
        for number in providers.pop(fact, ()):
            if number not in onward:
                onward[number] = cost
                action = actions[number]
                for need in action.needs:
                    heapq.heappush(heap, (cost + task.costs[action.step], need))
    return onward
