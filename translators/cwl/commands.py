"""The tool of a PE that has shell commands, as APE's annotations write them.

In the commands, `@input[0]`, `@output[0]` and `@option[label]` are the names of variables:

    @output[0]='@output[0].png'
    convert $@input[0] -negate $@output[0]

The tool is a script for bash, which is CWL's `baseCommand` and so is never searched for expressions. No value is
written into it. Each comes as an argument, and is quoted wherever the commands use it.
"""

import re
from typing import Any

from flowkb.kb.catalogue.model import PE, Option
from flowkb.kb.errors import InputError
from flowkb.kb.sources.cwl.tool import ToolPort
from flowkb.translators.cwl.step_tool import FILE_OR_TEXT, StepTool, cwl_type

#: The input that has a line for each question that the commands ask.
ANSWERS = "answers"

_PLACEHOLDER = re.compile(r"@(input|output|option)\[([^\]\n]+)\]")
#: `$name` or `${name}` for one of our variables, or in no group, a character that a backslash escapes.
_EXPANSION = re.compile(r"\\.|\$((?:input|output|option)\d+)\b|\$\{((?:input|output|option)\d+)\}", re.DOTALL)
_READ = re.compile(r"(?m)(?:^|;|&&)[ \t]*read[ \t]")

_STOP_AT_FAILURE = """\
# A command that fails ends the step. A question with no answer does not.
trap '[[ $BASH_COMMAND == read\\ * ]] || exit 1' ERR
"""
_TAKE = """\
# take VARIABLE VALUE SHOWN. VALUE and SHOWN are the same only for a string.
# A file is copied under a plain name, since commands may change it.
take() {
  local value=$2 name=${2##*/}
  if [[ "=$2" != "$3" ]]; then
    value=$1
    [[ $name != *.* ]] || value+=.$(printf %s "${name#*.}" | LC_ALL=C tr -cd 'A-Za-z0-9.')
    cp -RL -- "$2" "$value" && chmod -R u+w "$value" || exit 1
  fi
  printf -v "$1" %s "$value"
}
"""
_GIVE = """\
# give VARIABLE prints an output as JSON: the file of that name here, or else a string.
give() {
  local value=${!1} class=
  [[ -n $value ]] || { echo "The commands gave $1 no value." >&2; exit 1; }
  if [[ $value != /* || $value == "$step_folder"/* ]] && [[ $value != . && $value != *..* ]]; then
    [[ ! -f $value ]] || class=File
    [[ ! -d $value ]] || class=Directory
    [[ -z $class || $value == /* ]] || value=$PWD/$value
  fi
  value=${value//\\\\/\\\\\\\\}; value=${value//\\"/\\\\\\"}
  value=${value//$'\\n'/\\\\n}; value=${value//$'\\r'/\\\\r}; value=${value//$'\\t'/\\\\t}
  if [[ -n $class ]]; then
    printf '"%s": {"class": "%s", "path": "%s"}' "$1" "$class" "$value"
  else
    printf '"%s": "%s"' "$1" "$value"
  fi
}
"""


def command_tool(pe: PE) -> StepTool:
    """A tool that runs the PE's commands in a folder of its own."""
    assert pe.command
    inputs = {}
    for number, parameter in enumerate(pe.inputs, 1):
        inputs[parameter.label] = ToolPort(f"input{number}", FILE_OR_TEXT)
    outputs = {}
    for number, parameter in enumerate(pe.ports[0].parameters if pe.ports else (), 1):
        outputs[parameter.label] = ToolPort(f"output{number}", FILE_OR_TEXT)
    settings = {}
    for number, option in enumerate(pe.options, 1):
        settings[option.label] = _option_port(f"option{number}", option)

    commands = _with_quotes(_with_variables(pe.command, inputs, outputs, settings))
    taken = [*inputs.values(), *settings.values()]
    if _READ.search(commands) and ANSWERS not in settings:
        doc = "A line for each question that its commands ask"
        settings[ANSWERS] = ToolPort(ANSWERS, "string", default="", doc=doc)
        taken.append(settings[ANSWERS])
        commands = f'exec <<< "${ANSWERS}"\n{commands}'
    return StepTool(_tool(commands, taken, list(outputs.values())), inputs, outputs, settings)


def _option_port(name: str, option: Option) -> ToolPort:
    port = ToolPort(name, "string", doc=option.description)
    if option.path == "input":
        port = port._replace(type="File")
    if option.default == "":
        port = port._replace(type=FILE_OR_TEXT if option.path == "input" else "string", default="")
    return port


def _with_variables(
    commands: str, inputs: dict[str, ToolPort], outputs: dict[str, ToolPort], options: dict[str, ToolPort]
) -> str:
    """The commands with the name of a variable for each placeholder."""
    ports = {"option": options}
    for kind, by_label in (("input", inputs), ("output", outputs)):
        ports[kind] = {str(place): port for place, port in enumerate(by_label.values())}

    def variable(placeholder: re.Match[str]) -> str:
        kind, key = placeholder.groups()
        if key not in ports[kind]:
            raise InputError(f"its commands have {placeholder[0]}, and its PE has no such {kind}.")
        return ports[kind][key].name

    return _PLACEHOLDER.sub(variable, commands)


def _with_quotes(commands: str) -> str:
    """The commands with each value as one word. `${x+"$x"}` is that both outside double quotes and inside them."""

    def quoted(expansion: re.Match[str]) -> str:
        name = expansion[1] or expansion[2]
        return f'${{{name}+"${name}"}}' if name else expansion[0]

    return _EXPANSION.sub(quoted, commands)


def _tool(commands: str, inputs: list[ToolPort], outputs: list[ToolPort]) -> dict[str, Any]:
    declared: dict[str, Any] = {}
    arguments = []
    for port in inputs:
        declared[port.name] = {"type": cwl_type(port)}
        if port.default is not None:
            declared[port.name]["default"] = port.default
        # By itself a file is its path. Within a text it is shown as JSON.
        arguments += [f"$(inputs.{port.name})", f"=$(inputs.{port.name})"]
    return {
        "class": "CommandLineTool",
        "baseCommand": ["bash", "-c", _script(commands, inputs, outputs), "bash"],
        "arguments": arguments,
        "inputs": declared,
        "outputs": {port.name: {"type": cwl_type(port)} for port in outputs},
    }


def _script(commands: str, inputs: list[ToolPort], outputs: list[ToolPort]) -> str:
    parts = ["readonly step_folder=$PWD\n"]
    if inputs:
        calls = [f'take {port.name} "$1" "$2"; shift 2\n' for port in inputs]
        parts.append(_TAKE + "".join(calls))
    parts.append(_STOP_AT_FAILURE)
    parts.append(commands.replace("\r\n", "\n").strip("\n") + "\n")
    if outputs:
        members = "; printf ', '; ".join(f"give {port.name}" for port in outputs)
        parts.append(_GIVE + f"{{ printf '{{'; {members}; printf '}}'; }} > \"$step_folder/cwl.output.json\"\n")
    return "\n".join(parts)
