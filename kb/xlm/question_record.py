"""The question that a flow was planned for, and how the flow's own properties record it.

An `asked` property has one argument of planning, and a `planned_as` property one fact of the plan that answered.
Each value is JSON, so an argument of any form needs no code here:

    asked        where = '["ride_time > 400"]'
    planned_as   meaning = '"SUM(ride_time) over the rows of trips"'
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import astuple
from typing import Any, NamedTuple

from flowkb.kb.errors import InputError
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.model import Expression, Flow, Trait

#: A password or a path in these params is written in another way from one file to the next.
_SETTINGS = (conventions.OPTION, conventions.CONNECTION, conventions.FILE_PATH)


class PlannedAs(NamedTuple):
    """What a flow records of the plan that it was assembled from."""

    #: The plan's id.
    plan: str = ""
    #: In a sentence, which names a field only where another could stand in its place.
    meaning: str = ""
    #: A hash of that sentence with every field named. It stays the same when such another field is added.
    exact_meaning: str = ""
    #: The IRIs that the names in a question stood for, and the PEs whose totals were written out in it.
    names: tuple[str, ...] = ()
    #: Whether a plain goal was answered as a question.
    by_keys: bool = False
    #: Whether the user chose this plan over another that came first.
    is_alternative: bool = False
    #: The flow's `graph_hash` when it was assembled.
    graph: str = ""


class QuestionRecord(NamedTuple):
    #: By their names in `flowkb.plan`. An option whose value is on a node, which keeps its path true, has None here.
    arguments: dict[str, Any]
    planned_as: PlannedAs


def record_properties(record: QuestionRecord) -> list[Trait]:
    """The properties of a flow that hold the record."""
    facts = {name: value for name, value in record.planned_as._asdict().items() if value}
    return [*_properties(conventions.ASKED, record.arguments), *_properties(conventions.PLANNED_AS, facts)]


def read_record(flow: Flow) -> QuestionRecord | None:
    """The flow's record, or None if it has none. It raises InputError for one that cannot be read."""
    arguments = _values(flow, conventions.ASKED)
    if not arguments:
        return None
    stated = _values(flow, conventions.PLANNED_AS)
    facts: dict[str, Any] = {}
    for name, default in PlannedAs._field_defaults.items():
        value = stated.get(name, default)
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            value = tuple(value)
        if type(value) is not type(default):
            raise unreadable(flow, conventions.PLANNED_AS, name)
        facts[name] = value
    return QuestionRecord(arguments, PlannedAs(**facts))


def planned_as_or_blank(flow: Flow) -> PlannedAs:
    """What the flow records of its plan, for a caller to whom a missing or unreadable record is no error."""
    try:
        record = read_record(flow)
    except InputError:
        return PlannedAs()
    return record.planned_as if record else PlannedAs()


def unreadable(flow: Flow, ptype: str, name: str) -> InputError:
    cause = f"the flow's property {ptype} has a value for {name!r} that flowkb did not write."
    return InputError(f"{cause} Plan the question again with `kb plan`.", flow.file)


def graph_hash(flow: Flow) -> str:
    """A hash of the flow's edges and of what its nodes do, which a rewrite changes and a move does not."""
    parts: list[object] = [(edge.source, edge.target, edge.is_enabled) for edge in flow.edges]
    for node in flow.nodes:
        expressions = [astuple(param.expression) for param in node.params if param.ptype not in _SETTINGS]
        parts.append((node.name, node.optype, node.engine, expressions))
    return short_hash(json.dumps(parts))


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _properties(ptype: str, values: Mapping[str, object]) -> list[Trait]:
    properties = []
    for name, value in values.items():
        operand = conventions.quote_value(json.dumps(value, ensure_ascii=False))
        properties.append(Trait(ptype, Expression(leftop=name, op="=", rightop=operand)))
    return properties


def _values(flow: Flow, ptype: str) -> dict[str, Any]:
    values = {}
    for stated in flow.properties:
        if stated.ptype != ptype:
            continue
        name = stated.expression.leftop
        try:
            values[name] = json.loads(conventions.unquote(stated.expression.rightop))
        except (ValueError, RecursionError):
            raise unreadable(flow, ptype, name) from None
    return values
