"""The functions that bikes.ttl describes."""

from decimal import Decimal
from math import ceil


def classify_terrain(metres: float, hill_from: float) -> dict[str, str]:
    return {"terrain": "hill" if metres >= hill_from else "valley"}


def price(seconds: int, per_minute: Decimal) -> dict[str, Decimal]:
    return {"fare": ceil(seconds / 60) * per_minute}
