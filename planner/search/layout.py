"""The one order in which a plan's steps are shown and run, among the many that would work."""

from collections import defaultdict
from collections.abc import Iterator

from flowkb.planner.clock import tick
from flowkb.planner.search.routes import branch_start, trim
from flowkb.planner.search.task import JOIN, Route
from flowkb.planner.search.tuples import Tuples


def lay_out(tuples: Tuples, route: Route) -> Route:
    """Holistic and clearing steps come as early as they can, and other steps after the joins that do not need them."""
    layout = _Layout(tuples)
    actions = tuples.task.actions
    if JOIN in route:
        route = layout.orient(layout.delay(route))
    route = layout.suppliers_first(route)
    holistic = [m for m in route if m != JOIN and (actions[m.action].holistic or actions[m.action].clears)]
    for move in reversed(holistic):
        for at in [at for at, each in enumerate(route) if each == move]:
            route = layout.hasten(route, at) if route[at] == move else route
    return layout.orient(route) if JOIN in route else route


class _Layout:
    def __init__(self, tuples: Tuples) -> None:
        self._tuples = tuples
        self._task = tuples.task

    def _is_plain(self, route: Route, at: int) -> bool:
        action = self._task.actions[route[at].action]
        return route[at] != JOIN and bool(action.needs) and not action.clears

    def delay(self, route: Route) -> Route:
        """Each step that a join does not depend on moves to just after it."""
        for at in reversed(range(len(route))):
            while self._is_plain(route, at) and (join := self._next_join(route, at)):
                moved = [*route[:at], *route[at + 1 : join + 1], route[at], *route[join + 1 :]]
                if not self._tuples.is_plan(moved):
                    break
                route, at = moved, join
        return route

    def _next_join(self, route: Route, at: int) -> int | None:
        """The join that this move's branch goes into, unless a clearing step ends the branch first."""
        tick()
        above = 0
        for later in range(at + 1, len(route)):
            if route[later] == JOIN:
                if above < 2:
                    return later
                above -= 1
            elif not self._task.actions[route[later].action].needs:
                above += 1
            elif not above and not self._is_plain(route, later):
                break
        return None

    def orient(self, route: Route) -> Route:
        """The left of each join is the side that the user started from, or else has the earlier goal."""
        wanted = [self._tuples.mask([fact]) for fact in (*self._task.lasting, *self._task.endings[0].needs)]

        def lacks(side: Route) -> list[bool]:
            facts = self._tuples.result(side) or 0
            return [not facts & fact for fact in wanted]

        for at in [at for at, move in enumerate(route) if move == JOIN]:
            middle = branch_start(self._task, route, at)
            start = branch_start(self._task, route, middle)
            left, right = route[start:middle], route[middle:at]
            if lacks(right) < lacks(left):
                route = route[:start] + right + left + route[at:]
        return route

    def suppliers_first(self, route: Route) -> Route:
        """Goal by goal, each step after all that could supply it, so that assembly offers their fields too."""
        needs, rank = self._tuples.needs, self._supply_order(route)
        ordered, at = list(route), 0
        while at < len(route):
            end = at
            while end < len(route) and self._is_plain(route, end):
                end += 1
            if end - at > 1:
                facts = self._tuples.result(ordered[branch_start(self._task, route, at) : at]) or 0
                waiting = sorted(route[at:end], key=lambda move: rank.get(move.action, len(route)))
                for place in range(at, end):
                    tick()
                    ordered[place] = next(move for move in waiting if needs[move.action] & facts == needs[move.action])
                    waiting.remove(ordered[place])
                    facts = self._tuples.after(facts, ordered[place])
            at = end + 1
        return ordered if not self._task.mark_count or self._tuples.is_plan(ordered) else route

    def _supply_order(self, route: Route) -> dict[int, int]:
        """A number for each action, by a depth-first walk back from the goals that numbers suppliers first."""
        actions = self._task.actions
        suppliers: dict[int, list[int]] = defaultdict(list)
        for move in (move for move in route if move != JOIN):
            for fact in actions[move.action].gives:
                suppliers[fact].append(move.action)

        def suppliers_of(facts: tuple[int, ...]) -> Iterator[int]:
            return (action for fact in facts for action in suppliers[fact])

        rank: dict[int, int] = {}
        seen: set[int] = set()
        path = [(-1, suppliers_of(self._task.endings[0].needs))]
        while path:
            action = next((each for each in path[-1][1] if each not in seen), None)
            if action is None:
                rank[path.pop()[0]] = len(rank)
            else:
                seen.add(action)
                path.append((action, suppliers_of(actions[action].needs)))
        return rank

    def hasten(self, route: Route, at: int) -> Route:
        """Whatever comes before this step in its branch, and is not needed by it, moves to after it."""
        if not self._task.actions[route[at].action].needs:
            return route
        start, step = branch_start(self._task, route, at), route[at]
        clearing = sum(self._task.actions[move.action].clears for move in route[start:at] if move != JOIN)

        def supplies(upstream: Route) -> bool:
            return self._tuples.result([*upstream, step]) is not None

        def keeps_clearing(upstream: Route) -> bool:
            return sum(self._task.actions[move.action].clears for move in upstream if move != JOIN) == clearing

        for test in (supplies, lambda upstream: keeps_clearing(upstream) and supplies(upstream)):
            needed, pieces = trim(self._task, route[start:at], test)
            moved = [
                *route[:start],
                *needed,
                step,
                *(move for piece in pieces for move in piece),
                *route[at + 1 :],
            ]
            if self._tuples.is_plan(moved):
                return moved
        return route
