"""Building the next snapshot out of readers' sight, and publishing it in one step."""

import fcntl
import hashlib
import os
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pyoxigraph

from flowkb.kb.catalogue.cache import encode_catalogue
from flowkb.kb.catalogue.model import Catalogue
from flowkb.kb.files import replace_file
from flowkb.kb.sources.source import Source
from flowkb.kb.sources.triples import in_graph
from flowkb.kb.store.location import DRAFT, SNAPSHOTS, SOURCES
from flowkb.kb.store.manifest import MANIFEST, Manifest, fingerprint, read_manifest, write_manifest
from flowkb.kb.store.snapshot import CATALOGUE, GRAPH

# The bulk loader holds all that it is given in memory.
_BYTES_AT_ONCE = 15_000_000


class SnapshotDraft:
    def __init__(self, store: Path, base: Path | None) -> None:
        self._store = store
        self._folder = store / DRAFT
        self._folder.mkdir()
        if base:
            shutil.copytree(base / GRAPH, self._folder / GRAPH, copy_function=_link_or_copy)
        self._graph: pyoxigraph.Store | None = pyoxigraph.Store(self._folder / GRAPH)
        self._loader = ThreadPoolExecutor(1)
        self._loads: list[Future[None]] = []
        self._abandoned = False

    @property
    def graph(self) -> pyoxigraph.Store:
        """Keep no reference to it: Oxigraph has no close(), and releases a database when it is dropped."""
        assert self._graph is not None
        return self._graph

    def load(self, graphs: Sequence[tuple[bytes, str]]) -> None:
        """Start writing triples into their named graphs, while the caller goes on.

        They go into the default graph too, in which a triple that two sources state stands once.
        """
        self._loads.append(self._loader.submit(self._load, graphs))

    def publish(self, standard: bool, sources: Iterable[Source], catalogue: Catalogue, kept: dict[str, str]) -> None:
        """Make this the store's state, with these sources and those whose hashes are `kept`."""
        replace_file(self._folder / CATALOGUE, encode_catalogue(catalogue))
        for load in self._loads:
            load.result()
        self.graph.flush()
        self.close()
        if latest_manifest(self._store) is None:
            # Kept files with no manifest mean damage, so a new store is an empty one before it keeps any.
            write_manifest(self._store, Manifest(standard, {}))
        digests = kept | {source.name: _keep(self._store, source) for source in sources}
        manifest = Manifest(standard, dict(sorted(digests.items())), f"{time.time_ns():020d}", fingerprint())
        write_manifest(self._folder, manifest)
        if not (self._store / ".gitignore").exists():
            (self._store / ".gitignore").write_text("*\n")
        (self._store / "snapshots").mkdir(exist_ok=True)
        self._folder.rename(self._store / "snapshots" / manifest.snapshot)
        write_manifest(self._store, manifest)

    def close(self) -> None:
        self._abandoned = True
        self._loader.shutdown()
        self._graph = None

    def _load(self, graphs: Sequence[tuple[bytes, str]]) -> None:
        lines = b"".join(triples + in_graph(triples, name) for triples, name in graphs)
        start = 0
        while start < len(lines) and not self._abandoned:
            end = lines.find(b"\n", start + _BYTES_AT_ONCE) + 1 or len(lines)
            part, start = lines[start:end], end
            # Loading text lets other threads run, but gives blank nodes new labels in each call.
            if b"_:" in part:
                self.graph.bulk_extend(pyoxigraph.parse(part, pyoxigraph.RdfFormat.N_QUADS, lenient=True))
            else:
                self.graph.bulk_load(part, pyoxigraph.RdfFormat.N_QUADS, lenient=True)


@contextmanager
def drafting(store: Path, base: Path | None = None) -> Iterator[SnapshotDraft]:
    """A draft, empty or a copy of the `base` snapshot. Unless it is published, the store stays as it was.

    The caller holds the store's lock.
    """
    previous = latest_manifest(store)
    shutil.rmtree(store / DRAFT, ignore_errors=True)
    draft = None
    try:
        draft = SnapshotDraft(store, base)
        yield draft
    finally:
        if draft:
            draft.close()
        shutil.rmtree(store / DRAFT, ignore_errors=True)
        with suppress(OSError):
            if published := read_manifest(store) or previous:
                _clear_away(store, published)


def latest_manifest(store: Path) -> Manifest | None:
    """The published manifest, or if that is lost, the copy in the newest snapshot."""
    folders = [store, *sorted(store.glob(SNAPSHOTS), reverse=True)]
    return next(filter(None, map(read_manifest, folders)), None)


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
