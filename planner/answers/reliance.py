"""What the numbers of one part rely on. A run checks it, and the plan tells the reader what it cannot check."""

from typing import NamedTuple

from flowkb.kb.errors import listing
from flowkb.kb.expressions.model import Term
from flowkb.planner.answers.join_tree import JoinTree
from flowkb.planner.answers.outline import PartOutline
from flowkb.planner.questions.printer import question_text
from flowkb.planner.questions.refusals import overlapping_groups
from flowkb.planner.questions.totals import IDEMPOTENT, QuestionTerms, conditions_in, values_in
from flowkb.planner.ways.determination import completed_key
from flowkb.planner.ways.model import WayStep, WayValue, in_making_order


class Reliance(NamedTuple):
    #: If each home row must be taken once from repeated rows: each home's key, or nothing where it has none.
    identities: dict[WayStep, tuple[WayValue, ...]]
    #: The sets of values that must not repeat in their table.
    unique_keys: list[tuple[WayValue, ...]]
    #: The functions that must give one row at most for each.
    single_row_calls: set[WayStep]


def reliance_of(tree: JoinTree) -> Reliance:
    part = tree.part
    is_hurt_by_repeats = any(total.function not in IDEMPOTENT for total in part.totals)
    identities = {}
    if tree.repeats_rows and (is_hurt_by_repeats or not part.totals or varying_conditions(tree)):
        identities = {home: _key_of(home) for home in part.homes}

    unique_keys = [key for key in identities.values() if key]
    single_row_calls = set()
    if is_hurt_by_repeats:
        for step in in_making_order(tree.joined_steps):
            if step.is_of_a_version:
                # Its key repeats. The look-up has a check of its own.
                continue
            if step.kind in ("look-up", "assumed"):
                unique_keys.append(tuple(tree.equal_fields(step)))
            elif key := completed_key(step, part.constants):
                unique_keys.append(tuple(WayValue(step, label) for label in key))
            elif _may_repeat_rows(step) and (identities or not _is_behind_all_values(tree, step)):
                single_row_calls.add(step)
    return Reliance(identities, list(dict.fromkeys(unique_keys)), single_row_calls)


def varying_conditions(tree: JoinTree) -> list[Term]:
    """The conditions inside totals that may be true of some of a home row's joined rows, and not of others."""
    determined = tree.part.determined
    varying = []
    for total in tree.part.totals:
        for condition in conditions_in(total):
            if any(value.step not in determined for value in tree.values_of(condition)):
                varying.append(condition)
    return list(dict.fromkeys(varying))


def notes_on(outline: PartOutline, terms: QuestionTerms) -> list[str]:
    """What a reader must know to trust the part's totals."""
    tree = outline.tree
    part = tree.part
    notes = []
    adding = [total for total in part.totals if total.function in ("SUM", "COUNT", "COUNT_ROWS")]
    if adding and (groups := overlapping_groups(terms, part)):
        notes.append(
            f"A row of {outline.stages[part.homes[0]].id} can be in several groups of "
            f"{listing(map(question_text, groups))}, so the groups may add up to more than the whole."
        )
    checked = reliance_of(tree).unique_keys
    for step in in_making_order(tree.steps):
        if step.kind == "assumed" and tuple(tree.equal_fields(step)) in checked:
            labels = listing(value.label for value in step.far)
            notes.append(
                f"{outline.stages[step].id} is assumed to have one row for each {labels}. The run checks that."
            )
    return notes


def late_condition_warnings(outline: PartOutline) -> list[str]:
    """A holistic step, such as a ranking, gives other results if it sees the rows that a condition drops later."""
    tree = outline.tree
    warnings = []
    for step in in_making_order(tree.steps):
        if step.is_row or not step.producer.use.pe.holistic:
            continue
        for condition in tree.part.conditions:
            values = tree.values_of(condition)
            tests_its_result = any(step in value.step.way for value in values)
            comes_first = tree.place_of(condition) is step.row and all(value.step in step.before for value in values)
            if not tests_its_result and not comes_first:
                stage = outline.stages[step]
                warnings.append(f"{stage.id} sees all rows: {question_text(condition)} can be tested only after it.")
    return warnings


def _key_of(home: WayStep) -> tuple[WayValue, ...]:
    """The keys of a PE that multiplies hold only among the rows for one input."""
    if not home.is_row or not home.producer.keys:
        return ()
    return tuple(WayValue(home, label) for label in home.producer.keys[0])


def _may_repeat_rows(step: WayStep) -> bool:
    return step.kind == "call" and not step.multiplies and bool(step.producer.use.pe.native_code)


def _is_behind_all_values(tree: JoinTree, step: WayStep) -> bool:
    """Whether all that is totalled comes through the call, so that its further rows have values of their own."""
    for total in tree.part.totals:
        values = tree.values_of(*values_in(total))
        if not values or not all(step in value.step.way for value in values):
            return False
    return True
