"""A user's PE wins over a standard one with the same IRI, so a later release cannot break a store."""

from collections.abc import Sequence
from dataclasses import replace

from flowkb.kb.findings import Finding
from flowkb.kb.sources.document import Document


def without_redefined_pes(
    built_in: Sequence[Document], written: Sequence[Document]
) -> tuple[list[Document], list[Finding]]:
    """flowkb's documents, less the PEs that the user's define; and a note for each."""
    owners: dict[str, Document] = {}
    for document in written:
        owners.update(dict.fromkeys(document.pes, document))
    documents = []
    notes = []
    for document in built_in:
        redefined = sorted(document.pes & owners.keys())
        for iri in redefined:
            message = f"<{iri}> replaces the standard PE of that IRI."
            notes.append(Finding("info", message, owners[iri].source.shown, owners[iri].line_of(iri)))
        if redefined:
            document = replace(document, triples=_without(document.triples, redefined))
        documents.append(document)
    return documents, notes


def _without(triples: bytes, subjects: list[str]) -> bytes:
    """The triples, less those of these subjects and of the blank nodes that hang from them."""
    import networkx

    lines = triples.splitlines(keepends=True)
    named = [f"<{subject}>".encode() for subject in subjects]
    hanging: networkx.DiGraph[bytes] = networkx.DiGraph()
    hanging.add_nodes_from(named)
    for line in lines:
        subject, _, value = line.removesuffix(b" .\n").split(b" ", 2)
        if value.startswith(b"_:"):
            hanging.add_edge(subject, value)
    dropped = set(named)
    for subject in named:
        dropped |= networkx.descendants(hanging, subject)
    return b"".join(line for line in lines if line.partition(b" ")[0] not in dropped)
