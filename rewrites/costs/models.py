"""The seconds that an engine takes over a node, or to move rows, by the dictionary's cost models.

A *cost model* is a formula for nanoseconds, with a name such as `xlm.SORTCOST`. It may use `n`, the rows of the input
or of a join's first, `m`, the rows of the other inputs, and `w`, the number of attributes.
"""

import math
import operator
from collections.abc import Callable, Mapping
from typing import NamedTuple

from flowkb.kb.catalogue.model import PE
from flowkb.kb.dictionary.engine_support import lacking
from flowkb.kb.dictionary.model import AGNOSTIC, LONGEST_POSTGRES_NAME, Entry
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Constant, Name, Term, walk
from flowkb.kb.expressions.parser import parse_expression
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.structure import sent_schemata
from flowkb.rewrites.costs.sizes import THROUGHPUT, Sizes, is_equi_join, resource
from flowkb.rewrites.editor.graph import Graph, GraphHop

_FUNCTIONS: dict[str, Callable[..., float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "NEGATE": operator.neg,
    "LN": math.log,
    "LOG10": math.log10,
    "SQRT": math.sqrt,
    "POWER": math.pow,
    "GREATEST": max,
    "LEAST": min,
}
#: A node with one of these goes into a database only if it is pinned there.
_LOCALE_FUNCTIONS = ("LOWER", "UPPER", "CAPITALIZE", "MATCHES", "REGEXP_EXTRACT", "REGEXP_REPLACE")
_LOOP_JOIN_MODEL = "xlm.LOOPJOINCOST"
_FALLBACK_MODEL = "xlm.SCANCOST"


class PricedImplementation(NamedTuple):
    """One way for an engine to run a node. These sort by their time."""

    seconds: float
    name: str = ""


class Costs:
    """What the nodes and the edges of one graph would cost on each engine."""

    def __init__(self, graph: Graph, sizes: Sizes) -> None:
        self._graph = graph
        self._sizes = sizes
        self._dictionary = graph.dictionary
        # A user's model comes last, and so takes the place of ours of that name.
        models = sorted(self._dictionary.contents.costs, key=lambda model: not model.iri.startswith("urn:flowkb:"))
        self._formulas = {model.name.casefold(): model.formula for model in models if model.formula}
        self._parsed: dict[str, Term] = {}

    def obstacle(self, name: str, engine: str) -> str | None:
        """Why the engine cannot run the node, if it cannot."""
        graph = self._graph
        if graph.operation(name) == conventions.ENGINE_SPECIFIC:
            return None if engine == graph.engine(name) else f"it is specific to {graph.engine(name)}"
        for param in graph.native_params(name):
            if self._dictionary.engine_name(param.pengine) not in self._dictionary.lineage(engine):
                return f"its {param.ptype} is only for {param.pengine}"

        terms = graph.terms(name)
        for expression in _output_expressions(graph.pe(name)):
            if expression:
                terms.append(parse_expression(expression))
        if engine == conventions.IN_DATABASE:
            cause = _obstacle_in_postgres(graph, name, terms)
            if cause:
                return cause
        return lacking(self._dictionary, engine, self._optype(name), terms)

    def implementation(self, name: str, engine: str) -> PricedImplementation:
        """The implementation that the node names, or else the engine's cheapest."""
        graph = self._graph
        node = graph.nodes[name]
        operation = self._dictionary.operation(self._optype(name))
        if operation is None or operation.connects:
            return PricedImplementation(0.0, node.implementation)

        counts = [self._sizes.sent[hop.ends] for hop in graph.entering(name) if hop.carries]
        counts = counts or [self._sizes.rows[name]]
        has_sides = (operation.fewest_inputs or 0) > 1 and operation.name != "Voter"
        variables = {
            "n": counts[0] if has_sides else sum(counts),
            "m": sum(counts[1:]),
            "w": max(len(schema.attributes) for schema in (*node.inputs, *sent_schemata(node))),
        }
        priced = {}
        for implementation, model in self._models(name, engine, operation).items():
            seconds = self._seconds(engine, model or operation.cost, variables)
            priced[implementation] = PricedImplementation(seconds, implementation)
        if node.implementation and node.implementation in priced:
            chosen = priced[node.implementation]
        else:
            chosen = min(priced.values())

        throughput = resource(graph, name, THROUGHPUT)
        if throughput:
            return chosen._replace(seconds=sum(counts) / throughput)
        pe = graph.pe(name)
        if pe and pe.inputs:
            return chosen._replace(seconds=chosen.seconds * pe.cost)
        return chosen

    def is_measured(self, engine: str) -> bool:
        """Whether the engine has models of its own. Each engine takes time to start, and the general ones give none."""
        lineage = self._dictionary.lineage(engine)
        return any(f"{ancestor}.STARTCOST".casefold() in self._formulas for ancestor in lineage)

    def seconds_to_start(self, engine: str) -> float:
        return self._seconds(engine, "xlm.STARTCOST", {"n": 0, "m": 0, "w": 0})

    def seconds_to_show(self, name: str, engine: str) -> float:
        """The time to send the node's rows to the caller."""
        width = len(sent_schemata(self._graph.nodes[name])[0].attributes)
        return self._seconds(engine, "xlm.SENDCOST", {"n": self._sizes.rows[name], "m": 0, "w": width})

    def seconds_to_move(self, hop: GraphHop, sender: str, receiver: str) -> float:
        variables = {"n": self._sizes.sent[hop.ends], "m": 0, "w": len(hop.needed)}
        return self._seconds(sender, "xlm.SENDCOST", variables) + self._seconds(receiver, "xlm.RECEIVECOST", variables)

    def _optype(self, name: str) -> str:
        """The operation that an engine runs for the node. A PE that is only expressions needs no call."""
        pe = self._graph.pe(name)
        expressions = _output_expressions(pe)
        if pe and expressions and all(expressions):
            return "Grouper" if pe.clears else "AttributeAddition"
        return self._graph.operation(name)

    def _models(self, name: str, engine: str, operation: Entry) -> dict[str, str]:
        """The cost model of each implementation that can run the node. An empty model is the operation's own."""
        mappings = self._dictionary.mappings(engine, operation)
        models = {mapping.implementation: mapping.cost for mapping in reversed(mappings)}
        if conventions.JOIN_CONDITION in operation.requires and not is_equi_join(self._graph, name):
            # With no equality to hash or sort by, each pair of rows is tried.
            loops = [implementation for implementation, model in models.items() if model == _LOOP_JOIN_MODEL]
            return {loops[0] if loops else "": _LOOP_JOIN_MODEL}
        return models or {"": ""}

    def _seconds(self, engine: str, model: str, variables: Mapping[str, float]) -> float:
        name = self._model_for_engine(engine, model)
        formula = self._formulas[name.casefold()]
        try:
            if name not in self._parsed:
                self._parsed[name] = parse_expression(formula)
            return max(_evaluated(self._parsed[name], variables), 0) / 1e9
        except (InputError, ArithmeticError, KeyError, TypeError, ValueError):
            functions = ", ".join(function for function in _FUNCTIONS if function != "NEGATE")
            given = ", ".join(f"{variable} = {value:g}" for variable, value in variables.items())
            cause = f"has no value for {given}. It may use those, numbers, and {functions}."
            raise InputError(f"The cost model {name}, {formula}, {cause}") from None

    def _model_for_engine(self, engine: str, model: str) -> str:
        """The engine's own version of a model, as spark.SORTCOST is of xlm.SORTCOST, or else the general one."""
        short_name = model.rpartition(".")[2]
        versions = [f"{ancestor}.{short_name}" for ancestor in self._dictionary.lineage(engine)]
        for name in (*versions, model):
            if name.casefold() in self._formulas:
                return name
        return _FALLBACK_MODEL


def _output_expressions(pe: PE | None) -> list[str | None]:
    """The expression of each output of a PE that takes rows, or None for an output that its code gives."""
    expressions: list[str | None] = []
    if pe and pe.inputs:
        for port in pe.ports:
            expressions += [output.expression for output in port.parameters]
    return expressions


def _obstacle_in_postgres(graph: Graph, name: str, terms: list[Term]) -> str | None:
    node = graph.nodes[name]
    for schema in (*node.inputs, *node.outputs):
        for attribute in schema.attributes:
            if len(attribute.name.encode()) > LONGEST_POSTGRES_NAME:
                return f"it would truncate the name {attribute.name}"
    if graph.operation(name) == "FullOuterJoin" and not is_equi_join(graph, name, is_strict=True):
        return "it supports a full join only on equal attributes"
    is_pinned = graph.engine(name) != AGNOSTIC
    if is_pinned:
        return None
    for term in terms:
        for part in walk(term):
            if isinstance(part, Call) and part.function.upper() in _LOCALE_FUNCTIONS:
                return f"its {part.function.upper()} depends on the database's locale"
    return None


def _evaluated(term: Term, variables: Mapping[str, float]) -> float:
    if isinstance(term, Call):
        arguments = [_evaluated(argument, variables) for argument in term.arguments]
        return _FUNCTIONS[term.function.upper()](*arguments)
    if isinstance(term, Constant):
        return float(term.text or "")
    if isinstance(term, Name):
        return variables[term.name.lower()]
    raise TypeError(term)
