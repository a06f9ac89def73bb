"""A program on DuckDB. Each step pulls Arrow batches from those before it, so memory holds a few at a time."""

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any

import duckdb
import pyarrow.compute as pc

from flowkb.engines.duckdb.fusing import Fuser
from flowkb.engines.runtime.columns import recast
from flowkb.engines.runtime.database import Feed, connect, raise_failure
from flowkb.engines.runtime.execution import Execution
from flowkb.engines.runtime.joins import MARKS, marked_join, plain_join, required_marks
from flowkb.engines.runtime.spool import Spool
from flowkb.engines.runtime.steps import Call, Join, Query, Read, Step
from flowkb.kb.errors import RunError

# Rows in a batch. Bytes may be pictures, so fewer of those are held.
_ROWS, _HEAVY_ROWS = 122_880, 256
#: What a table, a download or a function is taken to have, in bytes. It streams past any file that fits in memory.
_UNKNOWN_SIZE = 1 << 30


def run(execution: Execution) -> None:
    # DuckDB knows nothing of the size of a stream, so the sides of a join are chosen here.
    settings = {"temp_directory": str(execution.scratch / "duckdb"), "disabled_optimizers": "build_side_probe_side"}
    with connect(**settings) as streaming, connect(temp_directory=str(execution.scratch / "fused")) as fused:
        pipeline = _Pipeline(execution, streaming, fused)
        for end in execution.ends:
            execution.deliver(end, execution.counted(end, pipeline.rows(end.inputs[0])))
    execution.publish()


class _Pipeline:
    def __init__(
        self, execution: Execution, streaming: duckdb.DuckDBPyConnection, fused: duckdb.DuckDBPyConnection
    ) -> None:
        self._execution = execution
        self._streaming = streaming
        self._fused = fused
        self._pieces = {name: source.pieces() for name, source in execution.sources.items()}
        self._fuser = Fuser(execution, self._pieces)
        self._kept: dict[str, Spool] = {}
        #: The bytes of the files that each step's rows come from, and how many steps they are pulled through.
        self._sizes: dict[str, int] = {}
        depths: dict[str, int] = {}
        for name, step in execution.steps.items():
            read = sum(piece.size or _UNKNOWN_SIZE for piece in self._pieces.get(name, ()))
            read += _UNKNOWN_SIZE * (isinstance(step, Call) and not step.inputs)
            self._sizes[name] = read + sum(self._sizes[each] for each in step.inputs)
            depths[name] = 1 + max((depths[each] for each in step.inputs), default=0)
            # A stream can be read once, and pulling through very many would overflow the stack.
            if step.columns and not self._is_fused(step) and (execution.consumers[name] > 1 or depths[name] > 40):
                self._kept[name], depths[name] = execution.spool(step, self.rows(name)), 0

    def rows(self, name: str) -> Iterator[Any]:
        step = self._execution.steps[name]
        return self._kept[name]() if name in self._kept else self._execution.counted(step, self._made(step))

    def _is_fused(self, step: Step) -> bool:
        """A step that is part of a larger query cannot be counted."""
        return step.name in self._fuser and (isinstance(step, Read) or not self._execution.wishes.counts)

    def _made(self, step: Step) -> Iterator[Any]:
        execution = self._execution
        if self._is_fused(step):
            yield from (
                recast(each, execution.schema(step))
                for each in self._fetched(step, self._fused, self._fuser.query(step.name), {})
            )
        elif isinstance(step, Read):
            for piece in self._pieces[step.name]:
                yield from execution.sources[step.name].read(piece.path)
        elif isinstance(step, Call):
            yield from execution.callers[step.name](
                self.rows(step.inputs[0]) if step.inputs else (), execution.set_aside
            )
        elif isinstance(step, Query | Join):
            schema = execution.schema(step)
            batches = self._joined(step) if isinstance(step, Join) else self._query(step, step.sql)
            yield from (recast(batch, schema) for batch in batches)

    def _joined(self, step: Join) -> Iterator[Any]:
        """The smaller side is held in memory, and the other streams past it."""
        left, right = step.inputs
        if not self._execution.wishes.counts:
            yield from self._query(step, plain_join(step, '"', self._sizes[left] < self._sizes[right]))
            return
        unmatched = self._execution.tally.unmatched
        unmatched.update({(step.name, left): 0, (step.name, right): 0})
        for batch in self._query(step, marked_join(step, "FULL", '"', self._sizes[left] < self._sizes[right])):
            unmatched[step.name, left] += batch.column(MARKS[1]).false_count
            unmatched[step.name, right] += batch.column(MARKS[0]).false_count
            masks = [batch.column(mark) for mark in required_marks(step)]
            batch = batch.drop_columns(list(MARKS))
            yield batch.filter(reduce(pc.and_, masks)) if masks else batch

    def _query(self, step: Query | Join, sql: str) -> Iterable[Any]:
        execution = self._execution
        feeds = {name: Feed(self.rows(name), execution.schema(execution.steps[name])) for name in step.inputs}
        yield from self._fetched(step, self._streaming, sql, feeds)

    def _fetched(
        self, step: Step, connection: duckdb.DuckDBPyConnection, sql: str, feeds: dict[str, Feed]
    ) -> Iterator[Any]:
        size = _HEAVY_ROWS if "binary" in step.columns.values() else _ROWS
        with connection.cursor() as cursor:
            try:
                for name, feed in feeds.items():
                    cursor.register(name, feed)
                reader: Any = cursor.sql(sql, params=self._execution.parameters.get(step.name) or None).to_arrow_reader(
                    size
                )
                yield from reader
            except (duckdb.Error, OSError) as error:
                raise_failure(feeds.values())
                cause = " ".join(str(error).partition("\n\n")[0].split())
                raise RunError(f"{step.title} failed: {cause}") from error
        raise_failure(feeds.values())
