"""The rows of a file that are not data: one of units under the header, the header again, and those of totals.

    units_row        {"weight": "kg"}
    repeated_header  ["item", "weight"]
    total_row        {"column": "region", "label": "Total", "sum_of": "amount"}
    total_row        {"column": ["region", "town"], "label": ["Total", "* Total"], "sum_of": "amount", "sums": "below"}

Each is known by what it holds and not by its place, so no row of data is lost when the file grows, or comes without it.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

from flowkb.connectors.formats.cell_settings import cell_settings, is_text_list, json_object, texts_in
from flowkb.connectors.text_notation import Notation
from flowkb.connectors.text_numbers import number_in
from flowkb.kb.errors import InputError, RunError

UNITS_ROW = "units_row"
REPEATED_HEADER = "repeated_header"
TOTAL_ROW = "total_row"
#: The share of a total by which the rounding of its terms may have moved it.
MOST_ROUNDING = Decimal("0.005")
#: A total is compared with the sums since so many earlier totals.
_MOST_SUBTOTALS = 1_000


class TotalRow(NamedTuple):
    """The setting `total_row`."""

    #: Those in which a label may stand.
    columns: tuple[str, ...]
    #: One that starts or ends with `*` has any words there.
    labels: tuple[str, ...]
    #: The column in which such a row has the sum of those above. With none, the label alone decides.
    sum_of: str | None
    #: Whether it has the sum of the rows below instead.
    is_on_top: bool = False

    def is_label(self, cell: str) -> bool:
        for label in self.labels:
            is_ending = label.startswith("* ") and cell.endswith(label[1:])
            is_beginning = label.endswith(" *") and cell.startswith(label[:-1])
            if cell == label or is_ending or is_beginning:
                return True
        return False


class LabelledRows(NamedTuple):
    """The places, from 0, of the rows that have a label of totals."""

    totals: list[int]
    #: Those that add nothing up, and that no later total counts in either.
    doubtful: list[int]


def check_extra_rows(settings: Mapping[str, str], title: str) -> None:
    """Raise InputError if either setting has not the form that it should."""
    if not is_text_list(list(json_object(settings, UNITS_ROW, title).values())):
        raise InputError(f'{title}.{UNITS_ROW} gives cells by column, as {{"weight": "kg"}} does.')
    total = json_object(settings, TOTAL_ROW, title)
    if not total:
        return
    label = total.get("label")
    has_label = isinstance(label, str) or is_text_list(label)
    column = total.get("column")
    has_columns = (isinstance(column, str) or is_text_list(column)) and isinstance(total.get("sum_of", ""), str)
    is_known = set(total) <= {"column", "label", "sum_of", "sums"} and total.get("sums") in (None, "above", "below")
    if not has_label or not column or not has_columns or not is_known:
        example = '{"column": "region", "label": "Total", "sum_of": "amount"}'
        raise InputError(f"{title}.{TOTAL_ROW} has the form {example}.")


def telling_columns(settings: Mapping[str, str]) -> list[str]:
    """The columns that show which rows are not data. They must be read, whether or not a flow needs them."""
    columns = [*json_object(settings, UNITS_ROW), *texts_in(settings.get(REPEATED_HEADER, ""))]
    total = _total_row(settings)
    if total:
        columns.extend(total.columns)
    if total and total.sum_of:
        columns.append(total.sum_of)
    return columns


def extra_rows(
    texts: Callable[[], Iterable[list[Any]]], names: list[str], settings: Mapping[str, str], where: Callable[[int], str]
) -> list[int]:
    """The places, from 0, of the rows to leave out. `texts` reads the columns with these names, as arrays."""
    places = []
    units = json_object(settings, UNITS_ROW)
    if units and next(_cells(texts(), names, list(units)), None) == tuple(units.values()):
        places.append(0)
    headings = texts_in(settings.get(REPEATED_HEADER, ""))
    if headings:
        for place, row in enumerate(_cells(texts(), names, list(headings))):
            # Files that are put end to end keep their byte order marks.
            if tuple(cell.lstrip("\ufeff").strip('"') for cell in row) == headings:
                places.append(place)
    total = _total_row(settings)
    if total:
        summed_column = total.sum_of or total.columns[0]
        cells = _cells(texts(), names, [*total.columns, summed_column])
        (summed,) = cell_settings([summed_column], settings)
        found = labelled_rows(cells, total, summed.notation)
        if found.doubtful:
            side = "below" if total.is_on_top else "above"
            cause = f"this row is labelled as a total, but its {total.sum_of!r} is not the sum of the rows {side}"
            advice = f'If it is data, remove the setting {TOTAL_ROW}. If it is not, remove "sum_of" from that setting'
            raise RunError(f"{where(found.doubtful[0])}: {cause}. {advice}.")
        places += found.totals
    return places


def labelled_rows(cells: Iterable[tuple[str, ...]], total: TotalRow, notation: Notation) -> LabelledRows:
    """Which rows are totals. `cells` has each row's cells in the columns of labels, and then its number.

    A total may be of all the rows above, or of those since an earlier total. It may also be of the first rows only,
    if more were put in after it was made.
    """
    found = LabelledRows([], [])
    sums = _RunningSums()
    rows: Iterable[tuple[int, tuple[str, ...]]] = enumerate(cells)
    if total.is_on_top:
        rows = reversed(list(rows))
    for place, (*label_cells, text) in rows:
        number = None
        with suppress(ValueError):
            number = number_in(text, notation)
        if any(map(total.is_label, label_cells)):
            if not total.sum_of or sums.has(number):
                found.totals.append(place)
                if sums.is_whole(number):
                    found.doubtful.clear()
                sums.start_section()
                continue
            # Many a row of data has an empty cell, so that is no label to be in doubt about.
            if any(label_cells):
                found.doubtful.append(place)
        if number is not None:
            sums.add(number)
    return found


class _RunningSums:
    """The sums that a total could have after the numbers so far."""

    def __init__(self) -> None:
        self._sum = Decimal(0)
        self._terms = 0
        self._earlier: set[Decimal] = set()
        #: The sum and the number of terms at each of the last totals.
        self._sections: deque[tuple[Decimal, int]] = deque(maxlen=_MOST_SUBTOTALS)

    def add(self, number: Decimal) -> None:
        self._sum += number
        self._terms += 1
        if self._terms > 1:
            self._earlier.add(self._sum)

    def start_section(self) -> None:
        self._sections.appendleft((self._sum, self._terms))

    def is_whole(self, number: Decimal | None) -> bool:
        return _is_near(number, self._sum, self._terms)

    def has(self, number: Decimal | None) -> bool:
        if self.is_whole(number) or number in self._earlier:
            return True
        return any(_is_near(number, self._sum - before, self._terms - terms) for before, terms in self._sections)


def _is_near(number: Decimal | None, exact_sum: Decimal, terms: int) -> bool:
    """Whether the number is this sum, or could be that of its terms before they were rounded."""
    if number is None or not terms:
        return False
    last_place = Decimal(1).scaleb(int(number.as_tuple().exponent))
    rounding = min(last_place * (terms + 1) / 2, abs(number) * MOST_ROUNDING)
    return abs(number - exact_sum) <= rounding


def _total_row(settings: Mapping[str, str]) -> TotalRow | None:
    total = json_object(settings, TOTAL_ROW)
    if not total:
        return None
    labels = texts_in(total["label"]) or ("",)
    return TotalRow(texts_in(total["column"]), labels, total.get("sum_of"), total.get("sums") == "below")


def _cells(parts: Iterable[list[Any]], names: list[str], wanted: list[str]) -> Iterator[tuple[str, ...]]:
    """Each row's cells in the wanted columns, with no spaces around them."""
    places = [names.index(name) for name in wanted]
    for arrays in parts:
        for row in zip(*(arrays[place].to_pylist() for place in places), strict=True):
            yield tuple((cell or "").strip() for cell in row)
