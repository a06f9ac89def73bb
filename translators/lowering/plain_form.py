"""A flow's relations in the plain form that `Algebra` builds, with each conversion written out.

In xLM any operator may compute columns, keys may be expressions, and the sides of a join may share names. Here those
become projections around the operator: a Sort by `a + b` is a Project that adds that sum, a Sort by it, and a Project
without it.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from flowkb.kb.errors import InputError, listing
from flowkb.kb.expressions.model import Call, Name, Term, rewrite
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.model import Flow
from flowkb.relational.algebra import Algebra
from flowkb.relational.expressions.terms import InputName, call, formula, renamed
from flowkb.relational.expressions.typer import OF_GROUPS
from flowkb.relational.join_order import joined
from flowkb.relational.operators.connectors import Passage
from flowkb.relational.operators.groups import Distinct, Group, Window
from flowkb.relational.operators.joins import Join, SemiJoin, TimeWindow
from flowkb.relational.operators.projections import Filter, Fit, Project
from flowkb.relational.operators.routes import Route, Router
from flowkb.relational.operators.sets import Combination, SetOperation, Vote
from flowkb.relational.operators.sorts import Limit, Sort, SortKey
from flowkb.relational.operators.stores import ListedRows, Scan, Sink
from flowkb.relational.operators.tokenize import Tokenize
from flowkb.relational.relation import Key, Relation
from flowkb.translators.context import Context
from flowkb.translators.flow_relations import refusing, relations_of
from flowkb.translators.layouts import Layout, layout_of
from flowkb.translators.lowering.builder import is_identity

#: The operators that have a plain form. Any other is refused, even a subclass of one of these: that may give other rows
#: than its base does, as a Limit gives fewer than a Sort.
_KNOWN_OPERATORS = frozenset({
    Scan, ListedRows, Sink,
    Project, Fit, Router, Filter, Route, Tokenize,
    Distinct, Group, Window, Sort, Limit,
    Join, SemiJoin, SetOperation, Passage, Vote,
})  # fmt: skip


class PlainFlow(NamedTuple):
    """What an exporter needs of a flow."""

    #: Each is a Sink. The origin of each relation is the node that it comes from.
    ends: list[Relation]
    #: The layout of each file that is read, by the name of its node.
    layouts: Mapping[str, Layout]


def plain_flow(
    flow: Flow, context: Context, algebra: Algebra, language: str, takes_rows_by: str | None = None
) -> PlainFlow:
    """The flow in plain form. `takes_rows_by` is the implementation of a FlowInput that needs no file there."""
    relations = relations_of(flow, context, language)
    for relation in relations:
        algebra.reserve(relation.columns)
    plain: dict[Relation, Relation] = {}
    layouts = {}
    for relation in relations:
        algebra.origin = relation.origin
        with refusing(flow, relation.origin.name, language):
            if type(relation) not in _KNOWN_OPERATORS:
                raise InputError(f"that language has no {relation.operation}.")
            if isinstance(relation, Scan) and relation.implementation == takes_rows_by:
                plain[relation] = algebra.scan("FlowInput", relation.columns)
            elif isinstance(relation, Scan) and conventions.TABLE not in relation.settings:
                layouts[relation.origin.name] = layout_of(relation, context)
                plain[relation] = algebra.scan("FileInput", relation.columns, **relation.settings)
            else:
                plain[relation] = _PlainRelation(algebra, relation, [plain[rows] for rows in relation.inputs]).built()
        for key in relation.unique_keys:
            context.note(f"A run checks that no two rows have the same {listing(key)}. The translation does not.")
    return PlainFlow([plain[relation] for relation in relations if isinstance(relation, Sink)], layouts)


class _PlainRelation:
    """One relation, rebuilt over `inputs` that are in plain form already."""

    def __init__(self, algebra: Algebra, relation: Relation, inputs: Sequence[Relation]) -> None:
        self._algebra = algebra
        self._relation = relation
        self._inputs = list(inputs)
        #: For each input, the name that each of its columns has now.
        self._names: list[Mapping[str, str]] = [{} for _ in inputs]

    def built(self) -> Relation:  # noqa: C901 (one case for each operator)
        algebra = self._algebra
        relation = self._relation
        match relation:
            case Scan():
                return algebra.scan(relation.operation, relation.columns, **relation.settings)
            case ListedRows():
                return algebra.values(relation.columns, relation.rows, **relation.settings)
            case Sink():
                return algebra.sink(relation.operation, self._inputs[0], **relation.settings)
            case Project():
                return self._with_outputs(self._inputs[0])
            case Filter():
                return self._with_outputs(algebra.filter(self._inputs[0], *map(self._explicit, relation.conditions)))
            case Distinct():
                return algebra.distinct(self._with_outputs(self._inputs[0]))
            case Limit():
                return self._limit(relation)
            case Sort():
                return self._sort(relation)
            case Group():
                return self._group(relation)
            case Window():
                return self._window(relation)
            case Tokenize():
                return self._tokenize(relation)
            case Join() | SemiJoin():
                return self._join(relation)
            case Passage():
                return algebra.combine("Union", self._sides(relation))
            case SetOperation():
                return algebra.combine(relation.operation, self._sides(relation))
            case Vote():
                return self._vote(relation)
        raise InputError(f"that language has no {relation.operation}.")

    def _explicit(self, term: Term) -> Term:
        """One of the relation's terms with its conversions written out, over the plain inputs."""
        return self._in_plain_names(self._relation.typed(term, self._algebra.typer).as_term())

    def _in_plain_names(self, term: Term) -> Term:
        def plain_name(part: Term) -> Term | None:
            if not isinstance(part, Name):
                return None
            side = part.side if isinstance(part, InputName) else 0
            return Name(self._names[side].get(part.name, part.name))

        return rewrite(term, plain_name)

    def _output(self, name: str) -> Term:
        """The value of one of the relation's columns, over the plain inputs."""
        return self._in_plain_names(self._relation.typed_column(name, self._algebra.typer).as_term())

    def _outputs(self) -> dict[str, Term]:
        return {name: self._output(name) for name in self._relation.columns}

    def _with_outputs(self, rows: Relation) -> Relation:
        """The rows with the relation's own columns."""
        return self._project(rows, self._outputs())

    def _project(self, rows: Relation, values: Mapping[str, Term]) -> Relation:
        return rows if is_identity(values, rows) else self._algebra.project(rows, values)

    def _held(self, rows: Relation, terms: Sequence[Term]) -> tuple[Relation, list[str]]:
        """The rows with a column for each of these terms of the relation, and the names of those columns."""
        return self._algebra.held(rows, [self._explicit(term) for term in terms])

    def _with_keys(self, rows: Relation, sort_keys: Sequence[SortKey]) -> tuple[Relation, list[Key]]:
        """The rows with a column for each sort key that is no constant, and the order by those columns."""
        varying = [key for key in sort_keys if self._varies(key.term)]
        rows, names = self._held(rows, [key.term for key in varying])
        return rows, [Key(name, key.descending, key.nulls_first) for name, key in zip(names, varying, strict=True)]

    def _varies(self, term: Term) -> bool:
        return self._relation.typed(term, self._algebra.typer).constant is None

    def _sort(self, sort: Sort) -> Relation:
        rows, order = self._with_keys(self._inputs[0], sort.sort_keys)
        return self._with_outputs(self._algebra.sort(rows, order))

    def _limit(self, limit: Limit) -> Relation:
        rows, order = self._with_keys(self._inputs[0], limit.sort_keys)
        # A run breaks ties by the other values, and that decides which rows are kept.
        rows, tie_breakers = self._with_keys(rows, [SortKey(limit.value_of(name)) for name in limit.columns])
        first_keys: dict[str, Key] = {}
        for key in (*order, *tie_breakers):
            first_keys.setdefault(key.column, key)
        return self._with_outputs(self._algebra.top(rows, list(first_keys.values()), limit.limit, limit.offset))

    def _group(self, group: Group) -> Relation:
        group_by = [term for term in group.group_by if self._varies(term)]
        rows, keys = self._held(self._inputs[0], group_by)
        key_of = dict(zip(map(self._explicit, group_by), keys, strict=True))
        aggregates, outputs = self._split_outputs(rows, key_of)
        return self._project(self._algebra.group(rows, keys, aggregates), outputs)

    def _window(self, window: Window) -> Relation:
        rows, keys = self._held(self._inputs[0], [term for term in window.group_by if self._varies(term)])
        rows, order = self._with_keys(rows, window.sort_keys)
        functions, outputs = self._split_outputs(rows, {})
        return self._project(self._algebra.window(rows, functions, keys, order, window.frame), outputs)

    def _split_outputs(self, rows: Relation, key_of: Mapping[Term, str]) -> tuple[dict[str, Term], dict[str, Term]]:
        """The functions of a group that the outputs use, each under a name; and the outputs in terms of those names."""
        outputs = self._outputs()
        taken = {name.casefold() for name in rows.columns}
        own_names = {term: name for name, term in outputs.items() if name.casefold() not in taken}
        names: dict[Term, str] = {}

        def as_column(part: Term) -> Term | None:
            if part in key_of:
                return Name(key_of[part])
            if not self._is_of_group(part):
                return None
            if part not in names:
                names[part] = own_names.get(part) or self._algebra.hidden("total")
            return Name(names[part])

        over_columns = {name: rewrite(term, as_column) for name, term in outputs.items()}
        return {name: term for term, name in names.items()}, over_columns

    def _is_of_group(self, term: Term) -> bool:
        function = self._algebra.dictionary.function(term.function) if isinstance(term, Call) else None
        return function is not None and function.category in OF_GROUPS

    def _tokenize(self, tokenize: Tokenize) -> Relation:
        algebra = self._algebra
        (rows,) = self._inputs
        whole = algebra.as_type(self._explicit(tokenize.whole), "string", rows)
        # A new column that replaces one of the input's has another name until the last projection.
        made = {}
        for name in filter(None, (tokenize.piece, tokenize.number)):
            made[name] = algebra.hidden("piece") if name in rows.columns else name
        number = made[tokenize.number] if tokenize.number else None
        pieces = algebra.tokenize(rows, whole, tokenize.separator, made[tokenize.piece], number)
        outputs = {}
        for name, data_type in tokenize.columns.items():
            outputs[name] = algebra.as_type(Name(made[name]), data_type, pieces) if name in made else self._output(name)
        return self._project(pieces, outputs)

    def _join(self, join: Join | SemiJoin) -> Relation:
        algebra = self._algebra
        sides = self._sides_apart()
        conditions = [self._explicit(condition) for condition in join.conditions]
        if isinstance(join, Join) and join.window:
            conditions += self._within(join.window)
        if isinstance(join, Join) and join.kind == "inner":
            return self._with_outputs(joined(algebra, sides, conditions))
        left, right = sides
        return self._with_outputs(algebra.join(join.operation, left, right, *conditions))

    def _sides_apart(self) -> list[Relation]:
        """The inputs, renamed so that no two share a column's name. Terms are in those names from then on."""
        sides = [self._inputs[0]]
        earlier_columns = dict(self._inputs[0].columns)
        for side, rows in enumerate(self._inputs[1:], 1):
            earlier = Relation(columns=dict(earlier_columns))
            apart, self._names[side] = self._algebra.apart(rows, earlier, f"{rows.origin.name}_")
            sides.append(apart)
            earlier_columns.update(apart.columns)
        return sides

    def _within(self, window: TimeWindow) -> list[Term]:
        """The conditions that two rows' times are no further apart than the window allows."""
        if not window.seconds.is_integer():
            raise InputError("its window is not a whole number of seconds.")
        left, right = (self._explicit(InputName(name, side=side)) for side, name in enumerate(window.event_times))
        seconds = int(window.seconds)
        return [
            call(">=", right, call("ADD_SECONDS", left, -seconds)),
            call("<=", right, call("ADD_SECONDS", left, seconds)),
        ]

    def _sides(self, combination: Combination) -> list[Relation]:
        """Each input with the combination's own columns."""
        sides = []
        for side, rows in enumerate(self._inputs):
            values = combination.typed_columns_of(side, self._algebra.typer)
            # Renaming nothing still makes each InputName a plain Name.
            sides.append(self._project(rows, {name: renamed(value.as_term(), {}) for name, value in values.items()}))
        return sides

    def _vote(self, vote: Vote) -> Relation:
        """Each input numbers the copies of a row, and a group then counts the inputs that have each copy."""
        algebra = self._algebra
        doubles = [name for name, data_type in vote.columns.items() if data_type == "double"]
        # Doubles agree if they have the same sign, and the same first nine digits or so.
        rough: dict[str, Term] = {}
        for name in doubles:
            rough[algebra.hidden("sign")] = formula("IF($1 < 0, 1, NULL)", name)
            rough[algebra.hidden("digits")] = formula("ROUND(LN(NULLIF(ABS($1), 0)) * 1e9)", name)
        compared = [name for name in vote.columns if name not in doubles] + list(rough)
        copy = algebra.hidden("copy")
        votes = algebra.hidden("votes")
        order = [Key(name) for name in doubles]
        ballots = []
        for side in self._sides(vote):
            ballots.append(algebra.window(algebra.extend(side, rough), {copy: call("ROW_NUMBER")}, compared, order))
        least = {name: algebra.hidden("least") for name in doubles}
        totals = {least[name]: call("MIN", name) for name in doubles} | {votes: call("COUNT_ROWS")}
        counted = algebra.group(algebra.combine("Union", ballots), [*compared, copy], totals)
        winners = algebra.filter(counted, call(">=", votes, vote.quorum))
        return algebra.project(winners, {name: Name(least.get(name, name)) for name in vote.columns})
