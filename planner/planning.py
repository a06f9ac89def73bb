"""From a request to checked plans."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flowkb.kb.catalogue.model import Catalogue
from flowkb.kb.catalogue.types import type_text
from flowkb.planner.checker import check_plan
from flowkb.planner.ordering import in_order
from flowkb.planner.request import END, HAVE, JOIN_STEP, Recipe, Request, Use
from flowkb.planner.search.enumeration import enumerate_plans
from flowkb.planner.search.task import JOIN
from flowkb.planner.task.grounding import ground
from flowkb.planner.task.reachable import Reachable
from flowkb.reasoner.subsumption import Subsumption


class Checked(NamedTuple):
    recipe: Recipe
    cost: int
    #: The same for the same steps, in any store and at any rank.
    id: str
    proven: bool


def find_plans(
    catalogue: Catalogue,
    subsumption: Subsumption,
    request: Request,
    reachable: Reachable | None = None,
) -> Iterator[Checked]:
    """Plans, cheapest first. It raises OutOfTimeError when time is up.

    Requests that differ only in goal, source and sink can share what is `reachable`.
    """
    grounded = ground(catalogue, subsumption, request, reachable or Reachable(catalogue, subsumption, request))
    earlier: list[Counter[str]] = []
    for route, ending, proven in enumerate_plans(grounded.task):
        sink = grounded.endings[ending]
        recipe: Recipe = ()
        for move in route:
            recipe += () if move == JOIN else (grounded.uses[move.action],)
            recipe += (JOIN_STEP,) if move == JOIN or move.action in grounded.look_ups else ()
        recipe += (sink,) if sink else ()
        recipe, steps = in_order(recipe, catalogue, subsumption), steps_of(recipe)
        if any(other <= steps for other in earlier):
            continue
        if sum(use.pe.iri == HAVE for use in recipe) > 1:
            earlier.append(steps)
        cost = sum(use.pe.cost for use in recipe)
        check_plan(catalogue, request, recipe, cost)
        yield identified(recipe, cost, proven, steps)


def steps_of(uses: Iterable[Use]) -> Counter[str]:
    """The search counts --have as a step, and users do not."""
    return Counter(
        _identity(use) + (f"@{use.role.name}" if use.role else "") for use in uses if use.pe.iri not in (HAVE, END)
    )


def identified(recipe: Recipe, cost: int, proven: bool, steps: Counter[str] | None = None) -> Checked:
    digest = hashlib.sha256("\n".join(sorted((steps or steps_of(recipe)).elements())).encode()).hexdigest()
    return Checked(recipe, cost, f"p{digest[:7]}", proven)


def _identity(use: Use) -> str:
    if use.port is None or (len(use.pe.ports) == 1 and not use.binding):
        return use.pe.iri
    bound = (type_text(use.binding.get(name, ())) for name in use.pe.variables)
    return " ".join([use.pe.iri, use.port.label if len(use.pe.ports) > 1 else "", *bound])
