"""What a question asks for. In its expressions, a name is the label of one of its subjects."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from flowkb.kb.catalogue.model import Parameter
from flowkb.kb.catalogue.types import Type
from flowkb.kb.expressions.model import Call, Name, Term, walk
from flowkb.planner.request import Role

COUNT_ROWS = Call("COUNT_ROWS")
#: The aggregates that a repeated row cannot change.
_IDEMPOTENT = ("MIN", "MAX", "COUNT_DISTINCT")

#: The data type of an expression, given those of its names. It raises InputError if they do not fit it.
Typing = Callable[[Term, Mapping[str, str]], str]


class Subject(NamedTuple):
    """A type that the question names, in its role."""

    #: `type`, or `type@role`.
    label: str
    type: Type
    role: Role | None

    @property
    def parameter(self) -> Parameter:
        return Parameter(self.label, (self.type,))


class Output(NamedTuple):
    term: Term
    #: Its column's name. A plain type with none takes that of its field.
    name: str


class Question(NamedTuple):
    subjects: dict[str, Subject]
    outputs: tuple[Output, ...]
    #: On each row, and on each group.
    conditions: tuple[Term, ...]
    conditions_on_totals: tuple[Term, ...]
    #: Each different aggregate. Those in one list are taken over the same rows.
    parts: tuple[tuple[Call, ...], ...]
    #: The outputs that have no aggregate.
    keys: tuple[Output, ...]
    #: The subjects that only the sink takes.
    for_the_sink: tuple[str, ...]
    typing: Typing
    #: What holds for all its plans.
    warnings: tuple[str, ...] = ()

    @property
    def has_totals(self) -> bool:
        return bool(self.parts[0])

    def carried(self, totals: Iterable[Call]) -> list[str]:
        """The subjects that must be in the last tuple of the part that has these totals."""
        return list(dict.fromkeys([*labels_in(*(each.term for each in self.keys), *totals), *self.for_the_sink]))


def labels_in(*terms: Term) -> list[str]:
    return list(dict.fromkeys(each.name for term in terms for each in walk(term) if isinstance(each, Name)))


def counts_rows(total: Call) -> bool:
    """Whether it would be wrong if the rows of its values were repeated."""
    return total.function not in _IDEMPOTENT and bool(labels_in(total))
