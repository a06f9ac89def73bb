"""The tool of a PE that has a CWL file, which a step refers to.

A PE that was registered from that file has its ports' names as labels. One from APE's annotations has only their
order, and APE's custom is to call them `NAME_in_1`, `NAME_in_2`, `NAME_out_1` and so on.
"""

import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from flowkb.kb.catalogue.model import PE, Parameter
from flowkb.kb.catalogue.types import names_in
from flowkb.kb.errors import InputError, listing
from flowkb.kb.files import read_file, shown
from flowkb.kb.sources.cwl.reader import LARGEST_CWL_FILE, read_tool
from flowkb.kb.sources.cwl.references import is_url, local_copy
from flowkb.kb.sources.cwl.tool import ToolPort
from flowkb.kb.sources.text import decode
from flowkb.translators.context import Context
from flowkb.translators.cwl.step_tool import StepTool

_EDAM_FORMAT = re.compile(r"http://edamontology\.org/format_\d+")


def referenced_tool(pe: PE, context: Context) -> StepTool:
    """The PE's tool as its file is now, since that is what a runner reads."""
    assert pe.cwl
    source = context.catalogue.terms[pe.iri].source
    path = local_copy(pe.cwl, source, context.root)
    if path is None and is_url(pe.cwl):
        return _remote_tool(pe, context)
    if path is None:
        raise InputError(f"its CWL file is missing: {source} has {pe.cwl}.")

    file = shown(path)
    try:
        tool = read_tool(decode(read_file(path, LARGEST_CWL_FILE), file), file)
    except InputError as error:
        raise InputError(str(error)) from None
    if path == Path(os.path.normpath(context.root / source)):
        inputs = _by_name(pe.inputs, tool.inputs)
        outputs = _by_name(_outputs(pe), tool.outputs)
        if inputs is None or outputs is None or _has_new_format(pe, [*inputs.values(), *outputs.values()]):
            raise InputError(f"the ports of {file} have changed since it was registered. Register it again.")
    else:
        inputs = _matched(pe.inputs, tool.inputs, "in", file)
        outputs = _matched(_outputs(pe), tool.outputs, "out", file)
    settings = {port.name: port for port in tool.inputs if port not in inputs.values()}
    run = quote(os.fsencode(os.path.relpath(path, context.folder))) + tool.fragment
    return StepTool(run, inputs, outputs, settings)


def _remote_tool(pe: PE, context: Context) -> StepTool:
    """The tool at a URL, whose ports are taken to be files with the annotation's formats, named by APE's custom."""
    assert pe.cwl
    stem = context.catalogue.terms[pe.iri].label

    def ports(parameters: Sequence[Parameter], side: str) -> dict[str, ToolPort]:
        by_label = {}
        for number, parameter in enumerate(parameters, 1):
            formats = _edam_formats(parameter)
            if side == "out" and len(formats) > 1:
                # Which of them the tool gives is not known.
                formats = ()
            by_label[parameter.label] = ToolPort(f"{stem}_{side}_{number}", "File", formats=formats)
        return by_label

    context.note(
        f"{pe.cwl} was not fetched, so its ports are assumed to be {stem}_in_1, {stem}_out_1 and so on. To have them "
        f"checked, save a copy beside {context.catalogue.terms[pe.iri].source}."
    )
    settings = {option.label: ToolPort(option.label, "Any") for option in pe.options}
    return StepTool(pe.cwl, ports(pe.inputs, "in"), ports(_outputs(pe), "out"), settings)


def _edam_formats(parameter: Parameter) -> tuple[str, ...]:
    formats = []
    for alternative in parameter.alternatives:
        formats += [iri for iri in names_in(alternative) if _EDAM_FORMAT.fullmatch(iri)]
    return tuple(dict.fromkeys(formats))


def _outputs(pe: PE) -> tuple[Parameter, ...]:
    return pe.ports[0].parameters if pe.ports else ()


def _by_name(parameters: Sequence[Parameter], ports: Sequence[ToolPort]) -> dict[str, ToolPort] | None:
    """The port that has each parameter's label as its name, or None if one has none."""
    named = {port.name: port for port in ports}
    if any(parameter.label not in named for parameter in parameters):
        return None
    return {parameter.label: named[parameter.label] for parameter in parameters}


def _has_new_format(pe: PE, ports: list[ToolPort]) -> bool:
    """Whether one of the ports, which are in the order of the PE's parameters, has none of the formats that it had."""
    for parameter, port in zip((*pe.inputs, *_outputs(pe)), ports, strict=True):
        if port.formats and not _share_a_format(parameter, port):
            return True
    return False


def _share_a_format(parameter: Parameter, port: ToolPort) -> bool:
    return any(iri in port.formats for alternative in parameter.alternatives for iri in names_in(alternative))


def _matched(parameters: Sequence[Parameter], ports: Sequence[ToolPort], side: str, file: str) -> dict[str, ToolPort]:
    """The port for each parameter: by name, else by APE's numbers, else among the ports that hold data."""
    by_name = _by_name(parameters, ports)
    if by_name is not None:
        return by_name

    numbered = {}
    for port in ports:
        number = re.search(rf"_{side}_(\d{{1,4}})$", port.name)
        if number:
            numbered[int(number[1])] = port
    if len(numbered) == len(parameters):
        by_number = [numbered[number] for number in sorted(numbered)]
        return {parameter.label: port for parameter, port in zip(parameters, by_number, strict=True)}

    required = [port for port in ports if port.is_required]
    files = [port for port in required if port.holds_files]
    with_format = [port for port in files if port.formats]
    for candidates in (with_format, files, required):
        if len(candidates) == len(parameters):
            return _by_format(parameters, candidates)

    labels = listing(parameter.label for parameter in parameters)
    names = listing(port.name for port in ports) or "none"
    raise InputError(
        f"its PE has the {side}puts {labels}, and {file} has {names}. "
        f"To say which is which, end their names there in _{side}_1, _{side}_2 and so on."
    )


def _by_format(parameters: Sequence[Parameter], ports: Sequence[ToolPort]) -> dict[str, ToolPort]:
    """A port for each of as many parameters. Formats decide where they can, and the rest go in their order."""
    # A list in APE's annotations and a map in CWL need not have the same order.
    matched: dict[str, ToolPort] = {}
    free = list(ports)
    pending = list(parameters)
    while pending:
        options = [[port for port in free if _share_a_format(parameter, port)] for parameter in pending]
        # The parameter with the fewest ports of its format chooses first, and one with none chooses last.
        place = min(range(len(pending)), key=lambda place: len(options[place]) or math.inf)
        port = (options[place] or free)[0]
        matched[pending.pop(place).label] = port
        free.remove(port)
    return {parameter.label: matched[parameter.label] for parameter in parameters}
