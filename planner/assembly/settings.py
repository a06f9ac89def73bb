"""The user's --bind and --set, matched to a plan's steps."""

from collections.abc import Iterable
from typing import TypeVar

from flowkb.kb.catalogue.model import Option
from flowkb.kb.catalogue.names import Names, fold
from flowkb.kb.catalogue.values import misfit
from flowkb.kb.errors import InputError, did_you_mean, listing, near_spellings
from flowkb.planner.assembly.outline import GOAL, Field, Socket, Stage

JOIN_KIND = Option("kind", "string", "inner", "inner, or left to keep the left rows that have no match.")

Named = TypeVar("Named")


def options_of(stage: Stage) -> tuple[Option, ...]:
    return (JOIN_KIND,) if stage.is_join else stage.use.pe.options


class NoSuchStepError(InputError):
    """A setting is for a step that this plan does not have."""


def field_name(field: Field, fitting: list[Field]) -> str:
    """The shortest name that picks this field out of those that fit an input."""
    return field.label if sum([other.label == field.label for other in fitting]) == 1 else str(field)


def read_binding(stages: list[Stage], names: Names, key: str, value: str) -> tuple[Socket, Field]:
    stage, label = _stage(stages, names, key, "--bind STEP.INPUT=FIELD")
    socket = _pick(label, ((socket.label, socket) for socket in stage.sockets), f"{stage.id} has no input")
    received = [field for each in stage.upstream for field in each.fields]
    for fields in (stage.sockets[socket], received):
        spelt = [(field, (str(field), field.label, f"{field.step}_{field.label}")) for field in fields]
        found = [field for field, spellings in spelt if value in spellings]
        found = found or [field for field, spellings in spelt if fold(value) in map(fold, spellings)]
        if len(found) == 1:
            return socket, found[0]
        if found:
            raise InputError(f"{value!r} could be {listing(map(str, found), 'or')}. Write one of those.")
    fitting = listing((field_name(field, stage.sockets[socket]) for field in stage.sockets[socket]), "or")
    raise InputError(f"No field called {value!r} reaches {stage.id}. {socket} can be {fitting}.")


def read_option(stages: list[Stage], names: Names, key: str, value: str) -> tuple[Socket, str]:
    stage, label = _stage(stages, names, key, "--set STEP.OPTION=VALUE")
    option = _pick(label, ((option.label, option) for option in options_of(stage)), f"{stage.id} has no option")
    expected = misfit(value, option.data_type)
    if option is JOIN_KIND and value not in ("inner", "left"):
        expected = "inner or left"
    if expected:
        raise InputError(f"{stage.id}.{option.label} must be {expected}, not {value!r}.")
    return Socket(stage.id, option.label), value


def _stage(stages: list[Stage], names: Names, key: str, form: str) -> tuple[Stage, str]:
    """The step is named by its id, by any name of its PE, or as `sink`."""
    name, dot, label = key.partition(".")
    if not dot or not label:
        raise InputError(f"{key!r} does not name a step and a part of it. Write {form}.")
    pes = names.candidates(name, "pe")
    found = [stage for stage in stages if stage.id.casefold() == name.casefold()]
    found = found or [s for s in stages if s.use.pe.iri in pes or (name == "sink" and s.use.pe.sink)]
    if len(found) == 1:
        return found[0], label
    if found:
        raise InputError(f"The plan has several steps called {name!r}.{did_you_mean(stage.id for stage in found)}")
    ids = [stage.id for stage in stages if stage.id != GOAL]
    raise NoSuchStepError(
        f"The plan has no step called {name!r}.{did_you_mean(near_spellings(name, ids)) or f' It has {listing(ids)}.'}"
    )


def _pick(label: str, known: Iterable[tuple[str, Named]], lacking: str) -> Named:
    by_label = dict(known)
    for candidate in sorted(by_label, key=lambda candidate: candidate != label):
        if fold(candidate) == fold(label):
            return by_label[candidate]
    hint = did_you_mean(near_spellings(label, by_label)) or f" It has {listing(by_label) or 'none'}."
    raise InputError(f"{lacking} called {label!r}.{hint}")
