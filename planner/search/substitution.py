"""Further plans at the same cost, by putting one step in another's place. This is far quicker than solving again."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from flowkb.planner.clock import tick
from flowkb.planner.search.task import JOIN, Route
from flowkb.planner.search.tuples import Tuples


class Substitutions:
    def __init__(self, tuples: Tuples, actions: Iterable[int]) -> None:
        self._tuples = tuples
        self._providers: dict[int, list[int]] = defaultdict(list)
        for number in actions:
            for fact in tuples.task.actions[number].gives:
                self._providers[fact].append(number)

    def of(self, route: Route) -> Iterator[Route]:
        """Each route that differs in one step, of equal cost, and still finishes."""
        tuples, task = self._tuples, self._tuples.task
        moves = [(at, move) for at, move in enumerate(route) if move != JOIN]
        given = twice = 0
        wanted = tuples.mask(fact for ending in task.endings[:1] for fact in ending.needs)
        for _, move in moves:
            twice |= given & tuples.gives[move.action]
            given |= tuples.gives[move.action]
            wanted |= tuples.needs[move.action]
        for at, move in reversed(moves):
            tick()
            old = task.actions[move.action]
            only_here = tuples.gives[move.action] & wanted & ~twice
            facts = [fact for fact in old.gives if only_here >> fact * tuples.width & 1][:1] or old.gives
            for number in dict.fromkeys(number for fact in facts for number in self._providers[fact]):
                new = task.actions[number]
                if only_here & ~tuples.gives[number] or tuples.needs[number] & ~given or new.step == old.step:
                    continue
                if task.costs[new.step] == task.costs[old.step] and bool(new.needs) == bool(old.needs):
                    changed = [*route[:at], move._replace(action=number), *route[at + 1 :]]
                    if tuples.is_plan(changed):
                        yield changed
