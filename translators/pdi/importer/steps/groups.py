"""The steps that aggregate. Group by groups runs of equal neighbours, and Memory group by all equal rows."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from flowkb.kb.dictionary.model import AGGREGATE
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Name, Term
from flowkb.relational.algebra import carried
from flowkb.relational.expressions.terms import call, formula, same, text
from flowkb.relational.namespace import Namespace
from flowkb.relational.relation import Key, Relation
from flowkb.translators.pdi.elements import PdiElement
from flowkb.translators.pdi.importer.conversions import converted
from flowkb.translators.pdi.importer.step import PdiStep
from flowkb.translators.pdi.importer.streams import PdiStream

#: $1 is a value, $2 its place among its group's, $3 their number, and $4 the fraction.
_PERCENTILES = {
    "PERCENTILE": "SUM($1 * GREATEST(0, 1 - ABS($2 - LEAST(GREATEST($4 * ($3 + 1), 1), $3))))",
    "PERCENTILE_NEAREST_RANK": "MAX(IF($2 = GREATEST(CEIL($4 * $3), 1), $1, NULL))",
}
#: The aggregates of a group's rows so far.
_RUNNING = ("CUM_SUM", "CUM_AVG")


class _RankColumns(NamedTuple):
    """For a percentile of a field: the columns with each value's place in its group, and the number of values there."""

    rank: str
    value_count: str


def group_by(step: PdiStep) -> PdiStream:
    stream = step.stream()
    keys = _keys(step, stream)
    stream, columns = stream.with_run_keys({key: stream.compared(key) for key in keys})
    stream = replace(stream, is_sorted=True)
    if step.flag("all_rows"):
        return _all_rows_with_aggregates(step, stream, columns)
    return _row_for_each_group(step, stream, keys, columns)


def memory_group_by(step: PdiStep) -> PdiStream:
    stream = step.stream()
    keys = _keys(step, stream)
    return _row_for_each_group(step, replace(stream, is_sorted=False, sorted_by=()), keys, keys)


def _keys(step: PdiStep, stream: PdiStream) -> list[str]:
    return [step.field(stream, key.text("name")) for key in step.all("group/field")]


def _row_for_each_group(step: PdiStep, stream: PdiStream, keys: list[str], columns: list[str]) -> PdiStream:
    """The keys and the aggregates of each group. A group is the rows that agree in `columns`."""
    algebra = step.algebra
    elements = _aggregate_elements(step, keys)
    rows, aggregates = _aggregates(step, stream, columns, elements)

    # `sources` has the column of the Group that each field of the result comes from.
    sources = {}
    key_spellings = {}
    for key in keys:
        sources[key] = key if key in columns else algebra.hidden("key")
    for key, column in sources.items():
        if column != key:
            # Of keys that differ in letter case, a group has the last.
            key_spellings[column] = call("MAX_BY", key, stream.place)
    values = {}
    taken = {column.casefold() for column in rows.columns}
    for name, term in aggregates.items():
        sources[name] = algebra.hidden("total") if name.casefold() in taken else name
        values[sources[name]] = term

    place = algebra.hidden("row")
    row_count = algebra.hidden("rows")
    values[place] = call("MIN", stream.place)
    values[row_count] = call("COUNT_ROWS")
    rows = algebra.group(rows, columns, {**values, **key_spellings})
    if not keys and not step.flag("give_back_row"):
        rows = algebra.filter(rows, call(">", row_count, 0))

    masks = {}
    for name, element in elements.items():
        subject = stream.find(element.text("subject"))
        if subject and rows.columns[sources[name]] == stream.type_of(subject):
            # A text that joins several is longer than any of them.
            masks[name] = stream.mask(subject)._replace(length=-1)
    grouped = replace(stream, rows=rows, place=place, is_dense=False, is_shuffled=bool(keys), open_at=None)
    return grouped.selected({name: Name(column) for name, column in sources.items()}, masks)


def _all_rows_with_aggregates(step: PdiStep, stream: PdiStream, columns: list[str]) -> PdiStream:
    """Each row with the aggregates of its group. Running ones are windows, and the others are joined on."""
    algebra = step.algebra
    elements = _aggregate_elements(step, stream.fields)
    of_whole_group = {name: element for name, element in elements.items() if element.text("type") not in _RUNNING}
    rows, aggregates = _aggregates(step, stream, columns, of_whole_group)
    groups = algebra.group(rows, columns, {**aggregates, algebra.hidden("rows"): call("COUNT_ROWS")})
    groups, names_in_groups = algebra.apart(groups, stream.rows)
    rows = algebra.join("Join", stream.rows, groups, *(same(column, names_in_groups[column]) for column in columns))

    running: dict[str, Term] = {}
    added: dict[str, Term] = {}
    for name, element in elements.items():
        if name in of_whole_group:
            column = names_in_groups[name]
        else:
            column = algebra.hidden("running")
            running[column] = _running_aggregate(step, stream, element)
        added[name] = Name(column)
    if step.flag("add_linenr"):
        column = algebra.hidden("line")
        running[column] = call("ROW_NUMBER")
        added[stream.new_name(step.text("linenr_fieldname"), *added)] = Name(column)
    rows = algebra.window(rows, running, columns, [Key(stream.place)])
    return replace(stream, rows=rows, is_shuffled=True).selected({**carried(stream.fields), **added})


def _running_aggregate(step: PdiStep, stream: PdiStream, element: PdiElement) -> Term:
    """A running sum or average. Unlike a whole group's average of integers, a running one keeps its fraction."""
    if element.text("type") == "CUM_SUM":
        return _aggregate(step, stream, element, "SUM")
    return call("AVG", _subject(step, stream, element, "AVERAGE"))


def _aggregate_elements(step: PdiStep, taken: Iterable[str]) -> dict[str, PdiElement]:
    """The step's aggregates, by the name of each one's field. PDI numbers one whose name is taken."""
    names = Namespace(taken, first=1)
    return {names.new(element.text("aggregate")): element for element in step.all("fields/field")}


def _aggregates(
    step: PdiStep, stream: PdiStream, columns: list[str], elements: Mapping[str, PdiElement]
) -> tuple[Relation, dict[str, Term]]:
    """The rows with what the aggregates need, and each aggregate by its name."""
    algebra = step.algebra
    rows = stream.rows
    aggregates = {}
    ranks: dict[str, _RankColumns] = {}
    for name, element in elements.items():
        function = element.text("type").strip()
        if function not in _PERCENTILES:
            aggregates[name] = _aggregate(step, stream, element, function)
            continue
        subject = step.typed_field(stream, element.text("subject"))
        if subject not in ranks:
            ranks[subject] = _RankColumns(algebra.hidden("rank"), algebra.hidden("known"))
            rows = algebra.window(rows, {ranks[subject].rank: call("ROW_NUMBER")}, columns, [Key(subject)])
            rows = algebra.window(rows, {ranks[subject].value_count: call("COUNT", subject)}, columns)
        fraction = formula(format(step.numeral(element, "valuefield", "50") / 100, "f"))
        value = algebra.as_type(Name(subject), "double", rows)
        aggregates[name] = formula(_PERCENTILES[function], value, *ranks[subject], fraction)
    return rows, aggregates


def _aggregate(step: PdiStep, stream: PdiStream, element: PdiElement, function: str) -> Term:
    """An aggregate, with the first list of arguments that the dictionary's function takes."""
    if aggregate := step.call(function, [], categories=(AGGREGATE,)):
        return aggregate
    value = _subject(step, stream, element, function)
    separator = text(step.variables.resolved(element.text("valuefield")))
    place = Name(stream.place)
    for arguments in ([value], [value, place], [value, separator, place]):
        if aggregate := step.call(function, arguments, stream.rows, categories=(AGGREGATE,)):
            return aggregate
    raise InputError(f"the dictionary has no aggregate {function}.")


def _subject(step: PdiStep, stream: PdiStream, element: PdiElement, function: str) -> Term:
    """The field that is aggregated, in the data type that the function works in."""
    if function.startswith(("COUNT", "FIRST", "LAST")):
        return Name(step.field(stream, element.text("subject")))
    field = step.typed_field(stream, element.text("subject"))
    if function.startswith("CONCAT"):
        return converted(Name(field), stream.type_of(field), "string", stream.mask(field))
    if stream.type_of(field) == "string" and function.startswith(("SUM", "AVERAGE", "MEDIAN", "STD")):
        return converted(Name(field), "string", "double", stream.mask(field))
    return Name(field)
