"""The calls of ROUND and ROUND_EVEN that engines lack or get wrong, in terms of those that they get right.

DuckDB and Spark round a decimal only to a constant number of places. With any other, `ROUND(x, n)` is worked out from
the remainder of `x` by the *unit*, which is 10 to the power of `-n`.
"""

import sys
from dataclasses import dataclass, replace

from flowkb.relational.expressions.data_types import MOST_DIGITS, scale_of
from flowkb.relational.expressions.typed import Application, Typed
from flowkb.relational.expressions.typer import Typer

_GREATEST_EXPONENT = sys.float_info.max_10_exp
#: To more places than this, the scaling of an ordinary double could change its last digit.
_MOST_PLAIN_PLACES = 15

# In these formulas, $1 is the number, $2 the places, and $3 the unit or the engine's own ROUND.

#: Adding the remainder again reaches the next unit just when it is a half or more.
_HALF_AWAY = "$1 + $1 % $3 - ($1 + $1 % $3) % $3"
_HALF_TO_EVEN = f"IF(ABS($1 % ($3 * 2)) * 2 = $3, $1 - $1 % $3, {_HALF_AWAY})"
#: The engines' templates multiply by the power. No double is exactly 0.00001, so they would give 199999.99999999997.
_TO_TENS = "ROUND($1 / $3) * $3"
#: A double has no more than 17 digits, so rounding it at any later one leaves it as it is.
_TO_ANY_PLACES = f"""CASE
    WHEN $2 < -{_GREATEST_EXPONENT} THEN $1 * 0
    WHEN $2 < 0 THEN ROUND($1 / POWER(10, -$2)) * POWER(10, -$2)
    WHEN $2 > {_GREATEST_EXPONENT} THEN $1
    WHEN ABS($1) >= POWER(10, 16 - $2) THEN $1
    ELSE $3 END"""


@dataclass(frozen=True, kw_only=True)
class _OwnRound(Application):
    """A call that is left to the engine's own ROUND."""


def rewritten(call: Application, typer: Typer) -> Typed | None:
    """What to print for a call that rounds. None if the call can be printed as it is."""
    if call.function.name not in ("ROUND", "ROUND_EVEN") or len(call.arguments) != 2 or isinstance(call, _OwnRound):
        return None
    number, places = call.arguments
    constant = _constant_of(places)
    if constant is not None and places.constant is None:
        return replace(call, arguments=(number, typer.literal(str(constant), "integer")))
    if call.family == "double":
        return _of_double(call, constant, typer)
    if call.function.name == "ROUND" and constant is not None and abs(constant) < MOST_DIGITS:
        return None
    return typer.converted(_of_exact_number(call, constant, typer), call.data_type)


def _constant_of(places: Typed) -> int | None:
    """The places, if they are a constant or a sum of constants, as they are in the meaning of ROUND_DECIMAL."""
    if isinstance(places, Application) and places.function.name == "+":
        first, second = map(_constant_of, places.arguments)
        return None if first is None or second is None else first + second
    return None if places.constant is None else int(places.constant)


def _of_double(call: Application, constant: int | None, typer: Typer) -> Typed | None:
    if call.function.name != "ROUND" or (constant is not None and 0 <= constant <= _MOST_PLAIN_PLACES):
        return None
    number, places = call.arguments
    if constant is not None and -_GREATEST_EXPONENT <= constant < 0:
        return typer.formula(_TO_TENS, number, places, typer.literal(f"1e{-constant}", "double"))
    return typer.formula(_TO_ANY_PLACES, number, places, _OwnRound(**vars(call)))


def _of_exact_number(call: Application, constant: int | None, typer: Typer) -> Typed:
    number, places = call.arguments
    scale = scale_of(number.data_type)
    data_type = f"decimal({MOST_DIGITS},{scale})"
    # With fewer places than these, the unit is greater than any value of the type.
    fewest = scale + 1 - MOST_DIGITS
    formula = _HALF_AWAY if call.function.name == "ROUND" else _HALF_TO_EVEN
    if constant is not None and fewest <= constant < scale:
        unit: Typed = typer.literal(f"1e{-constant}", "decimal")
    else:
        unit = typer.formula(f"CAST('1e' || (0 - $1) AS {data_type})", places)
        formula = f"CASE WHEN $2 >= {scale} THEN $1 WHEN $2 < {fewest} THEN $1 * 0 ELSE {formula} END"
    # An integer too is made a decimal, since its unit may need more than 64 bits.
    return typer.formula(formula, typer.converted(number, data_type), places, unit)
