"""Refusing a document that would keep the reasoner busy for hours, before it starts."""

import re
from collections.abc import Iterator

from flowkb.kb.vocabulary import MLV, OWL, RDF, RDFS

#: How many things one may lie below, or be equivalent to. Reasoning takes time by the square of this, or more.
MOST_ANCESTORS = 500
#: How many things one may be `owl:sameAs`. Reasoning takes time by the cube of this.
MOST_SAME = 64
#: How many members an intersection, a key or a chain of properties may have. Each length is a rule of its own.
MOST_MEMBERS = 64

_UPWARDS = (MLV + "parent", RDFS + "subClassOf", RDFS + "subPropertyOf")
_BOTH_WAYS = (OWL + "sameAs", OWL + "equivalentClass", OWL + "equivalentProperty")
_LISTS = (OWL + "intersectionOf", OWL + "hasKey", OWL + "propertyChainAxiom")
_PREDICATES = (*_UPWARDS, *_BOTH_WAYS, *_LISTS, RDF + "first", RDF + "rest")
_ANY = "|".join(map(re.escape, _PREDICATES))
_LINK = re.compile(rf"\n(\S++) <({_ANY})> (\S++)".encode())


def excesses(triples: bytes) -> Iterator[tuple[str, str]]:
    """Each is an IRI near the fault, or none, and the rest of a sentence about it."""
    links: dict[str, list[tuple[bytes, bytes]]] = {predicate: [] for predicate in _PREDICATES}
    for subject, predicate, value in _LINK.findall(b"\n" + triples):
        links[predicate.decode()].append((subject, value))
    first, rest = dict(links[RDF + "first"]), dict(links[RDF + "rest"])
    upwards = [pair for predicate in (*_UPWARDS, *_BOTH_WAYS) for pair in links[predicate]]
    upwards += ((upper, lower) for predicate in _BOTH_WAYS for lower, upper in links[predicate])
    for predicate, (owner, cell) in ((each, pair) for each in _LISTS for pair in links[each]):
        members: dict[bytes, bytes] = {}
        while cell in first and cell not in members and len(members) <= MOST_MEMBERS:
            members[cell] = first[cell]
            cell = rest.get(cell, cell)
        if len(members) > MOST_MEMBERS:
            cause = f"is in an owl:{predicate.removeprefix(OWL)} of over {MOST_MEMBERS} members. Name parts of it."
            yield _named([owner, *members.values()]), cause
        upwards += ((owner, member) for member in members.values() if predicate == _LISTS[0])
    same = [*links[OWL + "sameAs"], *((other, one) for one, other in links[OWL + "sameAs"])]
    for iri in _reaching_more(same, MOST_SAME):
        yield iri, f"is the same as over {MOST_SAME} others. Give it fewer names."
    for iri in _reaching_more(upwards, MOST_ANCESTORS):
        yield iri, f"is below, or the same as, over {MOST_ANCESTORS} others. Flatten the hierarchy."


def _reaching_more(pairs: list[tuple[bytes, bytes]], most: int) -> Iterator[str]:
    above: dict[bytes, list[bytes]] = {}
    for lower, upper in pairs:
        above.setdefault(lower, []).append(upper)
    for lower in above:
        reached, seen = [lower], {lower}
        for each in reached:
            reached += (upper for upper in dict.fromkeys(above.get(each, ())) if upper not in seen)
            seen.update(above.get(each, ()))
            if len(reached) > most + 1:
                yield _named(reached)
                break


def _named(terms: list[bytes]) -> str:
    return next((term[1:-1].decode() for term in terms if term.startswith(b"<")), "")
