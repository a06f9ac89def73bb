"""From the names that a user gives to the planner's request."""

import re
from collections import Counter

from flowkb.api.arguments import NameList
from flowkb.kb.catalogue.model import Catalogue, Parameter
from flowkb.kb.catalogue.names import Names
from flowkb.kb.catalogue.types import Type, type_text
from flowkb.kb.errors import InputError, listing
from flowkb.kb.vocabulary import local_name
from flowkb.planner.request import Request

#: The search keeps a bit for each subset of these.
MOST_VIA = 6


def read_request(
    catalogue: Catalogue,
    names: Names,
    goal: NameList,
    source: str | None,
    sink: str | None,
    have: NameList,
    via: NameList,
    avoid: NameList,
) -> Request:
    def types(given: NameList) -> list[Type]:
        return [names.resolve_type(text) for text in names.split(given, "type")]

    def steps(given: NameList) -> tuple[str, ...]:
        # A name that is both a PE's and an operation's means the PE.
        texts = names.split(given, "pe", "type")
        found = (names.resolve(t, "pe") if names.candidates(t, "pe") else names.resolve(t, "pe", "type") for t in texts)
        return tuple(dict.fromkeys(found))

    request = Request(
        _parameters(list(dict.fromkeys(types(goal)))),
        _parameters(types(have)),
        source and _end(catalogue, names, source, "source"),
        sink and _end(catalogue, names, sink, "sink"),
        steps(via),
        steps(avoid),
    )
    if not request.goal:
        raise InputError("The goal needs at least one type. `kb list types` shows them.")
    if len(request.via) > MOST_VIA:
        raise InputError(f"A plan can be asked to go via {MOST_VIA} PEs or operations at most.")
    return request


def _parameters(types: list[Type]) -> tuple[Parameter, ...]:
    """Each is labelled by its type's local names, numbered where that repeats."""
    seen: Counter[str] = Counter()
    parameters = []
    for each in types:
        label = re.sub(r"[^\w-]+", "_", type_text(each, local_name)).strip("_") or "field"
        seen[label] += 1
        parameters.append(Parameter(label if seen[label] == 1 else f"{label}_{seen[label]}", (each,)))
    return tuple(parameters)


def _end(catalogue: Catalogue, names: Names, name: str, role: str) -> str:
    pe = catalogue.pes[names.resolve(name, "pe")]
    ends = [each.iri for each in catalogue.pes.values() if (each.is_source if role == "source" else each.sink)]
    if pe.iri not in ends:
        cause = "it is a sink" if pe.sink else "it has inputs" if role == "source" else "it has outputs"
        known = f" The {role}s are {listing(map(names.short, ends))}." if ends else ""
        raise InputError(f"{names.short(pe.iri)} is not a {role}: {cause}.{known}")
    if pe.deprecated:
        raise InputError(f"{names.short(pe.iri)} is deprecated, so no new plan can use it.")
    return pe.iri
