"""Building the next snapshot out of readers' sight, and publishing it in one step."""

import hashlib
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pyoxigraph

from flowkb.kb.catalogue.cache import encode_catalogue
from flowkb.kb.catalogue.model import Catalogue
from flowkb.kb.files import replace_file
from flowkb.kb.sources.source import SourceFile
from flowkb.kb.store import bulk_loader
from flowkb.kb.store.cleanup import clear_away
from flowkb.kb.store.database import copy_database, database_checksum
from flowkb.kb.store.location import DRAFT, latest_manifest
from flowkb.kb.store.manifest import Manifest, fingerprint, read_manifest, write_manifest
from flowkb.kb.store.named_graphs import archive_graphs
from flowkb.kb.store.snapshot import CATALOGUE, GRAPH, Snapshot

# From this many bytes of triples, loading is worth a process of its own.
_LARGE = 1_500_000


class SnapshotDraft:
    """A snapshot that is being built. Give it triples through `load`, or `graph` and `name`, then call `publish`."""

    def __init__(self, store: Path, base: Snapshot | None) -> None:
        self._store = store
        self._base_vocabularies = base.manifest.vocabularies if base else ()
        # A loader that outlives a killed writer must not find the next writer's draft in its place.
        self.folder = store / f"{DRAFT}-{os.urandom(4).hex()}"
        self.folder.mkdir()
        if base:
            copy_database(base.checked_graph(), self.folder / GRAPH)
        else:
            (self.folder / GRAPH).mkdir()
        self._graph: pyoxigraph.Store | None = None
        self._loader: subprocess.Popen[bytes] | None = None
        # A thread each, so that the build waits neither for the loader to read nor for the archive to be compressed.
        self._feeder = ThreadPoolExecutor(1)
        self._archiver = ThreadPoolExecutor(1)
        self._archived: list[Future[None]] = []
        #: The triples of the default graph that no loader has been given yet.
        self._waiting: list[bytes] = []

    @property
    def graph(self) -> pyoxigraph.Store:
        """The draft's database. Keep no reference to it: Oxigraph has no close(), and releases it when dropped."""
        if self._graph is None:
            self._graph = pyoxigraph.Store(self.folder / GRAPH)
        return self._graph

    def load(self, graphs: Sequence[tuple[bytes, str]]) -> None:
        """Have triples written into their named graphs, by the time the draft is published.

        They go into the default graph too, in which a triple that two sources state stands once.
        """
        self.name(graphs)
        self._waiting += [triples for triples, _ in graphs]
        if self._loader is None and sum(map(len, self._waiting)) > _LARGE and sys.executable:
            command = [sys.executable, "-P", bulk_loader.__file__, str(self.folder / GRAPH)]
            self._loader = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE)
        if self._loader and self._loader.stdin:
            # If the loader has died, this fails unseen, and `publish` reports the loader's own error.
            self._feeder.submit(bulk_loader.send, b"".join(self._waiting), self._loader.stdin)
            self._waiting.clear()

    def name(self, graphs: Sequence[tuple[bytes, str]]) -> None:
        """Have triples written into their named graphs alone."""
        self._archived.append(self._archiver.submit(archive_graphs, self.folder / GRAPH, graphs))

    def publish(
        self, standard: bool, sources: Iterable[SourceFile], catalogue: Catalogue, kept: dict[str, str]
    ) -> None:
        """Make this the store's state, with these sources and those whose hashes are `kept`."""
        replace_file(self.folder / CATALOGUE, encode_catalogue(catalogue))
        self._finish_loading()
        for archived in self._archived:
            archived.result()
        self.close()
        previous = latest_manifest(self._store)
        if previous is None:
            # Kept files with no manifest mean damage, so a new store is an empty one before it keeps any.
            previous = Manifest(standard, {})
            write_manifest(self._store, previous)
        digests = dict(kept)
        vocabularies = set(self._base_vocabularies)
        for source in sources:
            digests[source.name] = _keep(self._store, source)
            if source.is_vocabulary:
                vocabularies.add(source.name)
        # A later snapshot has a later name, even if the clock was put back.
        number = max(time.time_ns(), int(previous.snapshot or 0) + 1)
        manifest = Manifest(
            standard=standard,
            sources=dict(sorted(digests.items())),
            snapshot=f"{number:020d}",
            built_by=fingerprint(),
            graph=database_checksum(self.folder / GRAPH),
            vocabularies=tuple(sorted(vocabularies)),
        )
        write_manifest(self.folder, manifest)
        if not (self._store / ".gitignore").exists():
            replace_file(self._store / ".gitignore", b"*\n")
        (self._store / "snapshots").mkdir(exist_ok=True)
        self.folder.rename(self._store / "snapshots" / manifest.snapshot)
        # This is the one step that readers see.
        write_manifest(self._store, manifest)

    def _finish_loading(self) -> None:
        if not self._loader:
            bulk_loader.load_quads(self.graph, b"".join(self._waiting))
            return
        self._feeder.shutdown()
        _, stderr = self._loader.communicate()
        if self._loader.returncode:
            last_line = stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise OSError(last_line or "the process that writes it was killed")

    def close(self) -> None:
        if self._loader and self._loader.returncode is None:
            self._loader.kill()
            self._feeder.shutdown(cancel_futures=True)
            self._loader.communicate()
        self._archiver.shutdown(cancel_futures=True)
        self._graph = None


@contextmanager
def drafting(store: Path, base: Snapshot | None = None) -> Iterator[SnapshotDraft]:
    """A draft, empty or a copy of the `base` snapshot. Unless it is published, the store stays as it was.

    The caller holds the store's lock.
    """
    previous = latest_manifest(store)
    # What a killed writer left may be the room that this one needs.
    clear_away(store, previous)
    draft = None
    try:
        draft = SnapshotDraft(store, base)
        yield draft
    finally:
        if draft:
            draft.close()
        clear_away(store, read_manifest(store) or previous)


def _keep(store: Path, source: SourceFile) -> str:
    """See that the store has an intact copy of the source, and give the hash by which it is named."""
    digest = hashlib.sha256(source.content).hexdigest()
    path = store / "sources" / digest
    if not path.is_file() or path.read_bytes() != source.content:
        path.parent.mkdir(exist_ok=True)
        replace_file(path, source.content)
    return digest
