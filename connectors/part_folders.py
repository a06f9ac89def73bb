"""Rows as a folder of parts: files of one format, which several processes can write at once.

    out/part-00000.parquet
    out/part-00001.parquet
    out/_SUCCESS

A sink writes such a folder if its path ends with `/`. Each writer makes a *draft* in a hidden place, under a name of
its own. Only the drafts that are then `kept` become parts, so a writer that was lost, or ran twice, leaves nothing.
"""

import os
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flowkb.connectors import file_writer
from flowkb.connectors.files import make_folder_for, unwritable
from flowkb.connectors.interrupts import uninterrupted
from flowkb.connectors.remote_files import file_system, move_file, remove_all, upload
from flowkb.kb.errors import RunError
from flowkb.kb.staged_files import StagedFolder, remove_abandoned

#: The empty file by which Spark and Hadoop know that a folder is complete.
_SUCCESS = "_SUCCESS"
_REMOTE_DRAFTS = "_temporary-"
#: All that a folder of parts has in it, whether flowkb or Spark wrote it.
_REPLACEABLE = re.compile(rf"part-\d{{5,}}([-.].*)?|{_SUCCESS}|\..*\.crc|{_REMOTE_DRAFTS}[0-9a-f]{{16}}")


def is_folder(path: str) -> bool:
    """Whether a sink's path stands for a folder of parts."""
    return path.endswith("/")


def part_name(number: int, settings: Mapping[str, str]) -> str:
    return f"part-{number:05}{file_writer.suffix_of(settings)}"


def replaced_names(folder: str) -> list[str]:
    """The names of what is in the folder now. It raises RunError if any is not a part, since that would be lost."""
    try:
        names, folders = _remote_listing(folder) if "://" in folder else _local_listing(Path(folder))
    except FileNotFoundError:
        return []
    except NotADirectoryError:
        raise RunError(f"{folder.rstrip('/')} is a file, so it cannot be written as a folder.") from None
    except Exception as error:  # Each of fsspec's file systems has errors of its own.
        raise unwritable(folder, error) from error
    for name in sorted(names):
        is_others_folder = name in folders and not name.startswith(_REMOTE_DRAFTS)
        if is_others_folder or not _REPLACEABLE.fullmatch(name):
            raise RunError(
                f"{folder} is a folder, which would be replaced by a folder of part files, and its {name} would be "
                "lost. Name a file in it, or a new folder."
            )
    return names


def _local_listing(folder: Path) -> tuple[list[str], list[str]]:
    """The names in a folder, and those of them that are folders."""
    entries = list(folder.iterdir())
    return [entry.name for entry in entries], [entry.name for entry in entries if entry.is_dir()]


def _remote_listing(url: str) -> tuple[list[str], list[str]]:
    system, inside = file_system(url)
    inside = inside.rstrip("/")
    system.invalidate_cache()
    if system.isfile(inside):
        raise NotADirectoryError
    names = []
    folders = []
    for facts in system.ls(inside, detail=True):
        # An object store may list the marker of a folder as a file in that folder.
        if facts["name"].strip("/") == inside.strip("/"):
            continue
        names.append(Path(facts["name"]).name)
        if facts["type"] == "directory":
            folders.append(names[-1])
    return names, folders


@dataclass(frozen=True)
class DraftWriter:
    """It writes drafts for one sink, and can be sent to another process."""

    settings: Mapping[str, str]
    #: The folder for the drafts, on the file system of the sink's path.
    folder: str

    def write(self, batches: Iterable[Any], schema: Any) -> str:
        """Write a draft, and give its name."""
        target = self.settings["file_path"]
        name = os.urandom(8).hex() + file_writer.suffix_of(self.settings)
        if "://" in target:
            self._upload(batches, schema, name)
        elif os.access(self.folder, os.W_OK):
            file_writer.write(batches, schema, f"{self.folder}/{name}", self.settings)
        else:
            raise RunError(
                f"{target} cannot be written: a worker must see it at the same path, and run as the same user. "
                "Write to a URL, or to a single file."
            )
        return name

    def _upload(self, batches: Iterable[Any], schema: Any, name: str) -> None:
        target = self.settings["file_path"]
        system, _ = file_system(target)
        with tempfile.TemporaryDirectory(prefix="flowkb-") as scratch:
            file_writer.write(batches, schema, f"{scratch}/{name}", self.settings)
            try:
                upload(system, f"{scratch}/{name}", f"{self.folder}/{name}")
            except Exception as error:  # Each of fsspec's file systems has errors of its own.
                raise unwritable(target, error) from error


class LocalParts:
    """The next content of a local folder, which takes the place of the old folder in one step."""

    def __init__(self, settings: Mapping[str, str]) -> None:
        self._settings = settings
        target = Path(settings["file_path"]).resolve()
        if target.is_mount() or target == Path.cwd():
            cause = "a mount point" if target.is_mount() else "the working folder"
            raise RunError(f"{settings['file_path']} is {cause}, so it cannot be replaced. Name a folder in it.")
        make_folder_for(target)
        remove_abandoned(target.parent)
        self._staged = StagedFolder(target)
        drafts = self._staged.path.with_name("drafts")
        drafts.mkdir()
        self.writer = DraftWriter(settings, str(drafts))
        #: The names of the drafts that become the parts, in order.
        self.kept: Sequence[str] = ()

    def flush(self) -> None:
        replaced_names(self._settings["file_path"])
        for number, draft in enumerate(self.kept):
            Path(self.writer.folder, draft).rename(self._staged.path / part_name(number, self._settings))
        (self._staged.path / _SUCCESS).touch()
        self._staged.flush()

    def publish(self) -> None:
        with uninterrupted():
            self._staged.publish()

    def discard(self) -> None:
        self._staged.discard()


class RemoteParts:
    """The next content of a folder at a URL.

    An object store cannot rename a folder, so the parts are moved one by one, and `_SUCCESS` is away meanwhile.
    """

    def __init__(self, settings: Mapping[str, str]) -> None:
        self._settings = settings
        self._system, inside = file_system(settings["file_path"])
        self._target = inside.rstrip("/")
        self.writer = DraftWriter(settings, f"{self._target}/{_REMOTE_DRAFTS}{os.urandom(8).hex()}")
        #: The names of the drafts that become the parts, in order.
        self.kept: Sequence[str] = ()
        self._old_names: list[str] = []

    def flush(self) -> None:
        self._old_names = replaced_names(self._settings["file_path"])
        # This fails if a worker has written to another store than the one that the URL means here.
        for draft in self.kept:
            self._system.info(f"{self.writer.folder}/{draft}")

    def publish(self) -> None:
        names = [part_name(number, self._settings) for number in range(len(self.kept))]
        with uninterrupted():
            if _SUCCESS in self._old_names:
                self._system.rm_file(f"{self._target}/{_SUCCESS}")
            for draft, name in zip(self.kept, names, strict=True):
                move_file(self._system, f"{self.writer.folder}/{draft}", f"{self._target}/{name}")
            for name in set(self._old_names) - {*names, _SUCCESS}:
                remove_all(self._system, f"{self._target}/{name}")
            self._system.pipe_file(f"{self._target}/{_SUCCESS}", b"")

    def discard(self) -> None:
        with suppress(Exception):  # Each of fsspec's file systems has errors of its own.
            remove_all(self._system, self.writer.folder)
