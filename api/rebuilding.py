"""Making a snapshot again from the kept sources, after an upgrade or damage."""

import atexit
import shutil
import tempfile
from pathlib import Path

from flowkb.api.building import build_and_publish
from flowkb.api.store import Store
from flowkb.kb.errors import StoreError
from flowkb.kb.files import shown
from flowkb.kb.store.drafting import latest_manifest
from flowkb.kb.store.lock import locked
from flowkb.kb.store.manifest import Manifest, read_manifest
from flowkb.kb.store.snapshot import kept_source


def rebuild(store: Store, home: Path, unusable: Manifest | None) -> None:
    """A reader waits for no writer: if it cannot have the store at once, it builds a copy for itself."""

    def build_in(folder: Path) -> None:
        manifest = existing_manifest(home) if store.path else Manifest(standard=True, sources={})
        sources = [kept_source(home, name, digest) for name, digest in manifest.sources.items()]
        build_and_publish(folder, sources, manifest.standard, store._progress)

    try:
        with locked(home, 0, store._progress):
            if read_manifest(home) == unusable:
                build_in(home)
    except StoreError:
        copy = Path(tempfile.mkdtemp(prefix="flowkb-"))
        atexit.register(shutil.rmtree, copy, ignore_errors=True)
        build_in(copy)
        store._stand_in = copy, unusable


def existing_manifest(folder: Path) -> Manifest:
    manifest = latest_manifest(folder)
    if manifest is None:
        cause = "every copy of the store's manifest is damaged. Its sources/ folder still has each registered file."
        raise StoreError(cause, shown(folder))
    return manifest
