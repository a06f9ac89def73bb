"""The steps that move values between rows and fields: Row normaliser, Row denormaliser and Analytic query."""

from dataclasses import replace

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Name, Term
from flowkb.relational.algebra import carried
from flowkb.relational.expressions.data_types import NUMBERS, TIMES, family_of
from flowkb.relational.expressions.terms import NULL, call, cast, term, text
from flowkb.relational.expressions.typed import UNKNOWN
from flowkb.relational.limits import MOST_STEPS, check_count
from flowkb.relational.namespace import Namespace
from flowkb.relational.relation import Key
from flowkb.translators.pdi.elements import PdiElement
from flowkb.translators.pdi.importer.conversions import converted
from flowkb.translators.pdi.importer.step import FaultyStepError, PdiStep, mask_of
from flowkb.translators.pdi.importer.streams import PdiStream
from flowkb.translators.pdi.masks import Mask


def normaliser(step: PdiStep) -> PdiStream:
    """For each row, one row for each label: the other fields, the label, and the values of the label's fields."""
    algebra = step.algebra
    stream = step.stream()
    sources = _sources_by_label(step, stream)
    used: set[str] = set()
    for of_label in sources.values():
        used.update(of_label.values())
    kept = [field for field in stream.fields if field not in used]
    names = Namespace(kept, first=1)
    label_field = names.new(step.text("typefield"))
    first_sources = next(iter(sources.values()))
    new_names = {target: names.new(target) for target in first_sources}

    turn = algebra.hidden("turn")
    sides = []
    for number, (label, of_label) in enumerate(sources.items()):
        values = {**carried([*kept, stream.place]), label_field: text(label), turn: term(number)}
        for target, field in of_label.items():
            values[new_names[target]] = Name(field)
        sides.append(algebra.project(stream.rows, values))
    unpivoted = stream.renumbered(algebra.combine("Union", sides), [Key(stream.place), Key(turn)])

    masks = {field: stream.mask(field) for field in kept}
    for target, field in first_sources.items():
        masks[new_names[target]] = stream.mask(field)
    case_insensitive = stream.case_insensitive.intersection(kept)
    return replace(unpivoted, masks=masks, case_insensitive=case_insensitive, is_sorted=True)


def _sources_by_label(step: PdiStep, stream: PdiStream) -> dict[str, dict[str, str]]:
    """By label, the field that fills each new one. PDI fills them by place, so the labels must agree in their order."""
    sources: dict[str, dict[str, str]] = {}
    layouts: dict[str, list[tuple[str, str]]] = {}
    for element in step.all("fields/field"):
        label = element.text("value")
        field = step.field(stream, element.text("name"))
        sources.setdefault(label, {})[element.text("norm")] = field
        layouts.setdefault(label, []).append((element.text("norm"), family_of(stream.type_of(field))))
    if not sources or "" in sources:
        raise FaultyStepError("it lists no fields, or one with no type.")
    check_count(len(sources), MOST_STEPS, "types in one step")
    first = next(iter(layouts.values()))
    if len(dict(first)) < len(first) or any(layout != first for layout in layouts.values()):
        raise InputError("its types do not all fill the same new fields, once each, in one order and data type.")
    return sources


def denormaliser(step: PdiStep) -> PdiStream:
    """A row for each run of a group's rows, with the fields of its last row, and a new field for each key's value."""
    algebra = step.algebra
    stream = step.stream()
    key = step.typed_field(stream, step.text("key_field"))
    if stream.type_of(key) not in ("string", "integer") or stream.open_at:
        raise InputError("its key is neither text nor an integer, or its rows have fields that are not known.")
    targets = step.all("fields/field")
    used = {key, *(step.field(stream, target.text("field_name")) for target in targets)}
    stream, columns = _with_runs(step, stream)

    # Each field of the result, with its aggregate and its mask.
    aggregates: dict[str, Term] = {}
    masks = {}
    for field in stream.fields:
        if field not in used:
            aggregates[field] = call("MAX_BY", field, stream.place)
            masks[field] = stream.mask(field)
    case_insensitive = stream.case_insensitive.intersection(aggregates)
    names = Namespace(aggregates, first=1)
    for target in targets:
        name = names.new(target.text("target_name"))
        masks[name] = mask_of(target)
        aggregates[name] = _pivoted(step, stream, key, target)

    hidden_names = {name: algebra.hidden("value") for name in aggregates}
    place = algebra.hidden("row")
    values = {hidden_names[name]: aggregate for name, aggregate in aggregates.items()}
    rows = algebra.group(stream.rows, columns, {**values, place: call("MIN", stream.place)})
    if not columns:
        rows = algebra.filter(rows, call("NOT", call("IS NULL", place)))
    grouped = PdiStream(algebra, rows, place, is_dense=False, is_sorted=True, is_shuffled=True)
    result = grouped.selected({name: Name(column) for name, column in hidden_names.items()}, masks)
    return replace(result, case_insensitive=case_insensitive)


def _pivoted(step: PdiStep, stream: PdiStream, key: str, target: PdiElement) -> Term:
    """The aggregate for one new field: the last value that has the target's key, or their sum."""
    field = step.field(stream, target.text("field_name"))
    given = stream.type_of(field)
    wanted = step.data_type(target, "target_type")
    families = {family_of(given), family_of(wanted)}
    value: Term = Name(field)
    if families.issubset(NUMBERS):
        value = converted(value, given, wanted, Mask())
    elif len(families - {UNKNOWN}) > 1 and not families.issubset(TIMES):
        raise InputError(f"it converts {field!r} to another data type.")

    key_value = step.variables.resolved(target.text("key_value"))
    has_key = call("=", step.algebra.as_type(Name(key), "string", stream.rows), text(key_value))
    aggregation = target.text("target_aggregation_type", "-").strip()
    if aggregation == "-":
        return call("MAX_BY", value, call("IF", has_key, stream.place, cast(NULL, "integer")))
    if aggregation == "SUM" and families.issubset(NUMBERS):
        return call("SUM", call("IF", has_key, value, NULL))
    raise InputError(f"it aggregates by {aggregation}.")


def analytic_query(step: PdiStep) -> PdiStream:
    """The stream with values from earlier or later rows of the same run of a group's rows."""
    stream, columns = _with_runs(step, step.stream())
    values: dict[str, Term] = {}
    masks = {}
    for element in step.all("fields/field"):
        function = element.text("type").strip()
        distance = element.number("valuefield")
        if function not in ("LEAD", "LAG") or not 0 <= distance < 2**31:
            raise InputError("it has a field that is not a LEAD or LAG by a number of rows.")
        subject = step.field(stream, element.text("subject"))
        name = stream.new_name(element.text("aggregate"), *values)
        values[name] = call(function, subject, distance)
        masks[name] = stream.mask(subject)
    if not values:
        return stream
    rows = step.algebra.window(stream.rows, values, columns, [Key(stream.place)])
    return replace(stream, rows=rows, masks={**stream.masks, **masks}, is_sorted=True, is_shuffled=True)


def _with_runs(step: PdiStep, stream: PdiStream) -> tuple[PdiStream, list[str]]:
    """The stream, and columns that are the same just for neighbours which agree in the step's group."""
    return stream.with_run_keys({field: stream.compared(field) for field in step.listed_fields(stream, "group/field")})
