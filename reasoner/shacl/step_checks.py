"""Whether a node uses its PE as the PE is described, and a join has keys that fit.

These are the checks of a flow that are not shapes: SHACL cannot compare generic types, or look for a
consistent binding of type variables.
"""

from collections.abc import Iterator
from itertools import permutations

from flowkb.kb.catalogue.model import PE, Catalogue, Parameter
from flowkb.kb.catalogue.types import Binding, Type, substitute, type_text
from flowkb.kb.catalogue.values import option_misfit
from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.errors import InputError, did_you_mean, near_spellings
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.model import Node, Schema, value_of
from flowkb.kb.xlm.structure import Structure, sent_schemata
from flowkb.reasoner.subsumption import Subsumption


def misfits(
    node: Node, pe: PE, catalogue: Catalogue, subsumption: Subsumption, dictionary: Dictionary
) -> Iterator[str]:
    """The rest of a sentence about the node, for each option, input or output that is wrong."""
    yield from _option_misfits(node, pe)
    try:
        yield from _FieldCheck(node, pe, catalogue, subsumption).misfits()
        for attribute in (each for schema in (*node.inputs, *node.outputs) for each in schema.attributes):
            stored = subsumption.data_type(conventions.semantic_type(attribute) or ())
            given = dictionary.data_type(attribute.type or conventions.ANY_DATA_TYPE)
            if stored and given not in (dictionary.data_type(stored), conventions.ANY_DATA_TYPE):
                yield f"has {attribute.name!r} stored as {attribute.type!r}, but its type is stored as {stored!r}."
    except InputError:
        return  # A shape reports a semantic type that cannot be read.


def join_misfits(node: Node, subsumption: Subsumption) -> Iterator[str]:
    """The same, for a join: each equality of two fields with semantic types must be between identifiers of one kind."""
    try:
        sides, leaving = [_types((schema,)) for schema in node.inputs], _types(node.outputs)
    except InputError:
        return
    # Beside an identifier, the other fields of a key need only be of one type.
    fits = subsumption.joinable
    for each in (param.expression for param in node.params if param.ptype == conventions.JOIN_CONDITION):
        one, other = conventions.unquote(each.leftop), conventions.unquote(each.rightop)
        pairs = [(left[one], right[other]) for left, right in permutations(sides, 2) if one in left and other in right]
        if each.op != "=" or each.leftfun or each.rightfun:
            continue
        if not pairs and any(side.get(one) and side.get(other) for side in sides):
            yield f"joins {one!r} to {other!r}, which are both from one side."
        elif pairs and all(left and right and not fits(left, right) for left, right in pairs):
            yield f"joins {one!r} to {other!r}, which are not identifiers of one kind."
        fits = subsumption.can_be_equal
    assigned = {conventions.unquote(param.expression.leftop) for param in node.params if param.expression.op == ":="}
    for name, claimed in leaving.items():
        given = [side[name] for side in sides if name in side]
        if claimed and name not in assigned and not any(t is None or subsumption.is_subtype(t, claimed) for t in given):
            yield f"gives {name!r}, but no input schema has an attribute of that name and type."


def goal_misfits(structure: Structure) -> Iterator[str]:
    """The same about the flow, for each goal that its last nodes do not have."""
    ends = (node for node, leaving in zip(structure.flow.nodes, structure.leaving, strict=True) if not leaving)
    names = {attribute.name for node in ends for schema in sent_schemata(node) for attribute in schema.attributes}
    for each in structure.flow.properties:
        is_goal = each.ptype == conventions.GOAL and each.expression.op == ":="
        if is_goal and (name := conventions.unquote(each.expression.rightop)) not in names:
            yield f"has {name!r} as a goal, but does not end with such an attribute."


def _option_misfits(node: Node, pe: PE) -> Iterator[str]:
    options = {option.label: option for option in pe.options}
    for label, value in conventions.assignments(node, conventions.OPTION):
        if label not in options:
            yield f"sets {label!r}, which is not an option of its PE.{did_you_mean(near_spellings(label, options))}"
        elif expected := option_misfit(value, options[label].data_type):
            yield f"sets {label!r} to {value!r}, but it must be {expected}."


class _FieldCheck:
    def __init__(self, node: Node, pe: PE, catalogue: Catalogue, subsumption: Subsumption) -> None:
        self._node = node
        self._pe = pe
        self._catalogue = catalogue
        self._subsumption = subsumption
        self._received = _types(node.inputs)
        self._bindings: list[Binding] = [{}]

    def misfits(self) -> Iterator[str]:
        bound = dict(conventions.assignments(self._node, conventions.INPUT))
        for label in sorted(bound.keys() - {parameter.label for parameter in self._pe.inputs}):
            yield f"binds {label!r}, which is not an input of its PE."
        for parameter in self._pe.inputs:
            yield from self._input(parameter, bound.get(parameter.label))
        if self._pe.distinct_inputs and len(set(bound.values())) < len(bound):
            yield "binds one attribute to two inputs, which its PE does not allow."
        if not self._pe.sink:
            yield from self._outputs()

    def _input(self, parameter: Parameter, attribute: str | None) -> Iterator[str]:
        if attribute is None:
            yield f"binds nothing to the input {parameter.label!r} of its PE."
        elif attribute not in self._received:
            yield f"binds {attribute!r} to the input {parameter.label!r}, but its input schema has no such attribute."
        elif (field := self._received[attribute]) is not None:
            matches = self._subsumption.matches
            extended = [e for b in self._bindings for each in parameter.alternatives for e in matches(field, each, b)]
            if not extended:
                wanted = self._written(parameter, self._bindings[0])
                given = f"{attribute!r}, of type {self._name(field)},"
                yield f"binds {given} to the input {parameter.label!r}, which takes {wanted}."
            self._bindings = extended or self._bindings

    def _outputs(self) -> Iterator[str]:
        label = value_of(self._node.properties, conventions.PE_PORT)
        ports = [port for port in self._pe.ports if label in (None, port.label)]
        if len(ports) != 1:
            yield f"must name one output port of its PE in the property {conventions.PE_PORT}."
            return
        outputs = {parameter.label: parameter for parameter in ports[0].parameters}
        produced = dict(conventions.assignments(self._node, conventions.OUTPUT))
        carried = {} if self._pe.clears or self._pe.is_source else self._received
        for attribute, claimed in _types(self._node.inputs if self._pe.is_source else self._node.outputs).items():
            if attribute in produced and produced[attribute] in outputs:
                given = [substitute(t, b) for t in outputs[produced[attribute]].alternatives for b in self._bindings]
            elif attribute in carried and attribute not in produced:
                given = [each for each in [carried[attribute]] if each is not None]
            else:
                yield f"gives {attribute!r}, which is neither an output of its PE nor carried from its input."
                continue
            if claimed is not None and given and not any(self._subsumption.is_subtype(t, claimed) for t in given):
                yield f"gives {attribute!r} as {self._name(claimed)}, but it is {self._name(given[0])}."

    def _written(self, parameter: Parameter, binding: Binding) -> str:
        return " or ".join(self._name(substitute(each, binding)) for each in parameter.alternatives)

    def _name(self, expression: Type) -> str:
        return type_text(expression, self._catalogue.prefixes.as_written, "&")


def _types(schemata: tuple[Schema, ...]) -> dict[str, Type | None]:
    return {each.name: conventions.semantic_type(each) for schema in schemata for each in schema.attributes}
