"""From the names that a user gives to the planner's request."""

import sys
from typing import Literal

from flowkb.api.arguments import NameList, as_list
from flowkb.kb.catalogue.model import PE, Catalogue, Parameter
from flowkb.kb.catalogue.names import Names
from flowkb.kb.catalogue.types import Type, names_in, type_text
from flowkb.kb.errors import InputError, listing
from flowkb.kb.vocabulary import JOIN, local_name
from flowkb.planner.assembly.stage_names import take_name
from flowkb.planner.constraints import Constraint
from flowkb.planner.request import Request, as_label
from flowkb.planner.task.reachable import does

#: The search keeps a bit for each subset of these.
MOST_VIA = 6
#: The most names in a goal or any other list.
MOST_NAMES = 500
#: The most characters in one list, or in all conditions.
LONGEST_TEXT = 50_000


def read_request(
    catalogue: Catalogue,
    names: Names,
    goal: NameList,
    source: str | None,
    sink: str | None,
    have: NameList,
    via: NameList,
    avoid: NameList,
    engine: str | None = None,
    constraints: tuple[Constraint, ...] = (),
) -> Request:
    """The request, with each name resolved. It raises InputError for one that is unknown, or of the wrong kind."""
    goal_types = _read_types(names, "--goal", goal, bool(constraints))
    if not constraints:
        goal_types = list(dict.fromkeys(goal_types))
    request = Request(
        goal=_as_parameters(goal_types),
        have=_as_parameters(_read_types(names, "--have", have, bool(constraints))),
        source=_read_end(catalogue, names, source, "source"),
        sink=_read_end(catalogue, names, sink, "sink"),
        via=_read_steps(catalogue, names, "--via", via),
        avoid=_read_steps(catalogue, names, "--avoid", avoid),
        engine=engine and _read_engine(catalogue, engine),
        constraints=constraints,
    )
    if not request.lengths:
        raise InputError("--min-steps must not be more than --max-steps.")
    if JOIN in request.via:
        raise InputError("--via cannot name a join. Ask for a field from each side, or name one side's source.")
    for iri in request.via:
        if iri in catalogue.pes:
            _refuse_if_deprecated(names, catalogue.pes[iri])
    if len(request.via) > MOST_VIA and not constraints:
        raise InputError(f"--via takes {MOST_VIA} PEs or operations at most.")
    return request


def read_timeout(timeout: float | None) -> float:
    """The time limit in seconds, as a float that is finite."""
    if timeout is None:
        return sys.float_info.max
    if not timeout > 0:
        raise InputError("--timeout must be more than 0.")
    return min(timeout, sys.float_info.max)


def read_list(flag: str, given: NameList) -> list[str]:
    """The texts that were given for a flag, if they are within the limits.

    Reading names takes more than linear time, and comes before the search that the time limit stops.
    """
    texts = as_list(given)
    if sum(map(len, texts)) > LONGEST_TEXT:
        raise InputError(f"{flag} takes {LONGEST_TEXT:,} characters at most.")
    items = len(texts)
    if flag != "--where":
        items += sum(text.count(",") + text.count("&") for text in texts)
    if items > MOST_NAMES:
        raise InputError(f"{flag} takes {MOST_NAMES} items at most.")
    return texts


def read_alternatives(names: Names, text: str) -> tuple[Type, ...]:
    """The types in `a&x|b`, any one of which will do."""
    texts = [text] if names.candidates(text, "type") else text.split("|")
    return tuple(dict.fromkeys(map(names.resolve_type, texts)))


def _read_types(names: Names, flag: str, given: NameList, has_alternatives: bool) -> list[tuple[Type, ...]]:
    texts = names.split(read_list(flag, given), "type")
    if has_alternatives:
        return [read_alternatives(names, text) for text in texts]
    return [(names.resolve_type(text),) for text in texts]


def _as_parameters(types: list[tuple[Type, ...]]) -> tuple[Parameter, ...]:
    """A parameter for each type. It is labelled by the type's local names, and numbered where that repeats."""
    taken: set[str] = set()
    parameters = []
    for alternatives in types:
        label = take_name(as_label(type_text(alternatives[0], local_name)), taken)
        parameters.append(Parameter(label, alternatives))
    return tuple(parameters)


def _read_steps(catalogue: Catalogue, names: Names, flag: str, given: NameList) -> tuple[str, ...]:
    texts = names.split(read_list(flag, given), "pe", "type")
    return tuple(dict.fromkeys(read_step(catalogue, names, text) for text in texts))


def read_step(catalogue: Catalogue, names: Names, text: str) -> str:
    """The IRI of a PE, an operation or the join. A name that fits a PE and a type equally means the PE."""
    candidates = names.candidates(text, "pe", "type")
    if not candidates and text in ("join", "fk:join", JOIN):
        return JOIN
    pes = [iri for iri in candidates if iri in catalogue.pes]
    iri = pes[0] if len(pes) == 1 else names.resolve(text, "pe", "type")
    if iri in catalogue.pes or any(does(catalogue, pe, iri) for pe in catalogue.pes.values()):
        return iri
    if _is_type_of_data(catalogue, iri):
        raise InputError(f"{names.short(iri)} is a type of data, not a PE or an operation.")
    return iri


def _is_type_of_data(catalogue: Catalogue, iri: str) -> bool:
    """Whether the type lies above or below that of some PE's input or output."""
    of_fields: set[str] = set()
    for pe in catalogue.pes.values():
        for port in pe.ports:
            for parameter in (*pe.inputs, *port.parameters):
                for alternative in parameter.alternatives:
                    of_fields.update(names_in(alternative))
    if not of_fields.isdisjoint(catalogue.above[iri]):
        return True
    return any(iri in catalogue.above.get(name, ()) for name in of_fields)


def _read_engine(catalogue: Catalogue, name: str) -> str:
    from flowkb.kb.dictionary.lookup import dictionary_of

    return dictionary_of(catalogue.dictionary).known_engine(name).name


def _read_end(catalogue: Catalogue, names: Names, name: str | None, end: Literal["source", "sink"]) -> str | None:
    """The IRI of the PE that --source or --sink names, if it was given."""
    if not name:
        return None
    if not isinstance(name, str):
        raise TypeError(f"{end} must be one name, not {name!r}.")

    def is_such_an_end(pe: PE) -> bool:
        return pe.is_source if end == "source" else pe.sink

    pe = catalogue.pes[names.resolve(name, "pe")]
    if not is_such_an_end(pe):
        if pe.sink:
            cause = "it is a sink"
        elif end == "source":
            cause = "it has inputs"
        else:
            cause = "it has outputs"
        message = f"{names.short(pe.iri)} is not a {end}: {cause}."
        if ends := [names.short(other.iri) for other in catalogue.pes.values() if is_such_an_end(other)]:
            message += f" The {end}s are {listing(ends)}."
        raise InputError(message)
    _refuse_if_deprecated(names, pe)
    return pe.iri


def _refuse_if_deprecated(names: Names, pe: PE) -> None:
    if pe.deprecated:
        raise InputError(f"{names.short(pe.iri)} is deprecated, so no new plan can use it.")
