"""The files behind a path, a folder, a glob or a URL."""

import glob
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from flowkb.kb.errors import InputError, RunError, did_you_mean, near_spellings

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_WEB = ("http://", "https://")
#: In bytes. A file at an HTTP URL is held in memory.
_MOST_DOWNLOADED = 2_000_000_000


class File(NamedTuple):
    path: str
    size: int


def file_system(url: str) -> tuple[Any, str]:
    import fsspec

    try:
        return fsspec.core.url_to_fs(url)  # type: ignore[no-any-return]
    except (ImportError, OSError, ValueError) as error:
        raise InputError(f"{url} cannot be reached: {error}") from error


def check_driver(path: str) -> None:
    """Raise InputError for a URL that no installed driver takes."""
    if "://" in path and not path.startswith(_WEB):
        file_system(path)


def make_folder_for(file: str | Path) -> None:
    try:
        Path(file).parent.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        other = next(each for each in Path(file).parents if os.path.lexists(each))
        raise RunError(f"{file} cannot be written: {other} is a file, and would have to be a folder.") from None
    except OSError as error:
        raise unwritable(file, error) from error


def unwritable(file: str | Path, error: Exception) -> RunError:
    """Only the system's cause, since Arrow and DuckDB put the name of a temporary file before it."""
    number = getattr(error, "errno", None)
    cause = os.strerror(number) if number else str(error).rpartition('": ')[2].partition('"')[0]
    return RunError(f"{file} cannot be written: {cause.rstrip('.')}.")


def split_pattern(path: str) -> tuple[Path, str]:
    """The innermost folder that exists, whose name is no pattern even if it looks like one, and the rest."""
    folder = next(each for each in Path(path).parents if each.is_dir())
    return folder, str(Path(path).relative_to(folder))


def files_at(path: str, step: str) -> list[File]:
    """In a folder or by a glob, names that start with . or _ and empty files are passed over, as Spark does."""
    if path.startswith(_WEB):
        return [File(path, 0)]
    if "://" in path:
        return _remote(path, step)
    if Path(path).is_file():
        return [File(path, Path(path).stat().st_size)]
    if Path(path).exists() and not Path(path).is_dir():
        raise RunError(f"{step}: {path} is a pipe or a device, which can be read only once. Save it to a file.")
    matches = [path] if Path(path).is_dir() else _matches(*split_pattern(path))
    if not matches:
        near = near_spellings(Path(path).name, (each.name for each in Path(path).parent.glob("*")))
        what = "no file matches" if glob.has_magic(split_pattern(path)[1]) else "there is no file"
        raise RunError(f"{step}: {what} {path}.{did_you_mean(near[:1])}")
    found = {file for match in matches for file in _below(match) if _counts(file)}
    return [File(file, size) for file in sorted(found) if (size := Path(file).stat().st_size)]


def extension(path: str) -> str:
    """That of the data, not of its compression."""
    suffixes = [each.lower() for each in Path(path.partition("?")[0] if "://" in path else path).suffixes]
    return next((each for each in reversed(suffixes) if each not in COMPRESSIONS), "")


@contextmanager
def opened(path: str) -> Iterator[Any]:
    """The file's bytes as an Arrow stream, unpacked if its name says that it is packed."""
    with seekable(path) as file:
        compression = COMPRESSIONS.get(Path(path).suffix.lower())
        yield pa.CompressedInputStream(file, compression) if compression else file


@contextmanager
def seekable(path: str) -> Iterator[Any]:
    try:
        if path.startswith(_WEB):
            from flowkb.engines.formats.web import download

            file = pa.BufferReader(download(path, timeout=60, retries=2, max_bytes=_MOST_DOWNLOADED)[1])
        elif "://" in path:
            system, inside = file_system(path)
            file = pa.PythonFile(system.open(inside, "rb"), "r")
        else:
            file = pa.OSFile(path)
    except OSError as error:
        raise RunError(f"{path} cannot be read: {os.strerror(error.errno) if error.errno else error}.") from error
    with file:
        yield file


def as_python_file(stream: Any) -> io.BufferedReader:
    return io.BufferedReader(stream, 1 << 20)


def _matches(folder: Path, pattern: str) -> list[str]:
    return [str(folder / each) for each in glob.glob(pattern, root_dir=folder, recursive=True)]  # noqa: PTH207


def _below(path: str) -> Iterator[str]:
    if not Path(path).is_dir():
        yield path
    for parent, folders, names in os.walk(path):
        folders[:] = filter(_counts, folders)
        yield from (f"{parent}/{name}" for name in names)


def _counts(path: str) -> bool:
    return not path.rpartition("/")[2].startswith((".", "_")) and not path.endswith("._COPYING_")


def _remote(url: str, step: str) -> list[File]:
    system, path = file_system(url)
    try:
        found = system.glob(path, detail=True) if glob.has_magic(path) else system.find(path, detail=True)
    except Exception as error:  # Each of fsspec's file systems has errors of its own.
        raise RunError(f"{step}: {url} cannot be listed: {error}") from error
    if not found:
        raise RunError(f"{step}: there is no file {url}.")
    # A URL may have a host and a login, which the file system's own names lack.
    start = url[: url.rfind(path.lstrip("/"))]
    wanted = (name for name, facts in found.items() if facts["type"] == "file" and (name == path or _counts(name)))
    return [File(start + name.lstrip("/"), found[name]["size"]) for name in sorted(wanted)]
