"""A tuple's facts as the bits of one integer, and what steps and joins do to them.

Each fact has one bit for each set of marks, which is set if some field meets the fact and carries at
least those marks. With no --via that is one bit for each fact.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache

from flowkb.planner.clock import tick
from flowkb.planner.search.task import JOIN, ROWS, Action, Move, Route, Task


def bits(number: int) -> Iterator[int]:
    while number:
        lowest = number & -number
        yield lowest.bit_length() - 1
        number ^= lowest


@cache
def _subsets(marks: int) -> int:
    return sum(1 << subset for subset in range(marks + 1) if subset & marks == subset)


@cache
def _unions(one: int, other: int) -> int:
    """The sets of marks that two fields can have between them."""
    return sum(1 << marks for marks in {left | right for left in bits(one) for right in bits(other)})


@cache
def _largest(sets: int) -> tuple[int, ...]:
    members = list(bits(sets))
    return tuple(marks for marks in members if not any(other != marks and other & marks == marks for other in members))


class _Masks(dict[int, int]):
    """Each is made when it is first used. All of them together would take the square of a large task."""

    def __init__(self, make: Callable[[int], int]) -> None:
        self._make = make

    def __missing__(self, action: int) -> int:
        return self.setdefault(action, self._make(action))


class Tuples:
    """The tuples of one task."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.width = 1 << task.mark_count
        self._sets = (1 << self.width) - 1
        self.needs = _Masks(lambda number: self.mask(task.actions[number].needs))
        self.gives = _Masks(lambda number: self.mask(task.actions[number].gives))
        self._endings = [self.mask(ending.needs) for ending in task.endings]
        self._has_ports = any(action.port for action in task.actions)
        self._lasting = self.mask((*task.lasting, *task.kept)) | self._sets
        self._partners: dict[int, int] = {}
        for pair in task.keys:
            tick()
            for one, other in (pair, pair[::-1]):
                self._partners[one * self.width] = self._partners.get(one * self.width, 0) | self.mask([other])
        self._keys = sum(1 << bit for bit in self._partners)

    def mask(self, facts: Iterable[int]) -> int:
        mask = 0
        for fact in facts:
            mask |= 1 << fact * self.width
        return mask

    def moves(self, facts: int, action: int) -> tuple[Move, ...]:
        """The best ways to take the action on this tuple; none if an input is not met."""
        if self.needs[action] & facts != self.needs[action]:
            return ()
        if self.width == 1:
            return (Move(action),)
        return tuple(Move(action, marks) for marks in _largest(self._marks(facts, self.task.actions[action])))

    def after(self, facts: int, move: Move) -> int:
        if self.task.actions[move.action].clears:
            facts &= self._lasting
        return facts | 1 << ROWS | self.gives[move.action] * _subsets(move.marks)

    def partners(self, facts: int) -> int:
        """The facts of which another tuple needs one, to be joined to this."""
        wanted = 0
        for bit in bits(facts & self._keys):
            wanted |= self._partners[bit]
        return wanted

    def joined(self, left: int, right: int) -> int:
        """The tuple after a join, given that there is a key."""
        if self.width == 1:
            return left | right
        by_key = 0
        for bit in bits(left & self._keys):
            for other in bits(self._partners[bit] & right):
                by_key |= _unions(left >> bit & self._sets, right >> other & self._sets)
        return left | right | _unions(by_key, _unions(left & self._sets, right & self._sets))

    def ending(self, facts: int) -> int | None:
        """The first ending that the tuple meets."""
        for number, needs in enumerate(self._endings):
            if needs & facts == needs:
                marks = _unions(self._marks(facts, self.task.endings[number]), facts & self._sets)
                if marks >> self.width - 1:
                    return number
        return None

    def result(self, route: Route) -> int | None:
        """The tuple at the end of the route, or None if some move cannot be made."""
        tick()
        stack: list[int] = []
        for move in route:
            if move == JOIN:
                right, left = stack.pop(), stack.pop()
                if not self.partners(left) & right:
                    return None
                stack.append(self.joined(left, right))
                continue
            action, needs = self.task.actions[move.action], self.needs[move.action]
            facts = stack.pop() if action.needs else 0
            if needs & facts != needs or (move.marks and not self._marks(facts, action) >> move.marks & 1):
                return None
            stack.append(self.after(facts, move))
        return stack.pop()

    def finishes(self, route: Route) -> bool:
        facts = self.result(route)
        return facts is not None and self.ending(facts) is not None

    def is_plan(self, route: Route) -> bool:
        return self.finishes(route) and not self.port_clashes(route)

    def port_clashes(self, route: Route) -> set[int]:
        """The PEs that the route takes on a tuple that already went through another of their ports."""
        clashes: set[int] = set()
        if not self._has_ports:
            return clashes
        stack: list[frozenset[tuple[int, int]]] = []
        for move in route:
            if move == JOIN:
                stack.append(stack.pop() | stack.pop())
                continue
            action = self.task.actions[move.action]
            used = stack.pop() if action.needs else frozenset()
            if action.clears:
                used = frozenset()
            if action.port:
                clashes.update(pe for pe, port in used if pe == action.port[0] and port != action.port[1])
                used |= {action.port}
            stack.append(used)
        return clashes

    def _marks(self, facts: int, action: Action) -> int:
        sets = _subsets(action.marks)
        if self.width > 1:
            for fact in action.needs:
                sets = _unions(sets, facts >> fact * self.width & self._sets)
        return sets
