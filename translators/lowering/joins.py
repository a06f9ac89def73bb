"""Any join as joins on equal columns.

A *key* here is a condition that compares a value of the left side with one of the right: by `=`, or *null-safe*, so
that two nulls are equal. A language's join has only one of those two comparisons, and no other condition.

Each function may give more columns than the join has.
"""

from collections.abc import Sequence
from typing import NamedTuple

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Name, Term
from flowkb.relational.expressions.terms import TRUE, all_of, call, formula, literal, same
from flowkb.relational.join_order import equality
from flowkb.relational.nulls import term_may_be_null
from flowkb.relational.operators.joins import JOIN_KINDS
from flowkb.relational.relation import Relation
from flowkb.translators.lowering.builder import LoweredBuilder, null_flag

#: What stands in for a null key. A second key tells it from the value itself.
_STAND_INS = {"string": "-", "boolean": "false", "date": "1970-01-01", "timestamp": "1970-01-01 00:00:00"}
_ZERO = formula("0")
_ONE = formula("1")


class _KeyPair(NamedTuple):
    """The two values that a key compares."""

    left: Term
    right: Term


def join(
    builder: LoweredBuilder, operation: str, left: Relation, right: Relation, conditions: Sequence[Term]
) -> Relation:
    """An inner or an outer join, as the optype says, on any conditions."""
    keys, others = _keys_and_others(conditions, left, right)
    if JOIN_KINDS[operation] == "inner":
        return builder.algebra.filter(_on_keys(builder, "Join", left, right, keys), *others)
    if not others:
        return _on_keys(builder, operation, left, right, keys)
    return _outer_by_row_numbers(builder, operation, left, right, conditions)


def semi_join(
    builder: LoweredBuilder, left: Relation, right: Relation, conditions: Sequence[Term], wants_match: bool
) -> Relation:
    """The left rows that have a match on any conditions, or those that have none."""
    keys, others = _keys_and_others(conditions, left, right)
    if not others:
        return _semi_join_on_keys(builder, left, right, keys, wants_match)
    number, _ = _names_for_row_numbers(builder)
    numbered = builder.numbered(left, number)
    matches = join(builder, "Join", numbered, right, conditions)
    return _rows_among(builder, numbered, matches, number, wants_match)


def _keys_and_others(conditions: Sequence[Term], left: Relation, right: Relation) -> tuple[list[Term], list[Term]]:
    keys = []
    others = []
    for condition in conditions:
        if equality(condition, left, right):
            keys.append(condition)
        elif condition != TRUE:
            others.append(condition)
    return keys, others


def _names_for_row_numbers(builder: LoweredBuilder) -> tuple[str, str]:
    """A name for the column that numbers the left rows, and one for the right."""
    return builder.algebra.hidden("row"), builder.algebra.hidden("row")


def _outer_by_row_numbers(
    builder: LoweredBuilder, operation: str, left: Relation, right: Relation, conditions: Sequence[Term]
) -> Relation:
    """An outer join as an inner one, and the rows whose numbers are in none of its matches."""
    columns = {**left.columns, **right.columns}
    left_number, right_number = _names_for_row_numbers(builder)
    # The sides whose unmatched rows are kept, by the column that numbers each.
    preserved = {}
    if JOIN_KINDS[operation] in ("left", "full"):
        left = preserved[left_number] = builder.numbered(left, left_number)
    if JOIN_KINDS[operation] in ("right", "full"):
        right = preserved[right_number] = builder.numbered(right, right_number)
    matches = join(builder, "Join", left, right, conditions)
    parts = [builder.keep(matches, columns)]
    for number, side in preserved.items():
        padded = {}
        for name, data_type in columns.items():
            padded[name] = Name(name) if name in side.columns else literal(None, data_type)
        unmatched = _rows_among(builder, side, matches, number, wants_match=False)
        parts.append(builder.project(unmatched, padded))
    return builder.algebra.combine("Union", parts)


def _rows_among(builder: LoweredBuilder, side: Relation, matches: Relation, number: str, wants_match: bool) -> Relation:
    """The side's rows whose number is among the matches, or those whose number is not."""
    matched_number = builder.algebra.hidden("row")
    matched = builder.project(matches, {matched_number: Name(number)})
    return _semi_join_on_keys(builder, side, matched, [call("=", number, matched_number)], wants_match)


def _semi_join_on_keys(
    builder: LoweredBuilder, left: Relation, right: Relation, keys: Sequence[Term], wants_match: bool
) -> Relation:
    """The left rows with a match or with none, by a join to the distinct keys of the right."""
    algebra = builder.algebra
    mark = algebra.hidden("matched")
    values = {}
    conditions = []
    for key in keys:
        pair = _pair_of(key, left, right)
        name = algebra.hidden("key")
        values[name] = pair.right
        conditions.append(call(_comparison_of(key), pair.left, name))
    if not wants_match or not keys:
        values[mark] = _ONE
    distinct_keys = algebra.distinct(builder.project(right, values))
    if wants_match:
        return _on_keys(builder, "Join", left, distinct_keys, conditions)
    marked = _on_keys(builder, "LeftOuterJoin", left, distinct_keys, conditions)
    return algebra.filter(marked, call("IS NULL", mark))


def _on_keys(
    builder: LoweredBuilder, operation: str, left: Relation, right: Relation, keys: Sequence[Term]
) -> Relation:
    """A join on keys alone, each of which treats nulls as it says, whatever the language's join does."""
    algebra = builder.algebra
    kind = JOIN_KINDS[operation]
    pairs = []
    if not keys and kind != "inner":
        # An outer join needs a key.
        pairs.append(_KeyPair(_ONE, _ONE))
    # The pairs whose nulls the language would match, though they must not.
    guarded = []
    for key in keys:
        pair = _pair_of(key, left, right)
        data_type = algebra.type_of(call("COALESCE", pair.left, pair.right), left, right)
        pair = _KeyPair(algebra.as_type(pair.left, data_type, left), algebra.as_type(pair.right, data_type, right))
        is_null_safe = _comparison_of(key) != "="
        nulls_may_meet = term_may_be_null(left, pair.left) and term_may_be_null(right, pair.right)
        if nulls_may_meet and is_null_safe and not builder.matches_nulls:
            pairs += _with_stand_ins(pair, data_type)
            continue
        pairs.append(pair)
        if nulls_may_meet and builder.matches_nulls and not is_null_safe:
            guarded.append(pair)
    if guarded:
        # A null on one side cannot meet one on the other, if the rows that have one are gone or are marked.
        left_is_known = _none_is_null([pair.left for pair in guarded])
        right_is_known = _none_is_null([pair.right for pair in guarded])
        if kind in ("inner", "left"):
            right = algebra.filter(right, right_is_known)
        elif kind == "right":
            left = algebra.filter(left, left_is_known)
        else:
            pairs.append(_KeyPair(call("IF", left_is_known, 0, 1), _ZERO))
    return _on_columns(builder, operation, left, right, pairs)


def _on_columns(
    builder: LoweredBuilder, operation: str, left: Relation, right: Relation, pairs: Sequence[_KeyPair]
) -> Relation:
    """The language's own join, after each side has been given a column for each of its values."""
    algebra = builder.algebra
    left_values = {}
    right_values = {}
    conditions = []
    for pair in pairs:
        left_name = _column_for(builder, pair.left)
        right_name = _column_for(builder, pair.right)
        left_values[left_name] = pair.left
        right_values[right_name] = pair.right
        if builder.matches_nulls:
            conditions.append(same(left_name, right_name))
        else:
            conditions.append(call("=", left_name, right_name))
    return algebra.join(operation, builder.extend(left, left_values), builder.extend(right, right_values), *conditions)


def _with_stand_ins(pair: _KeyPair, data_type: str) -> list[_KeyPair]:
    """Two pairs that are never null, and are both equal just where this one is equal or null on both sides."""
    if data_type == "binary":
        raise InputError("its join treats two null binary values as equal, which a join in this language does not.")
    stand_in = literal(_STAND_INS.get(data_type, "0"), data_type)
    return [
        _KeyPair(call("COALESCE", pair.left, stand_in), call("COALESCE", pair.right, stand_in)),
        _KeyPair(null_flag(pair.left), null_flag(pair.right)),
    ]


def _column_for(builder: LoweredBuilder, term: Term) -> str:
    return term.name if isinstance(term, Name) else builder.algebra.hidden("key")


def _none_is_null(terms: Sequence[Term]) -> Term:
    return all_of(formula("NOT $1 IS NULL", term) for term in terms)


def _comparison_of(key: Term) -> str:
    assert isinstance(key, Call)
    return key.function


def _pair_of(key: Term, left: Relation, right: Relation) -> _KeyPair:
    sides = equality(key, left, right)
    assert sides
    return _KeyPair(*sides)
