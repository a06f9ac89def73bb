"""Why a triple holds: the rules, run backwards over the closure, down to what files state."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pyoxigraph import BlankNode, Literal, NamedNode, Quad, Store, Triple, Variable

from flowkb.kb.catalogue.types import COMPOSITE
from flowkb.kb.sources.describe import Describer
from flowkb.kb.sparql.graph import objects, select
from flowkb.kb.vocabulary import FK, MLV, RDF, XSD
from flowkb.reasoner.closure import could_match
from flowkb.reasoner.datatypes import FUNCTIONS
from flowkb.reasoner.rule import Atom, Rule, pattern

#: How many triples a search for one proof may look at.
MOST_TRIPLES = 3000

# Lists and the parts of composite types are spelt out where they are mentioned.
_STRUCTURE = {RDF + "first", RDF + "rest", FK + "generic", FK + "argument", FK + "member"}
_ARGUMENT = NamedNode(MLV + "genericParameter")
_WORDS = {RDF + "type": "a", FK + "subtypeOf": "is a"}


@dataclass(frozen=True)
class Proof:
    """A statement, why it holds, and the statements that it follows from."""

    statement: str
    reason: str = ""
    premises: tuple["Proof", ...] = ()

    def __str__(self) -> str:
        lines = [f"{self.statement}   [{self.reason}]" if self.reason else self.statement]
        lines += (f"  {line}" for premise in self.premises for line in str(premise).split("\n"))
        return "\n".join(lines)


class Inference(NamedTuple):
    reason: str
    premises: tuple[Triple, ...]


class Prover:
    """`origin` gives the file that states a triple, or None for one that is inferred."""

    def __init__(
        self,
        graph: Store,
        rules: Sequence[Rule],
        origin: Callable[[Triple], str | None],
        describer: Describer,
        other_inferences: Callable[[Triple], Iterable[Inference]] = lambda _: (),
    ) -> None:
        self._graph = graph
        self._rules = [rule for rule in rules if could_match(graph, rule)]
        self._origin = origin
        self._describer = describer
        self._other_inferences = other_inferences

    def statement(self, triple: Triple) -> str:
        verb = _WORDS.get(triple.predicate.value) or self._describer.term(triple.predicate)
        return f"{self._describer.term(triple.subject)} {verb} {self._describer.term(triple.object)}"

    def prove(self, goal: Triple) -> Proof | None:
        """A shallowest proof. The search widens level by level, so no proof rests on itself."""
        proven: dict[Triple, Proof] = {}
        open_goals: dict[Triple, list[Inference]] = {}
        level = [goal]
        while level and goal not in proven and len(open_goals) < MOST_TRIPLES:
            for triple in level:
                if origin := self._origin(triple):
                    proven[triple] = Proof(self.statement(triple), origin)
                else:
                    open_goals[triple] = [*self._inferences(triple), *self._other_inferences(triple)]
            self._close(open_goals, proven)
            wanted = (p for triple in level for each in open_goals.get(triple, ()) for p in each.premises)
            level = [triple for triple in dict.fromkeys(wanted) if triple not in proven and triple not in open_goals]
        return proven.get(goal)

    def explain(self, triple: Triple) -> Proof:
        """A proof, or the bare statement where none is found within the limit."""
        return self.prove(triple) or Proof(self.statement(triple), "inferred")

    def _close(self, open_goals: dict[Triple, list[Inference]], proven: dict[Triple, Proof]) -> None:
        while True:
            ready = {
                triple: min(usable, key=lambda each: (len(each.premises), each.reason, str(each.premises)))
                for triple, inferences in open_goals.items()
                if triple not in proven
                if (usable := [each for each in inferences if all(p in proven for p in each.premises)])
            }
            if not ready:
                return
            for triple, inference in ready.items():
                premises = tuple(proven[premise] for premise in inference.premises)
                proven[triple] = Proof(self.statement(triple), inference.reason, premises)

    def _inferences(self, triple: Triple) -> Iterator[Inference]:
        ends = (triple.subject, triple.object)
        for node, other in (ends, ends[::-1]):
            # The link between a node that applies a generic type and that application's one name.
            if isinstance(node, NamedNode | BlankNode) and str(other).startswith(f"<{COMPOSITE}"):
                for argument in objects(self._graph, node, _ARGUMENT.value):
                    if holds(self._graph, Triple(other, NamedNode(FK + "argument"), argument)):  # type: ignore[arg-type]
                        yield Inference("it applies that generic type", (Triple(node, _ARGUMENT, argument),))
        for rule in self._rules:
            binding = _unify(rule.head, triple) if rule.head else None
            if binding is not None:
                reason = rule.sentence[0].lower() + rule.sentence[1:].rstrip(".")
                yield from (Inference(reason, premises) for premises in matches(self._graph, rule, binding))


def matches(graph: Store, rule: Rule, binding: dict[str, Any], limit: int = 200) -> Iterator[tuple[Triple, ...]]:
    """The premises of each way in which the rule's body holds, with these values for its variables."""
    given = {name: term for name, term in binding.items() if any(name in each for each in rule.body)}
    for solution in select(
        graph,
        f"SELECT * {{ {pattern(rule, bound=given)} }} LIMIT {limit}",
        substitutions={Variable(name[1:]): term for name, term in given.items()},
        custom_functions=FUNCTIONS,
    ):
        if all(solution[name[1:]] == term for name, term in binding.items()):
            atoms = (each for each in rule.body if not each.is_path and each.predicate[1:-1] not in _STRUCTURE)
            triples = (Triple(*(_term(part, solution) for part in each)) for each in atoms)
            yield tuple(dict.fromkeys(t for t in triples if t.object != NamedNode(FK + "CompositeType")))


def holds(graph: Store, triple: Triple) -> bool:
    return Quad(*triple) in graph


def _term(part: str, solution: Any) -> Any:
    if part.startswith("?"):
        return solution[part[1:]]
    return NamedNode(part[1:-1]) if part.startswith("<") else Literal(part, datatype=NamedNode(XSD + "integer"))


def _unify(head: Atom, triple: Triple) -> dict[str, NamedNode | BlankNode | Literal] | None:
    binding: dict[str, Any] = {}
    for part, term in zip(head, triple, strict=True):
        if (binding.setdefault(part, term) if part.startswith("?") else _term(part, None)) != term:
            return None
    return binding
