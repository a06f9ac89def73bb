"""Where the value of each attribute of a node comes from, one step back."""

from collections.abc import Iterator, Sequence
from itertools import count, islice

from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Name
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.model import Node
from flowkb.kb.xlm.params import Reading
from flowkb.kb.xlm.structure import sent_schemata
from flowkb.kb.xlm.to_rdf import FlowGraph, Statements, part_iri
from flowkb.reasoner.flows.scope import Place, Scope

#: How many links there may be from one node's outputs to its inputs. Unknown code has one for each pair.
MOST_ORIGINS = 1_000_000


def say_lineage(
    said: Statements,
    graph: FlowGraph,
    place: int,
    readings: Sequence[Reading],
    scope: Scope,
    dictionary: Dictionary,
    is_whole: bool,
) -> None:
    """Unless it `is_whole`, an output gets one origin only, which is enough to tell that it has any."""
    nodes, iri = graph.structure.flow.nodes, graph.node(place)
    node = nodes[place]
    for link in graph.structure.entering[place]:
        sent, filled = graph.sent(link), graph.filled(link)
        if link.enabled and sent and filled and link.sends is not None and link.fills is not None:
            offered = sent_schemata(nodes[link.source])[link.sends].attributes
            places = {attribute.name: number for number, attribute in enumerate(offered)}
            for number, attribute in enumerate(node.inputs[link.fills].attributes):
                if attribute.name in places:
                    carried = part_iri(sent, "attribute", places[attribute.name])
                    said.link(part_iri(filled, "attribute", number), "comesFrom", carried)
    assigned: dict[str, list[Reading]] = {}
    for reading in readings:
        assigned.setdefault(reading.assigns, []).append(reading)
    numbers = count(1)
    for number, schema in enumerate(node.outputs):
        for position, attribute in enumerate(schema.attributes):
            origins = _origins(node, attribute.name, position, assigned, scope, dictionary)
            for origin in dict.fromkeys(origins) if is_whole else islice(origins, 1):
                if next(numbers) > MOST_ORIGINS:
                    cause = f"The lineage of node {node.name!r} has over {MOST_ORIGINS:,} links."
                    raise InputError(f"{cause} To store it or apply shapes, give it fewer attributes.")
                said.link(
                    part_iri(part_iri(iri, "output", number), "attribute", position),
                    "comesFrom",
                    part_iri(part_iri(iri, "input", origin.schema), "attribute", origin.attribute),
                )


def _origins(
    node: Node, name: str, position: int, assigned: dict[str, list[Reading]], scope: Scope, dictionary: Dictionary
) -> Iterator[Place]:
    """What its params read for it; else the attribute that it carries on; else, from unknown code, any input."""
    if name and name in assigned:
        bindings = [each for each in assigned.get("", ()) if each.ptype and each.ptype.name == conventions.INPUT]
        read = (each for own in assigned[name] for each in (bindings if own.form == "result" else [own]))
        yield from (place for reading in read for each in reading.names() for place in scope.find(each))
        return
    operation = dictionary.operation(node.optype)
    carried = scope.find(Name(name))
    yield from carried
    if operation and operation.name in conventions.BY_PLACE:
        lacking = set(range(len(node.inputs))) - {place.schema for place in carried}
        yield from (Place(each, position) for each in sorted(lacking) if position < len(node.inputs[each].attributes))
    elif not carried and (operation is None or operation.name == conventions.USER_DEFINED):
        yield from (Place(n, p) for n, schema in enumerate(node.inputs) for p in range(len(schema.attributes)))
