"""Where an IP address is, by an mmdb file in MaxMind's nested form, or the flat one of DB-IP and IPinfo."""

import threading
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import maxminddb
import numpy as np
import pyarrow as pa

from flowkb.connectors.file_kinds import TELLING_BYTES, wrong_kind
from flowkb.kb.errors import RunError

_PLACE_SCHEMA = pa.schema({"latitude": pa.float64(), "longitude": pa.float64(), "country": pa.string()})
#: Past this many addresses, those that were looked up are forgotten.
_MOST_KEPT = 200_000
#: A file in which none of so many first networks has a place is about something else.
_SAMPLED_NETWORKS = 10_000


class _GeoPlace(NamedTuple):
    latitude: float | None
    longitude: float | None
    country: str | None


_NOWHERE = _GeoPlace(None, None, None)


def geoip(rows: Any, database: str) -> Any:
    """The place of each row's address, or nulls if the database lacks it. Each different address is looked up once."""
    addresses = rows.column("ipaddress").dictionary_encode()
    try:
        atlas = _atlas(database, Path(database).stat().st_mtime_ns)
        # Damage to a record shows only when it is looked up.
        with atlas.lock:
            places = atlas.places(addresses.dictionary.to_numpy(zero_copy_only=False))
    except (OSError, maxminddb.InvalidDatabaseError, UnicodeDecodeError) as error:
        raise RunError(f"{database} cannot be read as an mmdb file: {getattr(error, 'strerror', error)}") from None
    return places.take(addresses.indices)


class _Atlas(dict[str, int]):
    """For each address that was asked for, the number of its place.

    It is a dict with `__missing__`, so that an address which is known costs no call of Python code.
    """

    def __init__(self, database: str) -> None:
        #: Two steps of one flow may look addresses up at once.
        self.lock = threading.Lock()
        self._reader = _reader_of(database)
        self._has_ipv6 = self._reader.metadata().ip_version == 6
        self._place_numbers: dict[_GeoPlace, int] = {}

    def places(self, addresses: Any) -> Any:
        """A batch with a row for each address."""
        if len(self) > _MOST_KEPT:
            self.clear()
            self._place_numbers.clear()
        numbers = np.fromiter(map(self.__getitem__, addresses), np.int64, len(addresses))
        latitudes = [place.latitude for place in self._place_numbers]
        longitudes = [place.longitude for place in self._place_numbers]
        countries = [place.country for place in self._place_numbers]
        return pa.record_batch([latitudes, longitudes, countries], schema=_PLACE_SCHEMA).take(numbers)

    def __missing__(self, address: str) -> int:
        record = None
        if self._has_ipv6 or ":" not in address:
            record = self._reader.get(address.strip())
        number = self._place_numbers.setdefault(_place_in(record), len(self._place_numbers))
        self[address] = number
        return number


def _reader_of(database: str) -> Any:
    """The opened file. One of another kind is refused, and so is one that would give nulls for every address."""
    with Path(database).open("rb") as file:
        fault = wrong_kind(database, file.read(TELLING_BYTES), "an mmdb file")
    if fault:
        raise RunError(fault)
    reader = maxminddb.open_database(database)
    if all(_place_in(record) == _NOWHERE for _, record in islice(reader, _SAMPLED_NETWORKS)):
        kind = reader.metadata().database_type
        raise RunError(f"{database} is a database of the type {kind!r}, which has no places. Use a city database.")
    return reader


def _place_in(record: Any) -> _GeoPlace:
    if not isinstance(record, dict):
        return _NOWHERE
    position = record.get("location", record)
    country = record.get("country_code") or record.get("country")
    if isinstance(country, dict):
        country = country.get("iso_code")
    latitude = position.get("latitude", position.get("lat"))
    longitude = position.get("longitude", position.get("lng"))
    return _GeoPlace(_degrees(latitude), _degrees(longitude), country)


def _degrees(stored: float | str | None) -> float | None:
    """IPinfo stores a coordinate as text, which is empty if it is unknown."""
    if stored is None or stored == "":
        return None
    return float(stored)


@lru_cache(maxsize=2)
def _atlas(database: str, _modified: int) -> _Atlas:
    """The atlas of a file. The time is part of the cache's key, so that a file which has changed is read again."""
    return _Atlas(database)
