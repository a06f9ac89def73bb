"""What all the rows of some tables show: data types, settings, keys and references.

It works on any table that a run can read. Each is read by the run's own reader, at last with the data types and the
settings that the draft gives it, so a draft claims nothing that a run would not find.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from flowkb.connectors.column_names import folded
from flowkb.connectors.drafts.column_words import is_like_a_key, thing_in
from flowkb.connectors.drafts.keys import DATA_TYPES_OF_KEYS, composite_key, single_key
from flowkb.connectors.drafts.loaded_rows import LoadedRows, scratch_database
from flowkb.connectors.drafts.model import ColumnPlace, DraftColumn, DraftTable, check
from flowkb.connectors.drafts.references import ReferenceFinder, add_composite_references
from flowkb.connectors.drafts.stored_texts import settle_stored_texts
from flowkb.connectors.drafts.text_tables import settle_cells
from flowkb.connectors.formats.text_files import EncodingError
from flowkb.connectors.shown_values import counted_rows
from flowkb.connectors.sources import Source
from flowkb.kb.errors import RunError

#: No more rows are fetched from one table of a database.
_MOST_FETCHED_ROWS = 10_000_000
#: By the name of a standard type, the data types that a column of it may have, and what holds for each `value`.
_NUMBERS = ("double", "decimal", "integer")
_STANDARD_TYPES = {
    "latitude": (_NUMBERS, "value BETWEEN -90 AND 90"),
    "longitude": (_NUMBERS, "value BETWEEN -180 AND 180"),
    "country": (("string",), "regexp_full_match(value, '[A-Z]{2}')"),
    "emailaddress": (("string",), r"regexp_full_match(value, '[^@\s]+@[^@\s]+')"),
    "ipaddress": (("string",), r"regexp_full_match(value, '\d+(\.\d+){3}|[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]*')"),
}


def profile_files(tables: list[DraftTable], sources: Mapping[str, Source]) -> None:
    """Complete tables that declare no keys. `sources` says, by a table's name, where its rows are."""
    with scratch_database() as connection:
        loaded = {}
        for table in tables:
            try:
                undecided = settle_cells(connection, table, sources[table.name])
                undecided += settle_stored_texts(connection, table, sources[table.name])
                columns = [column for column in table.columns if column.label not in undecided]
                rows = _load(connection, table, sources[table.name], columns)
            except EncodingError:
                raise
            except RunError as error:
                table.notes.append(check(f"its rows could not be read, so little is known of them. {error.message}"))
                continue
            if rows:
                loaded[table.name] = rows
        _add_keys(tables, loaded)


def profile_database(tables: list[DraftTable], settings: Mapping[str, str]) -> None:
    """Add the keys and references that a database does not declare. `settings` has its connection.

    Where it declares some foreign keys, only the columns that are named like keys and lack one are looked into.
    """
    undecided = _settle_tables(tables, settings)
    declares_references = any(table.references for table in tables)
    open_columns = {table.name: _open_columns(table, declares_references) for table in tables}
    if not any(open_columns.values()) and all(table.key for table in tables):
        return
    with scratch_database() as connection:
        loaded = {}
        for table in tables:
            labels = {*open_columns[table.name], *table.key}
            if not table.key:
                labels.update([table.columns[0].label, *table.references])
            source = Source(table.name, {**settings, "table": table.facts["fk:table"]}, {})
            columns = [
                column for column in table.columns if column.label in labels.difference(undecided.get(table.name, ()))
            ]
            try:
                rows = _load(connection, table, source, columns, _MOST_FETCHED_ROWS)
            except RunError as error:
                table.notes.append(check(f"its rows were not searched for keys: {error.message}"))
                continue
            if rows:
                loaded[table.name] = rows
        _add_keys(tables, loaded)


def _settle_tables(tables: list[DraftTable], settings: Mapping[str, str]) -> dict[str, list[str]]:
    """Find the numbers and dates that are stored as text. It returns, by table, the columns that stay in doubt."""
    linked: set[ColumnPlace] = set()
    for table in tables:
        linked.update(table.references.values())
        linked.update(ColumnPlace(table.name, label) for label in (*table.key, *table.references))
    for table in tables:
        for place, column in enumerate(table.columns):
            # The two sides of a join must keep one data type.
            if ColumnPlace(table.name, column.label) in linked:
                table.columns[place] = column._replace(may_be_typed=False)
    in_question = [table for table in tables if any(column.may_be_typed for column in table.columns)]
    if not in_question:
        return {}
    undecided = {}
    with scratch_database() as connection:
        for table in in_question:
            source = Source(table.name, {**settings, "table": table.facts["fk:table"]}, {})
            try:
                undecided[table.name] = settle_stored_texts(connection, table, source, _MOST_FETCHED_ROWS)
            except RunError as error:
                table.notes.append(check(f"its text columns were not searched for numbers and dates: {error.message}"))
    return undecided


def _open_columns(table: DraftTable, declares_references: bool) -> list[str]:
    """The columns of a database's table that may be, or refer to, a key that is not declared."""
    labels = []
    for column in table.columns:
        is_declared = column.label in table.references or table.key == (column.label,)
        if not is_declared and (is_like_a_key(column.label) or not declares_references):
            labels.append(column.label)
    return labels


def _load(
    connection: Any, table: DraftTable, source: Source, columns: list[DraftColumn], most_rows: int | None = None
) -> LoadedRows | None:
    """Those of the columns that may be in a key or have a standard type, if any may, as a run reads them."""
    kept = [column for column in columns if column.data_type in DATA_TYPES_OF_KEYS or _standard_test(table, column)]
    if not kept:
        return None
    read = {column.label: column.data_type for column in kept}
    source = replace(source, settings={**source.settings, **table.settings}, columns=read)
    rows = LoadedRows(connection, source, list(read), most_rows)
    for place, column in enumerate(table.columns):
        test = _standard_test(table, column)
        if test and column.label in read and rows.all_meet(column.label, test):
            table.columns[place] = column._replace(is_standard=True)
    return rows


def _standard_test(table: DraftTable, column: DraftColumn) -> str | None:
    """The condition that the column's values must meet, if it has the name and the data type of a standard type."""
    data_types, condition = _STANDARD_TYPES.get(folded(table.stem(column.label)), ((), None))
    return condition if column.data_type.startswith(data_types) else None


def _add_keys(tables: list[DraftTable], loaded: Mapping[str, LoadedRows]) -> None:
    things = {"".join(thing_in(table)) for table in tables}
    keyless = [table for table in tables if not table.key and table.name in loaded]
    for table in keyless:
        table.key = single_key(table, loaded[table.name], things)
    ReferenceFinder(tables, loaded).add_references()
    for table in keyless:
        rows = loaded[table.name]
        table.key = table.key or composite_key(table, rows)
        if table.key:
            table.notes.insert(0, f"It has {counted_rows(rows.count)}, and its key was checked on every row.")
        else:
            table.notes.insert(0, f"It has {counted_rows(rows.count)}, and no key was found.")
    add_composite_references(tables, loaded)
