"""The paths in a flow, which are relative to the flow's file."""

import os
import re
from dataclasses import replace
from pathlib import Path

from flowkb.kb.xlm.conventions import FILE_PATH, property_name, quote_value, unquote
from flowkb.kb.xlm.model import Flow, Trait

_ABSOLUTE = re.compile(r"[/\\~]|\$\{|[A-Za-z]:[/\\]")


def rebase(path: str, start: Path, end: Path) -> str:
    """The path that leads from `end` to where this one leads from `start`. Only relative paths change."""
    if "://" in path or _ABSOLUTE.match(path) or start == end:
        return path
    return Path(os.path.relpath(start / path, end)).as_posix() + "/" * path.endswith("/")


def move_flow(flow: Flow, folder: Path) -> Flow:
    """The flow as it must read in another folder."""

    def moved(each: Trait) -> Trait:
        written = each.expression.rightop
        if property_name(each) != FILE_PATH or each.expression.rightfun or not written or flow.folder is None:
            return each
        path = rebase(unquote(written), flow.folder, folder)
        if path == unquote(written):
            return each
        operand = path if written == unquote(written) else quote_value(path)
        return replace(each, expression=replace(each.expression, rightop=operand))

    nodes = tuple(replace(node, properties=tuple(map(moved, node.properties))) for node in flow.nodes)
    return replace(flow, nodes=nodes, folder=folder)
