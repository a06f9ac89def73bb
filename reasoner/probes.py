"""Subtypes that show only through an individual.

A type is below another if any individual of the one would be inferred to be of the other. The
subsumption rules see most of that from the classes alone. But owl:hasValue gives an individual a
property, from which a domain, a chain or another restriction may give it further classes. So for a
class under such a restriction, an individual is supposed, reasoned about, and taken away again.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from pyoxigraph import NamedNode

from flowkb.kb.sparql.graph import Resource, objects, select
from flowkb.kb.vocabulary import FK, OWL, RDF
from flowkb.reasoner.closure import Closure
from flowkb.reasoner.rule import Rule

INDIVIDUAL = NamedNode("urn:flowkb:ns#anyIndividual")

# Superclasses that do nothing but lead to further superclasses cannot affect the outcome.
_ACTIVE_SUPERCLASSES = """
    SELECT DISTINCT ?t ?above {
        { SELECT DISTINCT ?t { ?restriction owl:hasValue [] . ?t fk:subtypeOf ?restriction } }
        LATERAL { ?t fk:subtypeOf ?above }
        FILTER (EXISTS { ?above owl:onProperty|owl:hasKey [] }
                || EXISTS { [] rdf:first|owl:someValuesFrom|owl:onClass ?above })
    }"""


def probe(closure: Closure, rules: Sequence[Rule]) -> bytes:
    """The fk:subtypeOf triples that hold through owl:hasValue."""
    active: dict[Resource, set[Resource]] = defaultdict(set)
    for lower, above in select(closure.graph, _ACTIVE_SUPERCLASSES):
        active[lower].add(above)
    alike: dict[frozenset[Resource], list[Resource]] = defaultdict(list)
    for lower, classes in active.items():
        alike[frozenset(classes)].append(lower)
    lines: list[str] = []
    for signature, lowers in alike.items():
        with closure.supposing(membership(signature)):
            closure.run(rules)
            reached = [each for each in objects(closure.graph, INDIVIDUAL, RDF + "type") if each.value != OWL + "Thing"]
        lines += (f"{lower} <{FK}subtypeOf> {above} .\n" for lower in lowers for above in reached)
    return "".join(sorted(lines)).encode()


def membership(classes: Iterable[Resource]) -> bytes:
    return "".join(f"{INDIVIDUAL} <{RDF}type> {each} .\n" for each in classes).encode()
