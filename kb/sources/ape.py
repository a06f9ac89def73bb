"""APE's tool annotations, as PEs.

Each port names, for each dimension of an ontology (such as data and format), a list of terms. An input
takes any one of a list, and an output can be set to any one. A dimension that is left out means its root,
which asks nothing of a field.

    {"id": "align", "inputs": [{"Data": ["Sequence"], "Format": ["FASTA", "GenBank"]}]}

becomes

    tool:align a mlv:pe ; rdfs:label "align" ; fk:sink true ; mlv:input [ mlv:parameter
        [ rdfs:label "input1" ; a edam:Sequence, [ owl:unionOf ( edam:FASTA edam:GenBank ) ] ] ] ; fk:tool true .

An id with several signatures becomes an operation, which the PEs `tool:align.1`, `tool:align.2` and so on do. The
dimension APE_label is in no ontology: each of its words becomes a type, such as `label:cities`.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple
from urllib.parse import quote

from pyoxigraph import Literal, NamedNode

from flowkb.kb.errors import InputError, listing, near_spellings
from flowkb.kb.findings import Finding
from flowkb.kb.sources.cwl.references import CwlReference
from flowkb.kb.sources.document import Document
from flowkb.kb.sources.json_text import read_json
from flowkb.kb.sources.tool_triples import Ontology, ToolTriples
from flowkb.kb.vocabulary import APE_LABEL, FK, LABEL, MLV, OWL, RDF, RDFS, TOOL, label_iris, local_name

#: One release of APE had the second.
CWL_KEYS = ("cwl_reference", "cwl_location")


class ToolFile(NamedTuple):
    """A file of annotations that has been read."""

    #: With its triples.
    document: Document
    warnings: list[Finding]
    #: The entries that refer to each registered CWL file, by the name of that source.
    references: dict[str, list[CwlReference]]


def cwl_references(text: str, file: str) -> list[CwlReference]:
    """The CWL files that the entries refer to. What is not well formed is left for `read_tools` to refuse."""
    entries = _entries(text, file)
    references = []
    for annotation in entries if isinstance(entries, list) else [entries]:
        reference = _cwl_reference(annotation) if isinstance(annotation, dict) else None
        if reference:
            references.append(reference)
    return references


def _entries(text: str, file: str) -> Any:
    """The value of "functions". APE writes the entries of a single tool with nothing around them."""
    content = read_json(text, file)
    if isinstance(content, dict) and "functions" in content:
        return content["functions"]
    if isinstance(content, dict) and not content.keys() & {"id", *CWL_KEYS}:
        raise InputError('tool annotations are an object with a list of "functions".', file)
    return content


def _cwl_reference(annotation: dict[str, Any]) -> CwlReference | None:
    has_ports = bool(annotation.get("inputs") or annotation.get("outputs"))
    for holder, key in product((annotation.get("implementation"), annotation), CWL_KEYS):
        text = holder.get(key) if isinstance(holder, dict) else None
        if isinstance(text, str) and text.strip():
            return CwlReference(text.strip(), has_ports)
    return None


def read_tools(document: Document, ontology: Ontology, cwl_files: Collection[str]) -> ToolFile:
    """The PEs of the entries that have ports. `cwl_files` has the names of the registered CWL files."""
    file = document.source.shown
    writer = _ToolWriter(document, ontology)
    writer.tools(_entries(document.text, file))
    findings = []
    if writer.triples.unknown:
        terms = listing(sorted(map(local_name, writer.triples.unknown)), most=200)
        message = f"the ontology lacks these terms, so each is put directly under its dimension's root: {terms}."
        findings.append(Finding("warning", message, file))
    if writer.misplaced:
        message = f"these terms are given under a dimension other than their own: {listing(writer.misplaced)}."
        findings.append(Finding("warning", message, file))

    references = defaultdict(list)
    missing = []
    for reference in writer.references:
        if name := reference.among(cwl_files, document.source.name):
            references[name].append(reference)
        elif not reference.has_ports:
            missing.append(reference.text)
    if missing:
        message = (
            "these entries only refer to CWL files, which are not fetched. Register those files themselves: "
            f"{listing(missing, most=200)}."
        )
        findings.append(Finding("warning", message, file))
    prefixes = {"tool": TOOL, "label": LABEL} if writer.labels else {"tool": TOOL}
    return ToolFile(replace(document, triples=writer.triples.as_bytes(), prefixes=prefixes), findings, references)


class _Tool(NamedTuple):
    id: str
    annotation: dict[str, Any]
    #: Each is one parameter, and has a term or a list of terms for each dimension.
    inputs: list[dict[str, Any]]
    outputs: list[dict[str, Any]]
    #: Its number among the signatures of its id, from 1; or 0 if the id has only one.
    signature: int = 0


class _ToolWriter:
    """Writes the tools of one file as `triples`, and notes the terms that are `misplaced`."""

    def __init__(self, document: Document, ontology: Ontology) -> None:
        self._document = document
        self._ontology = ontology
        self.triples = ToolTriples(document.source.name, ontology)
        #: The first full IRI among the ports' terms. A bare name with no dimension takes its namespace.
        self._mentioned = ""
        #: The root of each dimension, by the name that the file uses.
        self._roots: dict[str, str] = {}
        #: For messages: the tool that is being read, and the line on which each starts.
        self._tool: str | None = None
        self._starts: dict[str | None, int] = {}
        self.misplaced: dict[str, None] = {}
        self.labels: set[str] = set()
        self.references: list[CwlReference] = []

    def tools(self, functions: Any) -> None:
        tools = self._checked_tools(functions)
        ports = []
        for tool in tools:
            ports += tool.inputs + tool.outputs
        self._mentioned = _first_iri(ports)
        self._tool = None
        for port in ports:
            for name in port:
                if name not in self._roots and name != APE_LABEL:
                    self._roots[name] = self._dimension(name)

        operations = []
        roots: Counter[str] = Counter()
        for tool in tools:
            self._tool = tool.id
            names = self._list(tool.annotation.get("taxonomyOperations"), str, '"taxonomyOperations"')
            operations.append([self._iri(name) for name in names])
            roots.update(self._ontology.root(iri) for iri in operations[-1] if iri in self._ontology.terms)
        # An operation that the ontology lacks is put under the root that most of the others have.
        operation_root = roots.most_common(1)[0][0] if roots else None
        for tool, its_operations in zip(tools, operations, strict=True):
            self._tool = tool.id
            reference = _cwl_reference(tool.annotation)
            if reference:
                self._add_reference(reference, tool, its_operations, operation_root)
            if not reference or reference.has_ports:
                self._write_tool(tool, its_operations, operation_root)

    def _add_reference(self, reference: CwlReference, tool: _Tool, operations: list[str], root: str | None) -> None:
        terms = tuple(self.triples.term(operation, root) for operation in operations)
        # An id that is shared, or is an IRI, cannot be the name of the CWL file's PE.
        name = "" if tool.signature or "://" in tool.id else tool.id
        self.references.append(reference._replace(name=name, operations=terms))

    def _checked_tools(self, functions: Any) -> list[_Tool]:
        by_id: dict[str, list[_Tool]] = defaultdict(list)
        for number, annotation in enumerate(self._list(functions, dict, '"functions"'), 1):
            name = annotation.get("id")
            if not isinstance(name, str) or not name.strip():
                reference = _cwl_reference(annotation)
                if not reference or reference.has_ports:
                    raise InputError(f'tool number {number} has no "id".', self._document.source.shown, annotation.line)
                name = ""
            name = name.strip()
            self._tool = name
            self._starts[name] = annotation.line
            self._check_spelling(annotation)
            tool = _Tool(name, annotation, self._ports(annotation, "inputs"), self._ports(annotation, "outputs"))
            if tool not in by_id[name]:
                by_id[name].append(tool)

        tools = []
        for signatures in by_id.values():
            if len(signatures) == 1:
                tools += signatures
            else:
                tools += [tool._replace(signature=number) for number, tool in enumerate(signatures, 1)]
        return tools

    def _ports(self, annotation: dict[str, Any], side: str) -> list[dict[str, Any]]:
        """The tool's inputs or outputs. To APE, an empty object is no port."""
        return [port for port in self._list(annotation.get(side), dict, f'"{side}"') if port]

    def _write_tool(self, tool: _Tool, operations: list[str], operation_root: str | None) -> None:
        iri = self._iri(tool.id) if "://" in tool.id else TOOL + quote(tool.id, safe="")
        pe = f"<{iri}.{tool.signature}>" if tool.signature else f"<{iri}>"
        self.triples.say(pe, RDF + "type", f"<{MLV}pe>")
        self.triples.say(pe, FK + "tool", Literal(True))
        # The ontology may have an operation of that name already, and a second would make the name ambiguous.
        if tool.signature and local_name(iri) not in map(local_name, operations):
            self.triples.say(f"<{iri}>", RDF + "type", f"<{OWL}Class>")
            self.triples.say(pe, FK + "operation", f"<{iri}>")
        self._write_implementation(pe, tool.annotation)
        self.triples.say(pe, RDFS + "label", Literal(str(tool.annotation.get("label") or tool.id)))
        for operation in operations:
            self.triples.say(pe, FK + "operation", self.triples.term(operation, operation_root))
        if tool.inputs:
            self._write_side(pe, "input", tool.inputs, OWL + "unionOf")
        if tool.outputs:
            self._write_side(pe, "output", tool.outputs, FK + "choiceOf")
        else:
            self.triples.say(pe, FK + "sink", Literal(True))

    def _write_implementation(self, pe: str, annotation: dict[str, Any]) -> None:
        implementation = annotation.get("implementation")
        code = implementation.get("code") if isinstance(implementation, dict) else None
        if isinstance(code, str) and code.strip():
            self.triples.say(pe, FK + "command", Literal(code))
        reference = _cwl_reference(annotation)
        if reference:
            self.triples.say(pe, FK + "cwl", Literal(reference.text))

    def _write_side(self, pe: str, side: str, ports: list[dict[str, Any]], any_of: str) -> None:
        """Write APE's input ports, or its output ports, as the parameters of one port of the PE."""
        parameters = {f"{side}{number}": self._bounds(port, side, number) for number, port in enumerate(ports, 1)}
        self.triples.write_port(pe, side, parameters, any_of)

    def _bounds(self, port: dict[str, Any], side: str, number: int) -> list[tuple[str, ...]]:
        """The port's terms for each dimension that it says something about."""
        given = {self._roots[name]: terms for name, terms in port.items() if name != APE_LABEL}
        roots = list(dict.fromkeys(self._roots.values()))
        bounds = []
        for root in roots:
            terms = self._terms(given.get(root), root, f"{side} {number}")
            # An input that accepts the root asks nothing of this dimension.
            if side == "output" or f"<{root}>" not in terms:
                bounds.append(terms)
        if labels := self._labels(port.get(APE_LABEL), f"{side} {number}"):
            bounds.append(labels)
        if roots and not bounds:
            # A parameter must have some type.
            bounds.append((f"<{roots[0]}>",))
        return bounds

    def _terms(self, given: Any, root: str, port: str) -> tuple[str, ...]:
        """What a port gives for one dimension, as IRIs in N-Triples form."""
        names = self._list(given, str, port) or [root]
        iris = dict.fromkeys(self._iri(name, root) for name in names)
        for iri in iris:
            own_root = self._ontology.root(iri)
            if own_root != self._ontology.root(root) and own_root in self._roots.values():
                self.misplaced[f"{local_name(iri)} in {self._tool}"] = None
        return tuple(self.triples.term(iri, root) for iri in iris)

    def _labels(self, given: Any, port: str) -> tuple[str, ...]:
        """A port's labels, as IRIs in N-Triples form. Each is declared once."""
        iris = tuple(f"<{iri}>" for iri in label_iris(self._list(given, str, port)))
        for iri in iris:
            if iri not in self.labels:
                self.labels.add(iri)
                self.triples.say(iri, RDF + "type", f"<{OWL}Class>")
        return iris

    def _check_spelling(self, tool: dict[str, Any]) -> None:
        """Refuse a misspelt key. Without its "inputs", a tool would pass for a source."""
        absent = [key for key in ("inputs", "outputs", "taxonomyOperations") if key not in tool]
        if not absent:
            return
        for key in tool.keys() - {"inputs", "outputs"}:
            near = near_spellings(key, absent)
            if near:
                raise self._fault(f'has "{key}", where APE has "{near[0]}"')

    def _dimension(self, name: str) -> str:
        iri = self._iri(name)
        if iri not in self._ontology.terms:
            cause = f"no registered file describes the dimension {name}. Register its ontology with these annotations."
            raise InputError(cause, self._document.source.shown)
        return iri

    def _iri(self, name: str, root: str = "") -> str:
        """The IRI of a term. APE lets a name stand without its namespace, and a new one takes its dimension's."""
        name = name.strip()
        if not name:
            raise self._fault("has an empty term")
        expansions = [iri for iri in self._ontology.prefixes.expand(name) if iri in self._ontology.terms]
        if expansions:
            name = expansions[0]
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

    def _list(self, value: Any, kind: type, what: str) -> list[Any]:
        """The value, which must be missing, one item of this kind or a list of them."""
        if value is None:
            return []
        if isinstance(value, kind):
            return [value]
        if not isinstance(value, list) or not all(isinstance(item, kind) for item in value):
            items = "objects" if kind is dict else "terms"
            raise self._fault(f"needs {what} to be a list of {items}")
        return value

    def _fault(self, cause: str) -> InputError:
        subject = f"the tool {self._tool}" if self._tool else "the file"
        return InputError(f"{subject} {cause}.", self._document.source.shown, self._starts.get(self._tool))


def _first_iri(ports: list[dict[str, Any]]) -> str:
    for port in ports:
        for terms in port.values():
            for term in terms if isinstance(terms, list) else [terms]:
                if isinstance(term, str) and "://" in term:
                    return term
    return ""
