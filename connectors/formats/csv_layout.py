"""How a CSV file is laid out: its delimiter, and where its header is.

The setting `header` says how columns are found:

    true    by the names in the header, which may have a title above it
    false   by place, and the first row is data
    skip    by place, and the first row is left out
    loose   as for true if the header has all the names, and else as for skip
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

from flowkb.connectors.column_names import folded, placed_columns
from flowkb.connectors.formats.csv_header import HeaderCandidate, is_filled, possible_headers
from flowkb.connectors.formats.lines import LONGEST_ROW, lines_of, too_long
from flowkb.connectors.formats.text_files import opened_as_text
from flowkb.kb.errors import InputError, RunError

#: Those that are tried if none is given.
_DELIMITERS = ",;\t|"
#: The characters that no delimiter may have.
NO_DELIMITERS = frozenset('"\r\n')
_SAMPLE_CHARACTERS = 1 << 18
#: A line that is put after a file's own. It is a row by itself, unless a quote that was left open takes it in.
_END = "\uffff"

csv.field_size_limit(LONGEST_ROW)


class CsvLayout(NamedTuple):
    #: The source's settings, by which the file is decoded.
    settings: Mapping[str, str]
    delimiter: str
    header: list[str]
    #: The lines up to the end of the header.
    lines: int
    #: Whether a space follows each delimiter.
    is_spaced: bool = False
    #: The empty cells that each row has beyond the header's, as when it ends in a delimiter. `header` has them too.
    padding: int = 0


def layout_of(path: str, wanted: Sequence[str], settings: Mapping[str, str]) -> CsvLayout:
    """The file's layout. Its header is the row with the most wanted names, or with none the first that is full."""
    with opened_as_text(path, settings, newline="") as file:
        return layout_in(file.read(_SAMPLE_CHARACTERS), path, wanted, settings)


def layout_in(sample: str, path: str, wanted: Sequence[str], settings: Mapping[str, str]) -> CsvLayout:
    """The layout of the file that starts with this text."""
    candidates = _header_candidates(sample, path, wanted, settings)
    best = max(candidates, key=lambda candidate: candidate.fitness)
    names = placed_columns(wanted, settings)
    mode = settings.get("header", "true").lower()
    has_all_names = set(map(folded, names)) <= set(map(folded, best.cells))
    if mode == "true" or (mode == "loose" and has_all_names):
        is_spaced = len(best.cells) > 1 and all(cell.startswith(" ") for cell in best.cells[1:])
        header = best.cells + [""] * best.padding
        return CsvLayout(settings, best.delimiter, header, best.line, is_spaced, best.padding)

    first_row = next(candidate for candidate in candidates if candidate.delimiter == best.delimiter)
    unnamed = [""] * (len(first_row.cells) - len(names))
    skipped_lines = 0 if mode == "false" else first_row.line
    return CsvLayout(settings, best.delimiter, [*names, *unnamed], skipped_lines)


def _header_candidates(
    sample: str, path: str, wanted: Sequence[str], settings: Mapping[str, str]
) -> list[HeaderCandidate]:
    stated = delimiter_of(settings)
    if len(stated) > 1 or not stated.isascii() or stated in NO_DELIMITERS:
        raise InputError(f"A delimiter must be one ASCII character other than a quote or a line break, not {stated!r}.")
    if "header_row" in settings:
        at_stated_row = _candidates_at(int(settings["header_row"]), sample, stated or _DELIMITERS, wanted)
        if at_stated_row:
            return at_stated_row
    candidates: list[HeaderCandidate] = []
    for delimiter in stated or _DELIMITERS:
        candidates.extend(possible_headers(sample, delimiter, wanted))
    if not candidates:
        raise RunError(f"{path} is empty: it does not even have a header.")
    return candidates


def _candidates_at(line: int, sample: str, delimiters: str, wanted: Sequence[str]) -> list[HeaderCandidate]:
    """The candidates that start on this line and have all the wanted names. There are none if the header has moved."""
    from_there = "".join(islice(io.StringIO(sample, newline=""), line - 1, None))
    candidates = []
    for delimiter in delimiters:
        first = next(possible_headers(from_there, delimiter, wanted), None)
        if first and first.fitness.wanted_names == len(set(map(folded, wanted))):
            candidates.append(first._replace(line=first.line + line - 1))
    return candidates


def delimiter_of(settings: Mapping[str, str]) -> str:
    """The delimiter that is set, or "". XML cannot hold a control character, so one is written as `\\u0001`."""
    text = settings.get("delimiter", "")
    if text in ("\\t", "tab"):
        return "\t"
    return re.sub(r"\\u([0-9A-Fa-f]{4})", lambda code: chr(int(code[1], 16)), text)


def delimiter_text(delimiter: str) -> str:
    """The value of the setting `delimiter` that stands for this delimiter."""
    if delimiter == "\t":
        return "tab"
    return re.sub(r"[\x00-\x1f]", lambda control: f"\\u{ord(control[0]):04x}", delimiter)


def records(path: str, layout: CsvLayout) -> Iterator[tuple[int, list[str]]]:
    """Each row after the header, with the line that it starts on. It raises RunError for a quote that is left open.

    This is slow, and is for a sample or for finding the place of a fault.
    """
    with opened_as_text(path, layout.settings, newline="") as text:
        row_lines: list[str] = []
        lines = chain(lines_of(text, path), ["\n", _END])
        reader = csv.reader(_recorded(lines, row_lines), delimiter=layout.delimiter)
        first_line = 1
        try:
            for row in reader:
                is_end = row == [_END]
                if row and row[-1].endswith(_END) and not is_end:
                    raise RunError(f"{path}, row {first_line}: a quote is opened here, and never closed.")
                if len(row_lines) > 1 and not _is_well_quoted(row_lines, layout.delimiter):
                    cause = "a quote is opened here, and the rows below fall inside it"
                    raise RunError(f"{path}, row {first_line}: {cause}.")
                row_lines.clear()
                if first_line > layout.lines and is_filled(row) and not is_end:
                    yield first_line, row
                first_line = reader.line_num + 1
        except csv.Error:
            raise too_long(f"{path}, row {first_line}", "a quote is opened here, and what it holds") from None


def _recorded(lines: Iterable[str], record: list[str]) -> Iterator[str]:
    """The lines, each of which is added to `record` as it is taken."""
    for line in lines:
        record.append(line)
        yield line


def _is_well_quoted(lines: list[str], delimiter: str) -> bool:
    try:
        return bool(list(csv.reader(lines, delimiter=delimiter, strict=True)))
    except csv.Error:
        return False
