"""Opening a database, and reading a table.

A connection here has no variable in it. It is PostgreSQL's URL or `name=value` pairs, the absolute path of a SQLite
file, or `duckdb:///` before the absolute path of a DuckDB file.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from flowkb.connectors.extras import needed
from flowkb.connectors.interrupts import interruptible
from flowkb.kb.errors import InputError, RunError
from flowkb.kb.xlm.connections import database_file, is_duckdb, is_server

if TYPE_CHECKING:
    from flowkb.connectors.databases.database import Database
    from flowkb.connectors.databases.postgres import PostgresDatabase

_POSTGRES = re.compile(r"postgres(?:ql)?(?:\+\w+)?://")


def is_postgres(connection: str) -> bool:
    return bool(_POSTGRES.match(connection)) or (is_server(connection) and "://" not in connection)


def check_connection(connection: str, step: str) -> None:
    """Raise InputError for a connection to another kind of database, or whose driver is not installed."""
    if not is_server(connection):
        return
    if not is_postgres(connection):
        scheme = connection.partition("://")[0]
        kinds = "postgresql://..., sqlite:///FILE or duckdb:///FILE"
        raise InputError(f"{step} connects to {scheme}. A table is in {kinds}.")
    needed("psycopg", f"{step}, which uses PostgreSQL,")


def read_table(
    connection: str, table: str, schema: Any, snapshot: str = "", settings: Mapping[str, str] | None = None
) -> Iterator[Any]:
    """The table's rows as batches. With a `snapshot` that PostgreSQL has exported, they are as they were then."""
    from flowkb.connectors.type_coercion import fitted

    reading = postgres_transaction(connection, snapshot) if snapshot else transaction(connection)
    # The query must end before its connection does, even if not all its rows are taken.
    with reading as database, closing(database.read(table, schema)) as columns:
        yield from fitted(columns, schema, f"The table {table}", settings)


def stamp_of(connection: str, table: str) -> object:
    """Something that changes if the table's rows do. For PostgreSQL that takes a pass over them."""
    if is_server(connection):
        with transaction(connection) as database:
            name = database.table(table)
            return database.rows(f"SELECT count(*), sum(hashtextextended(CAST(_row AS text), 0)) FROM {name} AS _row")
    path = database_file(connection)
    log = f"{path}.wal" if is_duckdb(connection) else f"{path}-wal"
    stamps = []
    for file in (Path(path), Path(log)):
        if file.exists():
            status = file.stat()
            stamps.append((status.st_size, status.st_mtime_ns))
    return stamps


@contextmanager
def transaction(connection: str) -> "Iterator[Database]":
    """The database as it is at one moment. Nothing is committed."""
    with connected(connection) as database:
        database.begin_reading()
        yield database


@contextmanager
def postgres_transaction(connection: str, snapshot: str = "") -> "Iterator[PostgresDatabase]":
    """A database in PostgreSQL as it is at one moment: that of the `snapshot`, if one is given."""
    from flowkb.connectors.databases.postgres import PostgresDatabase

    with closing(PostgresDatabase(connection)) as database, interruptible(database.interrupt):
        database.begin_reading(snapshot)
        yield database


@contextmanager
def connected(connection: str, *, is_written: bool = False) -> "Iterator[Database]":
    """An open database. A file that `is_written` is created if there is none."""
    with closing(_open(connection, is_written)) as database, interruptible(database.interrupt):
        yield database


def _open(connection: str, is_written: bool) -> "Database":
    """Each kind is imported only here, since its driver takes time to load."""
    if is_server(connection):
        from flowkb.connectors.databases.postgres import PostgresDatabase

        return PostgresDatabase(connection)
    path = database_file(connection)
    if not is_written and not Path(path).is_file():
        raise RunError(f"There is no database {path}.")
    if is_duckdb(connection):
        from flowkb.connectors.databases.duckdb_file import DuckdbDatabase

        return DuckdbDatabase(path, is_written)
    from flowkb.connectors.databases.sqlite import SqliteDatabase

    return SqliteDatabase(path, is_written)
