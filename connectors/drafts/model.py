"""The tables and columns that a draft describes, and the rules for their names.

A column has a *data type*, which says how it is stored, and a *semantic type*, which says what it means.
"""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import NamedTuple

from flowkb.kb.catalogue.values import is_plain_text
from flowkb.kb.errors import InputError

#: Of one table. Each column takes some milliseconds, and gets a type of its own.
MOST_DRAFTED_COLUMNS = 5_000

_IDENTIFIER_NAME = re.compile(r"(?i:(?:^|[\W_])(?:id|key|sk|code))$|[a-z]I[dD]$")
#: A run of the letters and digits that Turtle allows in a local name.
_WORD = re.compile(r"[A-Za-z0-9\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u02ff\u0370-\u1fff\u3001-\ud7ff]+")
_SHORT_PREFIX = re.compile(r"[a-z]{1,3}_")
#: Labels that mean nothing without the name of their table.
_GENERIC_LABELS = ("id", "key", "sk", "code", "name")
#: What starts a comment on something that the draft could not tell.
CHECK = "Check:"


class DraftColumn(NamedTuple):
    """A column of a table, or a parameter or an output of a function."""

    label: str
    data_type: str
    #: The name of its semantic type, if the user gave that.
    stated_type: str | None = None
    #: The name to find or make its semantic type by, if not its label.
    type_name: str | None = None
    #: Whether a function takes it, and so needs it in its own data type.
    is_input: bool = False
    #: Whether another column refers to it, or it to another.
    is_identifier: bool = False
    #: Whether its data type is no guess, since it is declared where it is stored or holds for every row.
    is_certain: bool = False
    #: Whether it is stored as text, and yet its cells may all be numbers or dates.
    may_be_typed: bool = False
    #: Whether the files of its table store it in types that only text could hold together.
    has_several_types: bool = False
    #: Whether its values are such as the standard type of its name has.
    is_standard: bool = False
    #: A column with the type that is above its own.
    parent: "DraftColumn | None" = None
    #: A further name for its type.
    synonym: str | None = None
    #: The comments above it.
    notes: tuple[str, ...] = ()
    #: The same column with the type of a key that it may refer to, to be left commented out.
    alternative: "DraftColumn | None" = None


class ColumnReading(NamedTuple):
    """How a column of text is to be read."""

    data_type: str
    settings: Mapping[str, str] = MappingProxyType({})
    notes: tuple[str, ...] = ()
    #: Whether its values are such that no word for null can be one of them.
    takes_markers: bool = False
    #: Whether a run must be told more, since the values can be read in two ways.
    is_undecided: bool = False
    #: Whether its numbers need no setting for their decimal mark.
    is_plain: bool = False
    #: Those of the file's markers that would be null in it, and those of them that it has.
    null_texts: tuple[str, ...] = ()
    found_nulls: tuple[str, ...] = ()


class DraftOption(NamedTuple):
    label: str
    data_type: str
    #: None if it has none.
    default: object


class TablePlace(NamedTuple):
    #: It may be empty.
    schema: str
    table: str


class ColumnPlace(NamedTuple):
    table: str
    label: str


@dataclass
class DraftTable:
    name: str
    #: Where it is, by predicate: `fk:file`, or `fk:table` and `fk:connection`.
    facts: dict[str, str]
    columns: list[DraftColumn]
    key: tuple[str, ...] = ()
    #: By label, the column that each of its own refers to.
    references: dict[str, ColumnPlace] = field(default_factory=dict)
    #: The settings that its files are read with, by name.
    settings: dict[str, str] = field(default_factory=dict)
    #: That of its CSV files, which is a setting too unless it is a comma.
    delimiter: str = ""
    #: Unique columns beside its key, which others refer to.
    other_keys: list[tuple[str, ...]] = field(default_factory=list)
    #: By label, why a reference that is not declared is believed.
    evidence: dict[str, str] = field(default_factory=dict)
    #: By label, the column that each may refer to, and what speaks for and against that.
    doubtful_references: dict[str, tuple[ColumnPlace, str]] = field(default_factory=dict)
    #: The comments above it.
    notes: list[str] = field(default_factory=list)

    @cached_property
    def _common_prefix(self) -> str:
        prefixes = {_short_prefix(column.label) for column in self.columns}
        return prefixes.pop() if len(self.columns) > 1 and len(prefixes) == 1 else ""

    def stem(self, label: str) -> str:
        """The label without a short prefix that all the columns have: `o_totalprice` gives `totalprice`."""
        return label[len(self._common_prefix) :]

    def type_name(self, label: str) -> str:
        """The name that the label suggests for a semantic type: `id` in `orders` gives `order_id`."""
        stem = self.stem(label)
        if stem.lower() in _GENERIC_LABELS:
            return f"{singular(self.name)}_{stem}"
        return stem


def check(doubt: str) -> str:
    """The comment for something that the data does not tell, and the user should look at."""
    return f"{CHECK} {doubt}"


def check_width(columns: int, where: str) -> None:
    """Raise InputError for a table that has more columns than a draft can describe."""
    if columns > MOST_DRAFTED_COLUMNS:
        advice = "Keep fewer, or describe those that you need by hand."
        raise InputError(f"it has over {MOST_DRAFTED_COLUMNS:,} columns, the limit for a draft. {advice}", where)


def check_labels(labels: list[str], where: str) -> None:
    """Raise InputError unless each of a table's columns has a label that a flow can use."""
    if not labels:
        raise InputError("it has no columns.", where)
    check_width(len(labels), where)
    if len(set(labels)) < len(labels) or not all(labels):
        raise InputError("it needs a header that gives each column a name of its own.", where)
    for label in labels:
        if not is_plain_text(label):
            raise InputError(f"no engine accepts {label!r} as a column name. Rename it.", where)


def singular(name: str) -> str:
    if name == "people":
        return "person"
    if name.endswith(("sses", "xes", "ches", "shes", "statuses")):
        return name.removesuffix("es")
    if name.endswith("ies"):
        return name.removesuffix("ies") + "y"
    return re.sub(r"(?<=[^su])s$", "", name)


def is_identifier_name(name: str) -> bool:
    """Whether the name is like `id`, `order_key` or `customerId`."""
    return bool(_IDENTIFIER_NAME.search(name))


def local_name(name: str) -> str:
    """The name as Turtle can have it after a prefix: `unitPrice (EUR)` gives `unit_price_eur`."""
    separated = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", unicodedata.normalize("NFC", name))
    return "_".join(_WORD.findall(separated)).lower() or "field"


def _short_prefix(label: str) -> str:
    prefix = _SHORT_PREFIX.match(label.lower())
    return prefix[0] if prefix else ""
