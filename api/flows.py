"""Flows to and from xLM files."""

from dataclasses import replace
from pathlib import Path

from flowkb.api.arguments import File
from flowkb.kb.files import read_file, write_file
from flowkb.kb.sources.text import decode
from flowkb.kb.xlm.from_xml import flow_from_xml
from flowkb.kb.xlm.model import Flow
from flowkb.kb.xlm.paths import move_flow
from flowkb.kb.xlm.to_xml import flow_to_xml

__all__ = ["Flow", "read_flow", "to_xlm", "write_flow"]


def read_flow(file: File) -> Flow:
    """The flow in an xLM file. It is read, not validated."""
    path = Path(file)
    flow = flow_from_xml(decode(read_file(path), str(path)), str(path))
    return replace(flow, folder=path.absolute().parent.resolve())


def write_flow(flow: Flow, file: File) -> None:
    """Write the flow as xLM, with the paths of its sources' files made relative to where it is written."""
    path = Path(file)
    write_file(path, flow_to_xml(move_flow(flow, path.absolute().parent.resolve())).encode())


def to_xlm(flow: Flow) -> str:
    """The flow as xLM, with the paths of its sources' files relative to the working folder."""
    return flow_to_xml(move_flow(flow, Path.cwd()))
