"""What the search is given, and the form of what it finds. The package's docstring defines the terms."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

#: Fact 0 holds in every tuple. It carries the marks of the keys that the tuple's rows were joined on.
ROWS = 0


class Action(NamedTuple):
    """One way to take a step. A step with a choice of outputs has several."""

    #: The step's position in `Task.costs`, or -1 for an ending.
    step: int
    #: One fact for each input. An action with none starts a branch.
    needs: tuple[int, ...]
    gives: tuple[int, ...]
    #: A bit for each --via that it satisfies.
    marks: int = 0
    #: Whether it drops the facts that its branch had, except those in `Task.lasting`.
    clears: bool = False
    #: Whether it must see all rows before it gives one. That affects only the layout of a route.
    holistic: bool = False
    #: For a PE with several output ports, a number for the PE and the number of the port.
    port: tuple[int, int] | None = None
    #: Whether its one need is just that the branch has started. Its outputs then derive from no field.
    generates: bool = False


class Task(NamedTuple):
    """A planning problem over numbered facts and steps."""

    actions: tuple[Action, ...]
    #: The cost of each step. A start pays for a join too, since n starts take n - 1 joins.
    costs: tuple[int, ...]
    #: The last tuple must meet the needs of one of these.
    endings: tuple[Action, ...]
    #: Two branches can be joined if one has the first fact of a pair, and the other the second.
    keys: tuple[tuple[int, int], ...] = ()
    #: Facts that say how a branch was started, which a clearing step keeps.
    lasting: tuple[int, ...] = ()
    #: How many --via there are. A field carries the marks of the steps that it was derived by,
    #: and the fields that end the plan must have every mark between them.
    mark_count: int = 0

    def key_facts(self) -> set[int]:
        """The facts that are on either side of some key."""
        facts: set[int] = set()
        for key in self.keys:
            facts.update(key)
        return facts


def givers_by_fact(actions: Iterable[Action]) -> dict[int, list[Action]]:
    """For each fact that some of these actions give, those that do, in order."""
    givers: dict[int, list[Action]] = defaultdict(list)
    for action in actions:
        for fact in action.gives:
            givers[fact].append(action)
    return givers


class Shortlist(NamedTuple):
    """The steps that cheap plans can have."""

    steps: list[int]
    #: No plan that has any other step costs less than this.
    limit: float


class Move(NamedTuple):
    """An action as a plan takes it, with the marks that its outputs then carry."""

    #: The action's position in `Task.actions`.
    action: int
    marks: int = 0


JOIN = Move(-1)

#: Moves in postfix order: a start opens a branch, JOIN unites the last two, any other extends the last.
Route = list[Move]
