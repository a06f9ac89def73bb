"""The template of a workflow's inputs, which a user fills in and gives to a runner.

# Mass spectrum&mzML
spectra:
  class: File
  path: FILL_IN
  format: http://edamontology.org/format_3244
"""

import re
from pathlib import PurePath
from typing import Any, NamedTuple

from flowkb.kb.sources.cwl.tool import ToolPort
from flowkb.translators.cwl.step_tool import FILE_OR_TEXT
from flowkb.translators.cwl.yaml_text import comment, yaml_text

PLACEHOLDER = "FILL_IN"
#: Each line that a template has before it is filled in.
_BLANK_LINE = re.compile(rf"|#.*|\{{\}}|[\w']+:|  [ -]*(?:class: \w+|path: {PLACEHOLDER}|format: \S+)")


class WorkflowInput(NamedTuple):
    #: It has the input's own name, and at most one format.
    port: ToolPort
    label: str


def template_name(workflow_name: str) -> str:
    """`flow.inputs.yml` for `flow.cwl`."""
    return f"{PurePath(workflow_name).stem}.inputs.yml"


def template_text(inputs: list[WorkflowInput], workflow_name: str) -> str:
    """An entry for each input. What is left as it is makes a runner stop, unless the input may be left out."""
    parts = [comment(f"The inputs of {workflow_name}. Paths are relative to this file's folder.") + "\n"]
    for port, label in inputs:
        parts.append(f"{comment(f'{label}: {_hint(port)}')}\n{yaml_text({port.name: _blank(port)})}")
    if not inputs:
        parts.append("{}\n")
    return "\n".join(parts)


def is_filled_in(text: str) -> bool:
    """Whether the text has anything that a template does not."""
    return not all(_BLANK_LINE.fullmatch(line) for line in text.splitlines())


def _hint(port: ToolPort) -> str:
    hint = port.type
    if port.type == FILE_OR_TEXT:
        hint = "a file, or in place of the lines below the name, a text"
    elif port.symbols:
        hint = "one of " + ", ".join(port.symbols)
    if port.secondary_files:
        hint += ", with " + ", ".join(port.secondary_files) + " beside it"
    if not port.is_required:
        hint += ", which may be left out"
    return hint


def _blank(port: ToolPort) -> Any:
    if not port.holds_files and port.type != FILE_OR_TEXT:
        return None
    file = {"class": "Directory" if port.type.startswith("Directory") else "File", "path": PLACEHOLDER}
    if port.formats:
        file["format"] = port.formats[0]
    return [file] if port.type.endswith("[]") else file
