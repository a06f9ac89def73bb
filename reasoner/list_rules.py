"""The OWL rules whose premises run along a list.

Each is a family of Horn clauses, one for each length of list. Only the lengths that a graph uses are made.
In all of them, `?owner` has the list, and `?item1`, `?item2` and so on are its items. For an intersection of two:

    ?owner owl:intersectionOf (?item1 ?item2) . ?x a ?item1 . ?x a ?item2   gives   ?x a ?owner
"""

from collections.abc import Callable, Iterator

from pyoxigraph import Store

from flowkb.kb.sparql.graph import select
from flowkb.reasoner.rule import Rule, ignoring_field_types, parse_atom


def list_rules(graph: Store) -> Iterator[Rule]:
    """The rules for the lists that the graph has."""
    for predicate, families in _FAMILIES.items():
        for length in _list_lengths(graph, predicate):
            list_atoms = _list_atoms(predicate, length)
            for family in families:
                yield ignoring_field_types(family(length, list_atoms))


def _list_lengths(graph: Store, predicate: str) -> list[int]:
    """The lengths of the lists that are values of the predicate, except the empty one."""
    query = f"""SELECT DISTINCT (COUNT(DISTINCT ?cell) AS ?length)
                {{ [] {predicate} ?list . ?list rdf:rest* ?cell . ?cell rdf:first [] }} GROUP BY ?list"""
    lengths = {int(length.value) for (length,) in select(graph, query)}
    return sorted(lengths - {0})


def _list_atoms(predicate: str, length: int) -> list[str]:
    """The atoms that match a list of exactly this length, and bind its owner and items."""
    atoms = [f"?owner {predicate} ?cell1"]
    for n in range(1, length + 1):
        following = f"?cell{n + 1}" if n < length else "rdf:nil"
        atoms.append(f"?cell{n} rdf:first ?item{n}")
        atoms.append(f"?cell{n} rdf:rest {following}")
    return atoms


def _for_each_item(template: str, length: int) -> list[str]:
    """An atom for each item of a list. In the template, `{n}` is the item's number and `{previous}` is one less."""
    return [template.format(n=n, previous=n - 1) for n in range(1, length + 1)]


def _rule(name: str, sentence: str, head: str, body: list[str], conditions: tuple[str, ...] = ()) -> Rule:
    return Rule(name, sentence, parse_atom(head), tuple(map(parse_atom, body)), conditions)


def _member_of_intersection(length: int, list_atoms: list[str]) -> Rule:
    return _rule(
        f"cls-int1/{length}",
        "A member of every class of an intersection is a member of it.",
        head="?x a ?owner",
        body=list_atoms + _for_each_item("?x a ?item{n}", length),
    )


def _subtype_of_intersection(length: int, list_atoms: list[str]) -> Rule:
    return _rule(
        f"all-members/{length}",
        "A subtype of every class of an intersection is a subtype of it.",
        head="?t fk:subtypeOf ?owner",
        body=list_atoms + _for_each_item("?t fk:subtypeOf ?item{n}", length),
    )


def _property_chain(length: int, list_atoms: list[str]) -> Rule:
    return _rule(
        f"prp-spo2/{length}",
        "A property chain implies the property that it defines.",
        head=f"?x0 ?owner ?x{length}",
        body=list_atoms + _for_each_item("?x{previous} ?item{n} ?x{n}", length),
    )


def _same_key(length: int, list_atoms: list[str]) -> Rule:
    return _rule(
        f"prp-key/{length}",
        "Members of a class that have the same values for its key are the same.",
        head="?x owl:sameAs ?y",
        body=[
            *list_atoms,
            "?x a ?owner",
            *_for_each_item("?x ?item{n} ?value{n}", length),
            *_for_each_item("?y ?item{n} ?value{n}", length),
            "?y a ?owner",
        ],
        conditions=("FILTER (!sameTerm(?x, ?y))",),
    )


#: For each predicate whose value is a list, the functions that make a rule for one length.
_FAMILIES: dict[str, tuple[Callable[[int, list[str]], Rule], ...]] = {
    "owl:intersectionOf": (_member_of_intersection, _subtype_of_intersection),
    "owl:propertyChainAxiom": (_property_chain,),
    "owl:hasKey": (_same_key,),
}
