"""A flow of tools as a CWL workflow, with the template of its inputs beside it."""

import json
import re
from pathlib import PurePath
from typing import Any, NamedTuple

from flowkb.kb.catalogue.names import Names
from flowkb.kb.catalogue.types import names_in
from flowkb.kb.catalogue.values import VARIABLE
from flowkb.kb.errors import InputError, listing
from flowkb.kb.passwords import without_stand_ins
from flowkb.kb.sources.cwl.tool import ToolPort
from flowkb.kb.unique_names import free_name
from flowkb.kb.xlm.model import Flow
from flowkb.kb.xlm.question_record import read_record
from flowkb.translators.context import Context
from flowkb.translators.cwl.commands import ANSWERS, command_tool
from flowkb.translators.cwl.formats import Formats, relabelling
from flowkb.translators.cwl.options import option_value
from flowkb.translators.cwl.step_order import keep_order
from flowkb.translators.cwl.step_tool import FILE_OR_TEXT, StepTool, cwl_type
from flowkb.translators.cwl.template import WorkflowInput, template_name, template_text
from flowkb.translators.cwl.tool_files import referenced_tool
from flowkb.translators.cwl.wiring import LANGUAGE, Step, Value, wiring_of
from flowkb.translators.cwl.yaml_text import yaml_text
from flowkb.translators.flow_relations import refusing

_JAVASCRIPT = "InlineJavascriptRequirement"
#: In a file of inputs, a runner reads these keys as its own.
_RESERVED_IDS = ("id", "class", "location", "path")


def write(flow: Flow, context: Context) -> str:
    """The workflow's text. That of its template is left in `context.beside`."""
    builder = _WorkflowBuilder(flow, context)
    workflow = builder.build()
    name = PurePath(context.file).name
    context.beside[template_name(name)] = template_text(builder.inputs, name)
    return "#!/usr/bin/env cwl-runner\n" + yaml_text(workflow)


class _Source(NamedTuple):
    """Where a value comes from."""

    #: As a step names it: `input`, or `step/output`.
    reference: str
    port: ToolPort
    #: The IRIs of the types that the value has.
    types: list[str]


class _WorkflowBuilder:
    """Makes the workflow of one flow, and gathers its `inputs`."""

    def __init__(self, flow: Flow, context: Context) -> None:
        self._flow = flow
        self._context = context
        self._names = Names(context.catalogue)
        self._formats = Formats(context.catalogue)
        self._wiring = wiring_of(flow, context)
        self._tools: dict[str, StepTool] = {}
        self._sources: dict[Value, _Source] = {}
        #: Inputs, outputs and steps share one space of identifiers.
        self._taken_ids = set(_RESERVED_IDS)
        self._step_ids = {step.name: self._new_id(step.name) for step in self._wiring.steps}
        self._requirements: set[str] = set()
        self.inputs: list[WorkflowInput] = []

    def build(self) -> dict[str, Any]:
        for step in self._wiring.steps:
            with refusing(self._flow, step.name, LANGUAGE):
                tool = referenced_tool(step.pe, self._context) if step.pe.cwl else command_tool(step.pe)
                self._tools[step.name] = tool
        for value in self._wiring.given:
            self._add_given(value)
        steps = {}
        for step in self._wiring.steps:
            with refusing(self._flow, step.name, LANGUAGE):
                steps[self._step_ids[step.name]] = self._step(step)
        fixed = [step.name for step in self._wiring.steps if step.has_fixed_order]
        keep_order({name: steps[self._step_ids[name]] for name in fixed}, self._step_ids, self._tools, self._context)

        workflow: dict[str, Any] = {"cwlVersion": "v1.2", "class": "Workflow"}
        if self._flow.metadata.name:
            workflow["label"] = self._flow.metadata.name
        if self._requirements:
            workflow["requirements"] = {name: {} for name in sorted(self._requirements)}
        inputs = {port.name: _declaration(port, label) for port, label in self.inputs}
        return workflow | {"inputs": inputs, "outputs": self._outputs(), "steps": steps}

    def _new_id(self, name: str) -> str:
        wish = re.sub(r"[^A-Za-z0-9_]+", "_", name).strip("_")
        if not wish[:1].isalpha():
            wish = f"n{wish}"
        identifier = free_name(wish, self._taken_ids)
        self._taken_ids.add(identifier.casefold())
        return identifier

    # The workflow's inputs and outputs

    def _add_input(self, port: ToolPort, label: str) -> None:
        self.inputs.append(WorkflowInput(port, label))
        # The pattern of a secondary file may be an expression of the tool's.
        if any("$" in pattern for pattern in port.secondary_files):
            self._requirements.add(_JAVASCRIPT)

    def _add_given(self, value: Value) -> None:
        """Make an input of the kind that the tools take the value as. One that nothing takes is left out."""
        ports = []
        for step in self._wiring.steps:
            inputs = self._tools[step.name].inputs
            ports += [inputs[label] for label, argument in step.arguments.items() if argument is value]
        if not ports and value not in self._wiring.results:
            return
        ports.sort(key=_vagueness)
        strictest = ports[0] if ports else ToolPort("", FILE_OR_TEXT)
        types = names_in(value.type)
        secondary_files = [pattern for port in ports for pattern in port.secondary_files]
        port = ToolPort(
            self._new_id(self._title(value)),
            strictest.type,
            formats=self._given_format(value, strictest),
            symbols=strictest.symbols,
            secondary_files=tuple(dict.fromkeys(secondary_files)),
        )
        self._add_input(port, self._title(value))
        self._sources[value] = _Source(port.name, port, types)

    def _given_format(self, value: Value, port: ToolPort) -> tuple[str, ...]:
        """The format that the user's file is to be given: one that the port accepts, or else the value's own."""
        accepted = self._formats.accepted(names_in(value.type), port)
        if accepted:
            return (accepted,)
        rivals = self._formats.rivals(value.type, port.formats[0]) if port.formats else []
        # A runner would evaluate a format that has a dollar sign.
        return tuple(iri for iri in rivals if "$" not in iri)[:1]

    def _outputs(self) -> dict[str, Any]:
        outputs = {}
        for value in self._wiring.results:
            source = self._sources[value]
            if value.step:
                with refusing(self._flow, value.step, LANGUAGE):
                    self._check_goal(value, source)
            title = self._title(value)
            is_like_an_input = any(label == title for _, label in self.inputs)
            identifier = self._new_id(f"{title}_out" if is_like_an_input else title)
            outputs[identifier] = {"label": title, "type": cwl_type(source.port), "outputSource": source.reference}
        return outputs

    def _check_goal(self, value: Value, source: _Source) -> None:
        """Refuse a result whose format was asked for, if an annotation promised it and the CWL file has another."""
        record = read_record(self._flow)
        if record is None or not source.port.formats:
            return
        actual = source.port.formats[0]
        asked = set(re.split(r'[\s"|&]+', json.dumps(record.arguments.get("goal"), ensure_ascii=False)))
        for planned in self._formats.rivals(value.type, actual):
            if asked & (self._formats.above(planned) - self._formats.above(actual)):
                raise InputError(
                    f"the goal needs {self._titles([planned])}, and its CWL file gives {source.port.name} "
                    f"as {self._titles([actual])}. Make the annotation agree with the file."
                )

    def _title(self, value: Value) -> str:
        return self._names.type_title(value.type) if value.type else value.name

    def _titles(self, iris: list[str] | tuple[str, ...]) -> str:
        return listing((self._names.type_title((iri,)) for iri in iris), "or")

    # Steps

    def _step(self, step: Step) -> dict[str, Any]:
        tool = self._tools[step.name]
        connections = {}
        for label, port in tool.inputs.items():
            connections[port.name] = self._connection(step, step.arguments[label], port)
        unknown = sorted(step.options.keys() - tool.settings.keys())
        if unknown:
            raise InputError(f"its tool has no input for its option {listing(unknown, 'or')}.")
        for label, port in tool.settings.items():
            setting = self._setting(step, label, port)
            if setting is not None:
                connections[port.name] = setting

        for value in step.results:
            port = tool.outputs[value.output]
            reference = f"{self._step_ids[step.name]}/{port.name}"
            self._sources[value] = _Source(reference, port, self._formats.true_types(value.type, port))
        return {"in": connections, "out": [port.name for port in tool.outputs.values()], "run": tool.run}

    def _connection(self, step: Step, value: Value, port: ToolPort) -> str | dict[str, Any]:
        """The step's input that brings the value to the port."""
        source = self._sources[value]
        connection: dict[str, Any] = {"source": source.reference}
        if port.type.endswith("[]") and _fits(source.port.type, port.type.removesuffix("[]")):
            connection = {"source": [source.reference], "linkMerge": "merge_nested"}
        elif not _fits(source.port.type, port.type):
            raise InputError(
                f"its tool takes {port.name} as {port.type}, and {source.reference} is {source.port.type}."
            )

        has_accepted_format = any(format in port.formats for format in source.port.formats)
        if port.formats and not has_accepted_format:
            accepted = self._formats.accepted(source.types, port)
            if accepted:
                connection["valueFrom"] = relabelling(accepted)
                self._requirements.update((_JAVASCRIPT, "StepInputExpressionRequirement"))
            else:
                self._context.note(
                    f"The CWL file of {step.name} lists only {self._titles(port.formats)} for {port.name}. A runner "
                    f"will refuse {source.reference} until the file also lists its format."
                )
        return connection if len(connection) > 1 else source.reference

    def _setting(self, step: Step, label: str, port: ToolPort) -> str | dict[str, Any] | None:
        """The step's input for a port that is no parameter of its PE, or None if that is left to the tool."""
        text = step.options.get(label)
        if text == port.default_text and not port.is_required:
            return None
        if text is not None and without_stand_ins(text) != text:
            self._context.note(f"No password is written. Give {step.name}.{label} among the workflow's inputs.")
            return self._asked_of_user(step, label, port._replace(default=None, is_optional=False))
        if text is None:
            is_asked = port.is_required or (label == ANSWERS and not step.pe.cwl)
            return self._asked_of_user(step, label, port) if is_asked else None
        variable = VARIABLE.search(text)
        if variable:
            self._context.note(
                f"{step.name}.{label} has {variable[0]}, which stays as text, since CWL does not expand variables."
            )
        return {"default": option_value(label, text, port)}

    def _asked_of_user(self, step: Step, label: str, port: ToolPort) -> str:
        """Make an input of the workflow for this port. The result is its identifier."""
        asked = port._replace(
            name=self._new_id(f"{step.name}_{label}"), formats=port.formats[:1], is_optional=not port.is_required
        )
        title = f"{step.name}.{label}"
        self._add_input(asked, f"{title}. {port.doc.rstrip('.')}" if port.doc else title)
        return asked.name


def _vagueness(port: ToolPort) -> tuple[bool, bool, bool]:
    """What sorts the ports that take one value, so that the first asks most of it."""
    return port.type in (FILE_OR_TEXT, "Any"), port.type.endswith("[]"), not port.formats


def _fits(given: str, taken: str) -> bool:
    """Whether a value of the first type may be of the second."""
    return "Any" in (given, taken) or not set(given.split("|")).isdisjoint(taken.split("|"))


def _declaration(port: ToolPort, label: str) -> dict[str, Any]:
    declaration: dict[str, Any] = {"label": label, "type": cwl_type(port)}
    if port.formats:
        declaration["format"] = port.formats[0]
    if port.secondary_files:
        declaration["secondaryFiles"] = list(port.secondary_files)
    return declaration
