"""The paths in a flow, which are relative to the flow's file."""

import os
from dataclasses import replace
from pathlib import Path

from flowkb.kb.xlm.conventions import FILE_PATH
from flowkb.kb.xlm.model import Flow, Trait


def rebase(path: str, start: Path, end: Path) -> str:
    """The path that leads from `end` to where this one leads from `start`. Only relative paths change."""
    if "://" in path or path.startswith(("/", "~", "${")) or start == end:
        return path
    return Path(os.path.relpath(start / path, end)).as_posix()


def move_flow(flow: Flow, folder: Path) -> Flow:
    """The flow as it must read in another folder."""

    def moved(each: Trait) -> Trait:
        if each.ptype != FILE_PATH or flow.folder is None:
            return each
        return replace(
            each,
            expression=replace(each.expression, rightop=rebase(each.expression.rightop, flow.folder, folder)),
        )

    nodes = tuple(replace(node, properties=tuple(map(moved, node.properties))) for node in flow.nodes)
    return replace(flow, nodes=nodes, folder=folder)
