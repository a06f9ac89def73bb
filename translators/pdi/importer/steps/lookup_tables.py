"""The table of a Database lookup, and the data types of its columns.

PDI asks the database for those. If flowkb cannot, it takes a key's from its field and a value's from the step, and
adds checks that fail the run where the table's rows show that such a guess could change a match or a value.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from sqlglot import exp

from flowkb.kb.errors import InputError, listing
from flowkb.kb.expressions.model import Term
from flowkb.relational.expressions.data_types import NUMBERS, TIMES, family_of
from flowkb.relational.expressions.terms import Operand, any_of, call, cast, formula, text
from flowkb.relational.relation import Relation
from flowkb.translators.pdi.importer.connections import dialect_of
from flowkb.translators.pdi.importer.step import FaultyStepError, PdiStep
from flowkb.translators.pdi.importer.steps.tables import query_rows
from flowkb.translators.pdi.importer.streams import PdiStream

_UNORDERED_OPERATORS = ("=", "IS NULL", "IS NOT NULL")
#: The one text of an integer. Two such texts are equal just if their numbers are.
_PLAIN_INTEGER = "0|-?[1-9][0-9]*"
#: What a number, a date or a boolean can look like when it is read as text.
_OTHER_TYPE = "-?(0|[1-9][0-9]*)([.][0-9]+)?([eE][-+]?[0-9]+)?|[0-9]{4}-[0-9]{2}-[0-9]{2}.*|true|false"
#: By family, the texts that lose nothing if they are read as such a number. 007 and 1.50 would each lose a zero.
_LOSSLESS_TEXTS = {
    "integer": f"({_PLAIN_INTEGER})([.]0)?",
    "double": "-?((0|[1-9][0-9]{0,14})([.]0|[.][0-9]*[1-9])?|[1-9]([.][0-9]+)?e[-+][0-9]+|(?i:inf|infinity|nan))",
    "decimal": "-?(0|[1-9][0-9]*)([.]0|[.][0-9]{0,8}[1-9])?",
}
_WAY_OUT = "Give --tables a file for the table."


class LookupKey(NamedTuple):
    """One condition: the table's column, an operator, and the stream's fields."""

    column: str
    operator: str
    fields: list[str]


def lookup_table(step: PdiStep, stream: PdiStream, keys: list[LookupKey]) -> PdiStream:
    """The columns of the table that the step names, in the order that it asks for."""
    likely_types = _likely_types(step, stream, keys)
    table, guessed = _table_rows(step, likely_types, step.text("lookup/orderby").strip())
    if not guessed:
        return table

    _refuse_guessed_order(step, keys, likely_types)
    step.context.note(
        f"The data types of {listing(guessed)} are not known, so each key is assumed to have the type of its "
        "field, and each value the type that the lookup states. --tables can give them."
    )
    _check_numbers(step, likely_types)
    for element in step.all("lookup/value"):
        column = step.field(table, element.text("name"))
        if not step.data_type(element, default=""):
            _check_untyped_value(step, table, column)
    for key in keys:
        column = step.field(table, key.column)
        if key.fields and table.type_of(column) == "string":
            _check_text_key(step, table, column, stream, key.fields[0])
    return table


def _likely_types(step: PdiStep, stream: PdiStream, keys: list[LookupKey]) -> dict[str, str]:
    """Each column that the step names, with the data type that counts if the table's own is not known."""
    named = [(element.text("name"), step.data_type(element)) for element in step.all("lookup/value")]
    for key in keys:
        named.append((key.column, stream.type_of(key.fields[0]) if key.fields else "string"))
    by_folded_name: dict[str, tuple[str, str]] = {}
    for column, data_type in named:
        if not column:
            raise FaultyStepError("one of its keys or values names no column.")
        by_folded_name.setdefault(column.casefold(), (column, data_type))
    return dict(by_folded_name.values())


def _table_rows(step: PdiStep, column_types: Mapping[str, str], order: str = "") -> tuple[PdiStream, list[str]]:
    """These columns of the table; and its name, in a list, if their data types had to be taken from `column_types`."""
    schema, _, name = step.resolved("lookup/table").strip().rpartition(".")
    source = exp.table_(name, db=step.resolved("lookup/schema").strip() or schema or None)
    columns = [exp.column(column, quoted=True) for column in column_types]
    sql = exp.select(*columns).from_(source).sql(dialect_of(step))
    if order:
        sql += f" ORDER BY {order}"
    with step.naming("table"):
        table, guessed = query_rows(step, sql, column_types)
    return table, list(guessed)


def _refuse_guessed_order(step: PdiStep, keys: list[LookupKey], likely_types: Mapping[str, str]) -> None:
    """Raise InputError if the lookup goes by the order of a number or a text: 9 is before 10, and "9" after "10"."""
    ordered = set(re.findall(r"\w+", step.text("lookup/orderby").casefold()))
    ordered.update(key.column.casefold() for key in keys if key.operator not in _UNORDERED_OPERATORS)
    for column, likely in likely_types.items():
        if column.casefold() in ordered and likely not in TIMES:
            raise InputError(f"it goes by the order of {column}, whose data type is not known. {_WAY_OUT}")


def _check_numbers(step: PdiStep, likely_types: Mapping[str, str]) -> None:
    """Have a run fail if a column that is taken for a number has a value that this would change, such as 007."""
    families = {column: family_of(likely) for column, likely in likely_types.items() if family_of(likely) in NUMBERS}
    if not families:
        return
    texts, _ = _table_rows(step, dict.fromkeys(families, "string"))
    changes = []
    for column, family in families.items():
        changes.append(formula("NOT MATCHES($1, $2)", step.field(texts, column), text(_LOSSLESS_TEXTS[family])))
    cause = f"a column of {step.text('lookup/table')} was taken for a number, which may change a value. {_WAY_OUT}"
    step.fail_on(texts.filtered(any_of(changes)).rows, texts.fields, cause)


def _check_untyped_value(step: PdiStep, table: PdiStream, column: str) -> None:
    """Have a run fail if a column may not be text, where the step states no data type for it."""
    may_be_other = step.algebra.hidden("other")
    summary = step.algebra.group(table.rows, [], {may_be_other: _all_match(column, _OTHER_TYPE)})
    _fail_as_unsure(step, column, step.algebra.filter(summary, call("=", may_be_other, 1)))


def _check_text_key(step: PdiStep, table: PdiStream, column: str, stream: PdiStream, field: str) -> None:
    """Have a run fail if a key column may not be text, and that matters. To PDI, "007" matches the number 7."""
    algebra = step.algebra
    may_be_other = algebra.hidden("other")
    plain_column = algebra.hidden("plain")
    plain_field = algebra.hidden("plain")
    of_table = {may_be_other: _all_match(column, _OTHER_TYPE), plain_column: _all_match(column, _PLAIN_INTEGER)}
    of_stream = {plain_field: _all_match(cast(field, "string"), _PLAIN_INTEGER)}
    both = algebra.join("CrossJoin", algebra.group(table.rows, [], of_table), algebra.group(stream.rows, [], of_stream))
    unsure = algebra.filter(both, formula("$1 = 1 AND ($2 = 0 OR $3 = 0)", may_be_other, plain_column, plain_field))
    _fail_as_unsure(step, column, unsure)


def _fail_as_unsure(step: PdiStep, column: str, unsure: Relation) -> None:
    cause = f"{column} was taken for text, and has only numbers, dates or booleans. {_WAY_OUT}"
    step.fail_on(step.algebra.project(unsure, {"table": text(step.text("lookup/table"))}), ["table"], cause)


def _all_match(value: Operand, pattern: str) -> Term:
    """The aggregate that is 1 if all values match, 0 if one does not, and null if there are none."""
    return formula("MIN(CAST(MATCHES($1, $2) AS integer))", value, text(pattern))
