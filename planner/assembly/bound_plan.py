"""A plan with a field for every socket, and with the user's options set. It is what `kb plan` shows."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from flowkb.kb.catalogue.model import Option
from flowkb.kb.errors import InputError
from flowkb.planner.assembly.composite_keys import widen_joins
from flowkb.planner.assembly.feasibility import Feasibility
from flowkb.planner.assembly.field_binder import FieldBinder
from flowkb.planner.assembly.grain import Grain
from flowkb.planner.assembly.join_homes import JoinHomes, many_with_many_warning
from flowkb.planner.assembly.outline import outline
from flowkb.planner.assembly.settings import JOIN_KIND, StageOption, read_binding, read_option
from flowkb.planner.assembly.stages import Bindings, PlanStage, Socket, TupleField
from flowkb.planner.clock import tick
from flowkb.planner.knowledge import Knowledge
from flowkb.planner.plan_tree import Feeds, PlanNode
from flowkb.planner.request import Request


class SettingKey(NamedTuple):
    """The `--set geoip.database` of `--set geoip.database=places.mmdb`."""

    flag: Literal["bind", "set"]
    key: str


class BoundPlan(NamedTuple):
    stages: list[PlanStage]
    #: The field of every socket. An open choice has its nearest.
    bound: dict[Socket, TupleField]
    #: The sockets that the user must decide, each with the fields that would do, nearest first.
    open_choices: dict[Socket, list[TupleField]]
    #: Those that the user has set.
    options: dict[StageOption, str]
    #: The settings that do not apply to this plan, each with the cause.
    refused: dict[SettingKey, InputError]
    #: For each left join whose keys show a home, the last stage of that side. It need not be the left one.
    kept_homes: dict[PlanStage, PlanStage]
    #: What could make its rows other than was meant.
    warnings: list[str]
    #: Whether its constraints ask that the steps run in this order.
    has_fixed_order: bool = False

    @property
    def goal(self) -> PlanStage:
        """The stage whose sockets are the goals."""
        return next(stage for stage in reversed(self.stages) if stage.is_goal)

    def option_value(self, stage: PlanStage, option: Option) -> str | None:
        """What the user has set the option to, or else its default."""
        if option is JOIN_KIND and stage in self.kept_homes:
            return "left"
        return self.options.get(StageOption(stage.id, option.label), option.default)

    def is_left_join(self, stage: PlanStage) -> bool:
        return stage.is_join and self.option_value(stage, JOIN_KIND) == "left"

    def is_turned(self, stage: PlanStage) -> bool:
        """Whether it is a left join that keeps the rows of its right side."""
        return stage in self.kept_homes and self.kept_homes[stage] is stage.upstream[1]


def bind_plan(
    knowledge: Knowledge,
    request: Request,
    tree: PlanNode,
    bind: Mapping[str, str],
    options: Mapping[str, str],
    feeds: Feeds | None = None,
    earlier: Sequence[PlanStage] = (),
) -> BoundPlan:
    """The plan with the user's --bind and --set applied, as far as they can be, and every other socket bound.

    A request with constraints comes with `feeds` that keep them. The stages of an `earlier` plan only save time.
    """
    stages = outline(tree, knowledge.subsumption, earlier)
    widen_joins(stages, knowledge.subsumption)
    grain = None
    if sum(bool(stage.keys) for stage in stages) > 1:
        grain = Grain(next(stage for stage in stages if stage.is_goal), knowledge.subsumption)

    refused = {}
    wishes = {}
    for key in bind:
        tick()
        try:
            wishes[key] = read_binding(stages, knowledge.names, key, bind[key])
        except InputError as error:
            refused[SettingKey("bind", key)] = error

    feasibility = _feasibility(stages, knowledge, request, feeds, dict(wishes.values()))
    binder = FieldBinder(stages, feasibility, grain)
    insisted = set()
    for key, (socket, field) in wishes.items():
        try:
            binder.insist(socket, field)
            insisted.add(socket)
        except InputError as error:
            refused[SettingKey("bind", key)] = error

    values = _option_values(stages, knowledge, options, refused)
    bound, open_choices = binder.bind_the_rest()
    joins = JoinHomes(stages, bound, knowledge.subsumption)
    decided = {socket: field for socket, field in bound.items() if socket not in open_choices}
    if grain and (pair := grain.many_with_many(decided)):
        warnings = [many_with_many_warning(*pair)]
    else:
        warnings = list(dict.fromkeys(joins.warnings(decided)))

    kept_homes = {}
    for join, home in joins.homes.items():
        if values.get(StageOption(join.id, JOIN_KIND.label)) != "inner":
            kept_homes[join] = home
    plan = BoundPlan(stages, bound, open_choices, values, refused, kept_homes, warnings, request.fixes_order)
    if kept_homes:
        _take_keys_from_homes(plan, insisted, feasibility)
    return plan


def _option_values(
    stages: list[PlanStage], knowledge: Knowledge, options: Mapping[str, str], refused: dict[SettingKey, InputError]
) -> dict[StageOption, str]:
    """The value of each option that --set gives. A setting that does not apply is added to `refused`."""
    values = {}
    for key in options:
        tick()
        try:
            for option in read_option(stages, knowledge, key, options[key]):
                values[option] = options[key]
        except InputError as error:
            refused[SettingKey("set", key)] = error
    return values


def _feasibility(
    stages: list[PlanStage], knowledge: Knowledge, request: Request, feeds: Feeds | None, wishes: Bindings
) -> Feasibility:
    if feeds is None:
        return Feasibility(stages, knowledge, request.via)
    from flowkb.planner.assembly.constrained_feasibility import ConstrainedFeasibility

    return ConstrainedFeasibility(stages, knowledge, request, feeds, wishes)


def _take_keys_from_homes(plan: BoundPlan, insisted: set[Socket], feasibility: Feasibility) -> None:
    """Bind to the home's key each socket that has the looked-up one, unless the user asked for that.

    The two keys of a left join are equal where it found a match. Elsewhere only the home's has a value.
    """
    home_keys: dict[TupleField, TupleField] = {}
    for stage in plan.stages:
        for socket, fitting in stage.sockets.items():
            if socket in insisted:
                continue
            fitting = feasibility.keeping_constraints(socket, fitting, plan.bound)
            if stage.has_distinct_inputs:
                taken = {plan.bound[other] for other in stage.sockets}
                fitting = [field for field in fitting if field not in taken]
            plan.bound[socket] = _nearest_home(plan.bound[socket], home_keys, fitting)
            if socket in plan.open_choices:
                plan.open_choices[socket] = [
                    _nearest_home(field, home_keys, fitting) for field in plan.open_choices[socket]
                ]

        if stage in plan.kept_homes:
            for pair in stage.key_sockets:
                of_home, looked_up = pair[::-1] if plan.is_turned(stage) else pair
                home_keys[plan.bound[looked_up]] = plan.bound[of_home]


def _nearest_home(field: TupleField, home_keys: dict[TupleField, TupleField], fitting: list[TupleField]) -> TupleField:
    """Of the field and the `fitting` keys that look-ups make equal to it, the one that is nearest to the home."""
    nearest = field
    while field in home_keys:
        field = home_keys[field]
        if field in fitting:
            nearest = field
    return nearest
