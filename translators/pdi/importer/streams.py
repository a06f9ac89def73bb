"""A *stream*: the rows on a hop. Unlike a relation's, they have an order, and each field has a mask.

A row's *place* is its number in that order, and is kept in a hidden column. After a filter the places have gaps, and
are still in order. A stream is *open* if it may have fields that are not known, as after a step with no logical form.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile

from flowkb.kb.expressions.model import Name, Term
from flowkb.kb.unique_names import free_name
from flowkb.relational.algebra import Algebra, carried
from flowkb.relational.expressions.terms import FALSE, call, formula
from flowkb.relational.relation import Key, Relation
from flowkb.translators.pdi.masks import Mask


@dataclass(frozen=True)
class PdiStream:
    algebra: Algebra
    rows: Relation
    #: The hidden column that gives the rows' order. It is pruned again unless something depends on that.
    place: str
    masks: Mapping[str, Mask] = field(default_factory=dict)
    #: The fields that a sort has made PDI compare in any letter case from there on.
    case_insensitive: frozenset[str] = frozenset()
    #: The fields that the rows are known to be in the order of.
    sorted_by: tuple[str, ...] = ()
    #: Whether that order is known to be ascending in each, with null first.
    is_ascending: bool = False
    #: Whether the places are 1, 2, 3 and so on.
    is_dense: bool = True
    #: Whether a step put the rows in order on purpose, and whether an engine may have lost that order since.
    is_sorted: bool = False
    is_shuffled: bool = False
    #: If it is open, the relation that the unknown fields would come from.
    open_at: Relation | None = None

    @property
    def fields(self) -> list[str]:
        """The columns that PDI has too."""
        return [name for name in self.rows.columns if name not in self.algebra.made_up]

    def type_of(self, name: str) -> str:
        return self.rows.columns[name]

    def mask(self, name: str) -> Mask:
        return self.masks.get(name, Mask())

    @property
    def source_texts(self) -> list[str]:
        """The hidden columns with the text that some fields were read from."""
        return [mask.source_text for mask in self.masks.values() if mask.source_text in self.rows.columns]

    def find(self, name: str) -> str | None:
        """The field with this name in any letter case."""
        return self._by_folded_name.get(name.casefold())

    @cached_property
    def _by_folded_name(self) -> dict[str, str]:
        return {name.casefold(): name for name in self.fields}

    def compared(self, name: str) -> Term:
        """What PDI goes by when it compares the field."""
        return call("LOWER", name) if name in self.case_insensitive else Name(name)

    def new_name(self, wish: str, *also_taken: str) -> str:
        """The name that a new field gets. PDI numbers one whose name is taken."""
        taken = {name.casefold() for name in (*self.rows.columns, *also_taken)}
        return free_name(wish, taken, 1)

    def with_rows(self, rows: Relation) -> "PdiStream":
        return replace(self, rows=rows)

    def rebuilt(self, new: Mapping[Relation, Relation]) -> "PdiStream":
        """The stream over the relations that have replaced its own."""
        if self.rows not in new:
            return self
        return replace(self, rows=new[self.rows], open_at=self.open_at and new.get(self.open_at, self.open_at))

    def with_subset(self, rows: Relation) -> "PdiStream":
        """The stream with only some of its rows, so that their places have gaps."""
        return replace(self, rows=rows, is_dense=False)

    def filtered(self, condition: Term) -> "PdiStream":
        return self.with_subset(self.algebra.filter(self.rows, condition))

    def emptied(self) -> "PdiStream":
        return self.filtered(FALSE)

    def routed(self, conditions: Mapping[str, Term]) -> "dict[str, PdiStream]":
        """For each following step, the rows that meet its condition."""
        routes = self.algebra.route(self.rows, list(conditions.values()))
        return {target: self.with_subset(rows) for target, rows in zip(conditions, routes, strict=True)}

    def extended(self, values: Mapping[str, Term], masks: Mapping[str, Mask] = {}) -> "PdiStream":
        """The stream with these fields added or replaced."""
        return replace(
            self,
            rows=self.algebra.extend(self.rows, values),
            masks={**self.masks, **masks},
            sorted_by=tuple(takewhile(lambda name: name not in values, self.sorted_by)),
        )

    def selected(self, values: Mapping[str, Term], masks: Mapping[str, Mask] = {}) -> "PdiStream":
        """The stream with just these fields. What is known of one that is only carried or renamed stays."""
        new_names: dict[str, str] = {}
        carried_masks = {}
        for name, term in values.items():
            if isinstance(term, Name):
                new_names.setdefault(term.name, name)
                carried_masks[name] = self.mask(term.name)
        still_sorted_by = takewhile(lambda name: name in new_names, self.sorted_by)
        return replace(
            self,
            rows=self.algebra.project(self.rows, {**values, **carried([*self.source_texts, self.place])}),
            masks={**carried_masks, **masks},
            case_insensitive=frozenset(new_names[name] for name in self.case_insensitive if name in new_names),
            sorted_by=tuple(new_names[name] for name in still_sorted_by),
        )

    def renumbered(self, rows: Relation, order: Sequence[Key], sorted_by: Iterable[str] = ()) -> "PdiStream":
        """The stream with these rows, which get new places in this order."""
        place = self.algebra.hidden("row")
        numbered = self.algebra.window(rows, {place: call("ROW_NUMBER")}, (), order)
        stream = replace(self, rows=numbered, place=place, is_dense=True, is_shuffled=True)
        return replace(stream, sorted_by=tuple(sorted_by), is_ascending=False)

    def dense(self) -> "PdiStream":
        """The stream with no gaps in its places."""
        if self.is_dense:
            return self
        return replace(self.renumbered(self.rows, [Key(self.place)], self.sorted_by), is_ascending=self.is_ascending)

    def delivered(self) -> Relation:
        """The rows, in their order if that was made on purpose."""
        if self.is_sorted and self.is_shuffled:
            return self.algebra.sort(self.rows, [Key(self.place)])
        return self.rows

    def with_columns_for(self, terms: Iterable[Term]) -> "tuple[PdiStream, list[str]]":
        """The stream with a column for each term, and the names of those columns."""
        rows, names = self.algebra.held(self.rows, list(terms))
        return self.with_rows(rows), names

    def with_run_keys(self, keys: Mapping[str, Term]) -> "tuple[PdiStream, list[str]]":
        """The stream, and columns that are the same just for the rows of one run.

        A *run* is neighbouring rows that agree in the keys: a, a, b, a has three.
        `keys` has what is compared of each field.
        """
        stream, columns = self.with_columns_for(keys.values())
        if self._is_sorted_by(keys):
            return stream, columns
        # Within a run, a row's place among all and its place once sorted by the keys go up together.
        stream = stream.dense()
        rank = self.algebra.hidden("rank")
        run = self.algebra.hidden("run")
        order = [Key(name, nulls_first=True) for name in columns] + [Key(stream.place)]
        rows = self.algebra.window(stream.rows, {rank: call("ROW_NUMBER")}, (), order)
        rows = self.algebra.extend(rows, {run: formula("$1 - $2", stream.place, rank)})
        return replace(stream, rows=rows, is_shuffled=True), [*columns, run]

    def _is_sorted_by(self, keys: Mapping[str, Term]) -> bool:
        """Whether all rows that agree in the keys are neighbours."""
        first = self.sorted_by[: len(keys)]
        return set(first) == set(keys) and self.starts_order_with({name: keys[name] for name in first})

    def starts_order_with(self, keys: Mapping[str, Term]) -> bool:
        """Whether the rows are sorted first by these fields, in turn, and by just what `keys` compares of each."""
        if self.sorted_by[: len(keys)] != tuple(keys):
            return False
        return all(self.compared(name) == term for name, term in keys.items())


def in_source_order(algebra: Algebra, rows: Relation) -> PdiStream:
    """Rows that come in whatever order their source has them."""
    return replace(PdiStream(algebra, rows, "").renumbered(rows, []), is_shuffled=False)


def merged(streams: Sequence[PdiStream]) -> PdiStream:
    """The streams one after the other, with fields matched by place. PDI's own order is by chance."""
    first = streams[0]
    if len(streams) == 1:
        return first
    algebra = first.algebra
    branch = algebra.hidden("branch")
    place = algebra.hidden("row")
    sides = []
    open_at = None
    for number, stream in enumerate(streams):
        values = {**carried(stream.fields), branch: formula(str(number)), place: Name(stream.place)}
        sides.append(algebra.project(stream.rows, values))
        open_at = open_at or stream.open_at
    union = first.renumbered(algebra.combine("Union", sides), [Key(branch), Key(place)])
    return replace(union, is_sorted=False, open_at=open_at)
