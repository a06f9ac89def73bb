"""The plans for a question.

A plan has a part for each grain of its totals. A part is a plan for the types with no role and for the field of
each role, followed by a plan from each such field to the types in its role. Their costs add up, so the cheapest
combinations are the cheapest plans.
"""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from flowkb.kb.catalogue.model import PE, Catalogue, Parameter
from flowkb.kb.catalogue.names import Names
from flowkb.kb.errors import InputError, listing
from flowkb.kb.expressions.model import Call
from flowkb.kb.expressions.printing import to_text
from flowkb.planner.assembly.draft import Draft, draft
from flowkb.planner.assembly.grain import Grain
from flowkb.planner.assembly.outline import Field, outline
from flowkb.planner.dead_ends import DeadEnd, Reason
from flowkb.planner.look_ups import oriented
from flowkb.planner.planning import Checked, find_plans, identified, steps_of
from flowkb.planner.questions.model import COUNT_ROWS, Question, counts_rows, labels_in
from flowkb.planner.questions.streams import Stream, combinations
from flowkb.planner.request import HAVE, Recipe, Request, Role, Use, goal_step, role_step
from flowkb.reasoner.subsumption import Subsumption

#: After so many plans in a row that would count a row twice, no more are looked for.
MOST_REFUSED = 200

Totals = tuple[Call, ...]
Outputs = tuple[frozenset[tuple[str, str]], ...]


class Answerer:
    """Once a plan has been given, `question` has the parts that all of them have."""

    def __init__(
        self,
        catalogue: Catalogue,
        subsumption: Subsumption,
        names: Names,
        request: Request,
        question: Question,
        tick: Callable[[], None],
    ) -> None:
        self._catalogue = catalogue
        self._subsumption = subsumption
        self._names = names
        self._request = request._replace(sink=None)
        self._sink = request.sink
        self._tick = tick
        self.question = question
        self.is_complete = True
        self._has_keys = any(port.keys for iri in catalogue.source_pes for port in catalogue.pes[iri].ports)
        self._streams: dict[object, Stream] = {}
        #: What would explain each stream's having no plan.
        self._explanations: dict[Stream, Callable[[], Iterable[Reason]]] = {}
        self._dead_end: Callable[[], Iterable[Reason]] = tuple

    def plans(self) -> Iterator[Checked]:
        sink = self._catalogue.pes[self._sink] if self._sink else None
        parts = self._parted()
        self.question = self.question._replace(parts=tuple(parts))
        streams = self._agreeing(parts)
        if empty := next((each for each in streams if not each.at(0)), None):
            self._dead_end = self._explanations[empty]
        elif sink and (reasons := self._against(sink)):
            self._dead_end = lambda: reasons
        else:
            ending = (Use(sink, {}),) if sink else ()
            for first, *others in combinations(streams):
                recipe = (*first.recipe, *ending, *(use for each in others for use in each.recipe))
                cost = sum(use.pe.cost for use in recipe) + len(others)
                yield identified(recipe, cost, all(each.proven for each in (first, *others)))

    def reasons(self) -> Iterable[Reason]:
        return self._dead_end()

    def _parted(self) -> list[Totals]:
        """Totals share a part only if that gives each the rows that it would have alone."""
        parts: list[Totals] = []
        (totals,) = self.question.parts
        for total in (each for each in totals if labels_in(each)):
            place = next((n for n, part in enumerate(parts) if self._have_the_same_rows(part, (total,))), len(parts))
            parts[place : place + 1] = [(*(parts[place] if place < len(parts) else ()), total)]
        unnamed = tuple(each for each in totals if not labels_in(each))
        if unnamed and len(parts) > 1:
            grains = listing((to_text(part[0]) for part in parts), "or of")
            raise InputError(f"{to_text(unnamed[0])} could take the rows of {grains}. Name a type to count.")
        return [(*(parts[0] if parts else ()), *unnamed), *parts[1:]]

    def _have_the_same_rows(self, one: Totals, other: Totals) -> bool:
        def rows(totals: Totals) -> set[frozenset[tuple[str, int]]]:
            recipes = (each.recipe for each in self._part(totals).cheapest())
            return {frozenset(steps_of(use for use in recipe if not use.pe.is_formula).items()) for recipe in recipes}

        shared = rows(one) & rows(other)
        return bool(shared and shared & rows((*one, *other)))

    def _agreeing(self, parts: list[Totals]) -> list[Stream]:
        """Two parts should mean the same by a group, and so reach a table that both look up by the same field.

        A total of lines is then by the nation of the order's customer, as the total of orders beside it is, though
        the supplier's nation is nearer. A field of a part's own rows is left as it is.
        """
        streams = [self._part(each) for each in parts]
        if self._request.source and any(each.at(0) for each in streams):
            streams = [
                each if each.at(0) else self._part(part, anywhere=True)
                for each, part in zip(streams, parts, strict=True)
            ]
        if len(parts) == 1 or not all(each.at(0) for each in streams):
            return streams
        ways = [self._look_ups(next(iter(stream)), part) for stream, part in zip(streams, parts, strict=True)]
        for place, own in enumerate(ways):
            indirect = {key: field for key, (field, is_direct) in own.items() if not is_direct}
            fields = {
                other[key][0] for other in ways for key in other if indirect.get(key, other[key][0]) != other[key][0]
            }
            if fields and (led := self._part(parts[place], tuple(frozenset([each]) for each in sorted(fields)))).at(0):
                streams[place], ways[place] = led, self._look_ups(next(iter(led)), parts[place])
        return streams

    def _look_ups(self, plan: Checked, totals: Totals) -> dict[tuple[str, str], tuple[tuple[str, str], bool]]:
        """For each key that is joined on: the field on the other side, and whether the totals' own rows have it."""
        drafted = self._draft(plan.recipe, totals)
        stages, bound = {each.id: each for each in drafted.stages}, drafted.wiring.bound

        def output(field: Field) -> tuple[str, str]:
            return stages[field.step].use.pe.iri, field.label

        found = {}
        for one, other in (
            each for stage in drafted.stages for pair in stage.key_sockets for each in (pair, pair[::-1])
        ):
            key, field = bound[one], bound[other]
            if not key.role and (key.label,) in stages[key.step].keys:
                found[output(key)] = output(field), stages[field.step] in drafted.verdict.origins[0]
        return found

    def _part(self, totals: Totals, outputs: Outputs = (), anywhere: bool = False) -> Stream:
        totals = tuple(each for each in totals if each != COUNT_ROWS)
        if (key := (totals, outputs, anywhere)) not in self._streams:
            reasons: list[Callable[[], Iterable[Reason]]] = []
            request = self._request._replace(outputs=outputs, source=None if anywhere else self._request.source)
            self._streams[key] = Stream(self._part_plans(totals, request, reasons))
            self._explanations[self._streams[key]] = lambda: reasons[0]()
        return self._streams[key]

    def _part_plans(
        self, totals: Totals, request: Request, reasons: list[Callable[[], Iterable[Reason]]]
    ) -> Iterator[Checked]:
        question, is_counted = self.question, any(map(counts_rows, totals))
        carried = question.carried(totals)
        subjects = [question.subjects[each] for each in dict.fromkeys([*carried, *labels_in(*question.conditions)])]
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
        ending = goal_step(tuple(each.parameter for each in subjects))
        from_roles = [
            Stream(
                self._distinct(self._sound(self._found(each), lambda plan: self._role_fault(plan, is_counted), reasons))
            )
            for each in requests[1:]
        ]

        def whole(plans: list[Checked]) -> Checked:
            recipe = plans[0].recipe
            for role, plan in zip(roles, plans[1:], strict=True):
                recipe = _spliced(recipe, role, plan.recipe)
            return identified((*recipe, ending), sum(each.cost for each in plans), all(each.proven for each in plans))

        def fault(plan: Checked) -> Reason | None:
            return self._draft(plan.recipe, totals).verdict.fault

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

    def _found(self, request: Request) -> Iterator[Checked]:
        """The search gives one arrangement of a set of steps, and no set that holds another. Keys may rule out
        just that one, so it is asked too for the plans in which every join looks a row up by its key."""
        ways = [request._replace(looks_up=True), request] if self._has_keys else [request]
        searches = (find_plans(self._catalogue, self._subsumption, each, self._tick) for each in ways)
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
            self._tick()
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
            if not any(earlier <= steps_of(plan.recipe) for earlier in given):
                given.append(steps_of(plan.recipe))
                yield plan

    def _role_fault(self, plan: Checked, is_counted: bool) -> Reason | None:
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

    def _draft(self, recipe: Recipe, totals: Totals) -> Draft:
        question = self.question._replace(parts=(totals,))
        return draft(recipe, self._request, self._catalogue, self._subsumption, self._names, {}, {}, question)

    def _against(self, sink: PE) -> list[Reason]:
        request = self._request._replace(sink=sink.iri)
        return list(
            filter(None, [DeadEnd(self._catalogue, self._subsumption, self._names, request, self._tick).forbidden()])
        )

    def _unmet(self, request: Request, is_role: bool) -> Iterator[Reason]:
        plain = request._replace(goal=(*request.goal, *request.passed), passed=(), outputs=())
        if is_role:
            wanted = listing(each.label.partition("@")[0] for each in request.goal)
            yield Reason("join", f"There is no way from {request.have[0].label} to {wanted}.")
        elif request.outputs and any(find_plans(self._catalogue, self._subsumption, plain, self._tick)):
            fields = listing(f"{self._names.short(min(each)[0])}.{min(each)[1]}" for each in request.outputs)
            yield Reason("join", f"No plan for the goal has {fields} in its last tuple.")
        else:
            yield from DeadEnd(self._catalogue, self._subsumption, self._names, plain, self._tick).reasons()


def _spliced(main: Recipe, role: Role, from_field: Recipe) -> Recipe:
    """The role's plan, with the main one in place of its start."""
    uses = ((*main, role_step(role)) if use.pe.iri == HAVE else (use._replace(role=role),) for use in from_field)
    return tuple(use for each in uses for use in each)
