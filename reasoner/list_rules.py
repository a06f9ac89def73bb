"""The OWL rules whose premises run along a list.

Each is a family of Horn clauses, one for each length of list. Only the lengths that a graph uses are made.
"""

from collections.abc import Callable, Iterator

from pyoxigraph import Store

from flowkb.kb.sparql.graph import select
from flowkb.reasoner.rule import Rule, atom, passing_over_fields


def list_rules(graph: Store) -> Iterator[Rule]:
    for predicate, families in _FAMILIES.items():
        query = f"""SELECT DISTINCT (COUNT(DISTINCT ?cell) AS ?length)
                    {{ [] {predicate} ?list . ?list rdf:rest* ?cell . ?cell rdf:first [] }} GROUP BY ?list"""
        for length in sorted(int(row[0].value) for row in select(graph, query)):
            places = range(1, length + 1)
            cells = [f"?owner {predicate} ?cell1"]
            for n in places:
                following = f"?cell{n + 1}" if n < length else "rdf:nil"
                cells += [f"?cell{n} rdf:first ?item{n}", f"?cell{n} rdf:rest {following}"]
            yield from (passing_over_fields(family(places, cells)) for family in families if length)


def _rule(name: str, places: range, sentence: str, head: str, body: list[str], *conditions: str) -> Rule:
    return Rule(f"{name}/{len(places)}", sentence, atom(head), tuple(map(atom, body)), conditions)


def _intersection(places: range, cells: list[str]) -> Rule:
    sentence = "A member of every class of an intersection is a member of it."
    return _rule("cls-int1", places, sentence, "?x a ?owner", [*cells, *(f"?x a ?item{n}" for n in places)])


def _below_intersection(places: range, cells: list[str]) -> Rule:
    sentence = "A subtype of every class of an intersection is a subtype of it."
    body = [*cells, *(f"?t fk:subtypeOf ?item{n}" for n in places)]
    return _rule("all-members", places, sentence, "?t fk:subtypeOf ?owner", body)


def _chain(places: range, cells: list[str]) -> Rule:
    body = [*cells, *(f"?x{n - 1} ?item{n} ?x{n}" for n in places)]
    return _rule("prp-spo2", places, "A chain of properties implies one.", f"?x0 ?owner ?x{len(places)}", body)


def _key(places: range, cells: list[str]) -> Rule:
    values = (f"{member} ?item{n} ?value{n}" for member in ("?x", "?y") for n in places)
    body = [*cells, "?x a ?owner", *values, "?y a ?owner"]
    sentence = "Members of a class that agree on its key are the same."
    return _rule("prp-key", places, sentence, "?x owl:sameAs ?y", body, "FILTER (!sameTerm(?x, ?y))")


_FAMILIES: dict[str, tuple[Callable[[range, list[str]], Rule], ...]] = {
    "owl:intersectionOf": (_intersection, _below_intersection),
    "owl:propertyChainAxiom": (_chain,),
    "owl:hasKey": (_key,),
}
