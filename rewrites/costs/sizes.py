"""How many rows each node gives: as its resources say, or else as is usual for what it does."""

import math
from collections.abc import Mapping, Sequence

from flowkb.kb.catalogue.selectivity import MULTIPLYING, selectivity_of
from flowkb.kb.expressions.model import Call, Term, members, names_in
from flowkb.kb.xlm import conventions
from flowkb.relational.operators.joins import Join, SemiJoin
from flowkb.rewrites.editor.graph import Graph

#: A resource of a node: the rows that it gives.
SIZE = "size"
#: A resource of a node: the rows that it gives for each that it takes.
SELECTIVITY = "selectivity"
#: A resource of a node: the rows that it takes in a second.
THROUGHPUT = "throughput"
_UNITS = {SIZE: "rows", SELECTIVITY: "output rows per input row", THROUGHPUT: "rows a second"}

JOINS = (*Join.OPERATIONS, *SemiJoin.OPERATIONS)
#: The size of a source of which nothing is known.
ASSUMED_ROWS = 1_000_000
_MOST_ROWS = 1e30
#: The share of rows that a test keeps. Any other keeps a third.
_SHARE_KEPT = {
    "=": 0.1,
    "IS NOT DISTINCT FROM": 0.1,
    "IS NULL": 0.1,
    "<>": 0.9,
    "LIKE": 0.2,
    "MATCHES": 0.2,
    "BETWEEN": 0.25,
}
_USUAL_SELECTIVITY = {"Grouper": 0.1, "Distinct": 0.5, "Tokenizer": MULTIPLYING}
#: What a row costs in a PE's code of fk:cost 1, where an expression costs 1.
_WEIGHT_OF_CODE = 100


class Sizes:
    """The estimated rows of each node and edge of a graph.

    `known` has the rows of sources that could be looked at. A measured size counts before it.
    """

    def __init__(self, graph: Graph, known: Mapping[str, float]) -> None:
        self._graph = graph
        self._known = known
        #: By node.
        self.rows: dict[str, float] = {}
        #: By the ends of an edge.
        self.sent: dict[tuple[str, str], float] = {}
        #: The sources whose size is not known.
        self.assumed: list[str] = []
        #: The rows that each node would give if nothing had been filtered, which is how many values a key of it has.
        self._unfiltered: dict[str, float] = {}
        for name in graph.order():
            self._estimate(name)

    def share(self, name: str, of: str) -> float:
        """The rows that one node gives for each that another does."""
        return self.rows[name] / self.rows[of] if self.rows[of] else 1.0

    def revise(self, moved: list[str]) -> None:
        """Estimate a run of nodes again after it has been put in this order, and what follows as far as it changes."""
        graph = self._graph
        for feeder in graph.feeders(moved[0]):
            self._estimate_edges(feeder)
        for name in moved:
            self._estimate(name)

        # It stops where nothing changes, so it is no plain traversal. The dict is a queue that holds a node once.
        pending = dict.fromkeys(graph.consumers(moved[-1]))
        while pending:
            name = next(iter(pending))
            del pending[name]
            former_rows = self.rows[name]
            former_unfiltered = self._unfiltered[name]
            self._estimate(name)
            if not (
                math.isclose(former_rows, self.rows[name]) and math.isclose(former_unfiltered, self._unfiltered[name])
            ):
                pending.update(dict.fromkeys(graph.consumers(name)))

    def _estimate(self, name: str) -> None:
        graph = self._graph
        hops = [hop for hop in graph.entering(name) if hop.carries]
        counts = [self.sent[hop.ends] for hop in hops]
        unfiltered = [self._unfiltered[hop.source] for hop in hops]
        size = resource(graph, name, SIZE)
        selectivity = resource(graph, name, SELECTIVITY)
        if hops and selectivity is not None:
            size = selectivity * rows_taken(graph, name, counts)
        elif hops and size is None:
            size = _usual_size(graph, name, counts, unfiltered)
        elif size is None:
            size = self._size_of_source(name)

        self.rows[name] = min(size, _MOST_ROWS)
        self._unfiltered[name] = max(self.rows[name], 1)
        # The rows of these two have a key of their own.
        if graph.operation(name) not in ("Grouper", "Distinct"):
            self._unfiltered[name] = max([self._unfiltered[name], *unfiltered])
        self._estimate_edges(name)

    def _size_of_source(self, name: str) -> float:
        """The size of a node that no rows reach."""
        graph = self._graph
        node = graph.nodes[name]
        if graph.operation(name) == "Values":
            repeat = conventions.settings(node).get("repeat", "1")
            times = float(repeat) if repeat.isdecimal() else 1
            return len(conventions.assignments(node, conventions.ROW)) * times
        if node.is_operator and graph.entering(name):
            return 0
        if name in self._known:
            return self._known[name]
        self.assumed.append(name)
        return ASSUMED_ROWS

    def _estimate_edges(self, name: str) -> None:
        """Estimate the edges that leave the node. One that deals its rows is taken to deal them evenly."""
        graph = self._graph
        leaving = graph.leaving(name)
        methods = conventions.assignments(graph.nodes[name], "split_method")
        deals_rows = graph.operation(name) == "Router" or any("copy" not in method for method in methods)
        for hop in leaving:
            share = 1 / len(leaving) if deals_rows else 1
            self.sent[hop.ends] = self.rows[name] * share if hop.carries else 0.0


def resource(graph: Graph, name: str, ptype: str) -> float | None:
    """The node's SIZE, SELECTIVITY or THROUGHPUT, if it states that. It raises InputError if that is no fit number."""
    stated = [found for found in graph.nodes[name].resources if conventions.property_name(found) == ptype]
    if not stated:
        return None
    text = conventions.unquote(stated[0].expression.rightop)
    try:
        value = float(text.removesuffix("rows").replace(",", "") if ptype == SIZE else text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf or (ptype == THROUGHPUT and value == 0):
        raise graph.refusal(name, "be estimated", f"its {ptype} must be a number of {_UNITS[ptype]}, not {text!r}.")
    return value


def weight_of(graph: Graph, name: str) -> float:
    """What one row costs the node, on any engine."""
    pe = graph.pe(name)
    if pe is None:
        return 1
    return pe.cost if pe.is_formula else pe.cost * _WEIGHT_OF_CODE


def rows_taken(graph: Graph, name: str, counts: Sequence[float]) -> float:
    """What the node's selectivity is a share of, given the rows of each input.

    For a join that is the pairs of rows, and for a semi-join, which only filters, the rows of its first input.
    """
    operation = graph.operation(name)
    if operation in SemiJoin.OPERATIONS:
        return counts[0]
    if operation in Join.OPERATIONS:
        return math.prod(counts)
    return sum(counts)


def is_equi_join(graph: Graph, name: str, is_strict: bool = False) -> bool:
    """Whether the join needs two attributes to be equal. Unless it `is_strict`, an equality that nulls meet counts."""
    equalities = ("=",) if is_strict else ("=", "IS NOT DISTINCT FROM")
    for condition in graph.terms(name, conventions.JOIN_CONDITION):
        for test in members("AND", condition):
            if not is_strict and isinstance(test, Call) and test.function == "COALESCE":
                test = test.arguments[0]
            if isinstance(test, Call) and test.function in equalities and all(map(names_in, test.arguments)):
                return True
    return False


def _usual_size(graph: Graph, name: str, counts: list[float], unfiltered: list[float]) -> float:
    """The rows that such a node usually gives. The two lists have an entry for each input."""
    operation = graph.operation(name)
    if operation in JOINS:
        return _usual_join_size(graph, name, counts, unfiltered)
    rows = sum(counts)
    if operation == "Filter":
        return rows * math.prod(map(_share_kept, graph.terms(name, "filter_cond")))
    if operation == "TopK":
        return min([rows, *_limits(graph, name)])
    if operation == "Grouper" and not graph.terms(name, "group_by"):
        return 1
    pe = graph.pe(name)
    if pe and not pe.sink:
        return rows * (_USUAL_SELECTIVITY["Grouper"] if pe.clears else selectivity_of(pe, graph.catalogue))
    if operation in ("Voter", "Intersection", "Difference"):
        return counts[0]
    return rows * _USUAL_SELECTIVITY.get(operation, 1)


def _usual_join_size(graph: Graph, name: str, counts: list[float], unfiltered: list[float]) -> float:
    operation = graph.operation(name)
    if operation == "SemiJoin":
        return counts[0] * min(counts[-1] / unfiltered[-1], 1)
    if operation == "AntiJoin":
        return counts[0] * 0.5
    pairs = math.prod(counts)
    if operation == "CrossJoin":
        return pairs
    # On an equality, each row of the larger table is taken to name one of the smaller.
    matched = pairs * max(unfiltered) / math.prod(unfiltered) if is_equi_join(graph, name) else pairs / 3
    kept_whole = {"LeftOuterJoin": counts[:1], "RightOuterJoin": counts[1:], "FullOuterJoin": counts}
    return max([matched, *kept_whole.get(operation, [])])


def _limits(graph: Graph, name: str) -> list[float]:
    """The limits of a TopK that are plain numbers."""
    limits = []
    for reading in graph.readings(name, "limit"):
        text = reading.param.expression.rightop or reading.param.expression.leftop
        if text.isdecimal():
            limits.append(float(text))
    return limits


def _share_kept(test: Term) -> float:
    """The share of rows that meet a condition. Its parts are taken to be independent."""
    if not isinstance(test, Call):
        return 1 / 3
    if test.function == "AND":
        return math.prod(map(_share_kept, test.arguments))
    if test.function in ("OR", "NOT"):
        meeting_none = math.prod(1 - _share_kept(argument) for argument in test.arguments)
        return meeting_none if test.function == "NOT" else 1 - meeting_none
    if test.function == "IN":
        listed_values = len(test.arguments) - 1
        return min(_SHARE_KEPT["="] * listed_values, 0.5)
    return _SHARE_KEPT.get(test.function, 1 / 3)
