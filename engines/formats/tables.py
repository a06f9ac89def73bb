"""Tables in SQLite and PostgreSQL. A connection is a PostgreSQL URL, or the absolute path of a SQLite file."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

import pyarrow as pa

from flowkb.engines.formats.files import make_folder_for
from flowkb.engines.formats.fitting import fitted
from flowkb.engines.formats.names import places_of
from flowkb.engines.runtime.extras import needed
from flowkb.engines.runtime.stopping import interruptible
from flowkb.kb.dictionary.model import LONGEST_POSTGRES_NAME
from flowkb.kb.errors import InputError, RunError
from flowkb.kb.xlm.conventions import quoted

_ROWS = 32_768
_POSTGRES = re.compile(r"postgres(?:ql)?(?:\+\w+)?://")
#: In SQLite and in PostgreSQL. SQLite would round a decimal that was not text.
_DECLARED = {
    "string": ("TEXT", "text"),
    "int64": ("INTEGER", "bigint"),
    "double": ("REAL", "double precision"),
    "bool": ("BOOLEAN", "boolean"),
    "date32[day]": ("TEXT", "date"),
    "binary": ("BLOB", "bytea"),
    "timestamp[us, tz=UTC]": ("TEXT", "timestamptz"),
}


def is_postgres(connection: str) -> bool:
    return bool(_POSTGRES.match(connection)) or ("=" in connection and "://" not in connection)


def check_connection(connection: str, step: str) -> None:
    if not connection.startswith("/"):
        if "://" in connection and not _POSTGRES.match(connection):
            scheme = connection.partition("://")[0]
            raise InputError(f"{step} connects to {scheme}. A table is in postgresql://... or sqlite:///FILE.")
        needed("psycopg", f"{step}, which uses PostgreSQL,")


def check_names(names: Iterable[str], step: str) -> None:
    """PostgreSQL cuts a long name short without an error, so two names could become one."""
    for name in (name for name in names if len(name.encode()) > LONGEST_POSTGRES_NAME):
        cause = f"PostgreSQL keeps only {LONGEST_POSTGRES_NAME} bytes, so shorten it."
        raise InputError(f"{step} has the name {name!r}. {cause}")


def read_table(connection: str, table: str, schema: Any) -> Iterator[Any]:
    if connection.startswith("/") and not Path(connection).is_file():
        raise RunError(f"There is no database {connection}.")
    with transaction(connection) as database:
        yield from fitted(database.read(table, schema.names), schema, f"The table {table}")


def stamp_of(connection: str, table: str) -> object:
    """Something that changes if the table's rows do. For PostgreSQL that takes a pass over them."""
    if connection.startswith("/"):
        files = (each for each in (Path(connection), Path(f"{connection}-wal")) if each.exists())
        return [(each.stat().st_size, each.stat().st_mtime_ns) for each in files]
    with transaction(connection) as database:
        name = database.table(table)
        return database.rows(f"SELECT count(*), sum(hashtextextended(CAST(each AS text), 0)) FROM {name} AS each")


@contextmanager
def transaction(connection: str) -> "Iterator[Database]":
    """What is written is committed at the end, unless that is reached by an error."""
    is_sqlite = connection.startswith("/")
    driver: Any = sqlite3 if is_sqlite else needed("psycopg", "PostgreSQL")
    try:
        if is_sqlite:
            make_folder_for(connection)
            link = driver.connect(connection, timeout=30, isolation_level=None, check_same_thread=False)
            link.execute("BEGIN")
        else:
            link = driver.connect(_POSTGRES.sub("postgresql://", connection), connect_timeout=20)
        with closing(link), interruptible(link.interrupt if is_sqlite else link.cancel_safe):
            yield Database(link, is_sqlite)
            link.commit()
    except driver.Error as error:
        cause = " ".join(str(error).partition("\nLINE")[0].split())
        raise RunError(f"{connection if is_sqlite else 'PostgreSQL'}: {cause}") from error


class Database:
    def __init__(self, link: Any, is_sqlite: bool) -> None:
        self._link = link
        self._is_sqlite = is_sqlite

    def execute(self, sql: str) -> None:
        self._link.execute(sql)

    def rows(self, sql: str) -> list[Any]:
        return list(self._link.execute(sql).fetchall())

    def table(self, table: str) -> str:
        return self._existing(table) or self._name(table)

    def described(self, table: str, wanted: list[str]) -> list[Any]:
        """The driver's description of each wanted column."""
        present = self._link.execute(f"SELECT * FROM {self.table(table)} LIMIT 0").description
        return [present[place] for place in places_of(wanted, [each[0] for each in present], f"The table {table}")]

    def read(self, table: str, wanted: list[str]) -> Iterator[list[list[Any]]]:
        chosen = ", ".join(quoted(each[0]) for each in self.described(table, wanted))
        return self.fetch(f"SELECT {chosen} FROM {self.table(table)}")

    def fetch(self, sql: str) -> Iterator[list[list[Any]]]:
        """The query's columns, some rows at a time."""
        # A named cursor leaves the rows on the server until they are fetched.
        cursor = self._link.cursor() if self._is_sqlite else self._link.cursor("flowkb")
        with closing(cursor):
            cursor.execute(sql)
            while rows := cursor.fetchmany(_ROWS):
                yield [
                    [str(each) if isinstance(each, UUID) else each for each in column]
                    for column in zip(*rows, strict=True)
                ]

    def write(self, table: str, mode: str, schema: Any, batches: Iterable[Any]) -> None:
        """A table that exists keeps its definition, and with `replace` loses its rows."""
        names = schema.names
        check_names([] if self._is_sqlite else [*table.split(".", 1), *names], f"The table {table}")
        if name := self._existing(table):
            present = self._columns(name)
            names = [present[place] for place in places_of(names, present, f"The table {table}")]
            if mode == "replace":
                self._link.execute(f"DELETE FROM {name}")
        else:
            columns = ", ".join(f"{quoted(each.name)} {self._declared(each.type)}" for each in schema)
            self._link.execute(f"CREATE TABLE {(name := self._name(table))} ({columns})")
        target = f"{name} ({', '.join(map(quoted, names))})"
        rows = (row for batch in batches for row in zip(*(each.to_pylist() for each in batch.columns), strict=True))
        if self._is_sqlite:
            plain = ([str(each) if isinstance(each, date | Decimal) else each for each in row] for row in rows)
            self._link.executemany(f"INSERT INTO {target} VALUES ({', '.join('?' * len(names))})", plain)
        else:
            with self._link.cursor().copy(f"COPY {target} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)

    def _name(self, table: str) -> str:
        """In PostgreSQL, a dot parts a schema from its table."""
        return quoted(table) if self._is_sqlite else ".".join(map(quoted, table.split(".", 1)))

    def _existing(self, table: str) -> str | None:
        if self._is_sqlite:
            found = self._link.execute("SELECT 1 FROM sqlite_master WHERE name = ? COLLATE NOCASE", [table])
            return quoted(table) if found.fetchone() else None
        names = (self._name(table), self._name(table.lower()))
        return next((n for n in names if self._link.execute("SELECT to_regclass(%s)", [n]).fetchone()[0]), None)

    def _columns(self, name: str) -> list[str]:
        return [column[0] for column in self._link.execute(f"SELECT * FROM {name} LIMIT 0").description]

    def _declared(self, kind: Any) -> str:
        if pa.types.is_decimal(kind):
            return "TEXT" if self._is_sqlite else f"numeric({kind.precision},{kind.scale})"
        return _DECLARED[str(kind)][not self._is_sqlite]
