"""The order of a plan's independent steps: those that drop rows, then the cheap ones, and last those that add rows."""

from flowkb.kb.catalogue.model import PE, Catalogue, plain_name
from flowkb.planner.clock import tick
from flowkb.planner.request import Recipe, Use
from flowkb.reasoner.subsumption import Subsumption

#: The rows that a PE is taken to give for each one, until a run has measured it.
FILTERING, MULTIPLYING = 0.5, 4.0


def selectivity_of(pe: PE, catalogue: Catalogue) -> float:
    """A PE is taken to filter if it has code, and its one output is a subtype of its one input."""
    outputs = pe.ports[0].parameters if pe.ports else ()
    if pe.one_to_many or any(port.keys for port in pe.ports):
        return MULTIPLYING
    if len(pe.inputs) == len(outputs) == 1 and not pe.is_formula:
        taken, given = plain_name(pe.inputs[0]), plain_name(outputs[0])
        if given and taken != given and taken in catalogue.above.get(given, ()):
            return FILTERING
    return 1.0


def in_order(recipe: Recipe, catalogue: Catalogue, subsumption: Subsumption) -> Recipe:
    """No step passes a join, a holistic or clearing step, or one whose fields could meet its inputs or the reverse."""

    def rank(use: Use) -> tuple[float, int] | None:
        pe = use.pe
        is_free = pe.inputs and use.port and not (pe.holistic or pe.clears)
        return ((selectivity_of(pe, catalogue) - 1) / pe.cost, pe.cost) if is_free else None

    def feeds(one: Use, other: Use) -> bool:
        return any(subsumption.meets(field, each, other.binding) for field in one.outputs for each in other.pe.inputs)

    ranked: list[tuple[Use, tuple[float, int] | None]] = []
    for use in recipe:
        tick()
        own, place = rank(use), len(ranked)
        while own and (earlier := ranked[place - 1])[1] and own < earlier[1]:
            if feeds(earlier[0], use) or feeds(use, earlier[0]):
                break
            place -= 1
        ranked.insert(place, (use, own))
    return tuple(use for use, _ in ranked)
