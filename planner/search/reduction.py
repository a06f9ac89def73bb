"""Making a task smaller without changing its cheapest plan."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from flowkb.planner.clock import tick
from flowkb.planner.search.task import Action, Task, givers_by_fact
from flowkb.planner.search.tuples import Tuples


def connected_actions(task: Task) -> list[int]:
    """The actions that are linked to the goal by any path of shared facts and keys. No plan has another."""
    # Grounding keeps only what leads to the goal or to a key.
    if not task.keys:
        return list(range(len(task.actions)))

    touching: dict[int, list[int]] = defaultdict(list)
    for number, action in enumerate(task.actions):
        for fact in action.needs + action.gives:
            touching[fact].append(number)
    partners: dict[int, list[int]] = defaultdict(list)
    for one, other in task.keys:
        partners[one].append(other)
        partners[other].append(one)

    # The walk is written out because networkx is slow to import.
    connected: set[int] = set()
    pending_facts: list[int] = []
    for ending in task.endings:
        pending_facts += ending.needs
    while pending_facts:
        fact = pending_facts.pop()
        pending_facts += partners.pop(fact, ())
        for number in touching.pop(fact, ()):
            if number not in connected:
                connected.add(number)
                action = task.actions[number]
                pending_facts += action.needs + action.gives
    return sorted(connected)


def certain_steps(task: Task, numbers: Iterable[int]) -> set[int]:
    """Steps that every plan has, since each alone gives a fact that the goal or another of them needs."""
    givers = givers_by_fact(task.actions[number] for number in numbers)
    certain = set()
    pending = _common_needs(task.endings)
    while pending:
        actions = givers.pop(pending.pop(), [])
        if len({action.step for action in actions}) == 1:
            certain.add(actions[0].step)
            pending |= _common_needs(actions)
    return certain


def _common_needs(actions: Sequence[Action]) -> set[int]:
    return set(actions[0].needs).intersection(*(action.needs for action in actions))


def undominated_steps(tuples: Tuples, actions_of: Mapping[int, list[int]], steps: Iterable[int]) -> list[int]:
    """The steps, less each that is *dominated*: another can replace it in any plan, at no greater cost."""
    task = tuples.task
    kept: list[int] = []
    #: For each fact, the actions of kept steps that give it.
    providers: dict[int, list[int]] = defaultdict(list)

    def best_first(step: int) -> tuple[int, int, int]:
        first = actions_of[step][0]
        return task.costs[step], -tuples.gives[first].bit_count(), tuples.needs[first].bit_count()

    def is_dominated(number: int) -> bool:
        # A replacement gives every fact that this action does, so it is among the providers of the rarest.
        rivals = min((providers[fact] for fact in task.actions[number].gives), key=len, default=[])
        return any(_can_replace(tuples, rival, number) for rival in rivals)

    for step in sorted(steps, key=best_first):
        tick()
        if all(map(is_dominated, actions_of[step])):
            continue
        kept.append(step)
        for number in actions_of[step]:
            for fact in task.actions[number].gives:
                providers[fact].append(number)
    return sorted(kept)


def _can_replace(tuples: Tuples, new_number: int, old_number: int) -> bool:
    """Whether the new action can take the place of the old one in any plan, at no greater cost."""
    if tuples.gives[old_number] & ~tuples.gives[new_number]:
        return False
    new_needs = tuples.needs[new_number]
    old_needs = tuples.needs[old_number]
    if new_needs & ~old_needs:
        return False
    # A start can take only the place of a start.
    if old_needs and not new_needs:
        return False

    task = tuples.task
    # With --via, a step that drops an input may drop a mark with it.
    if task.mark_count and new_needs != old_needs:
        return False
    new = task.actions[new_number]
    old = task.actions[old_number]
    if new.port or old.marks & ~new.marks or new.clears != old.clears:
        return False
    return task.costs[new.step] <= task.costs[old.step]
