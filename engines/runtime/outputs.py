"""What a run writes. Nothing takes the place of an old output until all of the run has succeeded."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from flowkb.engines.formats.files import file_system, make_folder_for, unwritable
from flowkb.kb.errors import RunError

_NUMBERS = count()


class Outputs:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._files: list[tuple[Path, str]] = []
        self._uploads: list[tuple[Any, str]] = []
        self._tables: dict[str, list[tuple[str, str, Any, Callable[[], Iterable[Any]]]]] = {}

    def file(self, target: str) -> str:
        """A local path to write, which `publish` moves to the target."""
        # It ends as the target does, for a writer that goes by the extension, and is short enough in any script.
        name = f".{os.getpid()}-{next(_NUMBERS)}.{target.rstrip('/').rpartition('/')[2][-50:]}"
        staged = self._scratch / name
        if Path(target).is_dir():
            raise RunError(f"{target} is a folder, so it cannot be written as a file.")
        if "://" not in target and not _is_device(target):
            staged = Path(target).resolve().with_name(name)
            make_folder_for(target)
            with _writing(target):
                staged.touch()
        self._files.append((staged, target))
        return str(staged)

    def table(self, connection: str, table: str, mode: str, schema: Any, rows: Callable[[], Iterable[Any]]) -> None:
        self._tables.setdefault(connection, []).append((table, mode, schema, rows))

    def publish(self) -> None:
        """What is likely to fail comes first, then the tables' commits, and only then is any file replaced."""
        with ExitStack() as transactions:
            for connection, tables in self._tables.items():
                from flowkb.engines.formats.tables import transaction

                database = transactions.enter_context(transaction(connection))
                for table, mode, schema, rows in tables:
                    database.write(table, mode, schema, rows())
            for staged, target in self._files:
                with _writing(target):
                    self._send(staged, target)
        for staged, target in self._files:
            with _writing(target):
                _rename(staged, target)
        self._uploads = []
        self.discard()

    def _send(self, staged: Path, target: str) -> None:
        """Upload it under a hidden name, write it to a device, or see that the disk has taken all of it."""
        if "://" in target:
            system, path = file_system(target)
            system.makedirs(path.rpartition("/")[0], exist_ok=True)
            self._uploads.append((system, _beside(path, staged)))
            system.put_file(str(staged), _beside(path, staged))
        elif _is_device(target):
            with staged.open("rb") as source, Path(target).open("wb") as device:
                shutil.copyfileobj(source, device)
        else:
            with staged.open("rb") as written:
                os.fsync(written.fileno())

    def discard(self) -> None:
        for staged, _ in self._files:
            with suppress(OSError):
                staged.unlink(missing_ok=True)
        for system, path in self._uploads:
            with suppress(Exception):
                system.rm(path)
        self._files, self._tables, self._uploads = [], {}, []


def _beside(path: str, staged: Path) -> str:
    return f"{path.rpartition('/')[0]}/{staged.name}"


def _is_device(target: str) -> bool:
    return Path(target).exists() and not Path(target).is_file()


def _rename(staged: Path, target: str) -> None:
    if "://" in target:
        system, path = file_system(target)
        system.mv(_beside(path, staged), path)
    elif not _is_device(target):
        if Path(target).exists():
            shutil.copymode(target, staged)
        staged.replace(Path(target).resolve())


@contextmanager
def _writing(target: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each of fsspec's file systems has errors of its own.
        raise unwritable(target, error) from error
