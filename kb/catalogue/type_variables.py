"""A PE's type variables: checking that its inputs bind them, and giving them short names."""

from collections.abc import Iterable, Iterator

from flowkb.kb.catalogue.model import PE, Parameter
from flowkb.kb.catalogue.types import Applied, Member, Type, Variable, intersection, variables_in

_LETTERS = "TUVW"


def variable_names(parameters: Iterable[Parameter]) -> list[str]:
    """The variables that the parameters use, each once, in order."""
    names: list[str] = []
    for parameter in parameters:
        for alternative in parameter.alternatives:
            # Nearly every type is one name, and this runs for every parameter of the catalogue.
            if len(alternative) != 1 or type(alternative[0]) is not str:
                names += _names_in(alternative)
    return list(dict.fromkeys(names))


def variable_faults(pe: PE, variables: list[str]) -> Iterator[str]:
    """How a variable could be left unbound, as the rest of a sentence about the PE. `variables` are its inputs'."""
    for port in pe.ports:
        if not variable_names(port.parameters):
            continue
        for parameter in port.parameters:
            if not set(variable_names([parameter])).issubset(variables):
                cause = f"has a type variable in its output {parameter.label!r} that occurs in no input"
                yield f"{cause}, so nothing can bind it. Use a named type."
    for name in variables:
        if not any(_always_binds(parameter, name) for parameter in pe.inputs):
            cause = "has a type variable in only some alternatives of an input, so it could be left unbound."
            yield f"{cause} Describe the cases as separate PEs."


def with_short_variables(pe: PE, variables: list[str]) -> PE:
    """The PE with these variables called T, U, V, W, T1 and so on, in place of their blank nodes' labels."""
    names = {}
    for number, variable in enumerate(variables):
        lap, letter = divmod(number, len(_LETTERS))
        names[variable] = f"{_LETTERS[letter]}{lap or ''}"
    ports = []
    for port in pe.ports:
        ports.append(port._replace(parameters=_renamed_parameters(port.parameters, names)))
    return pe._replace(
        inputs=_renamed_parameters(pe.inputs, names), ports=tuple(ports), variables=tuple(names.values())
    )


def _names_in(expression: Type) -> list[str]:
    return [variable.name for variable in variables_in(expression)]


def _always_binds(parameter: Parameter, name: str) -> bool:
    return all(name in _names_in(alternative) for alternative in parameter.alternatives)


def _renamed_parameters(parameters: tuple[Parameter, ...], names: dict[str, str]) -> tuple[Parameter, ...]:
    renamed = []
    for parameter in parameters:
        alternatives = tuple(_renamed(alternative, names) for alternative in parameter.alternatives)
        renamed.append(parameter._replace(alternatives=alternatives))
    return tuple(renamed)


def _renamed(expression: Type, names: dict[str, str]) -> Type:
    members: list[Member] = []
    for member in expression:
        if isinstance(member, Applied):
            members.append(Applied(member.generic, _renamed(member.argument, names)))
        elif isinstance(member, Variable):
            members.append(Variable(names.get(member.name, member.name), _renamed(member.bound, names)))
        else:
            members.append(member)
    return intersection(members)
