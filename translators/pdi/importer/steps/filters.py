"""The steps that choose rows, or choose where each goes."""

from flowkb.kb.expressions.model import Name, Term
from flowkb.relational.expressions.terms import all_of, any_of, call
from flowkb.relational.expressions.typed import UNKNOWN
from flowkb.relational.limits import MOST_STEPS, check_count
from flowkb.translators.pdi.importer.conversions import converted
from flowkb.translators.pdi.importer.step import PdiStep, StepOutput, constant_term
from flowkb.translators.pdi.importer.steps.conditions import condition_of, negated
from flowkb.translators.pdi.importer.streams import PdiStream
from flowkb.translators.pdi.masks import Mask


def filter_rows(step: PdiStep) -> StepOutput:
    stream = step.stream()
    condition = condition_of(step, stream)
    true_target = step.target("send_true_to")
    false_target = step.target("send_false_to")
    if false_target:
        return _routed(stream, [true_target, false_target], [condition, negated(condition)])
    kept = stream.filtered(condition)
    return {true_target: kept} if true_target else kept


def switch_case(step: PdiStep) -> StepOutput:
    stream = step.stream()
    field = step.field(stream, step.text("fieldname"))
    field_type = stream.type_of(field)
    data_type = step.data_type(step, "case_value_type", default=field_type.replace(UNKNOWN, "string"))
    mask = Mask(step.text("case_value_format"), step.text("case_value_decimal"), step.text("case_value_group"))
    value = converted(Name(field), field_type, data_type, stream.mask(field))
    cases = step.all("cases/case")
    check_count(len(cases), MOST_STEPS, "cases in one step")

    conditions: list[Term] = []
    earlier_misses: list[Term] = []
    for case in cases:
        written = case.text("value")
        if not written:
            conditions.append(call("IS NULL", value))
        elif step.flag("use_contains"):
            # Only the first case that fits counts.
            contains = call("CONTAINS", value, constant_term(written, "string", mask))
            conditions.append(all_of([contains, *earlier_misses]))
            earlier_misses.append(negated(contains))
        else:
            conditions.append(call("=", value, constant_term(written, data_type, mask)))

    targets = [case.text("target_step|target_transform") for case in cases]
    targets.append(step.text("default_target_step|default_target_transform"))
    conditions.append(negated(any_of(conditions)))
    return _routed(stream, targets, conditions) or stream.emptied()


def _routed(stream: PdiStream, targets: list[str], conditions: list[Term]) -> dict[str, PdiStream]:
    """The rows for each target. One may be named several times, and rows whose target is blank are dropped."""
    alternatives: dict[str, list[Term]] = {}
    for target, condition in zip(targets, conditions, strict=True):
        if target:
            alternatives.setdefault(target, []).append(condition)
    return stream.routed({target: any_of(own) for target, own in alternatives.items()})
