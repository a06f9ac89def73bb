"""The steps that read and write tables."""

from collections.abc import Mapping
from dataclasses import replace

from sqlglot import exp

from flowkb.kb.errors import InputError, listing
from flowkb.kb.expressions.model import Name, Term
from flowkb.relational.algebra import carried
from flowkb.relational.declarations import Columns
from flowkb.relational.expressions.typed import UNKNOWN
from flowkb.relational.limits import LARGEST_SCRIPT, check_count
from flowkb.relational.relation import Key, in_order
from flowkb.translators.pdi.importer.connections import dialect_of, url_of
from flowkb.translators.pdi.importer.step import FaultyStepError, PdiStep, StoredStream
from flowkb.translators.pdi.importer.steps.table_columns import declare_tables
from flowkb.translators.pdi.importer.streams import PdiStream, in_source_order
from flowkb.translators.sql.queries import QueryReader
from flowkb.translators.sql.scope import Around
from flowkb.translators.sql.syntax import statements, syntax_of
from flowkb.translators.sql.tables import Tables

_UNREADABLE_OUTPUT_FLAGS = {
    "partitioning_enabled": "writes a table for each period",
    "tablename_in_field": "takes the name of its table from a field",
    "return_keys": "gives back the keys that the database makes",
    "ignore_errors": "skips rows that the database refuses",
}


def table_input(step: PdiStep) -> PdiStream:
    """The rows of the step's query, which is read as any SQL is."""
    if step.inputs:
        raise InputError("its query takes values from another step.")
    step.refuse_flags({"execute_each_row": "runs its query for each row that comes, and none does"})
    sql = step.resolved("sql") if step.flag("variables_active") else step.text("sql")
    result_types = {field.text("name"): step.data_type(field) for field in step.all("row-meta/value-meta")}
    stream, guessed = query_rows(step, sql, result_types)
    if limit := step.count(step, "limit"):
        stream = stream.with_rows(step.algebra.top(stream.rows, [Key(stream.place)], limit))
    if untyped := _untyped(guessed, result_types):
        step.context.note(
            f"The data types of {listing(untyped)} are not known, "
            "so a column is text unless the query uses it as a number. --tables can give them."
        )
    return stream


def query_rows(step: PdiStep, sql: str, result_types: Mapping[str, str]) -> tuple[PdiStream, dict[str, Columns]]:
    """The rows of a query of the step's database, and by table, the columns that had to be guessed."""
    algebra = step.algebra
    syntax = syntax_of(dialect_of(step), algebra.dictionary)
    check_count(len(sql), LARGEST_SCRIPT, "characters in one query")
    trees = statements(sql, syntax)
    if len(trees) != 1 or not isinstance(trees[0], exp.Query):
        raise InputError("its SQL is not one query.")
    query = trees[0]

    tables = Tables(algebra, step.context)
    tables.connection = url_of(step)
    tables.origin = algebra.origin
    guessed = declare_tables(step, tables, query, result_types)
    stream = _query_stream(step, QueryReader(algebra, syntax, tables), query)
    if query.is_star and _untyped(guessed, result_types):
        scan = next(relation for relation in in_order([stream.rows]) if not relation.inputs)
        stream = replace(stream, open_at=scan)
    return stream, guessed


def _untyped(guessed: Mapping[str, Columns], result_types: Mapping[str, str]) -> list[str]:
    """The tables that have a column whose data type the step does not give either."""
    return [table for table, columns in guessed.items() if UNKNOWN in columns.values() or not result_types]


def _query_stream(step: PdiStep, reader: QueryReader, query: exp.Query) -> PdiStream:
    """The query's rows, in the order of its ORDER BY."""
    algebra = step.algebra
    result = reader.query(query, Around())
    values = carried(result.names)
    order = []
    for key in result.order:
        column = algebra.hidden("order")
        values[column] = Name(key.column)
        order.append(key._replace(column=column))
    stream = in_source_order(algebra, algebra.project(result.rows, values))
    if not order:
        return stream
    sorted_by = [key.column for key in result.order]
    if not set(sorted_by).issubset(result.names):
        sorted_by = []
    return replace(stream.renumbered(stream.rows, order, sorted_by), is_sorted=True, is_shuffled=False)


def table_output(step: PdiStep) -> StoredStream:
    step.refuse_flags(_UNREADABLE_OUTPUT_FLAGS)
    if step.flag("truncate"):
        step.refuse_flags({"only_when_have_rows": "empties its table only if a row comes"})
    stream = step.stream()
    schema = step.variables.deferred(step.text("schema"))
    name = step.variables.deferred(step.text("table"))
    if not step.text("table"):
        raise FaultyStepError("it names no table.")
    values: dict[str, Term] = {}
    if step.flag("specify_fields"):
        for element in step.all("fields/field"):
            values[element.text("column_name")] = Name(step.field(stream, element.text("stream_name")))
    rows = step.algebra.project(stream.rows, values or carried(stream.fields))
    table = ".".join(filter(None, [schema, name]))
    mode = "replace" if step.flag("truncate") else "append"
    return StoredStream(step.algebra.sink("TableOutput", rows, table=table, connection=url_of(step), mode=mode), stream)
