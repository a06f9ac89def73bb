"""What a question's terms must be like: their size, and where totals, windows and subtotals may stand."""

from collections.abc import Collection

from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.dictionary.model import AGGREGATE, ANALYTIC
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Name, Term
from flowkb.planner.questions.forms import (
    OVER,
    PER,
    Subtotal,
    WindowCall,
    as_subtotal,
    as_window,
    is_aggregate,
    outermost,
    totals_in,
)
from flowkb.planner.questions.printer import question_text
from flowkb.planner.series.model import METRIC_TIME
from flowkb.relational.sql.expression_printer import NOT_IN_WINDOWS

#: How deep a goal or a condition may nest, and how many terms it may have, with the goals that it names written out.
DEEPEST_TERM = 100
MOST_TERMS = 50_000


def too_large() -> InputError:
    return InputError(f"when expanded, it has over {MOST_TERMS:,} terms.")


def too_deep() -> InputError:
    return InputError(f"it nests over {DEEPEST_TERM} operators deep.")


def checked_size(term: Term) -> int:
    """How many terms the term has, if it is within the limits.

    It goes level by level, so as to stop before a term that shares its parts has been walked in full.
    """
    level = [term]
    terms = 0
    for _ in range(DEEPEST_TERM):
        terms += len(level)
        below: list[Term] = []
        for part in level:
            if isinstance(part, Call):
                below += part.arguments
            if terms + len(below) > MOST_TERMS:
                raise too_large()
        if not below:
            return terms
        level = below
    raise too_deep()


def check_nesting(dictionary: Dictionary, term: Term) -> None:
    """Raise InputError if a total, a window or a subtotal holds what it cannot."""
    if not isinstance(term, Call):
        return
    operands = term.arguments
    if window := as_window(term):
        _check_window(dictionary, window)
        operands = window.operands
    elif subtotal := as_subtotal(term):
        _check_subtotal(dictionary, subtotal)
    elif is_aggregate(dictionary, term):
        _check_total(dictionary, term)
    elif _category(dictionary, term) == ANALYTIC:
        raise InputError(f"{term.function} needs a window, as in {question_text(term)} OVER (ORDER BY ...).")
    for operand in operands:
        check_nesting(dictionary, operand)


def loose_part(dictionary: Dictionary, term: Term, group_keys: Collection[Term] = ()) -> Term | None:
    """The first subject or subtotal of the term that is in no total and in no group key."""
    if term in group_keys:
        return None
    if not isinstance(term, Call):
        return term if isinstance(term, Name) else None
    if term.function == PER or term == METRIC_TIME:
        return term
    if is_aggregate(dictionary, term):
        return None
    window = as_window(term)
    for operand in window.operands if window else term.arguments:
        if loose := loose_part(dictionary, operand, group_keys):
            return loose
    return None


def _check_total(dictionary: Dictionary, total: Call) -> None:
    if outermost(OVER, *total.arguments):
        raise InputError(f"{total.function} cannot take a window. A window can take a total: sum(sum(x)) OVER ().")
    if inner := totals_in(dictionary, *total.arguments):
        example = f"{total.function}({question_text(inner[0])} PER some_type)"
        raise InputError(f"{total.function} cannot take another aggregate. Use PER to group the inner one: {example}.")


def _check_window(dictionary: Dictionary, window: WindowCall) -> None:
    name = window.function.function
    if name in NOT_IN_WINDOWS:
        advice = "Engines differ on it. PER gives each row such a total, as in median(amount) PER customer_id."
        raise InputError(f"{question_text(window.function)} OVER is not supported in a question. {advice}")
    if _category(dictionary, window.function) not in (AGGREGATE, ANALYTIC):
        analytic = ", ".join(sorted(dictionary.names(ANALYTIC)))
        raise InputError(
            f"{name} OVER is not supported in a question. OVER follows an aggregate, or one of {analytic}."
        )


def _check_subtotal(dictionary: Dictionary, subtotal: Subtotal) -> None:
    text = question_text(subtotal.term)
    if outermost(OVER, subtotal.term):
        raise InputError(f"PER cannot take a window, as {text} has.")
    if not totals_in(dictionary, subtotal.term):
        raise InputError(f"PER must follow a total, and {text} is not one. Write it like sum(amount) PER customer_id.")
    if loose := loose_part(dictionary, subtotal.term, subtotal.keys):
        raise InputError(f"PER must follow totals, and in {text}, {question_text(loose)} is not inside a total.")


def _category(dictionary: Dictionary, call: Call) -> str | None:
    function = dictionary.function(call.function)
    return function.category if function else None
