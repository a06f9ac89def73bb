"""Saying which node of a graph is meant, and where it was written, without a blank node's label."""

from collections.abc import Sequence
from functools import cached_property
from urllib.parse import unquote

from pyoxigraph import BlankNode, DefaultGraph, Literal, NamedNode, Store

from flowkb.kb.catalogue.types import COMPOSITE, type_from_text, type_text
from flowkb.kb.prefixes import Prefixes
from flowkb.kb.sources.document import Document, blank_node_mark
from flowkb.kb.sources.triples import named_subjects
from flowkb.kb.sparql.graph import RdfTerm, Resource, list_items, text, values
from flowkb.kb.vocabulary import FK, MLV, OWL, RDF, RDFS, XLM, XSD

_ROLES = {MLV + "input": "input", MLV + "output": "output", FK + "option": "option"}
# The ways in which a file hangs a blank node on its owner, before any that inference adds.
_OWNING = (MLV + "parameter", *_ROLES, RDF + "type", MLV + "genericParameter", RDF + "first", RDF + "rest")
_INFERRED = tuple(FK + name for name in ("canFeed", "canTake", "subtypeOf", "openType", "member", "argument"))
_DEFINING = (
    *(OWL + name for name in ("intersectionOf", "unionOf", "oneOf", "complementOf", "inverseOf", "onProperty")),
    *(OWL + name for name in ("hasValue", "someValuesFrom", "allValuesFrom", "maxCardinality", "onClass")),
    *(
        OWL + "maxQualifiedCardinality",
        OWL + "members",
        MLV + "parent",
        MLV + "genericParameter",
        RDFS + "label",
    ),
)


class Describer:
    def __init__(self, graph: Store, prefixes: Prefixes, documents: Sequence[Document] = ()) -> None:
        self._graph = graph
        self._prefixes = prefixes
        self._documents = sorted(documents, key=lambda document: document.source.built_in)

    def term(self, term: RdfTerm, levels: int = 3) -> str:
        """The term much as Turtle would have it, with a blank node spelt out."""
        if isinstance(term, NamedNode):
            if term.value.startswith(COMPOSITE):
                composite = type_from_text(unquote(term.value.removeprefix(COMPOSITE)))
                return type_text(composite, self._prefixes.as_written, "&")
            return self._prefixes.as_written(term.value)
        if isinstance(term, Literal) and term.datatype.value.removeprefix(XSD) in (
            "integer",
            "decimal",
            "boolean",
        ):
            return term.value
        if isinstance(term, Literal) and str(term).endswith(">"):
            return f"{Literal(term.value)}^^{self.term(term.datatype)}"
        if not isinstance(term, BlankNode):
            return str(term)
        if levels and (items := list_items(self._graph, term)):
            return f"( {' '.join(self.term(item, levels - 1) for item in items)} )"
        said = [
            f"{self._prefixes.as_written(predicate)} {self.term(value, levels - 1)}"
            for predicate in (_DEFINING if levels else ())
            for value in values(self._graph, term, predicate)[:1]
        ]
        return f"[ {' ; '.join(said)} ]" if said else "[]"

    def subject(self, node: RdfTerm) -> str:
        """The node as the subject of a sentence: `input 'latitude' of ex:hemisphere`."""
        links, owner = self._owners(node)
        whose = self.term(owner)
        role = next((_ROLES[predicate] for _, predicate in links if predicate in _ROLES), None)
        if not links or (role is None and isinstance(node, NamedNode)):
            return self.term(node)
        if role is None and (entries := values(self._graph, links[0][0], XLM + "maps")):
            return f"the mapping of {self.term(entries[0])} for {whose}"
        if role is None:
            return f"the {self._prefixes.as_written(links[-1][1])} of {whose}"
        field = next((each for each, predicate in links if predicate in (MLV + "parameter", FK + "option")), None)
        if field is None:
            return f"the {role} port of {whose}"
        label = text(self._graph, field, RDFS + "label")
        part = f"{role} {label!r} of {whose}" if label else f"an {role} of {whose}"
        return part if field == node else f"the type of {part}"

    def place(self, node: RdfTerm, near: RdfTerm | None = None) -> tuple[str | None, int | None]:
        """The file and line where the node is described, or where `near` is written soon after."""
        links, owner = self._owners(node)
        labels = (text(self._graph, each, RDFS + "label") for each, _ in links)
        then = next((f'"{label}"' for label in labels if label), None)
        if isinstance(node, BlankNode):
            then = then or next((f"{self.term(each)} " for each in values(self._graph, node, XLM + "maps")), None)
            documents = [d for d in self._documents if node.value.startswith(blank_node_mark(d.source.name))]
        else:
            documents = [d for d, subjects in self._subjects if getattr(owner, "value", None) in subjects]
            documents.sort(key=lambda document: f"{node} " not in self._said(document, node, near))
            documents = documents or [d for d in self._documents if str(owner).encode() in d.triples]
        if not documents:
            return None, None
        line = documents[0].line_of(owner.value, then) if isinstance(owner, NamedNode) else None
        return documents[0].source.shown, line

    @staticmethod
    def _said(document: Document, node: RdfTerm, near: RdfTerm | None) -> str:
        """The document's statements about the node that involve `near`."""
        start, end = f"{node} ".encode(), f" {near} ".encode()
        if near is None or end not in document.triples:
            return ""
        return b"".join(
            line for line in document.triples.split(b"\n") if line.startswith(start) and end in line
        ).decode()

    @cached_property
    def _subjects(self) -> list[tuple[Document, set[str]]]:
        return [(document, named_subjects(document.triples)) for document in self._documents]

    def _owners(self, node: RdfTerm) -> tuple[list[tuple[Resource, str]], RdfTerm]:
        """The chain of nodes up to a named owner, each with the property that it hangs by."""
        links: list[tuple[Resource, str]] = []
        while isinstance(node, NamedNode | BlankNode) and len(links) < 64:
            allowed = _OWNING if isinstance(node, BlankNode) else _OWNING[:4]
            owners = [
                (allowed.index(iri) if iri in allowed else len(allowed), iri, str(quad.subject), quad.subject)
                for quad in self._graph.quads_for_pattern(None, None, node, DefaultGraph())
                if (iri := quad.predicate.value) in allowed
                or (isinstance(node, BlankNode) and not iri.startswith(_INFERRED))
                if quad.subject != node and all(quad.subject != seen for seen, _ in links)
            ]
            if not owners:
                break
            _, predicate, _, owner = min(owners, key=lambda each: each[:3])
            links.append((node, predicate))
            node = owner
        return links, node
