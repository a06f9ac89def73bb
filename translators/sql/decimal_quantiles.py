"""DuckDB's `median` and `quantile_cont` of decimals, which give a decimal where a flow's give a double.

DuckDB interpolates between the two nearest values in whole *units* of the last place, and drops the fraction of a
unit. The median of 49.79 and 49.80 is therefore 49.79. It drops that towards 0 in a type of at most 18 digits, and
downwards in a wider one.
"""

from collections.abc import Sequence
from decimal import Decimal
from functools import cache

from flowkb.kb.expressions.model import Call, Constant, Name, Term
from flowkb.relational.expressions.data_types import DOUBLE_DIGITS, MOST_DIGITS, NARROW_DIGITS, precision_of, scale_of
from flowkb.relational.expressions.terms import call, cast, formula
from flowkb.relational.relation import Relation
from flowkb.translators.sql.scope_reader import ScopeReader

#: The digits that DuckDB gives a BIGINT, and a whole constant, beside a decimal.
_DIGITS_OF_A_BIGINT = 19
_DIGITS_OF_A_CONSTANT = 10
#: A power of two, which doubles divide by exactly. Its cube is above any decimal of 38 digits.
_BASE = 2**43
_HALF = Constant("0.5", "decimal")


def in_own_places(reader: ScopeReader, total: Term) -> Term:
    """The aggregate as the script's dialect computes it. Any but a quantile of decimals in DuckDB stays as it is."""
    if reader.syntax.dialect != "duckdb":
        return total
    match total:
        case Call("MEDIAN", (value,)) if reader.family(value) == "decimal":
            return _quantile(reader, value, _HALF)
        case Call("QUANTILE_CONT", (value, fraction)) if reader.family(value) == "decimal":
            return _quantile(reader, value, fraction)
    return total


def _quantile(reader: ScopeReader, value: Term, fraction: Term) -> Term:
    data_type = reader.type_of(value)
    scale = scale_of(data_type)
    digits = _digits_in_duckdb(reader, value)
    if digits > NARROW_DIGITS:
        return _wide_quantile(value, fraction, data_type)
    if digits <= DOUBLE_DIGITS and fraction == _HALF:
        # Doubles are exact here, and more languages have a MEDIAN than have quantiles.
        units = formula(f"TRUNC(MEDIAN(ROUND($1 * 1e{scale})))", value)
    else:
        units = call("QUANTILE_WHOLE", _as_units(value, digits, scale), fraction)
    return cast(_as_decimal(units, data_type), data_type)


def _wide_quantile(value: Term, fraction: Term, data_type: str) -> Term:
    lower = call("QUANTILE_LOWER", value, fraction)
    higher = call("QUANTILE_HIGHER", value, fraction)
    # These are doubles, as they are in DuckDB, where 0.29 of 100 units is just short of 29.
    position = formula("(COUNT($1) - 1) * CAST($2 AS double)", value, fraction)
    # The gap loses its point as text, since scaling it as a double would round it twice.
    gap = formula(f"CAST(REPLACE(CAST($2 - $1 AS string), '.', '') AS decimal({MOST_DIGITS},0))", lower, higher)
    units = formula("FLOOR(CAST($1 AS double) * ($2 - FLOOR($2)))", gap, position)
    return cast(call("+", lower, _as_decimal(_in_all_digits(units), data_type)), data_type)


def _in_all_digits(whole: Term) -> Term:
    """A whole double that is not negative, as an exact decimal. A cast keeps only the digits that it prints with."""
    # It is put together from three digits in the base, each short enough to be cast exactly.
    above_one = formula(f"FLOOR($1 / {_BASE}e0)", whole)
    high = formula(f"FLOOR($1 / {_BASE}e0)", above_one)
    middle = formula(f"$1 - $2 * {_BASE}e0", above_one, high)
    low = formula(f"$1 - $2 * {_BASE}e0", whole, above_one)
    digits = [cast(digit, f"decimal({MOST_DIGITS},0)") for digit in (high, middle, low)]
    return formula(f"($1 * {_BASE} + $2) * {_BASE} + $3", *digits)


def _as_units(value: Term, digits: int, scale: int) -> Term:
    """A decimal of at most 18 digits as an integer, without its point."""
    if digits + scale < NARROW_DIGITS or scale >= DOUBLE_DIGITS:
        return formula(f"CAST($1 * {10**scale} AS integer)", value)
    # That product would have 38 digits, which DuckDB takes several times as long to make an integer of.
    return formula(f"CAST(TRUNC($1) AS integer) * {10**scale} + CAST($1 % 1 * 1e{scale} AS integer)", value)


def _as_decimal(whole_units: Term, data_type: str) -> Term:
    unit = Constant(format(Decimal(1).scaleb(-scale_of(data_type)), "f"), "decimal")
    return call("*", cast(whole_units, f"decimal({MOST_DIGITS},0)"), unit)


def _digits_in_duckdb(reader: ScopeReader, value: Term) -> int:
    """The precision of the type that DuckDB gives an exact number. In a flow, any computed decimal has 38 digits."""
    algebra = reader.algebra

    @cache
    def digits(term: Term, inputs: tuple[Relation, ...]) -> int:
        data_type = algebra.type_of(term, *inputs)
        if isinstance(term, Constant) and term.text:
            return _DIGITS_OF_A_CONSTANT if data_type == "integer" else sum(map(str.isdigit, term.text))
        if not data_type.startswith("decimal"):
            return _DIGITS_OF_A_BIGINT if data_type == "integer" else 0
        if isinstance(term, Name):
            for rows in inputs:
                if term.name in rows.columns and (term.name in rows.values or _has_column(rows.inputs, term.name)):
                    return digits(rows.value_of(term.name), tuple(rows.inputs))
        if not isinstance(term, Call) or term.function in ("CAST", "SUM"):
            return precision_of(data_type)
        if term.function == "*":
            factors = [digits(factor, inputs) for factor in term.arguments]
            stays_narrow = max(factors) <= NARROW_DIGITS and scale_of(data_type) < NARROW_DIGITS
            return min(sum(factors), NARROW_DIGITS if stays_narrow else MOST_DIGITS)
        whole_digits = 0
        for operand in _typing_arguments(term):
            whole_digits = max(whole_digits, digits(operand, inputs) - scale_of(algebra.type_of(operand, *inputs)))
        carry = 1 if term.function in ("+", "-") else 0
        return whole_digits + carry + scale_of(data_type)

    return digits(value, tuple(reader.scope.typed_by))


def _has_column(relations: Sequence[Relation], name: str) -> bool:
    return any(name in rows.columns for rows in relations)


def _typing_arguments(term: Call) -> Sequence[Term]:
    """The arguments that the call's precision depends on. Places, offsets and sort keys are not among them."""
    if term.function in ("+", "-", "%", "IF", "COALESCE", "GREATEST", "LEAST"):
        return term.arguments
    return term.arguments[:1]
