"""What spares the solver work: actions that no cheapest plan needs, and steps that every plan has."""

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

    goal_facts: list[int] = []
    for ending in task.endings:
        goal_facts += ending.needs
    linked = _Links(task, range(len(task.actions))).facts_linked_to(goal_facts)
    connected = []
    for number, action in enumerate(task.actions):
        if not linked.isdisjoint(action.needs + action.gives):
            connected.append(number)
    return connected


def is_only_plan(task: Task, numbers: Sequence[int], plan: Mapping[int, int]) -> bool:
    """Whether every plan of these actions is sure to hold this one, which is given as a count for each step."""
    if any(count > 1 for count in plan.values()):
        return False
    uncertain = plan.keys() - _certain_steps(task, numbers)
    if not uncertain:
        return True
    if not task.keys:
        return False
    # A table in the middle of the only chain of joins gives nothing that the goal needs, but is certain all the same.
    links = _Links(task, numbers)
    return all(links.is_bridge(step) for step in uncertain)


class _Links:
    """The graph in which an action links all its facts, and a key its two. The facts of a plan are all linked."""

    def __init__(self, task: Task, numbers: Iterable[int]) -> None:
        self._task = task
        self._touching: dict[int, list[int]] = defaultdict(list)
        for number in numbers:
            action = task.actions[number]
            for fact in action.needs + action.gives:
                self._touching[fact].append(number)
        self._partners: dict[int, list[int]] = defaultdict(list)
        for one, other in task.keys:
            self._partners[one].append(other)
            self._partners[other].append(one)

    def is_bridge(self, step: int) -> bool:
        """Whether the facts of every ending fall apart without this step."""
        for ending in self._task.endings:
            if self.facts_linked_to(ending.needs[:1], without_step=step).issuperset(ending.needs):
                return False
        return True

    def facts_linked_to(self, facts: Iterable[int], without_step: int | None = None) -> set[int]:
        """These facts, and all that a path of links leads to from them."""
        tick()
        # The walk is written out because networkx is slow to import.
        linked: set[int] = set()
        passed: set[int] = set()
        pending = list(facts)
        while pending:
            fact = pending.pop()
            if fact in linked:
                continue
            linked.add(fact)
            pending += self._partners.get(fact, ())
            for number in self._touching.get(fact, ()):
                action = self._task.actions[number]
                if action.step != without_step and number not in passed:
                    passed.add(number)
                    pending += action.needs + action.gives
        return linked


def _certain_steps(task: Task, numbers: Iterable[int]) -> set[int]:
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
