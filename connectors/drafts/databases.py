"""The tables of a SQL database, with the keys and foreign keys that it declares."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from flowkb.connectors.databases.connection import check_connection, transaction
from flowkb.connectors.databases.database import Database
from flowkb.connectors.databases.duckdb_file import DuckdbDatabase
from flowkb.connectors.databases.postgres import PostgresDatabase
from flowkb.connectors.databases.table_writer import LEDGER
from flowkb.connectors.drafts import database_catalogues, duckdb_types, postgres_types, sqlite_types
from flowkb.connectors.drafts.database_catalogues import CatalogueQueries
from flowkb.connectors.drafts.model import ColumnPlace, DraftColumn, DraftTable, TablePlace, check, check_width
from flowkb.connectors.environment import Environment
from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.errors import InputError, RunError
from flowkb.kb.passwords import replace_passwords
from flowkb.kb.xlm.connections import database_file, is_duckdb, is_server, scheme_of_file
from flowkb.kb.xlm.conventions import CONNECTION, DUCKDB, SQLITE


def is_database(subject: str) -> bool:
    """Whether this is a database's file, the URL of one, or a variable, which is taken to hold that."""
    if Path(subject).is_file():
        return bool(scheme_of_file(subject))
    return bool(re.match(r"sqlite:|duckdb:|postgres(ql)?(\+\w+)?:|\$\{\w+\}$", subject))


def tables_in(connection: str, home: Path, dictionary: Dictionary) -> list[DraftTable]:
    """The tables and views that can be read. The draft names a file from `home`, and a password as `${PGPASSWORD}`."""
    with _opened(connection, home) as (database, written):
        tables = _tables(database, written, dictionary)
        _add_keys(database, tables)
        _add_references(database, tables)
    if not tables:
        raise InputError(f"There is no table in {written}.")
    return tables


def tables_named(
    connection: str, home: Path, dictionary: Dictionary, places: Iterable[TablePlace]
) -> dict[TablePlace, DraftTable]:
    """Those of these tables that the database has, in any letter case, with their columns and no keys."""
    with _opened(connection, home) as (database, written):
        queries = _queries(database)
        usual_schemas = [schema.casefold() for (schema,) in database.rows(queries.usual_schemas)]
        names: dict[tuple[str, str], str] = {}
        for schema, table in database.rows(queries.tables):
            for own_schema in [schema] if schema else ["", *usual_schemas]:
                name = database.name_of(schema, table)
                names.setdefault((own_schema.casefold(), table.casefold()), name)
                # PostgreSQL may have both "Orders" and orders, so the very spelling comes first.
                names[own_schema, table] = name
        tables = {}
        for place in places:
            # SQLite has no schemas.
            schema = place.schema if usual_schemas else ""
            if found := names.get((schema, place.table)) or names.get((schema.casefold(), place.table.casefold())):
                tables[place] = _table(database, found, written, dictionary)
    return tables


@contextmanager
def _opened(connection: str, home: Path) -> Iterator[tuple[Database, str]]:
    """The database, and its connection as a draft writes it. A failure is a fault of the input."""
    environment = Environment(Path.cwd())
    url = environment.connection(scheme_of_file(connection) + connection, "The database")
    check_connection(url, "The database")
    if is_server(url) or "${" in connection:
        written = replace_passwords(CONNECTION, connection, lambda _password: "${PGPASSWORD}")
    else:
        scheme = DUCKDB if is_duckdb(url) else SQLITE
        written = scheme + Path(os.path.relpath(database_file(url), home)).as_posix()
    try:
        with transaction(url) as database:
            yield database, written
    except RunError as error:
        raise InputError(environment.hidden(error.message)) from None


def _queries(database: Database) -> CatalogueQueries:
    if isinstance(database, PostgresDatabase):
        return database_catalogues.POSTGRES
    if isinstance(database, DuckdbDatabase):
        return database_catalogues.DUCKDB
    return database_catalogues.SQLITE


def _tables(database: Database, connection: str, dictionary: Dictionary) -> list[DraftTable]:
    listed = database.rows(_queries(database).tables)
    tables = []
    failures = {}
    for name in sorted(database.name_of(schema, table) for schema, table in listed if table != LEDGER):
        try:
            table = _table(database, name, connection, dictionary)
        except RunError as error:
            # Such as a view of a table that is gone. The failure may have ended the transaction.
            failures[name] = error
            database.execute("ROLLBACK")
            database.begin_reading()
            continue
        if table.columns:
            tables.append(table)
    if failures and not tables:
        raise next(iter(failures.values()))
    for name, failure in failures.items():
        tables[0].notes.append(check(f"{name} is not in this draft, since it cannot be read. {failure.message}"))
    return tables


def _table(database: Database, name: str, connection: str, dictionary: Dictionary) -> DraftTable:
    columns = _columns(database, name, dictionary)
    check_width(len(columns), name)
    return DraftTable(name, {"fk:table": name, "fk:connection": connection}, columns)


def _columns(database: Database, table: str, dictionary: Dictionary) -> list[DraftColumn]:
    if isinstance(database, PostgresDatabase):
        return postgres_types.draft_columns(database, table)
    if isinstance(database, DuckdbDatabase):
        return duckdb_types.draft_columns(database, table)
    return sqlite_types.draft_columns(database.rows, table, dictionary)


def _add_keys(database: Database, tables: list[DraftTable]) -> None:
    keys: dict[str, list[str]] = {}
    for schema, name, label in database.rows(_queries(database).primary_keys):
        keys.setdefault(database.name_of(schema, name), []).append(label)
    for table in tables:
        key = keys.get(table.name, [])
        # A login may read some columns and not others.
        if {column.label for column in table.columns}.issuperset(key):
            table.key = tuple(key)


def _add_references(database: Database, tables: list[DraftTable]) -> None:
    # SQLite and DuckDB keep the names in a foreign key as the statement spelt them.
    by_name = {table.name.lower(): table for table in tables} | {table.name: table for table in tables}

    def table_at(schema: str | None, name: str) -> DraftTable | None:
        spelt = database.name_of(schema, name)
        return by_name.get(spelt) or by_name.get(spelt.lower())

    listed = database.rows(_queries(database).foreign_keys)
    referred_labels: dict[tuple[str, int, str], list[str]] = {}
    for schema, name, label, target_schema, target_name, target_label, key_place, key_id in listed:
        table, target = table_at(schema, name), table_at(target_schema, target_name)
        if not table or not target:
            continue
        if target_label is None and key_place < len(target.key):
            target_label = target.key[key_place]
        own, referred = _label_in(table, label), _label_in(target, target_label or "")
        if own and referred:
            table.references[own] = ColumnPlace(target.name, referred)
        referred_labels.setdefault((table.name, key_id, target.name), []).append(referred or "")
    for (_, _, target_name), labels in referred_labels.items():
        if all(labels):
            _add_key(by_name[target_name], labels)


def _add_key(table: DraftTable, labels: list[str]) -> None:
    """Note the columns that a foreign key refers to as a key, which they are even if they are not the primary one."""
    if not table.key:
        table.key = tuple(labels)
    elif set(labels) not in [set(key) for key in (table.key, *table.other_keys)]:
        table.other_keys.append(tuple(labels))


def _label_in(table: DraftTable, wanted: str) -> str | None:
    """The table's own spelling of a column."""
    labels = [column.label for column in table.columns]
    if wanted in labels:
        return wanted
    return next((label for label in labels if label.lower() == wanted.lower()), None)
