"""From the plans for a question to those that a caller sees, with the user's --bind and --set applied."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from itertools import product
from typing import NamedTuple

from flowkb.api.goals.context import PlanContext
from flowkb.api.goals.plan_views import step_view
from flowkb.api.plans import Choice, Field, Plan, Step
from flowkb.kb.catalogue.names import fold
from flowkb.kb.catalogue.types import type_text
from flowkb.kb.errors import InputError, listing
from flowkb.kb.expressions.model import Name
from flowkb.planner.answers.outline import Outline
from flowkb.planner.answers.reliance import late_condition_warnings, notes_on
from flowkb.planner.assembly.settings import JOIN_KIND, NoSuchStepError, StageOption, options_of, read_option
from flowkb.planner.assembly.stage_names import GOAL
from flowkb.planner.assembly.stages import PlanStage, TupleField
from flowkb.planner.questions.printer import question_text
from flowkb.planner.questions.question_planner import QuestionPlan, check_outline
from flowkb.planner.questions.role_hints import RoleHints
from flowkb.planner.questions.solution import Part, Rollup, SeriesPart, Solution
from flowkb.planner.questions.wording import rows_text


class SinkInputs(NamedTuple):
    #: The label of the subject for each input. An open choice has its first.
    subjects: dict[str, str]
    choices: tuple[Choice, ...]


class BoundQuestion:
    """One plan for a question, with the user's settings."""

    def __init__(self, plan: QuestionPlan, context: PlanContext) -> None:
        self.plan = plan
        self._context = context
        self.options: dict[StageOption, str] = {}
        #: The --set that do not apply to this plan, each with the cause.
        self.refused: dict[str, InputError] = {}
        # Those for one role or part, such as `geoip@source.database`, come last, so that they win.
        for key in sorted(context.options, key=lambda key: "@" in key):
            try:
                for option in read_option(self.outline.stages, context.knowledge, key, context.options[key]):
                    self.options[option] = context.options[key]
            except InputError as error:
                self.refused[key] = error
        if self.options:
            self.outline.apply(self.options)

    @cached_property
    def outline(self) -> Outline:
        """It is made when it is first looked at, since most plans of a long list never are."""
        return self.plan.outline({})

    def agrees_with(self, key: str, value: str) -> bool:
        """Whether the plan has what `--bind KEY=VALUE` asks for. Either side of a join may be named for the other."""
        step, _, label = key.partition(".")
        if step == GOAL:
            return any(fold(name) == fold(label) and _is_called(field, value) for name, field in self._goal().items())
        if self._is_sink(step):
            return True
        for stage in self.outline.stages:
            if step.casefold() in (stage.id.casefold(), stage.id.partition("@")[0].casefold()):
                for socket, (field,) in stage.sockets.items():
                    if (stage.is_join or fold(socket.label) == fold(label)) and _is_called(field, value):
                        return True
        return False

    def sink_inputs(self) -> SinkInputs | None:
        """Which goal each input of the sink takes. None if they cannot all differ where they must."""
        sink = self.outline.sink if self.plan.sink else None
        if sink is None or sink.pe is None:
            return SinkInputs({}, ())
        labels = [parameter.label for parameter in sink.pe.inputs]
        fitting = [self._subjects_for(sink, label) for label in labels]
        ways = [way for way in product(*fitting) if not sink.pe.distinct_inputs or len(set(way)) == len(way)]
        if not ways:
            return None
        choices = []
        for place, label in enumerate(labels):
            names = tuple(dict.fromkeys(way[place] for way in ways))
            if len(names) > 1:
                choices.append(Choice(sink.id, label, tuple(str(self._goal()[name]) for name in names), names))
        return SinkInputs(dict(zip(labels, ways[0], strict=True)), tuple(choices))

    def view(self, rank: int, hints: RoleHints) -> Plan:
        """The plan as it is shown, with the roles that tell it from the question's other meanings."""
        plan = self.plan
        context = self._context
        check_outline(context.knowledge.catalogue, context.request, self.outline)
        steps = _StepViews(self.outline, context, self.options, self._goal())
        sink_inputs = self.sink_inputs()
        assert sink_inputs
        notes: list[str] = []
        warnings: list[str] = []
        for part, outline in self.outline.parts.items():
            notes += notes_on(outline, _solution_of(plan.solution, part).terms)
            warnings += late_condition_warnings(outline)
        absent = {key for key, error in self.refused.items() if isinstance(error, NoSuchStepError)}
        return Plan(
            rank=rank,
            id=plan.id,
            cost=plan.cost,
            proven=True,
            steps=tuple(steps.step(stage, sink_inputs) for stage in self.outline.stages if not stage.is_have),
            have=tuple(steps.step(stage, sink_inputs) for stage in self.outline.stages if stage.is_have),
            goal={label: str(field) for label, field in self._goal().items()},
            choices=() if context.auto_bind else sink_inputs.choices,
            filters=tuple(map(question_text, plan.solution.question.conditions)),
            totals=tuple(dict.fromkeys(_total_lines(plan.solution))),
            warnings=tuple(dict.fromkeys(warnings)),
            meaning=plan.meaning,
            roles=hints.of_plan(plan),
            notes=tuple(dict.fromkeys(notes)),
            groups=_group_names(plan.solution),
            _context=context._replace(
                options={key: value for key, value in context.options.items() if key not in absent}
            ),
            _found=plan,
        )

    def _goal(self) -> dict[str, TupleField]:
        """The field of each subject. For one that several parts have, that of the first."""
        fields: dict[str, TupleField] = {}
        for part in self.plan.solution.all_parts():
            for label, value in part.values.items():
                fields.setdefault(label, self.outline.parts[part].field(value))
        return {label: fields[label] for label in self.plan.solution.question.subjects if label in fields}

    def _is_sink(self, step: str) -> bool:
        sink = self.outline.sink
        return sink is not None and step.casefold() in ("sink", sink.id.casefold())

    def _subjects_for(self, sink: PlanStage, label: str) -> list[str]:
        """The goals that fit an input of the sink, and agree with any --bind for it."""
        assert sink.pe
        question = self.plan.solution.question
        parameter = next(parameter for parameter in sink.pe.inputs if parameter.label == label)
        plain = [column.term.name for column in question.columns if isinstance(column.term, Name)]
        fields = self._goal()
        meets = self._context.knowledge.subsumption.meets
        subjects = [name for name in dict.fromkeys(plain) if meets(fields[name].type, parameter, {})]
        subjects = subjects or [name for name in question.for_the_sink if meets(fields[name].type, parameter, {})]
        for key, value in self._context.bind.items():
            step, _, bound_label = key.partition(".")
            if self._is_sink(step) and fold(bound_label) == fold(label):
                named = [name for name in subjects if fold(name) == fold(value) or _is_called(fields[name], value)]
                if not named:
                    raise InputError(f"{key} cannot be {value}. It can be {listing(subjects, 'or')}.")
                subjects = named
        return subjects


class _StepViews:
    def __init__(
        self, outline: Outline, context: PlanContext, options: Mapping[StageOption, str], goal: dict[str, TupleField]
    ) -> None:
        self._outline = outline
        self._names = context.knowledge.names
        self._goal = goal
        self._options = dict(options)
        self._users: dict[TupleField, dict[str, None]] = defaultdict(dict)
        for stage in outline.stages:
            for (field,) in stage.sockets.values():
                self._users[field][stage.id] = None
        for part, stages in outline.parts.items():
            for value in part.values.values():
                self._users[stages.field(value)][GOAL] = None
            for row, join in stages.joins.items():
                kind = "inner" if row in stages.tree.required else "left"
                self._options[StageOption(join.id, JOIN_KIND.label)] = kind

    def step(self, stage: PlanStage, sink_inputs: SinkInputs) -> Step:
        options = {}
        if stage.sockets or not stage.is_join:
            for option in options_of(stage):
                options[option] = self._options.get(StageOption(stage.id, option.label), option.default)

        inputs: dict[str, str | None] = {socket.label: str(field) for socket, (field,) in stage.sockets.items()}
        if stage is self._outline.sink:
            inputs = {label: str(self._goal[subject]) for label, subject in sink_inputs.subjects.items()}
            inputs.update(dict.fromkeys(choice.input for choice in sink_inputs.choices))
        return step_view(self._names, stage, inputs, tuple(map(self._field, stage.adds)), options)

    def _field(self, field: TupleField) -> Field:
        return Field(field.label, type_text(field.type), self._names.type_title(field.type), tuple(self._users[field]))


def _is_called(field: TupleField, name: str) -> bool:
    step = field.step.partition("@")[0]
    return fold(name) in map(fold, (str(field), field.label, f"{step}.{field.label}", f"{step}_{field.label}"))


def _group_names(solution: Solution) -> tuple[str, ...]:
    if not solution.terms.totals:
        return ()
    return tuple(column.name for column in solution.question.columns if column.term in solution.terms.groups)


def _solution_of(solution: Solution, part: Part) -> Solution:
    """The solution, or the one inside it, of which this is a part."""
    return next(inner for inner in solution.all_solutions() if part in (*inner.parts, *inner.group_rows))


def _total_lines(solution: Solution) -> list[str]:
    """A line for each part, such as "SUM(amount) over the rows of lines, by town_name"."""
    groups = listing(map(question_text, solution.terms.groups))
    lines = []
    for part in solution.parts:
        if isinstance(part, SeriesPart):
            line = f"{listing(map(question_text, part.totals))}, from {_base_totals_text(part)}"
        elif isinstance(part, Rollup):
            lines += _total_lines(part.inner)
            line = f"{listing(map(question_text, part.totals))} over those totals"
        else:
            for inner in (*part.cleared.values(), *part.subtotals.values()):
                lines += _total_lines(inner)
            line = rows_text(part)
        if part.totals:
            lines.append(f"{line}, by {groups}" if groups else line)
    return lines


def _base_totals_text(part: SeriesPart) -> str:
    texts = []
    for base in part.base_parts():
        assert base.rows
        texts.append(rows_text(next(base.rows.all_parts())))
    return listing(dict.fromkeys(texts))
