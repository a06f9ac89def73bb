"""From the `constraints` that a user gives to the planner's, and back to the form in which a flow records them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from flowkb.api.goals.requests import MOST_NAMES, read_alternatives, read_list, read_step
from flowkb.kb.catalogue.types import Type
from flowkb.kb.errors import InputError, did_you_mean, listing, near_spellings
from flowkb.kb.vocabulary import JOIN
from flowkb.planner.constraints import KINDS, MOST_STEPS, Argument, Constraint, Subject, flag_of, subject_text
from flowkb.planner.knowledge import Knowledge


def read_constraints(knowledge: Knowledge, *given: Mapping[str, object] | None) -> tuple[Constraint, ...]:
    """The constraints of all these mappings, with each name resolved. It raises InputError for one that is wrong."""
    constraints: list[Constraint] = []
    for mapping in given:
        for kind, value in (mapping or {}).items():
            if kind not in KINDS:
                hint = did_you_mean(near_spellings(str(kind), KINDS)) or f" There are {listing(KINDS, most=100)}."
                raise InputError(f"No constraint is called {kind!r}.{hint}")
            if value is not None:
                constraints += _read_kind(knowledge, kind, value)
    # The order of the kinds could sway which of two equal plans comes first.
    constraints.sort(key=lambda constraint: list(KINDS).index(constraint.kind))
    return tuple(dict.fromkeys(constraints))


def recorded_constraints(constraints: Iterable[Constraint]) -> dict[str, Any]:
    """The constraints as `read_constraints` takes them, with an IRI for each name."""
    recorded: dict[str, Any] = {}
    for kind, subjects, number in constraints:
        texts = [subject_text(subject) for subject in subjects]
        if texts:
            recorded.setdefault(kind, []).append(texts if len(texts) > 1 else texts[0])
        elif KINDS[kind]:
            strictest = max if kind == "min_steps" else min
            recorded[kind] = strictest(number, recorded.get(kind, number))
        else:
            recorded[kind] = True
    return recorded


def _read_kind(knowledge: Knowledge, kind: str, value: object) -> list[Constraint]:
    flag = flag_of(kind)
    arguments = KINDS[kind]
    if not arguments:
        if not isinstance(value, bool):
            raise InputError(f"{flag} must be true or false, not {value!r:.60}.")
        return [Constraint(kind)] if value else []
    if arguments == ("number",):
        if type(value) is not int or not 0 <= value <= MOST_STEPS:
            raise InputError(f"{flag} must be a whole number from 0 to {MOST_STEPS}.")
        return [Constraint(kind, number=value)]

    constraints = []
    for texts in _argument_lists(knowledge, flag, len(arguments), value):
        subjects = [_read_subject(knowledge, flag, *pair) for pair in zip(arguments, texts, strict=True)]
        constraints.append(Constraint(kind, tuple(subjects)))
    return constraints


def _argument_lists(knowledge: Knowledge, flag: str, count: int, value: object) -> list[list[str]]:
    """The texts of each constraint of one kind. A pair is written `a,b`, or is a list of two."""
    items = value if isinstance(value, list | tuple) else [value]
    if len(items) > MOST_NAMES:
        raise InputError(f"{flag} takes {MOST_NAMES} items at most.")
    lists = []
    for item in items:
        if isinstance(item, str):
            texts = knowledge.names.split(read_list(flag, item), "pe", "type")
        elif isinstance(item, Sequence) and all(isinstance(text, str) for text in item):
            texts = read_list(flag, item)
        else:
            raise InputError(f"{flag} takes names, not {item!r:.60}.")

        if count == 1 and texts:
            lists += [[text] for text in texts]
        elif len(texts) == count:
            lists.append(texts)
        else:
            wanted = "a name" if count == 1 else "two names with a comma between them"
            raise InputError(f"{flag} takes {wanted}, not {','.join(texts)!r}.")
    return lists


def _read_subject(knowledge: Knowledge, flag: str, argument: Argument, text: str) -> Subject:
    catalogue, names, _ = knowledge
    if argument == "type":
        return read_alternatives(names, text)

    def parts(whole: str, separator: str) -> list[str]:
        return [whole] if names.candidates(whole, "pe", "type") else whole.split(separator)

    alternatives: list[Type] = []
    for alternative in parts(text, "|"):
        iris = sorted({read_step(catalogue, names, name) for name in parts(alternative, "&")})
        if JOIN in iris:
            raise InputError(f"{flag} cannot name a join.")
        alternatives.append(tuple(iris))
    return tuple(dict.fromkeys(alternatives))
