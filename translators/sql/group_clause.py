"""The keys of GROUP BY, with ROLLUP, CUBE and GROUPING SETS written out.

A *grouping set* is the keys that one level of the result is grouped by. `GROUP BY year, ROLLUP (region, town)` has
the sets (year, region, town), (year, region) and (year). A plain GROUP BY has one set.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, combinations, islice, product
from typing import Any, NamedTuple, TypeAlias

from sqlglot import exp

from flowkb.kb.expressions.model import Term
from flowkb.relational.limits import MOST_GROUPING_SETS, check_count
from flowkb.translators.sql.places import placed, refusal, refuse_extras
from flowkb.translators.sql.scope import NamedTerm
from flowkb.translators.sql.scope_reader import ScopeReader
from flowkb.translators.sql.select_list import SelectItem, numbered_item
from flowkb.translators.sql.trees import without_brackets

#: The name for the column of a key that has no name of its own.
UNNAMED_KEY = "group_key"

GroupingSet: TypeAlias = tuple[Term, ...]


class GroupKeys(NamedTuple):
    """What a query is grouped by."""

    #: The keys of all its sets, in the order in which they are written.
    keys: Sequence[NamedTerm]
    sets: Sequence[GroupingSet]

    @classmethod
    def plain(cls, keys: Sequence[NamedTerm]) -> "GroupKeys":
        """The one set of all these keys. With no keys, all rows are one group."""
        return cls(keys, [tuple(key.term for key in keys)])


def read_keys(reader: ScopeReader, clause: exp.Group, items: Sequence[SelectItem]) -> GroupKeys:
    """The keys and the sets of a GROUP BY that lists its keys. `items` is the query's select list."""
    refuse_extras(clause, "expressions", "all", "rollup", "cube")
    sets_reader = _SetsReader(reader, items)
    with placed(clause):
        sets = sets_reader.sets_of_clause(clause)
    is_distinct = clause.args.get("all") is False
    if is_distinct:
        sets = list({frozenset(keys): keys for keys in sets}.values())
    return GroupKeys(sets_reader.keys, sets)


class _SetsReader:
    """Writes out the sets that the elements of a GROUP BY stand for, and notes each key that it meets."""

    def __init__(self, reader: ScopeReader, items: Sequence[SelectItem]) -> None:
        self._reader = reader
        self._items = items
        self.keys: list[NamedTerm] = []

    def sets_of_clause(self, clause: exp.Group) -> list[GroupingSet]:
        """Each set of the clause has one set of each of its elements."""
        # These are `GROUP BY a, b WITH ROLLUP` and `WITH CUBE`.
        if clause.args.get("rollup"):
            return _within_limit(_rollup(self._units(clause)))
        if clause.args.get("cube"):
            return _within_limit(_cube(self._units(clause)))
        choices = [self._sets_of(element) for element in clause.expressions]
        return _within_limit(map(_united, product(*choices)))

    def _sets_of(self, element: Any) -> list[GroupingSet]:
        match element:
            case exp.Rollup():
                return _within_limit(_rollup(self._units(element)))
            case exp.Cube():
                return _within_limit(_cube(self._units(element)))
            case exp.GroupingSets():
                return _within_limit(chain.from_iterable(map(self._sets_of, element.expressions)))
        return [self._unit(element)]

    def _units(self, node: Any) -> list[GroupingSet]:
        return [self._unit(element) for element in node.expressions]

    def _unit(self, element: Any) -> GroupingSet:
        """One key, or the keys in brackets, which a ROLLUP or a CUBE keeps or leaves out together."""
        element = without_brackets(element)
        if isinstance(element, exp.Tuple):
            return _united(self._units(element))
        if isinstance(element, exp.Rollup | exp.Cube | exp.GroupingSets):
            raise refusal(element, "A ROLLUP, a CUBE or GROUPING SETS in this place")
        item = numbered_item(element, self._items) or item_for_key(element, self._items)
        name = item.name
        if isinstance(element, exp.Column) and name == UNNAMED_KEY:
            name = element.name
        self.keys.append(NamedTerm(name, item.term(self._reader)))
        return (self.keys[-1].term,)


def item_for_key(node: Any, items: Sequence[SelectItem]) -> SelectItem:
    """The select list's node stands for an equal key too, so that a subquery or an unknown function is read once."""
    for item in items:
        if without_brackets(item.value) == node:
            return item
    return SelectItem(UNNAMED_KEY, node)


def _rollup(units: Sequence[GroupingSet]) -> Iterator[GroupingSet]:
    """All the units, then all but the last, and so on down to none."""
    for count in range(len(units), -1, -1):
        yield _united(units[:count])


def _cube(units: Sequence[GroupingSet]) -> Iterator[GroupingSet]:
    """Each choice of the units, from all down to none."""
    for count in range(len(units), -1, -1):
        yield from map(_united, combinations(units, count))


def _united(sets: Iterable[GroupingSet]) -> GroupingSet:
    return tuple(dict.fromkeys(chain.from_iterable(sets)))


def _within_limit(sets: Iterable[GroupingSet]) -> list[GroupingSet]:
    """The sets as a list. They are counted as they come, since a CUBE of forty keys has a million million."""
    listed = list(islice(sets, MOST_GROUPING_SETS + 1))
    check_count(len(listed), MOST_GROUPING_SETS, "grouping sets")
    return listed
