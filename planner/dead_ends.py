"""Why there is no plan, and the nearest misses."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Literal

from flowkb.kb.catalogue.model import PE, Catalogue, Parameter
from flowkb.kb.catalogue.names import Names
from flowkb.kb.catalogue.types import depth, substitute
from flowkb.kb.errors import listing
from flowkb.kb.vocabulary import JOIN as JOIN_IRI
from flowkb.planner.clock import tick
from flowkb.planner.request import HAVE, Request
from flowkb.planner.search.enumeration import has_plan
from flowkb.planner.search.reach import Reach, State
from flowkb.planner.search.task import JOIN
from flowkb.planner.search.tuples import Tuples
from flowkb.planner.task.grounding import Grounded, ground
from flowkb.planner.task.reachable import Reachable, does
from flowkb.reasoner.potential import could_give
from flowkb.reasoner.subsumption import Subsumption

_MOST_MISSES = 6


@dataclass(frozen=True)
class Reason:
    """One reason that there is no plan. `details` are its nearest misses."""

    kind: Literal["unreachable", "join", "constraint", "conflict", "grain"]
    message: str
    details: tuple[str, ...] = ()


class DeadEnd:
    """A request that has no plan."""

    def __init__(
        self,
        catalogue: Catalogue,
        subsumption: Subsumption,
        names: Names,
        request: Request,
    ) -> None:
        self._catalogue = catalogue
        self._subsumption = subsumption
        self._names = names
        self._request = request
        self._reachable = Reachable(catalogue, subsumption, request)

    def reasons(self) -> Iterator[Reason]:
        request = self._request
        sink = self._catalogue.pes[request.sink] if request.sink else None
        wanted = [(f"The goal {self._title(each)}", each) for each in request.goal]
        wanted += [(f"{self._title(each)}, which the sink needs,", each) for each in (sink.inputs if sink else ())]
        missing = [(subject, parameter) for subject, parameter in wanted if not self._is_met(parameter)]
        yield from (self._unreachable(subject, parameter) for subject, parameter in missing)
        if not missing:
            yield self._ruled_out() or self._apart(ground(self._catalogue, self._subsumption, request, self._reachable))
        for flag, looser in self._loosened():
            if self._has_plan(looser):
                yield Reason("constraint", f"Without {flag} there is a plan.")

    def _has_plan(self, request: Request) -> bool:
        reachable = Reachable(self._catalogue, self._subsumption, request)
        return has_plan(ground(self._catalogue, self._subsumption, request, reachable).task)

    def forbidden(self) -> Reason | None:
        """A step that one flag asks for and another rules out."""
        request, short, pes = self._request, self._names.short, self._catalogue.pes
        for flag, iri in (("--source", request.source), ("--sink", request.sink), *(("--via", n) for n in request.via)):
            for name in (name for name in request.avoid if iri in pes and does(self._catalogue, pes[iri], name)):
                return Reason("constraint", f"{flag} {short(iri or '')} asks for what --avoid {short(name)} rules out.")
            if iri in pes and (cause := self._reachable.obstacle(pes[iri])):
                return Reason("constraint", f"{request.engine} cannot run {flag} {short(iri or '')}: {cause}.")
        return None

    def _ruled_out(self) -> Reason | None:
        """A flag that stands in the way, though each goal can be reached."""
        request, short, pes = self._request, self._names.short, self._catalogue.pes
        if reason := self.forbidden():
            return reason
        if JOIN_IRI in request.avoid and self._has_plan(request._replace(avoid=tuple({*request.avoid} - {JOIN_IRI}))):
            return Reason("constraint", "The goal needs a join, and --avoid join rules that out.")
        for name in request.via:
            doers = [pe for pe in pes.values() if does(self._catalogue, pe, name)]
            if not any(self._reachable.allows(pe) and self._reachable.bindings(pe) for pe in doers):
                misses = self._misses([(pe, pe.inputs) for pe in doers], self._reachable, "would do")
                return Reason("constraint", f"No step that --via {short(name)} asks for can be taken.", misses)
        if request.via and self._has_plan(request._replace(via=())):
            steps = listing(map(self._names.title, request.via))
            return Reason("constraint", f"No way to the goal uses what {steps} give{'s' * (len(request.via) == 1)}.")
        return None

    def _from_elsewhere(self, branches: Iterable[str]) -> Reason:
        """Other sources reach the goal, but the start that was asked for does not."""
        request = self._request
        alone = Reachable(self._catalogue, self._subsumption, request, alone=True)
        start = listing([*["--have"] * bool(request.have), *map(self._names.title, filter(None, [request.source]))])
        unmet = (goal for goal in request.goal if not alone.bindings(PE("", (goal,), ())))
        givers = [each for goal in unmet for each in could_give(self._catalogue, self._subsumption, goal)]
        misses = self._misses([(pe, inputs) for pe, inputs in givers if inputs], alone, "would give it")
        message = f"No branch from {start} reaches the goal, or has a join key in common with one that does."
        return Reason("join", message, (*branches, *misses))

    def _loosened(self) -> Iterator[tuple[str, Request]]:
        request, short = self._request, self._names.short
        if request.source:
            yield f"--source {short(request.source)}", request._replace(source=None)
        if request.sink:
            yield f"--sink {short(request.sink)}", request._replace(sink=None)
        if request.have:
            yield "--have", request._replace(have=())
        if request.engine:
            yield f"--engine {request.engine}", request._replace(engine=None)
        for name in request.via:
            yield f"--via {short(name)}", request._replace(via=tuple(n for n in request.via if n != name))
        for name in request.avoid:
            yield (
                f"--avoid {short(name)}",
                request._replace(avoid=tuple(n for n in request.avoid if n != name)),
            )

    def _title(self, parameter: Parameter) -> str:
        return listing((self._names.type_title(substitute(each, {})) for each in parameter.alternatives), "or", 3)

    def _is_met(self, parameter: Parameter) -> bool:
        return bool(self._reachable.bindings(PE("", (parameter,), ())))

    def _unreachable(self, subject: str, wanted: Parameter) -> Reason:
        tick()
        misses = self._misses(could_give(self._catalogue, self._subsumption, wanted), self._reachable, "would give it")
        return Reason("unreachable", f"{subject} is out of reach{'.' if misses else ': no PE gives it.'}", misses)

    def _misses(
        self, pes: Iterable[tuple[PE, tuple[Parameter, ...]]], reachable: Reachable, would: str
    ) -> tuple[str, ...]:
        misses = sorted((self._miss(pe, inputs, reachable, would) for pe, inputs in pes), key=lambda miss: miss[0])
        more = [f"and {len(misses) - _MOST_MISSES} more"] if len(misses) > _MOST_MISSES else []
        return (*(text for _, text in misses[:_MOST_MISSES]), *more)

    def _miss(self, pe: PE, inputs: tuple[Parameter, ...], reachable: Reachable, would: str) -> tuple[int, str]:
        """How far the PE is from being usable, and why."""
        tick()
        lead = f"{self._names.title(pe.iri)} {would}, but"
        if pe.deprecated:
            return 0, f"{lead} it is deprecated."
        if avoided := [name for name in self._request.avoid if does(self._catalogue, pe, name)]:
            return 0, f"{lead} --avoid {self._names.short(avoided[0])} rules it out."
        if cause := reachable.obstacle(pe):
            return 0, f"{lead} {self._request.engine} cannot run it: {cause}."
        unmet = [each for each in inputs if not reachable.bindings(PE("", (each,), ()))]
        if any(min(map(depth, each.alternatives)) > reachable.deepest for each in unmet):
            return 1, f"{lead} it needs generic types nested more than {reachable.deepest} deep, which is the limit."
        lacking = [f"{each.label} ({self._title(each)})" for each in unmet]
        if not lacking:
            return 1, f"{lead} no binding of its variables fits all its inputs."
        return len(lacking), f"{lead} lacks its input{'s' * (len(lacking) > 1)} {listing(lacking)}."

    def _apart(self, grounded: Grounded) -> Reason:
        """Every goal can be reached, but not in one tuple."""
        request, tuples = self._request, Tuples(grounded.task)
        reach = Reach(tuples, {}, set())
        reach.add(range(len(grounded.task.actions)), stop=False)
        labels = {fact: self._title(goal) for fact, goal in zip(grounded.goal_facts, request.goal, strict=True)}
        asked = tuples.mask([*labels, *grounded.task.lasting])
        for state in (state for state in reach.states if tuples.ending(state.facts) is not None):
            clashing = tuples.port_clashes(state.route())
            ported = zip(grounded.task.actions, grounded.uses, strict=True)
            pes = {
                self._names.title(use.pe.iri) for action, use in ported if action.port and action.port[0] in clashing
            }
            named = listing(sorted(pes), "or") or "one PE"
            return Reason("conflict", f"Every way to the goal takes two output ports of {named} in one branch.")
        goals, started = tuples.mask(labels), tuples.mask(grounded.task.lasting)
        reached = [state for state in reach.states if state.facts & goals == goals]
        if reached and not any(state.facts & asked == asked for state in reached):
            own = [state for state in reach.states if state.facts & started]
            branches = (
                self._part(s, grounded, [t for f, t in labels.items() if s.facts & tuples.mask([f])])
                for s in (*own, reached[0])
            )
            return self._from_elsewhere(dict.fromkeys(branches))
        parts = [state for state in reach.states if state.facts & asked]
        parts.sort(key=lambda state: [not state.facts & tuples.mask([fact]) for fact in labels])
        details = [
            self._part(state, grounded, [t for f, t in labels.items() if state.facts & tuples.mask([f])])
            for state in parts
        ]
        for fact, label in labels.items():
            if not any(state.facts & tuples.mask([fact]) for state in parts):
                details += self._blocked(fact, label, grounded, tuples, reach.states)
        sink = self._catalogue.pes[request.sink] if request.sink else None
        if sink and any(state.facts & asked == asked for state in parts):
            needs = listing(f"{each.label} ({self._title(each)})" for each in sink.inputs)
            return Reason("join", f"No branch that has the goal can get {needs} for the sink.", tuple(details))
        if len(details) == 1:
            return Reason("conflict", "No branch has all that the goal needs.", tuple(details))
        return Reason(
            "join",
            "The goal needs branches that have no join key in common.",
            tuple(dict.fromkeys(details))[:_MOST_MISSES],
        )

    def _blocked(self, fact: int, label: str, grounded: Grounded, tuples: Tuples, states: list[State]) -> Iterator[str]:
        """The nearest step on the way to a fact whose inputs are each in some branch, but not all in one."""
        anywhere = reduce(or_, (state.facts for state in states), 0)
        pending = [fact]
        for wanted in pending:
            tick()
            for action, use in zip(grounded.task.actions, grounded.uses, strict=True):
                if wanted in action.gives:
                    lacking = [need for need in action.needs if not anywhere & tuples.mask([need])]
                    pending += (need for need in lacking if need not in pending)
                    if not lacking:
                        inputs = [self._title(parameter) for parameter in use.pe.inputs]
                        step = self._names.title(use.pe.iri)
                        yield f"{label} needs {step}, which takes {listing(inputs)} in one tuple."
                        for state in states:
                            has = [
                                t
                                for t, need in zip(inputs, action.needs, strict=True)
                                if state.facts & tuples.mask([need])
                            ]
                            yield from [self._part(state, grounded, has)] if has else ()
                        return
        distinct = {self._names.title(step.pe.iri) for step in self._reachable.steps if step.pe.distinct_inputs}
        yield f"{label} needs {listing(sorted(distinct), 'or')}, which takes a different output for each input."

    def _part(self, state: State, grounded: Grounded, goals: list[str]) -> str:
        tick()
        uses = [grounded.uses[move.action] for move in state.route() if move != JOIN]
        cleared = [use for use in uses[-1:] if use.pe.clears]
        starts = cleared or [use for use in uses if not use.pe.inputs]
        names = dict.fromkeys("--have" if use.pe.iri == HAVE else self._names.title(use.pe.iri) for use in starts)
        keys = dict.fromkeys(
            self._names.type_title(key)
            for use in cleared or uses
            for t in use.outputs
            for key in self._subsumption.identifiers(t)
        )
        joined = f"can be joined on {listing(sorted(keys), 'or')}" if keys else "has no identifier to be joined on"
        return f"The branch from {listing(sorted(names), most=4)} gives {listing(goals) or 'no goal'}, and {joined}."
