"""The user's --bind and --set, matched to a plan's steps."""

from collections import Counter
from collections.abc import Iterable
from typing import TypeVar

from flowkb.kb.catalogue.model import Catalogue, Option
from flowkb.kb.catalogue.names import Names, fold
from flowkb.kb.catalogue.values import NO_WINDOW, option_misfit, seconds_in
from flowkb.kb.errors import InputError, did_you_mean, listing, near_spellings
from flowkb.planner.assembly.outline import Field, Socket, Stage
from flowkb.planner.request import HAVE

JOIN_KIND = Option("kind", "string", "inner", "inner, or left to keep the left rows that have no match.")
WINDOW = Option("window", "string", NO_WINDOW, "The most time between two rows that match, such as 10 minutes.")

Named = TypeVar("Named")


def options_of(stage: Stage) -> tuple[Option, ...]:
    if not stage.is_join:
        return stage.use.pe.options
    return (JOIN_KIND, WINDOW) if all(side.event_time for side in stage.upstream) else (JOIN_KIND,)


def settings_of(stage: Stage, catalogue: Catalogue) -> list[Option]:
    """What the dictionary lets a data store be given, beside its PE's options. None has a default."""
    from flowkb.kb.dictionary.lookup import Dictionary

    pe = stage.use.pe
    operation = Dictionary(catalogue.dictionary).operation("FlowInput" if pe.iri == HAVE else pe.store_optype or "")
    names = (
        "path" if name == "file_path" else name
        for name in ((*operation.requires, *operation.takes) if operation else ())
    )
    return [Option(name, "string", None, "") for name in names if all(name != each.label for each in pe.options)]


class NoSuchStepError(InputError):
    """A setting is for a step that this plan does not have."""


def field_names(fields: list[Field], fitting: list[Field]) -> tuple[str, ...]:
    """For each, the shortest name that picks it out of those that fit an input."""
    counts = Counter([each.label for each in fitting])
    return tuple([field.label if counts[field.label] == 1 else str(field) for field in fields])


def read_binding(stages: list[Stage], names: Names, key: str, value: str) -> tuple[Socket, Field]:
    (stage, *others), label = _stages(stages, names, key, "--bind STEP.INPUT=FIELD")
    if others and stage.id.casefold() != key.partition(".")[0].casefold():
        raise InputError(f"{key} is in several steps.{did_you_mean(each.id for each in (stage, *others))}")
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
    fitting = listing(field_names(stage.sockets[socket], stage.sockets[socket]), "or")
    raise InputError(f"No field called {value!r} reaches {stage.id}. {socket} can be {fitting}.")


def read_options(
    stages: list[Stage], catalogue: Catalogue, names: Names, key: str, value: str
) -> list[tuple[Socket, str]]:
    """An option that is set for a step is set for its uses in every role and part."""
    (stage, *others), label = _stages(stages, names, key, "--set STEP.OPTION=VALUE")
    known = [(option.label, option) for option in (*options_of(stage), *settings_of(stage, catalogue))]
    option = _pick("path" if label == "file_path" else label, known, f"{stage.id} has no option")
    expected = option_misfit(value, option.data_type)
    if option is JOIN_KIND and value not in ("inner", "left"):
        expected = "inner or left"
    if option is WINDOW and value != NO_WINDOW and seconds_in(value) is None:
        expected = "seconds, or a time such as 10 minutes"
    if expected:
        raise InputError(f"{stage.id}.{option.label} must be {expected}, not {value!r}.")
    return [(Socket(each.id, option.label), value) for each in (stage, *others)]


def _stages(stages: list[Stage], names: Names, key: str, form: str) -> tuple[list[Stage], str]:
    """The step is named by its id, by any name of its PE, or as `sink`."""
    name, dot, label = key.partition(".")
    if not dot or not label:
        raise InputError(f"{key!r} does not name a step and a part of it. Write {form}.")
    pes = names.candidates(name, "pe")
    found = [
        stage for stage in stages if name.casefold() in (stage.id.casefold(), stage.id.casefold().partition("@")[0])
    ]
    found = found or [s for s in stages if s.use.pe.iri in pes or (name == "sink" and s.use.pe.sink)]
    if len({stage.id.partition("@")[0] for stage in found}) == 1:
        return sorted(found, key=lambda stage: "@" in stage.id), label
    if found:
        raise InputError(f"The plan has several steps called {name!r}.{did_you_mean(stage.id for stage in found)}")
    ids = [stage.id for stage in stages if not stage.is_goal]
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
