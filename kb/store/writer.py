"""Changing a store: one writer at a time builds the next snapshot, and publishes it in one step."""

import fcntl
import hashlib
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from pyoxigraph import Quad, Store

from flowkb.kb.catalogue.cache import encode_catalogue
from flowkb.kb.catalogue.model import Catalogue
from flowkb.kb.errors import StoreError
from flowkb.kb.files import replace_file, shown
from flowkb.kb.sources.source import Source
from flowkb.kb.store.location import SNAPSHOTS, SOURCES, is_store
from flowkb.kb.store.manifest import MANIFEST, Manifest, fingerprint, read_manifest, write_manifest
from flowkb.kb.store.snapshot import CATALOGUE, GRAPH

LOCK = "flowkb.lock"


@contextmanager
def locked(store: Path, wait: float, progress: Callable[[str], None]) -> Iterator[None]:
    """Be the store's one writer. The system drops the lock if the process dies."""
    try:
        store.mkdir(parents=True, exist_ok=True)
        if not _is_ours(store):
            cause = "this folder holds other files, so it cannot become a store. Name a new one, such as"
            raise StoreError(f"{cause} {shown(store / '.kb')}.", shown(store))
        with (store / LOCK).open("a+") as lock:
            _acquire(lock, store, wait, progress)
            lock.truncate(0)
            lock.write(f"process {os.getpid()} ({' '.join([Path(sys.argv[0]).name, *sys.argv[1:4]])})")
            lock.flush()
            yield
    except OSError as error:
        cause = f"the store cannot be written: {error.strerror or error}. It is as it was."
        raise StoreError(cause, shown(store)) from error


def _is_ours(store: Path) -> bool:
    return all(entry.name == LOCK or entry.name.startswith(f".{MANIFEST}") for entry in store.iterdir()) or is_store(
        store
    )


def _acquire(lock: IO[str], store: Path, wait: float, progress: Callable[[str], None]) -> None:
    deadline = time.monotonic() + wait
    announced = False
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        lock.seek(0)
        holder = lock.read() or "another process"
        if time.monotonic() >= deadline:
            cause = f"{holder} is still changing the store after {wait:g} s. Try again, or give a longer --wait."
            raise StoreError(cause, shown(store))
        if not announced:
            progress(f"Waiting for {holder}, which is changing the store")
            announced = True
        time.sleep(0.05)


def latest_manifest(store: Path) -> Manifest | None:
    """The published manifest, or if that is lost, the copy in the newest snapshot."""
    folders = [store, *sorted(store.glob(SNAPSHOTS), reverse=True)]
    return next(filter(None, map(read_manifest, folders)), None)


def publish(
    store: Path, standard: bool, sources: Sequence[Source], graph: Iterable[Quad], catalogue: Catalogue
) -> None:
    """Make this state the store's. If anything fails before the last step, the store is as it was."""
    snapshot = store / "snapshots" / f"{time.time_ns():020d}"
    previous = latest_manifest(store)
    try:
        if previous is None:
            # Kept files with no manifest mean damage, so a new store is an empty one before it keeps any.
            write_manifest(store, Manifest(standard, {}))
        digests = {source.name: _keep(store, source) for source in sources}
        snapshot.mkdir(parents=True)
        _write_graph(snapshot / GRAPH, graph)
        replace_file(snapshot / CATALOGUE, encode_catalogue(catalogue))
        manifest = Manifest(standard, dict(sorted(digests.items())), snapshot.name, fingerprint())
        if not (store / ".gitignore").exists():
            (store / ".gitignore").write_text("*\n")
        write_manifest(snapshot, manifest)
        write_manifest(store, manifest)
    finally:
        with suppress(OSError):
            _clear_away(store, read_manifest(store) or previous)


def _keep(store: Path, source: Source) -> str:
    digest = hashlib.sha256(source.content).hexdigest()
    path = store / "sources" / digest
    if not path.is_file() or path.read_bytes() != source.content:
        path.parent.mkdir(exist_ok=True)
        replace_file(path, source.content)
    return digest


def _write_graph(folder: Path, graph: Iterable[Quad]) -> None:
    # Oxigraph has no close(): the database is released when this function drops it.
    database = Store(folder)
    database.bulk_extend(graph)
    database.flush()


def _clear_away(store: Path, published: Manifest | None) -> None:
    """Remove the snapshots that are neither published nor being read, and the sources only they had."""
    wanted = set(published.sources.values()) if published else set()
    for folder in store.glob(SNAPSHOTS):
        if (published and folder.name == published.snapshot) or not _remove_unless_read(folder):
            kept = read_manifest(folder)
            wanted.update(kept.sources.values() if kept else ())
    for path in store.glob(SOURCES):
        if path.name not in wanted:
            path.unlink()


def _remove_unless_read(snapshot: Path) -> bool:
    with suppress(FileNotFoundError), (snapshot / MANIFEST).open("rb") as pin:
        try:
            fcntl.flock(pin, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        (snapshot / MANIFEST).unlink()
    shutil.rmtree(snapshot)
    return True
