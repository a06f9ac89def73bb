"""How a CSV file is laid out: its encoding, its delimiter, and where its header is."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

from flowkb.engines.formats.files import as_python_file, opened
from flowkb.engines.formats.lines import LONGEST_ROW, lines_of, too_long
from flowkb.engines.formats.names import folded, placed_columns
from flowkb.kb.errors import InputError, RunError

_DELIMITERS = ",;\t|"
NO_DELIMITERS = frozenset('"\r\n')
_SAMPLE_BYTES = 1 << 18
#: How far down the header is looked for.
_MOST_TITLE_ROWS = 30
_NOT_TEXT = {
    b"PK\x03\x04": "a spreadsheet or a zip archive",
    b"\xd0\xcf\x11\xe0": "a spreadsheet",
    b"\x1f\x8b": "packed with gzip",
}
_END = "\uffff"

csv.field_size_limit(LONGEST_ROW)


class Layout(NamedTuple):
    #: None for UTF-8, or for Windows-1252 if the bytes turn out not to be UTF-8.
    encoding: str | None
    delimiter: str
    header: list[str]
    #: The lines up to the end of the header.
    lines: int
    #: Whether a space follows each delimiter.
    is_spaced: bool


def layout_of(path: str, wanted: Sequence[str], settings: Mapping[str, str]) -> Layout:
    """The header is the row with the most of the wanted names. With none wanted, it is the first that is full."""
    with opened(path) as file:
        sample = file.read(_SAMPLE_BYTES)
    for sign, what in _NOT_TEXT.items():
        if sample.startswith(sign):
            raise RunError(f"{path} is {what}, not text. Save it as CSV.")
    encoding = encoding_of(sample, settings.get("encoding"))
    text = _decoded(sample, encoding)
    given = delimiter_of(settings)
    if given and (len(given) != 1 or not given.isascii() or given in NO_DELIMITERS):
        raise InputError(f"A delimiter is one ASCII character, and no quote or line break, so not {given!r}.")
    candidates = [each for delimiter in given or _DELIMITERS for each in _headers(text, delimiter, wanted)]
    if not candidates:
        raise RunError(f"{path} is empty: it has not even a header.")
    _, delimiter, header, lines = max(candidates, key=lambda each: each[0])
    names, mode = placed_columns(wanted, settings), settings.get("header", "true").lower()
    if mode == "loose" and {*map(folded, names)} <= {*map(folded, header)}:
        mode = "true"
    if mode != "true":
        _, _, header, lines = next(each for each in candidates if each[1] == delimiter)
        placed = [*names, *[""] * len(header)][: max(len(header), len(names))]
        return Layout(encoding, delimiter, placed, lines * (mode != "false"), False)
    return Layout(encoding, delimiter, header, lines, len(header) > 1 and all(each[:1] == " " for each in header[1:]))


def delimiter_of(settings: Mapping[str, str]) -> str:
    """XML cannot hold a control character, so one is written as `\\u0001`."""
    given = settings.get("delimiter", "")
    return (
        "\t" if given in ("\\t", "tab") else re.sub(r"\\u([0-9A-Fa-f]{4})", lambda code: chr(int(code[1], 16)), given)
    )


def delimiter_text(delimiter: str) -> str:
    """The reverse."""
    return (
        "tab" if delimiter == "\t" else re.sub(r"[\x00-\x1f]", lambda control: f"\\u{ord(control[0]):04x}", delimiter)
    )


def encoding_of(sample: bytes, given: str | None) -> str | None:
    if given:
        try:
            "a".encode(given)
            return codecs.lookup(given).name
        except LookupError:
            raise InputError(f"There is no encoding called {given!r}.") from None
    if sample.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if len(sample) > 1 and (sample[0] == 0) != (sample[1] == 0):
        return "utf-16-be" if sample[0] == 0 else "utf-16-le"
    return None


def records(path: str, layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """Each row after the header, with the line that it starts on. This is slow, and is for placing a fault."""
    with opened(path) as file:
        text = io.TextIOWrapper(as_python_file(file), layout.encoding or "utf-8-sig", "replace", newline="")
        # A quote that is left open takes in this last line too.
        taken: list[str] = []
        rows = csv.reader(_noted(chain(lines_of(text, path), ["\n", _END]), taken), delimiter=layout.delimiter)
        line = 0
        try:
            for row in rows:
                if row and row[-1].endswith(_END) and row != [_END]:
                    raise RunError(f"{path}, row {line + 1}: a quote is opened here, and never closed.")
                if rows.line_num > line + 1 and not _is_well_quoted(taken, layout.delimiter):
                    cause = "a quote is opened here, and the rows below fall inside it"
                    raise RunError(f"{path}, row {line + 1}: {cause}.")
                taken.clear()
                if line >= layout.lines and any(cell.strip() for cell in row) and row != [_END]:
                    yield line + 1, row
                line = rows.line_num
        except csv.Error:
            raise too_long(f"{path}, row {line + 1}", "a quote is opened here, and what it holds") from None


def _noted(lines: Iterable[str], taken: list[str]) -> Iterator[str]:
    for line in lines:
        taken.append(line)
        yield line


def _is_well_quoted(lines: list[str], delimiter: str) -> bool:
    try:
        return bool(list(csv.reader(lines, delimiter=delimiter, strict=True)))
    except csv.Error:
        return False


def _decoded(sample: bytes, encoding: str | None) -> str:
    try:
        return codecs.getincrementaldecoder(encoding or "utf-8")().decode(sample).removeprefix("\ufeff")
    except UnicodeDecodeError:
        return sample.decode(encoding or "cp1252", "replace")


def _headers(
    text: str, delimiter: str, wanted: Sequence[str]
) -> Iterator[tuple[tuple[float, ...], str, list[str], int]]:
    """Each row that could be the header, after how well it would do."""
    reader = csv.reader(io.StringIO(text.replace("\0", " "), newline=""), delimiter=delimiter)
    rows = [(row, reader.line_num) for row in islice(reader, _MOST_TITLE_ROWS + 20) if any(map(str.strip, row))]
    names, is_below_a_table = {folded(name) for name in wanted}, False
    for place, (row, line) in enumerate(rows[:_MOST_TITLE_ROWS]):
        matches = len(names & {folded(cell.strip().strip('"')) for cell in row})
        below = [len(each) == len(row) for each, _ in rows[place + 1 :]]
        fits = sum(below) >= 0.8 * len(below) and (bool(below) or place == 0 or matches > 0)
        filled = sum(bool(cell.strip()) for cell in row)
        # Below a full row, one cell with a wanted name is only a value.
        matches *= matches > 1 or not is_below_a_table
        is_below_a_table |= fits and filled == len(row) > 1
        yield (matches, fits and len(row) > 1, fits, min(filled / len(row), 0.6), -line, len(row)), delimiter, row, line
