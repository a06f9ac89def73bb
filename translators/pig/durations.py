"""A time that is moved by a duration, which Pig writes as a text in ISO 8601.

AddDuration(t, 'P1Y2DT1H')   ->   ADD_SECONDS(ADD_DAYS(ADD_MONTHS(t, 12), 2), 3600)
"""

import re
from collections import Counter

from flowkb.kb.expressions.model import Call, Constant, Term, members
from flowkb.relational.expressions.terms import call
from flowkb.translators.pig.fields import Scalar
from flowkb.translators.pig.syntax import UnknownConstructError

#: The direction in which each of Pig's functions moves a time.
SIGNS = {"AddDuration": 1, "SubtractDuration": -1}
_DURATION = re.compile(
    "P(?:{n}Y)?(?:{n}M)?(?:{n}W)?(?:{n}D)?(?:T(?:{n}H)?(?:{n}M)?(?:{n}S)?)?".format(n="(-?[0-9]{1,12})")
)
#: For each of its parts: the function that adds it, and how many of that function's units it has.
_UNITS = (
    ("ADD_MONTHS", 12),
    ("ADD_MONTHS", 1),
    ("ADD_DAYS", 7),
    ("ADD_DAYS", 1),
    ("ADD_SECONDS", 3600),
    ("ADD_SECONDS", 60),
    ("ADD_SECONDS", 1),
)


def shifted(name: str, time: Term, duration: Term) -> Scalar:
    """The time after one of `SIGNS`. The duration is a constant, or a CONCAT of one number with its unit."""
    # A number that is computed is read as 1, and is then a factor of the result.
    written = ""
    factors = []
    is_constant = True
    for part in members("||", duration):
        if isinstance(part, Constant):
            written += part.text or ""
            continue
        written += "1"
        is_constant = False
        if isinstance(part, Call) and part.function == "CAST":
            factors.append(part.arguments[0])
    found = _DURATION.fullmatch(written)
    counts = found.groups() if found else ()
    is_one_factor = len(factors) == 1 and list(filter(None, counts)) == ["1"]
    if not found or not (is_constant or is_one_factor):
        raise UnknownConstructError(name, f"{name} is supported only with a constant duration.")
    amounts: Counter[str] = Counter()
    for (function, size), count in zip(_UNITS, counts, strict=True):
        amounts[function] += SIGNS[name] * size * int(count or 0)
    for function, amount in amounts.items():
        if amount:
            time = call(function, time, call("*", factors[0], amount) if factors else amount)
    return Scalar(time)
