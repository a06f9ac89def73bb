"""Rows for a terminal or a pipe."""

import re
import shutil
import unicodedata
from typing import Any, TextIO

import pyarrow as pa

from flowkb.engines.formats import writing
from flowkb.engines.runtime.spool import Spool

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_WIDEST = 60


def print_rows(rows: Spool, output: TextIO, format: str, heading: bool) -> None:
    if format == "csv":
        text = rows.path.with_suffix(".csv")
        writing.write(rows(), rows.schema, str(text), {"format": "csv", "header": str(heading).lower()})
        with text.open(encoding="utf-8", newline="") as file:
            shutil.copyfileobj(file, output)
        text.unlink()
    else:
        _print_table(rows, output, heading)
    output.flush()


def _print_table(rows: Spool, output: TextIO, heading: bool) -> None:
    """Columns are as wide as the first rows need, and numbers stand to the right."""
    names, widths = [_cell(name) for name in rows.schema.names], list[int]()
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    is_number = [any(test(kind) for test in tests) for kind in rows.schema.types]
    pending = [names] * heading

    def flush() -> None:
        widths[:] = widths or [min(max(map(_width, column)), _WIDEST) for column in zip(names, *pending, strict=True)]
        for cells in pending:
            gaps = (" " * (width - _width(cell)) for cell, width in zip(cells, widths, strict=True))
            padded = (gap + c if right else c + gap for c, gap, right in zip(cells, gaps, is_number, strict=True))
            output.write("  ".join(padded).rstrip() + "\n")
        pending.clear()

    for batch in rows():
        pending += map(list, zip(*(map(_cell, column.to_pylist()) for column in batch.columns), strict=True))
        if len(pending) > 10_000:
            flush()
    flush()


def printable(text: str) -> str:
    """The text on one line, with nothing in it that a terminal would obey."""
    return _CONTROL.sub(lambda mark: repr(mark[0])[1:-1], text)


def _cell(value: Any) -> str:
    if isinstance(value, bytes):
        return f"<{len(value):,} bytes>"
    if isinstance(value, str):
        return printable(value)
    text = "" if value is None else str(value).removesuffix("+00:00")
    return text.lower() if isinstance(value, bool) else text


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(each) else 1 + (unicodedata.east_asian_width(each) in "WF") for each in text)
