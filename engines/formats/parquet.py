"""Parquet."""

from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow.parquet

from flowkb.engines.formats.files import seekable
from flowkb.engines.formats.fitting import fitted
from flowkb.engines.formats.names import places_of


def read(path: str, schema: Any, _settings: Mapping[str, str]) -> Iterator[Any]:
    with seekable(path) as stream:
        file = pyarrow.parquet.ParquetFile(stream, pre_buffer=False)
        present = file.schema_arrow.names
        names = [present[place] for place in places_of(schema.names, present, path)]
        batches = file.iter_batches(131_072, columns=list(dict.fromkeys(names)))
        yield from fitted(([batch.column(name) for name in names] for batch in batches), schema, path)
