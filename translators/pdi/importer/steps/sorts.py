"""The steps that sort rows, and that drop repeated ones."""

from dataclasses import replace

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Name, Term
from flowkb.relational.algebra import carried
from flowkb.relational.expressions.terms import call
from flowkb.relational.relation import Key
from flowkb.translators.pdi.importer.step import OTHER_TARGETS, PdiStep, StepOutput
from flowkb.translators.pdi.importer.streams import PdiStream


def sort_rows(step: PdiStep) -> PdiStream:
    """The stream sorted. Null is the least value, and rows that tie stay in their order.

    If some keys are said to be presorted, each run of rows that agree in those is sorted by itself.
    """
    stream = step.stream()
    keys = {step.typed_field(stream, key.text("name")): key for key in step.all("fields/field")}
    if any(key.flag("collator_enabled") for key in keys.values()):
        raise InputError("it sorts with a locale's collation.")
    case_insensitive = set(stream.case_insensitive) - set(keys)
    for field, key in keys.items():
        if not key.flag("case_sensitive", True) and stream.type_of(field) == "string":
            case_insensitive.add(field)
    presorted = [field for field, key in keys.items() if key.flag("presorted")]
    stream, run_start = _with_run_start(stream, presorted)
    stream = replace(stream, case_insensitive=frozenset(case_insensitive))

    stream, columns = stream.with_columns_for(map(stream.compared, keys))
    if step.flag("unique_rows"):
        stream = _first_rows(stream, [*run_start, *columns])
    order = [Key(column) for column in run_start]
    for column, key in zip(columns, keys.values(), strict=True):
        ascends = key.flag("ascending", True)
        order.append(Key(column, descending=not ascends, nulls_first=ascends))
    order.append(Key(stream.place))
    stream = stream.renumbered(step.algebra.sort(stream.rows, order), order, sorted_by=() if presorted else keys)
    return replace(stream, is_sorted=True, is_shuffled=False, is_ascending=not any(key.descending for key in order))


def _with_run_start(stream: PdiStream, fields: list[str]) -> tuple[PdiStream, list[str]]:
    """The stream, and if there are any fields, a column with the first place of each run of rows that agree in them."""
    if not fields:
        return stream, []
    stream, columns = stream.with_run_keys({field: stream.compared(field) for field in fields})
    stream, first_place = _with_first_place(stream, columns, None)
    return stream, [first_place]


def unique_by_hash(step: PdiStep) -> PdiStream:
    """The first of the rows that agree in the fields that the step lists, or else in all. Letter case counts."""
    stream = step.stream()
    if not step.flag("store_values"):
        name = step.text("name")
        step.context.note(f"{name!r} also drops a row whose hash happens to be another's. The flow compares values.")
    return _first_rows(stream, list(step.listed_fields(stream)) or stream.fields)


def unique(step: PdiStep) -> StepOutput:
    """The first row of each run of equal neighbours. The others may be sent on as errors."""
    stream = step.stream()
    stream, columns = stream.with_run_keys(_unique_keys(step, stream))
    stream = replace(stream, is_sorted=True)
    count_field = None
    if step.flag("count_rows") and step.text("count_field"):
        count_field = stream.new_name(step.text("count_field"))
    if not step.errors_to:
        return _first_rows(stream, columns, count_field)

    marked, first_place = _with_first_place(stream, columns, count_field)
    conditions = {"first": call("=", stream.place, first_place), "repeated": call("<>", stream.place, first_place)}
    routes = marked.routed(conditions)
    if step.flag("reject_duplicate_row"):
        errors = routes["repeated"].selected(carried(stream.fields))
    else:
        errors = stream.emptied()
    return {OTHER_TARGETS: routes["first"], step.errors_to: errors}


def _unique_keys(step: PdiStep, stream: PdiStream) -> dict[str, Term]:
    """What the step compares of each field that it lists, or else of all."""
    keys: dict[str, Term] = {}
    for field, key in step.listed_fields(stream).items():
        ignores_case = key.flag("case_insensitive") and stream.type_of(field) == "string"
        keys[field] = call("LOWER", field) if ignores_case else Name(field)
    return keys or {field: stream.compared(field) for field in stream.fields}


def _first_rows(stream: PdiStream, columns: list[str], count_field: str | None = None) -> PdiStream:
    """The first of the rows that agree in the columns, with their number if a field is named for it."""
    if not set(stream.fields) <= set(columns):
        marked, first_place = _with_first_place(stream, columns, count_field)
        return marked.filtered(call("=", stream.place, first_place))
    # They agree in all fields, so a group will do, which costs less than a window.
    first_place = stream.algebra.hidden("first")
    aggregates = _first_and_count(stream, first_place, count_field)
    rows = stream.algebra.group(stream.rows, [*stream.fields, *columns], aggregates)
    return replace(stream, rows=rows, place=first_place, is_dense=False, is_shuffled=True)


def _with_first_place(stream: PdiStream, columns: list[str], count_field: str | None) -> tuple[PdiStream, str]:
    """The stream with a column for the place of the first row that agrees in the columns, and that column's name."""
    first_place = stream.algebra.hidden("first")
    rows = stream.algebra.window(stream.rows, _first_and_count(stream, first_place, count_field), columns)
    return replace(stream, rows=rows, is_shuffled=True), first_place


def _first_and_count(stream: PdiStream, first_place: str, count_field: str | None) -> dict[str, Term]:
    aggregates: dict[str, Term] = {first_place: call("MIN", stream.place)}
    if count_field:
        aggregates[count_field] = call("COUNT_ROWS")
    return aggregates
