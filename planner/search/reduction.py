"""Making a task smaller without changing its cheapest plan."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from flowkb.planner.clock import tick
from flowkb.planner.search.task import Task
from flowkb.planner.search.tuples import Tuples


def connected_actions(task: Task) -> list[int]:
    """The actions that are linked to the goal by any chain of shared facts and keys. No plan has another."""
    if not task.keys:
        return list(range(len(task.actions)))
    touching: dict[int, list[int]] = defaultdict(list)
    for number, action in enumerate(task.actions):
        for fact in (*action.needs, *action.gives):
            touching[fact].append(number)
    partners: dict[int, list[int]] = defaultdict(list)
    for one, other in task.keys:
        partners[one].append(other)
        partners[other].append(one)
    found: set[int] = set()
    pending = [fact for ending in task.endings for fact in ending.needs]
    while pending:
        fact = pending.pop()
        pending += partners.pop(fact, ())
        for number in touching.pop(fact, ()):
            if number not in found:
                found.add(number)
                pending += (*task.actions[number].needs, *task.actions[number].gives)
    return sorted(found)


def undominated_steps(tuples: Tuples, actions_of: Mapping[int, list[int]], steps: Iterable[int]) -> list[int]:
    """The steps, less each that another can replace in any plan at no greater cost."""
    task, needs, gives = tuples.task, tuples.needs, tuples.gives

    def replaces(one: int, other: int) -> bool:
        better, worse = task.actions[one], task.actions[other]
        if gives[other] & ~gives[one] or needs[one] & ~needs[other] or better.port or worse.marks & ~better.marks:
            return False
        # With --via, a step that drops an input may drop a mark with it.
        same_inputs = needs[one] == needs[other] if task.mark_count else bool(needs[one]) == bool(needs[other])
        return same_inputs and better.clears == worse.clears and task.costs[better.step] <= task.costs[worse.step]

    def promise(step: int) -> tuple[int, int, int]:
        first = actions_of[step][0]
        return task.costs[step], -gives[first].bit_count(), needs[first].bit_count()

    kept: list[int] = []
    givers: dict[int, list[int]] = defaultdict(list)
    for step in sorted(steps, key=promise):
        tick()
        for number in actions_of[step]:
            rivals = min((givers[fact] for fact in task.actions[number].gives), key=len, default=[])
            if not any(replaces(rival, number) for rival in rivals):
                break
        else:
            continue
        kept.append(step)
        for number in actions_of[step]:
            for fact in task.actions[number].gives:
                givers[fact].append(number)
    return sorted(kept)
