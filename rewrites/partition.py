"""Sharing the rows out among copies of some nodes, and merging what they give (6.1).

A Splitter deals the rows by one of the `METHODS`. Where a node works on groups of rows, as a Grouper does, each group
must go to one copy, so the *key* that the rows are dealt by must be among the attributes that the node groups by.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from itertools import pairwise
from typing import Any, NamedTuple

from flowkb.kb.catalogue.values import VARIABLE, misfit
from flowkb.kb.dictionary.model import AGNOSTIC
from flowkb.kb.errors import InputError, listing
from flowkb.kb.expressions.model import Name
from flowkb.kb.xlm import conventions, param_writer
from flowkb.kb.xlm.model import Param, trait
from flowkb.relational.operators.joins import driving_sides
from flowkb.rewrites import branches
from flowkb.rewrites.costs.sizes import JOINS
from flowkb.rewrites.editor.attributes import find_attribute
from flowkb.rewrites.editor.graph import Graph
from flowkb.rewrites.editor.relation_view import RelationView

METHODS = ("round_robin", "hash", "range")
_TASK = "be partitioned"


class _Dealing(NamedTuple):
    """How a fork shares out its rows."""

    method: str
    key: list[str]
    #: For a range: the value at which each copy after the first starts.
    bounds: Sequence[str]


class _KeyLimits(NamedTuple):
    """What the nodes of a chain allow as its key."""

    #: The attributes of the chain's input that keep every group together.
    allowed: list[str]
    #: The last node that works on groups, if any does.
    grouping_node: str | None


def partition_nodes(
    graph: Graph, names: Iterable[str], copies: int, method: str | None, key: Sequence[str], bounds: Sequence[str]
) -> None:
    """Replace the named nodes by copies that each get a share of the rows.

    With no method it is range if there are bounds, else hash if there is a key or a grouping, else round robin.
    """
    if method:
        method = method.lower().replace("-", "_").replace(" ", "_")
    if method not in (None, *METHODS):
        raise InputError(f"--by takes {listing(METHODS, 'or')}, not {method!r}.")

    for chain in branches.chains(graph, names, copies, _TASK):
        first = chain.names[0]
        limits = _key_limits(graph, chain.names, has_key=bool(key))
        chain_key = _given_key(graph, first, key, limits) or _default_key(graph, first, limits)
        dealing = _Dealing(method or _default_method(chain_key, bounds), chain_key, bounds)
        if dealing.method == "round_robin" and limits.grouping_node:
            cause = "a round robin would spread each group over the copies. Give --by hash."
            raise graph.refusal(limits.grouping_node, _TASK, cause)
        _check_flags(dealing, copies)
        for attribute in graph.entering(first)[0].taken:
            if attribute.name in chain_key:
                _check_bounds(attribute.name, graph.dictionary.data_type(attribute.type) or "string", bounds)

        sort_keys = branches.order_to_restore(graph, chain, _TASK)
        merger = branches.branch_out(graph, chain.names, copies, _fork_params(dealing), "Merger", "merge")
        graph.put(replace(merger, params=tuple(sort_keys)))

        how = f"the {dealing.method} of {listing(chain_key)}" if chain_key else "round robin"
        sharing = f"{copies} copies of {listing(chain.names)} share the rows by {how}"
        if limits.grouping_node:
            sharing += f", so that each group of {limits.grouping_node} is in one copy"
        merging = f"{merger.name} merges their output"
        if sort_keys:
            merging += ", in its order"
        graph.changes.append(f"{sharing}. {merging}.")


def _default_method(key: Sequence[str], bounds: Sequence[str]) -> str:
    if bounds:
        return "range"
    return "hash" if key else "round_robin"


def _fork_params(dealing: _Dealing) -> list[Param]:
    params = [_setting("split_method", dealing.method)]
    if dealing.key:
        params.append(param_writer.attributes("split_key", dealing.key))
    for bound in dealing.bounds:
        params.append(_setting("split_bound", conventions.quote_value(bound)))
    return params


def _setting(ptype: str, value: str) -> Param:
    return Param(AGNOSTIC, ptype, trait(ptype, value).expression)


# What the user asked for


def _check_flags(dealing: _Dealing, copies: int) -> None:
    method, key, bounds = dealing
    if method == "round_robin" and key:
        raise InputError("--by round_robin takes no --key.")
    if method != "round_robin" and not key:
        raise InputError(f"--by {method} needs --key.")
    if method != "range" and bounds:
        raise InputError("--bounds is for --by range.")
    if method == "range" and len(key) > 1:
        raise InputError("--by range takes one attribute as its --key.")
    if method == "range" and len(bounds) != copies - 1:
        raise InputError(
            f"{copies} ranges need {copies - 1} of --bounds, the value at which each range after the first starts."
        )


def _check_bounds(key: str, data_type: str, bounds: Sequence[str]) -> None:
    """Each bound must be of the key's type, and above the one before it, or a copy would be left no rows."""
    if data_type == "any":
        return
    for bound in bounds:
        expected = misfit(bound, data_type)
        if expected:
            raise InputError(f"A bound on {key} must be {expected}, not {bound!r}.")
    known_bounds = [bound for bound in bounds if not VARIABLE.search(bound)]
    for lower, upper in pairwise(known_bounds):
        if not _comparable(lower, data_type) < _comparable(upper, data_type):
            raise InputError(f"--bounds must ascend, and {upper!r} is not above {lower!r}.")


def _comparable(bound: str, data_type: str) -> Any:
    """The bound as a Python value that sorts as values of its type do."""
    if data_type in ("date", "timestamp"):
        moment = datetime.fromisoformat(bound)
        return moment.replace(tzinfo=moment.tzinfo or UTC)
    if data_type == "double":
        return float(bound)
    if data_type == "integer" or data_type.startswith("decimal"):
        return Decimal(bound)
    return bound.lower() if data_type == "boolean" else bound


# The key


def _given_key(graph: Graph, first: str, wanted: Sequence[str], limits: _KeyLimits) -> list[str]:
    """The key that the user gave, spelt as the chain's first node takes it."""
    taken = graph.entering(first)[0].taken
    key = []
    for name in wanted:
        attribute = find_attribute(taken, name)
        if attribute is None:
            raise graph.refusal(
                first, _TASK, f"it has no attribute {name!r}, only {listing(other.name for other in taken)}."
            )
        if limits.grouping_node and attribute.name not in limits.allowed:
            cause = f"{name!r} would split a group between copies. Its key is {listing(limits.allowed)}."
            raise graph.refusal(limits.grouping_node, _TASK, cause)
        key.append(attribute.name)
    return key


def _default_key(graph: Graph, first: str, limits: _KeyLimits) -> list[str]:
    """All that is allowed, if the chain has groups to keep together."""
    if not limits.grouping_node:
        return []
    exact = []
    for attribute in graph.entering(first)[0].taken:
        # 0.0 and -0.0 are one group, and have two hashes.
        if attribute.name in limits.allowed and graph.dictionary.data_type(attribute.type) != "double":
            exact.append(attribute.name)
    return exact or limits.allowed


def _key_limits(graph: Graph, chain: list[str], has_key: bool) -> _KeyLimits:
    """What the chain allows as its key. It raises InputError if one of its nodes cannot be partitioned."""
    view = RelationView(graph)
    entry = graph.entering(chain[0])[0]
    limits = _KeyLimits([attribute.name for attribute in entry.taken], None)
    # For each attribute that has come unchanged to the current node: its name at the fork.
    at_fork = {taken.name: taken.name for taken in entry.taken if graph.is_unchanged(entry.sent, [taken])}
    for name in chain:
        group_keys = _group_keys(view, name)
        cause = _obstacle(graph, name, group_keys, has_key)
        if cause:
            raise graph.refusal(name, _TASK, cause)
        if group_keys:
            folded_keys = set(map(str.casefold, group_keys))
            keys_at_fork = {original for here, original in at_fork.items() if here.casefold() in folded_keys}
            limits = _KeyLimits([allowed for allowed in limits.allowed if allowed in keys_at_fork], name)
            if not limits.allowed:
                raise graph.refusal(name, _TASK, f"its key does not exist before {chain[0]}. Partition it by itself.")
        at_fork = _carried_past(view, name, at_fork)
    return limits


def _carried_past(view: RelationView, name: str, at_fork: dict[str, str]) -> dict[str, str]:
    """Those entries that the node gives unchanged from its first input, under the names that it gives them."""
    relation = view.relation(name)
    carried = {}
    for column in relation.columns:
        source = relation.sources_of(column).get(0)
        if source in at_fork:
            carried[column] = at_fork[source]
    return carried


def _group_keys(view: RelationView, name: str) -> list[str] | None:
    """For a node that works on each group of rows by itself: attributes of its input that are the same in a group."""
    graph = view.graph
    operation = graph.operation(name)
    if operation in ("Grouper", "Window"):
        return [term.name for term in graph.terms(name, "group_by") if isinstance(term, Name)]

    keys: list[str] = []
    if operation == "Distinct":
        relation = view.relation(name)
        for column in relation.columns:
            keys += relation.sources_of(column).values()
        return keys

    pe = graph.pe(name)
    if not pe or not pe.clears or pe.native_code:
        return None
    # A PE of formulas groups by each output that is just one of its inputs.
    arguments = dict(conventions.assignments(graph.nodes[name], conventions.INPUT))
    for port in pe.ports:
        for output in port.parameters:
            formula = conventions.unquote((output.expression or "").strip())
            if formula in arguments:
                keys.append(arguments[formula])
    return keys


def _obstacle(graph: Graph, name: str, group_keys: list[str] | None, has_key: bool) -> str | None:
    """Why copies of the node that each see some of the rows would not give its rows, if they would not."""
    operation = graph.operation(name)
    pe = graph.pe(name)
    stated = conventions.settings(graph.nodes[name]).get("isParallelizable", "").lower()
    if stated in ("false", "n", "no", "0"):
        return f"it is not parallelisable: its isParallelizable is {stated}."
    if group_keys == []:
        return "it is not parallelisable: it has no attribute as a key, so one copy must see all rows."
    if group_keys or graph.is_row_wise(name):
        return None
    if operation in JOINS and 0 in driving_sides(operation, input_count=2):
        return None

    can_be_vouched_for = operation == "Sort" or (operation == conventions.USER_DEFINED and (has_key or not pe))
    if stated == "true" and can_be_vouched_for:
        return None
    if operation == "Sort":
        return "it is not parallelisable: it must see all rows, unless it has the property isParallelizable = true."
    if operation in ("Union", "Merger"):
        return "it only combines rows. Name the operators before or after it."
    if pe:
        return "it is not parallelisable: its PE must see all rows."
    return f"it is not parallelisable: what a {operation} gives may depend on all of its rows."
