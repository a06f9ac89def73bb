"""Building the next snapshot out of readers' sight, and publishing it in one step."""

import fcntl
import hashlib
import io
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pyoxigraph

from flowkb.kb.catalogue.cache import encode_catalogue
from flowkb.kb.catalogue.model import Catalogue
from flowkb.kb.files import replace_file
from flowkb.kb.sources.source import Source
from flowkb.kb.sources.triples import in_graph
from flowkb.kb.store import loading
from flowkb.kb.store.location import DRAFT, SNAPSHOTS, SOURCES
from flowkb.kb.store.manifest import MANIFEST, Manifest, fingerprint, read_manifest, write_manifest
from flowkb.kb.store.snapshot import CATALOGUE, GRAPH

# From this many bytes of triples, loading is worth a process of its own.
_LARGE = 3_000_000


class SnapshotDraft:
    def __init__(self, store: Path, base: Path | None) -> None:
        self._store = store
        # A loader that outlives a killed writer must not find the next writer's draft in its place.
        self.folder = store / f"{DRAFT}-{os.getpid()}"
        self.folder.mkdir()
        if base:
            shutil.copytree(base / GRAPH, self.folder / GRAPH, copy_function=_link_or_copy)
        self._graph: pyoxigraph.Store | None = None
        self._loader: subprocess.Popen[bytes] | None = None
        self._feeder = ThreadPoolExecutor(1)
        self._waiting: list[bytes] = []

    @property
    def graph(self) -> pyoxigraph.Store:
        """Keep no reference to it: Oxigraph has no close(), and releases a database when it is dropped."""
        if self._graph is None:
            self._graph = pyoxigraph.Store(self.folder / GRAPH)
        return self._graph

    def load(self, graphs: Sequence[tuple[bytes, str]]) -> None:
        """Have triples written into their named graphs, by the time the draft is published.

        They go into the default graph too, in which a triple that two sources state stands once.
        """
        self._waiting += (triples + in_graph(triples, name) for triples, name in graphs)
        if self._loader is None and sum(map(len, self._waiting)) > _LARGE and sys.executable:
            command = [sys.executable, "-P", loading.__file__, str(self.folder / GRAPH)]
            self._loader = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE)
        while self._loader and self._loader.stdin and self._waiting:
            self._feeder.submit(self._loader.stdin.write, self._waiting.pop(0))

    def publish(self, standard: bool, sources: Iterable[Source], catalogue: Catalogue, kept: dict[str, str]) -> None:
        """Make this the store's state, with these sources and those whose hashes are `kept`."""
        replace_file(self.folder / CATALOGUE, encode_catalogue(catalogue))
        if self._loader:
            self._feeder.shutdown()
            complaint = self._loader.communicate()[1].decode(errors="replace").strip()
            if self._loader.returncode:
                raise OSError(complaint.rpartition("\n")[2] or "the process that writes it was killed")
        else:
            loading.load_quads(self.graph, io.BytesIO(b"".join(self._waiting)))
        self.close()
        if latest_manifest(self._store) is None:
            # Kept files with no manifest mean damage, so a new store is an empty one before it keeps any.
            write_manifest(self._store, Manifest(standard, {}))
        digests = kept | {source.name: _keep(self._store, source) for source in sources}
        manifest = Manifest(standard, dict(sorted(digests.items())), f"{time.time_ns():020d}", fingerprint())
        write_manifest(self.folder, manifest)
        if not (self._store / ".gitignore").exists():
            (self._store / ".gitignore").write_text("*\n")
        (self._store / "snapshots").mkdir(exist_ok=True)
        self.folder.rename(self._store / "snapshots" / manifest.snapshot)
        write_manifest(self._store, manifest)

    def close(self) -> None:
        if self._loader and self._loader.returncode is None:
            self._loader.kill()
            self._feeder.shutdown(cancel_futures=True)
            self._loader.communicate()
        self._graph = None


@contextmanager
def drafting(store: Path, base: Path | None = None) -> Iterator[SnapshotDraft]:
    """A draft, empty or a copy of the `base` snapshot. Unless it is published, the store stays as it was.

    The caller holds the store's lock.
    """
    previous = latest_manifest(store)
    _remove_drafts(store)
    draft = None
    try:
        draft = SnapshotDraft(store, base)
        yield draft
    finally:
        if draft:
            draft.close()
        _remove_drafts(store)
        with suppress(OSError):
            if published := read_manifest(store) or previous:
                _clear_away(store, published)


def latest_manifest(store: Path) -> Manifest | None:
    """The published manifest, or if that is lost, the copy in the newest snapshot."""
    folders = [store, *sorted(store.glob(SNAPSHOTS), reverse=True)]
    return next(filter(None, map(read_manifest, folders)), None)


def _remove_drafts(store: Path) -> None:
    for folder in store.glob(f"{DRAFT}-*"):
        shutil.rmtree(folder, ignore_errors=True)


def _link_or_copy(original: str, copy: str) -> None:
    """RocksDB never changes a table file, so two snapshots can share one."""
    if original.endswith(".sst"):
        with suppress(OSError):
            os.link(original, copy)
            return
    shutil.copyfile(original, copy)


def _keep(store: Path, source: Source) -> str:
    digest = hashlib.sha256(source.content).hexdigest()
    path = store / "sources" / digest
    if not path.is_file() or path.read_bytes() != source.content:
        path.parent.mkdir(exist_ok=True)
        replace_file(path, source.content)
    return digest


def _clear_away(store: Path, published: Manifest) -> None:
    """Remove the snapshots that are neither published nor being read, and the sources only they had."""
    wanted = set(published.sources.values())
    for folder in store.glob(SNAPSHOTS):
        if folder.name != published.snapshot and not _remove_unless_read(folder):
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
