"""The tables from which look-ups lead to none of a search's targets, so that it need not go into them.

From a sale, the way to its product's category does not pass its customer, nor the five tables beyond that. This is
told from the stored graph of keys, and no row is made for it.
"""

from functools import cache

from flowkb.planner.ways.key_graph import KeyGraph


class DeadEnds:
    """Tables are known by their IRIs. One that may help to make up a key is never a dead end, nor is any before it."""

    def __init__(self, graph: KeyGraph) -> None:
        self._next = cache(graph.next_by_simple_keys)
        self._known: dict[frozenset[str], dict[str, bool]] = {}

    def is_dead_end(self, iri: str, targets: frozenset[str]) -> bool:
        """Whether the table is no target, and look-ups lead from it to none."""
        known = self._known.setdefault(targets, {})
        if iri in known:
            return known[iri]
        seen = {iri}
        pending = [iri]
        while pending:
            table = pending.pop()
            further = None if table in targets else self._next(table)
            if further is None:
                known[iri] = False
                return False
            unseen = [other for other in further if other not in seen and not known.get(other)]
            seen.update(unseen)
            pending += unseen
        known.update(dict.fromkeys(seen, True))
        return True
