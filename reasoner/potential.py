"""What an output with type variables could be, if they were bound to suit."""

from collections.abc import Iterator

from flowkb.kb.catalogue.model import PE, Catalogue, Parameter
from flowkb.kb.catalogue.types import Applied, Binding, Type, Variable, substitute, variables_in
from flowkb.reasoner.subsumption import Subsumption


def binding_for(catalogue: Catalogue, subsumption: Subsumption, output: Type, wanted: Type) -> Binding | None:
    """A binding under which the output is of the wanted type (equation 8 of Coetzee and Jarvis)."""
    if subsumption.is_subtype(substitute(output, {}), wanted):
        return {}
    for variable in variables_in(output):
        bound = substitute(variable.bound, {})
        for part in _parts_opposite(output, wanted, variable):
            # Failing the wanted type itself, a type that is below both it and the bound will do.
            named = ((name,) for name, above in catalogue.above.items() if ":" in name and set(part) <= set(above))
            for taken in (part, *named):
                binding = {variable.name: taken}
                if subsumption.is_subtype(taken, bound) and subsumption.is_subtype(substitute(output, binding), wanted):
                    return binding
    return None


def could_give(
    catalogue: Catalogue, subsumption: Subsumption, wanted: Parameter
) -> Iterator[tuple[PE, tuple[Parameter, ...]]]:
    """Each PE that could give the parameter a field, with the inputs that it would then need."""
    targets = [substitute(each, {}) for each in wanted.alternatives]
    for pe in catalogue.pes.values():
        outputs = (each for port in pe.ports for parameter in port.parameters for each in parameter.alternatives)
        if not pe.variables:
            if not pe.sink and any(subsumption.is_subtype(output, t) for output in outputs for t in targets):
                yield pe, pe.inputs
            continue
        bindings = (binding_for(catalogue, subsumption, output, target) for output in outputs for target in targets)
        if (binding := next((each for each in bindings if each is not None), None)) is not None:
            inputs = tuple(
                p._replace(alternatives=tuple(substitute(t, binding) for t in p.alternatives)) for p in pe.inputs
            )
            # A PE that passes on what it is given gets no nearer to it.
            if not any(subsumption.is_subtype(each, t) for p in inputs for each in p.alternatives for t in targets):
                yield pe, inputs


def _parts_opposite(output: Type, wanted: Type, variable: Variable) -> Iterator[Type]:
    """The parts of the wanted type that stand where the variable does in the output."""
    for member in output:
        if member == variable:
            yield wanted
            yield from ((each,) for each in wanted if len(wanted) > 1)
        elif isinstance(member, Applied):
            for other in wanted:
                if isinstance(other, Applied):
                    yield from _parts_opposite(member.argument, other.argument, variable)
