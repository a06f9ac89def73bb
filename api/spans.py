"""Lines of text in which each name knows the term that it stands for, so that a page can link it."""

from dataclasses import dataclass

from flowkb.kb.catalogue.model import Parameter
from flowkb.kb.catalogue.types import Type, type_text
from flowkb.kb.store.snapshot import Snapshot

#: No IRI and no name of a type variable has this character.
_MARK = "\0"


@dataclass(frozen=True)
class Span:
    """A piece of a line: plain text, or the name of an entry."""

    text: str
    iri: str | None = None
    #: The entry's label, if the text is not that. Entries that share a label are named by their short names.
    label: str = ""


Line = tuple[Span, ...]


def term_span(snapshot: Snapshot, iri: str) -> Span:
    """The title of a term. What is not an entry of the catalogue, such as `anything`, is plain text."""
    title = snapshot.names.title(iri)
    if iri not in snapshot.catalogue.terms:
        return Span(title)
    label = snapshot.names.telling_label(iri)
    return Span(title, iri, "" if label == title else label)


def type_spans(snapshot: Snapshot, expression: Type) -> Line:
    """A type such as `URL<image>&recent`, with a span for each name in it."""
    marked = type_text(expression, lambda iri: f"{_MARK}{iri}{_MARK}", "&")
    spans = []
    for place, piece in enumerate(marked.split(_MARK)):
        is_iri = place % 2 == 1
        if is_iri:
            spans.append(term_span(snapshot, piece))
        elif piece:
            spans.append(Span(piece))
    return tuple(spans)


def parameter_spans(snapshot: Snapshot, parameter: Parameter) -> Line:
    """A parameter with the types that it may have, such as `photo: image or URL<image>`."""
    spans = [Span(f"{parameter.label}: ")]
    for place, alternative in enumerate(parameter.alternatives):
        if place > 0:
            spans.append(Span(" or "))
        spans += type_spans(snapshot, alternative)
    return tuple(spans)
