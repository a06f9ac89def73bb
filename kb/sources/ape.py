"""APE's tool annotations, as PEs.

Each port names, for each dimension of an ontology (such as data and format), a list of terms. An input
takes any one of a list, and an output can be set to any one. A dimension that is left out means its root,
which asks nothing of a field.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Any
from urllib.parse import quote

from pyoxigraph import Literal, NamedNode

from flowkb.kb.errors import InputError, listing, near_spellings
from flowkb.kb.findings import Finding
from flowkb.kb.prefixes import gather_prefixes
from flowkb.kb.sources.document import Document, blank_node_mark
from flowkb.kb.sources.json_text import read_json
from flowkb.kb.sources.triples import named_subjects
from flowkb.kb.vocabulary import FK, MLV, OWL, RDF, RDFS, local_name

TOOL = "urn:flowkb:tool#"
_PARENT = re.compile(rf"^<([^>]*)> <(?:{RDFS}subClassOf|{MLV}parent)> <([^>]*)>".encode(), re.MULTILINE)


class Ontology:
    """The terms that the other files describe."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self.prefixes = gather_prefixes(document.prefixes for document in documents)
        triples = b"".join(document.triples for document in documents)
        self.parents = {lower.decode(): upper.decode() for lower, upper in _PARENT.findall(triples)}
        self.terms = named_subjects(triples) | set(self.parents.values())
        self.by_local_name: dict[str, list[str]] = defaultdict(list)
        for iri in sorted(self.terms):
            self.by_local_name[local_name(iri)].append(iri)

    def root(self, iri: str) -> str:
        seen = {iri}
        while (parent := self.parents.get(iri)) and parent not in seen and not parent.startswith(OWL):
            seen.add(iri := parent)
        return iri


def read_tools(document: Document, ontology: Ontology) -> tuple[Document, list[Finding]]:
    """The document with its triples, and a warning that lists the terms that the ontology lacks."""
    file = document.source.shown
    annotations = read_json(document.text, file)
    if not isinstance(annotations, dict) or "functions" not in annotations:
        raise InputError('tool annotations are an object with a list of "functions".', file)
    writer = _Writer(document, ontology)
    writer.tools(annotations["functions"])
    findings = []
    if writer.unknown:
        terms = listing(sorted(map(local_name, writer.unknown)), most=200)
        message = f"the ontology lacks these terms, so each is put directly under its dimension's root: {terms}."
        findings.append(Finding("warning", message, file))
    if writer.misplaced:
        message = f"these terms are given under another dimension than their own: {listing(writer.misplaced)}."
        findings.append(Finding("warning", message, file))
    return document._replace(triples="".join(writer.lines).encode(), prefixes={"tool": TOOL}), findings


class _Writer:
    def __init__(self, document: Document, ontology: Ontology) -> None:
        self._document = document
        self._ontology = ontology
        self._blanks = (f"_:{blank_node_mark(document.source.name)}{number:012x}" for number in count())
        self._mentioned = ""
        self._tool: str | None = None
        self._starts: dict[str | None, int] = {}
        self._unions: dict[tuple[str, ...], str] = {}
        self.lines: list[str] = []
        self.unknown: set[str] = set()
        self.misplaced: dict[str, None] = {}

    def tools(self, functions: Any) -> None:
        tools = self._list(functions, dict, '"functions"')
        ports = {}
        for number, tool in enumerate(tools, 1):
            if not isinstance(tool.get("id"), str) or not tool["id"].strip():
                raise InputError(f'tool number {number} has no "id".', self._document.source.shown, tool.line)
            self._tool = tool["id"] = tool["id"].strip()
            self._starts[self._tool] = tool.line
            if tool["id"] in ports:
                raise self._fault("is described twice")
            self._check_spelling(tool)
            ports[tool["id"]] = {key: self._list(tool.get(key), dict, f'"{key}"') for key in ("inputs", "outputs")}
        every = [port for sides in ports.values() for side in sides.values() for port in side]
        terms = (term for port in every for given in port.values() if isinstance(given, list) for term in given)
        self._mentioned = next((term for term in terms if isinstance(term, str) and "://" in term), "")
        self._tool = None
        roots = {name: self._dimension(name) for name in dict.fromkeys(name for port in every for name in port)}
        operations = {}
        for tool in tools:
            self._tool = tool["id"]
            names = self._list(tool.get("taxonomyOperations"), str, '"taxonomyOperations"')
            operations[tool["id"]] = list(map(self._iri, names))
        known = (iri for iris in operations.values() for iri in iris if iri in self._ontology.terms)
        operation_root = next((root for root, _ in Counter(map(self._ontology.root, known)).most_common(1)), None)
        for tool in tools:
            self._tool = tool["id"]
            pe = f"<{self._iri(tool['id'])}>" if "://" in tool["id"] else f"<{TOOL}{quote(tool['id'], safe='')}>"
            self._say(pe, RDF + "type", f"<{MLV}pe>")
            self._say(pe, RDFS + "label", Literal(str(tool.get("label") or tool["id"])))
            for iri in operations[tool["id"]]:
                self._say(pe, FK + "operation", self._term(iri, operation_root))
            self._port(pe, "input", ports[tool["id"]]["inputs"], roots, OWL + "unionOf")
            self._port(pe, "output", ports[tool["id"]]["outputs"], roots, FK + "choiceOf")

    def _port(self, pe: str, side: str, ports: list[dict[str, Any]], roots: dict[str, str], any_of: str) -> None:
        if not ports:
            if side == "output":
                self._say(pe, FK + "sink", Literal(True))
            return
        node = next(self._blanks)
        self._say(pe, MLV + side, node)
        for number, port in enumerate(ports, 1):
            parameter = next(self._blanks)
            self._say(node, MLV + "parameter", parameter)
            self._say(parameter, RDFS + "label", Literal(f"{side}{number}"))
            dimensions = {roots[name]: given for name, given in port.items()}
            lists = {
                root: self._terms(dimensions.get(root), root, roots, f"{side} {number}") for root in roots.values()
            }
            asked = [terms for root, terms in lists.items() if side == "output" or f"<{root}>" not in terms]
            for terms in asked or [(f"<{root}>",) for root in lists][:1]:
                self._say(parameter, RDF + "type", terms[0] if len(terms) == 1 else self._any_of(any_of, terms))

    def _terms(self, given: Any, root: str, roots: dict[str, str], port: str) -> tuple[str, ...]:
        names = self._list([given] if isinstance(given, str) else given, str, port) or [root]
        iris = dict.fromkeys(self._iri(name, root) for name in names)
        for iri in iris:
            if (own := self._ontology.root(iri)) != self._ontology.root(root) and own in roots.values():
                self.misplaced[f"{local_name(iri)} in {self._tool}"] = None
        return tuple(self._term(iri, root) for iri in iris)

    def _check_spelling(self, tool: dict[str, Any]) -> None:
        """Without its "inputs", a tool would pass for a source."""
        absent = [key for key in ("inputs", "outputs", "taxonomyOperations") if key not in tool]
        for key in tool.keys() - {"inputs", "outputs"} if absent else ():
            if near := near_spellings(key, absent):
                raise self._fault(f'has "{key}", where APE has "{near[0]}"')

    def _any_of(self, predicate: str, terms: tuple[str, ...]) -> str:
        """Ports with the same list share one node."""
        if (predicate, *terms) not in self._unions:
            node = self._unions[predicate, *terms] = next(self._blanks)
            cells = [next(self._blanks) for _ in terms]
            self._say(node, predicate, cells[0])
            for cell, term, rest in zip(cells, terms, [*cells[1:], f"<{RDF}nil>"], strict=True):
                self._say(cell, RDF + "first", term)
                self._say(cell, RDF + "rest", rest)
        return self._unions[predicate, *terms]

    def _dimension(self, name: str) -> str:
        if (iri := self._iri(name)) not in self._ontology.terms:
            cause = f"no registered file describes the dimension {name}. Register its ontology with these annotations."
            raise InputError(cause, self._document.source.shown)
        return iri

    def _iri(self, name: str, root: str = "") -> str:
        """APE lets a name stand without its ontology's namespace. One that is new takes that of its dimension."""
        name = name.strip()
        if not name:
            raise self._fault("has an empty term")
        name = next((iri for iri in self._ontology.prefixes.expand(name) if iri in self._ontology.terms), name)
        if ":" not in name:
            beside = root or self._mentioned
            namespace = beside.removesuffix(local_name(beside))
            known = self._ontology.by_local_name.get(name, [])
            if len(known) > 1 and namespace + name not in known:
                raise self._fault(f"names {name}, which could be {listing(known, 'or')}")
            name = known[0] if len(known) == 1 else (namespace or TOOL) + quote(name)
        try:
            return NamedNode(name).value
        except ValueError:
            raise self._fault(f"names {name!r}, which is not an IRI") from None

    def _term(self, iri: str, root: str | None) -> str:
        if iri not in self._ontology.terms and iri not in self.unknown:
            self.unknown.add(iri)
            self._say(f"<{iri}>", RDF + "type", f"<{OWL}Class>")
            if root:
                self._say(f"<{iri}>", RDFS + "subClassOf", f"<{root}>")
        return f"<{iri}>"

    def _list(self, value: Any, kind: type, what: str) -> list[Any]:
        if value is not None and not (isinstance(value, list) and all(isinstance(each, kind) for each in value)):
            raise self._fault(f"needs {what} to be a list of {'objects' if kind is dict else 'terms'}")
        return value or []

    def _fault(self, cause: str) -> InputError:
        subject = f"the tool {self._tool}" if self._tool else "the file"
        return InputError(f"{subject} {cause}.", self._document.source.shown, self._starts.get(self._tool))

    def _say(self, subject: str, predicate: str, value: object) -> None:
        self.lines.append(f"{subject} <{predicate}> {value} .\n")
