"""The values that `--set` gives, and the check that something uses each of them.

Three things in a flow can get a value from outside:

- an *option* of a node, whose key has a point in it: `--set price.per_minute=0.15`;
- a *parameter*, whose key has none: `--set least=600` or `--set :least=600`. A script may take the value as it is
  read. Otherwise the parameter stays *open*, as `:least` in an expression, until the flow is run or exported;
- an *environment variable*, written `${NAME}`, which is read as a run starts, and which `--set` cannot give.
"""

import re
from collections.abc import Iterable, Iterator, Mapping

from flowkb.kb.catalogue.values import VARIABLE
from flowkb.kb.errors import InputError, did_you_mean, near_spellings
from flowkb.kb.xlm.model import Flow

#: `:name`, but not the end of `prefix:name` or of the cast `x::name`.
_PARAMETER = re.compile(r"(?<![:\w]):([^\W\d]\w*)")


class ParameterValues(Mapping[str, str]):
    """Values by name, for a translator. It remembers what the translator asks for."""

    def __init__(self, options: Mapping[str, str]) -> None:
        self._values = {key.removeprefix(":"): value for key, value in options.items()}
        #: Each name that was asked for, with its value, or None if it has none.
        self.requested: dict[str, str | None] = {}

    def __getitem__(self, name: str) -> str:
        self.requested[name] = self._values.get(name)
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


def node_options(options: Mapping[str, str]) -> dict[str, str]:
    """The values that are for options of nodes, by `node.option`."""
    return {key: value for key, value in options.items() if "." in key}


def parameter_options(options: Mapping[str, str]) -> dict[str, str]:
    """The values that are for parameters, with their keys as they were given."""
    return {key: value for key, value in options.items() if "." not in key}


def still_to_set(flow: Flow, options: Mapping[str, str]) -> dict[str, str]:
    """The options, less those that the flow's script took when it was read."""
    remaining = {}
    for key, value in options.items():
        if flow.parameters.get(key.removeprefix(":")) != value:
            remaining[key] = value
    return remaining


def open_parameters(flow: Flow) -> set[str]:
    """The name of each `:name` in the flow's expressions."""
    names: set[str] = set()
    for node in flow.nodes:
        for param in node.params:
            for text in vars(param.expression).values():
                names.update(_PARAMETER.findall(text))
    return names


def environment_variables(flow: Flow) -> set[str]:
    """The name of each `${NAME}` in the flow's settings."""
    texts = []
    for node in flow.nodes:
        texts += [param.expression.rightop for param in node.params]
        texts += [setting.expression.rightop for setting in node.properties]
    names = set()
    for text in texts:
        for match in VARIABLE.finditer(text):
            names.add(match[1])
    return names


def check_parameters_used(flow: Flow, keys: Iterable[str], used: Iterable[str]) -> None:
    """Raise InputError if one of the `keys` gives a value to a parameter that is not among the `used`.

    The key of a node's option is passed over: it is checked when the option is set.
    """
    given = {key.removeprefix(":") for key in keys if "." not in key}
    unused = given.difference(used)
    if unused:
        raise InputError(_why_unused(flow, min(unused)))


def _why_unused(flow: Flow, name: str) -> str:
    variables = environment_variables(flow)
    still_open = open_parameters(flow)
    if name in variables:
        return f"${{{name}}} is read from the environment when the flow runs, so --set cannot give it here."
    if name in flow.parameters:
        return f"{name!r} took its value when the script was read. Give it to read_flow."
    if name in still_open:
        return f"{name!r} stays a parameter in this form of the flow. Give it to `kb run --set`."
    suggestion = did_you_mean(near_spellings(name, {*still_open, *variables, *flow.parameters}))
    hint = suggestion or " For an option, write --set STEP.OPTION=VALUE."
    return f"{name!r} is not a parameter of the flow.{hint}"
