"""The plans for one part of a question: the totals of one grain, or all of a question that has none.

A part is a plan for the types with no role and for the field of each role, followed by a plan from each such field
to the types in its role. Their costs add up, so the cheapest combinations are the cheapest plans.
"""

import heapq
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby

from flowkb.kb.catalogue.model import Catalogue, Parameter
from flowkb.kb.catalogue.names import Names
from flowkb.kb.errors import InputError, listing
from flowkb.kb.expressions.model import Call
from flowkb.planner.assembly.draft import Draft
from flowkb.planner.assembly.draft import draft as drafted
from flowkb.planner.assembly.grain import Grain
from flowkb.planner.assembly.outline import outline
from flowkb.planner.assembly.shaping import shaped
from flowkb.planner.clock import tick
from flowkb.planner.dead_ends import DeadEnd, Reason
from flowkb.planner.look_ups import oriented
from flowkb.planner.planning import Checked, find_plans, identified, steps_of
from flowkb.planner.questions.model import COUNT_ROWS, Question, counts_rows, labels_in
from flowkb.planner.questions.streams import Stream, combinations
from flowkb.planner.request import HAVE, Recipe, Request, Role, goal_step, role_step
from flowkb.reasoner.subsumption import Subsumption

#: After so many plans in a row that would count a row twice, no more are looked for.
MOST_REFUSED = 200

Totals = tuple[Call, ...]
Outputs = tuple[frozenset[tuple[str, str]], ...]


class Parts:
    def __init__(
        self,
        catalogue: Catalogue,
        subsumption: Subsumption,
        names: Names,
        request: Request,
        question: Question,
    ) -> None:
        self._catalogue = catalogue
        self._subsumption = subsumption
        self._names = names
        self._request = request
        self._question = question
        self.is_complete = True
        self._has_keys = any(port.keys for iri in catalogue.source_pes for port in catalogue.pes[iri].ports)
        self._has_clearing = any(pe.clears for pe in catalogue.pes.values())
        self._streams: dict[object, Stream] = {}
        self._drafts: deque[tuple[Recipe, Totals, Draft]] = deque(maxlen=16)
        #: What would explain each stream's having no plan.
        self.explanations: dict[Stream, Callable[[], Iterable[Reason]]] = {}

    def plans(self, totals: Totals, outputs: Outputs = (), anywhere: bool = False) -> Stream:
        """They have one of each set of `outputs`. With `anywhere`, they need not start from --source."""
        totals = tuple(each for each in totals if each != COUNT_ROWS)
        if (key := (totals, outputs, anywhere)) not in self._streams:
            reasons: list[Callable[[], Iterable[Reason]]] = []
            request = self._request._replace(outputs=outputs, source=None if anywhere else self._request.source)
            plans = self._part_plans(totals, request, reasons)
            is_loose = totals and not any(map(counts_rows, totals))
            self._streams[key] = Stream(self._sparing(plans, totals) if is_loose else plans)
            self.explanations[self._streams[key]] = lambda: reasons[0]()
        return self._streams[key]

    def _part_plans(
        self, totals: Totals, request: Request, reasons: list[Callable[[], Iterable[Reason]]]
    ) -> Iterator[Checked]:
        question, carried = self._question, self._question.carried(totals)
        # In the goal's order, since that says which side of a join is the left.
        ordered = [label for label in labels_in(*(each.term for each in question.outputs)) if label in carried]
        subjects = [
            question.subjects[each] for each in dict.fromkeys([*ordered, *carried, *labels_in(*question.conditions)])
        ]
        roles = list(dict.fromkeys(each.role for each in subjects if each.role))
        goal = (
            Parameter(each.role.name, (each.role.type,)) if each.role else each.parameter
            for each in subjects
            if each.role or each.label in carried
        )
        main = request._replace(
            goal=tuple(dict.fromkeys(goal)),
            passed=tuple(each.parameter for each in subjects if not each.role and each.label not in carried),
            outputs=(*request.outputs, *(role.outputs for role in roles if role.outputs)),
        )
        if not (main.goal or main.passed or main.source or main.have):
            raise InputError("The goal names no type, so it does not say which rows to count. Give --source.")
        requests = [main]
        for role in roles:
            wanted = tuple(each.parameter for each in subjects if each.role == role)
            requests.append(
                Request(wanted, (Parameter(role.name, (role.type,)),), avoid=main.avoid, engine=main.engine)
            )
        requests = self._with_vias(requests)
        ending = goal_step(tuple(each.parameter for each in subjects))._replace(
            passed=frozenset(each.label for each in main.passed)
        )
        from_roles = [
            Stream(self._distinct(self._sound(self._found(each), partial(self._role_fault, role, totals), reasons)))
            for role, each in zip(roles, requests[1:], strict=True)
        ]

        def whole(plans: list[Checked]) -> Checked:
            recipe = plans[0].recipe
            for role, plan in zip(roles, plans[1:], strict=True):
                recipe = _spliced(recipe, role, plan.recipe)
            return identified((*recipe, ending), sum(each.cost for each in plans), all(each.proven for each in plans))

        def fault(plan: Checked) -> Reason | None:
            plan_draft = self.draft(plan.recipe, totals)
            try:
                shaped(plan_draft)
            except InputError as error:
                return Reason("constraint", error.message)
            return plan_draft.verdict.fault

        firsts = [plan for stream in from_roles if (plan := stream.at(0))]
        if len(firsts) == len(roles):
            mains = Stream(
                self._distinct(
                    self._sound(self._found(requests[0]), lambda plan: fault(whole([plan, *firsts])), reasons)
                )
            )
            yield from self._sound(map(whole, combinations([mains, *from_roles])), fault, reasons)
        unmet = next(
            (each for each, stream in zip(requests[1:], from_roles, strict=True) if not stream.at(0)), requests[0]
        )
        reasons.append(lambda: self._unmet(unmet, unmet is not requests[0]))

    def _sparing(self, plans: Iterator[Checked], totals: Totals) -> Iterator[Checked]:
        """A maximum comes to no harm from repeated rows, but a plan that pairs many with many loses a tie."""
        for _, group in groupby(plans, key=lambda each: each.cost):
            tied = list(group)
            yield from [each for each in tied if not self.draft(each.recipe, totals).verdict.many_with_many] or tied

    def _found(self, request: Request) -> Iterator[Checked]:
        """The search gives one arrangement of a set of steps, and no set that holds another. Keys may rule out
        just that one, so it is asked too for the plans in which every join looks a row up by its key."""
        ways = [request._replace(looks_up=True), request] if self._has_keys else [request]
        if request.passed and any(len(labels_in(each)) > 1 for each in self._question.conditions):
            # The fields of one condition must meet, which they are sure to do only in the last tuple.
            ways += [request._replace(goal=(*request.goal, *request.passed), passed=())] * self._has_clearing
        searches = (find_plans(self._catalogue, self._subsumption, each) for each in ways)
        for plan in heapq.merge(*searches, key=lambda each: each.cost):
            yield plan._replace(recipe=oriented(plan.recipe, request, self._subsumption))

    def _with_vias(self, requests: list[Request]) -> list[Request]:
        """With roles, each --via goes to the requests to which it adds least."""
        if len(requests) == 1:
            return requests

        def cost(request: Request) -> float:
            return next((each.cost for each in self._found(request)), 1e18)

        names, requests = requests[0].via, [each._replace(via=()) for each in requests]
        for name in names:
            extras = [cost(each._replace(via=(*each.via, name))) - cost(each) for each in requests]
            requests = [
                each._replace(via=(*each.via, name)) if extra == min(extras) else each
                for each, extra in zip(requests, extras, strict=True)
            ]
        return requests

    def _sound(
        self,
        plans: Iterator[Checked],
        fault_of: Callable[[Checked], Reason | None],
        reasons: list[Callable[[], Iterable[Reason]]],
    ) -> Iterator[Checked]:
        """The plans with no fault. If there are none, the fault of the cheapest is the reason."""
        faults: list[Reason] = []
        has_one = False
        for plan in plans:
            tick()
            if fault := fault_of(plan):
                faults.append(fault)
            else:
                faults, has_one = [], True
                yield plan
            if len(faults) == MOST_REFUSED:
                self.is_complete = False
                break
        if faults and not has_one:
            reasons.append(lambda: faults[:1])

    def _distinct(self, plans: Iterator[Checked]) -> Iterator[Checked]:
        given: list[Counter[str]] = []
        for plan in plans:
            steps = steps_of(plan.recipe)
            if not any(earlier <= steps for earlier in given):
                given.append(steps)
                yield plan

    def _role_fault(self, role: Role, totals: Totals, plan: Checked) -> Reason | None:
        subjects = self._question.subjects
        is_counted = any(
            counts_rows(each) and all(subjects[label].role != role for label in labels_in(each)) for each in totals
        )
        stages = outline(plan.recipe, Request(()), self._subsumption)
        grain = Grain(stages[-1], self._subsumption)
        starts = [each for each in stages if each.use.pe.iri == HAVE]
        name = starts[0].adds[0].label
        if len(starts) > 1 or starts[0] not in grain.rows:
            return Reason("join", f"Every way from {name} loses the rows that it starts from.")
        missed = grain.spread(set(starts), {}).missed if is_counted else ()
        if missed:
            return Reason(
                "grain",
                f"The join to {missed[0].id} gives several rows for one {name}, so a total would count rows twice.",
            )
        return None

    def draft(self, recipe: Recipe, totals: Totals) -> Draft:
        """A plan is judged by itself and with its roles, and then compared with others, so the latest are kept."""
        if found := next((made for *key, made in self._drafts if key == [recipe, totals]), None):
            return found
        question = self._question._replace(parts=(totals,))
        made = drafted(recipe, self._request, self._catalogue, self._subsumption, self._names, {}, {}, question)
        self._drafts.appendleft((recipe, totals, made))
        return made

    def _unmet(self, request: Request, is_role: bool) -> Iterator[Reason]:
        plain = request._replace(goal=(*request.goal, *request.passed), passed=(), outputs=())
        if is_role:
            wanted = listing(each.label.partition("@")[0] for each in request.goal)
            found = DeadEnd(self._catalogue, self._subsumption, self._names, plain).reasons()
            details = tuple(line for each in found if each.kind == "unreachable" for line in each.details)
            yield Reason("join", f"There is no way from {request.have[0].label} to {wanted}.", details)
        elif request.outputs and any(find_plans(self._catalogue, self._subsumption, plain)):
            fields = listing(f"{self._names.short(min(each)[0])}.{min(each)[1]}" for each in request.outputs)
            yield Reason("join", f"No plan for the goal has {fields} in its last tuple.")
        else:
            yield from DeadEnd(self._catalogue, self._subsumption, self._names, plain).reasons()


def _spliced(main: Recipe, role: Role, from_field: Recipe) -> Recipe:
    """The role's plan, with the main one in place of its start."""
    uses = ((*main, role_step(role)) if use.pe.iri == HAVE else (use._replace(role=role),) for use in from_field)
    return tuple(use for each in uses for use in each)
