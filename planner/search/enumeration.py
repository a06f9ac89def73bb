"""Plans, cheapest first."""

import math
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from flowkb.planner.search.arrangement import Arranger, Shortfall
from flowkb.planner.search.layout import lay_out
from flowkb.planner.search.relaxation import Relaxation
from flowkb.planner.search.routes import trim
from flowkb.planner.search.task import Route, Task
from flowkb.planner.search.tuples import Tuples


class OutOfTimeError(Exception):
    """The deadline passed."""


class Found(NamedTuple):
    route: Route
    ending: int
    #: Whether no plan that is not yet given is cheaper.
    proven: bool


def clock(deadline: float) -> Callable[[], None]:
    """A function that raises OutOfTimeError once time.perf_counter() is past the deadline."""

    def tick() -> None:
        if time.perf_counter() > deadline:
            raise OutOfTimeError

    return tick


def enumerate_plans(task: Task, tick: Callable[[], None]) -> Iterator[Found]:
    """Every plan that holds no other, in order of cost, and in the same order on every run.

    If time runs out before the first is proven, any plan that is known is given before the error.
    """
    tuples = Tuples(task)
    arranger = Arranger(tuples, tick)

    def found(route: Route, proven: bool) -> Found:
        route = lay_out(tuples, route)
        ending = tuples.ending(tuples.result(route) or 0)
        assert ending is not None
        return Found(route, ending, proven)

    some_plan = arranger.arrange(dict.fromkeys(arranger.actions_of, math.inf))
    if isinstance(some_plan, Shortfall):
        return
    given = False
    try:
        relaxation = Relaxation(task, tick)
        while (steps := relaxation.cheapest()) is not None:
            tick()
            route = arranger.arrange(steps)
            if isinstance(route, Shortfall):
                relaxation.require_one_of(arranger.landmark(steps, route, sorted(arranger.actions_of)))
            else:
                given = True
                yield found(route, proven=True)
                relaxation.forbid_all_of(steps)
    except OutOfTimeError:
        if not given:
            lean, _ = trim(task, some_plan, lambda route: tuples.finishes(route) and not tuples.port_clashes(route))
            yield found(lean, proven=False)
        raise


def has_plan(task: Task, tick: Callable[[], None]) -> bool:
    arranger = Arranger(Tuples(task), tick)
    return not isinstance(arranger.arrange(dict.fromkeys(arranger.actions_of, math.inf)), Shortfall)
