"""A SQLite file."""

import base64
import os
import sqlite3
from collections.abc import Generator, Iterable
from contextlib import closing, suppress
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa

from flowkb.connectors.databases.database import BATCH_ROWS, Database
from flowkb.connectors.databases.sqlite_affinity import affinity_of
from flowkb.connectors.files import changed_error, make_folder_for, version_of
from flowkb.connectors.python_values import columns_of
from flowkb.kb.errors import RunError
from flowkb.kb.xlm.conventions import quoted

#: The column that is created for each of Arrow's types. Any other is text, since SQLite would round a decimal.
_COLUMN_TYPES = {"int64": "INTEGER", "double": "REAL", "bool": "BOOLEAN", "binary": "BLOB"}
#: What SQLite says if it cannot create a log: in a folder that the user may not change, and on a read-only volume.
_NO_LOG_ERRORS = (sqlite3.SQLITE_READONLY_DIRECTORY, sqlite3.SQLITE_CANTOPEN)


class SqliteDatabase(Database):
    def __init__(self, path: str, is_written: bool) -> None:
        super().__init__(path, sqlite3.Error)
        self._path = path
        #: For a file that is read with no locks: its version when it was opened.
        self._unlocked_version: object = None
        make_folder_for(path)
        with self.driver_errors():
            self.link = _connect(path)
            try:
                if not is_written and self._cannot_make_log():
                    self.link.close()
                    self._unlocked_version = version_of(path)
                    self.link = _connect(path, "?immutable=1")
            except sqlite3.Error:
                self.link.close()
                raise

    def begin_reading(self) -> None:
        """Start a transaction. A file that ends inside a page is refused: SQLite would take the rest for zeros."""
        super().begin_reading()
        # This takes the lock that keeps writers from the file, unless they have a log.
        self.rows("PRAGMA schema_version")
        ((page_size,),) = self.rows("PRAGMA page_size")
        ((page_count,),) = self.rows("PRAGMA page_count")
        if not self._has_log() and Path(self._path).stat().st_size < page_size * page_count:
            raise RunError(f"{self._path} is cut off: its last page is incomplete. Copy or download it again.")

    def existing(self, table: str) -> str | None:
        query = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name = :name COLLATE NOCASE"
        found = self.rows(query, name=table)
        return quoted(found[0][0]) if found else None

    def name_of(self, schema: str | None, table: str) -> str:
        return table

    def read(self, table: str, schema: Any) -> Generator[list[Any], None, None]:
        names = self.column_names(table, schema.names)
        declared = dict(self.rows("SELECT name, type FROM pragma_table_xinfo(:table)", table=table))
        affinities = [affinity_of(declared.get(name, "")) for name in names]
        chosen = ", ".join(map(quoted, names))
        with self.driver_errors(), closing(self.link.execute(f"SELECT {chosen} FROM {self.table(table)}")) as cursor:
            while rows := cursor.fetchmany(BATCH_ROWS):
                columns = zip(*rows, strict=True)
                yield list(map(_column, columns, schema.types, affinities))
        if self._unlocked_version and version_of(self._path) != self._unlocked_version:
            raise changed_error(self._path)

    def _cannot_make_log(self) -> bool:
        """Whether the file is in WAL mode, has no log, and is in a folder where none can be made.

        SQLite then refuses even to read it, although all its rows are in the file.
        """
        try:
            self.link.execute("PRAGMA schema_version")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode in _NO_LOG_ERRORS and not self._has_log():
                return True
            raise
        return False

    def _has_log(self) -> bool:
        """Whether a write-ahead log or a journal lies beside the file, with pages that the file may lack."""
        for ending in ("-wal", "-journal"):
            with suppress(OSError):
                if Path(os.path.realpath(self._path) + ending).stat().st_size:
                    return True
        return False

    def _name_parts(self, table: str) -> list[str]:
        """SQLite has no schemas, so a dot is part of the name."""
        return [table]

    def _declared(self, kind: Any) -> str:
        return _COLUMN_TYPES.get(str(kind), "TEXT")

    def _load(self, target: str, schema: Any, batches: Iterable[Any]) -> None:
        marks = ", ".join("?" * len(schema))
        self.link.executemany(f"INSERT INTO {target} VALUES ({marks})", _rows_of(batches))


def _connect(path: str, options: str = "") -> sqlite3.Connection:
    uri = Path(path).absolute().as_uri() + options
    return sqlite3.connect(uri, timeout=30, isolation_level=None, check_same_thread=False, uri=True)


def _column(values: tuple[Any, ...], kind: Any, affinity: str) -> list[Any]:
    """A column may hold values of several classes. Where text is wanted, each is given as its text."""
    if not pa.types.is_string(kind):
        return list(values)
    return [value if value is None or isinstance(value, str) else _as_text(value, affinity) for value in values]


def _as_text(value: float | bytes, affinity: str) -> str:
    if not isinstance(value, bytes):
        return str(value)
    # A program that binds its strings as bytes leaves blobs in a column of text.
    if affinity == "TEXT":
        with suppress(UnicodeDecodeError):
            return value.decode()
    return base64.b64encode(value).decode()


def _rows_of(batches: Iterable[Any]) -> Generator[list[Any], None, None]:
    for batch in batches:
        for row in zip(*columns_of(batch), strict=True):
            yield [str(value) if isinstance(value, date | Decimal) else value for value in row]
