"""What a PE's function returns, in any of the forms that it may have, as rows or as columns."""

import inspect
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any, TypeAlias

import pyarrow as pa

from flowkb.connectors.shown_values import brief
from flowkb.kb.errors import listing

#: Rows are passed on when there are this many.
MOST_ROWS = 32_768

#: For each of a function's outputs, by its label: a list or an array of values.
ReturnedColumns: TypeAlias = dict[str, Any]
#: A tuple of the outputs that a step uses, in the order of its labels; or if it uses only one, that value itself.
ReturnedRow: TypeAlias = Any


class ResultError(Exception):
    """What a function returned is not what its PE describes."""


def outputs_getter(labels: Sequence[str]) -> Callable[[Mapping[str, Any]], ReturnedRow]:
    """The quickest function that makes a row of a dict. It raises KeyError if that lacks one of the labels."""
    if not labels:
        return lambda _outputs: ()
    return itemgetter(*labels)


def columns_of_rows(rows: Sequence[ReturnedRow], labels: Sequence[str]) -> ReturnedColumns:
    """The rows that the `outputs_getter` of these labels made, as a list for each label."""
    if len(labels) == 1:
        return {labels[0]: list(rows)}
    columns = {}
    for place, label in enumerate(labels):
        columns[label] = [row[place] for row in rows]
    return columns


def returned_rows(
    returned: Any, labels: Sequence[str], outputs_of: Callable[[Mapping[str, Any]], ReturnedRow]
) -> Sequence[ReturnedRow]:
    """What a row function returned, as rows. `outputs_of` is the `outputs_getter` of the labels."""
    if returned is None:
        return []
    if _is_one_value(returned):
        raise ResultError(f"it returned {brief(returned)}, not a dict, several dicts or None")
    if isinstance(returned, Mapping):
        returned = [returned]
    rows = []
    for row in returned:
        if not isinstance(row, Mapping):
            raise ResultError(f"it gave {brief(row)} as a row, not a dict")
        check_labels(list(row), labels)
        # Its values are taken now, since a generator may fill one dict again and again.
        rows.append(outputs_of(row))
    return rows


def returned_columns(returned: Any) -> Iterator[ReturnedColumns]:
    """What any other function returned, in chunks: a batch, a table, a data frame, dicts, or several of these."""
    if isinstance(returned, pa.RecordBatch | pa.Table):
        yield dict(zip(returned.schema.names, returned.columns, strict=True))
    elif hasattr(returned, "iloc"):
        # It is a data frame. To test its class would mean importing pandas.
        yield from returned_columns(pa.Table.from_pandas(returned, preserve_index=False))
    elif isinstance(returned, Mapping):
        is_row = any(isinstance(value, str | bytes) or not hasattr(value, "__len__") for value in returned.values())
        yield _as_columns([returned]) if is_row else dict(returned)
    elif returned is not None and _is_one_value(returned):
        raise ResultError(f"it returned {brief(returned)}, not rows")
    elif returned:
        yield from _columns_of_items(returned)


def finish_sink(returned: Any) -> None:
    """Read what a sink's function returned, since one that is a generator does its work only then."""
    if inspect.isgenerator(returned):
        deque(returned, maxlen=0)


def check_labels(given: Sequence[str], wanted: Sequence[str]) -> None:
    for label in wanted:
        if label not in given:
            has = listing(map(repr, given)) or "nothing"
            raise ResultError(f"its result lacks the output {label!r}, and has {has}")


def _is_one_value(returned: Any) -> bool:
    return isinstance(returned, str | bytes) or not isinstance(returned, Iterable)


def _columns_of_items(items: Iterable[Any]) -> Iterator[ReturnedColumns]:
    """The items in chunks. Single rows that follow one another, with the same labels, make one chunk."""
    rows: list[Mapping[str, Any]] = []
    for item in items:
        is_row = isinstance(item, Mapping) and not any(isinstance(value, list | pa.Array) for value in item.values())
        if rows and (not is_row or len(rows) >= MOST_ROWS or item.keys() != rows[0].keys()):
            yield _as_columns(rows)
            rows = []
        if is_row:
            rows.append(dict(item))
        else:
            yield from returned_columns(item)
    if rows:
        yield _as_columns(rows)


def _as_columns(rows: Sequence[Mapping[str, Any]]) -> ReturnedColumns:
    columns = {}
    for label in rows[0]:
        columns[label] = [row[label] for row in rows]
    return columns
