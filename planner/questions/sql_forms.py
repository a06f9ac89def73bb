"""What users write as in DuckDB, where the dictionary has another function for values of that data type.

delivered - ordered   DAYS_BETWEEN(delivered, ordered)
ordered + 30          ADD_DAYS(ordered, 30)
sum(price > 10)       SUM(CAST(price > 10 AS integer))
"""

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Term
from flowkb.planner.questions.term_types import TermTyper
from flowkb.relational.expressions.date_functions import day_arithmetic
from flowkb.relational.expressions.terms import call, cast

#: The functions whose meaning depends on the data types of their arguments.
OVERLOADED = ("SUM", "AVG", "+", "-")


def for_data_types(typer: TermTyper, written: Call) -> Call:
    """The call as the dictionary has it for its arguments' data types. Most calls stay as they are."""
    match written:
        case Call("SUM" | "AVG" as function, (value,)) if _family(typer, value) == "boolean":
            return call(function, cast(value, "integer"))
        case Call("+" | "-" as operator, (left, right)) if _is_of(typer, left, "date") or _is_of(typer, right, "date"):
            return day_arithmetic(left, operator, right, _family(typer, left), _family(typer, right)) or written
        case Call("-", (left, right)) if _is_of(typer, right, "timestamp") and _is_of(typer, left, "timestamp"):
            raise InputError("the time between two timestamps needs a unit. Write date_diff('day', earlier, later).")
    return written


def _is_of(typer: TermTyper, term: Term, time_type: str) -> bool:
    """Whether the term is a time of this type. Arithmetic gives none, so a long sum is not typed at each operator."""
    is_arithmetic = isinstance(term, Call) and term.function in ("+", "-", "*", "/")
    return not is_arithmetic and _family(typer, term) == time_type


def _family(typer: TermTyper, term: Term) -> str:
    """The term's data type, or nothing if it has a fault. That is reported when the whole term is checked."""
    try:
        return typer.typed(term).family
    except InputError:
        return ""
