"""What a file is, by its first bytes, when it is not what its reader expects."""

import re

_UNPACK = "Unpack it first."
_CONVERT = "Convert it to Parquet or CSV."
#: What each kind of file starts with, what to call it, and the way out.
_KINDS = (
    (rb"\x1f\x8b", "compressed with gzip", _UNPACK),
    (rb"\x28\xb5\x2f\xfd", "compressed with Zstandard", _UNPACK),
    (rb"BZh[1-9]1AY&SY", "compressed with bzip2", _UNPACK),
    (rb"\xfd7zXZ\0", "compressed with xz", _UNPACK),
    (rb"\x04\x22\x4d\x18", "compressed with LZ4", _UNPACK),
    (rb"PK\x03\x04", "a zip archive", _UNPACK),
    (rb"7z\xbc\xaf\x27\x1c", "a 7-Zip archive", _UNPACK),
    (rb"SQLite format 3\0", "a SQLite database", "Unpack it if it is compressed, and draft it by itself."),
    (rb"(?s).{8}DUCK..\0\0", "a DuckDB database", "Unpack it if it is compressed, and draft it by itself."),
    (rb"ORC[\0-\x08\x11]", "an ORC file", _CONVERT),
    (rb"Obj\x01", "an Avro file", _CONVERT),
    (rb"ARROW1\0\0", "an Arrow or Feather file", _CONVERT),
    (rb"crc\0\0", "one of Hadoop's checksum files", "Leave it out, with a glob such as *.parquet."),
    (rb"version https://git-lfs", "a Git LFS pointer", "Fetch its contents with `git lfs pull`."),
    (rb"(?i)\s*<(?:!doctype html|html)[\s>]", "a web page", "Download the raw file."),
)
#: How many of a file's first bytes tell its kind.
TELLING_BYTES = 64


def wrong_kind(path: str, start: bytes, expected: str) -> str | None:
    """The message for a file that is empty or of a known other kind: `a.pcap is a zip archive, not a capture. ...`."""
    if not start:
        return f"{path} is empty."
    for signature, kind, advice in _KINDS:
        if re.match(signature, start):
            return f"{path} is {kind}, not {expected}. {advice}"
    return None
