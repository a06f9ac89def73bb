"""The steps that select fields, replace their values, or add new ones."""

from collections.abc import Mapping
from dataclasses import replace

from flowkb.kb.expressions.model import Constant, Name, Term
from flowkb.relational.algebra import carried
from flowkb.relational.expressions.data_types import TIMES, family_of
from flowkb.relational.expressions.terms import NULL, call, formula, text
from flowkb.relational.expressions.typed import UNKNOWN
from flowkb.relational.namespace import Namespace
from flowkb.translators.pdi.elements import PdiElement
from flowkb.translators.pdi.importer.conversions import converted
from flowkb.translators.pdi.importer.step import PdiStep, constant_of, constant_term, mask_of
from flowkb.translators.pdi.importer.streams import PdiStream
from flowkb.translators.pdi.masks import Mask
from flowkb.translators.pdi.vocabulary import UNCHANGED

#: The most branches of one CASE.
_MOST_CASES = 16
#: A sequence's usual maximum. One that goes as far is taken never to start again.
_ENDLESS = 999_999_999


def dummy(step: PdiStep) -> PdiStream:
    stream = step.stream()
    if len(step.inputs) > 1:
        return stream
    return stream.selected(carried(stream.fields))


def select_values(step: PdiStep) -> PdiStream:
    """The step's three tabs, in turn: it selects and renames fields, removes some, and changes their types."""
    stream = _select(step, step.stream())
    if removed := step.listed_fields(stream, "fields/remove"):
        stream = stream.selected(carried(name for name in stream.fields if name not in removed))
    if changes := step.listed_fields(stream, "fields/meta"):
        stream = _change_metadata(step, stream, changes)
    return stream


def _select(step: PdiStep, stream: PdiStream) -> PdiStream:
    names = Namespace(first=1)
    values: dict[str, Term] = {}
    masks = {}
    listed = set()
    for element in step.all("fields/field"):
        field = step.field(stream, element.text("name"))
        name = names.new(element.text("rename") or element.text("name"))
        values[name] = Name(field)
        listed.add(field)
        masks[name] = _with_length(stream.mask(field), element)
    if listed and not step.flag("fields/select_unspecified"):
        return replace(stream.selected(values, masks), open_at=None)

    others = [field for field in stream.fields if field not in listed]
    if listed:
        others.sort()
    for field in others:
        values[names.new(field)] = Name(field)
    return stream.selected(values, masks)


def _with_length(mask: Mask, element: PdiElement) -> Mask:
    """The mask with the length that an element of Select values gives it. There -1 takes the length away."""
    length = element.number("length", UNCHANGED)
    return mask if length == UNCHANGED else mask._replace(length=length)


def _change_metadata(step: PdiStep, stream: PdiStream, changes: Mapping[str, PdiElement]) -> PdiStream:
    names = Namespace(first=1)
    values: dict[str, Term] = {}
    masks = {}
    for field in stream.fields:
        change = changes.get(field)
        if change is None:
            values[names.new(field)] = Name(field)
            continue
        name = names.new(change.text("rename") or field)
        masks[name] = _with_length(mask_of(change).over(stream.mask(field)), change)
        if change.text("storage_type") != "normal":
            masks[name] = masks[name]._replace(source_text=stream.mask(field).source_text)
        wanted = step.data_type(change, mask=masks[name], default=UNKNOWN)
        if stream.type_of(field) in TIMES and change.text("type") == "Date":
            # PDI's Date keeps a time of day, whatever its mask shows.
            values[name] = Name(field)
        else:
            values[name] = converted(Name(field), stream.type_of(field), wanted, masks[name])
    return stream.selected(values, masks)


def constant(step: PdiStep) -> PdiStream:
    stream = step.stream()
    values: dict[str, Term] = {}
    masks = {}
    for field in step.all("fields/field"):
        name = stream.new_name(field.text("name"), *values)
        masks[name] = mask_of(field)
        # The step keeps a field's value under that name.
        values[name] = constant_term(constant_of(field, field.text("nullif")), step.data_type(field), masks[name])
    return stream.extended(values, masks)


def sequence(step: PdiStep) -> PdiStream:
    step.refuse_flags({"use_database": "draws on a sequence in a database"})
    algebra = step.algebra
    stream = step.stream().dense()
    start = int(step.numeral(step, "start_at", "1"))
    increment = int(step.numeral(step, "increment_by", "1"))
    maximum = int(step.numeral(step, "max_value", str(_ENDLESS)))

    # Steps that share a counter take turns by chance. Here each has all its turns at once.
    earlier_streams = step.transformation.counters.setdefault(step.text("counter_name") or step.text("valuename"), [])
    rows = stream.rows
    rows_before = formula("$1 - 1", stream.place)
    draws_before = rows_before
    for earlier in earlier_streams:
        drawn = algebra.hidden("drawn")
        rows = algebra.join("CrossJoin", rows, algebra.group(earlier.rows, [], {drawn: call("COUNT_ROWS")}))
        draws_before = call("+", draws_before, drawn)

    value = _sequence_value(draws_before, start, increment, maximum)
    if value == call("+", rows_before, 1):
        value = Name(stream.place)
    numbered = replace(stream, rows=rows, is_shuffled=stream.is_shuffled or bool(earlier_streams))
    earlier_streams.append(stream)
    return numbered.extended({stream.new_name(step.text("valuename")): value})


def _sequence_value(draws_before: Term, start: int, increment: int, maximum: int) -> Term:
    """A sequence's value after so many draws. Past its maximum, it starts again."""
    value = draws_before
    reaches_maximum = (maximum - start) * increment > 0
    if reaches_maximum and maximum < _ENDLESS:
        period = (maximum - start) // increment + 1
        if period < _ENDLESS:
            value = call("%", value, period)
    if increment != 1:
        value = call("*", value, increment)
    return call("+", value, start)


def value_mapper(step: PdiStep) -> PdiStream:
    """The stream with a field's text mapped, into a new field if the step names a target, and else where it stands."""
    stream = step.stream()
    field = step.field(stream, step.text("field_to_use"))
    target = step.text("target_field")
    value = converted(Name(field), stream.type_of(field), "string", stream.mask(field))

    def result(written: str) -> Term:
        return step.variables.term(written) if written else NULL

    results = {pair.text("source_value"): result(pair.text("target_value")) for pair in step.all("fields/field")}
    result_for_null = results.pop("", NULL)
    default = step.text("non_match_default")
    keeps_original = step.flag("keep_original_value_on_non_match", default=not (default or target))
    mapped = _mapped(value, results, value if keeps_original else result(default))
    if default or result_for_null != NULL:
        mapped = call("IF", call("IS NULL", value), result_for_null, mapped)

    wanted = step.data_type(step, "target_type") if target else stream.type_of(field)
    mapped = step.algebra.as_type(mapped, "string", stream.rows)
    if target:
        return stream.extended({stream.new_name(target): converted(mapped, "string", wanted, Mask())})
    return stream.extended({field: converted(mapped, "string", wanted, stream.mask(field))})


def _mapped(value: Term, results: Mapping[str, Term], otherwise: Term) -> Term:
    """The result for a text. Many are halved and halved again, so that the expression stays shallow."""
    if len(results) > _MOST_CASES:
        sources = sorted(results)
        middle = len(sources) // 2
        low = _mapped(value, {source: results[source] for source in sources[:middle]}, otherwise)
        high = _mapped(value, {source: results[source] for source in sources[middle:]}, otherwise)
        return call("IF", call("<", value, text(sources[middle])), low, high)
    mapped = otherwise
    for source in reversed(list(results)):
        mapped = call("IF", call("=", value, text(source)), results[source], mapped)
    return mapped


def null_if(step: PdiStep) -> PdiStream:
    """The stream with null in place of some values. A value is read by its field's format, with the usual marks."""
    stream = step.stream()
    values: dict[str, Term] = {}
    for element in step.all("fields/field"):
        field = step.typed_field(stream, element.text("name"))
        data_type = stream.type_of(field).replace(UNKNOWN, "string")
        unwanted = constant_term(element.text("value"), data_type, Mask(stream.mask(field).format))
        if field in stream.case_insensitive:
            unwanted = call("LOWER", unwanted)
        is_unwanted = call("=", stream.compared(field), unwanted)
        values[field] = call("IF", is_unwanted, NULL, values.get(field, Name(field)))
    return stream.extended(values)


def if_null(step: PdiStep) -> PdiStream:
    stream = step.stream()
    values: dict[str, Term] = {}
    for field, rule in _null_rules(step, stream).items():
        written = step.variables.term(rule.text("value|replaceAllByValue"))
        if written == text("") or rule.flag("set_empty_string|setEmptyStringAll"):
            continue
        mask = Mask(rule.text("mask|replaceAllMask")).over(stream.mask(field))
        data_type = stream.type_of(field).replace(UNKNOWN, "string")
        if isinstance(written, Constant):
            replacement = constant_term(written.text or "", data_type, mask)
        else:
            replacement = converted(written, "string", data_type, mask)
        values[field] = call("COALESCE", field, replacement)
    return stream.extended(values)


def _null_rules(step: PdiStep, stream: PdiStream) -> Mapping[str, PdiElement]:
    """The element that says what replaces each field's nulls. The step has one by name, one by type, or one for all."""
    if step.flag("selectFields"):
        return step.listed_fields(stream)
    if not step.flag("selectValuesType"):
        return dict.fromkeys(stream.fields, step)
    rules = {}
    for rule in step.all("valuetypes/valuetype"):
        family = family_of(step.data_type(rule, "name"))
        for field in stream.fields:
            # A Date with no mask is read as a timestamp.
            if family_of(stream.type_of(field)).replace("date", "timestamp") == family:
                rules[field] = rule
    return rules
