"""Pig's rules for types, with the casts that the dictionary gives."""

from collections.abc import Sequence

from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.dictionary.model import DATATYPE
from flowkb.kb.expressions.model import Call, Constant, Parameter, Term, members
from flowkb.relational.expressions.data_types import NUMBERS, family_of, scale_of
from flowkb.relational.expressions.terms import FALSE, NULL, TRUE, call, cast, literal
from flowkb.relational.expressions.typed import UNKNOWN
from flowkb.translators.functions import read_call
from flowkb.translators.pig.fields import Scalar
from flowkb.translators.pig.frames import RowFrame
from flowkb.translators.pig.syntax import ENGINE, ParseNode, UnknownConstructError, fault

#: The type that stands for a bigdecimal, which has no fixed number of places.
DECIMAL = "decimal(38,9)"
#: A product may have so many places, which leaves room for one more factor.
_MOST_PLACES = 17
DOUBLE_AS_TEXT = (
    "{} converts a double to text. Pig writes one under 0.001 or from 10000000 as 1.0E7, and a flow does not."
)
#: The type of a bytearray, which is held as text.
UNTYPED = "binary"
_COMPARISONS = ("=", "<>", "<", "<=", ">", ">=", "MATCHES")


def declared_type(dictionary: Dictionary, node: ParseNode) -> str:
    """The data type that a `type` of the grammar names. A tuple, a bag or a map is of no known type."""
    if node is None:
        return UNTYPED
    if not isinstance(node, str):
        return UNKNOWN
    for mapping in dictionary.native(node, ENGINE):
        entry = dictionary.entries[mapping.entry]
        if entry.category == DATATYPE:
            return DECIMAL if entry.name == "decimal" else entry.name
    raise fault(node, f"Pig has no data type {str(node)!r}.")


def converted(frame: RowFrame, value: Scalar, data_type: str) -> Scalar:
    """The value in a data type, as Pig's cast gives it."""
    own_type = frame.type_of(value.term)
    if data_type == UNKNOWN:
        raise UnknownConstructError("cast", "It casts to a tuple, a bag or a map, which a flow does not have.")
    if data_type == UNTYPED:
        return Scalar(value.term, is_untyped=own_type == "string")
    if own_type == data_type:
        return Scalar(value.term)
    if value.term == NULL:
        return Scalar(literal(None, data_type))
    if data_type == DECIMAL and (whole := _truncated_decimal(frame, value.term)):
        return Scalar(cast(whole, "decimal(38,0)"))
    if data_type == DECIMAL and own_type == "integer":
        return Scalar(cast(value.term, "decimal(38,0)"))
    if data_type == DECIMAL and family_of(own_type) == "decimal":
        return Scalar(value.term)
    _note_differences(frame, own_type, data_type)
    dictionary = frame.algebra.dictionary
    # The dictionary has a cast that differs from xLM's as a function, such as "(long)".
    function = f"({_pig_name(dictionary, data_type)})"
    special = read_call(dictionary, ENGINE, function, [value.term], [family_of(own_type)])
    return Scalar(special or cast(value.term, data_type))


def _truncated_decimal(frame: RowFrame, term: Term) -> Term | None:
    """The whole decimal that the term casts to an integer, if it does. A biginteger may not fit a flow's integer."""
    match term:
        case Call("CAST", (Call("TRUNC") as whole, _)) if frame.family_of(whole) == "decimal":
            return whole if frame.family_of(term) == "integer" else None
    return None


def typed_as(frame: RowFrame, value: Scalar, data_type: str) -> Scalar:
    """The value, in this data type if it has none of its own."""
    return converted(frame, value, data_type) if value.is_untyped else value


def _note_differences(frame: RowFrame, own_type: str, data_type: str) -> None:
    node = frame.algebra.origin.name
    if own_type == "double" and data_type == "string":
        frame.scope.context.note(DOUBLE_AS_TEXT.format(node))
    elif data_type == DECIMAL:
        frame.scope.context.note(
            f"A bigdecimal that {node} loads or casts has {scale_of(DECIMAL)} places, also as text, unlike in Pig."
        )


def _pig_name(dictionary: Dictionary, data_type: str) -> str:
    entry = dictionary.entry(family_of(data_type), DATATYPE)
    if entry is None:
        return ""
    return next((mapping.name for mapping in dictionary.mappings(ENGINE, entry)), "")


def decimal_product(frame: RowFrame, product: Term, factors: Sequence[Term]) -> Scalar:
    """A product of decimals, rounded if need be. Places add up, until no digit would be left before the point."""
    factor_places = [scale_of(frame.type_of(factor)) for factor in factors]
    places = max(scale_of(DECIMAL), *factor_places)
    if scale_of(frame.type_of(product)) <= max(places, _MOST_PLACES):
        return Scalar(product)
    frame.scope.context.note(f"A product of bigdecimals in {frame.algebra.origin.name} is rounded to {places} places.")
    return Scalar(cast(product, f"decimal(38,{places})"))


def agreeing(frame: RowFrame, values: Sequence[Scalar], otherwise: str = UNTYPED) -> list[Scalar]:
    """The values, with each untyped one in the type of the others, or in the type `otherwise` if none has one."""
    typed = [value.term for value in values if not value.is_untyped]
    if any(isinstance(term, Parameter) for term in typed):
        # A parameter that is not in quotes is a number.
        otherwise = "double"
    known_types = [data_type for data_type in map(frame.type_of, typed) if data_type != UNKNOWN]
    wanted = _prevailing_type(known_types) if known_types else otherwise
    if family_of(wanted) == "decimal":
        wanted = DECIMAL
    return [typed_as(frame, value, wanted) for value in values]


def _prevailing_type(data_types: Sequence[str]) -> str:
    """The widest kind of number among the types, or else the last of them."""
    families = {family_of(data_type) for data_type in data_types}
    for family in reversed(NUMBERS):
        if family in families:
            return family
    return data_types[-1]


def chosen(condition: Term, if_true: Term, if_false: Term) -> Term:
    """Pig's ?:, which is null if its condition is."""
    if if_true == TRUE and if_false == FALSE:
        return condition
    if if_false == NULL or _is_never_null(condition):
        return call("IF", condition, if_true, if_false)
    return call("IF", condition, if_true, call("IF", call("NOT", condition), if_false, NULL))


def _is_never_null(condition: Term) -> bool:
    """Whether a condition is sure to be true or false. An AND is, if it tests for null all that its parts compare."""
    conjuncts = members("AND", condition)

    def has_value(term: Term) -> bool:
        if isinstance(term, Constant) and term != NULL:
            return True
        return call("NOT", call("IS NULL", term)) in conjuncts

    def is_decided(term: Term) -> bool:
        if has_value(term):
            return True
        if not isinstance(term, Call):
            return False
        if term.function in ("NOT", "OR"):
            return all(map(_is_never_null, term.arguments))
        if term.function in _COMPARISONS:
            return all(map(has_value, term.arguments))
        return term.function == "IS NULL"

    return all(map(is_decided, conjuncts))
