"""A DuckDB file. Any number of processes may read one, but only while none has it open for writing."""

import time
from collections.abc import Generator, Iterable
from typing import Any

import duckdb
import pyarrow as pa

from flowkb.connectors.databases.database import BATCH_ROWS, Database
from flowkb.connectors.databases.exact_values import ColumnCapacity, DecimalPlaces, FloatBits, PlacesOfSecond, WholeDays
from flowkb.connectors.duckdb_connection import Feed, connect, raise_failure
from flowkb.connectors.files import make_folder_for
from flowkb.connectors.interrupts import stop_if_asked
from flowkb.kb.errors import RunError
from flowkb.kb.xlm.conventions import quoted

#: The ids of the types whose values all fit in 64 bits with a sign.
INTEGERS = ("tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger")
LARGE_INTEGERS = ("ubigint", "hugeint", "uhugeint", "bignum")
_NESTED = ("list", "array", "struct", "map", "union", "variant")
#: Arrow has each of their values just as DuckDB does.
_SHARED_WITH_ARROW = (*INTEGERS, "double", "decimal", "boolean", "blob")
#: The column that is created for each of Arrow's types, decimals aside.
_COLUMN_TYPES = {
    "string": "VARCHAR",
    "int64": "BIGINT",
    "double": "DOUBLE",
    "bool": "BOOLEAN",
    "date32[day]": "DATE",
    "binary": "BLOB",
    "timestamp[us, tz=UTC]": "TIMESTAMPTZ",
}
_CAPACITIES: dict[str, ColumnCapacity] = {
    "date": WholeDays(),
    "timestamp_s": PlacesOfSecond(0),
    "timestamp_ms": PlacesOfSecond(3),
    "float": FloatBits(32),
    "double": FloatBits(64),
    **dict.fromkeys((*INTEGERS, *LARGE_INTEGERS), DecimalPlaces(0)),
}
_TABLES_NAMED = """
SELECT table_schema, table_name FROM information_schema.tables
WHERE table_catalog = current_database() AND lower(table_schema) = lower($schema) AND lower(table_name) = lower($name)
ORDER BY table_name <> $name
"""
#: Another run soon lets go of the file. A shell or a notebook does not, so a longer wait would not help.
_LOCK_WAIT_SECONDS = 5


class DuckdbDatabase(Database):
    def __init__(self, path: str, is_written: bool) -> None:
        super().__init__(path, duckdb.Error)
        if is_written:
            make_folder_for(path)
        with self.driver_errors():
            self.link = _open(path, is_written)
        self.execute("SET TimeZone = 'UTC'")

    def existing(self, table: str) -> str | None:
        found = self.schema_and_name(table)
        return ".".join(map(quoted, [self.catalog(), *found])) if found else None

    def catalog(self) -> str:
        """The name of the database itself, which tells a schema from the file where the two have one name."""
        return str(self.rows("SELECT current_database()")[0][0])

    def schema_and_name(self, table: str) -> tuple[str, str] | None:
        """The database's own spelling of the table's schema and name, if there is such a table."""
        schema, name = self._schema_and_name_as_spelt(table)
        found = self.rows(_TABLES_NAMED, schema=schema, name=name)
        return found[0] if found else None

    def read(self, table: str, schema: Any) -> Generator[list[Any], None, None]:
        values = []
        for (name, stored, *_), kind in zip(self.described(table, schema.names), schema.types, strict=True):
            values.append(_value(quoted(name), stored.id, kind))
        query = f"SELECT {', '.join(values)} FROM {self.table(table)}"
        with self.driver_errors():
            try:
                for batch in self.link.sql(query).to_arrow_reader(BATCH_ROWS):
                    yield batch.columns
            except OSError as error:
                # Arrow reports a failure in mid-query so.
                raise duckdb.Error(str(error)) from error

    def _as_spelt(self, table: str) -> str:
        schema, name = self._schema_and_name_as_spelt(table)
        return ".".join(map(quoted, (self.catalog(), schema, name)))

    def _schema_and_name_as_spelt(self, table: str) -> tuple[str, str]:
        *schema, name = self._name_parts(table)
        return schema[0] if schema else "main", name

    def _declared(self, kind: Any) -> str:
        if pa.types.is_decimal(kind):
            return f"DECIMAL({kind.precision},{kind.scale})"
        return _COLUMN_TYPES[str(kind)]

    def _stored_kind(self, kind: Any, column: Any) -> Any:
        stored = column[1]
        if stored.id == "date" and pa.types.is_timestamp(kind):
            return pa.date32()
        if stored.id in INTEGERS and not pa.types.is_boolean(kind):
            return pa.int64()
        if stored.id in LARGE_INTEGERS and not pa.types.is_string(kind):
            return pa.decimal128(38, 0)
        if stored.id == "decimal":
            size = dict(stored.children)
            return pa.decimal128(size["precision"], size["scale"])
        if stored.id == "boolean":
            return pa.bool_()
        return kind

    def _capacity(self, column: Any) -> ColumnCapacity | None:
        stored = column[1]
        if stored.id == "decimal":
            return DecimalPlaces(dict(stored.children)["scale"])
        return _CAPACITIES.get(stored.id)

    def _load(self, target: str, schema: Any, batches: Iterable[Any]) -> None:
        feed = Feed(batches, schema)
        self.link.register("flowkb_rows", feed)
        try:
            self.link.execute(f"INSERT INTO {target} SELECT * FROM flowkb_rows")
        finally:
            raise_failure([feed])
        self.link.unregister("flowkb_rows")


def _open(path: str, is_written: bool) -> duckdb.DuckDBPyConnection:
    deadline = time.monotonic() + _LOCK_WAIT_SECONDS
    while True:
        try:
            return connect(path, access_mode="read_write" if is_written else "read_only")
        except duckdb.ConnectionException as error:
            raise RunError(f"{path} is open elsewhere in this process. Close that connection first.") from error
        except duckdb.IOException as error:
            if "lock" not in str(error).replace(path, ""):
                raise
            if time.monotonic() > deadline:
                raise RunError(_lock_message(path, str(error))) from error
        stop_if_asked()
        time.sleep(0.1)


def _lock_message(path: str, cause: str) -> str:
    holder = cause.partition(" is held in ")[2].partition(")")[0]
    process = f"another process, {holder})" if holder else "another process"
    return (
        f"{path} is locked by {process}. DuckDB does not share a file that is open for writing, so close it in that "
        "process."
    )


def _value(column: str, stored: str, kind: Any) -> str:
    """SQL for a column of the type with this id. Most go by their text, where Arrow would wrap or widen a value."""
    if stored in _NESTED:
        return f"CAST(to_json({column}) AS VARCHAR)"
    if stored in _SHARED_WITH_ARROW and not pa.types.is_string(kind):
        return column
    if stored == "float" and not pa.types.is_string(kind):
        return f"CAST(CAST({column} AS VARCHAR) AS DOUBLE)"
    if stored == "timestamp_ns" and not pa.types.is_string(kind):
        return f"CAST(CAST({column} AS TIMESTAMP) AS VARCHAR)"
    return f"CAST({column} AS VARCHAR)"
