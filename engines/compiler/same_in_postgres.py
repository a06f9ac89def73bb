"""Whether PostgreSQL gives a relation the same rows as the default engine does.

Only what is known to agree is listed. Letter case, `TRIM` and regular expressions follow the locale there, and a
double is rounded and spelt in another way, so none of those is. Where PostgreSQL would only fail, as it does for a
double that underflows, nothing need be ruled out: the run then starts again without it.
"""

from flowkb.kb.expressions.model import Term
from flowkb.relational.expressions.data_types import DOUBLE_DIGITS, MOST_DIGITS, TIMES, precision_of, scale_of
from flowkb.relational.expressions.typed import UNKNOWN, Application, Cast, Column, Literal, Typed
from flowkb.relational.expressions.typer import Typer
from flowkb.relational.operators.groups import Distinct, Group
from flowkb.relational.operators.joins import Join, SemiJoin
from flowkb.relational.operators.projections import Filter, Project
from flowkb.relational.operators.sorts import Limit
from flowkb.relational.relation import Relation

#: These agree on values of any type. Text is ordered by code point, as the dictionary has PostgreSQL do.
_ALWAYS = {
    *("=", "<>", "<", "<=", ">", ">=", "IS NOT DISTINCT FROM", "IS NULL", "IN", "BETWEEN"),
    *("AND", "OR", "NOT", "IF", "COALESCE", "NULLIF"),
    *("+", "-", "*", "/", "DIV", "NEGATE", "ABS", "FLOOR", "CEIL"),
    *("LIKE", "||", "CONCAT", "LENGTH", "LEFT", "RIGHT", "SUBSTRING", "STARTS_WITH", "ENDS_WITH", "CONTAINS"),
    *("YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "DAY_OF_YEAR", "ISODOW", "HOUR", "MINUTE", "SECOND"),
    *("ADD_DAYS", "ADD_MONTHS", "DAYS_BETWEEN"),
    *("COUNT_ROWS", "COUNT", "COUNT_DISTINCT", "SUM", "AVG"),
}
_EXACT_NUMBERS = ("integer", "decimal")
#: These agree if their result is of one of these families.
_FOR_FAMILIES = {
    "%": ("integer",),
    "ROUND": ("decimal",),
    "GREATEST": (*_EXACT_NUMBERS, *TIMES),
    "LEAST": (*_EXACT_NUMBERS, *TIMES),
    "MIN": (*_EXACT_NUMBERS, *TIMES, "double", "string", "boolean"),
    "MAX": (*_EXACT_NUMBERS, *TIMES, "double", "string", "boolean"),
}
_TIME_UNITS = ("year", "quarter", "month", "week", "day", "hour", "minute")


def is_same_in_postgres(relation: Relation, typer: Typer) -> bool:
    if not isinstance(relation, Project | Filter | Join | SemiJoin | Group | Distinct | Limit):
        return False
    if isinstance(relation, Join | SemiJoin) and not _can_be_hashed(relation, typer):
        return False
    values = [relation.typed_column(name, typer) for name in relation.columns]
    values += [relation.typed(term, typer) for term in relation.other_terms()]
    return all(map(_agrees, values))


def _can_be_hashed(join: Join | SemiJoin, typer: Typer) -> bool:
    """Whether a condition equates the two sides. Without one, PostgreSQL tries each pair of rows, and is the slower."""
    if len(join.inputs) != 2 or (isinstance(join, Join) and join.window):
        return False

    def equates_sides(condition: Term) -> bool:
        value = join.typed(condition, typer)
        if not isinstance(value, Application) or value.function.name != "=":
            return False
        return sorted(map(_sides_in, value.arguments)) == [(0,), (1,)]

    return any(map(equates_sides, join.conditions))


def _sides_in(value: Typed) -> tuple[int, ...]:
    """The inputs whose columns it uses."""
    if isinstance(value, Column):
        return (value.side,)
    sides: set[int] = set()
    for part in value.parts:
        sides.update(_sides_in(part))
    return tuple(sorted(sides))


def _agrees(value: Typed) -> bool:
    if _is_double_literal(value):
        # PostgreSQL takes it for a decimal, unless it stands beside a double.
        return False
    if isinstance(value, Cast):
        return _cast_agrees(value) and _agrees(value.operand)
    if not isinstance(value, Application):
        return True
    computed = [argument for argument in value.arguments if not _is_double_literal(argument)]
    if len(computed) < len(value.arguments) and not any(argument.family == "double" for argument in computed):
        return False
    return _function_agrees(value) and all(map(_agrees, computed))


def _is_double_literal(value: Typed) -> bool:
    return isinstance(value, Literal) and value.family == "double" and value.text is not None


def _function_agrees(call: Application) -> bool:
    name = call.function.name
    if call.family == "decimal" and scale_of(call.data_type) == MOST_DIGITS:
        # A product may have more places than its type keeps.
        return False
    if name == "DATE_TRUNC":
        return call.arguments[0].constant in _TIME_UNITS
    return name in _ALWAYS or call.family in _FOR_FAMILIES.get(name, ())


def _cast_agrees(cast: Cast) -> bool:
    given, wanted = cast.operand.family, cast.family
    if given == "decimal" and wanted == "double":
        digits = precision_of(cast.operand.data_type)
        # The last digit of a total as a double may differ between any two engines.
        return digits <= DOUBLE_DIGITS or cast.has_aggregate
    if given == "integer":
        return wanted in ("decimal", "double", "string")
    if given == "decimal":
        return wanted in _EXACT_NUMBERS
    return given in (UNKNOWN, wanted) or (given in TIMES and wanted in TIMES)
