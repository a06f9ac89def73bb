"""The *dataset* of a snapshot: a database that has the named graphs beside the default one.

The first query that names a graph makes it, in the snapshot's folder. Its checksum is written last, so one that is
unfinished is taken for damaged, and is made again.
"""

import atexit
import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pyoxigraph import Store

from flowkb.kb.files import replace_file
from flowkb.kb.sources.triples import in_graph
from flowkb.kb.store.bulk_loader import load_quads
from flowkb.kb.store.database import NAMED_GRAPHS, copy_database, database_checksum
from flowkb.kb.store.named_graphs import NamedGraphs

_DATASET = "dataset"
_CHECKSUM = "checksum"


def open_dataset(database: Path, progress: Callable[[str], None]) -> Store:
    """The dataset beside a snapshot's database. Where the store cannot be written, it is one for this process."""
    folder = database.with_name(_DATASET)
    if not _is_intact(folder):
        progress("Indexing the named graphs")
        try:
            with _alone_in(database):
                # Another reader may have made it while this one waited.
                if not _is_intact(folder):
                    _make(database, folder)
        except OSError:
            folder = Path(tempfile.mkdtemp(prefix="flowkb-"), _DATASET)
            atexit.register(shutil.rmtree, folder.parent, ignore_errors=True)
            _make(database, folder)
    return Store.read_only(str(folder))


def _is_intact(folder: Path) -> bool:
    with suppress(OSError):
        return (folder / _CHECKSUM).read_bytes() == database_checksum(folder).encode()
    return False


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Hold a lock on the folder. The system drops it if the process dies."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _make(database: Path, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    try:
        copy_database(database, folder)
        (folder / NAMED_GRAPHS).unlink()
        _load(NamedGraphs(database), folder)
        replace_file(folder / _CHECKSUM, database_checksum(folder).encode())
    except OSError:
        # The disk may be full, and a writer needs the room.
        shutil.rmtree(folder, ignore_errors=True)
        raise


def _load(graphs: NamedGraphs, folder: Path) -> None:
    """Write the graphs into the database in the folder. Oxigraph closes that when this returns."""
    every_quad = b"".join(in_graph(triples, name) for triples, name in graphs.parts(graphs.names))
    load_quads(Store(folder), every_quad)
