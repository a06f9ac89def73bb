"""Matching every line of some text files against one regular expression.

Arrow's RE2 runs it as an automaton over megabytes at a time, on several cores, in half of the time that DuckDB
takes to parse them. Its patterns here are of bytes, so that the texts are UTF-8 is checked apart.
"""

from collections.abc import Iterable, Sequence

import pyarrow as pa

from flowkb.connectors.files import File
from flowkb.engines.duckdb.scans.line_blocks import as_one_value, count_bytes, map_blocks
from flowkb.engines.duckdb.scans.scan import NotPlainError

#: The automaton for a longer pattern may not fit in RE2's memory, and it is then slower than flowkb's reader.
_LONGEST_PATTERN = 60_000


def count_plain_lines(files: Sequence[File], line_pattern: str, line_end: bytes, heading: bytes = b"") -> int:
    """How many lines the files have. It raises NotPlainError unless the pattern matches each of them in full.

    Every file must start with the `heading`, which is not counted. Its last line need not have the `line_end`.
    """
    import pyarrow.compute as pc

    if len(line_pattern) > _LONGEST_PATTERN:
        raise NotPlainError
    pattern = rf"\A(?:{line_pattern}{literal(line_end.decode())})*\z"

    def count_in_block(_number: int, block: pa.Buffer) -> int:

        if not pc.match_substring_regex(as_one_value(block, pa.binary()), pattern).true_count:
            raise NotPlainError
        as_one_value(block, pa.string()).validate(full=True)
        return count_bytes(block, "\n")

    return sum(map_blocks(count_in_block, files, heading, line_end))


def literal(text: str) -> str:
    """The pattern that matches only this text, in UTF-8."""
    parts = []
    for byte in text.encode():
        is_safe = bytes([byte]).isalnum()
        parts.append(chr(byte) if is_safe else rf"\x{byte:02x}")
    return "".join(parts)


def any_of(patterns: Iterable[str]) -> str:
    return f"(?:{'|'.join(patterns)})"
