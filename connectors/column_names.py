"""Matching the columns that a source declares to those that its data has."""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from flowkb.kb.errors import RunError, did_you_mean, listing, near_spellings
from flowkb.relational.declarations import FILE_COLUMNS

_SEPARATORS = re.compile(r"[\s_\ufeff\u200b-]+")


def folded(name: str) -> str:
    """The name without letter case, or what may stand between and around its words: ` Unit_Price` gives `unitprice`."""
    return _SEPARATORS.sub("", unicodedata.normalize("NFKC", name).casefold())


def places_of(wanted: Iterable[str], present: Sequence[str], where: str) -> list[int]:
    """The place of each wanted column: under its exact name, or else under the one that is the same when folded."""
    by_name: dict[str, list[int]] = {}
    for place, name in enumerate(present):
        by_name.setdefault(name, []).append(place)
    return [_place_of(name, by_name.get(name, []), present, where) for name in wanted]


def absent_from(present: Iterable[str], wanted: Iterable[str]) -> list[str]:
    """The wanted columns that none of those which are present could be."""
    folded_names = set(map(folded, present))
    return [name for name in wanted if folded(name) not in folded_names]


def placed_columns(wanted: Sequence[str], settings: Mapping[str, str]) -> Sequence[str]:
    """The names of all a file's columns, in order, for a file whose columns go by place and not by a header."""
    if FILE_COLUMNS not in settings:
        return wanted
    names: list[str] = json.loads(settings[FILE_COLUMNS])
    return names


def _place_of(name: str, exact_places: list[int], present: Sequence[str], where: str) -> int:
    places = exact_places
    if not places:
        places = [place for place, other in enumerate(present) if folded(other) == folded(name)]
    if not places:
        raise _no_column(name, present, where)
    if len(places) > 1:
        numbers = listing(str(place + 1) for place in places)
        raise RunError(f"{where}: columns {numbers} could each be {name!r}.")
    return places[0]


def _no_column(name: str, present: Sequence[str], where: str) -> RunError:
    others = [other.strip()[:80] for other in present if other.strip()]
    hint = did_you_mean(near_spellings(name, others))
    if not hint:
        hint = f" It has {listing(others) or 'none'}."
    return RunError(f"{where}: there is no column {name!r}.{hint}")
