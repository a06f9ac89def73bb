"""Arranging a plan so that each join looks a row up by its key, where its steps allow that."""

from flowkb.kb.catalogue.model import Catalogue
from flowkb.kb.vocabulary import JOIN
from flowkb.planner.clock import tick
from flowkb.planner.planning import Checked, find_plans
from flowkb.planner.request import HAVE, Recipe, Request
from flowkb.reasoner.subsumption import Subsumption


def by_keys(plan: Checked, catalogue: Catalogue, subsumption: Subsumption, request: Request) -> Checked:
    """The search takes any tree of joins. With several joins, that may not be the one that the keys mean."""
    keyed = sum(bool(use.port and use.port.keys) for use in plan.recipe)
    if keyed < 2 or sum(use.pe.iri == JOIN for use in plan.recipe) < 2:
        return plan
    used = {use.pe.iri for use in plan.recipe}
    consumers = {name: [iri for iri in iris if iri in used] for name, iris in catalogue.consumers.items()}
    own = catalogue._replace(source_pes=tuple(iri for iri in catalogue.source_pes if iri in used), consumers=consumers)
    for found in find_plans(own, subsumption, request._replace(looks_up=True)):
        if found.id == plan.id:
            return plan._replace(recipe=oriented(found.recipe, request, subsumption))
    return plan


def oriented(recipe: Recipe, request: Request, subsumption: Subsumption) -> Recipe:
    """The left of each join is the side that the user started from, or else has the earlier goal."""

    def lacks(side: Recipe) -> list[bool]:
        tick()
        starts = [all(use.pe.iri != iri for use in side) for iri in (request.source, HAVE)]
        outputs = [each for use in side for each in use.outputs]
        return [*starts, *(not any(subsumption.meets(each, goal, {}) for each in outputs) for goal in request.goal)]

    stack: list[Recipe] = []
    for use in recipe:
        if use.pe.iri == JOIN:
            stack[-2:] = [(*(each for side in sorted(stack[-2:], key=lacks) for each in side), use)]
        else:
            stack.append((use,) if use.pe.is_source else (*stack.pop(), use))
    return stack[0]
