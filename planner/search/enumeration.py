"""Plans, cheapest first: the search's main loop.

Three loops lie one inside the other.

1. `_solutions` has the relaxation offer multisets of some steps, until one can be arranged.
2. `_solved_routes` gives it the most promising steps first, and more when their plans run out.
3. `routes` follows each solved plan with those that differ from it by steps of equal cost.
"""

import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from flowkb.planner.clock import OutOfTimeError, grant_grace, tick
from flowkb.planner.search.arrangement import Arranger, Shortfall
from flowkb.planner.search.bounds import least_costs
from flowkb.planner.search.layout import lay_out
from flowkb.planner.search.reduction import connected_actions, is_only_plan, undominated_steps
from flowkb.planner.search.relaxation import Relaxation
from flowkb.planner.search.routes import trim
from flowkb.planner.search.substitution import Substitutions
from flowkb.planner.search.task import Route, Shortlist, Task
from flowkb.planner.search.tree_bounds import tree_shortlists
from flowkb.planner.search.tuples import Tuples

#: With no more steps than this, the solver is given them all at once. Otherwise it begins with a quarter as many.
#: More starts than that quarter are bounded by Steiner trees.
_FEW_STEPS = 250
#: With no more starts than this, offers that cannot be arranged lead to a program that has each branch.
_FEW_STARTS = 12
#: That takes this many such offers.
_MANY_SHORTFALLS = 4
#: It takes ten times as many before the first plan, or with no more steps than this.
_VERY_FEW_STEPS = 40


class FoundRoute(NamedTuple):
    """A plan, as the search gives it."""

    route: Route
    #: The position in `Task.endings` of the ending that it meets.
    ending: int
    #: Whether no plan that is not yet given is cheaper.
    proven: bool


def enumerate_plans(task: Task, ties_only: bool = False) -> Iterator[FoundRoute]:
    """Every plan that holds no other, in order of cost, and in the same order on every run.

    With `ties_only`, nothing that costs more than the first is looked for.
    If time runs out before the first is proven, any plan that is known is given before the error.
    """
    search = _Search(task)
    try:
        for route in search.routes(ties_only):
            yield search.finish(route, proven=True)
    except OutOfTimeError:
        if not search.given:
            guess = search.best_guess()
            if guess:
                yield search.finish(guess, proven=False)
        raise


def has_plan(task: Task) -> bool:
    """Whether the task has any plan, at whatever cost. It takes no solver."""
    search = _Search(task)
    return search.any_plan(search.steps) is not None


class _Search:
    """The state of one enumeration."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._tuples = Tuples(task)
        self._actions = connected_actions(task)
        self._arranger = Arranger(self._tuples, self._actions)
        #: Every step that a plan might have.
        self.steps = list(self._arranger.actions_of)
        #: The steps of each plan that was given so far.
        self.given: list[Counter[int]] = []
        #: A plan of any cost that was found on the way, in case time runs out.
        self._fallback: Route | None = None
        #: No plan that costs more is wanted.
        self._ceiling = math.inf
        self._is_single_branch = _is_single_branch(task, self._actions)

    def any_plan(self, steps: Iterable[int]) -> Route | None:
        """Some route that takes only these steps, each as often as it likes."""
        route = self._arranger.arrange(dict.fromkeys(steps, math.inf))
        return None if isinstance(route, Shortfall) else route

    def best_guess(self) -> Route | None:
        """Some plan with no needless step. It raises OutOfTimeError if even that takes more than a moment."""
        grant_grace()
        route = self._fallback or self.any_plan(self.steps)
        if route is None:
            return None
        return trim(self._task, route, self._tuples.is_plan).route

    def finish(self, route: Route, proven: bool) -> FoundRoute:
        """Lay the route out, and find its ending."""
        route = lay_out(self._tuples, route)
        if len(self._task.endings) == 1:
            return FoundRoute(route, 0, proven)
        ending = self._tuples.ending(self._tuples.result(route) or 0)
        assert ending is not None
        return FoundRoute(route, ending, proven)

    def routes(self, ties_only: bool) -> Iterator[Route]:
        """A route for each plan, cheapest first."""
        substitutions = None
        for solved in self._solved_routes():
            self.given.append(self._arranger.steps_of(solved))
            if ties_only:
                self._ceiling = self._cost(self.given[0])
            yield solved
            # The index is built only now, since many callers want just the first plan.
            if substitutions is None:
                if is_only_plan(self._task, self._actions, self.given[0]):
                    return
                substitutions = Substitutions(self._tuples, self._actions)
            yield from self._variants(solved, substitutions)

    def _variants(self, solved: Route, substitutions: Substitutions) -> Iterator[Route]:
        """The new plans that one substitution after another leads to, breadth first."""
        pending = deque([solved])
        while pending:
            for route in substitutions.of(pending.popleft()):
                tick()
                steps = self._arranger.steps_of(route)
                # Every cheaper plan is given already, so a route that holds none of them has no needless step.
                if not self._holds_a_given_plan(steps):
                    self.given.append(steps)
                    pending.append(route)
                    yield route

    def _holds_a_given_plan(self, steps: Counter[int]) -> bool:
        # Comparing the keys is much quicker than comparing the counts, and nearly always settles it.
        return any(earlier.keys() <= steps.keys() and earlier <= steps for earlier in self.given)

    def _solved_routes(self) -> Iterator[Route]:
        """Again and again, a cheapest plan that holds none of those given. The caller adds each to `given`."""
        for steps, limit in self._shortlists():
            if not self.given:
                # The first plan does without dominated steps, which would only repeat it.
                undominated = undominated_steps(self._tuples, self._arranger.actions_of, steps)
                first = next(self._solutions(undominated, limit), None)
                if first is None:
                    continue
                yield first
            yield from self._solutions(steps, min(limit, self._ceiling))
            if limit > self._ceiling:
                return

    def _shortlists(self) -> Iterator[Shortlist]:
        """Ever more of the steps, by the least that a plan with each can cost. A small task has one list, of all."""
        actions = [self._task.actions[number] for number in self._actions]
        has_many_starts = sum(not action.needs for action in actions) > _FEW_STEPS // 4
        last_limit = 0.0
        if has_many_starts and self._task.keys and not self._task.mark_count:
            for shortlist in tree_shortlists(self._task, actions):
                yield shortlist
                last_limit = shortlist.limit
        # Trees may become too much work before the plans run out.
        for shortlist in self._path_shortlists():
            if shortlist.limit > last_limit:
                yield shortlist

    def _path_shortlists(self) -> Iterator[Shortlist]:
        """Shortlists by a bound that takes little work on any task, but does not count the joins."""
        least: Mapping[int, float] = dict.fromkeys(self.steps, 0)
        if len(self.steps) > _FEW_STEPS:
            least = least_costs(self._task, self._actions)
        ordered = sorted(least, key=lambda step: (least[step], step))
        if not ordered:
            return

        size = _FEW_STEPS // 4
        while size < len(ordered):
            if least[ordered[size]] == least[ordered[size - 1]]:
                # Steps with the same bound go together.
                size += 1
            else:
                yield Shortlist(sorted(ordered[:size]), limit=least[ordered[size]])
                size = size * 3 // 2 + 1
        yield Shortlist(sorted(ordered), limit=math.inf)

    def _solutions(self, steps: list[int], limit: float) -> Iterator[Route]:
        """Each next cheapest plan that has only these steps and holds none of those given, up to a cost of `limit`."""
        # With a single branch the relaxation soon shows by itself if there is no plan. Else that takes many landmarks.
        if not self._is_single_branch:
            some_plan = self.any_plan(steps)
            if some_plan is None:
                return
            self._fallback = self._fallback or some_plan

        actions = self._arranger.actions_in(steps)
        relaxation = Relaxation(self._task, actions, limit)
        shortfalls = 0
        allowed = set(steps)
        already_forbidden = 0
        while True:
            for earlier in self.given[already_forbidden:]:
                if allowed.issuperset(earlier):
                    relaxation.forbid_all_of(earlier)
            already_forbidden = len(self.given)

            tick()
            stock = relaxation.cheapest()
            if stock is None:
                return
            arranged = self._arranger.arrange(stock)
            if not isinstance(arranged, Shortfall):
                yield arranged
                continue
            shortfalls += 1
            if self._is_time_for_branches(relaxation, shortfalls, len(steps)):
                relaxation = Relaxation(self._task, actions, limit, by_branches=True)
                already_forbidden = 0
            for landmark in self._arranger.landmarks(stock, arranged, steps):
                relaxation.require_one_of(landmark)

    def _is_time_for_branches(self, relaxation: Relaxation, shortfalls: int, step_count: int) -> bool:
        """Whether so many offers have failed that the larger program is worth it."""
        if relaxation.by_branches or not 1 < relaxation.start_count <= _FEW_STARTS:
            return False
        if not self.given or step_count <= _VERY_FEW_STEPS:
            # It gains little here. And it breaks ties in another way, where users may have picked a plan by its rank.
            return shortfalls >= 10 * _MANY_SHORTFALLS
        return shortfalls >= _MANY_SHORTFALLS

    def _cost(self, stock: Mapping[int, int]) -> int:
        return sum(self._task.costs[step] * count for step, count in stock.items())


def _is_single_branch(task: Task, actions: list[int]) -> bool:
    """Whether there is one start, and no clearing step, port or mark. The relaxation is then exact."""
    if task.mark_count:
        return False
    starts = 0
    for number in actions:
        action = task.actions[number]
        if action.clears or action.port:
            return False
        if not action.needs:
            starts += 1
    return starts == 1
