"""What a catalogue holds.

A *PE* (processing element) is one step that a flow can take. It needs fields of the types of its *inputs*, and gives
fields on one or more output *ports*. A *parameter* describes one such field, and an *option* is a setting of the PE.
A *term* is anything that a user can name: a type, a PE, a metric or a stored flow.

These are tuples because tens of thousands are loaded for each command.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from flowkb.kb.catalogue.types import Applied, Type
from flowkb.kb.dictionary.model import Contents
from flowkb.kb.prefixes import Prefixes

TermKind = Literal["type", "pe", "metric", "flow"]


class Parameter(NamedTuple):
    label: str
    #: An input accepts any of these. An output is set to give one of them.
    alternatives: tuple[Type, ...]
    expression: str | None = None
    #: Whether a way through this field is the one that is meant, where a question has several.
    is_default_way: bool = False


class Port(NamedTuple):
    label: str
    parameters: tuple[Parameter, ...]
    keys: tuple[tuple[str, ...], ...] = ()


class Option(NamedTuple):
    label: str
    data_type: str
    default: str | None
    description: str
    #: `input` or `output`, if its value is a path.
    path: str = ""


class PE(NamedTuple):
    iri: str
    inputs: tuple[Parameter, ...]
    ports: tuple[Port, ...]
    #: The names of its type variables, in the order in which its inputs use them.
    variables: tuple[str, ...] = ()
    options: tuple[Option, ...] = ()
    operations: tuple[str, ...] = ()
    cost: int = 1
    clears: bool = False
    holistic: bool = False
    one_to_many: bool = False
    #: Whether its function takes Arrow batches.
    batch: bool = False
    sink: bool = False
    distinct_inputs: bool = False
    deprecated: bool = False
    stream: bool = False
    #: Whether a sink may replace its file or its table.
    replaceable: bool = False
    event_time: str | None = None
    #: As written, and the name of the source that it is relative to.
    file: str | None = None
    file_source: str = ""
    table: str | None = None
    connection: str | None = None
    native_code: str | None = None
    optype: str | None = None
    #: Whether it is a program that works on whole values. With no inputs, it gives its outputs to any branch.
    tool: bool = False
    #: A tool's shell commands, with @input[0] and @output[0] for its values; and the path or URL of its CWL file.
    command: str | None = None
    cwl: str | None = None

    @property
    def is_source(self) -> bool:
        return not self.inputs and not self.sink

    @property
    def is_generator(self) -> bool:
        """Whether it is a source that can also be a step of a branch that has started."""
        return self.tool and self.is_source

    @property
    def is_formula(self) -> bool:
        """Whether it only adds the values of expressions, and so gives exactly one row for each."""
        if not self.inputs or self.clears or self.native_code:
            return False
        for port in self.ports:
            for output in port.parameters:
                if not output.expression:
                    return False
        return True

    @property
    def store_optype(self) -> str | None:
        """The dictionary's operation for a PE that an engine reads or writes by itself, with no code."""
        if self.optype:
            return self.optype
        if self.file:
            return "FileInput"
        if self.table:
            return "TableInput"
        return None


class SeriesSettings(NamedTuple):
    """What an fk:Series has beyond a metric. A setting that it lacks is empty. Types and metrics are given by IRI."""

    time: str = ""
    grain: str = ""
    fill: str = ""
    every_period: bool = False
    window: str = ""
    period_value: str = ""
    first: str = ""
    last: str = ""
    for_each: tuple[str, ...] = ()
    after: str = ""
    matches: tuple[str, ...] = ()


class Metric(NamedTuple):
    """A total that is defined once. Its texts are written as a goal and its conditions are."""

    iri: str
    expression: str
    conditions: tuple[str, ...] = ()
    series: SeriesSettings | None = None


class TypeTraits(NamedTuple):
    """How questions treat a named type. Its subtypes do not inherit that."""

    #: The IRI of the identifier through which it is always reached.
    through: str = ""
    #: For a time, the finest period that it tells apart.
    grain: str = ""
    is_calendar: bool = False
    is_valid_from: bool = False
    is_valid_to: bool = False
    is_partition: bool = False

    @property
    def splits_a_key(self) -> bool:
        """Whether a source that has the type may have several rows for one key."""
        return self.is_valid_from or self.is_valid_to or self.is_partition


class Term(NamedTuple):
    kind: TermKind
    label: str
    description: str
    synonyms: tuple[str, ...]
    #: Broader, narrower and related names, which count only where no synonym fits.
    related: tuple[str, ...]
    deprecated: bool
    #: The name of the source that describes it.
    source: str


class SourceSummary(NamedTuple):
    name: str
    kind: str
    triples: int
    has_shapes: bool
    prefixes: dict[str, str]


class Links(NamedTuple):
    """The named types of a table's identifiers: of those that are a key each, and of the others."""

    keys: tuple[str, ...]
    references: tuple[str, ...]

    def can_start(self, name: str, is_fan_out: bool) -> bool:
        """Whether a join can start from its field of this type. A fan-out starts from a key."""
        return name in self.keys or (name in self.references and not is_fan_out)


class OutputIndex(NamedTuple):
    """Which PEs, by IRI, give what. `output_index` has an example."""

    #: For a named type, the PEs with an output of just that type.
    givers: Mapping[str, tuple[str, ...]] = {}
    #: Those of the givers that do more than refer to the type: it is their key, or they have no links.
    holders: Mapping[str, tuple[str, ...]] = {}
    #: For a named type, the others below it that have givers.
    below: Mapping[str, tuple[str, ...]] = {}
    #: For a folded label, the PEs with an output that has it.
    labelled: Mapping[str, tuple[str, ...]] = {}
    #: Those of each source that has one port, only named types, and keys that are all of one field.
    links: Mapping[str, Links] = {}
    #: The PEs with an output that is more than one named type.
    unindexed: tuple[str, ...] = ()
    #: The sources with a key of several fields.
    widely_keyed: tuple[str, ...] = ()
    #: The sources that may bear on which other PEs can be reached.
    feeding: tuple[str, ...] = ()
    clearing: tuple[str, ...] = ()


class Catalogue(NamedTuple):
    terms: Mapping[str, Term]
    pes: dict[str, PE]
    metrics: dict[str, Metric]
    #: For each named type, the named types above it, itself included.
    above: dict[str, tuple[str, ...]]
    #: For a named type, the generic types with an argument that it lies below.
    applications: dict[str, tuple[Applied, ...]]
    #: Whatever is of the first type is of the named ones too, by an intersection or an alias.
    definitions: tuple[tuple[Type, tuple[str, ...]], ...]
    generics: frozenset[str]
    joinable: frozenset[str]
    #: The data types that are declared, not those that are inherited.
    data_types: Mapping[str, str]
    #: The data types that the dictionary has for types' native codes.
    native_types: dict[str, str]
    #: Those of each type that has any.
    traits: dict[str, TypeTraits]
    #: How deep the generic types in the PEs' parameters nest.
    generic_depth: int
    #: The PEs that have no input and are not sinks.
    source_pes: tuple[str, ...]
    #: Each other PE, under the `anchors` of its first input.
    consumers: dict[str, list[str]]
    #: The types in the hierarchies that PEs take their operations from.
    operations: frozenset[str]
    #: For each way to spell a name, folded, the terms that are spelt so.
    spellings: Mapping[str, tuple[str, ...]]
    #: The short name and the title of each term for which they are not just its local name.
    display: dict[str, tuple[str, str]]
    #: The IRI that the catalogue uses for a PE that has several (owl:sameAs).
    aliases: dict[str, str]
    prefixes: Prefixes
    sources: tuple[SourceSummary, ...]
    #: Whether fk:canFeed is stored, or was over its budget.
    has_pairs: bool
    #: Whether xlm:reaches and xlm:precedes are stored, or were over their budget.
    has_paths: bool
    dictionary: Contents
    #: The named types that can have no members.
    empty_types: frozenset[str] = frozenset()
    #: For each stored flow, the IRIs of the PEs, types and metrics that it uses.
    flow_uses: Mapping[str, frozenset[str]] = {}
    outputs: OutputIndex = OutputIndex()

    def traits_of(self, field: Type) -> list[TypeTraits]:
        """Those of each named type that the field has."""
        return [self.traits[member] for member in field if isinstance(member, str) and member in self.traits]

    def grain_of(self, field: Type) -> str:
        """The fk:grain of the field's type, or nothing."""
        return next((traits.grain for traits in self.traits_of(field) if traits.grain), "")


def anchors(parameter: Parameter) -> list[str]:
    """Named types such that a field that meets the input lies below one. An empty name is above all."""
    name = plain_name(parameter)
    if name:
        return [name]
    return list(dict.fromkeys(map(_anchor, parameter.alternatives)))


def _anchor(expression: Type) -> str:
    for member in expression:
        if isinstance(member, str):
            return member
        name = member.generic if isinstance(member, Applied) else _anchor(member.bound)
        if name:
            return name
    return ""


def plain_name(parameter: Parameter) -> str | None:
    """The parameter's type, if that is just one named type, as most are."""
    try:
        ((name,),) = parameter.alternatives
    except ValueError:
        return None
    return name if type(name) is str else None
