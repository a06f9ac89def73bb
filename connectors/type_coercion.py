"""Columns that have types of their own, as in Parquet or a database, as batches of the declared types."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from flowkb.connectors.arrow_types import conform, is_bytes, is_text
from flowkb.connectors.formats.cell_settings import COLUMN_SETTINGS, CellSettings, cell_settings, json_object
from flowkb.connectors.formats.notations import TITLE, misfit_cause
from flowkb.connectors.python_values import array_of, scalar_of
from flowkb.connectors.stored_types import plain_values
from flowkb.connectors.text_values import MisfitError, from_text
from flowkb.kb.errors import RunError


def fitted(
    parts: Iterable[Sequence[Any]], schema: Any, where: str, settings: Mapping[str, str] | None = None
) -> Iterator[Any]:
    """A batch for each part, which is some rows as a list of columns. `where` names the file or table in a message.

    The columns that a source's `column_settings` names may have texts among their values, which are read as it says.
    """
    settings = settings or {}
    names = list(json_object(settings, COLUMN_SETTINGS))
    own_settings = dict(zip(names, cell_settings(names, settings), strict=True))
    earlier_rows = 0
    for columns in parts:
        arrays = []
        for values, field in zip(columns, schema, strict=True):
            if isinstance(values, pa.Array):
                values = plain_values(values, field.type)
            try:
                if field.name in own_settings:
                    arrays.append(_read_with(own_settings[field.name], values, field.type))
                else:
                    arrays.append(conform(values, field.type))
            except MisfitError as error:
                row = earlier_rows + error.place + 1
                cause = f"{error.cause}."
                if field.name in own_settings:
                    cause = misfit_cause(error, settings.get(TITLE, "STEP"))
                raise RunError(f"{where}, row {row}, column {field.name!r}: {cause}") from None
        earlier_rows += len(arrays[0])
        yield pa.RecordBatch.from_arrays(arrays, schema=schema)


def _read_with(settings: CellSettings, values: Any, kind: Any) -> Any:
    """The values as this kind. The settings hold for the texts alone, so a stored 1.234 never has a thousands mark."""
    import pyarrow.compute as pc

    if not isinstance(values, pa.Array):
        texts = array_of([value if isinstance(value, str) else None for value in values], pa.string())
        others = conform([None if isinstance(value, str) else value for value in values], kind)
        return pc.coalesce(_read_with(settings, texts, kind), others)
    if is_text(values.type):
        texts = values.cast(pa.string())
        is_null = pc.is_in(texts, array_of(settings.null_texts, pa.string()))
        return from_text(pc.if_else(is_null, scalar_of(None), texts), kind, settings.notation)
    if pa.types.is_string(kind) and not is_bytes(values.type):
        return values.cast(kind)
    return conform(values, kind)
