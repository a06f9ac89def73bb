"""Bytes to text, however an editor saved them."""

import codecs
import re

from flowkb.kb.errors import InputError

# UTF-32 comes first, since its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_DECLARED = re.compile(rb"\s*<\?xml[^>]*?encoding\s*=\s*[\"']([\w.-]+)")
_PACKED = {b"\x1f\x8b": "compressed with gzip", b"PK\x03\x04": "a zip archive", b"%PDF": "a PDF document"}


def decode(content: bytes, file: str) -> str:
    """The text with no byte order mark, and with `\\n` ending every line."""
    for magic, what in _PACKED.items():
        if content.startswith(magic):
            raise InputError(f"this is {what}, not text.", file)
    encoding = _encoding(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        before = _plain(content[: error.start].decode(encoding, "replace"))
        raise InputError(_cause(content[error.start], encoding), file, *end_of(before)) from None
    except (LookupError, UnicodeError):
        raise InputError(f"the declared encoding {encoding} is unknown. Use UTF-8.", file, 1) from None
    return _plain(text)


def decode_script(content: bytes, file: str) -> str:
    """The same for a language that states no encoding, in which old scripts are often Windows-1252."""
    try:
        return decode(content, file)
    except InputError as error:
        if _encoding(content) != "utf-8" or content.startswith((codecs.BOM_UTF8, b"<?xml")) or error.line is None:
            raise
        return _plain(content.decode("cp1252", "replace"))


def end_of(text: str) -> tuple[int, int]:
    """The line and column of the character that would follow the text."""
    return text.count("\n") + 1, len(text) - text.rfind("\n")


def _plain(text: str) -> str:
    # A mark also turns up at the start of a later line, where files were concatenated.
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").replace("\n\ufeff", "\n")


def _encoding(content: bytes) -> str:
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return encoding
    if len(content) > 1 and (content[0] == 0) != (content[1] == 0):
        return "utf-16-be" if content[0] == 0 else "utf-16-le"
    declared = _DECLARED.match(content)
    # A declaration that can be read as ASCII is not in the UTF-16 that it may claim.
    if declared and not declared[1].lower().startswith((b"utf-16", b"utf-32")):
        return declared[1].decode()
    return "utf-8"


def _cause(byte: int, encoding: str) -> str:
    if encoding.lower() != "utf-8":
        return f"the bytes here are not valid {encoding.upper()}. The file may be cut off."
    guess = bytes([byte]).decode("cp1252", "replace")
    return f"byte 0x{byte:02X} is not valid UTF-8; in Latin-1 or Windows-1252 it is {guess!r}. Save the file as UTF-8."
