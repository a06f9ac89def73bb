"""The user's --bind and --set, matched to a plan's stages."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

from flowkb.kb.catalogue.model import Catalogue, Option
from flowkb.kb.catalogue.names import Names, fold
from flowkb.kb.catalogue.values import NO_WINDOW, option_misfit, seconds_in
from flowkb.kb.errors import InputError, did_you_mean, listing, near_spellings
from flowkb.planner.assembly.stages import PlanStage, Socket, TupleField
from flowkb.planner.knowledge import Knowledge

JOIN_KIND = Option("kind", "string", "inner", "inner, or left to keep the home's rows that have no match.")
WINDOW = Option("window", "string", NO_WINDOW, "The most time between two rows that match, such as 10 minutes.")

Labelled = TypeVar("Labelled")


class StageOption(NamedTuple):
    """One option of one stage."""

    step: str
    label: str


class NoSuchStepError(InputError):
    """A setting is for a step that this plan does not have."""


def options_of(stage: PlanStage) -> tuple[Option, ...]:
    """The options that a plan shows for the stage."""
    if stage.pe:
        return stage.pe.options
    if not stage.is_join:
        return ()
    if all(side.event_time for side in stage.upstream):
        return (JOIN_KIND, WINDOW)
    return (JOIN_KIND,)


def store_optype(stage: PlanStage) -> str | None:
    """The dictionary's operation for the stage, if it is a data store that an engine reads or writes by itself."""
    if stage.is_have:
        return "FlowInput"
    return stage.pe.store_optype if stage.pe else None


def store_options_of(stage: PlanStage, catalogue: Catalogue) -> list[Option]:
    """What the dictionary lets a data store be given, beside its PE's options. None has a default."""
    from flowkb.kb.dictionary.lookup import dictionary_of

    operation = dictionary_of(catalogue.dictionary).operation(store_optype(stage) or "")
    if operation is None:
        return []
    own_labels = {option.label for option in options_of(stage)}
    labels = map(_option_label, (*operation.requires, *operation.takes))
    return [Option(label, "string", None, "") for label in labels if label not in own_labels]


def shortest_names(fields: list[TupleField], fitting: list[TupleField]) -> tuple[str, ...]:
    """For each field, the shortest name that picks it out of all that are `fitting` a socket."""
    counts = Counter(field.label for field in fitting)
    return tuple(field.label if counts[field.label] == 1 else str(field) for field in fields)


def read_binding(stages: list[PlanStage], names: Names, key: str, value: str) -> tuple[Socket, TupleField]:
    """The socket and the field that `--bind KEY=VALUE` names."""
    step_name, label = _split_key(key, "--bind STEP.INPUT=FIELD")
    stage = _stages_called(step_name, stages, names)[0]
    socket = _pick(label, {socket.label: socket for socket in stage.sockets}, f"{stage.id} has no input")

    fitting = stage.sockets[socket]
    received: list[TupleField] = []
    for earlier in stage.upstream:
        received += earlier.fields
    # A field that does not fit is looked for too, so that the binder can say why it will not do.
    found = _fields_called(value, fitting) or _fields_called(value, received)
    if not found:
        alternatives = listing(shortest_names(fitting, fitting), "or")
        raise InputError(f"No field called {value!r} reaches {stage.id}. {socket} can be {alternatives}.")
    if len(found) > 1:
        raise InputError(f"{value!r} could be {listing(map(str, found), 'or')}. Write one of those.")
    return socket, found[0]


def read_option(stages: list[PlanStage], knowledge: Knowledge, key: str, value: str) -> list[StageOption]:
    """The options that `--set KEY=VALUE` sets: in a question's plan, that of each use of the step."""
    step_name, label = _split_key(key, "--set STEP.OPTION=VALUE")
    named = _stages_called(step_name, stages, knowledge.names)
    stage = named[0]
    known = {option.label: option for option in (*options_of(stage), *store_options_of(stage, knowledge.catalogue))}
    option = _pick(_option_label(label), known, f"{stage.id} has no option")
    if expected := _misfit(option, value):
        raise InputError(f"{stage.id}.{option.label} must be {expected}, not {value!r}.")
    return [StageOption(use.id, option.label) for use in named]


def _option_label(name: str) -> str:
    """What xLM calls `file_path`, users call `path`."""
    return "path" if name == "file_path" else name


def _misfit(option: Option, value: str) -> str | None:
    """What the option's value must be, if this one is not that."""
    if option is JOIN_KIND and value not in ("inner", "left"):
        return "inner or left"
    if option is WINDOW and value != NO_WINDOW and seconds_in(value) is None:
        return "seconds, or a time such as 10 minutes"
    return option_misfit(value, option.data_type)


def _split_key(key: str, usage: str) -> tuple[str, str]:
    step_name, _, label = key.partition(".")
    if not label:
        raise InputError(f"{key!r} does not name a step and a part of it. Write {usage}.")
    return step_name, label


def _stages_called(name: str, stages: list[PlanStage], names: Names) -> list[PlanStage]:
    """The uses of one step, which is named by its id, by any name of its PE, or as `sink`.

    `geoip` names `geoip@source` and `geoip@2` too, which then come after it. `geoip@source` names the step for
    that role even if it is the PE's only use.
    """
    found = []
    for stage in stages:
        plain_id = _without_role(stage.id)
        ids = [stage.id, plain_id, f"{plain_id}@{stage.role}"] if stage.role else [stage.id, plain_id]
        if name.casefold() in map(str.casefold, ids):
            found.append(stage)
    if not found:
        pes = names.candidates(name, "pe")
        for stage in stages:
            if (stage.pe and stage.pe.iri in pes) or (name == "sink" and stage.is_sink):
                found.append(stage)

    if not found:
        ids = [stage.id for stage in stages if not stage.is_goal]
        hint = did_you_mean(near_spellings(name, ids)) or f" It has {listing(ids)}."
        raise NoSuchStepError(f"The plan has no step called {name!r}.{hint}")
    if len({_without_role(stage.id) for stage in found}) > 1:
        raise InputError(f"The plan has several steps called {name!r}.{did_you_mean(stage.id for stage in found)}")
    return sorted(found, key=lambda stage: "@" in stage.id)


def _without_role(stage_id: str) -> str:
    return stage_id.partition("@")[0]


def _fields_called(name: str, fields: list[TupleField]) -> list[TupleField]:
    """The fields that are spelt just so, or else those that are but for letter case and punctuation."""
    exact = [field for field in fields if name in _spellings(field)]
    return exact or [field for field in fields if fold(name) in map(fold, _spellings(field))]


def _spellings(field: TupleField) -> tuple[str, ...]:
    return str(field), field.label, f"{field.step}_{field.label}"


def _pick(label: str, by_label: Mapping[str, Labelled], refusal: str) -> Labelled:
    """What has this label, or else has it but for letter case and punctuation."""
    if label in by_label:
        return by_label[label]
    for known, labelled in by_label.items():
        if fold(known) == fold(label):
            return labelled
    hint = did_you_mean(near_spellings(label, by_label)) or f" It has {listing(by_label) or 'none'}."
    raise InputError(f"{refusal} called {label!r}.{hint}")
