"""Rows kept on disk, to be read again without holding them in memory, and the temporary folder that has them."""

import tempfile
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pyarrow as pa

from flowkb.connectors.files import unwritable
from flowkb.kb.errors import RunError
from flowkb.kb.staged_files import PrivateFolder, remove_abandoned

TMPDIR_ADVICE = "Set TMPDIR to a folder that has room."


@dataclass(frozen=True)
class Spool:
    """A file of Arrow batches."""

    path: Path
    schema: pa.Schema

    def batches(self) -> Generator[pa.RecordBatch, None, None]:
        with pa.OSFile(str(self.path)) as file:
            yield from pa.ipc.open_stream(file)


def write_spool(batches: Iterable[pa.RecordBatch], schema: pa.Schema, path: Path) -> Spool:
    try:
        with pa.OSFile(str(path), "wb") as file, pa.ipc.new_stream(file, schema) as writer:
            for batch in batches:
                writer.write_batch(batch)
    except OSError as error:
        raise unwritable(path, error) from error
    return Spool(path, schema)


class ScratchFolder:
    """The temporary folder of one run. Whoever makes it must remove it."""

    def __init__(self) -> None:
        try:
            parent = Path(tempfile.gettempdir())
            remove_abandoned(parent)
            self._folder = PrivateFolder(parent)
        except OSError as error:
            raise RunError(f"The run cannot make its temporary folder: {error.strerror}. {TMPDIR_ADVICE}") from error
        self.path = self._folder.path
        self._numbers = count()

    def spool(self, batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Spool:
        return write_spool(batches, schema, self.new_path(".arrow"))

    def new_path(self, extension: str = "") -> Path:
        """A path in the folder that nothing has yet."""
        return self.path / f"{next(self._numbers)}{extension}"

    def remove(self) -> None:
        self._folder.remove()
