"""A flow as a Turtle file to read and edit: what `to_rdf` states, nested, and less what follows from the rest."""

from pyoxigraph import Literal

from flowkb.kb.vocabulary import XLM
from flowkb.kb.xlm.layout import LAYOUT
from flowkb.kb.xlm.model import Edge, Element, Flow, Node

_WIDTH = 120
_ENDS = {"fromName": "from", "toName": "to"}


def flow_to_turtle(flow: Flow) -> str:
    names = {node.name: f"<#node{number}>" for number, node in reversed(list(enumerate(flow.nodes, 1)))}
    statements = [f"@prefix xlm: <{XLM}>", f"<> {_joined(_said(flow, None, names, '    '), '    ')}"]
    for number, node in enumerate(flow.nodes, 1):
        statements.append(f"<#node{number}> {_joined(_said(node, number, names, '    '), '    ')}")
    return "\n".join(f"{statement} .\n" for statement in statements)


def _said(construct: Element, position: int | None, names: dict[str, str], indent: str) -> list[str]:
    said = [f"a xlm:{type(construct).__name__}"]
    said[0] += f" , xlm:{construct.kind}" if isinstance(construct, Node) and construct.kind else ""
    said += [f"xlm:position {position}"] if position else []
    for slot in LAYOUT[type(construct)]:
        value = slot.of(construct)
        if slot.holds is Node:
            said += (f"xlm:node <#node{number}>" for number in range(1, len(value) + 1))
        elif slot.holds:
            parts = (_said(part, number, names, indent + "    ") for number, part in enumerate(value, 1))
            said += (f"xlm:{slot.predicate} {_nested(part, indent)}" for part in parts)
        elif isinstance(construct, Edge) and slot.predicate in _ENDS and value and value in names:
            said.append(f"xlm:{_ENDS[slot.predicate]} {names[value]}")
        elif value:
            said.append(f"xlm:{slot.predicate} {Literal(value)}")
    for number, other in enumerate(construct.others, 1):
        fields = [f"xlm:{name} {Literal(text)}" for name, text in other._asdict().items() if text]
        said.append(f"xlm:other {_nested(['a xlm:Other', f'xlm:position {number}', *fields], indent)}")
    return said


def _nested(said: list[str], indent: str) -> str:
    short = f"[ {' ; '.join(said)} ]"
    if len(indent) + len(short) + len("xlm:attribute ") < _WIDTH and "\n" not in short:
        return short
    return f"[\n{indent}    {_joined(said, indent + '    ')}\n{indent}]"


def _joined(said: list[str], indent: str) -> str:
    """Simple statements share a line while it has room."""
    lines = [said[0]]
    for each in said[1:]:
        if len(indent) + len(lines[-1]) + len(each) < _WIDTH - 16 and not each.endswith("]") and lines[-1][-1] != "]":
            lines[-1] += f" ; {each}"
        else:
            lines.append(each)
    return f" ;\n{indent}".join(lines)
