"""A program on DuckDB.

Steps with SQL are *fused* into one query where all their rows come from files that DuckDB *scans* itself, or are few
enough to be *held* in memory. Any other rows are a *stream* of Arrow batches, from flowkb's reader or from a PE. A step
that takes a stream is a query of its own, which is *fed* the batches as it needs them, so memory holds a few at a time.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain

import pyarrow as pa

from flowkb.connectors.arrow_types import recast
from flowkb.connectors.duckdb_connection import Feed
from flowkb.engines.duckdb.fused_counts import FusedCounts, Profile
from flowkb.engines.duckdb.fusion import FusedQueries
from flowkb.engines.duckdb.query_runner import BATCH_ROWS, Batches, DuckdbQuery, HeldRows, QueryError, QueryRunner
from flowkb.engines.duckdb.scans.selection import native_scan
from flowkb.engines.protocol import ExecutionEngine
from flowkb.engines.runtime.joins import HAS_LEFT, HAS_RIGHT, SWAPPED_KINDS, marked_join, plain_join
from flowkb.engines.runtime.keys import repeated_key_query, strictly_ascends
from flowkb.engines.runtime.part_run import PartRun
from flowkb.engines.runtime.spool import Spool
from flowkb.engines.runtime.step_graph import StepGraph
from flowkb.engines.runtime.steps import CallStep, CheckStep, JoinStep, ProgramStep, QueryStep, ReadStep, is_end
from flowkb.kb.xlm.conventions import quoted

#: Bytes may be pictures, so fewer rows of those are in a batch.
_BINARY_BATCH_ROWS = 256
#: The most that is held of one step, and about the most that a batch has of a scanned file.
_MOST_HELD_ROWS = 250_000
_MOST_HELD_BYTES = 32_000_000
#: DuckDB opens so many files in less time than it takes to import what would copy them.
_FEW_FILES = 100
#: So many keys are grouped in about the time of any other look at them.
_FEW_KEYS = 50_000
#: What a table, a download or a function is taken to have, in bytes, so that it streams past a smaller file.
_UNKNOWN_SIZE = 1 << 30
#: Pulling rows through many more steps than this would overflow the stack.
_DEEPEST_PULL = 40


class DuckdbEngine(ExecutionEngine):
    def check(self, steps: Sequence[ProgramStep], graph: StepGraph, connection: str) -> None:
        """DuckDB runs any step."""

    def run(self, part: PartRun) -> None:
        with ExitStack() as connections, ExitStack() as streams:
            runner = QueryRunner(part.scratch.path, connections)
            if any(isinstance(step, QueryStep | JoinStep) for step in part.graph.steps.values()):
                runner.connect_meanwhile()
            pipeline = _Pipeline(part, runner, streams)
            for end in part.graph.ends:
                batches = pipeline.repeated_keys(end) if isinstance(end, CheckStep) else pipeline.rows(end.inputs[0])
                # A preview stops early, and a connection cannot close under a query that is still open.
                with closing(batches):
                    part.deliver(end, batches)
            streams.close()
            pipeline.settle_counts()


class _Pipeline:
    """The rows of each step of a part. Streams that it has begun are closed with the `closing_stack`."""

    def __init__(self, part: PartRun, runner: QueryRunner, closing_stack: ExitStack) -> None:
        self._part = part
        self._graph = part.graph
        self._runner = runner
        self._closing_stack = closing_stack
        self._files = {name: reader.pieces() for name, reader in part.readers.items()}
        self._sizes = self._source_sizes()
        self._fused = FusedQueries(part)
        #: The rows of the steps that are worked out once, and read from disk. Later steps take those as streams.
        self._spools: dict[str, Spool] = {}
        #: The streams that were too long to hold, each from its start.
        self._begun: dict[str, Batches] = {}

        #: For each step whose rows were asked for, whether all of them were read.
        self._is_complete: dict[str, bool] = {}
        #: The steps of each fused query that has run, and its profile, by its last step.
        self._queries: dict[str, list[str]] = {}
        self._profiles: dict[str, Profile] = {}
        self._arrange_steps()

    def rows(self, name: str) -> Batches:
        """The rows of the step, which are not worked out until they are read."""
        if name in self._fused.held:
            yield from self._fused.held[name].batches
        elif name in self._spools:
            yield from self._spools[name].batches()
        elif name in self._begun:
            yield from self._begun.pop(name)
        elif name in self._is_complete:
            yield from self._compute(self._graph.steps[name])
        else:
            step = self._graph.steps[name]
            self._is_complete[name] = False
            yield from self._part.counted(step, self._compute(step))
            self._is_complete[name] = True

    def repeated_keys(self, check: CheckStep) -> Batches:
        """A key that repeats, if there is one. No grouping is needed if the key's first column ascends."""
        (name,) = check.inputs
        column = check.key[0]
        sql = repeated_key_query(check, quoted)
        if not self._is_fused(name):
            if not strictly_ascends(self.rows(name), column):
                yield from self._fed_query(check, sql, {name: self.rows(name)})
            return
        if self._fused.is_repeatable(name) and self._fused.source_rows(name) > _FEW_KEYS:
            with closing(self._fused_query(check, name, f"SELECT {quoted(column)} FROM {quoted(name)}")) as batches:
                if strictly_ascends(batches, column):
                    return
        yield from self._fused_query(check, name, sql)

    def settle_counts(self) -> None:
        """Leave in the part's counts only those that are true, and add those of the steps inside fused queries."""
        counts = self._part.counts
        for name, is_complete in self._is_complete.items():
            if not is_complete:
                counts.rows.pop(name, None)
                counts.unmatched.pop(name, None)
        if not self._part.options.counts:
            return
        fused_counts = FusedCounts(self._part, self._fused, self._runner)
        fused_counts.add_certain(self._profiles)
        for last, members in self._queries.items():
            fused_counts.recount(last, members)

    # Deciding how each step gives its rows

    def _arrange_steps(self) -> None:
        """Scan, fuse, hold or spool each step, or leave it a stream. Rows that are held or spooled are made now."""
        takers = _takers(self._graph)
        sql_inputs: set[str] = set()
        checked: set[str] = set()
        for step in self._graph.steps.values():
            if isinstance(step, QueryStep | JoinStep):
                sql_inputs.update(step.inputs)
            elif isinstance(step, CheckStep):
                checked.update(step.inputs)

        depths: dict[str, int] = {}
        for name, step in self._graph.steps.items():
            depths[name] = 1 + max((depths[input] for input in step.inputs), default=0)
            if is_end(step):
                continue
            self._try_to_fuse(step)
            is_shared = self._graph.consumers[name] > 1
            # Each query that takes a fused step works it out again.
            is_in_several_queries = is_shared and len(takers[name]) > 1
            if self._fused.has(name) and (not is_in_several_queries or self._fused.is_repeatable(name)):
                depths[name] = 1
                continue
            is_read_again = is_shared or name in checked or depths[name] > _DEEPEST_PULL
            if name in sql_inputs or is_read_again:
                self._hold_if_few(name)
            if name in self._begun and is_read_again:
                self._spools[name] = self._part.scratch.spool(self.rows(name), self._graph.schema(name))
            if name in self._fused.held or name in self._spools:
                depths[name] = 0

    def _try_to_fuse(self, step: ProgramStep) -> None:
        if isinstance(step, ReadStep) and self._is_worth_scanning(step.name):
            files = self._files[step.name]
            # A file may have come into the folder since the run noted their versions.
            self._part.whole.versions.hold_files(file for file in files if file.path.startswith("/"))
            copy_folder = self._part.scratch.new_path() if self._reads_much() else None
            scan = native_scan(self._part.readers[step.name], files, copy_folder)
            if scan:
                self._fused.add_scan(step.name, scan)
            return
        has_fused_inputs = all(map(self._is_fused, step.inputs))
        if isinstance(step, QueryStep | JoinStep) and has_fused_inputs and self._fused.can_add(step):
            self._fused.add_step(step)

    def _reads_much(self) -> bool:
        """Whether the part's files are large or many, so that a copy of some may save more time than it takes."""
        files = list(chain.from_iterable(self._files.values()))
        return len(files) > _FEW_FILES or sum(file.size for file in files) > _MOST_HELD_BYTES

    def _is_worth_scanning(self, name: str) -> bool:
        """A scan starts by reading all of a text file, which a preview of its first rows should not wait for."""
        if self._part.options.preview is None or self._sizes[name] <= _MOST_HELD_BYTES:
            return True
        return any(isinstance(step, QueryStep | CallStep) and step.holistic for step in self._graph.steps.values())

    def _hold_if_few(self, name: str) -> None:
        """Begin to read the step's rows. If they end soon they are held, and otherwise they are a stream."""
        stream = self._closing_stack.enter_context(closing(self.rows(name)))
        batches = []
        rows = size = 0
        for batch in stream:
            batches.append(batch)
            rows += batch.num_rows
            size += batch.nbytes
            if rows > _MOST_HELD_ROWS or size > _MOST_HELD_BYTES:
                self._begun[name] = _resumed(batches, stream)
                return
        self._fused.add_held(name, HeldRows(batches, self._graph.schema(name)))
        self._sizes[name] = size

    def _is_fused(self, name: str) -> bool:
        return self._fused.has(name) and name not in self._spools

    def _source_sizes(self) -> dict[str, int]:
        """For each step, the bytes of all the files that its rows come from."""
        sizes: dict[str, int] = {}
        for name, step in self._graph.steps.items():
            if isinstance(step, ReadStep):
                sizes[name] = sum(file.size or _UNKNOWN_SIZE for file in self._files[name])
            elif isinstance(step, CallStep) and not step.inputs:
                sizes[name] = _UNKNOWN_SIZE
            else:
                sizes[name] = sum(sizes[input] for input in step.inputs)
        return sizes

    # Working out rows

    def _compute(self, step: ProgramStep) -> Iterator[pa.RecordBatch]:
        if isinstance(step, CallStep):
            inputs = self.rows(step.inputs[0]) if step.inputs else ()
            yield from self._part.callers[step.name].call(inputs, self._part.set_aside)
        elif self._fused.has(step.name):
            self._queries[step.name] = self._fused.members_of([step.name])
            schema = self._graph.schema(step.name)
            for batch in self._fused_query(step, step.name, f"SELECT * FROM {quoted(step.name)}"):
                yield recast(batch, schema)
        else:
            yield from self._compute_alone(step, {name: self.rows(name) for name in step.inputs})

    def _compute_alone(self, step: ProgramStep, inputs: Mapping[str, Batches]) -> Iterator[pa.RecordBatch]:
        """The step's rows from flowkb's reader, or from a query that has no other step."""
        if isinstance(step, ReadStep):
            for file in self._files[step.name]:
                yield from self._part.readers[step.name].read(file.path)
            return
        if isinstance(step, JoinStep):
            batches = self._fed_join(step, inputs)
        else:
            assert isinstance(step, QueryStep)
            batches = self._fed_query(step, step.sql, inputs)
        schema = self._graph.schema(step.name)
        for batch in batches:
            yield recast(batch, schema)

    def _fused_query(self, step: ProgramStep, last: str, sql: str) -> Batches:
        """The result of SQL over the rows of the fused step `last`. Its narrow form, if any, is tried first.

        DuckDB does not say which step a failure is in, nor where a file is damaged. So after one, the steps run one by
        one. If none of them fails, the failure came of the order that DuckDB chose, and their rows are the result.
        """
        is_profiled = self._part.options.counts and step.name == last
        has_given_rows = False
        for query in self._fused.queries_to_try(last, sql):
            batches = self._runner.run(
                query,
                step.title,
                batch_rows=self._batch_rows(step, last),
                on_profile=partial(self._profiles.__setitem__, last) if is_profiled else None,
            )
            try:
                with closing(batches):
                    for batch in batches:
                        has_given_rows = True
                        yield batch
                return
            except QueryError:
                if has_given_rows:
                    self._one_by_one(last)
                    raise
        rows = self._one_by_one(last)
        yield from self._runner.run(DuckdbQuery(sql, feeds={last: Feed(rows.batches(), rows.schema)}), step.title)

    def _one_by_one(self, last: str) -> Spool:
        """The rows of a fused step, with each step on the way run alone, and each file read by flowkb's reader."""
        spools: dict[str, Spool] = {}
        for name in self._fused.members_of([last]):
            step = self._graph.steps[name]
            batches: Iterable[pa.RecordBatch]
            if name in self._fused.held:
                batches = self._fused.held[name].batches
            else:
                batches = self._compute_alone(step, {input: spools[input].batches() for input in step.inputs})
            spools[name] = self._part.scratch.spool(batches, self._graph.schema(name))
        return spools[last]

    def _fed_join(self, step: JoinStep, inputs: Mapping[str, Batches]) -> Iterator[pa.RecordBatch]:
        """The join's rows. Those with no match are counted for each side that it keeps, which costs next to nothing."""
        # The side that is written second is held in memory, and the other streams past it.
        left, right = step.inputs
        swapped = self._sizes[left] < self._sizes[right]
        if step.kind == "inner":
            yield from self._fed_query(step, plain_join(step, quoted, swapped), inputs)
            return
        marks = {"left": {left: HAS_RIGHT}, "right": {right: HAS_LEFT}, "full": {left: HAS_RIGHT, right: HAS_LEFT}}
        unmatched = dict.fromkeys(marks[step.kind], 0)
        kind = SWAPPED_KINDS[step.kind] if swapped else step.kind
        for marked in self._fed_query(step, marked_join(step, kind, quoted, swapped), inputs):
            for side, mark in marks[step.kind].items():
                unmatched[side] += marked.column(mark).false_count
            yield marked.drop_columns([HAS_LEFT, HAS_RIGHT])
        self._part.counts.unmatched[step.name] = Counter(unmatched)

    def _fed_query(self, step: ProgramStep, sql: str, inputs: Mapping[str, Batches]) -> Batches:
        feeds = {name: Feed(batches, self._graph.schema(name)) for name, batches in inputs.items()}
        query = DuckdbQuery(sql, self._part.parameters.get(step.name, {}), feeds=feeds)
        return self._runner.run(query, step.title, batch_rows=self._batch_rows(step))

    def _batch_rows(self, step: ProgramStep, last_fused: str | None = None) -> int:
        """How many rows a batch of the step has: fewer where rows are large."""
        most = _BINARY_BATCH_ROWS if "binary" in step.columns.values() else BATCH_ROWS
        for name in self._fused.members_of([last_fused] if last_fused else []):
            if name in self._fused.scans and self._sizes[name] > _MOST_HELD_BYTES:
                most = min(most, 1 + _MOST_HELD_BYTES * self._fused.scans[name].rows // self._sizes[name])
        return most


def _takers(graph: StepGraph) -> dict[str, set[str]]:
    """For each step, the PEs and the ends that its rows reach through SQL alone. Checks are left out."""
    takers: dict[str, set[str]] = {name: set() for name in graph.steps}
    for name, step in reversed(graph.steps.items()):
        for input in step.inputs:
            if isinstance(step, QueryStep | JoinStep):
                takers[input] |= takers[name]
            elif not isinstance(step, CheckStep):
                takers[input].add(name)
    return takers


def _resumed(first_batches: list[pa.RecordBatch], rest: Batches) -> Batches:
    while first_batches:
        yield first_batches.pop(0)
    yield from rest
