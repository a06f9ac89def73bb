"""The dates and timestamps of a Parquet file, in the calendar that every engine has, and in the years 1 to 9999.

Parquet stores a date as a count of days from 1970, and engines name a day by the Gregorian calendar, however early it
is. Spark 2, and later ones in their LEGACY mode, name the days before 15 October 1582 by the Julian calendar. Their
1 January 1000 would be read as 6 January, and their 1 January of the year 1 as a day of the year 0. So such counts
are *rebased*: each becomes that of the Gregorian day with the same name, as it does when Spark reads it.
"""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from flowkb.kb.errors import RunError

_EPOCH = date(1970, 1, 1)
_FIRST_DAY = (date.min - _EPOCH).days
_LAST_DAY = (date.max - _EPOCH).days
_FIRST_GREGORIAN_DAY = (date(1582, 10, 15) - _EPOCH).days
#: Before this day, Spark's legacy calendar may also shift a time by its zone's history.
_FIRST_UNSHIFTED_DAY = (date(1900, 1, 1) - _EPOCH).days
#: The days from 1 March of the year 0, in the Julian calendar, to 1970.
_JULIAN_DAYS_TO_EPOCH = 719_470
_TICKS_PER_DAY = {"s": 86_400, "ms": 86_400_000, "us": 86_400_000_000, "ns": 86_400_000_000_000}
_UTC_NAMES = (b"UTC", b"Etc/UTC", b"GMT", b"Etc/GMT", b"Z", b"+00:00")


class ParquetTimes:
    """It corrects and checks the columns of one file."""

    def __init__(self, path: str, file: Any) -> None:
        self._path = path
        self._facts: Mapping[bytes, bytes] = file.metadata.metadata or {}
        self._int96_columns = {column.path for column in file.schema if column.physical_type == "INT96"}

    def corrected(self, name: str, column: Any, earlier_rows: int) -> Any:
        """Some rows of a column, rebased if they need it. It raises RunError for a time that cannot be given."""
        import pyarrow.compute as pc

        is_date = pa.types.is_date32(column.type)
        if not is_date and not pa.types.is_timestamp(column.type):
            return column
        ticks_per_day = 1 if is_date else _TICKS_PER_DAY[column.type.unit]
        counts = column.view(pa.int32() if is_date else pa.int64())
        least, greatest = pc.min_max(counts).as_py().values()
        if least is None or (least // ticks_per_day >= _FIRST_GREGORIAN_DAY and greatest // ticks_per_day <= _LAST_DAY):
            return column

        def refuse(is_faulty: Any, cause: str) -> None:
            if is_faulty.any():
                row = earlier_rows + int(is_faulty.argmax()) + 1
                raise RunError(f"{self._path}, row {row}, column {name!r}: {cause}")

        days, ticks_in_day = np.divmod(counts.fill_null(0).to_numpy().astype(np.int64), ticks_per_day)
        if self._is_julian(name, column.type):
            is_early = days < _FIRST_GREGORIAN_DAY
            # In another zone, Spark also shifts such a time by that zone's history as Java has it.
            if not is_date and self._facts.get(b"org.apache.spark.timeZone") not in _UTC_NAMES:
                cause = "this time is before 1583, in Spark's legacy calendar and a zone that may not be UTC."
                refuse(is_early, f"{cause} Have Spark write the file again, with the rebase mode CORRECTED.")
            days[is_early] = _rebased(days[is_early])
        refuse((days < _FIRST_DAY) | (days > _LAST_DAY), "this time is out of range. The years are 1 to 9999.")
        is_null = column.is_null().to_numpy(zero_copy_only=False)
        return pa.array(days * ticks_per_day + ticks_in_day, counts.type, mask=is_null).view(column.type)

    def _is_julian(self, name: str, kind: Any) -> bool:
        if name in self._int96_columns:
            return b"org.apache.spark.legacyINT96" in self._facts or _is_from_spark_before(b"3.1", self._facts)
        # A timestamp with no zone is a type that Spark has had only since it left the Julian calendar.
        if pa.types.is_timestamp(kind) and kind.tz is None:
            return False
        return _has_julian_dates(self._facts)


def has_plain_dates(path: str, fields: Iterable[Any]) -> bool:
    """Whether a local file's statistics show that these fields have no time to correct, so an engine may scan it."""
    ticks_per_day = {}
    for field in fields:
        if pa.types.is_date32(field.type):
            ticks_per_day[field.name] = 1
        elif pa.types.is_timestamp(field.type):
            ticks_per_day[field.name] = _TICKS_PER_DAY[field.type.unit]
    if not ticks_per_day:
        return True
    metadata = pyarrow.parquet.read_metadata(path)
    first_day = _FIRST_UNSHIFTED_DAY if _has_julian_dates(metadata.metadata or {}) else _FIRST_DAY
    for place, column in enumerate(metadata.schema):
        ticks = ticks_per_day.get(column.path)
        if ticks is None:
            continue
        for number in range(metadata.num_row_groups):
            statistics = metadata.row_group(number).column(place).statistics
            if statistics is None:
                return False
            if statistics.num_values == 0:
                continue
            if not statistics.has_min_max:
                return False
            if statistics.min_raw // ticks < first_day or statistics.max_raw // ticks > _LAST_DAY:
                return False
    return True


def _has_julian_dates(facts: Mapping[bytes, bytes]) -> bool:
    return b"org.apache.spark.legacyDateTime" in facts or _is_from_spark_before(b"3.0", facts)


def _is_from_spark_before(release: bytes, facts: Mapping[bytes, bytes]) -> bool:
    # Releases are compared as text, as Spark compares them.
    return facts.get(b"org.apache.spark.version", release) < release


def _rebased(days: Any) -> Any:
    """The Gregorian days with the names that these have in the Julian calendar. A missing 29 February is 1 March."""
    # Years are counted from March, so that a leap day is the last of its year.
    since_year_0 = days + _JULIAN_DAYS_TO_EPOCH
    years = (4 * since_year_0 + 3) // 1461
    since_march = since_year_0 - 1461 * years // 4
    first_of_march = np.datetime64("0000-03") + years * np.timedelta64(12, "M")
    return first_of_march.astype("datetime64[D]").astype(np.int64) + since_march
