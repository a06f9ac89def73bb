"""CSV, as people save it. Arrow cuts it into cells, and only the wanted columns are kept."""

import re
import sys
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from flowkb.engines.formats.csv_layout import Layout, layout_of, records
from flowkb.engines.formats.files import opened
from flowkb.engines.formats.lines import LONGEST_ROW
from flowkb.engines.formats.names import places_of
from flowkb.engines.formats.notations import typed_batches
from flowkb.kb.errors import RunError

#: A row must fit in a block. Larger ones are tried for a file that has such a row.
_BLOCKS = (1 << 21, 1 << 25, LONGEST_ROW)


def read(path: str, schema: Any, settings: Mapping[str, str]) -> Iterator[Any]:
    layout = layout_of(path, schema.names, settings)
    header = [cell.strip().strip('"') if layout.is_spaced else cell for cell in layout.header]
    places = places_of(schema.names, header, f"{path}, row {layout.lines}")
    cells = Cells(path, layout, places, settings.get("null_text"))
    return typed_batches(cells.texts, schema, settings, cells.where, "," if layout.delimiter == ";" else None)


class Cells:
    """Some columns of a file as text. An empty cell is null, and an empty row is no row."""

    def __init__(self, path: str, layout: Layout, places: list[int], null_text: str | None) -> None:
        self._path = path
        self._layout = layout
        self._places = places
        self._padding = range(len(layout.header) - layout.padding, len(layout.header))
        self._null_text = null_text
        #: Decided by the first byte that is not ASCII.
        self._is_utf8: bool | None = None

    def where(self, row: int) -> str:
        line, _ = next(islice(records(self._path, self._layout), row, None), (row + 1, None))
        return f"{self._path}, row {line}"

    def texts(self) -> Iterator[list[Any]]:
        offset = 0
        for batch in self._filled_rows():
            if any(_blank(batch.column(str(place))).false_count for place in self._padding):
                self._refuse_ragged()
            arrays = [self._text(batch.column(str(place)), place, offset) for place in self._places]
            offset += batch.num_rows
            yield arrays

    def _filled_rows(self) -> Iterator[Any]:
        """Once the wanted cells of a row are all empty, the others are read too, to tell if the row is."""
        places, blocks, done = sorted({*self._places, *self._padding}), list(_BLOCKS), 0
        everything = list(range(len(self._layout.header)))
        while True:
            try:
                for batch in _after(self._batches(places, blocks[0]), done):
                    is_empty = _empty_rows(batch)
                    if is_empty is not None and places != everything:
                        places = everything
                        break
                    done += batch.num_rows
                    yield batch if is_empty is None else batch.filter(pc.invert(is_empty))
                else:
                    return
            except pa.ArrowInvalid as error:
                if "straddl" in str(error) and blocks[1:]:
                    del blocks[0]
                elif "Empty CSV" in str(error):
                    return
                else:
                    self._refuse_ragged()
                    raise
            except UnicodeError as error:
                raise RunError(f"{self._path} is not all {self._layout.encoding}: {error}") from None

    def _batches(self, places: list[int], block: int) -> Iterator[Any]:
        layout, names = self._layout, [str(place) for place in range(len(self._layout.header))]
        with opened(self._path) as file:
            stream = _AfterLines(pa.transcoding_input_stream(file, layout.encoding or "utf-8", "utf-8"), layout.lines)
            spans_lines = False
            batches = pyarrow.csv.open_csv(
                pa.PythonFile(stream, "r"),
                pyarrow.csv.ReadOptions(column_names=names, block_size=block, use_threads=False),
                pyarrow.csv.ParseOptions(
                    delimiter=layout.delimiter,
                    newlines_in_values=True,
                    invalid_row_handler=_SkipBlank(layout.delimiter),
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.binary()),
                    include_columns=[str(place) for place in places],
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
            for batch in batches:
                spans_lines |= bool(stream.quotes) and any(
                    pc.match_substring(each, "\n").true_count for each in batch.columns
                )
                yield batch
        if stream.quotes % 2 or spans_lines:
            for _ in records(self._path, layout):
                pass

    def _refuse_ragged(self) -> None:
        width = self._padding.start
        for line, row in records(self._path, self._layout):
            is_overfull = any(map(str.strip, row[width:]))
            if is_overfull or len(row) != self._padding.stop:
                usual = f"the rows above have {self._padding.stop} cells" if self._padding and not is_overfull else ""
                hint = " Put quotes around a value that has a delimiter in it." * is_overfull
                cause = f"{usual or f'the header has {width} columns'}, and this has {len(row)}.{hint}"
                raise RunError(f"{self._path}, row {line}: {cause}") from None

    def _text(self, cells: Any, place: int, offset: int) -> Any:
        texts = self._decoded(cells, place, offset)
        if self._layout.is_spaced:
            texts = pc.replace_substring_regex(pc.utf8_trim_whitespace(texts), r'^"(.*)"$', r"\1")
        for nothing in [""] * self._layout.is_spaced + [self._null_text] * bool(self._null_text):
            texts = pc.if_else(pc.equal(texts, nothing), None, texts)
        return texts

    def _decoded(self, cells: Any, place: int, offset: int) -> Any:
        try:
            texts = cells.cast(pa.string())
            if pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
                return texts
            if self._is_utf8 is not False:
                self._is_utf8 = True
                return texts
        except pa.ArrowInvalid:
            values = cells.to_pylist()
            is_valid = [each is None or each.decode(errors="ignore").encode() == each for each in values]
            has_utf8 = any(valid and each and not each.isascii() for valid, each in zip(is_valid, values, strict=True))
            if self._is_utf8 or has_utf8 or self._layout.encoding:
                where = f"{self.where(offset + is_valid.index(False))}, column {self._layout.header[place].strip()!r}"
                raise RunError(f"{where}: this is not UTF-8, as the rest of the file is.") from None
            self._is_utf8 = False
        return pa.array([each and each.decode("cp1252", "replace") for each in cells.to_pylist()], pa.string())


class _SkipBlank:
    """What Arrow does with a row that has the wrong number of cells."""

    def __init__(self, delimiter: str) -> None:
        self._blank = re.compile(rf'[\s"\x1a{re.escape(delimiter)}]*')

    def __call__(self, row: Any) -> str:
        return "skip" if self._blank.fullmatch(row.text) else "error"


def _print_unraisable(fault: Any, usual: Any = sys.unraisablehook) -> None:
    """For such a row that is not UTF-8, pyarrow prints a traceback before it raises the error."""
    if not isinstance(fault.object, _SkipBlank):
        usual(fault)


sys.unraisablehook = _print_unraisable


class _AfterLines:
    """A stream without its first lines. It counts quotes, since Arrow takes one that is left open for closed."""

    closed = False

    def __init__(self, stream: Any, lines: int) -> None:
        self._stream = stream
        self.quotes = 0
        start = stream.read(1 << 20).removeprefix(b"\xef\xbb\xbf")
        self._pending: bytes = b"".join(start.splitlines(keepends=True)[lines:])

    def read(self, size: int) -> bytes:
        if len(self._pending) < size:
            self._pending += self._stream.read(size - len(self._pending))
        piece, self._pending = self._pending[:size], self._pending[size:]
        self.quotes += piece.count(b'"')
        return piece

    def close(self) -> None:
        self.closed = True


def _after(batches: Iterator[Any], rows: int) -> Iterator[Any]:
    for batch in batches:
        if rows < batch.num_rows:
            yield batch.slice(rows)
        rows = max(rows - batch.num_rows, 0)


def _empty_rows(batch: Any) -> Any:
    """Which rows have nothing but spaces in them, or None if none has."""
    is_empty = None
    for column in batch.columns:
        is_empty = _blank(column) if is_empty is None else pc.and_(is_empty, _blank(column))
        if not is_empty.true_count:
            return None
    return is_empty


def _blank(cells: Any) -> Any:
    return pc.fill_null(pc.match_substring_regex(cells, r"^\s*$"), True)
