"""Listing a folder, for a flow's FileList."""

import os
import stat
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from flowkb.kb.staged_files import PRIVATE_FOLDERS


def list_files(path: str, subfolders: bool = False) -> Iterator[dict[str, list[object]]]:
    """A row for what is at the path, and if that is a folder, for each file and folder in it. Links are followed."""
    if "://" in path:
        raise ValueError("only a local folder can be listed")
    rows = list(_rows(Path(path), subfolders))
    if rows:
        yield {column: [row[column] for row in rows] for column in rows[0]}


def _rows(start: Path, subfolders: bool) -> Iterator[dict[str, object]]:
    # Each comes with the folders above it, so that a link to one of those is not entered again.
    pending: list[tuple[Path, tuple[Path, ...]]] = [(start, ())]
    while pending:
        entry, above = pending.pop()
        # A private folder holds a run's own unfinished output.
        if not entry.exists() or entry.match(PRIVATE_FOLDERS):
            continue
        yield _row(entry, depth=len(above))
        if entry.is_dir() and (subfolders or not above) and entry.resolve() not in above:
            within = (*above, entry.resolve())
            pending += [(child, within) for child in sorted(entry.iterdir(), reverse=True)]


def _row(entry: Path, depth: int) -> dict[str, object]:
    status = entry.stat()
    is_folder = stat.S_ISDIR(status.st_mode)
    milliseconds = status.st_mtime_ns // 1_000_000
    return {
        "path": str(entry),
        "folder": str(entry.parent),
        "name": entry.name,
        "depth": depth,
        "is_folder": is_folder,
        "is_readable": os.access(entry, os.R_OK),
        "is_writable": os.access(entry, os.W_OK),
        "modified": datetime.fromtimestamp(milliseconds / 1000, UTC),
        "size": None if is_folder else status.st_size,
    }
