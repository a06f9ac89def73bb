"""The ways from a home to a name, found by listing every chain of joins. It shares nothing with the planner."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from itertools import pairwise, product

from tests.planner.meaning.schemas import Table, is_identifier


class UndefinedError(Exception):
    """The definition does not say what this question means."""


@dataclass(frozen=True)
class Join:
    table: Table
    #: The fields that are joined, each as the place of its row on the way (0 for the home), and its label.
    left: tuple[tuple[int, str], ...] = ()
    #: The labels in `table` that they must equal.
    right: tuple[str, ...] = ()
    fans_out: bool = False

    def labels(self):
        return {label for _, label in self.left} | set(self.right)


# A way is a tuple of joins. The first has only a table, which is the home.


def fan_outs(way):
    return sum(join.fans_out for join in way)


@cache
def _origin(way, label):
    """What the keys prove a field of the way's last row to be equal to."""
    last = way[-1]
    if label in last.right:
        place, earlier_label = last.left[last.right.index(label)]
        return _origin(way[: place + 1], earlier_label)
    if len(way) == 1:
        return last.table.name, label
    joined_on = frozenset((right, _origin(way, right)) for right in last.right)
    return last.table.name, joined_on, label


def _fields_on(way, type_name):
    """The last row's fields of this type, or else those of the first row that has any."""
    for place in (len(way) - 1, *range(len(way))):
        labels = way[place].table.labels_of(type_name)
        if labels:
            return [(place, label) for label in labels]
    return []


def _keys_on(way, key_types):
    """The fields that may make up a key. An earlier row that has only a part of it may take the rest from the last."""
    last = len(way) - 1
    keys = list(product(*(_fields_on(way, type_name) for type_name in key_types)))
    for place in range(last):
        parts = []
        for type_name in key_types:
            holder = place if way[place].table.labels_of(type_name) else last
            parts.append([(holder, label) for label in way[holder].table.labels_of(type_name)])
        keys += product(*parts)
    return dict.fromkeys(keys)


def _look_ups(way, table, start):
    """The joins to the whole key of `table`. The last row must bring a part of it that no earlier row had."""
    last = len(way) - 1
    for left in _keys_on(way, table.key_types()):
        new = [label for place, label in left if place == last and (last == start or label not in way[last].right)]
        types = [way[place].table.fields[label] for place, label in left]
        if new and any(map(is_identifier, types)) and min(left)[0] >= start:
            yield Join(table, left, table.key)


def _fan_outs(way, table):
    here = way[-1].table
    if not here.key:
        return
    left = tuple((len(way) - 1, label) for label in here.key)
    for right in product(*(table.labels_of(type_name) for type_name in here.key_types())):
        is_one_to_one = bool(table.key) and set(table.key) <= set(right)
        if not is_one_to_one:
            yield Join(table, left, right, fans_out=True)


@cache
def continuations(tables, way, start=None):
    """The way, and each longer one that passes no table twice from the place `start` on."""
    if start is None:
        start = len(way) - 1
    found = [way]
    passed = [join.table for join in way[start:]]
    for table in tables:
        if table not in passed:
            for join in (*_look_ups(way, table, start), *_fan_outs(way, table)):
                found.extend(continuations(tables, (*way, join), start))
    return found


def _through(tables, way, role):
    """The ways that go on from `way` to the row that a role leads to."""
    for longer in continuations(tables, way):
        here = longer[-1].table
        if here.name == role:
            yield longer
        elif role in here.fields:
            for table in tables:
                if table.key_types() == [here.fields[role]] and (table is not here or table.key != (role,)):
                    yield (*longer, Join(table, ((len(longer) - 1, role),), table.key))


def meanings_of(tables, home, name):
    """The ways to a name that mean different things. Each is a list of (way, label) that the keys prove equal."""
    starts = [(Join(home),)]
    for role in reversed(name.roles):
        further = []
        for way in starts:
            further.extend(_through(tables, way, role))
        starts = [way for way in further if fan_outs(way) == min(map(fan_outs, further))]

    ways = []
    for start in starts:
        ways.extend(way for way in _ways_to(tables, start, name.type) if not _leaves_its_role(name, start, way))
    fewest = min(map(fan_outs, ways), default=0)

    equal_fields = defaultdict(list)
    for way in ways:
        if fan_outs(way) == fewest:
            if any(join.fans_out and not before.table.declares_key for before, join in pairwise(way)):
                raise UndefinedError("a fan-out from a source that declares no key")
            if name.roles and _turns_back(way):
                raise UndefinedError("a role leads back to a table that was passed")
            for label in way[-1].table.labels_of(name.type):
                equal_fields[_origin(way, label)].append((way, label))

    meanings = [_shortest(fields) for fields in equal_fields.values()]
    marks = [_default_ways_taken(*fields[0]) for fields in meanings]
    meanings = [fields for fields, own in zip(meanings, marks, strict=True) if not any(own < other for other in marks)]
    return meanings + _meanings_by_own_rows(tables, name, meanings)


def _leaves_its_role(name, start, way):
    """Whether, after a role that is a field, it reaches a table of that field's key by another value."""
    if not name.roles or name.roles[0] == start[-1].table.name:
        return False
    referred = start[-1].table
    for length in range(len(start) + 1, len(way) + 1):
        table = way[length - 1].table
        has_same_key = table.key_types() == referred.key_types()
        if has_same_key and _origin(way[:length], table.key[0]) != _origin(start, referred.key[0]):
            return True
    return False


def _meanings_by_own_rows(tables, name, meanings):
    """The one exception to the fewest fan-outs: a way down from the home rivals one down from a row that it shares."""
    rivals = defaultdict(list)
    for fields in meanings:
        way, _ = fields[0]
        table = _table_below_a_shared_row(way)
        for down in continuations(tables, way[:1]):
            if down[-1].table is not table or not fan_outs(way) < fan_outs(down) == len(down) - 1:
                continue
            for longer in _ways_to(tables, down, name.type):
                passed = {join.table.name for join in longer}
                if fan_outs(longer) == fan_outs(down) and passed.issuperset(name.roles):
                    for label in longer[-1].table.labels_of(name.type):
                        rivals[_origin(longer, label)].append((longer, label))
    return [_shortest(list(dict.fromkeys(fields))) for fields in rivals.values()]


def _table_below_a_shared_row(way):
    """The table of the way's last fan-out, if that comes after a look-up which is not one to one."""
    table = None
    is_shared = False
    for before, join in pairwise(way):
        if not join.fans_out:
            is_shared |= not before.table.key or not set(before.table.key) <= {label for _, label in join.left}
        elif is_shared:
            table = join.table
    return table


def _ways_to(tables, start, type_name):
    """The continuations that end at the first row with a field of this type."""
    for way in continuations(tables, start):
        has_it = [bool(join.table.labels_of(type_name)) for join in way[len(start) - 1 :]]
        if has_it[-1] and not any(has_it[:-1]):
            yield way


def _turns_back(way):
    """Whether it returns to a table, other than by a table's reference to itself."""
    for place, join in enumerate(way[1:], 1):
        if join.table is not way[place - 1].table and join.table in [earlier.table for earlier in way[:place]]:
            return True
    return False


def _shortest(fields):
    length = min(len(way) for way, _ in fields)
    return [(way, label) for way, label in fields if len(way) == length]


def _default_ways_taken(way, label):
    used = {label}
    for join in way:
        used |= join.labels()
    return {join.table.default_way for join in way} & used


def looks_up(tables, finer, coarser):
    """Whether each row of `finer` leads to one row of `coarser` at most."""
    return any(way[-1].table is coarser and not fan_outs(way) for way in continuations(tables, (Join(finer),)))


def sources_of(tables, name):
    """The tables that a name belongs to: for an identifier, those whose whole key it is."""
    if is_identifier(name.type):
        owners = [table for table in tables if table.key_types() == [name.type]]
        if not all(table.declares_key for table in owners):
            raise UndefinedError("the source of an identifier that is no declared key")
        return owners
    return [table for table in tables if table.labels_of(name.type)]


def forget_ways():
    continuations.cache_clear()
    _origin.cache_clear()
