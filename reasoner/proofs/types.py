"""The proof that one type is below another, or what stands in the way.

The proof follows the form of the two types, as `Subsumption.is_subtype` does: intersections are taken apart, then
generic types, until named types are left. Between two of those it is a chain of what files state.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import networkx
from pyoxigraph import DefaultGraph, NamedNode, Store, Triple

from flowkb.kb.catalogue.model import Catalogue
from flowkb.kb.catalogue.names import Names
from flowkb.kb.catalogue.types import Applied, Member, Type
from flowkb.kb.errors import listing, with_article
from flowkb.kb.sources.describe import Describer
from flowkb.kb.sparql.graph import objects
from flowkb.kb.vocabulary import FK, MLV, OWL, RDF, RDFS
from flowkb.reasoner.closure import Closure
from flowkb.reasoner.inference import type_rules
from flowkb.reasoner.probes import INDIVIDUAL, membership
from flowkb.reasoner.proofs.triples import Proof, Prover, holds
from flowkb.reasoner.subsumption import Subsumption

_SUBTYPE = NamedNode(FK + "subtypeOf")
#: The predicates by which a file puts one named type below another, and those by which it does so both ways.
_UPWARDS = (NamedNode(MLV + "parent"), NamedNode(RDFS + "subClassOf"))
_BOTH_WAYS = (NamedNode(OWL + "equivalentClass"), NamedNode(OWL + "sameAs"))


class TypeProver:
    """The proofs and refutations of subsumptions in one store."""

    def __init__(
        self,
        graph: Store,
        catalogue: Catalogue,
        names: Names,
        prover: Prover,
        origin: Callable[[Triple], str | None],
    ) -> None:
        self._graph = graph
        self._catalogue = catalogue
        self._names = names
        self._subsumption = Subsumption(catalogue)
        self._prover = prover
        self._origin = origin

    def prove(self, lower: Type, upper: Type) -> Proof:
        """The proof of a subsumption that holds."""
        claim = self._is_a(lower, upper)
        if not upper:
            return Proof(f"anything is accepted, so {self._names.type_name(lower)} is")
        if lower == upper:
            return Proof(claim, "every type is a subtype of itself")
        if len(upper) > 1:
            return Proof(claim, "it is each member", tuple(self.prove(lower, (member,)) for member in upper))

        (wanted,) = upper
        sufficient = self._member_below(lower, wanted)
        proof = None
        if sufficient is not None:
            if len(lower) > 1:
                return Proof(claim, "one of its members is", (self.prove((sufficient,), upper),))
            proof = self._between_members(claim, sufficient, wanted)
        return proof or self._by_definition(claim, lower, wanted) or Proof(claim, "inferred")

    def refute(self, lower: Type, upper: Type) -> Proof:
        """Why a subsumption does not hold."""
        claim = f"{self._names.type_name(lower)} is not a {self._names.type_name(upper)}"
        wanted = next(member for member in upper if not self._subsumption.is_subtype(lower, (member,)))
        if len(upper) > 1:
            return Proof(claim, "it would have to be each member", (self.refute(lower, (wanted,)),))
        if isinstance(wanted, Applied):
            for applied in self._subsumption.ancestry(lower).applications:
                if self._is_below(applied.generic, wanted.generic):
                    return Proof(claim, "its argument does not fit", (self.refute(applied.argument, wanted.argument),))
        remarks = tuple(map(Proof, self._how_they_relate(lower, upper)))
        return Proof(claim, "nothing that is registered implies it", remarks)

    def _how_they_relate(self, lower: Type, upper: Type) -> list[str]:
        """What the first type is, since it is not below the second, and where the two meet."""
        lower_name = self._names.type_name(lower)
        known_ancestors = self._subsumption.ancestry(lower).names & self._catalogue.terms.keys()
        ancestors = sorted(known_ancestors - set(lower), key=self._most_specific_first)
        if ancestors:
            remarks = [f"{lower_name} is only a {listing(map(self._names.short, ancestors))}"]
        else:
            remarks = [f"{lower_name} has no parent"]

        shared = [ancestor for ancestor in ancestors if self._subsumption.is_subtype(upper, (ancestor,))]
        if self._subsumption.is_subtype(upper, lower):
            remarks.append(f"it is the other way round: {self._is_a(upper, lower)}")
        elif shared:
            remarks.append(f"the nearest type above both is {self._names.short(shared[0])}")
        return remarks

    def _is_a(self, lower: Type, upper: Type) -> str:
        return f"{self._names.type_name(lower)} is {with_article(self._names.type_name(upper))}"

    def _is_below(self, lower: Member, upper: Member) -> bool:
        return self._subsumption.is_subtype((lower,), (upper,))

    def _member_below(self, members: Iterable[Member], upper: Member) -> Member | None:
        """The first of the members that is below the other by itself."""
        return next((member for member in members if self._is_below(member, upper)), None)

    def _most_specific_first(self, iri: str) -> tuple[int, str]:
        return -len(self._catalogue.above[iri]), iri

    def _unless_same(self, lower: Type, upper: Type) -> tuple[Proof, ...]:
        """The proof as a premise, or none if the two types are one."""
        return () if lower == upper else (self.prove(lower, upper),)

    def _by_definition(self, claim: str, lower: Type, upper: Member) -> Proof | None:
        """The proof through a type that is defined as an intersection or an alias, if there is one."""
        for definition, defined_names in self._catalogue.definitions:
            if not self._member_below(defined_names, upper) or not self._subsumption.is_subtype(lower, definition):
                continue
            premises = []
            for member in definition:
                # Only members that hold by themselves are proven, so that two definitions cannot go round.
                if len(definition) > 1 and self._member_below(lower, member) is not None:
                    premises.append(self.prove(lower, (member,)))
            meaning = f"whatever is {with_article(self._is_a(definition, (upper,)))}"
            premises.append(Proof(meaning, "defined with owl:equivalentClass"))
            return Proof(claim, "by a definition", tuple(premises))
        return None

    def _between_members(self, claim: str, lower: Member, upper: Member) -> Proof | None:
        """The proof for two types of one member each, or None if it takes a definition."""
        if isinstance(lower, str):
            if isinstance(upper, str):
                return self._between_named(claim, lower, upper)
            return self._named_below_generic(claim, lower, upper)

        generic, argument = lower
        if isinstance(upper, str):
            if not self._is_below(generic, upper):
                return None
            premises = self._unless_same((generic,), (upper,))
            return Proof(claim, "a generic type with an argument is that generic type", premises)

        upper_generic, upper_argument = upper
        if not self._is_below(generic, upper_generic) or not self._subsumption.is_subtype(argument, upper_argument):
            return None
        premises = self._unless_same((generic,), (upper_generic,)) + self._unless_same(argument, upper_argument)
        return Proof(claim, "a generic type is a subtype if its argument is a subtype", premises)

    def _named_below_generic(self, claim: str, lower: str, upper: Member) -> Proof | None:
        """The proof in three links: up to the type that declares a generic parent, to that parent, and on up."""
        applications = self._catalogue.applications
        fitting = [applied for applied in applications.get(lower, ()) if self._is_below(applied, upper)]
        if not fitting:
            return None
        parent = max(fitting, key=lambda applied: sum(self._is_below(applied, other) for other in fitting))

        # Every type below the one that declares the parent has it too, so the declaring one is the most general.
        inheriting = []
        for name in self._catalogue.above[lower]:
            if ":" in name and parent in applications.get(name, ()) and not self._is_below(parent, name):
                inheriting.append(name)
        declaring = max(inheriting, key=self._most_specific_first, default=lower)

        declared = Proof(self._is_a((declaring,), (parent,)), "declared with mlv:genericParameter")
        before = self._unless_same((lower,), (declaring,))
        after = self._unless_same((parent,), (upper,))
        if not before and not after:
            return declared
        return Proof(claim, "", (*before, declared, *after))

    def _between_named(self, claim: str, lower: str, upper: str) -> Proof:
        """The shortest chain of types from one to the other, using what files state wherever it can."""
        hierarchy = self._hierarchy_between(lower, upper)
        links = []
        for one, other in pairwise(networkx.shortest_path(hierarchy, lower, upper, weight="weight")):
            stated = hierarchy.edges[one, other].get("stated")
            triple = stated or Triple(NamedNode(one), _SUBTYPE, NamedNode(other))
            links.append(self._prover.prove(triple) or self._through_an_individual(triple))
        reason = "a subtype of a subtype is a subtype" if len(links) > 1 else ""
        return Proof(claim, reason, tuple(links))

    def _hierarchy_between(self, lower: str, upper: str) -> "networkx.DiGraph[str]":
        """The named types between these two, with an edge upwards for each subsumption. A stated one is cheap."""
        above = self._catalogue.above
        # A name with no colon is a blank node's.
        between = {name for name in above[lower] if ":" in name and upper in above.get(name, ())}
        hierarchy: networkx.DiGraph[str] = networkx.DiGraph()
        for name in sorted(between):
            for higher in above[name]:
                if higher in between and higher != name:
                    # An inferred link costs by the square of the types that it skips, so the closest are chosen.
                    distance = 1 + len(above[name]) - len(above[higher])
                    hierarchy.add_edge(name, higher, weight=100 * distance**2)
            for higher, triple in self._stated_links(name, between):
                hierarchy.add_edge(name, higher, weight=1, stated=triple)
                if triple.predicate in _BOTH_WAYS:
                    hierarchy.add_edge(higher, name, weight=1, stated=triple)
        return hierarchy

    def _stated_links(self, name: str, candidates: set[str]) -> Iterator[tuple[str, Triple]]:
        """Each candidate that a file puts above the type, with the triple that does."""
        for predicate in (*_UPWARDS, *_BOTH_WAYS):
            for higher in objects(self._graph, NamedNode(name), predicate.value):
                if higher.value in candidates:
                    triple = Triple(NamedNode(name), predicate, NamedNode(higher.value))
                    if self._origin(triple):
                        yield higher.value, triple

    def _through_an_individual(self, subsumption: Triple) -> Proof:
        """The proof of a subtype that `probes` found: an individual is supposed again, in a copy of the graph."""
        assert isinstance(subsumption.subject, NamedNode)
        graph = Store()
        graph.bulk_extend(self._graph.quads_for_pattern(None, None, None, DefaultGraph()))
        closure = Closure(graph)
        closure.add(membership([subsumption.subject]))
        closure.run(type_rules(graph))

        statement = self._prover.statement(subsumption)
        supposed = Triple(INDIVIDUAL, NamedNode(RDF + "type"), subsumption.subject)
        goal = Triple(INDIVIDUAL, NamedNode(RDF + "type"), subsumption.object)
        if not holds(graph, goal):
            return Proof(statement, "inferred")

        def origin(triple: Triple) -> str | None:
            return "supposed" if triple == supposed else self._origin(triple)

        prover = Prover(graph, type_rules(graph), origin, Describer(graph, self._catalogue.prefixes))
        return Proof(
            statement, "any individual of the first type is inferred to be of the second", (prover.explain(goal),)
        )
