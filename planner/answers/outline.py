"""The steps that a question's plan shows, each with the name that --set and --bind take.

A PE that is used more than once is called after its role, `nation@customer`, or numbered, `orders@2`.
"""

from collections import Counter
from collections.abc import Collection, Mapping

from flowkb.kb.errors import InputError
from flowkb.planner.answers.join_tree import JoinTree
from flowkb.planner.assembly.settings import JOIN_KIND, StageOption
from flowkb.planner.assembly.stage_names import plain_name, take_name
from flowkb.planner.assembly.stages import PlanStage, Socket, TupleField
from flowkb.planner.plan_tree import HaveNode, JoinNode, PlanNode, SinkNode, SourceNode, StepNode
from flowkb.planner.questions.model import Question
from flowkb.planner.questions.solution import Part, Rollup, SeriesPart, Solution
from flowkb.planner.questions.totals import labels_in
from flowkb.planner.request import HAVE, Use
from flowkb.planner.ways.model import StepMaker, WayStep, WayValue


class PartOutline:
    """The stages of one part."""

    def __init__(self, tree: JoinTree, question: Question) -> None:
        self.tree = tree
        self.question = question
        #: That of each table and each call, and that of the join which brings in each table.
        self.stages: dict[WayStep, PlanStage] = {}
        self.joins: dict[WayStep, PlanStage] = {}
        #: The stage whose rows are the part's joined rows, before any subtotal is joined to them.
        self.last: PlanStage

    def field(self, value: WayValue) -> TupleField:
        return next(field for field in self.stages[value.step].adds if field.label == value.label)


class Outline:
    """The stages of a whole solution, each after those that it takes rows from."""

    def __init__(self, solution: Solution, sink: Use | None, maker: StepMaker) -> None:
        self.solution = solution
        self.stages: list[PlanStage] = []
        self.parts: dict[Part, PartOutline] = {}
        #: The join that sets each part beside those before it, or that brings in a subtotal.
        self.joins_of_parts: dict[object, PlanStage] = {}
        self._maker = maker
        self._taken = {"goal"}
        self._uses: Counter[str] = Counter()
        self._last: dict[Solution, PlanStage] = {}

        last = self._add_solution(solution)
        self.sink = None
        if sink:
            name = take_name(plain_name(sink.pe.iri), self._taken)
            self.sink = self._add(name, SinkNode(last.node, sink), sink, (last,), {})

    def apply(self, options: Mapping[StageOption, str]) -> None:
        """Make each join that is set to `inner` drop the rows with no match."""
        for join in self.joins_of_parts.values():
            if options.get(StageOption(join.id, JOIN_KIND.label)) == "inner":
                raise InputError(
                    f"{join.id} only puts totals side by side, so it has no join kind to set. Test a total with "
                    "--where."
                )
        for part in self.parts.values():
            for row, join in part.joins.items():
                if options.get(StageOption(join.id, JOIN_KIND.label)) == "inner":
                    part.tree.require(row)

    def _add_solution(self, solution: Solution) -> PlanStage:
        if solution in self._last:
            return self._last[solution]
        last = None
        for part in (*solution.parts, *solution.group_rows):
            if isinstance(part, Rollup):
                stage = self._add_solution(part.inner)
            elif isinstance(part, SeriesPart):
                stage = self._add_series(part)
            else:
                needed = labels_in(*solution.terms.groups, *part.totals)
                stage = self._add_part(part, solution.question, [label for label in needed if label in part.values])
            last = self._beside(last, stage, part) if last else stage
        assert last
        self._last[solution] = last
        return last

    def _add_part(self, part: Part, question: Question, carried: Collection[str]) -> PlanStage:
        outline = PartOutline(JoinTree(part, carried, self._maker), question)
        self.parts[part] = outline
        last = outline.last = self._add_row(outline, part.start)
        for call, inner in part.subtotals.items():
            last = self._beside(last, self._add_solution(inner), (part, call))
        return last

    def _add_series(self, part: SeriesPart) -> PlanStage:
        last, *others = map(self._add_solution, part.inner_solutions())
        for stage in others:
            last = self._beside(last, stage, (part, stage.id))
        return last

    def _beside(self, left: PlanStage, right: PlanStage, key: object) -> PlanStage:
        join = self._add(take_name("join", self._taken), JoinNode(left.node, right.node), None, (left, right), {})
        self.joins_of_parts[key] = join
        return join

    def _add_row(self, outline: PartOutline, row: WayStep) -> PlanStage:
        """Add the stages of the row's subtree, and give the last."""
        last = self._add_table(outline, row)
        for step in outline.tree.below(row):
            if step.is_row:
                last = self._add_join(outline, step, last, self._add_row(outline, step))
            else:
                labels = [parameter.label for parameter in step.producer.use.pe.inputs]
                inputs = dict(zip(labels, map(outline.field, step.arguments), strict=True))
                last = self._add_use(outline, step, StepNode(last.node, step.producer.use), (last,), inputs)
        return last

    def _add_table(self, outline: PartOutline, row: WayStep) -> PlanStage:
        use = row.producer.use
        if inner := outline.tree.part.cleared.get(row):
            before = self._add_solution(inner)
            return self._add_use(outline, row, StepNode(before.node, use), (before,), {})
        assert use.port
        node = HaveNode(use.port.parameters) if use.pe.iri == HAVE else SourceNode(use)
        return self._add_use(outline, row, node, (), {})

    def _add_join(self, outline: PartOutline, row: WayStep, left: PlanStage, right: PlanStage) -> PlanStage:
        inputs = {}
        for number, (near, far) in enumerate(zip(row.arguments, outline.tree.far[row], strict=True), 1):
            suffix = f"_{number}" if number > 1 else ""
            inputs[f"left{suffix}"] = outline.field(near)
            inputs[f"right{suffix}"] = outline.field(far)
        join = self._add(take_name("join", self._taken), JoinNode(left.node, right.node), None, (left, right), inputs)
        outline.joins[row] = join
        return join

    def _add_use(
        self,
        outline: PartOutline,
        step: WayStep,
        node: PlanNode,
        upstream: tuple[PlanStage, ...],
        inputs: dict[str, TupleField],
    ) -> PlanStage:
        producer = step.producer
        name = self._name(outline, step)
        use = None if isinstance(node, HaveNode) else producer.use
        stage = self._add(name, node, use, upstream, inputs)
        stage.adds = tuple(
            TupleField(step=name, label=label, type=output, place=len(self.stages))
            for label, output in producer.outputs.items()
        )
        stage.role = _role_of(outline, step)
        outline.stages[step] = stage
        return stage

    def _add(
        self, name: str, node: PlanNode, use: Use | None, upstream: tuple[PlanStage, ...], inputs: dict[str, TupleField]
    ) -> PlanStage:
        sockets = {Socket(name, label): [field] for label, field in inputs.items()}
        self.stages.append(PlanStage(name, node, use, upstream, (), (), sockets))
        return self.stages[-1]

    def _name(self, outline: PartOutline, step: WayStep) -> str:
        name = step.producer.name
        self._uses[name] += 1
        has_twin = any(other is not step and other.producer.iri == step.producer.iri for other in outline.tree.steps)
        if has_twin and (role := _role_of(outline, step)):
            name += f"@{role}"
        elif self._uses[name] > 1 and name.casefold() in self._taken:
            name += f"@{self._uses[name]}"
        elif name == "join":
            name = "join_step"
        return take_name(name, self._taken)


def _role_of(outline: PartOutline, step: WayStep) -> str:
    """The roles of the subjects whose ways take the step, if all have the same."""
    part = outline.tree.part
    passing = [label for label, value in part.values.items() if step in value.step.way]
    roles = [outline.question.subjects[label].roles for label in passing]
    if step is part.start or not roles or not all(roles):
        return ""
    return "@".join(role.name for role in reversed(min(roles, key=len)))
