"""The files behind a path, a folder, a glob or a URL."""

import glob
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from flowkb.connectors.remote_files import file_system
from flowkb.connectors.web_files import WebFile, downloaded, is_web
from flowkb.kb.errors import FlowkbError, RunError, did_you_mean, near_spellings
from flowkb.kb.folder_trees import (
    LocalTree,
    LoggedTableError,
    RemoteTree,
    Tree,
    matches_of,
    refuse_enclosing_table,
    sizes_below,
    split_glob,
)

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
#: In bytes. s3fs would fetch 50 MB for a look at a header, or at one column of Parquet.
_READ_AHEAD = 5 << 20
#: What fsspec's file systems call the facts that show a new version of a file.
_VERSION_FACTS = ("size", "etag", "generation", "mtime", "created")
#: How the data files of a Delta Lake, Hudi or Iceberg table end. A table that came from Hive keeps Hive's names.
_TABLE_EXTENSIONS = (".parquet", ".parq", ".pq", ".c000", "")


class StaleFilesError(RunError):
    """A path is in a Delta Lake, Hudi or Iceberg table, so its files can hold rows that the table no longer has."""


class File(NamedTuple):
    path: str
    size: int


def check_driver(path: str) -> None:
    """Raise InputError for a URL that no installed driver takes."""
    if "://" in path and not is_web(path):
        file_system(path)


def make_folder_for(file: str | Path) -> None:
    try:
        Path(file).parent.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        other = next(parent for parent in Path(file).parents if os.path.lexists(parent))
        raise RunError(f"{file} cannot be written: {other} is a file, and would have to be a folder.") from None
    except OSError as error:
        raise unwritable(file, error) from error


def unwritable(file: str | Path, error: Exception) -> RunError:
    """The error for a write that failed. It has only the system's cause, as Arrow and DuckDB name a temporary file."""
    number = getattr(error, "errno", None)
    if number:
        cause = os.strerror(number)
    else:
        after_file_name = str(error).rpartition('": ')[2]
        cause = after_file_name.partition('"')[0]
    return RunError(f"{file} cannot be written: {cause.rstrip('.')}.")


def split_pattern(path: str) -> tuple[Path, str]:
    """The innermost folder that exists, whose name is no pattern even if it looks like one, and the rest."""
    folder = next(parent for parent in Path(path).parents if parent.is_dir())
    return folder, str(Path(path).relative_to(folder))


def files_at(path: str, step: str) -> list[File]:
    """The file that is named, or those of a folder or a glob that are neither hidden nor empty, in order of path."""
    if is_web(path):
        return [File(path, 0)]
    try:
        if "://" in path:
            return _files_at_url(path, step)
        return _files_in(LocalTree(), path, path, step)
    except FlowkbError:
        raise
    except LoggedTableError as error:
        cause = "whose files can hold rows that were since changed or deleted. flowkb does not read its log"
        raise StaleFilesError(f"{step}: {error}, {cause}, so export the table as plain Parquet.") from None
    except Exception as error:  # Each of fsspec's file systems has errors of its own.
        raise RunError(f"{step}: {path} cannot be listed: {error}") from error


def version_of(path: str) -> object:
    """A value that changes when the file does. It is None if the file is gone, or is at an HTTP URL."""
    if is_web(path):
        return None
    if "://" not in path:
        with suppress(OSError):
            status = os.stat(path)  # noqa: PTH116 (a Path would treble the time, for each of thousands of files)
            return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return None
    system, inside = file_system(path)
    system.invalidate_cache(inside)
    with suppress(Exception):  # Each of fsspec's file systems has errors of its own.
        facts = {name.lower(): value for name, value in system.info(inside).items()}
        return [facts.get(name) for name in _VERSION_FACTS]
    return None


def changed_error(path: str) -> RunError:
    return RunError(f"{path} changed during the run, which would mix its old rows with its new. Run the flow again.")


def extension(path: str) -> str:
    """The extension of the data, not of its compression, in lower case: `a.CSV.gz` gives `.csv`."""
    for suffix in reversed(_file_name(path).suffixes):
        if suffix.lower() not in COMPRESSIONS:
            return suffix.lower()
    return ""


def _file_name(path: str) -> Path:
    """The part of a path that has its extensions: a URL's query and fragment do not count."""
    if is_web(path):
        path = re.split("[?#]", path)[0]
    elif "://" in path:
        # An object's name may have a ? of its own.
        path = re.split(r"\?\w+=", path)[0]
    return Path(path)


@contextmanager
def opened(path: str) -> Iterator[Any]:
    """The file's bytes as an Arrow stream, decompressed if its name, or a download's start, says that it must be."""
    path = pinned(path)
    compression = COMPRESSIONS.get(_file_name(path).suffix.lower())
    if isinstance(path, WebFile):
        compression = path.compression
    with seekable(path) as file:
        # Some remote files cannot go back to their start.
        if compression == "gzip" and isinstance(file, pa.OSFile):
            _refuse_unpacked(path, file)
        yield pa.CompressedInputStream(file, compression) if compression else file


def _refuse_unpacked(path: str, file: Any) -> None:
    """Refuse a `.gz` file that is not compressed, as a browser may save one. Arrow also takes zlib's own header."""
    start = file.read(1)
    file.seek(0)
    if start not in (b"", b"\x1f", b"\x78"):
        raise RunError(f"{path} cannot be read: it is not compressed with gzip. Remove .gz from its name.")


@contextmanager
def seekable(path: str) -> Iterator[Any]:
    """The file's bytes as they are stored, as an Arrow file."""
    path = pinned(path)
    try:
        if isinstance(path, WebFile):
            file = pa.OSFile(str(path.copy))
        elif "://" in path:
            system, inside = file_system(path)
            file = pa.PythonFile(system.open(inside, "rb", block_size=_READ_AHEAD), "r")
        else:
            file = pa.OSFile(path)
    except OSError as error:
        raise _unreadable(path, error) from error
    with file:
        yield file


def pinned(path: str, folder: Path | None = None) -> str:
    """The same path. If it is an HTTP URL it is downloaded now, into `folder`, and gives those bytes from then on."""
    if not is_web(path) or (isinstance(path, WebFile) and path.copy.exists()):
        return path
    try:
        web_file = downloaded(path, folder)
    except OSError as error:
        raise _unreadable(path, error) from error
    # A worker on another machine does not see the run's copy, and must get the same bytes by itself.
    if isinstance(path, WebFile) and web_file.digest != path.digest:
        raise changed_error(path)
    return web_file


def _unreadable(path: str, error: OSError) -> RunError:
    cause = os.strerror(error.errno) if error.errno else error
    return RunError(f"{path} cannot be read: {str(cause).rstrip('.')}.")


def as_python_file(stream: Any) -> io.BufferedReader:
    return io.BufferedReader(stream, 1 << 20)


def _files_in(tree: Tree, path: str, shown: str, step: str) -> list[File]:
    """The files at a path of this file system. A message calls the path `shown`."""
    named = tree.entry(path)
    if named and not named.is_folder:
        if isinstance(tree, LocalTree) and not Path(path).is_file():
            raise RunError(f"{step}: {shown} is a pipe or a device, which can be read only once. Save it to a file.")
        return [File(path, tree.size(path) or 0)]
    matches = [named] if named else matches_of(tree, path)
    if not matches:
        raise _nothing_at(tree, path, shown, step)
    sizes = sizes_below(tree, matches)
    if any(extension(file) in _TABLE_EXTENSIONS for file in sizes):
        refuse_enclosing_table(tree, matches)
    return [File(file, size) for file, size in sizes.items()]


def _nothing_at(tree: Tree, path: str, shown: str, step: str) -> RunError:
    folder, parts = split_glob(tree, path)
    near: list[str] = []
    if len(parts) == 1:
        with suppress(OSError):
            near = list(near_spellings(parts[0], [Path(child.path).name for child in tree.children(folder)]))
    what = "no file matches" if any(map(glob.has_magic, parts)) else "there is no file"
    return RunError(f"{step}: {what} {shown}.{did_you_mean(near[:1])}")


def _files_at_url(url: str, step: str) -> list[File]:
    system, path = file_system(url)
    # fsspec's own listing of local folders does not follow links.
    tree = LocalTree() if "local" in system.protocol else RemoteTree(system)
    files = _files_in(tree, path, url, step)
    if len(files) == 1 and files[0].path == path:
        return [File(url, files[0].size)]
    at_urls = []
    for file in files:
        own_url = _url_of(file.path, url, path) or system.unstrip_protocol(file.path)
        at_urls.append(File(own_url, file.size))
    return at_urls


def _url_of(file: str, url: str, path: str) -> str | None:
    """The URL with the file in the place of its path, so that its host, login and chain of drivers are kept.

    `in/a.csv`, `zip://in/*::all.zip` and `in/*` give `zip://in/a.csv::all.zip`. None if the path is not in the URL.
    """
    scheme, _, rest = url.partition("://")
    address, chain_mark, chain = rest.partition("::")
    address = address.rstrip("/")
    path = path.strip("/")
    if not address.endswith(path):
        return None
    host = address.removesuffix(path)
    if host and not host.endswith("/"):
        host += "/"
    return f"{scheme}://{host}{file.lstrip('/')}{chain_mark}{chain}"
