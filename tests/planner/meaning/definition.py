"""What a question means, in plain Python.

Every total has a home: the rows that its values come from. Start from the home's rows. Left-join, along one way each,
whatever its groups, conditions and values need. Keep the joined rows that meet the conditions. In each group, take
each home row that is left once.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import product

from tests.planner.meaning.questions import Name, names_in
from tests.planner.meaning.schemas import is_identifier
from tests.planner.meaning.ways import Join, UndefinedError, fan_outs, looks_up, meanings_of, sources_of

MOST_READINGS = 24


class TooManyReadingsError(Exception):
    """Planning them all would take the time of a hundred other questions."""


@dataclass
class Reading:
    """The question with a home for each total, and a way for each name."""

    rows: list[tuple]
    #: Whether the keys allow a row of a sum in several groups, and whether the data has one.
    may_overlap: bool
    overlaps: bool


@dataclass
class Meanings:
    readings: list[Reading] = field(default_factory=list)
    #: Whether the readings differ by more than ways that the keys prove equal.
    must_ask: bool = False
    #: Whether there is more than one reading, if only between sources that are one to one.
    may_ask: bool = False


def meanings(tables, question):
    """Each thing that the question may mean. It raises UndefinedError where the definition is silent."""
    found = Meanings()
    has_several_ways = []
    for homes in _choices_of_homes(tables, question, found):
        needs = _needs(question, homes)
        choices = []
        counts = []
        for home, name in needs:
            different = meanings_of(tables, home, name)
            if _counts_rows_by(name, home, homes):
                different = [[((Join(home),), home.key[0])]]
            counts.append(len(different))
            choices.append([way for equal in different for way in equal])
        if all(counts):
            has_several_ways.append(math.prod(counts) > 1)
        if math.prod(map(len, choices)) + len(found.readings) > MOST_READINGS:
            raise TooManyReadingsError
        for chosen in product(*choices):
            ways = defaultdict(dict)
            for (home, name), way in zip(needs, chosen, strict=True):
                ways[home][name] = way
            found.readings.append(_reading(tables, question, homes, ways))
    found.must_ask |= bool(has_several_ways) and all(has_several_ways)
    found.may_ask |= found.must_ask or len(found.readings) > 1
    return found


def _counts_rows_by(name, home, homes):
    """Whether the name is the key in a count of the home's rows, where no other field of that type is meant."""
    counts = [total for total in homes if total and total.function == "count" and homes[total] is home]
    return _is_key(name) and any(total.argument == name for total in counts)


def _needs(question, homes):
    """Each home, with each name that must be reached from it."""
    needs = []
    for total, home in homes.items():
        needs.extend((home, name) for name in names_in([*question.groups, *question.conditions, total]))
    return list(dict.fromkeys(needs))


def _finest(tables, names):
    """The sources of these names from which all the others can be looked up."""
    named = [table for name in names for table in sources_of(tables, name)]
    return [table for table in dict.fromkeys(named) if all(looks_up(tables, table, other) for other in named)]


def _choices_of_homes(tables, question, found):
    """Dicts from each total to its home. A question with no totals has one home, under None."""
    if not question.totals:
        names = names_in(question.groups)
        finest = _finest(tables, names)
        if not finest or any(name.roles for name in names):
            finest = _finest_with_roles(tables, names)
        found.may_ask |= len(finest) > 1
        return [{None: home} for home in finest]

    with_values = [total for total in question.totals if total.value_names()]
    candidates = []
    for total in with_values:
        finest = _finest(tables, [name for name in total.value_names() if not name.roles])
        if not finest:
            raise UndefinedError("no value of a total is the finest")
        found.may_ask |= len(finest) > 1
        candidates.append(finest)

    choices = []
    counts = [total for total in question.totals if total not in with_values]
    for chosen in product(*candidates):
        homes = dict(zip(with_values, chosen, strict=True))
        if not counts:
            choices.append(homes)
            continue
        homes_of_counts = _homes_of_counts(tables, question, homes, found)
        for home in homes_of_counts:
            choices.append(homes | dict.fromkeys(counts, home))
            is_chosen = question.source or len(homes_of_counts) > 1
            if _keys_go_with_the_counts(tables, question, homes, home, is_chosen):
                choices.append(dict.fromkeys(question.totals, home))
    return choices


def _keys_go_with_the_counts(tables, question, homes, home, is_chosen):
    """Whether the counts of different keys may be over the rows that count(*) counts, as in SQL.

    That is so where the user chooses those rows, or where a group or a condition needs finer rows than the keys' own.
    """
    if not homes or not all(map(_counts_distinct_keys, homes)):
        return False
    if not all(owner is not home and looks_up(tables, home, owner) for owner in homes.values()):
        return False
    if is_chosen:
        return True
    for owner, name in product(homes.values(), names_in([*question.groups, *question.conditions])):
        if not any(looks_up(tables, owner, source) for source in sources_of(tables, name)):
            return True
    return False


def _finest_with_roles(tables, names):
    """The finest source of the names with no role, if each of the others can be looked up from it."""
    finest = _finest(tables, [name for name in names if not name.roles])
    for home, name in product(finest, names):
        ways = meanings_of(tables, home, name)
        if not ways or fan_outs(ways[0][0][0]):
            raise UndefinedError("no column is the finest")
    if not finest:
        raise UndefinedError("no column is the finest")
    return finest


def _homes_of_counts(tables, question, other_homes, found):
    """Where count(*), or a total of constants, may have its home."""
    if question.source:
        return [table for table in tables if table.name == question.source]
    homes = list(dict.fromkeys(home for total, home in other_homes.items() if not _counts_distinct_keys(total)))
    if homes:
        if len(set(other_homes.values())) > 1:
            found.may_ask = True
            found.must_ask |= len(homes) > 1
            return list(dict.fromkeys(other_homes.values()))
        return homes

    names = question.names()
    if any(name.roles for name in names):
        raise UndefinedError("the sources that a role names")
    finest = _finest(tables, names)
    if len(finest) == 1 and finest == _finest(tables, [name for name in names if not _is_key(name)]):
        return finest
    # A key is a field of several sources, so it does not say which of them is counted.
    found.may_ask = True
    found.must_ask |= not finest and len(tables) > 1
    return tables


def _counts_distinct_keys(total):
    return total.function == "count distinct" and _is_key(total.argument) and not total.condition


def _is_key(term):
    return isinstance(term, Name) and is_identifier(term.type)


def _joined_rows(home, ways):
    """For each row of the left joins, the number of its home row and the value of each name."""
    start = (Join(home),)
    joined = [(number, {start: row}) for number, row in enumerate(home.rows)]
    done = {start}
    for way, _ in ways.values():
        for length in range(2, len(way) + 1):
            if way[:length] not in done:
                done.add(way[:length])
                joined = _left_join(joined, way[:length])

    result = []
    for number, rows in joined:
        result.append((number, {name: rows[way].get(label) for name, (way, label) in ways.items()}))
    return result


def _left_join(joined, way):
    join = way[-1]
    result = []
    for number, rows in joined:
        wanted = [rows[way[: place + 1]].get(label) for place, label in join.left]
        matches = []
        if None not in wanted:
            matches = [row for row in join.table.rows if [row[label] for label in join.right] == wanted]
        for match in matches or [{}]:
            result.append((number, rows | {way: match}))
    return result


def _grouped(home, ways, groups, conditions):
    """The joined rows that meet the conditions, by their group and then by their home row."""
    grouped = defaultdict(lambda: defaultdict(list))
    for number, row in _joined_rows(home, ways):
        if all(condition.value(row) for condition in conditions):
            grouped[tuple(group.value(row) for group in groups)][number].append(row)
    return grouped


def _total_of(total, home_rows):
    """`home_rows` has the joined rows of each home row in one group."""
    values = []
    for rows in home_rows:
        if total.condition and not any(total.condition.value(row) for row in rows):
            if total.form in ("if", "else"):
                values.append(0)
        elif total.argument is None or (total.function == "count" and _is_key(total.argument)):
            values.append(1)
        else:
            values.append(total.argument.value(rows[0]))
    values = [value for value in values if value is not None]

    if total.function == "count":
        return len(values)
    if total.function == "count distinct":
        return len(set(values))
    if not values:
        return None
    if total.function == "avg":
        return sum(values) / len(values)
    return {"sum": sum, "min": min, "max": max}[total.function](values)


def _reading(tables, question, homes, ways):
    grouped = {home: _grouped(home, ways[home], question.groups, question.conditions) for home in homes.values()}
    if not question.totals:
        rows = []
        for values, home_rows in grouped[homes[None]].items():
            rows.extend([values] * len(home_rows))
        return Reading(_presented(question, rows), may_overlap=False, overlaps=False)

    groups = set() if question.groups else {()}
    for home_groups in grouped.values():
        groups.update(home_groups)
    if question.groups and _wants_empty_groups(question):
        groups.update(_all_groups(tables, question, ways))

    rows = []
    for group in groups:
        totals = {total: _total_of(total, grouped[homes[total]].get(group, {}).values()) for total in question.totals}
        if not question.condition_on_totals or question.condition_on_totals.value(totals):
            rows.append((*group, *totals.values()))

    reading = Reading(_presented(question, rows), may_overlap=False, overlaps=False)
    for total, home in homes.items():
        if total.function == "sum":
            reading.may_overlap |= any(fan_outs(ways[home][name][0]) for name in names_in(question.groups))
            numbers = [number for home_rows in grouped[home].values() for number in home_rows]
            reading.overlaps |= len(numbers) > len(set(numbers))
    return reading


def _wants_empty_groups(question):
    if question.empty_groups:
        return True
    of_nothing = {total: _total_of(total, []) for total in question.totals}
    return bool(question.condition_on_totals and question.condition_on_totals.value(of_nothing))


def _all_groups(tables, question, ways):
    """The groups that the groups' own source has, with or without a home row."""
    answers = [_groups_seen_from(tables, question, home_ways) for home_ways in ways.values()]
    if any(answer != answers[0] for answer in answers):
        raise UndefinedError("the homes disagree on the groups' own rows")
    return answers[0]


def _groups_seen_from(tables, question, ways):
    names = names_in(question.groups)
    if any(is_identifier(name.type) for name in names):
        return _groups_of_key(tables, question)
    own_way = min((ways[name][0] for name in names), key=len)
    source = own_way[-1].table

    own_ways = {}
    for name, (way, label) in ways.items():
        rest = way[len(own_way) :]
        if way[: len(own_way)] == own_way and not fan_outs(rest):
            own_ways[name] = (_from_place(way, len(own_way) - 1), label)
    if not set(names) <= set(own_ways):
        raise UndefinedError("the groups have no finest source")

    own_conditions = []
    for condition in question.conditions:
        if set(condition.names()) <= set(own_ways):
            own_conditions.append(condition)
        elif _may_be_own(tables, source, condition):
            raise UndefinedError("a condition may or may not be on the groups' own rows")
    return set(_grouped(source, own_ways, question.groups, own_conditions))


def _groups_of_key(tables, question):
    (name, *others) = names_in(question.groups)
    (source, *other_sources) = sources_of(tables, name)
    if others or other_sources or any(_may_be_own(tables, source, condition) for condition in question.conditions):
        raise UndefinedError("the own rows of a group that is a key")
    return set(_grouped(source, {name: ((Join(source),), source.key[0])}, question.groups, ()))


def _may_be_own(tables, source, condition):
    # NOT (a OR b) is two conditions.
    combine = any if condition.template == "not {}" else all
    return combine(looks_up(tables, source, sources_of(tables, name)[0]) for name in condition.names())


def _from_place(way, start):
    """The rest of a way, as a way of its own."""
    joins = [Join(way[start].table)]
    for join in way[start + 1 :]:
        left = tuple((place - start, label) for place, label in join.left)
        if min(left)[0] < 0:
            raise UndefinedError("a group needs a field of the home's")
        joins.append(Join(join.table, left, join.right))
    return tuple(joins)


def _presented(question, rows):
    """The rows after --distinct, --order-by and --limit. Nulls come last."""
    if question.distinct:
        rows = list(set(rows))
    for column, descends in reversed(question.order):
        known = [row for row in rows if row[column] is not None]
        nulls = [row for row in rows if row[column] is None]
        rows = sorted(known, key=lambda row, column=column: row[column], reverse=descends) + nulls
    return rows[: question.limit]
