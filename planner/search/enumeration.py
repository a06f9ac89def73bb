"""Plans, cheapest first."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flowkb.planner.clock import OutOfTimeError, grant_grace, tick
from flowkb.planner.search.arrangement import Arranger, Shortfall
from flowkb.planner.search.bounds import least_costs
from flowkb.planner.search.layout import lay_out
from flowkb.planner.search.reduction import connected_actions, undominated_steps
from flowkb.planner.search.relaxation import Relaxation
from flowkb.planner.search.routes import trim
from flowkb.planner.search.substitution import Substitutions
from flowkb.planner.search.task import Route, Task
from flowkb.planner.search.tuples import Tuples

#: With fewer steps than this, the solver is given them all at once.
_FEW_STEPS = 250


class Found(NamedTuple):
    route: Route
    ending: int
    #: Whether no plan that is not yet given is cheaper.
    proven: bool


def enumerate_plans(task: Task) -> Iterator[Found]:
    """Every plan that holds no other, in order of cost, and in the same order on every run.

    If time runs out before the first is proven, any plan that is known is given before the error.
    """
    search = _Search(task)
    try:
        yield from (search.found(route, proven=True) for route in search.routes())
    except OutOfTimeError:
        if not search.given and (route := search.best_guess()):
            yield search.found(route, proven=False)
        raise


def has_plan(task: Task) -> bool:
    search = _Search(task)
    return search.any_plan(search.arranger.actions_of) is not None


class _Search:
    def __init__(self, task: Task) -> None:
        self._task = task
        self.tuples = Tuples(task)
        self._actions = connected_actions(task)
        self.arranger = Arranger(self.tuples, self._actions)
        self._some_plan: Route | None = None
        self.given: list[Counter[int]] = []
        starts = sum(not task.actions[number].needs for number in self._actions)
        special = any(task.actions[number].clears or task.actions[number].port for number in self._actions)
        #: Then the relaxation soon shows by itself if there is no plan.
        self._is_single_branch = starts == 1 and not special and not task.mark_count

    def any_plan(self, steps: Iterable[int]) -> Route | None:
        route = self.arranger.arrange(dict.fromkeys(steps, math.inf))
        return None if isinstance(route, Shortfall) else route

    def best_guess(self) -> Route | None:
        """Some plan with no needless step. It raises OutOfTimeError if even that takes more than a moment."""
        grant_grace()
        route = self._some_plan or self.any_plan(self.arranger.actions_of)
        return route and trim(self._task, route, self.tuples.is_plan)[0]

    def found(self, route: Route, proven: bool) -> Found:
        route = lay_out(self.tuples, route)
        ending = self.tuples.ending(self.tuples.result(route) or 0) if len(self._task.endings) > 1 else 0
        assert ending is not None
        return Found(route, ending, proven)

    def routes(self) -> Iterator[Route]:
        substitutions: Substitutions | None = None
        for solved in self._solved():
            self.given.append(self.arranger.steps_of(solved))
            yield solved
            substitutions = substitutions or Substitutions(self.tuples, self._actions)
            alike = [solved]
            for route in (changed for each in alike for changed in substitutions.of(each)):
                tick()
                steps = self.arranger.steps_of(route)
                # Every cheaper plan is given already, so a route that holds none of them has no needless step.
                if not any(earlier.keys() <= steps.keys() and earlier <= steps for earlier in self.given):
                    self.given.append(steps)
                    alike.append(route)
                    yield route

    def _solved(self) -> Iterator[Route]:
        """Again and again, a cheapest plan that holds none of those given.

        A large task is solved over the steps that cheap plans can have, and over more only when those
        plans run out. The first plan also does without dominated steps, which would only repeat it.
        """
        steps = list(self.arranger.actions_of)
        least = least_costs(self._task, self._actions) if len(steps) > _FEW_STEPS else dict.fromkeys(steps, 0)
        ordered = sorted(least, key=lambda step: (least[step], step))
        size = min(_FEW_STEPS // 4, len(ordered))
        while size:
            while size < len(ordered) and least[ordered[size]] == least[ordered[size - 1]]:
                size += 1
            limit = least[ordered[size]] if size < len(ordered) else math.inf
            chosen = sorted(ordered[:size])
            if not self.given:
                undominated = undominated_steps(self.tuples, self.arranger.actions_of, chosen)
                if route := next(self._solutions(undominated, limit), None):
                    yield route
            if self.given:
                yield from self._solutions(chosen, limit)
            size = min(size * 3 // 2 + 1, len(ordered)) if size < len(ordered) else 0

    def _solutions(self, steps: list[int], limit: float) -> Iterator[Route]:
        """The same from these steps alone, while no plan with any other step could be cheaper."""
        actions = [number for step in steps for number in self.arranger.actions_of[step]]
        if not self._is_single_branch:
            if (some_plan := self.any_plan(steps)) is None:
                return
            self._some_plan = self._some_plan or some_plan
        relaxation = Relaxation(self._task, actions)
        allowed, forbidden = set(steps), 0
        while True:
            for earlier in self.given[forbidden:]:
                if allowed.issuperset(earlier):
                    relaxation.forbid_all_of(earlier)
            forbidden = len(self.given)
            tick()
            cheapest = relaxation.cheapest()
            if cheapest is None or sum(self._task.costs[step] * count for step, count in cheapest.items()) > limit:
                return
            route = self.arranger.arrange(cheapest)
            if isinstance(route, Shortfall):
                for landmark in self.arranger.landmarks(cheapest, route, steps):
                    relaxation.require_one_of(landmark)
            else:
                yield route
