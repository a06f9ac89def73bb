"""The parts of a question's terms: its groups, its totals, and in each total the values and the conditions.

In `sum(if(kind = 'tea', amount, 0))`, `amount` is a *value*, which is added up, and `kind = 'tea'` a *condition*.
"""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Literal, NamedTuple, TypeAlias

from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.expressions.model import Call, Constant, Name, Term
from flowkb.planner.questions.forms import OVER, PER, as_subtotal, outermost, totals_in
from flowkb.planner.questions.model import Question

#: The aggregates that a repeated row cannot change.
IDEMPOTENT = ("MIN", "MAX", "COUNT_DISTINCT", "MIN_BY", "MAX_BY")
_TIME_PARTS = ("YEAR", "QUARTER", "MONTH", "HOUR", "MINUTE", "SECOND")

#: What a term of a sum takes from the rows that it is summed over: nothing, only coarser values, or one of theirs.
_Grain: TypeAlias = Literal["constant", "coarse", "fine"]
_GRAINS: tuple[_Grain, ...] = ("constant", "coarse", "fine")


class QuestionTerms(NamedTuple):
    """A question's terms, by the stage at which each is worked out."""

    on_rows: tuple[Term, ...]
    #: With totals, the group keys. With none, all that is taken from each row.
    groups: tuple[Term, ...]
    totals: tuple[Call, ...]
    on_totals: tuple[Term, ...]
    on_windows: tuple[Term, ...]


def sort_terms(dictionary: Dictionary, question: Question) -> QuestionTerms:
    asked = [column.term for column in question.columns] + list(map(Name, question.for_the_sink))
    ordering = [key.term for key in question.order]
    totals = totals_in(dictionary, *asked, *question.conditions, *ordering)

    on_rows, on_totals, on_windows = [], [], []
    for condition in question.conditions:
        if outermost(OVER, condition):
            on_windows.append(condition)
        elif totals_in(dictionary, condition):
            on_totals.append(condition)
        else:
            on_rows.append(condition)

    groups: list[Term] = []
    if totals:
        groups += [term for term in asked if not totals_in(dictionary, term) and not outermost(OVER, term)]
    else:
        for term in (*asked, *ordering, *on_windows):
            groups += leaves(term)
    return QuestionTerms(tuple(on_rows), _once(groups), tuple(totals), tuple(on_totals), tuple(on_windows))


def leaves(term: Term) -> Iterator[Term]:
    """The names and the subtotals that the term takes from a row."""
    if isinstance(term, Name) or as_subtotal(term):
        yield term
    elif isinstance(term, Call):
        for argument in term.arguments:
            yield from leaves(argument)


def labels_in(*terms: Term) -> list[str]:
    """The subjects that the terms need of a row. Of a subtotal, those are its keys."""
    labels = []
    for term in terms:
        for leaf in leaves(term):
            if isinstance(leaf, Name):
                labels.append(leaf.name)
            elif subtotal := as_subtotal(leaf):
                labels += [key.name for key in subtotal.keys]
    return list(dict.fromkeys(labels))


def values_in(term: Term) -> list[Term]:
    """The names and subtotals that a total adds up."""
    if not isinstance(term, Call) or term.function == PER:
        return list(leaves(term))
    values = []
    for argument in term.arguments[1:] if term.function == "IF" else term.arguments:
        values += values_in(argument)
    return values


def conditions_in(term: Term) -> list[Term]:
    """The conditions inside a total."""
    if not isinstance(term, Call) or term.function == PER:
        return []
    conditions = [term.arguments[0]] if term.function == "IF" else []
    for argument in term.arguments[len(conditions) :]:
        conditions += conditions_in(argument)
    return conditions


def counted_label(total: Call) -> str | None:
    """The `order_id` of `count(order_id)`, with or without a condition inside the count."""
    if total.function != "COUNT":
        return None
    match total.arguments[0]:
        case Name(label) | Call("IF", (_, Name(label), Constant(None))):
            return label
    return None


def is_of_subtotals(total: Call) -> bool:
    """Whether it is a total of totals, such as `avg(sum(amount) per customer_id)`."""
    values = values_in(total)
    return bool(values) and all(map(as_subtotal, values))


def has_coarse_term(total: Call, is_coarse: Callable[[Term], bool]) -> bool:
    """Whether the total is a sum in which a whole term, once the brackets are multiplied out, is coarse."""
    return total.function == "SUM" and "coarse" in _grains(total.arguments[0], is_coarse)


def constant_label(condition: Term) -> str | None:
    """The `line` of `line = 1` or of `1 = line`."""
    if isinstance(condition, Call) and condition.function == "=":
        for one, other in (condition.arguments, condition.arguments[::-1]):
            if isinstance(one, Name) and not labels_in(other):
                return one.name
    return None


def _grains(term: Term, is_coarse: Callable[[Term], bool]) -> set[_Grain]:
    """The grain of each of the terms that are added up in this one."""
    if isinstance(term, Name) or as_subtotal(term):
        return {"coarse" if is_coarse(term) else "fine"}
    if not isinstance(term, Call):
        return {"constant"}
    arguments = term.arguments[1:] if term.function == "IF" else term.arguments
    of_arguments = [_grains(argument, is_coarse) for argument in arguments]
    if term.function in ("+", "-", "NEGATE", "IF", "COALESCE") and not _is_time_between(term):
        return set[_Grain]().union(*of_arguments)
    if term.function in ("*", "CAST", "ROUND"):
        return {max(factors, key=_GRAINS.index) for factors in product(*of_arguments)}
    # Any other function is one factor, as fine as the finest thing in it. But `(a + b) / c` has the terms of `a + b`.
    spread = of_arguments.pop(0) if term.function == "/" else {_GRAINS[0]}
    finest = max(set[_Grain](["constant"]).union(*of_arguments), key=_GRAINS.index)
    return {max(grain, finest, key=_GRAINS.index) for grain in spread}


def _is_time_between(term: Call) -> bool:
    """Whether it is like `YEAR(sold) - YEAR(hired)`. That is one value, since nobody means a sum of years."""
    match term:
        case Call("-", (Call(later_part, _), Call(earlier_part, _))):
            return later_part == earlier_part and later_part in _TIME_PARTS
    return False


def _once(terms: list[Term]) -> tuple[Term, ...]:
    return tuple(dict.fromkeys(terms))
