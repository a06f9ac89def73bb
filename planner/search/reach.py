"""Every tuple that can be built from a stock of steps.

A step that may be taken any number of times is always worth taking, and so is a join of tuples that
used nothing scarce. So this is quick when few steps are scarce, and exponential only in those.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from typing import Any, NamedTuple

from flowkb.planner.clock import tick
from flowkb.planner.search.task import JOIN, Move, Route
from flowkb.planner.search.tuples import Tuples, bits


class State(NamedTuple):
    facts: int
    #: The scarce steps that it used, sorted, with repeats.
    used: tuple[int, ...]
    #: The watched ports that it went through.
    ports: frozenset[tuple[int, int]]
    #: None at a start, `(history, move)` after a move, and `(history, history, JOIN)` after a join.
    history: Any
    partners: int = 0

    def covers(self, other: "State") -> bool:
        """Whether this state can stand in for the other in any plan."""
        if other.facts & self.facts != other.facts or not self.ports <= other.ports:
            return False
        return all(self.used.count(step) <= other.used.count(step) for step in self.used)

    def route(self) -> Route:
        moves, pending = [], [self.history]
        while pending:
            if history := pending.pop():
                moves.append(history[-1])
                pending += history[:-1]
        return moves[::-1]


_NOTHING = State(0, (), frozenset(), None)


class Reach:
    """`scarce` says how often a step may be taken. Only the `watched` PEs are held to one port."""

    def __init__(self, tuples: Tuples, scarce: Mapping[int, int], watched: Set[int]) -> None:
        self._tuples = tuples
        self._actions = tuples.task.actions
        self._scarce = scarce
        self._watched = watched
        #: The actions that are taken as soon as they can be, under each bit that they wait for.
        self._eager: dict[int, list[int]] = defaultdict(list)
        #: The actions that a tuple may be better off without.
        self._branching: list[int] = []
        #: No state here covers another.
        self.states: list[State] = []

    def add(self, actions: Sequence[int], stop: bool = True) -> State | None:
        """Put the actions in stock. If a plan can then be finished, give its state and take them out again."""
        states, branching, indexed = self.states, len(self._branching), []
        pending: list[tuple[State, int]] = []
        for number in actions:
            tick()
            action = self._actions[number]
            if action.needs and self._is_eager(number):
                for bit in {fact * self._tuples.width for fact in action.needs}:
                    self._eager[bit].append(number)
                    indexed.append(bit)
            elif action.needs:
                self._branching.append(number)
            for state in states if action.needs else [_NOTHING]:
                # With one new action, a state has already taken every other that it can.
                pending += self._successors(state, number, state.facts if len(actions) == 1 else 0)
        finished = self._propagate(pending[::-1], stop) if pending else None
        if finished:
            self.states = states
            del self._branching[branching:]
            for bit in indexed:
                self._eager[bit].pop()
        return finished

    def _is_eager(self, number: int) -> bool:
        action = self._actions[number]
        return not (action.clears or action.step in self._scarce or (action.port and action.port[0] in self._watched))

    def _propagate(self, pending: list[tuple[State, int]], stop: bool) -> State | None:
        """Each pending state comes with facts whose eager actions have been taken already."""
        while pending:
            tick()
            state, settled = pending.pop()
            if any(other.covers(state) for other in self.states):
                continue
            state = self._saturate(state, settled)
            if stop and self._tuples.ending(state.facts) is not None:
                return state
            self.states = [other for other in self.states if not state.covers(other)]
            for number in self._branching:
                pending += self._successors(state, number, state.facts)
            self.states.append(state)
            for other in self.states:
                if state.partners & other.facts and (joined := self._join(state, other)):
                    pending.append((joined, max(state.facts, other.facts, key=int.bit_count)))
                    # The join covers this state, and will be joined with the rest in its place.
                    if not other.used and not other.ports:
                        break
        return None

    def _saturate(self, state: State, settled: int) -> State:
        tuples, facts, history = self._tuples, state.facts, state.history
        while fresh := facts & ~settled:
            tick()
            settled = facts
            for bit in bits(fresh):
                for number in self._eager.get(bit - bit % tuples.width, ()):
                    for move in tuples.moves(facts, number):
                        if (grown := tuples.after(facts, move)) != facts:
                            facts, history = grown, (history, move)
        return State(facts, state.used, state.ports, history, tuples.partners(facts))

    def _successors(self, state: State, number: int, settled: int) -> list[tuple[State, int]]:
        moves = self._tuples.moves(state.facts, number)
        if not moves:
            return []
        action = self._actions[number]
        used, ports = state.used, frozenset() if action.clears else state.ports
        if action.step in self._scarce:
            used = tuple(sorted((*used, action.step)))
            if used.count(action.step) > self._scarce[action.step]:
                return []
        if action.port and action.port[0] in self._watched:
            if any(pe == action.port[0] and port != action.port[1] for pe, port in ports):
                return []
            ports |= {action.port}
        grown: list[tuple[int, Move]] = [(self._tuples.after(state.facts, move), move) for move in moves]
        return [
            (State(facts, used, ports, (state.history, move)), 0 if action.clears else settled)
            for facts, move in grown
            if facts != state.facts or ports != state.ports
        ]

    def _join(self, left: State, right: State) -> State | None:
        used = tuple(sorted(left.used + right.used))
        facts = self._tuples.joined(left.facts, right.facts)
        if facts in (left.facts, right.facts) or any(used.count(step) > self._scarce[step] for step in used):
            return None
        return State(facts, used, left.ports | right.ports, (left.history, right.history, JOIN))
