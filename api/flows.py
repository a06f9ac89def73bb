"""Flows to and from files, and as pictures and words."""

from dataclasses import replace
from pathlib import Path

from flowkb.api.arguments import File
from flowkb.api.store import Store, current_snapshot
from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.errors import InputError, listing
from flowkb.kb.files import read_file, write_file
from flowkb.kb.sources.document import read_document
from flowkb.kb.sources.flows import READERS
from flowkb.kb.sources.source import Source
from flowkb.kb.sources.syntax import recognise
from flowkb.kb.sources.text import decode
from flowkb.kb.store.snapshot import Snapshot
from flowkb.kb.vocabulary import PACKAGE
from flowkb.kb.xlm.json_encoding import flow_to_json
from flowkb.kb.xlm.model import Flow
from flowkb.kb.xlm.paths import move_flow
from flowkb.kb.xlm.to_turtle import flow_to_turtle
from flowkb.kb.xlm.xml_encoding import flow_to_xml

__all__ = ["Flow", "describe", "draw", "read_flow", "to_xlm", "write_flow", "xml_schema"]

_WRITERS = {"xlm": flow_to_xml, "json": flow_to_json, "turtle": flow_to_turtle}
_OTHER_NAMES = {"xml": "xlm", "ttl": "turtle", "rdf": "turtle"}
_EXTENSIONS = {".xlm": "xlm", ".xml": "xlm", "": "xlm", ".json": "json", ".ttl": "turtle"}


def read_flow(file: File, *, store: Store | None = None) -> Flow:
    """The flow in a file of XML, JSON or RDF. It is read, not validated.

    With a store, a name that is no file's may be that of a stored flow.
    """
    path = Path(file)
    if store is not None and (not path.exists() or path.is_dir()):
        snapshot = current_snapshot(store)
        if snapshot.names.candidates(str(file), "flow") or not (path.suffix or path.parent.name):
            return stored_flow(snapshot, snapshot.names.resolve(str(file), "flow"))
    source = Source(path.name, read_file(path), str(path))
    text = decode(source.content, source.shown)
    if reader := READERS.get(recognise(source.name, text, source.shown)):
        flows = [reader(text, source.shown)]
    else:
        flows = [each.flow for each in read_document(source).flows]
    if len(flows) != 1:
        names = listing(repr(each.metadata.name) for each in flows)
        several = f"this file has {len(flows)} flows: {names}. Register it, and ask for one by its name."
        raise InputError(several if flows else "this file has no flow: no <design>, and no xlm:Flow.", source.shown)
    return replace(flows[0], folder=path.absolute().parent.resolve(), file=source.shown)


def write_flow(flow: Flow, file: File, *, format: str | None = None) -> None:
    """Write the flow as xlm, json or turtle: by default, as the extension says.

    Its relative paths are changed to start from where it is written.
    """
    path = Path(file)
    chosen = format or _EXTENSIONS.get(path.suffix.lower())
    if chosen is None:
        raise InputError("this extension does not say what to write. Use .xlm, .json or .ttl, or give --to.", str(path))
    write_file(path, _encoded(move_flow(flow, path.absolute().parent.resolve()), chosen).encode())


def to_xlm(flow: Flow, *, format: str = "xlm") -> str:
    """The flow as text in xlm, json or turtle, with its relative paths starting from the working folder."""
    return _encoded(move_flow(flow, Path.cwd()), format)


def draw(store: Store, flow: Flow, *, format: str = "text") -> str:
    """A picture of the flow: text for a terminal, dot, mermaid or svg."""
    from flowkb.kb.drawing import dot, mermaid, terminal
    from flowkb.kb.drawing.picture import picture_of

    drawers = {"text": terminal.to_text, "dot": dot.to_dot, "mermaid": mermaid.to_mermaid, "svg": dot.to_svg}
    if format not in drawers:
        raise InputError(f"A flow can be drawn as {listing(drawers, 'or')}, not as {format}.")
    snapshot = current_snapshot(store)
    return drawers[format](picture_of(flow, Dictionary(snapshot.catalogue.dictionary), snapshot.names))


def describe(store: Store, flow: Flow) -> str:
    """What the flow does, in English. The wording is for people."""
    from flowkb.kb.drawing.prose import to_prose

    snapshot = current_snapshot(store)
    return to_prose(flow, Dictionary(snapshot.catalogue.dictionary), snapshot.catalogue, snapshot.names)


def xml_schema() -> str:
    """The XML Schema of xLM."""
    return (PACKAGE / "kb" / "xlm" / "xlm.xsd").read_text(encoding="utf-8")


def stored_flow(snapshot: Snapshot, iri: str) -> Flow:
    name = snapshot.catalogue.terms[iri].source
    flow = next(each.flow for each in read_document(snapshot.source(name)).flows if each.iri == iri)
    return replace(flow, folder=(snapshot.root / name).parent.resolve(), file=name)


def _encoded(flow: Flow, format: str) -> str:
    name = _OTHER_NAMES.get(format.lower(), format.lower())
    if name not in _WRITERS:
        raise InputError(f"A flow can be written as {listing(_WRITERS, 'or')}, not as {format}.")
    return _WRITERS[name](flow)
