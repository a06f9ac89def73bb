"""Hive partitions: a folder named `year=2023` gives each row of the files below it that value in the column `year`."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from flowkb.connectors.column_names import folded
from flowkb.connectors.python_values import array_of
from flowkb.connectors.text_notation import Notation
from flowkb.connectors.text_values import MisfitError, from_text
from flowkb.connectors.web_files import is_web
from flowkb.kb.errors import RunError

#: What Hive, Spark, Arrow and DuckDB name the folder of the rows that have no value.
_NULL = "__HIVE_DEFAULT_PARTITION__"
#: What earlier releases of DuckDB named it. In a column of text, that is a value like any other.
OLD_NULL = "NULL"


def is_partition(folder_name: str) -> bool:
    name, mark, _ = folder_name.partition("=")
    return bool(name and mark)


def partitions_of(path: str) -> dict[str, str | None]:
    """The text that the file's folders give each column: `a/city=New%20York/1.csv` gives `{"city": "New York"}`."""
    if is_web(path):
        path = path.partition("?")[0]
    elif "://" in path:
        path = path.partition("::")[0]
    partitions: dict[str, str | None] = {}
    for folder_name in filter(is_partition, path.split("/")[:-1]):
        name, _, text = folder_name.partition("=")
        partitions[unquote(name)] = None if text == _NULL else unquote(text)
    return partitions


def partition_texts(path: str, wanted: Iterable[str]) -> dict[str, str | None]:
    """The text of each wanted column that one of the file's folders is named for."""
    by_folded_name = {folded(name): text for name, text in partitions_of(path).items()}
    return {name: by_folded_name[folded(name)] for name in wanted if folded(name) in by_folded_name}


def partition_value(path: str, field: Any, text: str | None) -> Any:
    """The text as an Arrow scalar of the field's type."""
    if text == OLD_NULL and not pa.types.is_string(field.type):
        text = None
    try:
        return from_text(array_of([text], pa.string()), field.type, Notation(decimal_mark="."))[0]
    except MisfitError as error:
        raise RunError(f"{path}, column {field.name!r}, from the name of its folder: {error.cause}.") from None
