"""A source as a query of DuckDB's."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from flowkb.connectors.files import File
from flowkb.kb.xlm.conventions import quote_value


class NotPlainError(Exception):
    """DuckDB might read the source otherwise than flowkb's reader does. The files need have no fault."""


@dataclass(frozen=True)
class NativeScan:
    #: A SELECT that gives the source's columns, under their declared names.
    sql: str
    #: How many rows the files have, however many of them a query goes on to read.
    rows: int
    #: The files that the SELECT reads: the source's own, or copies of their columns.
    files: Sequence[File]
    #: For Parquet, the files' own field for each column.
    stored_columns: Mapping[str, pa.Field] = field(default_factory=dict)


def text_list(texts: Iterable[str]) -> str:
    """The texts as a list in SQL."""
    return f"[{', '.join(map(quote_value, texts))}]"


def text_struct(members: Mapping[str, str]) -> str:
    """The named texts as a struct in SQL."""
    listed = ", ".join(f"{quote_value(name)}: {quote_value(text)}" for name, text in members.items())
    return f"{{{listed}}}"
