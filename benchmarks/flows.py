"""Large flows, to see how reading and validating grow."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from benchmarks.measuring import KB, median_run, run
from benchmarks.tables import AGAINST, against, table
from flowkb.kb.xlm.model import Attribute, Edge, Expression, Flow, Metadata, Node, Param, Schema, Trait, trait
from flowkb.kb.xlm.xml_encoding import flow_to_xml

_ATTRIBUTES = (Attribute("id", "integer"), Attribute("name", "string"), Attribute("amount", "double"))
_SCHEMA = (Schema("1", _ATTRIBUTES),)


def _store(name: str, optype: str) -> Node:
    return Node(name, "Datastore", optype, "", "xlm", "", _SCHEMA, properties=(trait("file_path", f"{name}.csv"),))


def _filter(number: int) -> Node:
    """No two have the same condition, so none is parsed from a cache."""
    condition = Expression("$$ $1 * 2 + $2", "amount, id", ">", "", str(number))
    params = (Param("xlm", "filter_cond", condition), Param("sql", "where", condition))
    return Node(f"filter{number}", "Operator", "Filter", "", "xlm", "", _SCHEMA, _SCHEMA, params)


def chain(size: int) -> str:
    """One path through all the nodes."""
    nodes = (_store("in", "FileInput"), *map(_filter, range(size - 2)), _store("out", "FileOutput"))
    return flow_to_xml(Flow(Metadata("chain"), tuple(Edge(a.name, b.name) for a, b in pairwise(nodes)), nodes))


def fan(size: int) -> str:
    """One node feeds all the others, and a merge has an input schema for each."""
    branches = [_filter(number) for number in range(size - 2)]
    cards = [(str(card), each.name) for card, each in enumerate(branches, 1)]
    origins = tuple(Trait("card_origin", Expression("", card, "=", "", name)) for card, name in cards)
    inputs = tuple(Schema(card, _ATTRIBUTES) for card, _ in cards)
    merge = Node("merge", "Operator", "Merger", "", "xlm", "", inputs, _SCHEMA, properties=origins)
    edges = tuple(edge for each in branches for edge in (Edge("in", each.name), Edge(each.name, "merge")))
    return flow_to_xml(Flow(Metadata("fan"), edges, (_store("in", "FileInput"), *branches, merge)))


def measure(folder: Path) -> Iterator[tuple[str, str]]:
    rows = []
    for shape in (chain, fan):
        for size in (1000, 10_000):
            (folder / f"{size}.xlm").write_text(shape(size), encoding="utf-8")
        small, large = (
            median_run(KB, "validate", folder / "1000.xlm", times=3),
            run(KB, "validate", folder / "10000.xlm"),
        )
        assert small.output == large.output == "Valid.\n"
        rows.append(
            against(
                f"`kb validate`, a {shape.__name__} of 10,000 nodes", large.seconds, "1,000 nodes", small.seconds, 15
            )
        )
    yield "flows", table(AGAINST, rows)
