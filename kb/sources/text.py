"""The text of a whole document: RDF, xLM, a query or a script."""

import re

from flowkb.kb.errors import InputError
from flowkb.kb.sources.encodings import codec_name, decoder_for, has_early_nul, marked_encoding, place_of_bad_bytes

_DECLARATION = re.compile(rb"\s*<\?xml[^>]*?encoding\s*=\s*[\"']([\w.-]+)")
_DECLARATION_BYTES = 1024
_BINARY_STARTS = {b"\x1f\x8b": "compressed with gzip", b"PK\x03\x04": "a zip archive", b"%PDF": "a PDF document"}


def decode(content: bytes, file: str) -> str:
    """The document's text with no byte order mark, and with `\\n` ending every line."""
    return with_plain_line_ends(decode_as_written(content, file))


def decode_as_written(content: bytes, file: str) -> str:
    """The document's text with no byte order mark, and with the line ends that it has."""
    for magic, what in _BINARY_STARTS.items():
        if content.startswith(magic):
            raise InputError(f"this is {what}, not text.", file)
    declared = _declared_encoding(content, file)
    if not declared and has_early_nul(content):
        cause = (
            "this file has a NUL byte, so it may be UTF-32, or UTF-16 with no byte order mark. Save the file as UTF-8."
        )
        raise InputError(cause, file, 1)
    try:
        text: str = decoder_for(declared).decode(content, final=True)
    except UnicodeError:
        encoding = marked_encoding(content) or declared or "utf-8"
        cause = f"the bytes here are not valid {encoding.upper()}. Save the file as UTF-8."
        raise InputError(cause, file, *place_of_bad_bytes([content], declared)) from None
    # A mark also turns up at the start of a later line, where files were concatenated.
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n").replace("\r\ufeff", "\r")


def end_of(text: str) -> tuple[int, int]:
    """The line and column of the character that would follow the text."""
    return text.count("\n") + 1, len(text) - text.rfind("\n")


def with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _declared_encoding(content: bytes, file: str) -> str | None:
    """The encoding that an XML declaration states, if the declaration is itself written in it.

    Some programs write UTF-8, and declare UTF-16.
    """
    start = content[:_DECLARATION_BYTES]
    declaration = _DECLARATION.match(start.replace(b"\0", b""))
    if not declaration:
        return None
    declared = declaration[1].decode()
    try:
        codec_name(declared)
    except InputError:
        raise InputError(f"the declared encoding {declared} is unknown. Use UTF-8.", file, 1) from None
    return declared if "<?xml" in start.decode(declared, "replace") else None
