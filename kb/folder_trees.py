"""Which files a folder or a glob stands for. The rule is the same on every file system.

A name is *hidden* if it starts with . or _, or marks a copy that Hadoop has not finished. Spark and Hive keep their
unfinished work under such names. A wildcard passes over them, and so does the walk through a folder, at any depth.
A part of a path that itself starts with . or _ asks for them. A folder such as `_c0=1` is not hidden: it is a
partition by a column whose name starts with _, and Spark reads it.

    out, out/*, out/**/*.csv    out/year=2024/a.csv, but not out/_temporary/0/a.csv
    out/_temporary, out/_*      out/_temporary/0/a.csv
"""

import glob
import os
import posixpath
import re
from collections import deque
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple, Protocol

_HIDING = (".", "_")
#: Excel keeps such a file beside each workbook that is open.
_EXCEL_LOCK = "~$"
#: The folder in which each format of table logs which of its files are current.
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
_ICEBERG_METADATA = re.compile(r"/(?:v\d+|\d+-[\da-f-]{36})(?:\.gz)?\.metadata\.json$")


class LoggedTableError(Exception):
    """A folder is a table whose files include rows that have since been changed or deleted."""

    def __init__(self, folder: str, table_format: str) -> None:
        super().__init__(f"{folder} is a table of {table_format}")


class TreeEntry(NamedTuple):
    path: str
    is_folder: bool


class Tree(Protocol):
    """What the rule needs of a file system."""

    def entry(self, path: str) -> TreeEntry | None:
        """The file or folder at this path, if there is one."""

    def children(self, folder: str) -> list[TreeEntry]:
        """All that is directly in the folder."""

    def size(self, file: str) -> int | None:
        """The file's size in bytes, if the file system knows it."""

    def real_path(self, folder: str) -> str:
        """The folder's path with no links in it."""


class LocalTree:
    def entry(self, path: str) -> TreeEntry | None:
        if not Path(path).exists():
            return None
        return TreeEntry(path, Path(path).is_dir())

    def children(self, folder: str) -> list[TreeEntry]:
        with os.scandir(folder or ".") as found:
            return [TreeEntry(posixpath.join(folder, child.name), child.is_dir()) for child in found]

    def size(self, file: str) -> int:
        return os.stat(file).st_size  # noqa: PTH116 (a Path would treble the time, for each of thousands of files)

    def real_path(self, folder: str) -> str:
        return os.path.realpath(folder)


class _LinkTree(LocalTree):
    """Only the local folders and links, even links to nothing. A folder that cannot be listed is empty."""

    def entry(self, path: str) -> TreeEntry | None:
        if not os.path.lexists(path):
            return None
        return TreeEntry(path, os.path.isdir(path))  # noqa: PTH112 (a link into a closed folder is no error here)

    def children(self, folder: str) -> list[TreeEntry]:
        paths = []
        with suppress(OSError), os.scandir(folder) as found:
            paths = [child.path for child in found if child.is_symlink() or child.is_dir()]
        return list(filter(None, map(self.entry, paths)))


class RemoteTree:
    """One of fsspec's file systems. Sizes are kept from the listings, since to ask for one is a request."""

    def __init__(self, system: Any) -> None:
        self._system = system
        self._sizes: dict[str, int | None] = {}
        system.invalidate_cache()

    def entry(self, path: str) -> TreeEntry | None:
        try:
            return self._noted(path, self._system.info(path))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def children(self, folder: str) -> list[TreeEntry]:
        found = []
        for facts in self._system.ls(folder, detail=True):
            # An object store may list the marker of a folder as a file in that folder.
            if facts["name"].strip("/") == folder.strip("/"):
                continue
            path = posixpath.join(folder, posixpath.basename(facts["name"].rstrip("/")))
            found.append(self._noted(path, facts))
        return found

    def size(self, file: str) -> int | None:
        return self._sizes[file]

    def real_path(self, folder: str) -> str:
        return folder

    def _noted(self, path: str, facts: dict[str, Any]) -> TreeEntry:
        is_folder = facts["type"] == "directory"
        if not is_folder:
            self._sizes[path] = facts.get("size")
        return TreeEntry(path, is_folder)


def split_glob(tree: Tree, path: str) -> tuple[str, list[str]]:
    """The innermost folder that exists, whose name is no pattern even if it looks like one, and the parts after it."""
    folder = path.rstrip("/")
    parts: list[str] = []
    while folder.strip("/"):
        found = tree.entry(folder)
        if found and found.is_folder:
            break
        folder, part = posixpath.split(folder)
        parts.insert(0, part)
    return folder, parts


def matches_of(tree: Tree, path: str) -> list[TreeEntry]:
    """The files and folders that a glob matches."""
    root, parts = split_glob(tree, path)
    matches = [TreeEntry(root, is_folder=True)]
    for part in parts:
        matches = _next_matches(tree, matches, part)
    return matches


def links_met(path: str) -> list[str]:
    """The links that a reader of a local folder or glob comes to, on the way to its matches and below them."""
    tree = _LinkTree()
    root, parts = split_glob(tree, path)
    matches = [TreeEntry(root or "/", is_folder=True)]
    met = []
    for part in parts:
        matches = _next_matches(tree, matches, part)
        met += matches
    met += _walk(tree, [match.path for match in matches if match.is_folder])
    return [entry.path for entry in met if os.path.islink(entry.path)]  # noqa: PTH114 (a closed folder is no error)


def sizes_below(tree: Tree, matches: list[TreeEntry]) -> dict[str, int]:
    """The size of each file that is among the matches or below one, in order of path. Empty files are left out.

    It raises LoggedTableError for a folder that holds a table of Delta Lake, Hudi or Iceberg.
    """
    files = {match.path for match in matches if not match.is_folder}
    folders = [match.path for match in matches if match.is_folder]
    for entry in _walk(tree, folders, refuses_logs=True):
        if not entry.is_folder:
            files.add(entry.path)
    sizes = {}
    for file in sorted(files):
        size = tree.size(file)
        if size != 0:
            sizes[file] = size or 0
    return sizes


def refuse_enclosing_table(tree: Tree, matches: list[TreeEntry]) -> None:
    """Raise LoggedTableError if a match is inside a table of Delta Lake, Hudi or Iceberg, at any depth."""
    folders = {match.path if match.is_folder else posixpath.dirname(match.path) for match in matches}
    checked = set()
    for folder in sorted(map(tree.real_path, folders)):
        while folder not in checked:
            checked.add(folder)
            # A user who may read the data may have no right to look at the folders above it.
            with suppress(OSError):
                _refuse_table(tree, folder)
            # An object store has no folder above a bucket.
            folder = posixpath.dirname(folder) or folder


def _refuse_table(tree: Tree, folder: str) -> None:
    for name in _TABLE_LOGS:
        log = tree.entry(posixpath.join(folder, name))
        if log:
            _refuse_log(folder, log)
    metadata = tree.entry(posixpath.join(folder, "metadata"))
    if metadata and metadata.is_folder:
        for child in tree.children(metadata.path):
            if not child.is_folder:
                _refuse_log(metadata.path, child)


def _next_matches(tree: Tree, matches: list[TreeEntry], part: str) -> list[TreeEntry]:
    """What the next part of a glob matches, in the folders that the parts before it have matched."""
    found = []
    for match in matches:
        if match.is_folder:
            found += _matches_in(tree, match.path, part)
    return found


def _matches_in(tree: Tree, folder: str, part: str) -> list[TreeEntry]:
    """What one part of a glob matches. `**` is the folder itself and all those below it."""
    if part == "**":
        return [entry for entry in _walk(tree, [folder]) if entry.is_folder]
    if not glob.has_magic(part):
        named = tree.entry(posixpath.join(folder, part))
        return [named] if named else []
    matches = []
    for child in tree.children(folder):
        is_allowed = part.startswith(_HIDING) or not _is_hidden(child)
        if is_allowed and fnmatchcase(posixpath.basename(child.path), part):
            matches.append(child)
    return matches


def _walk(tree: Tree, folders: list[str], *, refuses_logs: bool = False) -> list[TreeEntry]:
    """The folders, and all below them that is not hidden. A folder that links lead to again is entered once."""
    waiting = deque(sorted(folders))
    entered = set()
    found = []
    while waiting:
        folder = waiting.popleft()
        real_path = tree.real_path(folder)
        if real_path in entered:
            continue
        entered.add(real_path)
        found.append(TreeEntry(folder, is_folder=True))
        for child in sorted(tree.children(folder)):
            if refuses_logs:
                _refuse_log(folder, child)
            if _is_hidden(child):
                continue
            if child.is_folder:
                waiting.append(child.path)
            else:
                found.append(child)
    return found


def _refuse_log(folder: str, child: TreeEntry) -> None:
    if child.is_folder:
        table_format = _TABLE_LOGS.get(posixpath.basename(child.path))
        if table_format:
            raise LoggedTableError(folder, table_format)
    elif folder.endswith("/metadata") and _ICEBERG_METADATA.search(child.path):
        raise LoggedTableError(posixpath.dirname(folder), "Iceberg")


def _is_hidden(entry: TreeEntry) -> bool:
    return is_hidden_name(posixpath.basename(entry.path), is_folder=entry.is_folder)


def is_hidden_name(name: str, *, is_folder: bool) -> bool:
    if is_folder and name.startswith("_") and "=" in name:
        return False
    return name.startswith(_HIDING) or name.endswith("._COPYING_") or name.startswith(_EXCEL_LOCK)
