"""Writing triples in the syntaxes that users ask for."""

from pyexpat import ExpatError, ParserCreate

from pyoxigraph import RdfFormat, serialize

from flowkb.kb.errors import InputError, listing
from flowkb.kb.prefixes import Prefixes
from flowkb.kb.sources.triples import quads, relabel

GRAPH_FORMATS = {
    "turtle": RdfFormat.TURTLE,
    "ntriples": RdfFormat.N_TRIPLES,
    "xml": RdfFormat.RDF_XML,
    "json": RdfFormat.JSON_LD,
}


def write_graph(triples: bytes, format_name: str, prefixes: Prefixes) -> str:
    """Each triple once, with those of one subject together, under the prefixes that they use."""
    if format_name not in GRAPH_FORMATS:
        raise InputError(f"Triples can be written as {listing(GRAPH_FORMATS, 'or')}, not as {format_name}.")
    ordered = _grouped_by_subject(relabel(triples, lambda number: b"b%d" % (number + 1)))
    used = {prefix: space for prefix, space in prefixes.unique.items() if f"<{space}".encode() in triples}
    written = serialize(quads(ordered), format=GRAPH_FORMATS[format_name], prefixes=used)
    return as_document(written, format_name).rstrip("\n")


def _grouped_by_subject(triples: bytes) -> bytes:
    by_subject: dict[bytes, list[bytes]] = {}
    for line in dict.fromkeys(triples.split(b"\n")[:-1]):
        subject = line.partition(b" ")[0]
        by_subject.setdefault(subject, []).append(line + b"\n")
    return b"".join(map(b"".join, by_subject.values()))


def as_document(written: bytes | None, format_name: str) -> str:
    """What Oxigraph wrote, as text. XML is checked first.

    Oxigraph writes XML that no parser reads if a literal has a control character, or a property ends in a digit.
    """
    content = written or b""
    if format_name != "xml":
        return content.decode()
    try:
        ParserCreate(namespace_separator=" ").Parse(content, True)
    except ExpatError:
        raise InputError("This result has a character or a property that XML cannot represent. Ask for json.") from None
    # A parser would read a carriage return as a line feed.
    return content.decode().replace("\r", "&#13;")
