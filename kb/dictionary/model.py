"""What the dictionary holds. `ontology/xlm-dictionary.ttl` defines each field."""

from collections.abc import Sequence
from typing import NamedTuple

#: The engine of what is not yet assigned to one. Its names are the dictionary's own.
AGNOSTIC = "xlm"
#: The bytes of a name that PostgreSQL keeps. Placing and running must agree on it.
LONGEST_POSTGRES_NAME = 63

OPTYPE = "optype"
PTYPE = "ptype"
DATATYPE = "datatype"
PHYSICAL = "physical"
AGGREGATE = "aggregate"
ANALYTIC = "analytic"
#: The categories whose entries stand between their arguments.
OPERATORS = ("boolop", "mathop")
CALLABLE = (*OPERATORS, "function", AGGREGATE, ANALYTIC)


class Named(NamedTuple):
    """A category, or with a formula a cost model."""

    iri: str
    name: str
    description: str = ""
    formula: str = ""


class Engine(NamedTuple):
    iri: str
    name: str
    description: str = ""
    synonyms: tuple[str, ...] = ()
    based_on: str = ""


class Entry(NamedTuple):
    """A logical name. Like a mapping, it refers to other things by their names."""

    iri: str
    name: str
    category: str
    description: str = ""
    synonyms: tuple[str, ...] = ()
    node_type: str = ""
    fewest_inputs: int | None = None
    most_inputs: int | None = None
    requires: tuple[str, ...] = ()
    takes: tuple[str, ...] = ()
    connects: bool = False
    phrase: str = ""
    cost: str = ""
    form: str = ""
    arguments: str | None = None
    result: str = ""
    means: str = ""


class Mapping(NamedTuple):
    """One way in which an engine has an entry."""

    engine: str
    #: The entry's IRI.
    entry: str
    name: str
    synonyms: tuple[str, ...] = ()
    implementation: str = ""
    #: Each logical ptype with the engine's name for it.
    parts: tuple[tuple[str, str], ...] = ()
    cost: str = ""
    physical: tuple[str, ...] = ()
    template: str = ""
    for_arguments: str = ""
    means: str = ""

    def takes(self, families: Sequence[str]) -> bool:
        """Whether it is for arguments of these data types."""
        limits = self.for_arguments.split() or ["any"] * len(families)
        return len(limits) == len(families) and all(a in ("any", b) for a, b in zip(limits, families, strict=True))


class Contents(NamedTuple):
    categories: tuple[Named, ...] = ()
    costs: tuple[Named, ...] = ()
    engines: tuple[Engine, ...] = ()
    entries: tuple[Entry, ...] = ()
    #: Where several could be written, the first is.
    mappings: tuple[Mapping, ...] = ()
