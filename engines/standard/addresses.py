"""Where an IP address is, by an mmdb file in MaxMind's nested form or DB-IP's flat one."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import maxminddb
import pyarrow as pa

from flowkb.kb.errors import RunError

_PLACE = pa.schema({"latitude": pa.float64(), "longitude": pa.float64(), "country": pa.string()})
_NOWHERE = (None, None, None)


def geoip(rows: Any, database: str) -> Any:
    """An address that the database lacks gets nulls. Each different address in the batch is looked up once."""
    try:
        look_up = _looker(database, Path(database).stat().st_mtime_ns)
    except (OSError, maxminddb.InvalidDatabaseError) as error:
        raise RunError(f"{database} cannot be read as an mmdb file: {getattr(error, 'strerror', error)}") from None
    distinct = rows.column("ipaddress").dictionary_encode()
    places = list(map(look_up, distinct.dictionary.to_pylist())) or [_NOWHERE]
    return pa.record_batch(list(map(list, zip(*places, strict=True))), schema=_PLACE).take(distinct.indices)


@lru_cache(maxsize=2)
def _looker(database: str, _changed: int) -> Callable[[str], tuple[Any, ...]]:
    reader = maxminddb.open_database(database)
    has_six = reader.metadata().ip_version == 6

    @lru_cache(maxsize=200_000)
    def look_up(address: str) -> tuple[Any, ...]:
        record: Any = reader.get(address.strip()) if has_six or ":" not in address else None
        if not record:
            return _NOWHERE
        place, country = record.get("location", record), record.get("country_code") or record.get("country")
        return (
            place.get("latitude"),
            place.get("longitude"),
            country.get("iso_code") if isinstance(country, dict) else country,
        )

    return look_up
