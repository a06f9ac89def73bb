"""Changing what a store holds. Each change is whole or does not happen."""

import os
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from flowkb.api.arguments import File, Files, paths
from flowkb.api.builds.blame import vocabulary_advice
from flowkb.api.builds.full_build import build_and_publish
from flowkb.api.builds.incremental_build import extend
from flowkb.api.builds.rebuild import existing_manifest
from flowkb.api.store import Store, current_snapshot, open_store, store_folder
from flowkb.kb.catalogue.model import Catalogue
from flowkb.kb.errors import InputError, StoreError, did_you_mean, near_spellings
from flowkb.kb.files import read_file, shown
from flowkb.kb.findings import Report, ValidationError
from flowkb.kb.sources.ape import CWL_KEYS, cwl_references
from flowkb.kb.sources.cwl.references import local_copy
from flowkb.kb.sources.document import read_document
from flowkb.kb.sources.source import BUILT_IN, SourceFile
from flowkb.kb.sources.syntax import sources_in
from flowkb.kb.store.cleanup import clear_away
from flowkb.kb.store.location import DEFAULT_NAME, is_store, source_name
from flowkb.kb.store.lock import locked
from flowkb.kb.store.manifest import Manifest, fingerprint, read_manifest
from flowkb.kb.store.permissions import closed_like
from flowkb.kb.store.snapshot import DamagedSnapshotError, Snapshot, kept_source


@dataclass(frozen=True)
class Registration:
    """What a change did. Sources are named by their paths from the store's parent."""

    #: Whether the store itself was made.
    created: bool
    added: tuple[str, ...]
    replaced: tuple[str, ...]
    removed: tuple[str, ...]
    #: How many PEs, types, flows and metrics the store now has from the user's files.
    pes: int
    types: int
    flows: int
    #: Warnings and notes.
    report: Report
    metrics: int = 0


class ChangeRequest(NamedTuple):
    #: The sources to add or replace, by name.
    given: dict[str, SourceFile]
    #: It picks the sources to remove from the registered names.
    going: Callable[[set[str]], set[str]]


class PendingChange(NamedTuple):
    """A change to a store with this manifest, which is not made yet. Its sets have the names of sources."""

    manifest: Manifest
    given: dict[str, SourceFile]
    changed: set[str]
    removed: set[str]

    @property
    def added(self) -> tuple[str, ...]:
        return tuple(sorted(self.changed - self.manifest.sources.keys()))

    @property
    def replaced(self) -> tuple[str, ...]:
        return tuple(sorted(self.changed & self.manifest.sources.keys()))

    def sources(self, folder: Path) -> list[SourceFile]:
        """All that the store in this folder holds after the change."""
        sources = list(self.given.values())
        for name in self.manifest.sources.keys() - self.removed - self.given.keys():
            sources.append(kept_source(folder, self.manifest, name))
        return sources


def init_store(
    path: File | None = None, *, empty: bool = False, progress: Callable[[str], None] | None = None
) -> Store:
    """Make a store in `path`, else in KB_STORE, else in `./.kb`.

    With `empty` it has no standard PE, and no standard type but type:identifier.
    """
    store = open_store(path or os.environ.get("KB_STORE") or DEFAULT_NAME, progress=progress)
    assert store.path
    with locked(store.path, store._wait, store._progress):
        if is_store(store.path):
            raise StoreError("there is a store here already, and it was left as it is.", shown(store.path))
        build_and_publish(store.path, [], not empty, store._progress)
    return store


def register(store: Store, files: Files, *, vocabulary: bool = False) -> Registration:
    """Add files, or folders of them, together. One that is registered already replaces what it said before.

    With `vocabulary` they are someone else's ontologies, taken as they are: their shapes are not applied, and their own
    conflicts are warnings. Such a file stays a vocabulary until it is unregistered.
    """
    return _change(store, addition(store, files, vocabulary), "Nothing was registered.")


def sync(store: Store, folder: File) -> Registration:
    """Make the store hold the files of this folder, and no others."""
    return _change(store, mirror_of(store, folder), "Nothing was changed.")


def unregister(store: Store, files: Files) -> Registration:
    """Take files, or folders of them, away, with all that was inferred from them. They need not exist any more."""
    folder, given = store_folder(store), paths(files)
    if not is_store(folder):
        raise StoreError("there is no store here, so nothing is registered.", shown(folder))

    def chosen(names: set[str]) -> set[str]:
        going = set()
        for path in given:
            going.update(_registered(folder, path, names))
        return going

    return _change(
        store,
        ChangeRequest({}, chosen),
        "Nothing was unregistered: the remaining files still use what would be removed.",
    )


def addition(store: Store, files: Files, vocabulary: bool) -> ChangeRequest:
    """The change that `register` makes."""
    given = read_sources(store_folder(store), paths(files))
    if vocabulary:
        given = _as_vocabularies(given, given.keys())
    if not given:
        raise InputError("There is no RDF, rule or flow file to register.")
    return ChangeRequest(given, lambda _names: set())


def mirror_of(store: Store, folder: File) -> ChangeRequest:
    """The change that `sync` makes."""
    if not Path(folder).is_dir():
        raise InputError("there is no such folder.", str(folder))
    given = read_sources(store_folder(store), [Path(folder)])
    return ChangeRequest(given, lambda names: names - given.keys())


def pending_change(request: ChangeRequest, manifest: Manifest) -> PendingChange:
    """What the request comes to in a store with this manifest."""
    removed = request.going(set(manifest.sources))
    given = _as_vocabularies(request.given, manifest.vocabularies)
    return PendingChange(manifest, given, _changed_names(given, manifest), removed)


def read_sources(store: Path, given: list[Path]) -> dict[str, SourceFile]:
    """The given files, and the sources below the given folders, by the names that this store would know them by."""
    sources = {}
    for path in given:
        files = sources_in(path) if path.is_dir() else [path]
        for file in files:
            name = source_name(store, file)
            sources[name] = SourceFile(name, read_file(file), shown(file))
    for source in list(sources.values()):
        for file in _tools_left_to_cwl(source, store.parent):
            name = source_name(store, file)
            sources.setdefault(name, SourceFile(name, read_file(file), shown(file)))
    return sources


def _tools_left_to_cwl(source: SourceFile, root: Path) -> list[Path]:
    """The local CWL files of APE's entries that only refer to one. Without them, a store could not be rebuilt."""
    content = source.content.replace(b"\0", b"")
    if not any(key.encode() in content for key in CWL_KEYS):
        return []
    document = read_document(source)
    if document.kind != "tools":
        return []
    files = []
    for reference in cwl_references(document.text, source.shown):
        file = local_copy(reference.text, source.name, root)
        if file and file.suffix.lower() == ".cwl" and not reference.has_ports:
            files.append(file)
    return files


def _as_vocabularies(sources: dict[str, SourceFile], names: Collection[str]) -> dict[str, SourceFile]:
    """The sources, with those of these names marked as vocabularies."""
    marked = dict(sources)
    for name in sources.keys() & names:
        marked[name] = sources[name]._replace(is_vocabulary=True)
    return marked


def _registered(store: Path, path: Path, names: set[str]) -> list[str]:
    """The sources that a path stands for: from the working folder, or else as `kb list sources` gives it."""
    wanted = source_name(store, path)
    inside = "" if wanted == "." else f"{wanted}/"
    found = []
    for name in names:
        is_below = name.startswith(inside) and not name.startswith(f"{inside}../")
        if name == wanted or is_below:
            found.append(name)
    if found:
        return found
    if path.as_posix() in names:
        return [path.as_posix()]
    namesakes = [name for name in sorted(names) if Path(name).name == path.name]
    hint = did_you_mean(namesakes or near_spellings(str(path), names)) or " See `kb list sources`."
    raise InputError(f"this is not registered.{hint}", str(path))


def _change(store: Store, request: ChangeRequest, refusal: str) -> Registration:
    """Make the change. If the result has a violation, the store stays as it was, and the error ends in `refusal`."""
    folder = store_folder(store)
    files = [folder.parent / name for name in request.given]
    with locked(folder, store._wait, store._progress), closed_like(folder, files):
        created = not is_store(folder)
        manifest = Manifest(standard=True, sources={}) if created else existing_manifest(folder)
        pending = pending_change(request, manifest)
        _, given, changed, removed = pending
        can_keep_snapshot = not created and not removed and _has_intact_copies(folder, manifest)
        report = Report()
        catalogue = None
        if can_keep_snapshot and changed and changed.isdisjoint(manifest.sources):
            catalogue = _build_incrementally(folder, manifest, [given[name] for name in changed])
        if catalogue is None and (changed or not can_keep_snapshot):
            built = build_and_publish(folder, pending.sources(folder), manifest.standard, store._progress, changed)
            report = Report(tuple(built.findings))
            if not report.conforms:
                raise ValidationError(refusal + vocabulary_advice(built.foreign_files), report)
            catalogue = built.catalogue
        # Only now has this writer let go of a snapshot that it built on.
        clear_away(folder, read_manifest(folder))
    store.path = folder
    counts = _counts(catalogue or current_snapshot(store).catalogue)
    return Registration(
        created=created,
        added=pending.added,
        replaced=pending.replaced,
        removed=tuple(sorted(removed)),
        pes=counts["pe"],
        types=counts["type"],
        flows=counts["flow"],
        report=report,
        metrics=counts["metric"],
    )


def _changed_names(given: dict[str, SourceFile], manifest: Manifest) -> set[str]:
    """The names of the sources that are new, or differ from what is registered."""
    changed = set()
    for name, source in given.items():
        becomes_vocabulary = source.is_vocabulary and name not in manifest.vocabularies
        if becomes_vocabulary or manifest.sources.get(name) != sha256(source.content).hexdigest():
            changed.add(name)
    return changed


def _build_incrementally(store: Path, manifest: Manifest, new_sources: list[SourceFile]) -> Catalogue | None:
    """Publish the snapshot with the new sources and give its catalogue, or give None if that takes a full build."""
    if manifest.built_by != fingerprint():
        return None
    # A snapshot that cannot be opened or copied is no loss, since the full build makes it anew.
    with suppress(DamagedSnapshotError, OSError, RuntimeError):
        return extend(Snapshot(store, manifest, store.parent), new_sources)
    return None


def _has_intact_copies(store: Path, manifest: Manifest) -> bool:
    """Whether the store still has its copy of each source."""
    for digest in set(manifest.sources.values()):
        copy = store / "sources" / digest
        if not copy.is_file() or sha256(copy.read_bytes()).hexdigest() != digest:
            return False
    return True


def _counts(catalogue: Catalogue) -> Counter[str]:
    return Counter(term.kind for term in catalogue.terms.values() if not term.source.startswith(BUILT_IN))
