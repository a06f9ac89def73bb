"""The operators that look at groups of rows."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Name, Term, names_in
from flowkb.kb.xlm import param_writer
from flowkb.kb.xlm.frames import Frame, check_functions, check_sort_keys, only_frame
from flowkb.kb.xlm.model import Param
from flowkb.relational.expressions.typed import Typed
from flowkb.relational.expressions.typer import Typer
from flowkb.relational.node_reader import NodeReader
from flowkb.relational.operators.frames import frame_clause, measured_type
from flowkb.relational.operators.operator import Operator, setting_param
from flowkb.relational.operators.sorts import SortKey, order_item, read_sort_keys, sort_key_params
from flowkb.relational.relation import Relation
from flowkb.relational.sql.query_writer import Query, QueryWriter, clause


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Grouping(Operator):
    """What a Group and a Window share: rows are in one group if they agree in all of `group_by`."""

    group_by: tuple[Term, ...] = ()

    @property
    def keys(self) -> list[str]:
        """The columns that it groups by, where each of `group_by` is just a column."""
        assert all(isinstance(term, Name) for term in self.group_by)
        return names_in(*self.group_by)

    def filterable_sides(self, columns: Collection[str]) -> Sequence[int]:
        """Only a condition on the keys drops whole groups, and so leaves the others as they are."""
        keys = {term.name for term in self.group_by if isinstance(term, Name)}
        is_on_keys = all(self.sources_of(name).get(0) in keys for name in columns)
        return (0,) if keys and is_on_keys else ()

    def _group_by_params(self) -> Iterator[Param]:
        if self.group_by:
            yield param_writer.attributes("group_by", self.keys)

    def _keys_in_sql(self, sql: QueryWriter) -> list[str]:
        """A constant makes no groups, and an engine would take a number for the place of a column."""
        printed = [sql.value(term) for term in self.group_by]
        return [key.text for key in printed if key.constant is None]


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Group(Grouping):
    """One row for each group. With no `group_by`, all rows are one group, even if there are none."""

    OPERATIONS = ("Grouper",)
    PARTICIPLE = "grouped"

    operation: str = "Grouper"
    #: Whether it goes on giving the columns that it groups by when nothing needs them.
    keeps_keys: bool = True

    @classmethod
    def from_xlm(cls, node: NodeReader) -> Relation:
        group_by = tuple(node.terms("group_by"))
        group = node.make(Group, node.outputs(), group_by=group_by)
        keys = [node.typed(term) for term in group_by]
        for name in group.columns:
            loose = _outside_groups(node, group.value_of(name), keys)
            if loose:
                cause = f"{loose.name!r} is neither in its group_by nor inside an aggregate"
                raise InputError(f"it gives {name!r}, but {cause}.")
        if not group_by and not any(node.typed(term).has_aggregate for term in group.values.values()):
            raise InputError("it has neither a group_by nor an aggregation.")
        return group

    def params(self) -> Iterator[Param]:
        yield from self._group_by_params()
        yield from self.assignments("aggregation")

    def to_sql(self, sql: QueryWriter) -> list[Query]:
        group_by = clause("GROUP BY", ", ".join(dict.fromkeys(self._keys_in_sql(sql))))
        # The test of a connector that reads no rows is a Group with no input.
        source = clause("FROM", "".join(sql.tables))
        return [sql.select(sql.outputs(), source, group_by, is_holistic=True)]

    def other_terms(self) -> Iterable[Term]:
        return self.group_by

    def narrowed(self, wanted: Collection[str]) -> Self:
        if not self.keeps_keys:
            return super().narrowed(wanted)
        keys = [term.name for term in self.group_by if isinstance(term, Name)]
        return super().narrowed({*wanted, *keys})

    @property
    def keeps_every_row(self) -> bool:
        return True


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Window(Grouping):
    """Each row, with values that come from its whole group, or with `sort_keys`, from its group up to that row.

    With a `frame`, they come from just the rows in that.
    """

    OPERATIONS = ("Window",)
    PARTICIPLE = "windowed"

    operation: str = "Window"
    sort_keys: tuple[SortKey, ...] = ()
    frame: Frame | None = None

    @classmethod
    def from_xlm(cls, node: NodeReader) -> Relation:
        group_by, sort_keys = tuple(node.terms("group_by")), read_sort_keys(node)
        # This raises if the node has none.
        node.params("aggregation")
        frame = only_frame(node.settings("frame"))
        window = node.make(Window, node.outputs(), group_by=group_by, sort_keys=sort_keys, frame=frame)
        window.check_frame(node.typer)
        return window

    def check_frame(self, typer: Typer) -> None:
        """Raise InputError unless its frame, if it has one, fits its sort keys and its functions."""
        if self.frame:
            self._sort_values(typer)
            check_functions(self.values.values(), typer.dictionary)

    def params(self) -> Iterator[Param]:
        yield from self._group_by_params()
        yield from sort_key_params(self.sort_keys)
        if self.frame:
            yield setting_param("frame", self.frame)
        yield from self.assignments("aggregation")

    def to_sql(self, sql: QueryWriter) -> list[Query]:
        partition_by = clause("PARTITION BY", ", ".join(self._keys_in_sql(sql)))
        items = []
        for key, typed in zip(self.sort_keys, self._sort_values(sql.typer), strict=True):
            value = sql.printer.print(typed)
            if value.constant is None:
                items.append(order_item(value, key.descending, key.nulls_first, sql.dialect))
        order_by = clause("ORDER BY", ", ".join(items)) or sql.dialect.any_order
        frame = frame_clause(self.frame, sql) if self.frame else ""
        sql.printer.over = f" OVER ({' '.join(filter(None, (partition_by, order_by, frame)))})"
        return [sql.select(sql.outputs(), f"FROM {sql.tables[0]}", is_holistic=True)]

    def _sort_values(self, typer: Typer) -> list[Typed]:
        """Its sort keys. One that a frame measures by has the type that the frame's offsets need."""
        values = [self.typed(key.term, typer) for key in self.sort_keys]
        if self.frame is None or not self.frame.measures_key:
            return values
        varying = [place for place, value in enumerate(values) if value.constant is None]
        check_sort_keys(self.frame, [values[place].data_type for place in varying])
        (place,) = varying
        values[place] = typer.converted(values[place], measured_type(self.frame, values[place].data_type))
        return values

    def other_terms(self) -> Iterable[Term]:
        return [*self.group_by, *(key.term for key in self.sort_keys)]

    def narrowed(self, wanted: Collection[str]) -> Self:
        """A Window none of whose values is wanted needs no groups and no order."""
        narrow = super().narrowed(wanted)
        return narrow if narrow.values else replace(narrow, group_by=(), sort_keys=(), frame=None)

    @property
    def only_carries(self) -> bool:
        return not self.values


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Distinct(Operator):
    """Each different row once."""

    OPERATIONS = ("Distinct",)
    PARTICIPLE = "deduplicated"

    operation: str = "Distinct"

    @classmethod
    def from_xlm(cls, node: NodeReader) -> Relation:
        return node.make(Distinct, node.row_outputs())

    def to_sql(self, sql: QueryWriter) -> list[Query]:
        return [sql.query(f"SELECT DISTINCT {sql.select_list(sql.outputs())}\nFROM {sql.tables[0]}", is_holistic=True)]

    def narrowed(self, wanted: Collection[str]) -> Self:
        """Which rows differ depends on every column."""
        return self

    def filterable_sides(self, columns: Collection[str]) -> Sequence[int]:
        return (0,)

    @property
    def keeps_every_row(self) -> bool:
        return True


def _outside_groups(node: NodeReader, term: Term, keys: list[Typed]) -> Name | None:
    """The first column that the term takes from one row of a group, and not from the group as a whole."""
    if node.typed(term) in keys:
        return None
    if isinstance(term, Name):
        return term
    if not isinstance(term, Call):
        return None
    function = node.dictionary.function(term.function)
    if function is None or function.category == "aggregate":
        return None
    for argument in term.arguments:
        loose = _outside_groups(node, argument, keys)
        if loose:
            return loose
    return None
