"""The errors that a caller can catch."""

from typing import TYPE_CHECKING

from flowkb.kb.errors import FlowkbError, InputError, RunError, StoreError
from flowkb.kb.findings import ValidationError

if TYPE_CHECKING:
    from flowkb.api.plans import Answer, Choice, Plan

__all__ = [
    "ChoiceError",
    "FlowkbError",
    "InputError",
    "MeaningError",
    "NoPlanError",
    "RunError",
    "StoreError",
    "ValidationError",
]


class ChoiceError(InputError):
    """A plan cannot be assembled until its `choices` are made."""

    def __init__(self, choices: "tuple[Choice, ...]") -> None:
        lines = ["More than one field fits. Give one flag of each line, or --auto-bind to take the nearest:"]
        for choice in choices:
            lines.append("  or  ".join(choice.flags))
        super().__init__("\n  ".join(lines))
        self.choices = choices


class MeaningError(InputError):
    """A goal may be answered by any of its `plans`, which can give different rows. The user must pick one."""

    def __init__(self, plans: "tuple[Plan, ...]", message: str = "") -> None:
        has_several_meanings = len({plan.meaning for plan in plans}) > 1
        lines = _meaning_lines(plans) if has_several_meanings else _tie_lines(plans)
        super().__init__(message or "\n  ".join(lines))
        self.plans = plans


class NoPlanError(InputError):
    """A goal has no plan, for its `reasons`, or none was found before the search `timed_out`."""

    def __init__(self, answer: "Answer") -> None:
        self.reasons = answer.reasons
        self.timed_out = answer.timed_out
        #: Whether the goal can be read in two ways. The reason then says how to write each.
        self.is_unclear = any(reason.kind == "unclear" for reason in answer.reasons)

        lines = []
        if self.timed_out:
            lines.append("Time ran out before a plan was found.")
        elif not self.is_unclear:
            lines.append("There is no plan.")
        for reason in self.reasons:
            lines.append(reason.message)
            lines += [f"  {detail}" for detail in reason.details]
        super().__init__("\n".join(lines))


def _meaning_lines(plans: "tuple[Plan, ...]") -> list[str]:
    lines = ["The question can mean several things. Give one --pick, or use the wording below it:"]
    if not any(plan.roles for plan in plans):
        lines = ["The question can mean several things. Give one flag:"]
    for plan in plans:
        flag = f"--pick {plan.id}"
        lines.append(f"{flag}  {plan.meaning}")
        if plan.roles:
            spellings = [f"{name} {text}" if name == "--source" else text for name, text in plan.roles.items()]
            lines.append(f"{' ' * len(flag)}  {' and '.join(spellings)}")
    return lines


def _tie_lines(plans: "tuple[Plan, ...]") -> list[str]:
    lines = [f"Several plans cost {plans[0].cost}, and may give different answers. Give one flag:"]
    for plan in plans:
        # Joins and sinks add no field, and do not tell one plan from another.
        steps = ", ".join(step.id for step in plan.steps if step.adds)
        lines.append(f"--pick {plan.id}  {steps}")
    return lines
