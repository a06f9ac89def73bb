"""CWL's CommandLineTools, as PEs.

A port's *terms* are its `format`, and the values of a field that is named for a class, as EDAM's `data_0006` is. Ports
with terms become parameters, and the other inputs become options. In `align.cwl`,

    inputs:
      reads: {type: File, format: edam:format_1930, edam:data_0006: edam:data_2044}
      threads: {type: int, default: 1}

becomes

    tool:align a mlv:pe ; fk:tool true ; fk:cwl "align.cwl" ;
        mlv:input [ mlv:parameter [ rdfs:label "reads" ; a edam:format_1930, edam:data_2044 ] ] ;
        fk:option [ rdfs:label "threads" ; fk:dataType "integer" ; fk:default "1" ] .
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from urllib.parse import quote

from pyoxigraph import Literal, NamedNode

from flowkb.kb.catalogue.values import misfit
from flowkb.kb.errors import InputError, listing
from flowkb.kb.findings import Finding
from flowkb.kb.sources.cwl.reader import read_tool
from flowkb.kb.sources.cwl.tool import SCALAR_DATA_TYPES, SIMPLE_TYPES, CommandLineTool, ToolPort
from flowkb.kb.sources.document import Document
from flowkb.kb.sources.tool_triples import Ontology, ToolTriples
from flowkb.kb.vocabulary import FK, MLV, OWL, RDF, RDFS, TOOL, local_name

_EDAM = "http://edamontology.org/"


def pe_names(documents: Sequence[Document]) -> dict[str, str]:
    """The name of each CWL file's PE, by the source's name: `index`, or if two files have that, `bwa_index`."""
    paths = [PurePosixPath(document.source.name) for document in documents]
    stems = Counter(path.stem for path in paths)
    names = {}
    for path in paths:
        is_shared = stems[path.stem] > 1 and path.parent.name not in ("", "..")
        names[str(path)] = f"{path.parent.name}_{path.stem}" if is_shared else path.stem
    return names


def read_cwl(
    document: Document, pes: Mapping[str, Collection[str]], ontology: Ontology
) -> tuple[Document, list[Finding]]:
    """The document with the triples of its PEs, and warnings.

    `pes` has the name of each, with its further operations in N-Triples form. With none, the file is only checked.
    """
    file = document.source.shown
    tool = read_tool(document.text, file)
    if not pes:
        return document, []
    writer = _PEWriter(document, tool, ontology)
    obstacle = writer.obstacle()
    if obstacle:
        message = f"this tool cannot become a PE, since {obstacle}. Give its ports a `format`, such as one of EDAM's."
        return document, [Finding("warning", message, file)]

    for name, operations in pes.items():
        writer.write(name, operations)
    findings = []
    if writer.triples.unknown:
        terms = listing(sorted(map(local_name, writer.triples.unknown)))
        message = f"no registered file describes {terms}, so each matches only itself. Register the ontology too."
        findings.append(Finding("warning", message, file))
    return replace(document, triples=writer.triples.as_bytes(), prefixes={"tool": TOOL}), findings


class _PEWriter:
    """Writes one tool as `triples`."""

    def __init__(self, document: Document, tool: CommandLineTool, ontology: Ontology) -> None:
        self._source = document.source
        self._tool = tool
        self._ontology = ontology
        self.triples = ToolTriples(document.source.name, ontology)
        described = [port for port in tool.inputs if self._terms(port) and port.default is None]
        # A tool whose inputs are all optional still works on something, and does not make its outputs from nothing.
        self._inputs = [port for port in described if port.is_required] or described
        self._outputs = [port for port in tool.outputs if self._terms(port)]

    def obstacle(self) -> str:
        """Why the tool cannot be planned with, or nothing if it can."""
        if self._tool.outputs and not self._outputs:
            return "no output says what it holds"
        reads_files = any(port.holds_files and port.default is None for port in self._tool.inputs)
        if not self._inputs and (reads_files or not self._outputs):
            return "no input says what it takes"
        return ""

    def write(self, name: str, further_operations: Collection[str]) -> None:
        say = self.triples.say
        pe = f"<{TOOL}{quote(name, safe='', errors='surrogateescape')}>"
        say(pe, RDF + "type", f"<{MLV}pe>")
        say(pe, FK + "tool", Literal(True))
        try:
            say(pe, FK + "cwl", Literal(PurePosixPath(self._source.name).name))
        except ValueError:
            raise InputError("the name of this file is not UTF-8. Rename it.", self._source.shown) from None
        say(pe, RDFS + "label", Literal(self._tool.label or name))
        if self._tool.doc:
            say(pe, RDFS + "comment", Literal(self._tool.doc))
        for operation in sorted({*map(self._term, self._tool.intents), *further_operations}):
            say(pe, FK + "operation", operation)

        if self._inputs:
            self._write_side(pe, "input", self._inputs, OWL + "unionOf")
        if self._outputs:
            self._write_side(pe, "output", self._outputs, FK + "choiceOf")
        else:
            say(pe, FK + "sink", Literal(True))
        for port in self._tool.inputs:
            if port not in self._inputs and port.type in SIMPLE_TYPES:
                self._write_option(pe, port)

    def _terms(self, port: ToolPort) -> list[tuple[str, ...]]:
        """What the port says of its value: lists of IRIs, one of each of which it is."""
        terms = [port.formats] if port.formats else []
        for field, iris in port.annotations:
            if field.startswith(_EDAM) or field in self._ontology.parents.values():
                terms.append(iris)
        return terms

    def _write_side(self, pe: str, side: str, ports: list[ToolPort], any_of: str) -> None:
        parameters = {}
        for port in ports:
            parameters[port.name] = [tuple(map(self._term, iris)) for iris in self._terms(port)]
        self.triples.write_port(pe, side, parameters, any_of)

    def _write_option(self, pe: str, port: ToolPort) -> None:
        say = self.triples.say
        option = self.triples.new_node()
        default = port.default_text
        data_type = SCALAR_DATA_TYPES.get(port.type, "string")
        if default is not None and misfit(default, data_type):
            # A number that may be left out has the empty text for its default. An export checks what it is set to.
            data_type = "string"
        say(pe, FK + "option", option)
        say(option, RDFS + "label", Literal(port.name))
        say(option, FK + "dataType", Literal(data_type))
        if default is not None:
            say(option, FK + "default", Literal(default))
        if port.doc:
            say(option, RDFS + "comment", Literal(port.doc))
        if port.holds_files:
            say(option, FK + "path", Literal("input"))

    def _term(self, iri: str) -> str:
        try:
            NamedNode(iri)
        except ValueError:
            raise InputError(f"the term {iri!r} is not an IRI.", self._source.shown) from None
        return self.triples.term(iri, root=None)
