"""A SHACL result on a flow, told by node and line."""

from collections.abc import Iterable

from pyoxigraph import Literal

from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.dictionary.model import AGNOSTIC, CALLABLE, DATATYPE, OPTYPE, PTYPE
from flowkb.kb.errors import did_you_mean, listing, near_spellings
from flowkb.kb.findings import Finding
from flowkb.kb.sources.describe import Describer
from flowkb.kb.sparql.graph import RdfTerm
from flowkb.kb.xlm.model import Attribute, Edge, Element, Flow, Node, Param, Trait
from flowkb.kb.xlm.to_rdf import FlowGraph
from flowkb.reasoner.shacl.result import Result

# Looking for near spellings among thousands of nodes is slow, and a few hints are enough.
_MOST_HINTS = 20


class FlowWords:
    def __init__(self, flow: FlowGraph, file: str | None, describer: Describer, dictionary: Dictionary) -> None:
        self._flow = flow
        self._file = file
        self._describer = describer
        self._dictionary = dictionary
        self._hints = 0

    def finding(self, result: Result) -> Finding:
        chain = self._chain(result.focus)
        at = self._chain(result.bindings.get("at")) or chain
        line = next((part.line for _, part in at if part.line), None)
        return result.finding(self._name(result.focus), self._name, self._file, line, self._hint(result, chain))

    def _chain(self, term: RdfTerm | None) -> list[tuple[str, Element]]:
        """The part and each that holds it, with the property that it hangs by."""
        iri, chain = getattr(term, "value", ""), []
        while not isinstance(term, Literal) and iri.startswith(f"{self._flow.iri}/") and iri.count("/") > 1:
            owner, role, _ = iri.rsplit("/", 2)
            chain += [(role, self._flow.parts[iri])] if iri in self._flow.parts else []
            iri = owner
        return [*chain, ("", self._flow.flow)] if iri == self._flow.iri else []

    def _name(self, term: RdfTerm) -> str:
        chain = self._chain(term)
        if not chain:
            return self._describer.term(term)
        words = [_part_name(role, part, place == 0) for place, (role, part) in enumerate(chain)]
        return " of ".join(filter(None, words)) + (" of the flow" if isinstance(chain[-2:][0][1], Trait) else "")

    def _hint(self, result: Result, chain: list[tuple[str, Element]]) -> str:
        """What the user may have meant, by which name is bound."""
        given = {name: term.value for name, term in result.bindings.items() if isinstance(term, Literal)}
        dictionary, part = self._dictionary, chain[0][1] if chain else None
        if "urn:flowkb:shape#" not in str(result.shape) and not result.path:
            return ""
        if isinstance(part, Edge) and result.component == "MinCount":
            ends = (end for end in (part.source, part.target) if end not in self._flow.structure.places)
            return self._near(next(ends, ""), self._flow.structure.places)
        if isinstance(part, Edge) and str(result.shape).endswith("#NoCycle>"):
            return self._cycle(part)
        if "attribute" in given:
            node = next(each for _, each in chain if isinstance(each, Node))
            names = [attribute.name for schema in node.inputs for attribute in schema.attributes]
            return self._near(given["attribute"], names) or " Text goes in single quotes."
        if "ptype" in given:
            engine = dictionary.engine_name(given["pengine"])
            names = dictionary.names(PTYPE) if engine == AGNOSTIC else sorted(dictionary.ptypes(engine))
            return self._near(given["ptype"], names) or (f" It has {listing(names, most=30)}." if names else "")
        if "engine" in given:
            names = [engine.name for engine in dictionary.contents.engines]
            return self._near(given["engine"], names) or " `kb dictionary --template` adds an engine."
        for name, categories in (("optype", [OPTYPE]), ("function", CALLABLE), ("type", [DATATYPE])):
            if given.keys() == {name}:
                return self._near(given[name], dictionary.names(*categories))
        return ""

    def _cycle(self, edge: Edge) -> str:
        import networkx

        self._hints += 1
        if self._hints > _MOST_HINTS or edge.source == edge.target:
            return ""
        graph = networkx.DiGraph([(each.source, each.target) for each in self._flow.flow.edges])
        return f" It runs through {listing(networkx.shortest_path(graph, edge.target, edge.source))}."

    def _near(self, word: str, known: Iterable[str]) -> str:
        self._hints += 1
        near = near_spellings(word, known) if self._hints <= _MOST_HINTS else []
        return did_you_mean(near) if word not in near else ""


def _part_name(role: str, part: Element, is_subject: bool) -> str:
    if isinstance(part, Edge):
        return f"the edge from {part.source!r} to {part.target!r}"
    if isinstance(part, Node | Attribute):
        return f"{role} {part.name!r}" if part.name else f"{'an' if role[0] == 'a' else 'a'} {role}"
    if isinstance(part, Param | Trait):
        return f"the {role} {part.ptype!r}" if part.ptype else f"a {role}"
    if isinstance(part, Flow):
        return "the flow" * is_subject
    return {"input": "an input schema", "output": "an output schema"}.get(role, "an info entry") * is_subject
