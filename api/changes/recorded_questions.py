"""From what a flow records to the question to ask again."""

from collections.abc import Iterable, Mapping
from types import UnionType
from typing import Union, get_args, get_origin

from flowkb.api.changes.candidates import RecordedQuestion, is_among
from flowkb.api.changes.earlier_flows import question_of_earlier_flow
from flowkb.api.changes.node_options import node_options
from flowkb.api.goals.arguments import GoalArguments
from flowkb.api.store import PlanningCatalogue
from flowkb.kb.errors import InputError, did_you_mean, listing, near_spellings
from flowkb.kb.passwords import MASK, masked
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.model import Flow
from flowkb.kb.xlm.question_record import QuestionRecord, graph_hash, read_record, unreadable


def recorded_question(
    flow: Flow, known: PlanningCatalogue, timeout: float | None, given: list[str], unset: list[str]
) -> RecordedQuestion:
    """The flow's question, with all its choices. It raises InputError if the flow does not say enough.

    The user has `given` new values for some choices and will `unset` others, so the flow need not have those values.
    """
    record = read_record(flow)
    options = {}
    notes = []
    for option in node_options(flow, known.catalogue, known.root):
        options[option.key] = option.value
        if option.is_assumed and not is_among(option.key, [*given, *unset]):
            value = masked(option.key.partition(".")[2], option.value)
            notes.append(
                f"{option.key} stays {value!r}, which differs from its PE's value. `--unset {option.key}` uses the "
                "PE's value."
            )

    missing: list[str] = []
    if record is None:
        question = question_of_earlier_flow(flow, known, options, timeout)
    else:
        question, missing = _question_in(flow, record, options)
    question.notes.extend(notes)

    _check_are_choices(unset, [*question.bind, *question.options, *missing])
    for key in missing:
        if not is_among(key, [*given, *unset]):
            cause = f"The flow does not have the value that {key} was given."
            raise InputError(f"{cause} Give it with `--set {key}=...`, or do without it: `--unset {key}`.")
    return question


def _question_in(flow: Flow, record: QuestionRecord, on_nodes: dict[str, str]) -> tuple[RecordedQuestion, list[str]]:
    """The recorded question, and the options whose values the flow does not have."""
    arguments = dict(record.arguments)
    for name, value in {"goal": None, **arguments}.items():
        if name not in GoalArguments._fields or name == "ape_config":
            raise InputError(f"Its question has {name!r}, which this release of flowkb does not know.")
        if value is None or not _fits(value, GoalArguments.__annotations__[name]):
            raise unreadable(flow, conventions.ASKED, name)

    options = dict(on_nodes)
    missing = []
    for key, value in arguments.pop("options", {}).items():
        if key in options:
            continue
        if isinstance(value, str) and MASK not in value:
            options[key] = value
        else:
            missing.append(key)

    bind = arguments.pop("bind", {})
    auto_bind = arguments.pop("auto_bind", False)
    question = RecordedQuestion(arguments, bind, options, auto_bind, record.planned_as)
    if graph_hash(flow) != record.planned_as.graph:
        question.notes.append(
            "The flow was rewritten or edited after it was planned. The new flow has none of those changes."
        )
    return question, missing


def _fits(value: object, annotation: object) -> bool:
    """Whether a value from JSON is of the type that `plan` declares for it."""
    origin = get_origin(annotation)
    parts = get_args(annotation)
    if origin in (Union, UnionType):
        return any(_fits(value, part) for part in parts)
    if origin is Mapping:
        return isinstance(value, dict) and all(_fits(item, parts[1]) for item in value.values())
    if isinstance(origin, type) and issubclass(origin, Iterable):
        return isinstance(value, list) and all(_fits(item, parts[0]) for item in value)
    return not isinstance(annotation, type) or isinstance(value, annotation)


def _check_are_choices(unset: list[str], choices: list[str]) -> None:
    for key in unset:
        if not any(is_among(choice, [key]) for choice in choices):
            hint = did_you_mean(near_spellings(key, choices)) or f" It has {listing(choices) or 'none'}."
            raise InputError(f"It has no choice called {key!r} to unset.{hint}")
