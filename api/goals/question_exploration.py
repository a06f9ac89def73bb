"""What else a question could have. Each candidate is tried by planning the question with it, as it would be typed."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from flowkb.api.goals.context import PlanContext
from flowkb.api.goals.question_views import BoundQuestion
from flowkb.kb.catalogue.types import Type
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Name
from flowkb.planner.clock import tick
from flowkb.planner.exploration import ExtensionKind, GoalExtension, member_types
from flowkb.planner.questions.model import Question, Subject
from flowkb.planner.questions.question_planner import QuestionPlan, QuestionPlanner
from flowkb.planner.questions.reader import read_question
from flowkb.planner.request import Request
from flowkb.planner.task.reachable import Reachable
from flowkb.planner.ways.derivations import Deriver
from flowkb.planner.ways.model import StepMaker


class WrittenQuestion(NamedTuple):
    """A question as its flags give it."""

    goal: list[str]
    where: list[str]
    order_by: list[str]
    limit: int | None
    distinct: bool
    empty_groups: bool
    allow_overlap: bool


class QuestionExplorer:
    """Its goal may be empty. A fault in the question as it stands is an InputError."""

    def __init__(self, context: PlanContext, written: WrittenQuestion) -> None:
        self._context = context
        self._knowledge = context.knowledge
        self._request = context.request
        self._written = written

    @cached_property
    def cost(self) -> int | None:
        """The cost of the question as it stands, or None if it has no plan."""
        if not self._question.columns:
            return 0
        return self._own_plans[0].cost if self._own_plans else None

    def extensions(self) -> Iterator[GoalExtension]:
        """Metrics and types, the nearest first, and then sources and sinks. A time limit leaves out the last."""
        if self.cost is None:
            return
        request = self._request
        catalogue = self._knowledge.catalogue
        goal = tuple(subject.parameter for subject in self._question.subjects.values())
        reachable = Reachable(catalogue, self._knowledge.subsumption, request._replace(goal=goal))

        yield from self.metrics()
        deriver = Deriver(self._knowledge, request._replace(goal=goal), StepMaker())
        for candidate in self._other_types(reachable):
            if self._may_be_related(Subject("", candidate), deriver):
                yield from self._try("type", candidate, request)
        if not self._question.columns:
            return
        for pe in catalogue.pes.values():
            if pe.is_source and not request.source and reachable.allows(pe):
                yield from self._try("source", (pe.iri,), request._replace(source=pe.iri))
            if pe.sink and not request.sink and reachable.allows(pe):
                yield from self._try("sink", (pe.iri,), request._replace(sink=pe.iri))

    def metrics(self) -> Iterator[GoalExtension]:
        """The metrics that can be added to the goal."""
        for iri in self._knowledge.catalogue.metrics:
            yield from self._try("metric", (iri,), self._request)

    def with_type(self, candidate: Type) -> Iterator[GoalExtension]:
        """The extension by this type, if the question has a plan with it."""
        return self._try("type", candidate, self._request)

    @cached_property
    def _question(self) -> Question:
        return self._read(self._written.goal, self._request)

    @cached_property
    def _own_plans(self) -> list[QuestionPlan]:
        return self._plans(self._question, self._request)

    def _other_types(self, reachable: Reachable) -> list[Type]:
        """The types that some PE gives and no goal implies. Those of the question's own steps come first."""
        field_types: list[Type] = []
        if self._question.columns:
            for stage in self._own_plans[0].outline({}).stages:
                field_types += [field.type for field in stage.adds]
        candidates = member_types([*field_types, *reachable.producers])
        return [candidate for candidate in candidates if not self._is_asked(candidate)]

    def _is_asked(self, candidate: Type) -> bool:
        """Whether a goal is of this type already. One inside a total or with a role is another column."""
        for column in self._question.columns:
            if isinstance(column.term, Name):
                subject = self._question.subjects[column.term.name]
                if not subject.roles and self._knowledge.subsumption.is_subtype(subject.type, candidate):
                    return True
        return False

    def _may_be_related(self, candidate: Subject, deriver: Deriver) -> bool:
        """Whether some way links the candidate to the question. This is quick, since the search remembers its rows."""
        tick()
        # A clearing PE is a table only in the search for a question that needs it.
        if not self._question.columns or deriver.clearing_pes_for([candidate.parameter]):
            return True
        search = self._own_plans[0].search
        for plan in self._own_plans:
            if any(search.ways(part.start.producer, candidate) for part in plan.solution.all_parts()):
                return True
        subjects = self._question.subjects.values()
        for table in search.tables_named_by(candidate):
            if any(search.ways(table, subject) for subject in subjects):
                return True
        return False

    def _try(self, kind: ExtensionKind, subject: Type, request: Request) -> Iterator[GoalExtension]:
        tick()
        goal = self._written.goal
        is_column = kind in ("type", "metric")
        if is_column:
            goal = [*goal, self._knowledge.names.type_title(subject)]
        try:
            question = self._read(goal, request)
            if is_column and self._adds_no_column(question):
                return
            plans = self._plans(question, request)
        except InputError:
            # With this candidate the question would be refused, so it is no offer.
            return
        if plans:
            first, *others = plans
            asks_back = any(other.meaning != first.meaning or other.cost == first.cost for other in others)
            yield GoalExtension(kind, subject, first.cost, asks_back)

    def _adds_no_column(self, extended: Question) -> bool:
        terms = [column.term for column in self._question.columns]
        return all(column.term in terms for column in extended.columns)

    def _read(self, goal: list[str], request: Request) -> Question:
        written = self._written
        question = read_question(self._knowledge, request, goal, written.where, written.order_by, self._context.options)
        return question._replace(
            limit=written.limit,
            distinct=written.distinct,
            empty_groups=written.empty_groups,
            allow_overlap=written.allow_overlap,
        )

    def _plans(self, question: Question, request: Request) -> list[QuestionPlan]:
        plans = QuestionPlanner(self._knowledge, request, question, self._context.options).plans()
        if not request.sink:
            return plans
        context = self._context._replace(request=request)
        return [plan for plan in plans if BoundQuestion(plan, context).sink_inputs()]
