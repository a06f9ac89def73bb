"""Running one query on DuckDB, and reading its result as Arrow batches."""

import json
import threading
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import duckdb
import pyarrow as pa

from flowkb.connectors.duckdb_connection import Feed, connect, raise_failure
from flowkb.connectors.interrupts import interruptible, stop_if_asked
from flowkb.kb.errors import RunError
from flowkb.kb.xlm.conventions import quoted

Batches: TypeAlias = Generator[pa.RecordBatch, None, None]

BATCH_ROWS = 122_880


@dataclass(frozen=True)
class HeldRows:
    """All the rows of a step, which are few enough to be kept in memory."""

    batches: Sequence[pa.RecordBatch]
    schema: pa.Schema

    @property
    def rows(self) -> int:
        return sum(batch.num_rows for batch in self.batches)


@dataclass(frozen=True)
class DuckdbQuery:
    sql: str
    parameters: Mapping[str, Any] = field(default_factory=dict)
    #: The rows that it reads as tables, by name. DuckDB knows their size, and may read them several times.
    tables: Mapping[str, HeldRows] = field(default_factory=dict)
    #: The rows that it reads once, as they come, by name.
    feeds: Mapping[str, Feed] = field(default_factory=dict)


class QueryError(RunError):
    """DuckDB itself has failed, and not the rows that it was fed."""


class QueryRunner:
    """Its connections are closed with the `closing_stack`. Several queries may be open at once."""

    def __init__(self, scratch: Path, closing_stack: ExitStack) -> None:
        self._scratch = scratch
        self._closing_stack = closing_stack
        #: One for the queries that are fed, and one for those that are not.
        self._connections: dict[bool, duckdb.DuckDBPyConnection] = {}
        #: A feed is read on a thread of DuckDB's, and may start a query there.
        self._connecting = threading.Lock()

    def connect_meanwhile(self) -> None:
        """Have another thread start DuckDB, which takes a twentieth of a short run, while this one looks at sources."""

        def try_to_connect() -> None:
            # The first query tries again, and reports the failure.
            with suppress(duckdb.Error):
                self._connection(is_fed=False)

        thread = threading.Thread(target=try_to_connect)
        thread.start()
        self._closing_stack.callback(thread.join)

    def run(
        self,
        query: DuckdbQuery,
        title: str,
        *,
        batch_rows: int = BATCH_ROWS,
        on_profile: Callable[[dict[str, Any]], None] | None = None,
        most_seconds: float | None = None,
    ) -> Batches:
        """The query's rows. After the last, `on_profile` is given DuckDB's profile. A failure names the `title`."""
        with self._connection(is_fed=bool(query.feeds)).cursor() as cursor, ExitStack() as watchers:
            watchers.enter_context(interruptible(cursor.interrupt))
            if most_seconds is not None:
                timer = threading.Timer(most_seconds, cursor.interrupt)
                timer.start()
                watchers.callback(timer.join)
                watchers.callback(timer.cancel)
            try:
                _provide_rows(cursor, query)
                if on_profile:
                    cursor.execute("SET enable_profiling = 'no_output'")
                yield from cursor.sql(query.sql, params=query.parameters or None).to_arrow_reader(batch_rows)
                if on_profile:
                    on_profile(json.loads(cursor.get_profiling_information()))
            except (duckdb.Error, OSError) as error:
                # If an earlier step has failed, that is the cause.
                raise_failure(query.feeds.values())
                stop_if_asked()
                first_paragraph = str(error).partition("\n\n")[0]
                raise QueryError(f"{title} failed: {' '.join(first_paragraph.split())}") from error
        raise_failure(query.feeds.values())

    def _connection(self, is_fed: bool) -> duckdb.DuckDBPyConnection:
        with self._connecting:
            if is_fed not in self._connections:
                settings = {"temp_directory": str(self._scratch / f"duckdb{is_fed:d}")}
                if is_fed:
                    # DuckDB knows nothing of the size of a stream, so there the engine chooses the sides of a join.
                    settings["disabled_optimizers"] = "build_side_probe_side"
                connection = self._closing_stack.enter_context(connect(**settings))
                # Each cursor is a session of its own, so only a global setting reaches it.
                connection.execute("SET GLOBAL TimeZone = 'UTC'")
                self._connections[is_fed] = connection
            return self._connections[is_fed]


def _provide_rows(cursor: duckdb.DuckDBPyConnection, query: DuckdbQuery) -> None:
    for name, held in query.tables.items():
        cursor.register("(held)", Feed(held.batches, held.schema))
        cursor.execute(f'CREATE TEMPORARY TABLE {quoted(name)} AS FROM "(held)"')
    for name, feed in query.feeds.items():
        cursor.register(name, feed)
