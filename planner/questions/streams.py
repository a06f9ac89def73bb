"""Lists of plans that are searched only as far as they are read, and their combinations."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import count, takewhile

from flowkb.planner.clock import tick
from flowkb.planner.planning import Checked


class Stream:
    """Plans, cheapest first. It can be read many times."""

    def __init__(self, plans: Iterator[Checked]) -> None:
        self._plans = plans
        self._known: list[Checked] = []

    def at(self, place: int) -> Checked | None:
        while len(self._known) <= place and (plan := next(self._plans, None)):
            self._known.append(plan)
        return self._known[place] if place < len(self._known) else None

    def __iter__(self) -> Iterator[Checked]:
        for place in count():
            if (plan := self.at(place)) is None:
                return
            yield plan

    def cheapest(self) -> list[Checked]:
        first = self.at(0)
        return list(takewhile(lambda plan: plan.cost == first.cost, self)) if first else []


def combinations(streams: Sequence[Stream]) -> Iterator[list[Checked]]:
    """Each way to take one plan from every stream, by their total cost."""
    heap: list[tuple[int, tuple[int, ...], int, list[Checked]]] = []

    def offer(places: tuple[int, ...], advanced: int) -> None:
        tick()
        plans = [plan for stream, place in zip(streams, places, strict=True) if (plan := stream.at(place))]
        if len(plans) == len(streams):
            heapq.heappush(heap, (sum(each.cost for each in plans), places, advanced, plans))

    offer((0,) * len(streams), 0)
    while heap:
        _, places, advanced, plans = heapq.heappop(heap)
        yield plans
        # Streams advance from left to right only, so no combination is offered twice.
        for number in range(advanced, len(streams)):
            offer((*places[:number], places[number] + 1, *places[number + 1 :]), number)
