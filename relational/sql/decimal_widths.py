"""Which operands of decimal arithmetic DuckDB must be given in all 38 digits.

DuckDB multiplies two *narrow* decimals, which are those of at most 18 digits, in 18 digits, and fails if the product
needs more. With `price` and `rate` of the type decimal(15,2), `price * rate` is therefore written
`CAST(price AS DECIMAL(38,2)) * rate`. It also takes a remainder in doubles, if the operands' places cannot be aligned
in 38 digits.
"""

from flowkb.relational.expressions.data_types import MOST_DIGITS, NARROW_DIGITS, precision_of, scale_of
from flowkb.relational.expressions.typed import Application, Cast, Column, Literal, Typed

_DIGITS_OF_AN_INTEGER = 19


def widening_casts(call: Application) -> dict[int, str]:
    """The data type that each operand must be cast to, by its place. Most calls need none."""
    if call.family != "decimal":
        return {}
    if call.function.name == "*":
        return _casts_of_product(call)
    if call.function.name == "%":
        return _casts_of_remainder(call)
    return {}


def _casts_of_product(product: Application) -> dict[int, str]:
    if _most_digits(product) <= NARROW_DIGITS or any(map(_is_wide, product.arguments)):
        return {}
    # One wide factor is enough. The engine can try a query without the cast of a column, so a column comes first.
    place = 0
    if _is_decimal_column(product.arguments[1]) and not _is_decimal_column(product.arguments[0]):
        place = 1
    return {place: f"decimal({MOST_DIGITS},{scale_of(product.arguments[place].data_type)})"}


def _casts_of_remainder(remainder: Application) -> dict[int, str]:
    casts = {}
    for place, operand in enumerate(remainder.arguments):
        digits = MOST_DIGITS if _is_wide(operand) else max(_most_digits(operand), _DIGITS_OF_AN_INTEGER)
        if digits - scale_of(operand.data_type) + scale_of(remainder.data_type) > MOST_DIGITS:
            casts[place] = remainder.data_type
    return casts


def _is_decimal_column(value: Typed) -> bool:
    return isinstance(value, Column) and value.family == "decimal"


def _is_wide(value: Typed) -> bool:
    """Whether DuckDB is sure to hold the value, as it is printed, in more than 18 digits."""
    # A column is not, since in an exported script it has the type that DuckDB gave its expression.
    if value.family != "decimal" or not isinstance(value, Cast | Application):
        return False
    if isinstance(value, Cast):
        return precision_of(value.data_type) > NARROW_DIGITS
    if value.function.name in ("+", "-"):
        return any(map(_is_wide, value.arguments))
    if value.function.name == "*":
        return _most_digits(value) > NARROW_DIGITS
    return value.function.name == "SUM"


def _most_digits(value: Typed) -> int:
    """The most digits that an integer or a decimal can have, with those after the point."""
    if isinstance(value, Literal) and value.text and (value.is_numeral or value.family == "integer"):
        return sum(map(str.isdigit, value.text))
    if value.family != "decimal":
        return _DIGITS_OF_AN_INTEGER
    if isinstance(value, Application) and value.function.name == "*":
        return sum(map(_most_digits, value.arguments))
    if isinstance(value, Application) and value.function.name in ("+", "-"):
        whole_digits = max(_most_digits(operand) - scale_of(operand.data_type) for operand in value.arguments)
        return whole_digits + 1 + scale_of(value.data_type)
    return precision_of(value.data_type)
