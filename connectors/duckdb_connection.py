"""DuckDB, as a program's engine and as the writer of text files, with Arrow batches going in."""

from collections.abc import Iterable, Iterator
from typing import Any

import duckdb
import pyarrow as pa

from flowkb.connectors.arrow_types import recast
from flowkb.connectors.interrupts import interruptible

#: A timestamp has no zone in DuckDB, and means UTC.
_SQL_TYPES = {"string": "VARCHAR", "integer": "BIGINT", "binary": "BLOB"}


def sql_type(data_type: str) -> str:
    """DuckDB's name for one of flowkb's data types."""
    return _SQL_TYPES.get(data_type, data_type.upper())


def connect(database: str = ":memory:", **settings: str) -> duckdb.DuckDBPyConnection:
    """A connection that downloads no extension, and takes no Python variable for a table."""
    fixed = {"autoinstall_known_extensions": "false", "python_enable_replacements": "false"}
    connection = duckdb.connect(database, config={**fixed, **settings})
    connection.execute("SET enable_progress_bar = false")
    return connection


class Feed:
    """Batches that DuckDB reads once, as it needs them. Timestamps go in with no zone, and mean UTC.

    DuckDB keeps only the text of an error that the batches raise, so the error itself is kept here.
    """

    def __init__(self, batches: Iterable[Any], schema: Any) -> None:
        self.failure: BaseException | None = None
        self._batches = batches
        self._schema = without_zones(schema)

    def __arrow_c_schema__(self) -> Any:
        return self._schema.__arrow_c_schema__()

    # Given a pyarrow reader itself, DuckDB has pyarrow read ahead of it without bound.
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return pa.RecordBatchReader.from_batches(self._schema, self._watched()).__arrow_c_stream__()

    def _watched(self) -> Iterator[Any]:
        try:
            for batch in self._batches:
                if batch.num_rows:
                    yield recast(batch, self._schema)
        except GeneratorExit:
            raise
        except BaseException as error:
            self.failure = error
            raise


def without_zones(schema: Any) -> Any:
    """The schema as DuckDB is given it, in which a timestamp has no zone."""
    fields = []
    for field in schema:
        kind = pa.timestamp("us") if pa.types.is_timestamp(field.type) else field.type
        fields.append(pa.field(field.name, kind))
    return pa.schema(fields)


def raise_failure(feeds: Iterable[Feed]) -> None:
    """Raise the error that the batches of any of these feeds raised."""
    for feed in feeds:
        if feed.failure:
            raise feed.failure


def query_over(batches: Iterable[Any], schema: Any, sql: str) -> list[Any]:
    """The result of a statement that has the batches as the table `given`."""
    feed = Feed(batches, schema)
    with connect() as connection, interruptible(connection.interrupt):
        connection.register("given", feed)
        try:
            return connection.execute(sql).fetchall()
        finally:
            raise_failure([feed])
