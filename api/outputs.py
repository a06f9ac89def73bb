"""Writing a command's result to a file, and keeping every output off the data that a store has registered.

A *guard* (`kb.overwrite_guard`) knows the files and tables that no output may replace. This module finds the right one
for a store, a folder or a flow. It imports xLM late, since a command that writes only text should not pay for that.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from flowkb.api.arguments import File
from flowkb.api.store import Store, current_snapshot
from flowkb.kb.catalogue.values import with_values
from flowkb.kb.errors import InputError, StoreError
from flowkb.kb.files import write_file
from flowkb.kb.overwrite_guard import OverwriteGuard, guard_of, located, located_connection
from flowkb.kb.store.location import find_store

if TYPE_CHECKING:
    from flowkb.kb.xlm.model import Flow, Node


def write_text(store: Store, text: str, file: File) -> None:
    """Write the text to the file as `-o` does: in UTF-8, and whole or not at all.

    It raises InputError for a file that is registered, or that holds a registered source's data, a database or a flow.
    """
    path = Path(file)
    store_guard(store).check(path)
    if path.suffix.lower() == ".xlm" and path.is_file():
        raise InputError("this file is a flow, and the output is not a flow. Remove it, or name another.", str(path))
    write_file(path, text.encode())


def store_guard(store: Store) -> OverwriteGuard:
    """The guard of what the store has registered. The standard catalogue has nothing to guard."""
    if store.path is None:
        return OverwriteGuard()
    return guard_of(current_snapshot(store))


def nearest_guard(folder: Path) -> OverwriteGuard:
    """The guard of the store that a command in this folder would use. Where none can be used, it knows no source."""
    with suppress(StoreError):
        return store_guard(Store(find_store(None, folder), None, wait=30))
    return OverwriteGuard()


def flow_guard(store: Store, flow: "Flow") -> OverwriteGuard:
    """The store's guard, which also keeps each file that the flow reads for a registered source."""
    from flowkb.kb.xlm import conventions

    guard = store_guard(store)
    pes = current_snapshot(store).catalogue.pes
    for node in flow.nodes:
        settings = conventions.settings(node)
        pe = pes.get(settings.get(conventions.PE, ""))
        path = settings.get(conventions.FILE_PATH)
        if path and pe and pe.is_source and not pe.replaceable:
            guard = guard.with_source_file(located(path, flow.folder or Path.cwd()), node.name)
    return guard


def check_sinks(store: Store, flow: "Flow") -> None:
    """Raise InputError if a program or a script that is written for the flow would replace guarded data.

    It connects to no database, so it knows a table only by its name. A run also follows views and search paths.
    """
    sinks = [node for node in flow.nodes if node.optype in ("FileOutput", "Checkpoint", "TableOutput")]
    if not sinks:
        # The guard lists every registered table, and there may be thousands.
        return
    guard = flow_guard(store, flow)
    folder = flow.folder or Path.cwd()
    for node in sinks:
        cause = _sink_refusal(guard, node, folder)
        if cause:
            raise InputError(f"node {node.name!r} cannot write: {cause}", flow.file, node.line)


def _sink_refusal(guard: OverwriteGuard, node: "Node", folder: Path) -> str | None:
    """Why the node may not write where it does. None if it may."""
    from flowkb.kb.xlm import conventions

    settings = conventions.settings(node)
    path = settings.get(conventions.FILE_PATH)
    if node.optype in ("FileOutput", "Checkpoint") and path:
        return guard.refusal(located(path, folder), name=path)

    table = settings.get(conventions.TABLE)
    replaces_rows = settings.get("mode", "replace").lower() == "replace"
    if node.optype == "TableOutput" and table and replaces_rows:
        connection = located_connection(settings.get(conventions.CONNECTION, ""), folder)
        for guarded in guard.tables_in(connection):
            if guarded.table == with_values(table, os.environ):
                return guarded.refusal(table)
    return None
