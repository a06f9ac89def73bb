"""Forward chaining inside Oxigraph."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, cast

from pyoxigraph import DefaultGraph, NamedNode, QueryTriples, RdfFormat, Store

from flowkb.kb.sources.triples import as_bytes, predicates, quads
from flowkb.kb.vocabulary import PREFIXES
from flowkb.reasoner.datatypes import FUNCTIONS
from flowkb.reasoner.rule import Atom, Rule, pattern
from flowkb.reasoner.transitivity import is_transitivity, transitive_consequences

# Past this many unseen triples, one pass over the whole graph is quicker than copying them apart.
_MOST_RECENT = 5000
# So it is past this many patterns that read them, as in the rule for a long list.
_MOST_TOUCHED = 12


class _Batch(NamedTuple):
    triples: bytes
    size: int
    #: In angle brackets, as atoms have them.
    predicates: frozenset[str]


class Closure:
    """A graph that grows by rules.

    Evaluation is semi-naive. New triples are kept in batches, each rule remembers how many batches
    it has seen, and it runs again only on later ones that have a predicate which it reads.
    """

    def __init__(self, graph: Store, is_closed: bool = False) -> None:
        """`is_closed` says that the rules have already been run on all that the graph has."""
        self.graph = graph
        self._is_closed = is_closed
        self._batches: list[_Batch] = []
        self._seen: dict[str, int] = {}
        self._copied: set[int] = set()

    def inferred_after(self, changes: int) -> bytes:
        """What was added since `changes` had this value."""
        return b"".join(batch.triples for batch in self._batches[changes:])

    @property
    def changes(self) -> int:
        """Goes up whenever the graph grows."""
        return len(self._batches)

    def add(self, triples: bytes) -> int:
        """Add inferred triples, and say how many were new."""
        fresh = dict.fromkeys(quad.triple for quad in quads(triples) if quad not in self.graph)
        self._record(as_bytes(fresh))
        return len(fresh)

    def run(self, rules: Sequence[Rule]) -> None:
        """Apply the rules until none adds anything."""
        before = -1
        while before != self.changes:
            before = self.changes
            for rule in rules:
                while self._seen.get(rule.name) != self.changes:
                    self._record(self._apply(rule))

    def _consequences(self, rule: Rule, bodies: Iterable[str], recent: Sequence[int] = ()) -> bytes:
        """The rule's conclusions that the graph lacks."""
        assert rule.head
        union = " UNION ".join(f"{{ {body} }}" for body in bodies)
        distinct = f"SELECT DISTINCT {' '.join(sorted(rule.head.variables))} {{ {union} }}"
        result = self.graph.query(
            f"CONSTRUCT {{ {rule.head} }} {{ {{ {distinct} }} FILTER NOT EXISTS {{ {rule.head} }} }}",
            prefixes=PREFIXES,
            named_graphs=[self._batch_graph(number) for number in recent],
            custom_functions=FUNCTIONS,  # type: ignore[arg-type]
        )
        return cast(QueryTriples, result).serialize(format=RdfFormat.N_TRIPLES) or b""

    @contextmanager
    def supposing(self, triples: bytes) -> Iterator[None]:
        """The triples, and all that is inferred meanwhile, are taken away again at the end."""
        mark, seen = self.changes, dict(self._seen)
        self.add(triples)
        try:
            yield
        finally:
            for batch in self._batches[mark:]:
                for quad in quads(batch.triples):
                    self.graph.remove(quad)
            del self._batches[mark:]
            self._seen = seen
            self.drop_copies()

    def drop_copies(self) -> None:
        """Leave the store with no named graph of the closure's own."""
        while self._copied:
            self.graph.remove_graph(_graph_of(self._copied.pop()))

    def _apply(self, rule: Rule) -> bytes:
        seen = self._seen.get(rule.name, 0 if self._is_closed else None)
        self._seen[rule.name] = self.changes
        if seen is None:
            return self._whole_pass(rule) if could_match(self.graph, rule) else b""
        unseen = {number: self._batches[number] for number in range(seen, self.changes)}
        touched = [each for each in rule.body if any(_reads(each, batch) for batch in unseen.values())]
        if not touched or not could_match(self.graph, rule):
            return b""
        recent = [number for number, batch in unseen.items() if any(_reads(each, batch) for each in touched)]
        if len(touched) > _MOST_TOUCHED or sum(unseen[number].size for number in recent) > _MOST_RECENT:
            return self._whole_pass(rule)
        return self._consequences(rule, [pattern(rule, each) for each in touched], recent=recent)

    def _whole_pass(self, rule: Rule) -> bytes:
        if not is_transitivity(rule):
            return self._consequences(rule, [pattern(rule)])
        found = transitive_consequences(self.graph, rule)
        if len(rule.body) == 2:
            # Nothing further follows by this rule from the batch that is about to be recorded.
            self._seen[rule.name] += bool(found)
        return found

    def _record(self, triples: bytes) -> None:
        if triples:
            size = triples.count(b"\n")
            (self.graph.bulk_extend if size > _MOST_RECENT else self.graph.extend)(quads(triples))
            bracketed = frozenset(f"<{iri}>" for iri in predicates(triples))
            self._batches.append(_Batch(triples, size, bracketed))

    def _batch_graph(self, number: int) -> NamedNode:
        if number not in self._copied:
            self._copied.add(number)
            self.graph.extend(quads(self._batches[number].triples, _graph_of(number).value))
        return _graph_of(number)


def could_match(graph: Store, rule: Rule) -> bool:
    """False if the graph has nothing for one of the rule's fixed predicates, as it has not for most rules."""

    def occurs(each: Atom) -> bool:
        value = NamedNode(each.object[1:-1]) if each.object.startswith("<") else None
        return (
            next(graph.quads_for_pattern(None, NamedNode(each.predicate[1:-1]), value, DefaultGraph()), None)
            is not None
        )

    return all(occurs(each) for each in rule.body if each.predicate.startswith("<"))


def _reads(each: Atom, batch: _Batch) -> bool:
    # A path runs along a list, which arrives together with the axiom that owns it.
    return each.predicate.startswith("?") or each.predicate in batch.predicates


def _graph_of(number: int) -> NamedNode:
    return NamedNode(f"urn:flowkb:batch:{number}")
