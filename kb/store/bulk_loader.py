"""Loading N-Quads into a database on disk.

A large load is run as `python bulk_loader.py FOLDER`. In a thread it would hold Python's global interpreter lock, and
the reasoner could not go on beside it. Standard input has one *message* for each load: a line with a number of bytes,
and then those bytes. So a load starts as soon as its quads have come, and does not wait for the next.
"""

import sys
from typing import IO

from pyoxigraph import RdfFormat, Store, parse

# Oxigraph holds a part in memory, and writes one set of compressed files for it. If there are more than two sets,
# RocksDB merges them into files that it does not compress. So few large parts take less time and less disk.
_BYTES_AT_ONCE = 100_000_000


def load_quads(database: Store, quads: bytes) -> None:
    start = 0
    while start < len(quads):
        line_end = quads.find(b"\n", start + _BYTES_AT_ONCE)
        end = len(quads) if line_end < 0 else line_end + 1
        # bulk_load would give the blank nodes new labels in each part.
        database.bulk_extend(parse(quads[start:end], RdfFormat.N_QUADS, lenient=True))
        start = end
    database.flush()


def send(quads: bytes, stream: IO[bytes]) -> None:
    """Write one message to the standard input of a loading process."""
    stream.write(b"%d\n" % len(quads))
    stream.write(quads)
    stream.flush()


def _load_messages(database: Store, stream: IO[bytes]) -> None:
    while size := stream.readline():
        load_quads(database, stream.read(int(size)))


if __name__ == "__main__":
    try:
        _load_messages(Store(sys.argv[1]), sys.stdin.buffer)
    except OSError as error:
        sys.exit(str(error))
