"""The dictionary that some documents make together."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pyoxigraph import Store

from flowkb.kb.dictionary.from_json import dictionary_from_json
from flowkb.kb.dictionary.from_rdf import read_dictionary
from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.sources.document import Document, blank_node_mark
from flowkb.kb.sources.triples import quads
from flowkb.kb.vocabulary import XLM


def dictionary_in(graph: Store, documents: Sequence[Document]) -> Dictionary:
    """The dictionary in the graph. The documents tell which of its blank nodes are flowkb's own."""
    marks = tuple(blank_node_mark(document.source.name) for document in documents if document.source.built_in)

    def is_standard(node: Any) -> bool:
        return bool(node.value.startswith(marks))

    return Dictionary(read_dictionary(graph, is_standard))


def with_json_dictionaries(written: Sequence[Document], built_in: Sequence[Document]) -> list[Document]:
    """The user's documents, with triples for each that is a dictionary in JSON."""
    documents = list(written)
    places = [place for place, document in enumerate(documents) if document.kind == "dictionary"]
    if not places:
        return documents
    graph = Store()
    for document in (*documents, *built_in):
        if XLM.encode() in document.own_triples:
            graph.bulk_extend(quads(document.own_triples))
    # Each can refer to what the ones before it declare.
    for place in places:
        documents[place] = _read(documents[place], dictionary_in(graph, built_in))
        graph.extend(quads(documents[place].triples))
    return documents


def _read(document: Document, known: Dictionary) -> Document:
    mark = blank_node_mark(document.source.name)
    triples = dictionary_from_json(document.text, document.source.shown, known, lambda number: f"{mark}{number:012x}")
    return replace(document, triples=triples)
