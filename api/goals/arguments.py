"""The arguments that say which plans are meant, as the public functions take them."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from flowkb.api.arguments import File, NameList

#: Every engine can count so many rows.
GREATEST_LIMIT = 2**31 - 1


class GoalArguments(NamedTuple):
    """Each has the meaning and the default that it has in `flowkb.plan`."""

    goal: NameList
    source: str | None = None
    sink: str | None = None
    have: NameList = ()
    via: NameList = ()
    avoid: NameList = ()
    constraints: Mapping[str, object] | None = None
    ape_config: File | Mapping[str, Any] | None = None
    where: str | Iterable[str] | None = ()
    order_by: NameList = ()
    limit: int | None = None
    distinct: bool = False
    empty_groups: bool = False
    allow_overlap: bool = False
    engine: str | None = None
    bind: Mapping[str, str] | None = None
    options: Mapping[str, object] | None = None
    auto_bind: bool = False

    @property
    def has_question_flags(self) -> bool:
        """Whether it has an argument that only a question takes."""
        flags = (self.where, self.order_by, self.distinct, self.empty_groups, self.allow_overlap)
        return any(flags) or self.limit is not None
