"""The files that a script reads as tables: finding them in the folder of `--tables`, and finding their columns."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from flowkb.connectors.files import COMPRESSIONS, extension
from flowkb.connectors.formats.text_files import EncodingError
from flowkb.connectors.sources import EXTENSIONS
from flowkb.kb.errors import FlowkbError, InputError
from flowkb.translators.sql.places import fault


def files_in(folder: Path) -> dict[str, Path]:
    """Each file or folder, by the folded name of the table that it is named for. Where there are two, Parquet wins."""
    if not folder.is_dir():
        raise InputError("--tables takes a folder of Parquet or CSV files, and this is not one.", str(folder))
    parquet_last = sorted(folder.absolute().iterdir(), key=lambda path: (path.suffix.lower() == ".parquet", path))
    files = {}
    for path in parquet_last:
        table = _table_for(path)
        if table is not None:
            files[table.casefold()] = path
    return files


def _table_for(path: Path) -> str | None:
    """The table that a file or a folder is named for, such as `trips` for trips.csv.gz. None if it holds no table."""
    name = path.stem if path.suffix.lower() in COMPRESSIONS else path.name
    if name.startswith((".", "_")):
        return None
    if path.is_dir() and not extension(name):
        return name
    if path.is_dir() or extension(name) in (*EXTENSIONS, ".tbl", ".txt"):
        return Path(name).stem
    return None


@contextmanager
def reading_columns(file: Path, node: Any, usage: str) -> Iterator[None]:
    """Give a failure to find a file's columns its place in the script. `usage` shows how the user gives an encoding."""
    try:
        yield
    except EncodingError as error:
        raise fault(node, f"the columns of {file.name} cannot be read: {error.advising(usage)}") from None
    except (FlowkbError, OSError, ValueError) as error:
        raise fault(node, f"the columns of {file.name} cannot be read: {error}") from None
