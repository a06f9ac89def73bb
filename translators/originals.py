"""The source of a flow that has engine-specific nodes, which is kept so that it can go back as it came.

What such a node gives is not known in full, so nothing that is built around it could be trusted to carry all of that.
"""

import hashlib
import json
import os
from dataclasses import replace
from pathlib import Path

from flowkb.kb.errors import InputError
from flowkb.kb.files import shown
from flowkb.kb.passwords import ANY_PASSWORD, without_passwords
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.model import Flow, Info, Node, Trait
from flowkb.kb.xlm.paths import move_flow
from flowkb.relational.relation import UNPRINTABLE
from flowkb.translators.context import Context

#: The names in a flow's info: of its source, before the format, and of a digest that shows whether it has changed.
_SOURCE = "source."
_DIGEST = "digest"
#: This is there if the source is kept as a JSON string, since it has characters that XML would change or cannot hold.
_QUOTED = Info("quoting", "json")


def foreign_nodes(flow: Flow) -> list[Node]:
    """The flow's engine-specific nodes."""
    return [node for node in flow.nodes if node.optype == conventions.ENGINE_SPECIFIC]


def keeping(flow: Flow, context: Context, format: str, text: str, is_scrubbed: bool = False) -> Flow:
    """The flow with its source in its info, if it has an engine-specific node.

    Passwords are taken out of the text, unless it `is_scrubbed` already.
    """
    if not foreign_nodes(flow):
        return flow
    if not is_scrubbed:
        scrubbed = without_passwords(text)
        if scrubbed != text:
            context.note(f"No password is kept. The source has {ANY_PASSWORD} in the place of each.")
        text = scrubbed
    file = Path(context.file)
    home = file.absolute().parent.resolve()
    text = _with_own_line_ends(text, file)
    flow = _with_source_file(flow, home / file.name, context.folder)
    digest = Info(_DIGEST, _digest(move_flow(flow, home)))
    if "\r" in text or UNPRINTABLE.search(text):
        kept = [Info(_SOURCE + format, json.dumps(text)), digest, _QUOTED]
    else:
        kept = [Info(_SOURCE + format, text), digest]
    return replace(flow, metadata=replace(flow.metadata, info=(*flow.metadata.info, *kept)))


def kept_format(flow: Flow) -> str | None:
    """The format of the source that the flow keeps, if it keeps one."""
    for info in flow.metadata.info:
        if info.name.startswith(_SOURCE):
            return info.name.removeprefix(_SOURCE)
    return None


def original(flow: Flow, context: Context, format: str) -> str | None:
    """The source that the flow keeps, if it is in this format. It raises InputError if the flow has changed since."""
    foreign = foreign_nodes(flow)
    if not foreign or kept_format(flow) != format:
        return None
    node = foreign[0]
    texts = {info.name: info.text for info in flow.metadata.info}
    source_file = context.folder / conventions.settings(node).get(conventions.FILE_PATH, "")
    home = source_file.parent.resolve()
    if texts.get(_DIGEST) != _digest(move_flow(flow, home)):
        raise InputError(
            f"node {node.name!r} is specific to {node.engine}, and the flow has changed since its import. Such a flow "
            "can only be exported unchanged, so make the change in the original.",
            flow.file,
            node.line,
        )
    if home != context.folder:
        context.note(f"The source is written unchanged, so its relative paths are still those of {shown(home)}.")
    text = texts[_SOURCE + format]
    return _unquoted(text, flow) if texts.get(_QUOTED.name) == _QUOTED.text else text


def _unquoted(quoted: str, flow: Flow) -> str:
    try:
        text = json.loads(quoted)
    except json.JSONDecodeError:
        text = None
    if not isinstance(text, str):
        raise InputError("the source that this flow keeps is damaged. Import the original again.", flow.file)
    return text


def _with_source_file(flow: Flow, file: Path, folder: Path) -> Flow:
    """The flow in this folder, with each engine-specific node saying which file it is from."""
    path = conventions.setting(conventions.FILE_PATH, os.path.relpath(file, folder))
    nodes = []
    for node in flow.nodes:
        if node.optype == conventions.ENGINE_SPECIFIC:
            nodes.append(replace(node, properties=(*node.properties, path)))
        else:
            nodes.append(node)
    return replace(flow, nodes=tuple(nodes), folder=folder)


def _with_own_line_ends(text: str, file: Path) -> str:
    """The text with the line ends that its file has. A script is read with line feeds, whatever those are."""
    if not file.is_file():
        return text
    # Without its zero bytes, UTF-16 has the line ends of ASCII.
    content = file.read_bytes().replace(b"\0", b"")
    if b"\r\n" in content and content.count(b"\r\n") == content.count(b"\n"):
        return text.replace("\n", "\r\n")
    return text


def _digest(flow: Flow) -> str:
    """A digest of what the flow does."""
    nodes = []
    for node in flow.nodes:
        properties = [_comparable(trait) for trait in node.properties]
        nodes.append((node.name, node.optype, node.inputs, node.outputs, node.params, properties))
    return hashlib.sha256(repr((nodes, flow.edges)).encode()).hexdigest()[:32]


def _comparable(trait: Trait) -> Trait | str:
    """A property as the digest has it. A path may be spelt another way once the flow has been moved and moved back."""
    return os.path.normpath(trait.expression.rightop) if trait.ptype == conventions.FILE_PATH else trait
