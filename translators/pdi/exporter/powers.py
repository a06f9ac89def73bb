"""Powers of ten, by which a flow rounds a double to so many places. The Calculator has no powers."""

from flowkb.kb.expressions.model import Call, Constant, Term, TypeName
from flowkb.relational.expressions.terms import formula, literal

#: No double is a higher power of ten.
_GREATEST_EXPONENT = 308


def power_of_ten(base: Term, exponent: Term) -> Term | None:
    """`POWER(10, n)` for an integer n, as the number that PDI reads from a text such as `1E2`."""
    match exponent:
        case Call("CAST", (whole, TypeName("double"))) if _whole_number(base) == 10:
            return formula("CAST('1E' || CAST($1 AS string) AS double)", whole)
    return None


def with_constants_folded(value: Term) -> Term:
    """The term with each constant power of ten worked out: `POWER(10, 1 + 1)` becomes 100."""
    if not isinstance(value, Call):
        return value
    arguments = tuple(map(with_constants_folded, value.arguments))
    if value.function == "POWER" and _whole_number(arguments[0]) == 10:
        exponent = _whole_number(arguments[1])
        if exponent is not None and abs(exponent) <= _GREATEST_EXPONENT:
            return literal(f"1e{exponent}", "double")
    return Call(value.function, arguments)


def _whole_number(value: Term) -> int | None:
    """The value of a constant that is a whole number, or of a sum of such."""
    match value:
        case Constant(str() as digits, "integer" | "double") if float(digits).is_integer():
            return int(float(digits))
        case Call("CAST", (operand, TypeName("double"))):
            return _whole_number(operand)
        case Call("+", (left, right)):
            one, other = _whole_number(left), _whole_number(right)
            return None if one is None or other is None else one + other
    return None
