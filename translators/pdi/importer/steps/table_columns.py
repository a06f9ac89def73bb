"""The columns of the tables that a Table input's query reads, which a transformation does not list.

They come from --tables, or else from the database if it is an SQLite file, or else are guessed from the query.
"""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from urllib.parse import quote

from sqlglot import exp

from flowkb.connectors.drafts import sqlite_types
from flowkb.connectors.environment import Environment
from flowkb.kb.errors import InputError
from flowkb.kb.xlm.conventions import SQLITE
from flowkb.relational.declarations import Columns
from flowkb.relational.expressions.typed import UNKNOWN
from flowkb.translators.context import Context
from flowkb.translators.pdi.importer.step import PdiStep
from flowkb.translators.sql.tables import SqlTable, Tables, name_of

_ORDERING = (exp.Ordered, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between)


def declare_tables(
    step: PdiStep, tables: Tables, query: exp.Query, result_types: Mapping[str, str]
) -> dict[str, Columns]:
    """Tell `tables` what columns the query's tables have, and give those that were guessed, by table.

    `result_types` has the data types of the query's result, as far as the step says them.
    """
    named_queries = {cte.alias.casefold() for cte in query.find_all(exp.CTE)}
    references = [table for table in query.find_all(exp.Table) if table.name.casefold() not in named_queries]
    guessed: dict[str, Columns] = {}
    for table in references:
        if tables.find(table) is not None:
            continue
        name = name_of(table)
        columns = _columns_in_sqlite(step.context, tables.connection, table.name)
        if not columns:
            columns = _guessed_columns(query, table, len(references) == 1, result_types)
            guessed[name] = columns
        tables.declared[name.casefold()] = SqlTable(name, columns)
    return guessed


def _columns_in_sqlite(context: Context, url: str, table: str) -> dict[str, str]:
    if not url.startswith(SQLITE):
        return {}
    with suppress(InputError, sqlite3.Error):
        path = Environment(context.folder).connection(url, "")
        with closing(sqlite3.connect(f"file:{quote(path or '/')}?mode=ro", uri=True)) as database:
            return sqlite_types.column_types(database.execute, table, context.dictionary)
    return {}


def _guessed_columns(
    query: exp.Query, table: exp.Table, is_only_table: bool, result_types: Mapping[str, str]
) -> dict[str, str]:
    """The table's columns that the query names. `result_types` has those of the query's result, if PDI kept them."""
    columns = dict(result_types) if is_only_table and query.is_star else {}
    spellings: dict[str, str] = {}
    for name in columns:
        spellings.setdefault(name.casefold(), name)
    for column in _mentions(query, table, is_only_table):
        name = spellings.setdefault(column.name.casefold(), column.name)
        result_name = column.parent.alias if isinstance(column.parent, exp.Alias) else column.name
        if columns.get(name, UNKNOWN) == UNKNOWN:
            columns[name] = result_types.get(result_name) or _suggested_type(column)

    for column in query.find_all(exp.Column):
        if isinstance(column.parent, _ORDERING) and columns.get(column.name) == UNKNOWN:
            raise InputError(
                f"its query depends on the order of {column.name}, whose data type is not known. Give --tables."
            )
    if not columns:
        raise InputError(f"the columns of {table.name} are not known. Give --tables, or list them in the query.")
    return columns


def _mentions(query: exp.Query, table: exp.Table, is_only_table: bool) -> Iterator[exp.Column]:
    """Each place where the query names a column of the table."""
    aliases = {alias.alias.casefold() for alias in query.find_all(exp.Alias) if alias.this.name != alias.alias}
    for column in query.find_all(exp.Column, bfs=False):
        if column.is_star:
            continue
        if column.table:
            if column.table.casefold() == table.alias_or_name.casefold():
                yield column
        elif not is_only_table:
            raise InputError(f"the columns of its tables are not known, nor which has {column.name}. Give --tables.")
        elif column.name.casefold() not in aliases:
            yield column


def _suggested_type(column: exp.Column) -> str:
    """The type that a column's use suggests: a number if it is summed or beside one, and text if it is beside text."""
    parent = column.parent
    if isinstance(parent, exp.Anonymous) and parent.name.upper() in ("SUM", "AVG"):
        return "double"
    if not isinstance(parent, exp.Binary | exp.Predicate):
        return UNKNOWN
    literals = [operand for operand in parent.iter_expressions() if isinstance(operand, exp.Literal)]
    if any(literal.is_number for literal in literals):
        return "double"
    return "string" if literals else UNKNOWN
