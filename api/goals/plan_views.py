"""From the planner's plans to those that a caller sees."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from flowkb.api.goals.context import PlanContext
from flowkb.api.plans import Choice, Field, Plan, Step
from flowkb.kb.catalogue.model import Option
from flowkb.kb.catalogue.names import Names
from flowkb.kb.catalogue.types import Type, type_text
from flowkb.kb.errors import InputError, listing
from flowkb.kb.passwords import masked
from flowkb.planner.assembly.bound_plan import BoundPlan, SettingKey
from flowkb.planner.assembly.settings import NoSuchStepError, options_of, shortest_names
from flowkb.planner.assembly.stage_names import GOAL
from flowkb.planner.assembly.stages import PlanStage, TupleField
from flowkb.planner.found_plan import FoundPlan
from flowkb.planner.plan_tree import iri_of, own_cost

#: The fields that earlier plans have shown, by label, type and users. Most recur, and their titles take time.
_ShownFields = dict[tuple[str, Type, tuple[str, ...]], Field]

Setting = TypeVar("Setting")


class PlanList:
    """The plans of one answer. Each is bound as it is found, so that the time limit covers that too."""

    def __init__(self, on_plan: Callable[[Plan], None] | None) -> None:
        self._on_plan = on_plan
        self._announced = 0
        self._plans: list[Plan] = []
        self._refused_by_plan: list[dict[SettingKey, InputError]] = []
        self._shown_fields: _ShownFields = {}
        self._last_stages: list[PlanStage] = []

    def add(self, rank: int, found: FoundPlan, context: PlanContext) -> None:
        bound = context.bound(found, earlier=self._last_stages)
        self._last_stages = bound.stages
        view = _PlanView(bound, context, self._shown_fields)
        plan = Plan(
            rank=rank,
            id=found.id,
            cost=found.cost,
            proven=found.proven,
            steps=view.steps(),
            have=tuple(view.step(stage) for stage in bound.stages if stage.is_have),
            goal=view.goal(),
            choices=() if context.auto_bind else open_choices(bound),
            filters=(),
            totals=(),
            warnings=tuple(bound.warnings),
            notes=view.uses_of_have() if context.request.constraints else (),
            tool_sinks=tuple(stage.id for stage in bound.stages if stage.pe and stage.pe.sink and not stage.is_sink),
            _context=_without_absent_steps(context, bound),
            _found=found,
            _is_alternative=rank > 1,
        )
        self._plans.append(plan)
        self._refused_by_plan.append(bound.refused)
        self._announce()

    def _announce(self) -> None:
        """Hand on the new plans, once it is known that the list will not be refused for a setting that none takes."""
        if self._on_plan is None:
            return
        if not self._announced:
            try:
                refuse_unused_settings(self._refused_by_plan)
            except InputError:
                return
        for plan in self._plans[self._announced :]:
            self._on_plan(plan)
        self._announced = len(self._plans)

    def plans(self) -> tuple[Plan, ...]:
        """The plans so far. It raises InputError for a --bind or a --set that none of them takes."""
        refuse_unused_settings(self._refused_by_plan)
        return tuple(self._plans)


def refuse_unused_settings(refused_by_plan: Sequence[Mapping[Setting, InputError]]) -> None:
    """Raise the error of the first setting that every plan has refused."""
    for key in refused_by_plan[0] if refused_by_plan else ():
        errors = [refused[key] for refused in refused_by_plan if key in refused]
        if len(errors) == len(refused_by_plan):
            # A plan that has the step has more to say than one that has not.
            raise min(errors, key=lambda error: isinstance(error, NoSuchStepError))


def open_choices(plan: BoundPlan) -> tuple[Choice, ...]:
    """What the user has yet to decide."""
    stages = {stage.id: stage for stage in plan.stages}
    choices = []
    for socket, fields in plan.open_choices.items():
        names = shortest_names(fields, stages[socket.step].sockets[socket])
        choices.append(Choice(socket.step, socket.label, tuple(map(str, fields)), names))
    return tuple(choices)


def step_view(
    names: Names,
    stage: PlanStage,
    inputs: dict[str, str | None],
    adds: tuple[Field, ...],
    options: Mapping[Option, str | None],
) -> Step:
    """The stage as a caller sees it, with no password among the values of its options."""
    use = stage.use
    return Step(
        id=stage.id,
        pe=iri_of(stage.node),
        title=_step_title(names, stage),
        cost=own_cost(stage.node),
        port=use.port.label if use and use.port and len(use.pe.ports) > 1 else None,
        after=tuple(map(_last_step_id, stage.upstream)),
        inputs=inputs,
        adds=adds,
        options={option.label: value and masked(option.label, value) for option, value in options.items()},
        option_types={option.label: "path" if option.path else option.data_type for option in options},
    )


def _step_title(names: Names, stage: PlanStage) -> str:
    """The stage's PE as people read it, with its type arguments: `download<scan>`."""
    use = stage.use
    if use is None:
        return stage.id
    title = names.title(use.pe.iri)
    if not use.pe.variables:
        return title
    arguments = ", ".join(names.type_title(use.binding[name]) for name in use.pe.variables)
    return f"{title}<{arguments}>"


class _PlanView:
    def __init__(self, plan: BoundPlan, context: PlanContext, shown_fields: _ShownFields) -> None:
        self._plan = plan
        self._names = context.knowledge.names
        self._shown_fields = shown_fields
        self._undecided = {} if context.auto_bind else plan.open_choices
        self._users = self._users_of_fields()

    def steps(self) -> tuple[Step, ...]:
        """The PEs and joins in running order."""
        return tuple(self.step(stage) for stage in self._plan.stages if stage.use or stage.is_join)

    def goal(self) -> dict[str, str | None]:
        """The field of each goal."""
        return self._inputs(self._plan.goal)

    def uses_of_have(self) -> tuple[str, ...]:
        """A sentence that says where each --have field goes, if there are several."""
        given = [stage.adds for stage in self._plan.stages if stage.is_have]
        if not given or len(given[0]) < 2:
            return ()
        parts = []
        for field in given[0]:
            users = ["the goal" if user == GOAL else user for user in self._users.get(field, ())]
            parts.append(f"{field.label} is for {listing(users) or 'nothing'}")
        return (f"Of what you have, {'; '.join(parts)}.",)

    def step(self, stage: PlanStage) -> Step:
        options = {option: self._plan.option_value(stage, option) for option in options_of(stage)}
        return step_view(self._names, stage, self._inputs(stage), tuple(map(self._field, stage.adds)), options)

    def _inputs(self, stage: PlanStage) -> dict[str, str | None]:
        inputs = {}
        sockets = list(stage.sockets)
        if self._plan.is_turned(stage):
            # A left join is read as keeping the side that is written first.
            sockets[::2], sockets[1::2] = sockets[1::2], sockets[::2]
        for socket in sockets:
            inputs[socket.label] = None if socket in self._undecided else str(self._plan.bound[socket])
        return inputs

    def _field(self, field: TupleField) -> Field:
        used_by = tuple(self._users.get(field, ()))
        key = (field.label, field.type, used_by)
        if key not in self._shown_fields:
            title = self._names.type_title(field.type)
            self._shown_fields[key] = Field(field.label, type_text(field.type), title, used_by)
        return self._shown_fields[key]

    def _users_of_fields(self) -> dict[TupleField, dict[str, None]]:
        """For each field, the steps that take it or may yet, in order and each once."""
        users: dict[TupleField, dict[str, None]] = defaultdict(dict)
        for stage in self._plan.stages:
            for socket in stage.sockets:
                if socket in self._undecided:
                    for field in self._undecided[socket]:
                        users[field][stage.id] = None
                else:
                    users[self._plan.bound[socket]][stage.id] = None
        return users


def _last_step_id(stage: PlanStage) -> str:
    """The id of the stage, or if it is the goal, which is not shown, of the step before it."""
    return stage.upstream[0].id if stage.is_goal else stage.id


def _without_absent_steps(context: PlanContext, plan: BoundPlan) -> PlanContext:
    """A plan forgets a --bind or a --set for a step that it does not have."""
    absent = {key for key, error in plan.refused.items() if isinstance(error, NoSuchStepError)}
    return context._replace(
        bind={key: value for key, value in context.bind.items() if SettingKey("bind", key) not in absent},
        options={key: value for key, value in context.options.items() if SettingKey("set", key) not in absent},
    )
