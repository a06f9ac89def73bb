"""Rows to and from PostgreSQL by COPY. They cross as CSV, which Arrow reads and writes, and never as Python objects.

In that CSV a null is an empty cell, and an empty text is `""`.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.csv

from flowkb.connectors.arrow_types import is_number
from flowkb.connectors.databases import postgres_columns as types
from flowkb.connectors.databases.database import BATCH_ROWS
from flowkb.connectors.python_values import array_of
from flowkb.connectors.text_notation import Notation
from flowkb.connectors.text_values import MisfitError, from_text

_BATCH_BYTES = 4 << 20


def copy_out(link: Any, query: str, type_ids: Sequence[int], schema: Any) -> Iterator[list[Any]]:
    """The columns of a query, some rows at a time. They have these types in PostgreSQL, and are to fit the schema."""
    with link.cursor().copy(f"COPY ({query}) TO STDOUT (FORMAT csv)") as copy:
        for lines in _whole_lines(copy):
            texts = _parsed(lines, len(schema))
            yield [_values(*column) for column in zip(texts, type_ids, schema.types, strict=True)]


def copy_in(link: Any, target: str, batches: Iterable[Any]) -> None:
    """Add the rows to the target, which is a table with its columns in brackets."""
    options = pyarrow.csv.WriteOptions(include_header=False)
    with link.cursor().copy(f"COPY {target} FROM STDIN (FORMAT csv)") as copy:
        for batch in batches:
            # The server takes in one slice while the next is made.
            for start in range(0, batch.num_rows, BATCH_ROWS):
                lines = pa.BufferOutputStream()
                pyarrow.csv.write_csv(_writable(batch.slice(start, BATCH_ROWS)), lines, options)
                copy.write(memoryview(lines.getvalue()))


def _whole_lines(rows: Iterable[bytes]) -> Iterator[bytearray]:
    """The rows that the server sends one by one, in larger pieces."""
    lines = bytearray()
    for row in rows:
        lines += row
        if len(lines) > _BATCH_BYTES:
            yield lines
            lines = bytearray()
    if lines:
        yield lines


def _parsed(lines: bytearray, width: int) -> list[Any]:
    """Each column as an array of text."""
    names = [str(place) for place in range(width)]
    # Without a header before it, a first value that starts with a byte order mark would lose that.
    content = f"{','.join(names)}\n".encode() + lines
    table = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(content) + 1),
        pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    return [column.combine_chunks() for column in table.columns]


def _values(texts: Any, type_id: int, kind: Any) -> Any:
    """The values that the texts stand for. Any that are left as text are read as a file's text would be."""
    if type_id in types.FLOATS:
        return texts.cast(pa.float64())
    if type_id == types.BYTEA:
        digits = texts.to_pylist()
        return array_of([None if text is None else bytes.fromhex(text[2:]) for text in digits], pa.binary())
    if type_id == types.NUMERIC and is_number(kind):
        with suppress(MisfitError):
            return from_text(texts, kind, Notation(decimal_mark="."))
        # One does not fit, and `fitted` will name its row.
        return [None if text is None else Decimal(text) for text in texts.to_pylist()]
    return texts


def _writable(batch: Any) -> Any:
    """The batch, with its bytes in the text that PostgreSQL reads them from."""
    for place, column in enumerate(batch.columns):
        if pa.types.is_binary(column.type):
            texts = [None if value is None else f"\\x{value.hex()}" for value in column.to_pylist()]
            batch = batch.set_column(place, batch.schema.names[place], array_of(texts, pa.string()))
    return batch
