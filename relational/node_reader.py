"""One node of a flow, as an operator reads it: its params, its settings, and the attributes that it must give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from flowkb.kb.catalogue.model import PE, Port
from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.dictionary.model import Entry
from flowkb.kb.errors import InputError, listing
from flowkb.kb.expressions.model import Name, Parameter, Term, rewrite
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.model import Attribute, Node, value_of
from flowkb.kb.xlm.params import Reading, is_agnostic, read_params
from flowkb.relational.expressions.terms import InputName
from flowkb.relational.expressions.typed import UNKNOWN, Typed
from flowkb.relational.expressions.typer import Typer, check_condition
from flowkb.relational.relation import Origin, Relation

Made = TypeVar("Made", bound=Relation)


class OutputColumns(NamedTuple):
    """The `columns` and the `values` of a relation."""

    columns: dict[str, str]
    values: dict[str, Term]


@dataclass
class NodeReader:
    """Each method raises InputError with the rest of a sentence about the node, such as `it assigns 'a' twice.`"""

    node: Node
    operation: Entry
    dictionary: Dictionary
    inputs: Sequence[Relation]
    #: The attributes that the node must give.
    wanted: Sequence[Attribute]
    #: The value of each `:name`.
    given: Mapping[str, str]
    pe: PE | None = None
    #: The data type and the value of each parameter that its expressions have used so far.
    parameters: dict[str, tuple[str, str]] = field(default_factory=dict)
    #: Whether a parameter may have no value yet, as in a flow that is rewritten and not run.
    allows_unset_parameters: bool = False

    def __post_init__(self) -> None:
        self.typer = Typer(self.dictionary, in_window=self.operation.name == "Window")
        self._readings = self._checked_readings()

    def params(self, ptype: str) -> list[Reading]:
        found = [reading for reading in self._readings if reading.ptype and reading.ptype.name == ptype]
        if not found and ptype in self.operation.requires:
            raise InputError(f"it has no {ptype}, which a {self.operation.name} needs.")
        return found

    def settings(self, ptype: str) -> list[str]:
        """The text of each param of this ptype."""
        expressions = [reading.param.expression for reading in self.params(ptype)]
        return [conventions.unquote(expression.rightop or expression.leftop) for expression in expressions]

    def setting(self, ptype: str, default: str) -> str:
        return next(iter(self.settings(ptype)), default)

    def number(self, ptype: str) -> int | None:
        for text in self.settings(ptype):
            if not (text.isascii() and text.isdecimal() and len(text) < 19):
                raise InputError(f"its {ptype} must be a whole number, not {text!r}.")
            return int(text)
        return None

    def written_terms(self, ptype: str) -> list[Term]:
        """The expressions of all params of this ptype, with their names as they are written."""
        return [term for reading in self.params(ptype) for term in reading.terms]

    def terms(self, ptype: str) -> list[Term]:
        """The expressions of all params of this ptype, with each name resolved."""
        return [self.resolved(term) for term in self.written_terms(ptype)]

    def conditions(self, terms: Sequence[Term]) -> tuple[Term, ...]:
        """These resolved terms, once it is checked that each is a condition on a row."""
        for term in terms:
            check_condition(self.typed(term))
        return tuple(terms)

    def resolved(self, term: Term) -> Term:
        """The term with each name spelt as its input spells it, and with its side if another input has that name."""
        return rewrite(term, self._resolved_leaf)

    def matches(self, name: Name) -> list[InputName]:
        """Each column of an input that the name could mean. An exact spelling wins over one in another letter case."""
        if name.origin:
            # What looks like `node.attribute` may be an attribute with a dot in its name.
            dotted = self.matches(Name(f"{name.origin}.{name.name}"))
            if dotted:
                return dotted
        sides = [side for side, rows in enumerate(self.inputs) if name.origin in ("", rows.origin.name)]
        exact = [InputName(name.name, side=side) for side in sides if name.name in self.inputs[side].columns]
        if exact:
            return exact
        loose = []
        for side in sides:
            for column in self.inputs[side].columns:
                if column.casefold() == name.name.casefold():
                    loose.append(InputName(column, side=side))
        return loose

    def shortest(self, name: InputName) -> Name:
        """The name without its side, unless another input has it too."""
        is_shared = sum(name.name in rows.columns for rows in self.inputs) > 1
        return name if is_shared else Name(name.name)

    def port(self) -> Port:
        """The output port that the node uses of its PE. A sink has an empty one."""
        label = value_of(self.node.properties, conventions.PE_PORT)
        for port in self.pe.ports if self.pe else ():
            if label in (None, port.label):
                return port
        return Port("", ())

    def typed(self, term: Term) -> Typed:
        """A resolved term as a typed tree."""
        return Relation(columns={}, inputs=tuple(self.inputs), parameters=self.parameters).typed(term, self.typer)

    def outputs(self, sides: Sequence[int] | None = None, made: Mapping[str, Typed] | None = None) -> OutputColumns:
        """The wanted attributes. Each is what a param assigns to it, or else the column of its name.

        Only the inputs at `sides` can be carried, if those are given. `made` has what the operator gives by itself.
        """
        assigned = {reading.assigns: reading.terms for reading in self._readings if reading.assigns}
        outputs = OutputColumns({}, {})
        for attribute in self.wanted:
            name = attribute.name
            if made and name in made:
                value = made[name]
            elif assigned.get(name):
                outputs.values[name] = self.resolved(assigned[name][0])
                value = self.typed(outputs.values[name])
            else:
                carried = self._carried(name, sides)
                value = self.typed(carried)
                if carried.name != name:
                    outputs.values[name] = carried
            outputs.columns[name] = self.declared_type(attribute, value)
        return outputs

    def row_outputs(self) -> OutputColumns:
        """The outputs of an operator that sees one row at a time, and so has no aggregate."""
        outputs = self.outputs()
        for name, term in outputs.values.items():
            if self.typed(term).has_aggregate:
                raise InputError(f"it gives {name!r} by an aggregate, which only a Grouper can.")
        return outputs

    def declared_type(self, attribute: Attribute, value: Typed) -> str:
        """The attribute's type, to which the value must convert. With none, it is the value's, and for a null text."""
        converted = self.typer.converted(value, self.typer.data_type(attribute.type))
        return "string" if converted.family == UNKNOWN else converted.data_type

    def make(self, operator: type[Made], outputs: OutputColumns, **fields: Any) -> Made:
        """A relation for the node. Its inputs are the node's, unless others are among the `fields`."""
        fields.setdefault("inputs", tuple(self.inputs))
        return operator(
            columns=outputs.columns,
            values=outputs.values,
            parameters=self.parameters,
            origin=Origin(self.node.name, self.node.line),
            **fields,
        )

    def _carried(self, name: str, sides: Sequence[int] | None) -> Name:
        for match in self.matches(Name(name)):
            if sides is None or match.side in sides:
                return self.shortest(match)
        raise InputError(f"it gives {name!r}, but no input has that and no param assigns it.")

    def _resolved_leaf(self, leaf: Term) -> Term | None:
        if isinstance(leaf, Parameter):
            if leaf.name in self.given:
                self.parameters[leaf.name] = ("string", self.given[leaf.name])
            elif not self.allows_unset_parameters:
                raise InputError(f"it needs a value for :{leaf.name}. Give it with --set {leaf.name}=...")
        if not isinstance(leaf, Name):
            return None
        found = self.matches(leaf)
        if not found:
            raise InputError(f"it uses {leaf.name!r}, which is not in its input schema.")
        if len(found) > 1:
            qualified = [f"{self.inputs[match.side].origin.name}.{match.name}" for match in found]
            raise InputError(f"{leaf.name!r} is in several of its inputs. Write {listing(qualified, 'or')}.")
        return self.shortest(found[0])

    def _checked_readings(self) -> list[Reading]:
        """The params that are in xLM's own language. Each for another engine must have a twin among these."""
        everything = read_params(self.node, self.dictionary)
        readings = [reading for reading in everything if is_agnostic(reading.param, self.dictionary)]
        ptypes = {reading.ptype for reading in readings}
        for reading in everything:
            if reading.ptype not in ptypes:
                ptype, engine = reading.param.ptype, reading.param.pengine
                raise InputError(f"its param {ptype!r} is only for {engine}. Give it one for the pengine xlm.")
        assigned = set()
        for reading in readings:
            if reading.fault:
                raise InputError(f"its param {reading.param.ptype!r} cannot be read: {reading.fault}")
            if reading.ptype and reading.ptype.name not in (*self.operation.requires, *self.operation.takes):
                raise InputError(f"its param {reading.param.ptype!r} does not apply to a {self.operation.name}.")
            if reading.assigns and reading.assigns in assigned:
                raise InputError(f"it assigns {reading.assigns!r} twice.")
            assigned.add(reading.assigns)
        return readings


def carried_columns(rows: Relation) -> OutputColumns:
    """All the columns of the rows, as they are."""
    return OutputColumns(dict(rows.columns), {})
