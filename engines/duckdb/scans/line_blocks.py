"""Some text files as blocks of whole lines, which are worked on by several threads."""

import codecs
import os
import struct
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from io import BufferedReader
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa

from flowkb.connectors.files import File
from flowkb.connectors.interrupts import stop_if_asked
from flowkb.engines.duckdb.scans.scan import NotPlainError

#: A file is read so many bytes at a time, and at most as many more to end a line. DuckDB refuses a line of 2 MB.
PIECE_BYTES = 1 << 19
#: Each block has a cost of its own, such as that of building an automaton, so it has many pieces.
_BLOCK_BYTES = 1 << 22
#: So many bytes are counted at a time, which stay in the processor's cache.
_COUNTED_BYTES = 1 << 18
_NEWLINE = ord("\n")
_MOST_THREADS = 8

Result = TypeVar("Result")


def map_blocks(
    function: Callable[[int, pa.Buffer], Result], files: Sequence[File], heading: bytes, line_end: bytes
) -> list[Result]:
    """What the function gives for each block and its number, in order.

    Every file must start with the `heading`, which is in no block. A last line that lacks the `line_end` is given it.
    """
    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    results = []
    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future[Result]] = deque()
        for number, block in enumerate(_blocks(files, heading, line_end)):
            stop_if_asked()
            waiting.append(pool.submit(function, number, block))
            if len(waiting) > threads:
                results.append(waiting.popleft().result())
        return results + [future.result() for future in waiting]


def as_one_value(block: pa.Buffer, kind: pa.DataType) -> pa.Array:
    """An array of text or bytes whose one value is the block, which is not copied."""
    return pa.Array.from_buffers(kind, 1, [None, pa.py_buffer(struct.pack("=ii", 0, block.size)), block])


def count_bytes(block: pa.Buffer, character: str) -> int:
    """How many of the block's bytes are this character."""
    codes = np.frombuffer(block, np.uint8)
    count = 0
    for start in range(0, block.size, _COUNTED_BYTES):
        count += int(np.count_nonzero(codes[start : start + _COUNTED_BYTES] == ord(character)))
    return count


def _blocks(files: Sequence[File], heading: bytes, line_end: bytes) -> Iterator[pa.Buffer]:
    """What follows the heading of each file, in blocks of whole lines. One block may have many small files."""
    # Arrow's pool gives the same memory again, where Python would ask the system for each block.
    block = pa.allocate_buffer(_BLOCK_BYTES + 2 * PIECE_BYTES + len(line_end))
    size = 0
    for file in files:
        with Path(file.path).open("rb") as stream:
            start = stream.read(len(heading) + len(codecs.BOM_UTF8))
            # The reader drops a byte order mark from the first row, as is left when files are joined. DuckDB keeps it.
            if not start.startswith(heading) or start == heading + codecs.BOM_UTF8:
                raise NotPlainError
            stream.seek(len(heading))
            while added := _read_lines(stream, memoryview(block).cast("B")[size:], line_end):
                size += added
                if size >= _BLOCK_BYTES:
                    yield block[:size]
                    block = pa.allocate_buffer(block.size)
                    size = 0
    if size:
        yield block[:size]


def _read_lines(stream: BufferedReader, room: memoryview, line_end: bytes) -> int:
    """Read one piece, and the rest of its last line. The result is how many bytes of the `room` that has filled."""
    size = stream.readinto(room[:PIECE_BYTES])
    if not size or room[size - 1] == _NEWLINE:
        return size
    rest = stream.readline(PIECE_BYTES)
    if not rest.endswith(b"\n"):
        if stream.read(1):
            raise NotPlainError
        rest += line_end
    room[size : size + len(rest)] = rest
    return size + len(rest)
