"""CSV, as people save it.

`csv_layout` finds the delimiter and the header. Arrow then cuts the rest into cells of text, of which only the wanted
columns are kept, and `notations` gives those their types. Arrow does not say on which line a fault is, so to report
one the file is read again with Python's slow reader.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from flowkb.connectors.column_names import absent_from, places_of
from flowkb.connectors.formats.csv_header import is_filled
from flowkb.connectors.formats.csv_layout import CsvLayout, layout_of, records
from flowkb.connectors.formats.footnotes import footnote_bytes
from flowkb.connectors.formats.lines import LONGEST_ROW
from flowkb.connectors.formats.notations import typed_batches, with_null_for
from flowkb.connectors.formats.text_files import opened_as_utf8
from flowkb.connectors.partitions import partitions_of
from flowkb.connectors.python_values import scalar_of
from flowkb.kb.errors import RunError

#: A row must fit in a block. The larger ones are tried for a file that has a row which does not.
_BLOCK_SIZES = (1 << 21, 1 << 25, LONGEST_ROW)


def read(path: str, schema: Any, settings: Mapping[str, str]) -> Iterator[Any]:
    layout = layout_of(path, schema.names, settings)
    header = layout.header
    if layout.is_spaced:
        header = [cell.strip().strip('"') for cell in header]
    places = places_of(schema.names, header, f"{path}, row {layout.lines}")
    cells = _CsvCells(path, layout, places)
    # Semicolons are what a spreadsheet saves where the comma is the decimal mark.
    likely_mark = "," if layout.delimiter == ";" else None
    return typed_batches(cells.texts, schema, settings, cells.where, likely_mark)


def column_names(path: str, wanted: Sequence[str], settings: Mapping[str, str]) -> list[str]:
    """The names in the header. Where columns go by place and cells are short, partitions are taken to have none."""
    layout = layout_of(path, wanted, settings)
    names = [cell.strip().strip('"') for cell in layout.header]
    if settings.get("header", "true").lower() != "true":
        for _, row in islice(records(path, layout), 1):
            if len(row) < len(names):
                names = absent_from(partitions_of(path), names)
    return list(filter(None, names))


class _CsvCells:
    """Some columns of a file as text. An empty cell is null, and an empty row is no row.

    In Arrow's batches, the name of a column is its place in the file.
    """

    def __init__(self, path: str, layout: CsvLayout, places: list[int]) -> None:
        self._path = path
        self._layout = layout
        self._places = places
        #: How many cells a row has, and how many of those are columns and not padding.
        self._width = len(layout.header)
        self._named_width = self._width - layout.padding
        self._padding_places = range(self._named_width, self._width)

    def where(self, row: int) -> str:
        """The file and the line of this row of data, which is counted from 0."""
        for line, _ in islice(records(self._path, self._layout), row, None):
            return f"{self._path}, row {line}"
        return f"{self._path}, row {row + 1}"

    def texts(self) -> Iterator[list[Any]]:
        """The wanted columns, some rows at a time."""
        for batch in self._filled_rows():
            for place in self._padding_places:
                if _is_blank(batch.column(str(place))).false_count:
                    self._refuse_ragged_rows()
            yield [self._cleaned(batch.column(str(place))) for place in self._places]

    def _filled_rows(self) -> Iterator[Any]:
        """Batches of the rows that are not empty.

        The read starts again, and goes on after the rows that it has given, in two cases. If a row does not fit
        in a block, it takes larger blocks. If the wanted cells of a row are all empty, it takes all the columns,
        to tell whether the row is.
        """
        places = sorted({*self._places, *self._padding_places})
        block_sizes = list(_BLOCK_SIZES)
        rows_done = 0
        while True:
            try:
                for batch in _without_first_rows(self._batches(places, block_sizes[0]), rows_done):
                    is_empty = empty_rows(batch)
                    if is_empty is None:
                        yield batch
                    elif len(places) == self._width:
                        yield batch.filter(pc.invert(is_empty))
                    else:
                        places = list(range(self._width))
                        break
                    rows_done += batch.num_rows
                else:
                    return
            except pa.ArrowInvalid as error:
                is_row_too_long = "straddl" in str(error)
                if is_row_too_long and len(block_sizes) > 1:
                    del block_sizes[0]
                elif "Empty CSV" in str(error):
                    return
                else:
                    self._refuse_ragged_rows()
                    raise

    def _batches(self, places: list[int], block_size: int) -> Iterator[Any]:
        """The columns at these places, from one pass over the file."""
        has_line_breaks_in_cells = False
        with opened_as_utf8(self._path, self._layout.settings) as file:
            body = _CsvBody(file, self._layout.lines, footnote_bytes(self._path, self._layout))
            for batch in self._arrow_reader(body, places, block_size):
                if body.quotes and not has_line_breaks_in_cells:
                    has_line_breaks_in_cells = _has_line_break(batch)
                yield batch
        if body.quotes % 2 == 1 or has_line_breaks_in_cells:
            self._refuse_open_quotes()

    def _arrow_reader(self, body: "_CsvBody", places: list[int], block_size: int) -> Any:
        names = [str(place) for place in range(self._width)]
        return pyarrow.csv.open_csv(
            pa.PythonFile(body, "r"),
            pyarrow.csv.ReadOptions(column_names=names, block_size=block_size, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=self._layout.delimiter,
                newlines_in_values=True,
                invalid_row_handler=_SkipBlank(self._layout.delimiter),
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                check_utf8=False,
                include_columns=[str(place) for place in places],
                null_values=[""],
                strings_can_be_null=True,
            ),
        )

    def _refuse_open_quotes(self) -> None:
        """Have `records` look at every row, so that it raises its error for a quote that is left open."""
        for _ in records(self._path, self._layout):
            pass

    def _refuse_ragged_rows(self) -> None:
        """Raise RunError for the first row that has more cells or fewer than it should."""
        for line, row in records(self._path, self._layout):
            is_overfull = is_filled(row[self._named_width :])
            if len(row) == self._width and not is_overfull:
                continue
            if self._layout.padding and not is_overfull:
                expected = f"the rows above have {self._width} cells"
            else:
                expected = f"the header has {self._named_width} columns"
            message = f"{self._path}, row {line}: {expected}, and this has {len(row)}."
            if is_overfull:
                message += " Put quotes around a value that has a delimiter in it."
            raise RunError(message) from None

    def _cleaned(self, texts: Any) -> Any:
        if self._layout.is_spaced:
            # After a space, Arrow takes a quote for part of the value.
            texts = pc.replace_substring_regex(pc.utf8_trim_whitespace(texts), r'^"(.*)"$', r"\1")
            texts = with_null_for(texts, "")
        return texts


class _SkipBlank:
    """What Arrow does with a row that has the wrong number of cells: skip it if it is blank, and else fail."""

    def __init__(self, delimiter: str) -> None:
        self._blank = re.compile(rf'[\s"\x1a{re.escape(delimiter)}]*')

    def __call__(self, row: Any) -> str:
        return "skip" if self._blank.fullmatch(row.text) else "error"


class _CsvBody:
    """A stream without its first lines and its last bytes.

    It counts quotes, since Arrow takes one that is left open for closed.
    """

    closed = False

    def __init__(self, stream: Any, skipped_lines: int, skipped_end: int) -> None:
        self._stream = stream
        self._skipped_end = skipped_end
        self.quotes = 0
        start = stream.read(1 << 20)
        self._pending: bytes = b"".join(start.splitlines(keepends=True)[skipped_lines:])

    def read(self, size: int) -> bytes:
        needed = size + self._skipped_end
        if len(self._pending) < needed:
            self._pending += self._stream.read(needed - len(self._pending))
        size = min(size, max(len(self._pending) - self._skipped_end, 0))
        piece = self._pending[:size]
        self._pending = self._pending[size:]
        # `bytes.count` would take a quarter of the time of the whole read.
        self.quotes += int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord('"')))
        return piece

    def close(self) -> None:
        self.closed = True


def _without_first_rows(batches: Iterator[Any], count: int) -> Iterator[Any]:
    for batch in batches:
        if count < batch.num_rows:
            yield batch.slice(count)
        count = max(count - batch.num_rows, 0)


def empty_rows(batch: Any) -> Any:
    """Which rows have nothing but spaces in them, or None if none has. The first column nearly always decides."""
    is_empty = None
    for column in batch.columns:
        is_blank = _is_blank(column)
        is_empty = is_blank if is_empty is None else pc.and_(is_empty, is_blank)
        if not is_empty.true_count:
            return None
    return is_empty


def _is_blank(cells: Any) -> Any:
    return pc.fill_null(pc.ascii_is_space(cells), scalar_of(True))


def _has_line_break(batch: Any) -> bool:
    return any(pc.match_substring(column, "\n").true_count for column in batch.columns)
