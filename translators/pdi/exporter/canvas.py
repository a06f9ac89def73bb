"""A transformation while it is written: its steps, and the hops between them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal

from flowkb.kb.dictionary.model import DATATYPE, Entry
from flowkb.kb.errors import InputError
from flowkb.relational.algebra import Algebra
from flowkb.relational.expressions.data_types import NUMBERS, family_of
from flowkb.relational.expressions.typed import Typed
from flowkb.relational.namespace import Namespace
from flowkb.relational.relation import Key, Relation
from flowkb.translators.pdi.elements import Content, Settings
from flowkb.translators.pdi.masks import PLAIN_MASKS
from flowkb.translators.pdi.vocabulary import ENGINE, UNCHANGED

TEMPORARY_FOLDER = "%%java.io.tmpdir%%"


@dataclass(eq=False)
class CanvasStep:
    name: str
    step_type: str
    settings: Settings
    inputs: "tuple[CanvasStep, ...]"


@dataclass(frozen=True)
class Pipe:
    """The rows that leave a step."""

    step: CanvasStep
    columns: Mapping[str, str]
    #: Whether their order matters to what follows.
    is_ordered: bool = False

    @property
    def relation(self) -> Relation:
        """The columns, for typing an expression against."""
        return Relation(columns=self.columns)

    @property
    def any_column(self) -> str:
        return next(iter(self.columns))


class Canvas:
    """The steps so far. Each method that adds one gives the pipe that leaves it."""

    def __init__(self, algebra: Algebra) -> None:
        self.algebra = algebra
        self.steps: list[CanvasStep] = []
        #: The flow's node that is being written. New steps are named after it.
        self.node = ""
        self._names = Namespace()

    def add(self, step_type: str, settings: Mapping[str, Content], columns: Mapping[str, str], *inputs: Pipe) -> Pipe:
        self.algebra.count_node(columns)
        name = self._names.new(self.node.strip())
        step = CanvasStep(name, step_type, dict(settings), tuple(pipe.step for pipe in inputs))
        self.steps.append(step)
        return Pipe(step, dict(columns), is_ordered=len(inputs) == 1 and inputs[0].is_ordered)

    def select(self, pipe: Pipe, sources: Mapping[str, str], always: bool = False) -> Pipe:
        """Just these columns, each from the one that it has in `sources`. `always` adds even a needless step."""
        if not always and list(sources) == list(sources.values()) == list(pipe.columns):
            return pipe
        fields: list[Content] = []
        columns = {}
        for new, old in sources.items():
            rename = None if new == old else new
            fields.append({"name": old, "rename": rename, "length": UNCHANGED, "precision": UNCHANGED})
            columns[new] = pipe.columns[old]
        settings: Settings = {"fields": {"field": fields, "select_unspecified": False}}
        return self.add(self.step_type("Project"), settings, columns, pipe)

    def sort(self, pipe: Pipe, keys: Iterable[Key], is_ordered: bool = False) -> Pipe:
        """The rows sorted, with null as the least value. `is_ordered` is whether later steps must keep that order."""
        settings: Settings = {
            "directory": TEMPORARY_FOLDER,
            "prefix": "out",
            "sort_size": 1_000_000,
            "compress": False,
            "unique_rows": False,
            "fields": {"field": [_sort_field(key) for key in keys]},
        }
        return replace(self.add(self.step_type("Sort"), settings, pipe.columns, pipe), is_ordered=is_ordered)

    def number(self, pipe: Pipe, column: str) -> Pipe:
        """The rows with a new column that counts them from 1."""
        settings: Settings = {
            "valuename": column,
            "use_database": False,
            "use_counter": True,
            "counter_name": f"rows {len(self.steps)}",
            "start_at": 1,
            "increment_by": 1,
            "max_value": 2**63 - 1,
        }
        return self.add(self.step_type("Window", "Sequence"), settings, {**pipe.columns, column: "integer"}, pipe)

    def dummy(self, *pipes: Pipe) -> Pipe:
        """A step that only passes on, or merges, what it gets."""
        return self.add(self.step_type("Merger", "Dummy"), {}, pipes[0].columns, *pipes)

    def step_type(self, operation: str, implementation: str = "") -> str:
        """The type of step that the dictionary has for the operation."""
        dictionary = self.algebra.dictionary
        if entry := dictionary.operation(operation):
            for mapping in dictionary.mappings(ENGINE, entry):
                if implementation in ("", mapping.implementation or mapping.name):
                    return mapping.name
        raise InputError(f"the dictionary has no {implementation or operation} for {ENGINE}.")

    def function_name(self, entry: Entry, families: Sequence[str]) -> str | None:
        """PDI's name for a function with arguments of these types, if it has one."""
        mapping = self.algebra.dictionary.mapping_for(ENGINE, entry, families)
        return mapping.name if mapping else None

    def required_function_name(self, entry: Entry, families: Sequence[str]) -> str:
        name = self.function_name(entry, families)
        if name is None:
            raise InputError(f"the dictionary has no {entry.name} for {ENGINE}.")
        return name

    def type_name(self, data_type: str) -> str:
        """PDI's name for a data type. A null that has no type is text."""
        dictionary = self.algebra.dictionary
        entry = dictionary.entry(family_of(data_type).replace("any", "string"), DATATYPE)
        if entry and (mappings := dictionary.mappings(ENGINE, entry)):
            return mappings[0].name
        raise InputError(f"the dictionary has no data type {data_type} for {ENGINE}.")

    def field(self, column: str, data_type: str, mask: str | None = None) -> Settings:
        """A field, as most steps list them. Unless a mask is given, it has the one that keeps all of a value."""
        family, _, size = data_type.rstrip(")").partition("(")
        places = int(size.split(",")[1]) if size else -1
        plain_mask = PLAIN_MASKS.get(family, "")
        if family == "decimal":
            plain_mask = ("0." + "0" * places).rstrip(".")
        return {
            "name": column,
            "type": self.type_name(data_type),
            "format": mask or plain_mask,
            "currency": None,
            "decimal": ".",
            "group": None,
            # With less room, PDI writes a boolean as Y or N.
            "length": len("false") if family == "boolean" else -1,
            "precision": places,
        }

    def fields(self, columns: Mapping[str, str]) -> list[Settings]:
        return [self.field(name, data_type) for name, data_type in columns.items()]


def constant_text(value: Typed) -> str | None:
    """A constant as PDI reads it under the plain mask of its type."""
    constant = value.constant
    if constant is None:
        return None
    if value.family == "boolean":
        return "Y" if constant.lower() == "true" else "N"
    if value.family == "timestamp":
        return datetime.fromisoformat(constant).replace(tzinfo=None).isoformat(" ", "microseconds")
    if value.family == "double" and constant[-1].isdigit():
        without_exponent = format(Decimal(repr(float(constant))), "f")
        return without_exponent.replace("Infinity", "∞")
    if value.family in NUMBERS:
        return constant.replace("INF", "∞")
    return constant


def _sort_field(key: Key) -> Settings:
    return {
        "name": key.column,
        "ascending": not key.descending,
        "case_sensitive": True,
        "collator_enabled": False,
        "collator_strength": 0,
        "presorted": False,
    }
