"""Arranging a multiset of steps as a tree of branches, or showing what it lacks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from flowkb.planner.search.reach import Reach
from flowkb.planner.search.routes import trim
from flowkb.planner.search.task import JOIN, Route
from flowkb.planner.search.tuples import Tuples


class Shortfall(NamedTuple):
    """Why a multiset is no plan: not even with only these steps limited and these PEs held to one port."""

    scarce: dict[int, int]
    watched: set[int]


class Arranger:
    def __init__(self, tuples: Tuples, actions: Iterable[int]) -> None:
        self._tuples = tuples
        self._task = tuples.task
        self.actions_of: dict[int, list[int]] = defaultdict(list)
        for number in actions:
            self.actions_of[self._task.actions[number].step].append(number)

    def steps_of(self, route: Route) -> Counter[int]:
        return Counter(self._task.actions[move.action].step for move in route if move != JOIN)

    def arrange(self, stock: Mapping[int, float]) -> Route | Shortfall:
        """A route that takes no step more often than it is in stock.

        Limits are imposed only once a route breaks them, since each one slows the search.
        """
        scarce: dict[int, int] = {}
        watched: set[int] = set()
        while state := self._reach(scarce, watched).add(self._actions(stock)):
            route = state.route()
            if any(count > stock[step] for step, count in self.steps_of(route).items()) or self._tuples.port_clashes(
                route
            ):
                route, _ = trim(self._task, route, self._tuples.finishes)
            overused = {step: int(stock[step]) for step, count in self.steps_of(route).items() if count > stock[step]}
            clashes = self._tuples.port_clashes(route)
            if not overused and not clashes:
                return route
            if overused.keys() <= scarce.keys() and clashes <= watched:
                return state.route()
            scarce |= overused
            watched |= clashes
        return Shortfall(scarce, watched)

    def landmarks(
        self, stock: Mapping[int, int], shortfall: Shortfall, steps: list[int]
    ) -> Iterator[list[tuple[int, int]]]:
        """Sets of these steps, each with a count, such that every plan takes one of a set at least that often.

        The stock is grown for as long as it holds no plan, and what is left is a landmark. Growing it from
        the sources' end and from the goal's end gives two.
        """
        scarce, watched = shortfall
        for step in list(scarce):
            fewer = {other: count for other, count in scarce.items() if other != step}
            if not self._reach(fewer, watched).add(self._actions(stock)):
                scarce = fewer
        for order in (steps, steps[::-1]):
            reach = self._reach(scarce, watched)
            reach.add(self._actions(stock))
            missing = [(step, 1) for step in order if step not in stock and reach.add(self.actions_of[step])]
            yield [*((step, count + 1) for step, count in scarce.items()), *missing]

    def _reach(self, scarce: Mapping[int, int], watched: set[int]) -> Reach:
        return Reach(self._tuples, scarce, watched)

    def _actions(self, steps: Iterable[int]) -> list[int]:
        return [number for step in sorted(steps) for number in self.actions_of[step]]
