"""Lines of text, cut at a delimiter if there is one. Quotes mean nothing, and a line may have any number of cells."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import pyarrow as pa

from flowkb.connectors.column_names import placed_columns
from flowkb.connectors.formats.csv_layout import delimiter_of
from flowkb.connectors.formats.lines import batched, lines_of
from flowkb.connectors.formats.notations import typed_batches
from flowkb.connectors.formats.text_files import opened_as_text
from flowkb.connectors.python_values import array_of


def read(path: str, schema: Any, settings: Mapping[str, str]) -> Iterator[Any]:
    """A row for each line, an empty one too. A cell that is empty or missing is null."""
    names_in_file = list(placed_columns(schema.names, settings))
    places = [names_in_file.index(name) for name in schema.names]
    header_lines = 0 if settings.get("header", "false").lower() == "false" else 1

    def texts() -> Iterator[list[Any]]:
        for rows in batched(islice(_sized_rows(path, settings), header_lines, None)):
            yield [_column(rows, place) for place in places]

    def where(row: int) -> str:
        return f"{path}, row {header_lines + row + 1}"

    return typed_batches(texts, schema, settings, where)


def _sized_rows(path: str, settings: Mapping[str, str]) -> Iterator[tuple[int, list[str]]]:
    """The length and the cells of each line."""
    delimiter = delimiter_of(settings)
    with opened_as_text(path, settings) as text:
        for line in lines_of(text, path):
            line = line.removesuffix("\n")
            cells = line.split(delimiter) if delimiter else [line]
            yield len(line), cells


def _column(rows: list[list[str]], place: int) -> Any:
    cells: list[str | None] = []
    for row in rows:
        if place < len(row) and row[place]:
            cells.append(row[place])
        else:
            cells.append(None)
    return array_of(cells, pa.string())
