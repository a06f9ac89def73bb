"""Which key each column refers to. Its values must be among the key's, and its name says how much that proves.

Small integers are among those of any key, so they need a name. Values such as `ALFKI` or `10248` speak for themselves.
What is likely but not shown is a *doubtful* reference, which the draft leaves commented out.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import pyarrow as pa

from flowkb.connectors.column_names import folded
from flowkb.connectors.drafts.column_words import (
    PERIOD_WORDS,
    is_like_a_key,
    is_like_a_quantity,
    is_named_after_own_table,
    words_of,
)
from flowkb.connectors.drafts.key_names import KeyNames, NameMatch
from flowkb.connectors.drafts.keys import other_keys
from flowkb.connectors.drafts.loaded_rows import LoadedRows
from flowkb.connectors.drafts.model import ColumnPlace, DraftTable

#: By how clear the name is, the share of a column's different values that the key must have.
_ENOUGH_SHARED = {NameMatch.NAMED: 0.5, NameMatch.ROLE: 0.9, NameMatch.HINTED: 0.9, NameMatch.NONE: 0.9}
_WHY = {
    NameMatch.NAMED: "is named after it",
    NameMatch.ROLE: "is named after a role",
    NameMatch.HINTED: "has a name that suggests it",
    NameMatch.NONE: "has values that are unlikely to match by chance",
}
#: Integers from this one on are not counts or years that a key happens to have.
_LARGE = 10_000
#: So many keys are tried for one column and one kind of evidence.
_MOST_TRIED = 8


class _Overlap(NamedTuple):
    key: ColumnPlace
    #: How many different values the column has, and how many of those the key has.
    distinct: int
    shared: int

    @property
    def share(self) -> float:
        return self.shared / self.distinct if self.distinct else 0

    @property
    def in_words(self) -> str:
        if not self.distinct:
            return "has no values yet"
        if self.shared == self.distinct:
            return "has its one value there" if self.distinct == 1 else f"has all its {self.distinct:,} values there"
        return f"has {self.shared:,} of its {self.distinct:,} values there"


class ReferenceFinder:
    """It adds references to tables whose keys of one column are known. `rows` has those that could be read."""

    def __init__(self, tables: list[DraftTable], rows: Mapping[str, LoadedRows]) -> None:
        self._tables = {table.name: table for table in tables if table.name in rows}
        self._rows = rows
        self._names = KeyNames()
        self._keys: list[ColumnPlace] = []
        for table in self._tables.values():
            labels = [*table.key] if len(table.key) == 1 else []
            for label in labels + other_keys(table, rows[table.name]):
                if label in rows[table.name].column:
                    self._names.add(table, label)
                    self._keys.append(ColumnPlace(table.name, label))
        self._keys_by_value = self._keys_with_extreme_values()
        #: The keys that are integers, with the greatest value of each, from the least.
        self._counters = []
        for key in self._keys:
            if self._data_type(key) == "integer" and rows[key.table].count:
                self._counters.append((rows[key.table].counts[key.label].greatest, key))
        self._counters.sort()

    def add_references(self) -> None:
        # Keys come first, so that two tables with one key are known to be no rivals.
        columns = sorted(self._open_columns(), key=lambda column: self._tables[column.table].key != (column.label,))
        for column in columns:
            if not self._add_by_name(column):
                self._add_by_values(column)

    def _open_columns(self) -> Iterator[ColumnPlace]:
        """The columns that may refer to a key, and are not known to."""
        for table in self._tables.values():
            for label, data_type in self._rows[table.name].data_types.items():
                is_open = label not in table.references and not is_like_a_quantity(label)
                if is_open and data_type in ("string", "integer", "date") and not self._is_own_key(table, label):
                    yield ColumnPlace(table.name, label)

    def _is_own_key(self, table: DraftTable, label: str) -> bool:
        """Whether the column identifies its table's own rows. `item_id` in `order_items` may well not."""
        if not is_named_after_own_table(table, label):
            return False
        for match, keys in self._names.matches(table, label):
            if match is NameMatch.NAMED:
                return not keys or any(key.table == table.name for key in keys)
        return True

    def _data_type(self, column: ColumnPlace) -> str:
        return self._rows[column.table].data_types[column.label]

    def _overlaps(self, column: ColumnPlace, keys: list[ColumnPlace]) -> list[_Overlap]:
        """The column's overlap with each of these keys that it could refer to, the greatest first."""
        rows = self._rows[column.table]
        overlaps = []
        for key in keys[:_MOST_TRIED]:
            data_types = {self._data_type(column), self._data_type(key)}
            is_comparable = len(data_types) == 1 or data_types == {"string", "integer"}
            if is_comparable and not self._leads_to(key, column):
                overlaps.append(_Overlap(key, *rows.shared_values([column.label], self._rows[key.table], [key.label])))
        return sorted(overlaps, key=lambda overlap: (-overlap.shared, self._refers(overlap.key)))

    def _refers(self, column: ColumnPlace) -> bool:
        return column.label in self._tables[column.table].references

    def _leads_to(self, start: ColumnPlace, end: ColumnPlace) -> bool:
        """Whether the one column is the other, or refers to it through any number of references."""
        passed = set()
        column: ColumnPlace | None = start
        while column and column != end and column not in passed and column.table in self._tables:
            passed.add(column)
            column = self._tables[column.table].references.get(column.label)
        return column == end

    def _add_by_name(self, column: ColumnPlace) -> bool:
        """Add the reference that the column's name and values agree on, and say whether there is one."""
        table = self._tables[column.table]
        for match, keys in self._names.matches(table, column.label):
            if match is NameMatch.NAMED:
                # In its own table, such a name is the key's twin, as `date` is beside `date_sk`.
                keys = [key for key in keys if key.table != table.name]
            overlaps = self._overlaps(column, keys)
            if not overlaps:
                continue
            best = overlaps[0]
            is_empty = not best.distinct or not self._rows[best.key.table].count
            is_named_key = match >= NameMatch.ROLE and is_like_a_key(column.label)
            needed = _ENOUGH_SHARED[match if is_named_key else NameMatch.HINTED]
            if best.share >= needed or (is_empty and is_named_key):
                doubt = self._doubt(column, overlaps, match)
                self._add(column, best, match, doubt)
                return True
            if is_named_key:
                self._add(column, best, match, "too few values match")
        return False

    def _doubt(self, column: ColumnPlace, overlaps: list[_Overlap], match: NameMatch) -> str:
        """What speaks against the first of these overlaps, which is great enough, if anything does."""
        best, *others = overlaps
        for other in others:
            is_rival = not self._leads_to(other.key, best.key) and not self._leads_to(best.key, other.key)
            if other.shared == best.shared and other.key.table != best.key.table and is_rival:
                return f"{other.key.table}.{other.key.label} fits as well"
        has_same_label = folded(column.label) == folded(best.key.label)
        is_period = words_of(column.label)[-1] in PERIOD_WORDS and self._data_type(column) == "integer"
        if is_period and match is NameMatch.HINTED:
            return "it may be a length of time"
        if self._tables[column.table].key == (column.label,):
            target = self._tables[best.key.table]
            is_extension = match is NameMatch.NAMED and is_named_after_own_table(target, best.key.label)
            if not is_extension and not (has_same_label and self._has_telling_values(column)):
                return "it is the key of its own table too"
        return ""

    def _add_by_values(self, column: ColumnPlace) -> None:
        """Add the reference that the column's values show with no help from its name, if there is one."""
        counts = self._rows[column.table].counts[column.label]
        if counts.distinct < 2:
            return
        if not self._has_telling_values(column):
            self._suggest_counter(column)
            return
        keys = self._keys_by_value[str(counts.least)] + self._keys_by_value[str(counts.greatest)]
        alike = [key for key in dict.fromkeys(keys) if self._data_type(key) == self._data_type(column)]
        overlaps = self._overlaps(column, alike)
        if not overlaps or overlaps[0].share < _ENOUGH_SHARED[NameMatch.NONE]:
            return
        if self._data_type(column) == "string" or self._is_unlikely_number(column, overlaps[0].key):
            self._add(column, overlaps[0], NameMatch.NONE, self._doubt(column, overlaps, NameMatch.NONE))
        elif is_like_a_key(column.label):
            self._add(column, overlaps[0], NameMatch.NONE, "numbers may match by chance")

    def _suggest_counter(self, column: ColumnPlace) -> None:
        """Add a doubtful reference from an id of small integers to a key that counts just as far, or little further."""
        table = self._tables[column.table]
        is_id = words_of(column.label)[-1] in ("id", "key", "sk", "fk", "ref")
        if self._data_type(column) != "integer" or not is_id or table.key == (column.label,):
            return
        counts = self._rows[table.name].counts[column.label]
        first = bisect_left(self._counters, (counts.greatest,))
        keys = []
        for greatest, key in self._counters[first : first + 2]:
            if key.table != table.name and greatest - counts.distinct <= 2 + greatest // 10:
                keys.append(key)
        overlaps = self._overlaps(column, keys)
        if overlaps and overlaps[0].share == 1:
            self._add(column, overlaps[0], NameMatch.NONE, "small integers may match by chance")

    def _has_telling_values(self, column: ColumnPlace) -> bool:
        """Whether the values are not such as any two columns may share: small numbers, single letters or dates."""
        counts = self._rows[column.table].counts[column.label]
        if not counts.filled or self._data_type(column) == "date":
            return False
        if self._data_type(column) == "integer":
            return bool(counts.least >= _LARGE or (counts.least >= 100 and is_like_a_key(column.label)))
        extremes = (counts.least, counts.greatest)
        return all(len(text) > (3 if text.isdecimal() else 1) for text in extremes)

    def _is_unlikely_number(self, column: ColumnPlace, key: ColumnPlace) -> bool:
        """Whether the column's numbers are not among the key's by chance, as they may be if that counts from 1."""
        counts = self._rows[key.table].counts[key.label]
        if key.table == column.table:
            return False
        is_sparse = counts.greatest - counts.least > 10 * counts.distinct
        is_far_from_zero = counts.least >= _LARGE and (is_like_a_key(column.label) or counts.least > counts.distinct)
        return bool(is_sparse or is_far_from_zero)

    def _keys_with_extreme_values(self) -> defaultdict[str, list[ColumnPlace]]:
        """For the least and the greatest value of each column, as text, the keys that have it."""
        extremes: set[str] = set()
        for column in self._open_columns():
            if self._has_telling_values(column):
                counts = self._rows[column.table].counts[column.label]
                extremes.update((str(counts.least), str(counts.greatest)))
        keys_by_value = defaultdict(list)
        wanted = pa.table({"value": pa.array(sorted(extremes), pa.string())})
        for key in self._keys if extremes else ():
            for value in self._rows[key.table].values_among(key.label, wanted):
                keys_by_value[value].append(key)
        return keys_by_value

    def _add(self, column: ColumnPlace, overlap: _Overlap, match: NameMatch, doubt: str) -> None:
        table = self._tables[column.table]
        target = f"{overlap.key.table}.{overlap.key.label}"
        if doubt:
            evidence = f"it may refer to {target}, and {overlap.in_words}, but {doubt}."
            table.doubtful_references.setdefault(column.label, (overlap.key, evidence))
            return
        table.doubtful_references.pop(column.label, None)
        table.references[column.label] = overlap.key
        table.evidence[column.label] = f"Refers to {target}: it {_WHY[match]}, and {overlap.in_words}."
        if not overlap.distinct:
            # With no values it was taken for text, which would make the key text too.
            place = [other.label for other in table.columns].index(column.label)
            table.columns[place] = table.columns[place]._replace(data_type=self._data_type(overlap.key))
        owner = self._tables[overlap.key.table]
        if (overlap.key.label,) not in (owner.key, *owner.other_keys):
            owner.other_keys.append((overlap.key.label,))


def add_composite_references(tables: list[DraftTable], rows: Mapping[str, LoadedRows]) -> None:
    """Add the references to keys of several columns, from tables that have columns of the same names and values."""
    holders: defaultdict[object, dict[str, tuple[DraftTable, str]]] = defaultdict(dict)
    for table in tables:
        for label in rows[table.name].column if table.name in rows else ():
            holders[_meaning(table, label)].setdefault(table.name, (table, label))
    # The larger of two tables with one key is the one that is referred to.
    owners = [table for table in tables if len(table.key) > 1 and table.name in rows]
    for owner in sorted(owners, key=lambda table: -rows[table.name].count):
        is_settled = all(label in owner.references for label in owner.key)
        if is_settled or not set(owner.key) <= set(rows[owner.name].column):
            continue
        parts = [holders[_meaning(owner, label)] for label in owner.key]
        for name, (table, _) in min(parts, key=len).items():
            if table is not owner and all(name in part for part in parts):
                _add_composite(table, [part[name][1] for part in parts], owner, rows)


def _meaning(table: DraftTable, label: str) -> object:
    """What two columns have in common if they may be the same part of a key."""
    return table.references.get(label) or folded(table.stem(label))


def _add_composite(table: DraftTable, labels: list[str], owner: DraftTable, rows: Mapping[str, LoadedRows]) -> None:
    distinct, shared = rows[table.name].shared_values(labels, rows[owner.name], owner.key)
    if not distinct or shared / distinct < _ENOUGH_SHARED[NameMatch.HINTED]:
        return
    target = f"{owner.name} ({', '.join(owner.key)})"
    found = f"{shared:,} of its {distinct:,} combinations are there"
    is_own_key = distinct == rows[table.name].count or set(labels) == set(table.key)
    for label, key_label in zip(labels, owner.key, strict=True):
        key = ColumnPlace(owner.name, key_label)
        if label in table.references or key_label in owner.references:
            continue
        if is_own_key and folded(label) != folded(key_label):
            evidence = (
                f"it may be part of a reference to {target}, since {found}, but only the stems of the names agree."
            )
            table.doubtful_references.setdefault(label, (key, evidence))
        else:
            table.doubtful_references.pop(label, None)
            table.references[label] = key
            table.evidence[label] = f"Part of a reference to {target}: the names agree, and {found}."
