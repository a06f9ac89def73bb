"""The plans for a question: the cheapest of each meaning, and then the rest, by cost."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from flowkb.kb.catalogue.model import Catalogue, Parameter
from flowkb.kb.dictionary.lookup import dictionary_of
from flowkb.kb.errors import listing
from flowkb.kb.vocabulary import JOIN
from flowkb.planner.answers.outline import Outline
from flowkb.planner.assembly.settings import StageOption
from flowkb.planner.checker.plan_check import check_plan
from flowkb.planner.clock import tick
from flowkb.planner.found_plan import count_steps
from flowkb.planner.knowledge import Knowledge
from flowkb.planner.plan_tree import GoalNode, nodes_of, own_cost
from flowkb.planner.questions.clearing import with_group_key
from flowkb.planner.questions.model import Question
from flowkb.planner.questions.solution import Solution
from flowkb.planner.questions.solver import Solver
from flowkb.planner.questions.wording import Wording
from flowkb.planner.reason import Reason
from flowkb.planner.request import HAVE, Request, Use
from flowkb.planner.task.reachable import does
from flowkb.planner.ways.derivations import Deriver
from flowkb.planner.ways.model import StepMaker
from flowkb.planner.ways.tables import Tables
from flowkb.planner.ways.way_search import WaySearch

if TYPE_CHECKING:
    from flowkb.planner.dead_ends.diagnosis import DeadEnd


@dataclass(frozen=True)
class QuestionPlan:
    solution: Solution
    sink: Use | None
    search: WaySearch
    cost: int
    id: str
    meaning: str

    def outline(self, options: Mapping[StageOption, str]) -> Outline:
        """Its stages, with the kinds of join that these options set."""
        outline = Outline(self.solution, self.sink, self.search.maker)
        outline.apply(options)
        return outline


class QuestionPlanner:
    """`options` are the user's --set, which a clearing PE's expressions may need."""

    def __init__(self, knowledge: Knowledge, request: Request, question: Question, options: Mapping[str, str]) -> None:
        self._knowledge = knowledge
        self._request = request
        self._question = question
        self._options = options
        self._sink = Use(knowledge.catalogue.pes[request.sink], {}) if request.sink else None
        self._wording = Wording(knowledge.subsumption)
        self._reasons: list[Reason] = []
        #: False if there were too many solutions to list them all.
        self.is_complete = True

    def plans(self) -> list[QuestionPlan]:
        """The plans, of which the caller checks those that it shows. It raises OutOfTimeError when time is up."""
        knowledge = self._knowledge
        if self._sink and (contradiction := self._dead_end(self._request).contradiction()):
            self._reasons = [contradiction]
            return []
        maker = StepMaker()
        deriver = Deriver(knowledge, self._as_plain_goal(), maker)
        sources = Tables(knowledge, deriver)
        if not all(deriver.reaches(wanted) or sources.giving(wanted) for wanted in self._wanted()):
            self._reasons = list(self._dead_end(self._as_plain_goal()).reasons())
            return []

        plans = self._plans_over(sources, deriver, maker)
        # What a clearing PE gives is another table. It is tried only now, since its groups are stored elsewhere too.
        if not plans and (clearing := deriver.clearing_pes_for(self._wanted())):
            dictionary = dictionary_of(knowledge.catalogue.dictionary)
            cleared = [with_group_key(dictionary, table) for table in clearing]
            plans = self._plans_over(Tables(knowledge, deriver, cleared), deriver, maker)
        return _in_listing_order(_with_distinct_ids(plans))

    def reasons(self) -> list[Reason]:
        """Why there is no plan, once `plans` has given none. One that asks what is meant comes first."""
        ordered = sorted(dict.fromkeys(self._reasons), key=lambda reason: reason.kind not in ("unclear", "grain"))
        if ordered and ordered[0].kind == "unreachable":
            return ordered
        return ordered[:1]

    def _dead_end(self, request: Request) -> "DeadEnd":
        # It imports the solver, which most questions do without.
        from flowkb.planner.dead_ends.diagnosis import DeadEnd

        return DeadEnd(self._knowledge, request)

    def _wanted(self) -> list[Parameter]:
        return [subject.parameter for subject in self._question.subjects.values()]

    def _as_plain_goal(self) -> Request:
        return self._request._replace(goal=tuple(self._wanted()))

    def _plans_over(self, tables: Tables, deriver: Deriver, maker: StepMaker) -> list[QuestionPlan]:
        search = WaySearch(self._knowledge, self._request, tables, deriver, maker)
        solver = Solver(self._knowledge, self._request, search, self._options)
        solutions = solver.solutions(self._question)
        self.is_complete = solver.is_complete
        self._reasons = solver.reasons + self._reasons
        plans = []
        for solution in solutions:
            tick()
            outline = Outline(solution, self._sink, maker)
            if fault := self._broken_constraint(outline):
                self._reasons.insert(0, fault)
                continue
            nodes = [stage.node for stage in outline.stages]
            steps = sorted(count_steps(nodes).elements())
            meaning = self._wording.sentence(solution)
            plans.append(QuestionPlan(solution, self._sink, search, sum(map(own_cost, nodes)), _id_of(steps), meaning))
        return plans

    def _broken_constraint(self, outline: Outline) -> Reason | None:
        request = self._request
        catalogue = self._knowledge.catalogue
        short = self._knowledge.names.short
        pes = [stage.pe for stage in outline.stages if stage.pe]
        if JOIN in request.avoid and any(stage.is_join for stage in outline.stages):
            return Reason("constraint", "The question needs a join, which --avoid rules out.")
        if request.have and not any(stage.is_have for stage in outline.stages):
            return Reason("constraint", "No way that the question needs starts from the fields of --have.")
        if request.source and all(pe.iri != request.source for pe in pes):
            return Reason("constraint", f"No way that the question needs passes through {short(request.source)}.")
        unmet = [name for name in request.via if not any(does(catalogue, pe, name) for pe in pes)]
        if unmet:
            details = ("The question would work without that --via.",)
            return Reason(
                "constraint", f"No way that the question needs passes through {listing(map(short, unmet))}.", details
            )
        return None


def check_outline(catalogue: Catalogue, request: Request, outline: Outline) -> None:
    """Have the checker replay each part by itself. It knows nothing of keys, and sees that the types fit."""
    for part, stages in outline.parts.items():
        if part.cleared:
            continue
        subjects = stages.question.subjects
        goal = tuple(Parameter(f"goal_{place}", (subjects[label].type,)) for place, label in enumerate(part.values))
        tree = GoalNode(stages.last.node, goal)
        has_given_fields = any(step.producer.iri == HAVE for step in part.steps)
        of_part = Request(goal, request.have if has_given_fields else (), avoid=request.avoid)
        check_plan(catalogue, of_part, tree, sum(map(own_cost, nodes_of(tree))))


def _id_of(texts: Iterable[str]) -> str:
    return "p" + hashlib.sha256("\n".join(texts).encode()).hexdigest()[:7]


def _with_distinct_ids(plans: list[QuestionPlan]) -> list[QuestionPlan]:
    """An id is that of the steps, as for a plain goal, and of the meaning too if several have the same steps."""
    different = list({(plan.id, plan.meaning): plan for plan in reversed(plans)}.values())[::-1]
    counts = Counter(plan.id for plan in different)
    return [replace(plan, id=_id_of([plan.id, plan.meaning])) if counts[plan.id] > 1 else plan for plan in different]


def _in_listing_order(plans: list[QuestionPlan]) -> list[QuestionPlan]:
    cheapest: dict[str, QuestionPlan] = {}
    dearer = []
    for plan in sorted(plans, key=lambda plan: plan.cost):
        if cheapest.setdefault(plan.meaning, plan) is not plan:
            dearer.append(plan)
    return [*cheapest.values(), *dearer]
