"""A Window as sorts, row numbers, groups and joins.

A row's *place* is its number within its group, in the window's order. Its *peers* are the rows of its group that tie
with it in that order.
"""

from collections.abc import Sequence

from flowkb.kb.dictionary.model import ANALYTIC
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Name, Term
from flowkb.kb.expressions.printer import to_text
from flowkb.relational.algebra import carried
from flowkb.relational.expressions.terms import call, formula
from flowkb.relational.operators.groups import Window
from flowkb.relational.relation import Key, Relation
from flowkb.translators.lowering.builder import LoweredBuilder
from flowkb.translators.lowering.groups import join_using, with_aggregates

#: The functions of a row's place that can be lowered.
_BY_PLACE = ("ROW_NUMBER", "RANK", "DENSE_RANK", "LAG", "LEAD")


def window(builder: LoweredBuilder, rows: Relation, relation: Window) -> Relation:
    """The rows with each of the Window's values. They may have more columns than it."""
    if relation.frame:
        raise InputError(f"it has the frame {relation.frame}, and this language has no frames.")
    keys = relation.keys
    order = [key.as_key() for key in relation.sort_keys]
    by_place: dict[str, Call] = {}
    aggregates: dict[str, Term] = {}
    for name, term in relation.values.items():
        if isinstance(term, Call) and term.function in _BY_PLACE:
            by_place[name] = term
        elif isinstance(term, Call) and builder.algebra.dictionary.entry(term.function, ANALYTIC):
            raise InputError(f"it has {to_text(term)}, which this language does not.")
        elif order:
            raise InputError(f"it has a running {to_text(term)}, which this language does not.")
        else:
            aggregates[name] = term
    if aggregates:
        rows = with_aggregates(builder, rows, keys, aggregates)
    for name, function in by_place.items():
        match function.function:
            case "ROW_NUMBER":
                rows = _with_place(builder, rows, name, keys, order)
            case "RANK":
                rows = _with_rank(builder, rows, name, keys, order)
            case "DENSE_RANK":
                rows = _with_dense_rank(builder, rows, name, keys, order)
            case _:
                rows = _with_neighbour(builder, rows, name, function, keys, order)
    return rows


def _with_place(
    builder: LoweredBuilder, rows: Relation, name: str, keys: Sequence[str], order: Sequence[Key]
) -> Relation:
    """A row's place in its group is its place among all, counted from the group's first."""
    if not keys:
        return builder.numbered(rows, name, order)
    overall = builder.algebra.hidden("place")
    first = builder.algebra.hidden("first")
    by_group = [Key(key, nulls_first=True) for key in keys]
    rows = builder.numbered(rows, overall, [*by_group, *order])
    rows = with_aggregates(builder, rows, keys, {first: call("MIN", overall)})
    return builder.extend(rows, {name: formula("$1 - $2 + 1", overall, first)})


def _with_rank(
    builder: LoweredBuilder, rows: Relation, name: str, keys: Sequence[str], order: Sequence[Key]
) -> Relation:
    """A row's rank is the least place among its peers."""
    place = builder.algebra.hidden("place")
    rows = _with_place(builder, rows, place, keys, order)
    return with_aggregates(builder, rows, _peer_columns(keys, order), {name: call("MIN", place)})


def _with_dense_rank(
    builder: LoweredBuilder, rows: Relation, name: str, keys: Sequence[str], order: Sequence[Key]
) -> Relation:
    """A row's dense rank is its place once each set of peers is one row."""
    peer_columns = _peer_columns(keys, order)
    peers = builder.algebra.distinct(builder.keep(rows, peer_columns))
    ranked = _with_place(builder, peers, name, keys, order)
    return join_using(builder, "Join", rows, builder.keep(ranked, [*peer_columns, name]), peer_columns)


def _with_neighbour(
    builder: LoweredBuilder, rows: Relation, name: str, function: Call, keys: Sequence[str], order: Sequence[Key]
) -> Relation:
    """LAG and LEAD join the rows to themselves, with their places shifted."""
    place = builder.algebra.hidden("place")
    rows = _with_place(builder, rows, place, keys, order)
    distance = function.arguments[1] if len(function.arguments) > 1 else 1
    shifted = call("+" if function.function == "LAG" else "-", place, distance)
    shifted_places = {**carried(keys), place: shifted}
    if len(function.arguments) < 3:
        neighbours = builder.project(rows, {**shifted_places, name: function.arguments[0]})
        return join_using(builder, "LeftOuterJoin", rows, neighbours, [*keys, place])
    # The default is for a row that is not there, and not for a null in one that is.
    value = builder.algebra.hidden("value")
    found = builder.algebra.hidden("found")
    neighbours = builder.project(rows, {**shifted_places, value: function.arguments[0], found: Name(place)})
    joined = join_using(builder, "LeftOuterJoin", rows, neighbours, [*keys, place])
    return builder.extend(joined, {name: formula("IF($1 IS NULL, $2, $3)", found, function.arguments[2], value)})


def _peer_columns(keys: Sequence[str], order: Sequence[Key]) -> list[str]:
    """The columns in which peers agree."""
    ordered_by = [key.column for key in order]
    return list(dict.fromkeys([*keys, *ordered_by]))
