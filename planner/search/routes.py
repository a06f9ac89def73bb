"""Cutting and splicing routes."""

from collections.abc import Callable

from flowkb.planner.search.task import JOIN, Route, Task


def branch_start(task: Task, route: Route, end: int) -> int:
    """Where the tree of branches begins whose last move is just before `end`."""
    missing = 1
    while missing:
        end -= 1
        missing += 1 if route[end] == JOIN else -(not task.actions[route[end].action].needs)
    return end


def trim(task: Task, route: Route, works: Callable[[Route], bool]) -> tuple[Route, list[Route]]:
    """The route without what it works without, and the pieces that went, in their order.

    A piece is one step, or one side of a join followed by JOIN. Either can extend any branch.
    """
    pieces: list[Route] = []
    at = len(route) - 1
    while at >= 0:
        cuts = [(at, at)] if route[at] != JOIN and task.actions[route[at].action].needs else []
        if route[at] == JOIN:
            middle = branch_start(task, route, at)
            cuts = [(middle, at), (branch_start(task, route, middle), middle)]
        for start, end in cuts:
            shorter = route[:start] + route[end:at] + route[at + 1 :]
            if works(shorter):
                pieces.append([*route[start:end], route[at]])
                route, at = shorter, at - (end - start)
                break
        at -= 1
    return route, pieces[::-1]
