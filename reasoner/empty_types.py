"""Named types that can have no members, which OWL calls unsatisfiable: the matches of the rules in `empty-types/`.

    ex:apple owl:disjointWith ex:pear .
    ex:hybrid mlv:parent ex:apple , ex:pear .       no field is an ex:hybrid

Those in `empty-types-onward/` go on from a class that is known to be empty, to one that must have a value in it.

A parameter with several types is not judged so. Its types may describe different sides of the field, as EDAM's data and
formats do, and EDAM declares those disjoint.
"""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pyoxigraph import BlankNode, NamedNode, Store, Triple, Variable

from flowkb.kb.catalogue.model import PE, Catalogue
from flowkb.kb.catalogue.types import COMPOSITE
from flowkb.kb.errors import listing
from flowkb.kb.findings import Finding
from flowkb.kb.sources.describe import Describer
from flowkb.kb.sources.document import Document
from flowkb.kb.sparql.graph import Resource, select
from flowkb.kb.vocabulary import FK, OWL
from flowkb.reasoner.closure import could_match
from flowkb.reasoner.proofs.drafts import DraftProver
from flowkb.reasoner.proofs.triples import matches
from flowkb.reasoner.rule import Rule, packaged_rules, pattern

#: How many empty types get a proof in one build. The others are only named.
_MOST_PROOFS = 20
#: How many empty classes one proof goes back through.
_MOST_CAUSES = 5
_PARTS_OF_RESTRICTION = {OWL + name for name in ("onProperty", "someValuesFrom", "allValuesFrom", "onClass")}
_NOTHING = NamedNode(OWL + "Nothing")


class Emptiness(NamedTuple):
    """Why a class is empty."""

    rule: Rule
    #: For a rule of `empty-types-onward/`, the empty class that it starts from.
    cause: Resource | None = None


def empty_classes(graph: Store) -> dict[Resource, Emptiness]:
    """Each empty class of a reasoned graph, with or without a name."""
    found: dict[Resource, Emptiness] = {}
    for rule in packaged_rules("empty-types"):
        if could_match(graph, rule):
            for (node,) in select(graph, f"SELECT DISTINCT ?t {{ {pattern(rule)} }}"):
                found.setdefault(node, Emptiness(rule))

    onward = [rule for rule in packaged_rules("empty-types-onward") if could_match(graph, rule)]
    waiting = deque([_NOTHING, *sorted(found, key=str)])
    while waiting:
        cause = waiting.popleft()
        for rule in onward:
            query = f"SELECT DISTINCT ?t ?empty {{ {pattern(rule, bound=['?empty'])} }}"
            for node, _ in select(graph, query, substitutions={Variable("empty"): cause}):
                if node not in found:
                    found[node] = Emptiness(rule, cause)
                    waiting.append(node)
    return found


def empty_types(classes: Iterable[Resource]) -> frozenset[str]:
    """The IRIs of those empty classes that are named types."""
    iris = (node.value for node in classes if isinstance(node, NamedNode))
    return frozenset(iri for iri in iris if not iri.startswith((COMPOSITE, OWL)))


def empty_types_of(pe: PE, empty: Collection[str]) -> list[str]:
    """The empty types that the PE's parameters name."""
    parameters = list(pe.inputs)
    for port in pe.ports:
        parameters += port.parameters
    named: set[str] = set()
    for parameter in parameters:
        for alternative in parameter.alternatives:
            named.update(member for member in alternative if isinstance(member, str) and member in empty)
    return sorted(named)


@dataclass(frozen=True)
class EmptyTypeWarnings:
    graph: Store
    #: The result of `empty_classes`.
    empty: dict[Resource, Emptiness]
    catalogue: Catalogue
    prover: DraftProver
    describer: Describer

    def for_change(self, changed: Sequence[Document]) -> Iterator[Finding]:
        """A warning for each empty type that these files describe, use in a PE, or help to make empty."""
        if not self.catalogue.empty_types:
            return
        names = {document.source.name for document in changed}
        shown = {document.source.shown for document in changed}
        used: set[str] = set()
        for document in changed:
            for iri in document.pes & self.catalogue.pes.keys():
                used.update(empty_types_of(self.catalogue.pes[iri], self.catalogue.empty_types))

        candidates = [iri for iri in self.catalogue.empty_types if iri in used or self._is_near(iri, changed)]
        # Those that matter to the user come first, and then the most general, which are the causes of the rest.
        candidates.sort(
            key=lambda iri: (
                iri not in used,
                self._source_of(iri) not in names,
                len(self.catalogue.above.get(iri, ())),
                iri,
            )
        )
        for iri in candidates[:_MOST_PROOFS]:
            node = NamedNode(iri)
            proof, files = self._proof(node)
            file, line = self.describer.place(node)
            if file not in shown:
                file, line = _place_in_change(iri, changed, files, iri in used)
            if file:
                statement = f"{self.describer.term(node)} can have no members, so no plan goes through it."
                yield Finding("warning", f"{statement} {proof}", file, line, focus=str(node))

        others = [NamedNode(iri) for iri in candidates[_MOST_PROOFS:] if iri in used or self._source_of(iri) in names]
        if others:
            message = f"these can have no members either: {listing(map(self.describer.term, others))}."
            file, _ = self.describer.place(others[0])
            yield Finding("warning", message, file if file in shown else min(shown))

    def _causes(self, node: Resource) -> list[Resource]:
        """The class, the one whose being empty makes it so, and so on."""
        causes = [node]
        while (cause := self.empty[causes[-1]].cause) and cause != _NOTHING:
            causes.append(cause)
        return causes

    def _proof(self, node: Resource) -> tuple[str, set[str]]:
        """Why the class is empty, and the files that this rests on."""
        lines = []
        all_files: set[str] = set()
        for empty in self._causes(node)[:_MOST_CAUSES]:
            rule, cause = self.empty[empty]
            binding = {"?t": empty, "?empty": cause} if cause else {"?t": empty}
            facts = self.prover.easiest(matches(self.graph, rule, binding))
            proofs, files = self.prover.explain(fact for fact in facts if not _is_trivial(fact))
            opening = "" if empty == node else f"  {self.describer.term(empty)} can have none. "
            lines += [opening + rule.sentence, proofs]
            all_files |= files
        return "\n".join(filter(None, lines)), all_files

    def _source_of(self, iri: str) -> str:
        term = self.catalogue.terms.get(iri)
        return term.source if term else ""

    def _is_near(self, iri: str, changed: Sequence[Document]) -> bool:
        """Whether a file names the type, a cause of it or an ancestor. If none does, a proof is not worth its time."""
        for cause in self._causes(NamedNode(iri)):
            for ancestor in self.catalogue.above.get(cause.value, ()):
                if any(f"<{ancestor}>".encode() in document.triples for document in changed):
                    return True
        return False


def _is_trivial(fact: Triple) -> bool:
    """Whether the fact says only that a type is itself, or repeats a part of a restriction that is spelt out."""
    if isinstance(fact.subject, BlankNode) and fact.predicate.value in _PARTS_OF_RESTRICTION:
        return True
    return fact.predicate.value == FK + "subtypeOf" and fact.subject == fact.object


def _place_in_change(
    iri: str, changed: Sequence[Document], proof_files: set[str], is_used: bool
) -> tuple[str | None, int | None]:
    """For a type of another file, the changed file that takes part in its proof or uses it, if there is one."""
    for document in changed:
        if document.source.shown in proof_files or (is_used and f"<{iri}>".encode() in document.triples):
            return document.source.shown, document.line_of(iri)
    return None, None
