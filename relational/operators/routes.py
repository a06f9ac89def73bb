"""A node that sends its rows several ways, and the rows that go each way."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

from flowkb.kb.errors import InputError, listing
from flowkb.kb.expressions.model import Constant, Term
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.model import Param
from flowkb.relational.expressions.terms import FALSE, call, is_not_true, term, text
from flowkb.relational.node_reader import NodeReader, carried_columns
from flowkb.relational.operators.projections import Filter, Project
from flowkb.relational.relation import Relation


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Router(Project):
    """All the rows that reach a Router or a Splitter. Those that go along each of its edges are a `Route`."""

    OPERATIONS = conventions.ROUTING

    operation: str = "Router"

    @classmethod
    def from_xlm(cls, node: NodeReader) -> Relation:
        (rows,) = node.inputs
        return node.make(Router, carried_columns(rows), operation=node.operation.name, order=rows.order)

    def params(self) -> Iterator[Param]:
        """Its routes name the nodes that follow, so they are added once those have their names."""
        return iter(())

    @property
    def participle(self) -> str:
        return "routed"

    @property
    def only_carries(self) -> bool:
        return False

    def filterable_sides(self, columns: Collection[str]) -> Sequence[int]:
        """A condition on one way out says nothing of the others."""
        return ()


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Route(Filter):
    """The rows of a Router that meet one condition. It is no node of its own, but a param of the Router's."""

    operation: str = "Route"


def read_route(router: NodeReader, targets: Sequence[str], target: str) -> Relation:
    """The rows that go to one of the `targets`, the nodes that follow. The reader's input is the Router."""
    (rows,) = router.inputs
    if router.operation.name == "Router":
        condition = _route_condition(router, targets, target)
    elif router.setting("split_method", "copy").lower() == "copy":
        return rows
    else:
        condition = call("=", _branch_number(router, len(targets)), targets.index(target))
    return router.make(Route, carried_columns(rows), conditions=router.conditions([condition]), order=rows.order)


def _route_condition(router: NodeReader, targets: Sequence[str], target: str) -> Term:
    routes = [(route.target, router.resolved(route.terms[0])) for route in router.params("route") if route.terms]
    defaults = router.settings("default_route")
    for name in [name for name, _ in routes] + defaults:
        if name not in targets:
            raise InputError(f"it routes to {name!r}, but feeds only {listing(targets)}.")
    conditions = [condition for name, condition in routes if name == target]
    if target in defaults:
        is_routed = _any_of([FALSE, *(condition for _, condition in routes)])
        conditions.append(is_not_true(is_routed))
    if not conditions:
        raise InputError(f"it has no route to {target!r}, which it feeds.")
    return _any_of(conditions)


def _branch_number(splitter: NodeReader, branches: int) -> Term:
    """The place of the branch that a row goes to, from 0."""
    method = splitter.setting("split_method", "copy").lower()
    keys = splitter.terms("split_key")
    if method == "round_robin":
        # Rows have no order that engines agree on, so they are dealt by a hash of all their values.
        (rows,) = splitter.inputs
        keys = [term(name) for name, data_type in rows.columns.items() if data_type not in ("binary", "double")]
    elif method not in ("hash", "range"):
        raise InputError(f"its split_method must be copy, round_robin, hash or range, not {method!r}.")
    elif not keys:
        raise InputError(f"it splits by {method}, and has no split_key.")
    if method == "range":
        return _range_number(splitter, keys, branches)
    return call("%", call("HASH", call("CONCAT", text(""), *keys)), branches)


def _range_number(splitter: NodeReader, keys: Sequence[Term], branches: int) -> Term:
    """The first bound that the key is below gives its branch. Null goes to the last."""
    bounds = splitter.settings("split_bound")
    if len(bounds) != branches - 1 or len(keys) != 1:
        raise InputError(f"it splits into {branches} ranges, so it needs one split_key and {branches - 1} split_bound.")
    (key,) = keys
    data_type = splitter.typed(key).data_type
    number = term(len(bounds))
    for place in reversed(range(len(bounds))):
        number = call("IF", call("<", key, Constant(bounds[place], data_type)), place, number)
    return number


def _any_of(conditions: Sequence[Term]) -> Term:
    return reduce(lambda one, other: call("OR", one, other), conditions)
