"""Giving a text file's columns their declared types, with the notation of each taken from all of the file.

Most files are read once. Only when a value could be read in two ways, as `1,234` or `01/02/2024` can, is the whole
file searched for values that cannot, such as `0,5` or `31/01/2024`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import pyarrow as pa

from flowkb.connectors.arrow_types import is_number
from flowkb.connectors.formats.cell_settings import CellSettings, cell_settings
from flowkb.connectors.formats.excerpts import EXCERPT
from flowkb.connectors.formats.extra_rows import extra_rows
from flowkb.connectors.python_values import array_of, scalar_of
from flowkb.connectors.text_dates import day_first_in
from flowkb.connectors.text_notation import Notation
from flowkb.connectors.text_numbers import bare_number, decimal_mark_in
from flowkb.connectors.text_values import MisfitError, UndecidedError, from_text
from flowkb.kb.errors import RunError

#: The setting by which a reader is told the name of its step, for a message that says what to set.
TITLE = "title"
#: Each call reads the file again. It gives some rows at a time, as an array of text for each of the schema's columns.
Texts = Callable[[], Iterable[list[Any]]]

Finding = TypeVar("Finding")


def typed_batches(
    texts: Texts, schema: Any, settings: Mapping[str, str], where: Callable[[int], str], likely_mark: str | None = None
) -> Iterator[Any]:
    """The texts as batches of the schema, with the null texts as null, and without the rows that are not data.

    `where` names the place of a row, counted from 0. `likely_mark` decides a fraction that has no other mark.
    """
    columns = cell_settings(schema.names, settings)
    stated = [column.notation._replace(doubts_points=likely_mark == ",") for column in columns]
    left_out = extra_rows(texts, schema.names, settings, where)

    def values() -> Iterator[list[Any]]:
        return _with_nulls(texts(), columns, left_out)

    notations = stated
    # An excerpt lacks the evidence of the other rows, so it may settle no doubt.
    is_decided = EXCERPT in settings
    rows_given = 0
    for arrays in values():
        try:
            try:
                batch = _typed(arrays, schema, notations)
            except UndecidedError:
                if is_decided:
                    raise
                notations = _decided(_evidence_in(values, schema, stated, rows_given), likely_mark)
                is_decided = True
                batch = _typed(arrays, schema, notations)
        except MisfitError as error:
            cause = misfit_cause(error, settings.get(TITLE, "STEP"))
            raise RunError(f"{where(rows_given + error.place)}, column {error.column!r}: {cause}") from None
        yield batch.filter(_is_data(rows_given, batch.num_rows, left_out)) if left_out else batch
        rows_given += batch.num_rows


def _with_nulls(parts: Iterable[list[Any]], columns: list[CellSettings], left_out: list[int]) -> Iterator[list[Any]]:
    """The texts, with null for each that stands for it. Rows to leave out are all null, and keep their places."""
    import pyarrow.compute as pc

    first = 0
    for arrays in parts:
        cleaned = []
        for array, column in zip(arrays, columns, strict=True):
            for null_text in column.null_texts:
                array = with_null_for(array, null_text)
            if left_out:
                array = pc.if_else(_is_data(first, len(array), left_out), array, scalar_of(None))
            cleaned.append(array)
        yield cleaned
        first += len(arrays[0]) if arrays else 0


def with_null_for(texts: Any, null_text: str) -> Any:
    import pyarrow.compute as pc

    return pc.if_else(pc.equal(texts, scalar_of(null_text)), scalar_of(None), texts)


def _is_data(first: int, count: int, left_out: list[int]) -> Any:
    """For so many rows from the place `first`, whether each is to be kept."""
    import pyarrow.compute as pc

    return pc.invert(pc.is_in(pa.arange(first, first + count), array_of(left_out, pa.int64())))


def _typed(arrays: list[Any], schema: Any, notations: list[Notation]) -> Any:
    typed = []
    for array, field, notation in zip(arrays, schema, notations, strict=True):
        try:
            typed.append(from_text(array, field.type, notation))
        except MisfitError as error:
            error.column = field.name
            raise
    return pa.RecordBatch.from_arrays(typed, schema=schema)


def misfit_cause(error: MisfitError, step: str) -> str:
    """What is wrong with the value, and where it can be read in two ways, which setting of the step says how."""
    if not isinstance(error, UndecidedError):
        return f"{error.cause}."
    if pa.types.is_temporal(error.kind):
        advice = f"Give its format, as --set {step}.date_format=DD/MM/YYYY or MM/DD/YYYY."
        return f"{error.value!r} could be day-first or month-first. {advice}"
    advice = f"Say which decimal mark the file has: --set {step}.decimal_mark=, or --set {step}.decimal_mark=."
    return f"{error.value!r} could have a decimal mark or a thousands separator. {advice}"


@dataclass
class _NotationEvidence:
    """What the values of one column show of its notation."""

    kind: Any
    stated: Notation
    decimal_mark: str | None = None
    day_first: bool | None = None
    has_point: bool = False

    @property
    def is_fractional(self) -> bool:
        return bool(pa.types.is_floating(self.kind) or pa.types.is_decimal(self.kind))

    def take_in(self, texts: Any, is_given: bool) -> None:
        """Learn from some more values. `is_given` says whether the reader has passed them on already."""
        if is_number(self.kind) and self.decimal_mark is None:
            values = [bare_number(text.strip(), self.stated) for text in _distinct(texts)]
            if any("." in value for value in values):
                self.has_point = True
            if is_given and self.has_point:
                # That point was read as a decimal mark, so the rest must agree.
                self.decimal_mark = "."
            else:
                self.decimal_mark = decimal_mark_in(values)
        elif pa.types.is_temporal(self.kind) and self.day_first is None:
            self.day_first = day_first_in(_distinct(texts))


def _distinct(texts: Any) -> list[str]:
    values: list[str] = texts.drop_null().unique().to_pylist()
    return values


def _evidence_in(texts: Texts, schema: Any, stated: list[Notation], rows_given: int) -> list[_NotationEvidence]:
    """The evidence for each column, from a pass over the whole file."""
    columns = list(map(_NotationEvidence, schema.types, stated))
    rows_seen = 0
    for arrays in texts():
        for column, array in zip(columns, arrays, strict=True):
            column.take_in(array, is_given=rows_seen < rows_given)
        rows_seen += len(arrays[0])
    return columns


def _decided(columns: list[_NotationEvidence], likely_mark: str | None) -> list[Notation]:
    """The notation of each column: as stated, or else by its own values, or else by the other columns'."""
    common_mark = unanimous(column.decimal_mark for column in columns)
    common_order = unanimous(column.day_first for column in columns)
    notations = []
    for column in columns:
        mark = column.stated.decimal_mark or column.decimal_mark or common_mark
        if not mark and column.is_fractional and not column.has_point:
            mark = likely_mark
        day_first = column.day_first
        if day_first is None:
            day_first = common_order
        notations.append(column.stated._replace(decimal_mark=mark, day_first=day_first))
    return notations


def unanimous(findings: Iterable[Finding | None]) -> Finding | None:
    """The finding of all the columns that have one, if they agree."""
    distinct = set(findings) - {None}
    return distinct.pop() if len(distinct) == 1 else None
