"""Reading a flow from a file or from the store."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path

from flowkb.api.arguments import File, as_texts
from flowkb.api.store import Store, current_snapshot, open_store
from flowkb.kb.errors import InputError, listing
from flowkb.kb.files import read_file
from flowkb.kb.sources.source import SourceFile
from flowkb.kb.store.snapshot import Snapshot
from flowkb.kb.xlm.model import Flow
from flowkb.translators.languages import format_of

__all__ = ["Flow", "as_flow", "read_flow", "require_flow", "stored_flow"]


def read_flow(
    file: File,
    *,
    store: Store | None = None,
    tables: File | None = None,
    dialect: str | None = None,
    options: Mapping[str, object] | None = None,
) -> Flow:
    """The flow in a file of XML, JSON or RDF, or by its extension in SQL, Pig, PDI or Hop. It is not validated.

    With a store, a name that is no file's may be that of a stored flow. For SQL, `tables` is a folder of files that are
    named for their tables, and without it a script reads the store's. `options` has the values of a script's
    parameters. The flow's `notes` say what was not carried over, and which nodes are specific to their engine.
    """
    path = Path(file)
    language = format_of(path.name)
    if tables and language in (None, "pig"):
        raise InputError("--tables is for reading SQL or PDI.")
    if dialect and language != "sql":
        raise InputError("--dialect is for SQL.")

    if store is not None and (not path.exists() or path.is_dir()):
        snapshot = current_snapshot(store)
        # A bare word that names no stored flow gets the store's error, which suggests flows, not files.
        is_bare_word = not path.suffix and not path.parent.name
        if snapshot.names.candidates(str(file), "flow") or is_bare_word:
            return stored_flow(snapshot, snapshot.names.resolve(str(file), "flow"))

    if language:
        from flowkb.api.flows.script_import import import_script

        tables_folder = Path(tables) if tables else None
        return import_script(store or open_store(), path, language, tables_folder, dialect, as_texts(options))
    return _read_encoded_flow(path)


def stored_flow(snapshot: Snapshot, iri: str) -> Flow:
    """The registered flow with this IRI. Its paths start from the folder of the file that it was registered from."""
    from flowkb.kb.sources.document import read_document

    source_name = snapshot.catalogue.terms[iri].source
    document = read_document(snapshot.source(source_name))
    flow = next(graph.flow for graph in document.flows if graph.iri == iri)
    return flow_in_store(flow, snapshot.root, source_name)


def flow_in_store(flow: Flow, root: Path, source_name: str) -> Flow:
    """The flow of a registered file, with the place of that file. Sources are named from `root`."""
    return replace(flow, folder=(root / source_name).parent.resolve(), file=source_name)


def as_flow(store: Store, flow: Flow | File, options: Mapping[str, object] | None = None) -> Flow:
    """The flow for an argument that may also be a file, or the name of a stored flow."""
    if isinstance(flow, str | PathLike):
        return read_flow(flow, store=store, options=options)
    return require_flow(flow)


def require_flow(flow: object) -> Flow:
    """The argument if it is a flow. Anything else, such as a plan that was not assembled, is a TypeError."""
    if not isinstance(flow, Flow):
        raise TypeError(f"This takes a Flow, as `assemble` and `read_flow` give, and not a {type(flow).__name__}.")
    return flow


def _read_encoded_flow(path: Path) -> Flow:
    """The one flow in a file of xLM's XML, its JSON, or RDF. Only RDF can hold none, or several."""
    # These import an RDF library, which a command that only writes a flow need not wait for.
    from flowkb.kb.sources.document import read_document
    from flowkb.kb.sources.flows import READERS
    from flowkb.kb.sources.syntax import recognise
    from flowkb.kb.sources.text import decode

    source = SourceFile(path.name, read_file(path), str(path))
    text = decode(source.content, source.shown)
    reader = READERS.get(recognise(source.name, text, source.shown))
    flows = [reader(text, source.shown)] if reader else [graph.flow for graph in read_document(source).flows]
    if not flows:
        raise InputError("this file has no flow: no <design>, and no xlm:Flow.", source.shown)
    if len(flows) > 1:
        names = listing(repr(flow.metadata.name) for flow in flows)
        cause = f"this file has {len(flows)} flows: {names}. Register it, and ask for one by its name."
        raise InputError(cause, source.shown)
    return replace(flows[0], folder=path.absolute().parent.resolve(), file=source.shown)
