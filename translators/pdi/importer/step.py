"""One step while it is read: its settings, and the streams that reach it.

A function that reads a step can fail in four ways, and `graph_reader.py` answers each:

- InputError: flowkb cannot say what the step does, so it is kept as an engine-specific node.
- NoValueError: it needs a variable that has no value, and is kept likewise.
- FaultyStepError: PDI would fail on the step too, so the file is refused.
- UndeclaredFieldError: the field is added where the stream is open, and the step is read again.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import TypeAlias

from flowkb.kb.dictionary.model import DATATYPE
from flowkb.kb.errors import InputError, did_you_mean, near_spellings
from flowkb.kb.expressions.model import Term
from flowkb.relational.algebra import Algebra
from flowkb.relational.expressions.data_types import TIMES
from flowkb.relational.expressions.terms import literal
from flowkb.relational.expressions.typed import UNKNOWN
from flowkb.relational.operators.foreign import Foreign
from flowkb.relational.relation import Relation, in_order, is_name
from flowkb.translators.context import Context
from flowkb.translators.functions import read_call
from flowkb.translators.pdi.elements import PdiElement
from flowkb.translators.pdi.importer.conversions import plain_value
from flowkb.translators.pdi.importer.streams import PdiStream, merged
from flowkb.translators.pdi.masks import Mask
from flowkb.translators.pdi.variables import PdiVariables
from flowkb.translators.pdi.vocabulary import ENGINE

#: The data type of a BigNumber whose places are not known, or are more than `_MOST_PLACES`.
USUAL_DECIMAL = "decimal(38,9)"
_MOST_PLACES = 30
#: Among a step's streams by their targets, this stands for each target that is not named.
OTHER_TARGETS = ""


@dataclass(frozen=True)
class StoredStream:
    """What a step gives that writes its rows, and also passes them on."""

    sink: Relation
    stream: PdiStream


#: One stream for all steps that follow, one for each by its name, or a sink and a stream.
StepOutput: TypeAlias = PdiStream | Mapping[str, PdiStream] | StoredStream


class FaultyStepError(Exception):
    """PDI would fail on the step too."""


class UndeclaredFieldError(Exception):
    """The step uses a field that its stream may well have, since that is open."""

    def __init__(self, stream: PdiStream, name: str) -> None:
        self.stream = stream
        self.name = name


@dataclass(frozen=True)
class LazyField:
    """A field that is read with "Lazy conversion": the file's rows while it is still text, and its description."""

    stream: PdiStream
    field: PdiElement


@dataclass
class Transformation:
    """What the steps of one file share."""

    root: PdiElement
    context: Context
    algebra: Algebra
    variables: PdiVariables
    #: The folder of the project that a pipeline of Hop's is in.
    hop_project: Path | None
    #: By the name of each of Sequence's counters, the streams that have drawn on it.
    counters: dict[str, list[PdiStream]] = field(default_factory=dict)
    #: By the hidden column that has the text of each.
    lazy_fields: dict[str, LazyField] = field(default_factory=dict)

    @property
    def is_hop_pipeline(self) -> bool:
        return self.root.tag.name == "pipeline"


class PdiStep(PdiElement):
    def __init__(
        self, element: PdiElement, transformation: Transformation, inputs: Mapping[str, PdiStream], errors_to: str = ""
    ) -> None:
        super().__init__(element.tag)
        self.transformation = transformation
        self.context = transformation.context
        self.algebra = transformation.algebra
        self.variables = transformation.variables
        #: By the step that each comes from, in the order of the hops.
        self.inputs = dict(inputs)
        #: The step that gets the rows which this one rejects.
        self.errors_to = errors_to
        #: The sinks that fail the run where PDI would fail on the step's rows.
        self.checks: list[Relation] = []

    def fail_on(self, rows: Relation, fields: Sequence[str], cause: str) -> None:
        """Have a run fail if there are any such rows, and show these fields of one."""
        with self.naming("check"):
            self.checks.append(self.algebra.sink("Abort", rows, fields or list(rows.columns)[:1], message=cause))

    @contextmanager
    def naming(self, part: str) -> Iterator[None]:
        """The nodes that are made within this are named for the step and this part of it, as `rates_table` is."""
        origin = self.algebra.origin
        self.algebra.origin = origin._replace(name=f"{origin.name.strip()}_{part}")
        try:
            yield
        finally:
            self.algebra.origin = origin

    def take(self, path: str) -> PdiStream:
        """Take out of the inputs the stream of the step that this setting names."""
        source = self.text(path)
        if source not in self.inputs:
            raise FaultyStepError(f"it takes the rows of {source!r}, but no enabled hop comes from there.")
        return self.inputs.pop(source)

    def stream(self) -> PdiStream:
        """All inputs that have not been taken, as one."""
        if not self.inputs:
            raise FaultyStepError("no hop brings it any rows.")
        return merged(list(self.inputs.values()))

    def target(self, path: str) -> str:
        """The step that this setting sends rows to. PDI passes over the name of one that has been deleted."""
        name = self.text(path)
        for step in self.transformation.root.all("step|transform"):
            if step.text("name").casefold() == name.casefold():
                return step.text("name")
        return ""

    def field(self, stream: PdiStream, name: str) -> str:
        """The field that the step means by this name, as the stream spells it."""
        if found := stream.find(name):
            return found
        if stream.open_at and is_name(name):
            raise UndeclaredFieldError(stream, name)
        hint = did_you_mean(near_spellings(name, stream.fields))
        raise FaultyStepError(f"it uses the field {name!r}, which its rows do not have.{hint}")

    def typed_field(self, stream: PdiStream, name: str) -> str:
        """A field whose values are ordered or computed with. That takes its type, unless the flow cannot run anyway."""
        found = self.field(stream, name)
        if stream.type_of(found) == UNKNOWN and not _follows_foreign(stream.rows):
            raise InputError(f"the data type of {found!r} is not known. Give --tables a file for its table.")
        return found

    def listed_fields(self, stream: PdiStream, path: str = "fields/field") -> dict[str, PdiElement]:
        """The elements at the path, by the field that each names."""
        return {self.field(stream, element.text("name")): element for element in self.all(path)}

    def resolved(self, path: str, default: str = "") -> str:
        """One of the step's own settings, with its variables filled in."""
        return self.variables.resolved(self.text(path, default))

    def numeral(self, element: PdiElement, path: str, default: str) -> Decimal:
        written = self.variables.resolved(element.text(path, default)).strip()
        if not re.fullmatch(r"[+-]?[0-9]{1,20}(\.[0-9]{1,20})?", written):
            raise InputError(f"its <{path}> is {written!r}, which is not a number.")
        return Decimal(written)

    def count(self, element: PdiElement, path: str, default: str = "") -> int | None:
        """A setting as a whole number, or None if it is not one that a flow can count to."""
        written = self.variables.resolved(element.text(path, default)).strip()
        return int(written) if re.fullmatch("[0-9]{1,15}", written) else None

    def refuse_flags(self, flags: Mapping[str, str]) -> None:
        """Raise InputError if any of these is on. Each path comes with what the step then does."""
        for path, effect in flags.items():
            if self.flag(path):
                raise InputError(f"it {effect}.")

    def call(self, name: str, arguments: Sequence[Term], *inputs: Relation, categories: Sequence[str]) -> Term | None:
        """What PDI's function of this name means, if the dictionary has it for such arguments."""
        families = [self.algebra.family_of(argument, *inputs) for argument in arguments]
        return read_call(self.algebra.dictionary, ENGINE, name, arguments, families, categories)

    def data_type(
        self, element: PdiElement, path: str = "type", mask: Mask | None = None, default: str = "string"
    ) -> str:
        """The data type that a setting names. PDI's Date has a time of day too, unless its mask has none."""
        name = element.text(path).strip()
        if name.lower() in ("", "none", "-"):
            return default
        family = self._family_called(name)
        if family == "decimal":
            places = element.number("precision|value_precision")
            return f"decimal(38,{places})" if 0 <= places <= _MOST_PLACES else USUAL_DECIMAL
        if family == "date" and not (mask or mask_of(element)).has_clock:
            return "date"
        return "timestamp" if family in TIMES else family

    def _family_called(self, name: str) -> str:
        dictionary = self.algebra.dictionary
        for mapping in dictionary.native(name, ENGINE):
            entry = dictionary.entries[mapping.entry]
            if entry.category == DATATYPE:
                return entry.name
        raise InputError(f"the dictionary has no data type {name}.")


def constant_of(field: PdiElement, written: str) -> str:
    """The text of a constant for the field. The option "Set empty string?" overrides what is written."""
    return "" if field.flag("set_empty_string") else written


def plain_constant(written: str, data_type: str, mask: Mask) -> str | None:
    """A step's constant in its type's plain form. The step is faulty if it is no such value."""
    try:
        return plain_value(written, data_type, mask)
    except ValueError as error:
        raise FaultyStepError(f"{error}.") from None


def constant_term(written: str, data_type: str, mask: Mask) -> Term:
    """A step's constant as an expression. A decimal has as many places as it is written with."""
    value = plain_constant(written, data_type, mask)
    if value and data_type.startswith("decimal"):
        places = len(value.partition(".")[2])
        data_type = f"decimal(38,{places})"
    return literal(value, data_type)


def mask_of(element: PdiElement) -> Mask:
    """The mask in an element that describes a field. Steps differ in what they call its parts."""
    return Mask(
        format=element.text("format|conversion_mask|mask|target_format"),
        decimal=element.text("decimal|decimal_symbol|target_decimal_symbol"),
        group=element.text("group|grouping_symbol|target_grouping_symbol"),
        length=element.number("length|value_length|target_length"),
    )


def _follows_foreign(rows: Relation) -> bool:
    return any(isinstance(relation, Foreign) for relation in in_order([rows]))
