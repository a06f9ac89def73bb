"""The values that a database would round to fit their column, with no error. A write refuses them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any, Protocol

import pyarrow as pa

from flowkb.connectors.arrow_types import is_number
from flowkb.connectors.python_values import array_of
from flowkb.kb.errors import RunError

#: The decimal places of a second that a flow's timestamps have.
_MICROSECOND_DIGITS = 6
#: By the bits of a floating-point column: any number of so many digits comes back from it as it was written.
_SAFE_DIGITS = {32: 6, 64: 15}
#: The error that is put down to arithmetic on doubles: a share of the value, or of the column's last place.
_NOISE = 1e-14
_NOISE_OF_A_PLACE = 1e-4
_TIME_AFTER_MIDNIGHT = r"[ T](0?[1-9]\d?:\d|00?:[0:.]*[1-9])"


class ColumnCapacity(Protocol):
    """How much of a value a column keeps."""

    def can_round(self, kind: Any) -> bool:
        """Whether any value of this Arrow type would be rounded."""

    def first_rounded(self, values: Any) -> int | None:
        """The place of the first value in the array that would be rounded."""

    def explanation(self) -> str:
        """The cause and the way out, which follow "since" in a message."""


@dataclass(frozen=True)
class PlacesOfSecond:
    places: int

    def can_round(self, kind: Any) -> bool:
        return self.places < _MICROSECOND_DIGITS and bool(pa.types.is_timestamp(kind) or pa.types.is_string(kind))

    def first_rounded(self, values: Any) -> int | None:
        import pyarrow.compute as pc

        if pa.types.is_string(values.type):
            return _first_true(pc.match_substring_regex(values, rf":\d\d\.\d{{{self.places},}}[1-9]"))
        smallest_step = 10 ** (_MICROSECOND_DIGITS - self.places)
        return _first_true(pc.not_equal(values, pc.floor_temporal(values, smallest_step, "microsecond")))

    def explanation(self) -> str:
        advice = "Give the column more, or truncate the time in the flow."
        return f"the column keeps {self.places} decimal places of a second. {advice}"


class WholeDays:
    """A column of dates. It is only given texts to check, since a timestamp is made a date before it is written."""

    def can_round(self, kind: Any) -> bool:
        return bool(pa.types.is_string(kind))

    def first_rounded(self, values: Any) -> int | None:
        import pyarrow.compute as pc

        return _first_true(pc.match_substring_regex(values, _TIME_AFTER_MIDNIGHT))

    def explanation(self) -> str:
        return "the column keeps no time of day. Make it a timestamp, or CAST the value to a date in the flow."


@dataclass(frozen=True)
class DecimalPlaces:
    #: PostgreSQL allows fewer than none, for a column that rounds to tens or hundreds.
    places: int

    def can_round(self, kind: Any) -> bool:
        if pa.types.is_decimal(kind) or pa.types.is_integer(kind):
            return self.places < getattr(kind, "scale", 0)
        return bool(pa.types.is_floating(kind) or pa.types.is_string(kind))

    def first_rounded(self, values: Any) -> int | None:
        plainly_fits = rf"^-?\d+(\.\d{{0,{self.places}}}0*)?$" if self.places >= 0 else "^0$"
        for place, number in _doubtful_numbers(values, plainly_fits).items():
            _, digits, exponent = number.as_tuple()
            surplus = -int(exponent) - self.places
            if surplus <= 0 or not any(digits[-surplus:]):
                continue
            if not (pa.types.is_floating(values.type) and self._is_off_by_noise(float(number))):
                return place
        return None

    def _is_off_by_noise(self, double: float) -> bool:
        """Whether only the error of binary arithmetic keeps the double from fitting, as with `0.1 + 0.2`."""
        last_place = 10.0**-self.places
        return math.isclose(double, round(double, self.places), rel_tol=_NOISE, abs_tol=last_place * _NOISE_OF_A_PLACE)

    def explanation(self) -> str:
        return f"the column keeps {self.places} decimal places. Give the column more, or use ROUND in the flow."


@dataclass(frozen=True)
class FloatBits:
    """A number is kept if it is stored exactly, or reads back with the same digits, as 0.1 does."""

    bits: int

    def can_round(self, kind: Any) -> bool:
        return kind != self._kind() and (is_number(kind) or bool(pa.types.is_string(kind)))

    def first_rounded(self, values: Any) -> int | None:
        if pa.types.is_floating(values.type):
            return self._first_rounded_double(values)
        numbers = _doubtful_numbers(values, rf"^-?[\d.]{{1,{_SAFE_DIGITS[self.bits]}}}0*(\.0*)?$")
        doubles = array_of([float(number) for number in numbers.values()], pa.float64())
        stored = doubles.cast(self._kind(), safe=False)
        texts = stored.cast(pa.string()).to_pylist()
        for (place, number), exact, text in zip(numbers.items(), stored.to_pylist(), texts, strict=True):
            if number not in (Decimal(exact), Decimal(text)):
                return place
        return None

    def explanation(self) -> str:
        advice = "Give the column a wider type, or use ROUND in the flow."
        return f"the column keeps only about {_SAFE_DIGITS[self.bits]} digits. {advice}"

    def _first_rounded_double(self, doubles: Any) -> int | None:
        import pyarrow.compute as pc

        stored = doubles.cast(self._kind(), safe=False)
        is_inexact = pc.and_(pc.not_equal(stored.cast(doubles.type), doubles), pc.is_finite(doubles))
        has_other_digits = pc.not_equal(stored.cast(pa.string()).cast(doubles.type), doubles)
        return _first_true(pc.and_(is_inexact, has_other_digits))

    def _kind(self) -> Any:
        return pa.float32() if self.bits == 32 else pa.float64()


def without_rounding(batches: Iterable[Any], name: str, capacity: ColumnCapacity, table: str) -> Iterator[Any]:
    """The same batches. It raises RunError at a value that the column of this name would round."""
    earlier_rows = 0
    for batch in batches:
        values = batch.column(name)
        place = capacity.first_rounded(values)
        if place is not None:
            where = f"The rows for the table {table}, row {earlier_rows + place + 1}, column {name!r}"
            raise RunError(f"{where}: {values[place]} would be rounded, since {capacity.explanation()}")
        earlier_rows += batch.num_rows
        yield batch


def _first_true(flags: Any) -> int | None:
    import pyarrow.compute as pc

    places = pc.indices_nonzero(flags)
    return int(places[0].as_py()) if len(places) else None


def _doubtful_numbers(values: Any, plainly_fits: str) -> dict[int, Decimal]:
    """The finite numbers whose text does not match the pattern, by their places. That of a double is its shortest."""
    import pyarrow.compute as pc

    texts = values.cast(pa.string())
    places = pc.indices_nonzero(pc.invert(pc.match_substring_regex(texts, plainly_fits)))
    numbers = {}
    for place, text in zip(places.to_pylist(), texts.take(places).to_pylist(), strict=True):
        try:
            number = Decimal(text)
        except InvalidOperation:
            # The database says what is wrong with it.
            continue
        if number.is_finite():
            numbers[place] = number
    return numbers
