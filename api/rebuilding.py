"""Making a snapshot again from the kept sources, after an upgrade or damage."""

import atexit
import shutil
import tempfile
from pathlib import Path

from flowkb.api.building import build, publish_build
from flowkb.api.store import Store
from flowkb.kb.errors import StoreError
from flowkb.kb.files import shown
from flowkb.kb.store.manifest import Manifest, read_manifest
from flowkb.kb.store.snapshot import kept_source
from flowkb.kb.store.writer import latest_manifest, locked


def rebuild(store: Store, folder: Path, unusable: Manifest | None) -> None:
    try:
        with locked(folder, store._wait, store._progress):
            if read_manifest(folder) != unusable:
                return  # Another process published while we waited.
            manifest = existing_manifest(folder) if store.path else Manifest(standard=True, sources={})
            if store.path:
                store._progress("Rebuilding the store from its sources")
            sources = [kept_source(folder, name, digest) for name, digest in manifest.sources.items()]
            # What was accepted once stays accepted, whatever this version's checks would say.
            publish_build(folder, build(sources, manifest.standard, store._progress, check=False), store._progress)
    except StoreError:
        if store.path or store._stand_in:
            raise
        # There is no cache folder to write to, so the standard catalogue is reasoned for this process alone.
        store._stand_in = Path(tempfile.mkdtemp(prefix="flowkb-"))
        atexit.register(shutil.rmtree, store._stand_in, ignore_errors=True)


def existing_manifest(folder: Path) -> Manifest:
    manifest = latest_manifest(folder)
    if manifest is None:
        cause = "every copy of the store's manifest is damaged. Its sources/ folder still has each registered file."
        raise StoreError(cause, shown(folder))
    return manifest
