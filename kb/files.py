"""Reading and writing whole files, with errors that name the file."""

import os
import re
from pathlib import Path
from typing import BinaryIO

from flowkb.kb.errors import InputError, did_you_mean, near_spellings
from flowkb.kb.staged_files import StagedFile, remove_abandoned

#: In bytes.
LARGEST_FILE = 200_000_000
#: How a URL starts once it is a Path, which keeps only one of its two slashes.
_URL_START = re.compile(r"([a-zA-Z][a-zA-Z0-9+]+):/")


def read_file(path: Path, most: int = LARGEST_FILE) -> bytes:
    """The content of a file that the user named. Over `most` bytes are refused, even from a pipe that never ends."""
    try:
        with path.open("rb") as stream:
            content = _read_up_to(stream, most)
    except FileNotFoundError:
        siblings = [sibling.name for sibling in path.parent.glob("*")]
        near = [str(path.with_name(name)) for name in near_spellings(path.name, siblings)]
        raise InputError(f"there is no such file.{did_you_mean(near[:1])}", str(path)) from None
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.", str(path)) from error
    if content is None:
        raise InputError(f"this file is over {most / 1e6:g} MB, the limit for its kind. Split it.", str(path))
    return content


def _read_up_to(stream: BinaryIO, most: int) -> bytes | None:
    """The stream's content, or None if it is over `most` bytes."""
    if os.fstat(stream.fileno()).st_size > most:
        return None
    # A pipe has no size, so the bytes are counted too.
    parts = []
    size = 0
    while part := stream.read(1 << 20):
        parts.append(part)
        size += len(part)
        if size > most:
            return None
    return b"".join(parts)


def replace_file(path: Path, content: bytes) -> None:
    """Write the file so that it holds either all of the content or what it held before, even after a crash."""
    staged = StagedFile(path)
    try:
        staged.path.write_bytes(content)
        staged.flush()
        staged.publish()
    finally:
        staged.discard()


def write_file(path: Path, content: bytes) -> None:
    """Write a file that the user named. A device or a pipe is written to, not replaced."""
    refuse_url(path, "This output")
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(content)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            remove_abandoned(path.resolve().parent)
            replace_file(path.resolve(), content)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}.", str(path)) from error


def refuse_url(path: Path, what: str) -> None:
    """Raise InputError if the user has given a URL for a local output, which would go into a folder such as `s3:`."""
    url = _URL_START.match(str(path))
    if url:
        raise InputError(f"{what} must be a local path, and is given a URL that starts with {url[1]}://.")


def cause_of(error: OSError) -> str:
    """The system's description of the error. A library's own OSError has them last, after its paths."""
    return error.strerror or str(error).rpartition(": ")[2]


def shown(path: Path) -> str:
    """The path as a message gives it: relative to the working folder if it lies inside it."""
    absolute = Path(os.path.normpath(path.absolute()))
    here = Path.cwd()
    return str(absolute.relative_to(here) if absolute.is_relative_to(here) else absolute)
