"""How any inferred triple came about, found by taking back a closure's batches, the latest first.

When a batch has been taken back, the graph is as it was just before that batch was added. So any way in which the
batch's rule matches there proves its triple, from triples that came earlier. That needs no search, cannot go in a
circle, and is right for a rule that asks what is absent, which may no longer match in the finished graph.

A *derivation* is a triple, a reason, and the derivations of its premises. It is *open* until its batch is reached.
One that has no reason in the end is of a triple that a file states.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from pyoxigraph import BlankNode, DefaultGraph, NamedNode, Store, Triple

from flowkb.kb.sources.triples import quads
from flowkb.kb.sparql.graph import objects
from flowkb.kb.vocabulary import FK, MLV, OWL, RDF, RDFS, XLM
from flowkb.reasoner.closure import Closure, Procedure
from flowkb.reasoner.inference import type_rules
from flowkb.reasoner.probes import INDIVIDUAL, membership
from flowkb.reasoner.proofs.rule_matches import RuleMatches
from flowkb.reasoner.proofs.triples import Inference, holds, inferences_by
from flowkb.reasoner.rule import Rule
from flowkb.reasoner.transitivity import is_transitivity
from flowkb.reasoner.user_rules import UserRule

_TYPE = NamedNode(RDF + "type")
_SUBTYPE = NamedNode(FK + "subtypeOf")
#: The predicates that tie a parameter or a class to a composite type, and those that lead on to the type's parts.
_TIES = {FK + "fieldType", FK + "openType", FK + "subtypeOf"}
_PARTS = {FK + "argument", FK + "member", FK + "bound"}
#: The predicates with which a file writes a type.
_TYPE_SYNTAX = (
    *(RDF + name for name in ("type", "first", "rest")),
    *(OWL + name for name in ("intersectionOf", "unionOf")),
    *(MLV + name for name in ("parent", "genericParameter")),
    RDFS + "subClassOf",
)


@dataclass(eq=False)
class Derivation:
    triple: Triple
    reason: str = ""
    premises: list["Derivation"] = field(default_factory=list)


def derive(closure: Closure, goal: Triple) -> Derivation:
    """The derivation of a triple that the closure has. The closure is used up."""
    rewind = _Rewind(closure, Derivation)
    derivation = rewind.derivation_of(goal)
    rewind.run()
    return derivation


class _Rewind:
    """The derivations within one closure. `earlier` gives that of a triple which it had from the start."""

    def __init__(self, closure: Closure, earlier: Callable[[Triple], Derivation]) -> None:
        self._closure = closure
        self._graph = closure.graph
        self._earlier = earlier
        self._batch_of: dict[Triple, int] = {}
        for number, triples in enumerate(closure.batches()):
            for quad in quads(triples):
                self._batch_of[quad.triple] = number
        self._derivations: dict[Triple, Derivation] = {}
        self._open: dict[int, list[Derivation]] = defaultdict(list)

    def derivation_of(self, triple: Triple) -> Derivation:
        if triple not in self._derivations:
            if triple in self._batch_of:
                self._derivations[triple] = Derivation(triple)
                self._open[self._batch_of[triple]].append(self._derivations[triple])
            else:
                self._derivations[triple] = self._earlier(triple)
        return self._derivations[triple]

    def run(self) -> None:
        """Take back batches until no derivation is open."""
        while self._open:
            triples, cause = self._closure.take_back()
            waiting = self._open.pop(self._closure.changes, [])
            if not waiting:
                continue
            batch = [quad.triple for quad in quads(triples)]
            if cause is Procedure.PROBE:
                for derivation in waiting:
                    self._through_an_individual(derivation)
                continue
            infer = self._inferrer(cause, batch)
            for derivation in waiting:
                derivation.reason, premises = infer(derivation.triple)
                derivation.premises = list(map(self.derivation_of, premises))

    def _inferrer(self, cause: object, batch: list[Triple]) -> Callable[[Triple], Inference]:
        """What gives the inference of each triple of a batch that has just been taken back."""
        if isinstance(cause, Rule):
            return lambda triple: self._by_rule(cause, triple)
        if isinstance(cause, UserRule):
            return RuleMatches(self._graph, cause, batch).inference
        if cause is Procedure.COMPOSITES:
            return lambda triple: self._by_naming(triple, batch)
        assert cause is Procedure.FLOWS
        return self._by_reading_a_flow

    def _by_rule(self, rule: Rule, triple: Triple) -> Inference:
        inferences = list(inferences_by(self._graph, rule, triple, with_composites=True))
        if inferences:
            return min(inferences, key=self._earliest_first)
        # A whole pass of a transitive rule follows chains of any length.
        assert is_transitivity(rule), (rule.name, triple)
        declarations = []
        for atom in rule.body[:-2]:
            declarations.append(Triple(triple.predicate, NamedNode(atom.predicate[1:-1]), NamedNode(atom.object[1:-1])))
        return Inference(rule.reason, (*declarations, *_shortest_chain(self._graph, triple)))

    def _earliest_first(self, inference: Inference) -> tuple[int, str]:
        """A sort key. Premises that came early have short proofs."""
        lateness = sum(self._batch_of.get(premise, -1) + 1 for premise in inference.premises)
        return lateness, str(inference.premises)

    def _by_naming(self, triple: Triple, batch: list[Triple]) -> Inference:
        """A triple about a composite type follows from the way in which some parameter or class writes that type."""
        wholes = [triple.subject]
        tie = triple if triple.predicate.value in _TIES else None
        for whole in wholes:
            for other in batch:
                if tie or other.object != whole:
                    continue
                if other.predicate.value in _TIES:
                    tie = other
                elif other.predicate.value in _PARTS and other.subject not in wholes:
                    wholes.append(other.subject)
        # The triple may be one that was named before, and so have no tie in this batch.
        written = list(self._type_syntax(tie.subject)) if tie else []
        if tie and not written:
            written = list(self._type_syntax(tie.object))
        return Inference("a type that is written with generic types, variables or several members", tuple(written))

    def _type_syntax(self, node: Any) -> Iterator[Triple]:
        """The triples that write the node's type: the stated ones, unless a rule gave them all."""
        nodes = [node]
        for subject in nodes:
            found = []
            for predicate in _TYPE_SYNTAX:
                for value in objects(self._graph, subject, predicate):
                    found.append(Triple(subject, NamedNode(predicate), value))
            stated = [triple for triple in found if triple not in self._batch_of]
            for triple in stated or found:
                if triple.predicate.value not in (RDF + "first", RDF + "rest"):
                    yield triple
                if isinstance(triple.object, BlankNode) and triple.object not in nodes:
                    nodes.append(triple.object)

    def _by_reading_a_flow(self, triple: Triple) -> Inference:
        """No rule gives these, so the premises only say which part of which flow was read."""
        assert isinstance(triple.subject, NamedNode)
        # The IRI of a part is its owner's, and two more segments.
        iri = triple.subject.value
        premises: list[Triple] = []
        while iri and not premises:
            for quad in self._graph.quads_for_pattern(NamedNode(iri), None, None, DefaultGraph()):
                if quad.triple not in self._batch_of and quad.predicate.value in (_TYPE.value, XLM + "name"):
                    premises.append(quad.triple)
            iri = "/".join(iri.split("/")[:-2])
        return Inference("read from the flow, with the dictionary", tuple(sorted(premises, key=str)))

    def _through_an_individual(self, derivation: Derivation) -> None:
        """Close the derivation of a subtype that `probes` found, by supposing an individual again."""
        lower, _, upper = derivation.triple
        supposed = Derivation(Triple(INDIVIDUAL, _TYPE, lower), "supposed")
        given = {supposed.triple: supposed}
        classes = {lower, *objects(self._graph, lower, _SUBTYPE.value)}

        def earlier(triple: Triple) -> Derivation:
            if triple.subject != INDIVIDUAL:
                return self.derivation_of(triple)
            if triple not in given:
                subtype = self.derivation_of(Triple(lower, _SUBTYPE, triple.object))
                given[triple] = Derivation(triple, "a member of a subtype is a member of the type", [supposed, subtype])
            return given[triple]

        outer = Closure(self._graph, is_closed=True)
        with outer.supposing(membership(sorted(classes, key=str))):
            inner = Closure(self._graph)
            inner.run(type_rules(self._graph))
            inner.drop_copies()
            rewind = _Rewind(inner, earlier)
            derivation.reason = "any individual of the first type is inferred to be of the second"
            derivation.premises = [rewind.derivation_of(Triple(INDIVIDUAL, _TYPE, upper))]
            rewind.run()
            while inner.changes:
                inner.take_back()


def _shortest_chain(graph: Store, triple: Triple) -> list[Triple]:
    """The fewest links that lead from the subject to the object. By hand, so that only what is reached is read."""
    start, predicate, end = triple
    chains: dict[Any, list[Triple]] = {start: []}
    waiting = deque([start])
    while True:
        node = waiting.popleft()
        last = Triple(node, predicate, end)
        if holds(graph, last):
            return [*chains[node], last]
        for following in objects(graph, node, predicate.value):
            if following not in chains:
                chains[following] = [*chains[node], Triple(node, predicate, following)]
                waiting.append(following)
