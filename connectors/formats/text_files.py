"""A data file as text. CSV, JSON and lines of text are all decoded here, by the rule of `kb.sources.encodings`."""

import codecs
import io
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

from flowkb.connectors.file_kinds import wrong_kind
from flowkb.connectors.files import extension, opened
from flowkb.connectors.formats.excerpts import opened_excerpt
from flowkb.connectors.formats.notations import TITLE
from flowkb.kb.errors import RunError
from flowkb.kb.sources.encodings import codec_name, decoder_for, has_early_nul, marked_encoding, place_of_bad_bytes

#: The formats that have an encoding.
TEXT_FORMATS = ("csv", "text", "jsonl", "flickr")
_BLOCK_BYTES = 1 << 16
_NOT_TEXT = {
    b"PK\x03\x04": "a spreadsheet or a zip archive",
    b"\xd0\xcf\x11\xe0": "a spreadsheet",
}
_DATABASE_EXTENSIONS = (".db", ".db3", ".s3db", ".sqlite", ".sqlite3", ".duckdb", ".ddb")
#: Bytes that text has only in UTF-16 or UTF-32. Byte 1 is left out, since it is Hive's delimiter.
_CONTROL_BYTE = re.compile(rb"[\0\x02-\x08]")


class EncodingError(RunError):
    """A file is not in the encoding that it is read with. The message says how to give a step another."""

    def __init__(self, fault: str, example: str, step: str) -> None:
        self._fault = fault
        self._example = example
        super().__init__(self.advising(f"--set {step}.encoding={{}}"))

    def advising(self, usage: str) -> str:
        """The message for another way to give an encoding, such as `--encoding {}`."""
        return f"{self._fault} Give the file's encoding, such as {usage.replace('{}', self._example)}."


@contextmanager
def opened_as_utf8(path: str, settings: Mapping[str, str]) -> Iterator[IO[bytes]]:
    """The file's text as valid UTF-8, with no byte order mark."""
    with opened_excerpt(path, settings) as file:
        yield io.BufferedReader(_Utf8Stream(file, path, settings))


@contextmanager
def opened_as_text(path: str, settings: Mapping[str, str], newline: str | None = None) -> Iterator[IO[str]]:
    """The file's text, with no byte order mark. `newline` is as for `open`."""
    with opened_as_utf8(path, settings) as stream:
        yield io.TextIOWrapper(stream, "utf-8", newline=newline)


def encoding_of(path: str, settings: Mapping[str, str]) -> str:
    """The name of the encoding that the file is read with."""
    with opened(path) as file:
        return _encoding_used(file.read(3), settings.get("encoding"))


def _encoding_used(start: bytes, stated: str | None) -> str:
    if stated and codec_name(stated).startswith("utf-32"):
        return stated
    return marked_encoding(start) or stated or "utf-8"


class _Utf8Stream(io.RawIOBase):
    """The bytes of an open file, decoded a block at a time and given as UTF-8."""

    def __init__(self, file: Any, path: str, settings: Mapping[str, str]) -> None:
        self._file = file
        self._path = path
        self._stated = settings.get("encoding")
        self._step = settings.get(TITLE, "STEP")
        self._decoder = decoder_for(self._stated)
        start = file.read(_BLOCK_BYTES)
        self._is_marked = marked_encoding(start) is not None
        self._encoding = _encoding_used(start, self._stated)
        self._is_utf8 = codec_name(self._encoding) == "utf-8"
        self._refuse_other_content(start)
        self._pending = memoryview(self._as_utf8(start).removeprefix(codecs.BOM_UTF8))

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._pending:
            block = self._file.read(_BLOCK_BYTES)
            self._pending = memoryview(self._as_utf8(block))
            if not block:
                break
        size = min(len(buffer), len(self._pending))
        buffer[:size] = self._pending[:size]
        self._pending = self._pending[size:]
        return size

    def _refuse_other_content(self, start: bytes) -> None:
        for sign, what in _NOT_TEXT.items():
            if start.startswith(sign):
                raise RunError(f"{self._path} is {what}, not text. Save it as CSV.")
        # Lines of text can be those of a web page.
        is_page = start.lstrip().startswith(b"<")
        if start and not is_page and (fault := wrong_kind(self._path, start, "text")):
            raise RunError(fault)
        is_wide = codec_name(self._encoding).startswith(("utf-16", "utf-32"))
        if extension(self._path) in _DATABASE_EXTENSIONS and not is_wide and _CONTROL_BYTE.search(start):
            cause = "It may be encrypted, damaged, or another program's format"
            advice = "Save an unencrypted copy, or export its tables as CSV"
            raise RunError(f"{self._path} is not a SQLite or DuckDB database that flowkb can read. {cause}. {advice}.")
        is_as_stated = self._stated and codec_name(self._stated) == codec_name(self._encoding)
        if not is_as_stated and has_early_nul(start):
            cause = "this has a NUL, so it may be utf-16-le or utf-16-be with no byte order mark, or utf-32"
            example = "utf-32" if self._encoding == "utf-16" else "utf-16-le"
            raise EncodingError(f"{self._path}, line 1: {cause}.", example, self._step)

    def _as_utf8(self, block: bytes) -> bytes:
        """The next block as UTF-8. An empty block is the end of the file."""
        try:
            text: str = self._decoder.decode(block, final=not block)
        except UnicodeError:
            raise self._bad_bytes() from None
        return block if self._is_utf8 else text.encode()

    def _bad_bytes(self) -> RunError:
        """The error for bytes that cannot be decoded. The file is read again, so that a sound one counts no lines."""
        with opened(self._path) as file:
            line, _ = place_of_bad_bytes(iter(partial(file.read, _BLOCK_BYTES), b""), self._stated)
        where = f"{self._path}, line {line}"
        encoding = self._encoding.upper()
        if self._is_marked:
            cause = f"the bytes here are not valid {encoding}, which the file's byte order mark says that it is"
            return RunError(f"{where}: {cause}. It may be cut off, or joined from two files.")
        codec = codec_name(self._encoding)
        if codec in ("utf-16", "utf-32"):
            return EncodingError(f"{where}: {encoding} needs a byte order mark here.", f"{codec}-le", self._step)
        example = "utf-8" if codec == "cp1252" else "windows-1252"
        return EncodingError(f"{where}: the bytes here are not valid {encoding}.", example, self._step)
