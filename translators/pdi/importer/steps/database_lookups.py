"""Database lookup, which gives each row values from the first row of a table that meets some conditions.

PDI asks the database for each row, so a null key matches nothing. With "Load all data from table" it looks in its own
cache instead. There null matches null, and of several matches Kettle has the first and Hop the last, with no error.
"""

from dataclasses import replace
from typing import NamedTuple

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Name, Term
from flowkb.relational.expressions.data_types import TIMES
from flowkb.relational.expressions.terms import call, formula, same
from flowkb.relational.relation import Relation
from flowkb.translators.pdi.elements import PdiElement
from flowkb.translators.pdi.importer.conversions import converted
from flowkb.translators.pdi.importer.step import FaultyStepError, PdiStep, constant_term
from flowkb.translators.pdi.importer.steps.joins import one_row_for_each_key
from flowkb.translators.pdi.importer.steps.lookup_tables import LookupKey, lookup_table
from flowkb.translators.pdi.importer.steps.texts import trimmed
from flowkb.translators.pdi.importer.streams import PdiStream
from flowkb.translators.pdi.masks import Mask


class _Comparison(NamedTuple):
    #: $1 is the table's column, and the others are fields of the stream.
    template: str
    #: The settings that name those fields.
    settings: tuple[str, ...] = ("name",)


#: LIKE is not here, since databases differ in whether it tells letter case apart.
_COMPARISONS = {
    **{operator: _Comparison(f"$1 {operator} $2") for operator in ("=", "<>", "<", "<=", ">", ">=")},
    "BETWEEN": _Comparison("$1 >= $2 AND $1 <= $3", ("name", "name2")),
    "IS NULL": _Comparison("$1 IS NULL", ()),
    "IS NOT NULL": _Comparison("NOT $1 IS NULL", ()),
}


class _Matches(NamedTuple):
    """The table's chosen row for each value of the stream's keys."""

    rows: Relation
    #: The column of the rows that each of the stream's keys must equal.
    keys: list[str]
    #: The column for each of the table's that is looked up.
    values: dict[str, str]
    #: The column with the number of the table's rows that match.
    count_column: str


def database_lookup(step: PdiStep) -> PdiStream:
    stream = step.stream()
    keys = [_lookup_key(step, stream, element) for element in step.all("lookup/key")]
    if not (keys and step.all("lookup/value") and step.text("lookup/table")):
        raise FaultyStepError("it needs a table, a key, and a value to look up.")
    is_preloaded = step.flag("cache") and step.flag("cache_load_all")
    if is_preloaded and any(key.operator != "=" for key in keys):
        raise InputError("it loads the whole table, and has a condition other than =.")

    table = lookup_table(step, stream, keys)
    keys = [key._replace(column=step.field(table, key.column)) for key in keys]
    key_fields = []
    key_terms = []
    for key in keys:
        key_fields += key.fields
        key_terms += [_key_value(stream, field, table.type_of(key.column)) for field in key.fields]
    stream, key_columns = stream.with_columns_for(key_terms)
    matches = _matches(step, table, keys, stream.rows, key_columns, is_preloaded)

    conditions = []
    for pair in zip(key_columns, matches.keys, strict=True):
        conditions.append(same(*pair) if is_preloaded else call("=", *pair))
    rows = step.algebra.join("LeftOuterJoin", stream.rows, matches.rows, *conditions)
    stream = replace(stream, rows=rows, is_shuffled=True)
    if step.flag("lookup/fail_on_multiple") and not is_preloaded:
        ambiguous = stream.filtered(call(">", matches.count_column, 1))
        step.fail_on(ambiguous.rows, key_fields, f"several rows of {step.text('lookup/table')} match one lookup.")
    if step.flag("lookup/eat_row_on_failure"):
        stream = stream.filtered(call(">", matches.count_column, 0))
    return stream.extended(_looked_up_values(step, stream, table, matches))


def _lookup_key(step: PdiStep, stream: PdiStream, element: PdiElement) -> LookupKey:
    operator = element.text("condition", "=").strip().upper()
    if operator not in _COMPARISONS:
        raise InputError(f"it has the condition {operator}, whose meaning depends on the database.")
    fields = [step.typed_field(stream, element.text(setting)) for setting in _COMPARISONS[operator].settings]
    return LookupKey(element.text("field"), operator, fields)


def _key_value(stream: PdiStream, field: str, column_type: str) -> Term:
    """A field in the data type of the column that it is compared with."""
    own_type = stream.type_of(field)
    mask = stream.mask(field)
    if own_type == "timestamp" and not mask.has_clock:
        raise InputError(f"the mask of {field!r} hides its time of day, which only some releases of PDI then drop.")
    if own_type in TIMES and column_type in TIMES:
        return Name(field)
    return converted(Name(field), own_type, column_type, mask)


def _matches(
    step: PdiStep, table: PdiStream, keys: list[LookupKey], rows: Relation, key_columns: list[str], is_preloaded: bool
) -> _Matches:
    """The match for each value of the `key_columns` of the rows, which has one column for each field of each key."""
    algebra = step.algebra
    table_keys = [key.column for key in keys]
    if any(key.operator != "=" for key in keys):
        table, table_keys = _candidates(table, keys, rows, key_columns)
    wanted = [step.field(table, element.text("name")) for element in step.all("lookup/value")]
    names = {column: algebra.hidden("found") for column in [*table_keys, *wanted]}
    hidden_keys = [names[column] for column in table_keys]
    takes_last = is_preloaded and step.transformation.is_hop_pipeline
    chosen, count_column = one_row_for_each_key(table, names, hidden_keys, "MAX_BY" if takes_last else "MIN_BY")
    return _Matches(chosen, hidden_keys, names, count_column)


def _candidates(
    table: PdiStream, keys: list[LookupKey], rows: Relation, key_columns: list[str]
) -> tuple[PdiStream, list[str]]:
    """The table's rows, each beside every value of the keys that it matches; and the columns with that value."""
    algebra = table.algebra
    sought = [algebra.hidden("sought") for _ in key_columns]
    unused = iter(sought)
    conditions = []
    for key in keys:
        operands = [next(unused) for _ in key.fields]
        conditions.append(formula(_COMPARISONS[key.operator].template, key.column, *operands))
    if not sought:
        return table.with_subset(algebra.filter(table.rows, *conditions)), []
    values = algebra.distinct(algebra.project(rows, dict(zip(sought, map(Name, key_columns), strict=True))))
    return table.with_subset(algebra.join("Join", values, table.rows, *conditions)), sought


def _looked_up_values(step: PdiStep, stream: PdiStream, table: PdiStream, matches: _Matches) -> dict[str, Term]:
    """The new fields. Each has its column's data type, whatever the step states, and its default where none matches."""
    values: dict[str, Term] = {}
    for element in step.all("lookup/value"):
        column = step.field(table, element.text("name"))
        value: Term = Name(matches.values[column])
        if table.type_of(column) == step.data_type(element) == "string":
            value = trimmed(step, stream, element, value)
        if element.text("default"):
            default = constant_term(element.text("default"), table.type_of(column), Mask())
            value = call("IF", call(">", matches.count_column, 0), value, default)
        values[stream.new_name(element.text("rename") or element.text("name"), *values)] = value
    return values
