"""Which function reads each statement that makes relations from others. FILTER, DISTINCT and SPLIT are read here."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from flowkb.kb.expressions.model import names_in
from flowkb.relational.expressions.terms import any_of, call, is_not_true
from flowkb.translators.pig import multi_input, order
from flowkb.translators.pig.expressions import PigExpressionReader
from flowkb.translators.pig.fields import AliasedTable, PigTable, flat_terms
from flowkb.translators.pig.foreach import foreach
from flowkb.translators.pig.frames import RowFrame, ScriptScope
from flowkb.translators.pig.syntax import ParseNode, UnknownConstructError


def _filter(scope: ScriptScope, table: PigTable, node: ParseNode) -> PigTable:
    frame = RowFrame(scope, table)
    condition = PigExpressionReader(frame).condition(node.children[1])
    return replace(table, rows=scope.algebra.filter(frame.settle(), condition))


def _distinct(scope: ScriptScope, table: PigTable, _node: ParseNode) -> PigTable:
    rows = scope.algebra.keep(table.rows, names_in(*flat_terms(table.fields, "takes DISTINCT of")))
    return replace(table, rows=scope.algebra.distinct(rows), order=())


#: By the rule of the grammar.
_OF_ONE_INPUT: dict[str, Callable[[ScriptScope, PigTable, ParseNode], PigTable]] = {
    "filter": _filter,
    "foreach": foreach,
    "distinct": _distinct,
    "order": order.order,
    "limit": order.limit,
    "rank": order.rank,
}
_OF_SEVERAL_INPUTS: dict[str, Callable[[ScriptScope, Sequence[AliasedTable], ParseNode], PigTable]] = {
    "group": multi_input.group,
    "join": multi_input.join,
    "cross": multi_input.cross,
    "union": multi_input.union,
}


def applied(scope: ScriptScope, sources: Sequence[AliasedTable], node: ParseNode) -> PigTable:
    """The table that an operator makes of its inputs."""
    if node.data in _OF_ONE_INPUT:
        return _OF_ONE_INPUT[node.data](scope, sources[0].table, node)
    if node.data in _OF_SEVERAL_INPUTS:
        return _OF_SEVERAL_INPUTS[node.data](scope, sources, node)
    if node.data == "macro":
        name = node.children[0]
        raise UnknownConstructError(name, f"It calls the macro {name}, which is not expanded.")
    keyword = node.data.upper()
    raise UnknownConstructError(keyword, f"A flow has no equivalent of Pig's {keyword}.")


def split(scope: ScriptScope, table: PigTable, branches: Sequence[ParseNode]) -> list[PigTable]:
    """The table for each branch of a SPLIT.

    OTHERWISE takes the rows for which every condition is false, and with ALL also those where it is null.
    """
    frame = RowFrame(scope, table)
    written = {}
    for place, branch in enumerate(branches):
        if branch.data == "branch":
            written[place] = PigExpressionReader(frame).condition(branch.children[1])
    is_taken = any_of(written.values())
    conditions = []
    for place, branch in enumerate(branches):
        if place in written:
            conditions.append(written[place])
        else:
            has_all = bool(branch.children[1])
            conditions.append(is_not_true(is_taken) if has_all else call("NOT", is_taken))
    return [replace(table, rows=rows) for rows in scope.algebra.route(frame.settle(), conditions)]
