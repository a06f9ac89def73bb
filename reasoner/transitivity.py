"""A whole pass of a rule that says a property is transitive, as a graph search.

As a join, a chain of n links takes time by the cube of n. This takes time by the size of the result.
"""

from pyoxigraph import Store, Triple

from flowkb.kb.errors import InputError
from flowkb.kb.sparql.graph import select
from flowkb.reasoner.rule import Atom, Rule

#: For one property. A chain of 2,000 links has as many.
MOST_PAIRS = 2_000_000


def is_transitivity(rule: Rule) -> bool:
    """Whether `?a p ?b . ?b p ?c` gives `?a p ?c`, and all else that it asks is about p, or that a is not c."""
    if rule.head is None or len(rule.body) < 2:
        return False
    (*others, first, second), (start, predicate, end) = rule.body, rule.head
    middle = first.object
    return (
        (first, second) == (Atom(start, predicate, middle), Atom(middle, predicate, end))
        and all(each.startswith("?") for each in (start, middle, end))
        and all(each.variables == {predicate} for each in others)
        and rule.conditions in ((), (f"FILTER ({start} != {end})",))
    )


def transitive_consequences(graph: Store, rule: Rule) -> bytes:
    """All that the rule would add by itself, however often it ran."""
    assert rule.head
    predicates = [rule.head.predicate]
    if others := " ".join(map(str, rule.body[:-2])):
        predicates = [str(row[0]) for row in select(graph, f"SELECT {rule.head.predicate} {{ {others} }}")]
    lines: list[str] = []
    for predicate in (each for each in predicates if each.startswith("<")):
        links: dict[str, set[str]] = {}
        for start, end in select(graph, f"SELECT ?start ?end {{ ?start {predicate} ?end }}"):
            links.setdefault(str(start), set()).add(f"<<( {end} )>>" if isinstance(end, Triple) else str(end))
        for start, reached in _reached(links, predicate).items():
            new = reached - links[start] - ({start} if rule.conditions else set())
            lines += (f"{start} {predicate} {end} .\n" for end in sorted(new))
    return "".join(lines).encode()


def _reached(links: dict[str, set[str]], predicate: str) -> dict[str, set[str]]:
    """Where the links are closed already, this order finds all that a node reaches at its nearest neighbour."""

    def breadth(node: str) -> int:
        return len(links.get(node, ()))

    done: dict[str, set[str]] = {}
    pairs = 0
    for start in sorted(links, key=lambda node: (breadth(node), node)):
        reached: set[str] = set()
        pending = sorted(links[start], key=breadth)
        while pending:
            if (node := pending.pop()) not in reached:
                reached.add(node)
                if node in done:
                    reached |= done[node]
                else:
                    pending += links.get(node, ())
        done[start] = reached
        if (pairs := pairs + len(reached)) > MOST_PAIRS:
            raise InputError(
                f"The transitive property {predicate} would hold for over {MOST_PAIRS:,} pairs, as from {start} to "
                f"{len(reached):,} others. Shorten its chains; a query can follow any property with `+`."
            )
    return done
