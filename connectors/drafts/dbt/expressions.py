"""dbt's SQL and its templates, as the text of a question's expressions.

    {{ TimeDimension('metric_time', 'month') }} >= '2024-01-01'   ->   metric_time__month >= '2024-01-01'

Each expression is typed here as registering will type it, so that a draft has none that would be refused.
"""

import ast
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from flowkb.connectors.drafts.dbt.manifest import NotCoveredError
from flowkb.kb.catalogue.values import misfit
from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Constant, Name, Parameter, Term, rewrite, walk
from flowkb.kb.expressions.parser import parse_expression
from flowkb.kb.expressions.printer import Leaf, leaf_text, to_text
from flowkb.relational.expressions.terms import cast
from flowkb.relational.expressions.typer import data_type_of

_TEMPLATE = re.compile(r"\{\{-?(?P<call>[^{}]*?)-?\}\}")
_COMPARISONS = ("=", "<>", "<", "<=", ">", ">=", "BETWEEN", "IN")
#: The parameters of each call that a template can have, in order.
_PARAMETERS = {
    "Dimension": ("name", "entity_path"),
    "TimeDimension": ("time_dimension_name", "time_granularity_name", "entity_path", "descending", "date_part_name"),
    "Entity": ("entity_name", "entity_path"),
    "Metric": ("metric_name", "group_by"),
}


class Written(NamedTuple):
    """An expression as a draft writes it."""

    text: str
    data_type: str


class Reference(NamedTuple):
    """What a template names: a dimension, an entity, or a metric for each of some entities."""

    #: As dbt joins it, with its entities before it and its period after it.
    name: str
    #: For a metric, the entities.
    for_each: tuple[str, ...] | None = None


def parsed(sql: str) -> Term:
    try:
        term = parse_expression(sql)
    except InputError as error:
        raise NotCoveredError(f"of its SQL {sql!r}: {error.message.removesuffix('.')}") from None
    if any(isinstance(part, Parameter) for part in walk(term)):
        raise NotCoveredError(f"its SQL {sql!r} has a parameter")
    return term


def written(dictionary: Dictionary, term: Term, meaning_of: Callable[[str], Written]) -> Written:
    """The term, with each name replaced by what it means."""
    term = rewrite(term, lambda part: Name(part.name) if isinstance(part, Name) else None)
    meanings = {part.name: meaning_of(part.name) for part in walk(term) if isinstance(part, Name)}

    def data_type(part: Term) -> str:
        return data_type_of(dictionary, None, part, {name: meaning.data_type for name, meaning in meanings.items()})

    def leaf(part: Leaf) -> str:
        return meanings[part.name].text if isinstance(part, Name) else leaf_text(part)

    try:
        return Written(to_text(_with_midnights(term, data_type), leaf), data_type(term))
    except InputError as error:
        raise NotCoveredError(f"of its SQL {to_text(term, leaf)!r}: {error.message.removesuffix('.')}") from None


def condition(dictionary: Dictionary, template: str, meaning_of: Callable[[Reference], Written]) -> str:
    """The text of a filter."""
    meanings: dict[str, Written] = {}

    def placeholder(match: re.Match[str]) -> str:
        name = f"reference_{len(meanings)}"
        meanings[name] = meaning_of(_reference(match["call"]))
        return name

    def meaning(name: str) -> Written:
        if name not in meanings:
            raise NotCoveredError(f"its filter names {name} outside a template")
        return meanings[name]

    result = written(dictionary, parsed(_TEMPLATE.sub(placeholder, template)), meaning)
    if result.data_type != "boolean":
        raise NotCoveredError(f"its filter {result.text!r} is not a condition")
    return result.text


def name_text(name: str) -> str:
    """The name as it stands in an expression."""
    return leaf_text(Name(name))


def _with_midnights(term: Term, data_type: Callable[[Term], str]) -> Term:
    """The term with each date that is compared with a timestamp cast to one. A question would take the whole day."""
    if not isinstance(term, Call):
        return term
    arguments = [_with_midnights(argument, data_type) for argument in term.arguments]
    if term.function in _COMPARISONS and "timestamp" in map(data_type, arguments):
        for place, argument in enumerate(arguments):
            is_date_text = isinstance(argument, Constant) and not misfit(argument.text or "", "date")
            if is_date_text or data_type(argument) == "date":
                arguments[place] = cast(argument, "timestamp")
    return Call(term.function, tuple(arguments))


def _reference(source: str) -> Reference:
    """What a call such as `Dimension('listing__ds').grain('month')` names. It is parsed, and never run."""
    try:
        function, arguments = _call(ast.parse(source.strip(), mode="eval").body)
        name, *_ = _PARAMETERS[function]
        parts = [*arguments.get("entity_path", ()), arguments[name]]
        if date_part := arguments.get("date_part_name"):
            parts.append(f"extract_{date_part}")
        elif grain := arguments.get("time_granularity_name"):
            parts.append(grain)
        joined = "__".join(parts).lower()
        if function == "Metric":
            return Reference(joined, tuple(map(str.lower, arguments["group_by"])))
        return Reference(joined)
    except (SyntaxError, ValueError, LookupError, TypeError, RecursionError, MemoryError):
        # Python's parser reports deep nesting as a MemoryError.
        raise NotCoveredError(f"its filter has the template {source.strip()!r}") from None


def _call(node: ast.expr) -> tuple[str, dict[str, Any]]:
    """The function of a call, and its arguments by name. A method after it adds one."""
    match node:
        case ast.Call(ast.Attribute(inner, "grain" | "date_part" as method), [value]):
            function, arguments = _call(inner)
            parameter = "time_granularity_name" if method == "grain" else "date_part_name"
            return function, {**arguments, parameter: ast.literal_eval(value)}
        case ast.Call(ast.Name(function), values, keywords):
            arguments = dict(zip(_PARAMETERS[function], map(ast.literal_eval, values), strict=False))
            arguments.update({str(keyword.arg): ast.literal_eval(keyword.value) for keyword in keywords})
            return function, arguments
    raise ValueError(node)
