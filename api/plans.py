"""What planning gives back."""

import json
import shlex
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING

from flowkb.api import notebook_views
from flowkb.planner.reason import Reason

if TYPE_CHECKING:
    from flowkb.api.goals.context import PlanContext
    from flowkb.planner.found_plan import FoundPlan
    from flowkb.planner.questions.question_planner import QuestionPlan

__all__ = ["Answer", "Choice", "Field", "Plan", "Reason", "Step"]

_MOST_PLANS_SHOWN = 20


@dataclass(frozen=True)
class Field:
    """A field that a step adds to the tuple."""

    label: str
    #: In full IRIs: `iri`, `iri<iri>` or `iri & iri`.
    type: str
    #: The type as people read it.
    title: str
    #: The ids of the steps that take it, and `goal` if it was asked for. With none, it is pruned.
    used_by: tuple[str, ...]


@dataclass(frozen=True)
class Step:
    """One use of a PE, or a join."""

    #: Its name in this plan, as --bind and --set take it.
    id: str
    #: The PE's IRI; `urn:flowkb:ns#join` for a join.
    pe: str
    #: The PE as people read it, with its type arguments: `download<scan>`.
    title: str
    cost: int
    #: The output port that it uses, if the PE has several.
    port: str | None
    #: The ids of the steps whose tuples it receives.
    after: tuple[str, ...]
    #: The field, as `step.label`, that each input is bound to; None where that is still to choose.
    inputs: dict[str, str | None]
    adds: tuple[Field, ...]
    #: The value of each option, with `***` for a password; None for a required one that is not set.
    options: dict[str, str | None]
    #: The data type of each option, or `path`.
    option_types: dict[str, str]


@dataclass(frozen=True)
class Choice:
    """An input, a side of a join or a goal that several fields fit."""

    step: str
    input: str
    #: As `step.label`, nearest first.
    fields: tuple[str, ...]
    #: The shortest way to write each.
    names: tuple[str, ...]

    @property
    def flags(self) -> tuple[str, ...]:
        """The flag that chooses each field."""
        return tuple(f"--bind {shlex.quote(f'{self.step}.{self.input}={name}')}" for name in self.names)


@dataclass(frozen=True)
class Plan:
    """A way to the goal. `assemble` turns it into a flow."""

    rank: int
    #: The same whenever these steps are found, at any rank.
    id: str
    cost: int
    #: False if time ran out before it was shown that no other plan comes before this one.
    proven: bool
    #: In an order in which they can run.
    steps: tuple[Step, ...]
    #: The starts from the fields that were given with `have`, which are not steps.
    have: tuple[Step, ...]
    #: The field, as `step.label`, that meets each goal; None where that is still to choose.
    goal: dict[str, str | None]
    choices: tuple[Choice, ...]
    #: Each condition, and what is totalled over which rows. These are no steps, and the wording is for people.
    filters: tuple[str, ...]
    totals: tuple[str, ...]
    #: What could make its rows or totals other than was meant.
    warnings: tuple[str, ...]
    _context: "PlanContext" = field(repr=False, compare=False)
    _found: "FoundPlan | QuestionPlan" = field(repr=False, compare=False)
    #: For a question, what this plan takes it to mean, in a sentence. Cost chooses only among plans of one meaning.
    meaning: str = ""
    #: Where a question has several meanings, what to write for this one: a name with its role, or a `--source`.
    roles: dict[str, str] = field(default_factory=dict)
    #: What a reader must know to trust the numbers: groups that overlap, a key that is assumed.
    notes: tuple[str, ...] = ()
    #: The ids of the tools with no outputs that stand among its steps, and take only their inputs.
    tool_sinks: tuple[str, ...] = ()
    #: For a question with totals, the names of the columns that its rows are grouped by.
    groups: tuple[str, ...] = ()
    #: A plan for each meaning, if there are several and none was picked.
    _rivals: "tuple[Plan, ...]" = field(default=(), repr=False, compare=False)
    #: Whether another plan comes before it: for a question, another of the same meaning.
    _is_alternative: bool = field(default=False, repr=False, compare=False)

    def __repr__(self) -> str:
        steps = ", ".join(step.id for step in self.steps) or "no steps"
        return f"<flowkb.Plan {self.id}, cost {self.cost}: {steps}>"

    def _repr_html_(self) -> str:
        heading = f"Plan {self.rank}, cost {self.cost}, id {self.id}"
        if not self.proven:
            heading += ", not proven cheapest"
        return notebook_views.steps_html(heading, map(_step_cells, self.steps), _remarks(self))


@dataclass(frozen=True)
class Answer:
    """The plans for a goal. It is true if there is one."""

    #: Cheapest first. For a question, the cheapest of each meaning come before all others.
    plans: tuple[Plan, ...]
    #: Why there is no plan, if there is none.
    reasons: tuple[Reason, ...]
    #: Whether it is known that there are no more plans than these.
    exhausted: bool
    timed_out: bool
    #: From the loaded catalogue to the finished list of plans.
    search_seconds: float

    def __bool__(self) -> bool:
        return bool(self.plans)

    def __repr__(self) -> str:
        if not self.plans:
            return "<flowkb.Answer: no plan, see its reasons>"
        count = "1 plan" if len(self.plans) == 1 else f"{len(self.plans)} plans"
        return f"<flowkb.Answer: {count}, from cost {min(plan.cost for plan in self.plans)}>"

    def _repr_html_(self) -> str:
        remarks = [] if self.plans or self.timed_out else ["There is no plan."]
        for reason in self.reasons:
            remarks += [reason.message, *reason.details]
        if len(self.plans) > _MOST_PLANS_SHOWN:
            remarks.append(f"The first {_MOST_PLANS_SHOWN} of {len(self.plans):,} plans.")
        if self.is_ambiguous:
            remarks.append("The question can mean several things. Write a role, or give a pick.")
        if self.timed_out:
            remarks.append("Time ran out, so there may be more plans.")
        plans = [plan._repr_html_() for plan in self.plans[:_MOST_PLANS_SHOWN]]
        return "\n".join([*plans, notebook_views.remarks_html(remarks)])

    @property
    def is_ambiguous(self) -> bool:
        """Whether the question has several meanings, of which the user must pick one."""
        return any(plan._rivals for plan in self.plans)

    def to_json(self) -> str:
        document = {
            "search_seconds": round(self.search_seconds, 6),
            "ambiguous": self.is_ambiguous,
            "exhausted": self.exhausted,
            "timed_out": self.timed_out,
            "plans": [_as_json(plan) for plan in self.plans],
            "reasons": [asdict(reason) for reason in self.reasons],
        }
        return json.dumps(document, indent=2, ensure_ascii=False)


def _step_cells(step: Step) -> list[str]:
    """The step's name, the fields that it takes, and the types that it adds and that are used."""
    takes = [name or "?" for name in step.inputs.values()]
    adds = [added.title for added in step.adds if added.used_by]
    return [step.id, ", ".join(takes), ", ".join(dict.fromkeys(adds))]


def _remarks(plan: Plan) -> list[str]:
    """What a reader must know beside the plan's steps, a sentence each."""
    remarks = [plan.meaning] if plan.meaning else []
    for name, role in plan.roles.items():
        remarks.append(f"Give source={role!r} for this." if name == "--source" else f"Write {role} for this.")
    remarks += [f"Where {condition}" for condition in plan.filters]
    remarks += [*plan.totals, *plan.notes]
    remarks += [f"Beware: {warning}" for warning in plan.warnings]
    for choice in plan.choices:
        remarks.append(f"Choose {' or '.join(choice.names)} for {choice.step}.{choice.input}.")
    return remarks


def _as_json(plan: Plan) -> dict[str, object]:
    return {
        "rank": plan.rank,
        "id": plan.id,
        "cost": plan.cost,
        "proven": plan.proven,
        "steps": [asdict(step) for step in plan.steps],
        "have": [asdict(step) for step in plan.have],
        "goal": plan.goal,
        "choices": [asdict(choice) for choice in plan.choices],
        "meaning": plan.meaning,
        "roles": plan.roles,
        "notes": plan.notes,
        "filters": plan.filters,
        "totals": plan.totals,
        "warnings": plan.warnings,
    }
