"""Left joins in which the files show that every row has a match, so that an inner join gives the same rows.

DuckDB joins on a range of whole numbers by indexing an array, at a tenth of the cost of a hash table, but only in an
inner join. A look-up is a left join, and is often on just such a key:

    lineitem.l_suppkey   its statistics say: no nulls, and from 1 to 10,000
    supplier.s_suppkey   it is read, and has each number from 1 to 10,000

To see that, each column is traced back through the steps that only copy it, to a column of the files.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from flowkb.engines.runtime.parsed_sql import POSTGRES_TOKENS, ParsedSql
from flowkb.engines.runtime.steps import JoinStep, QueryStep

#: DuckDB uses a hash table for a wider range, so nothing would be gained.
_WIDEST_RANGE = 1 << 20


class _TracedColumn(NamedTuple):
    """A column of whole numbers, each of whose values is in this column of these Parquet files."""

    paths: Sequence[str]
    stored_name: str
    #: Whether it also has each value that the files have.
    is_whole: bool


class ColumnTracer:
    """It is given steps in order, each after its inputs."""

    def __init__(self) -> None:
        self._traced: dict[str, dict[str, _TracedColumn]] = {}

    def add_scan(self, name: str, paths: Sequence[str], stored_columns: Mapping[str, pa.Field]) -> None:
        self._traced[name] = {}
        for column, stored in stored_columns.items():
            if pa.types.is_signed_integer(stored.type):
                self._traced[name][column] = _TracedColumn(paths, stored.name, is_whole=True)

    def add_query(self, step: QueryStep) -> None:
        self._traced[step.name] = {}
        projection = ParsedSql(step.sql, POSTGRES_TOKENS).projection()
        if projection and step.inputs == (projection.table,):
            given = self._traced[projection.table]
            self._copy(step.name, projection.copies, given if projection.keeps_all_rows else _partial(given))

    def add_join(self, step: JoinStep) -> bool:
        """Trace the join's columns. The result is whether it is a left join in which every row has a match."""
        left, right = (self._traced[name] for name in step.inputs)
        is_matched = step.kind == "left" and _always_matches(step.on, left, right)
        given: dict[str, _TracedColumn] = {}
        if is_matched:
            given = left | _partial(right)
        elif step.kind == "left":
            given = left
        elif step.kind == "inner":
            given = _partial(left | right)

        self._traced[step.name] = {}
        if projection := ParsedSql(f'SELECT {step.select} FROM "joined"', POSTGRES_TOKENS).projection():
            self._copy(step.name, projection.copies, given if projection.keeps_all_rows else _partial(given))
        return is_matched

    def _copy(self, name: str, copies: Mapping[str, str], given: Mapping[str, _TracedColumn]) -> None:
        for column, original in copies.items():
            if original in given:
                self._traced[name][column] = given[original]


def _partial(columns: Mapping[str, _TracedColumn]) -> dict[str, _TracedColumn]:
    """The columns, after a step that may drop rows."""
    return {name: column._replace(is_whole=False) for name, column in columns.items()}


def _always_matches(condition: str, left: Mapping[str, _TracedColumn], right: Mapping[str, _TracedColumn]) -> bool:
    names = ParsedSql(condition, POSTGRES_TOKENS).equated_columns()
    if names is None:
        return False
    near, far = names if names[0] in left else reversed(names)
    if near not in left or far not in right or not right[far].is_whole:
        return False
    try:
        wanted = _stated_range(left[near])
        return wanted is not None and _has_each(right[far], wanted)
    except (OSError, pa.ArrowException):
        # The query meets the same fault, and reports it.
        return False


def _stated_range(column: _TracedColumn) -> range | None:
    """The range that all its values are in, by the files' statistics. None if they allow a null, or do not say."""
    import pyarrow.parquet

    bounds: list[int] = []
    for path in column.paths:
        metadata = pyarrow.parquet.read_metadata(path)
        place = [stored.path for stored in metadata.schema].index(column.stored_name)
        for number in range(metadata.num_row_groups):
            statistics = metadata.row_group(number).column(place).statistics
            if statistics is None or not statistics.has_min_max:
                return None
            if not statistics.has_null_count or statistics.null_count:
                return None
            bounds += [statistics.min, statistics.max]
    return range(min(bounds), max(bounds) + 1) if bounds else None


def _has_each(column: _TracedColumn, wanted: range) -> bool:
    import numpy as np
    import pyarrow.parquet

    width = wanted.stop - wanted.start
    if width > _WIDEST_RANGE:
        return False
    rows = sum(pyarrow.parquet.read_metadata(path).num_rows for path in column.paths)
    if not width <= rows <= _WIDEST_RANGE:
        return False
    is_present = np.zeros(width, dtype=bool)
    for path in column.paths:
        with pyarrow.parquet.ParquetFile(path) as file:
            stored = file.read([column.stored_name]).column(column.stored_name)
        if stored.null_count:
            stored = stored.drop_null()
        for chunk in stored.chunks:
            # pyarrow's own to_numpy imports pandas where that is installed, which takes a third of a second.
            values = np.from_dlpack(chunk).astype(np.int64)
            in_range = values[(values >= wanted[0]) & (values <= wanted[-1])]
            is_present[in_range - wanted.start] = True
    return bool(is_present.all())
