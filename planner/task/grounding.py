"""From reachable steps to a task: only the steps that could matter, over numbered facts.

A fact is something that a tuple can have: a field that meets some input, a key, or a start that the
request asks for. A further kind of constraint is a further kind of fact, and needs nothing of the search.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import product
from math import prod
from typing import NamedTuple

from flowkb.kb.catalogue.model import PE, Catalogue, Parameter
from flowkb.kb.catalogue.types import Binding, Type, variables_in
from flowkb.kb.errors import InputError
from flowkb.kb.vocabulary import JOIN
from flowkb.planner.clock import tick
from flowkb.planner.request import HAVE, Request, Use
from flowkb.planner.search.task import Action, Task
from flowkb.planner.task.reachable import Reachable, Step, does
from flowkb.reasoner.subsumption import Subsumption

#: The most ways to take one step: by its choices of outputs, or of distinct fields for its inputs.
MOST_WAYS = 100_000
#: The same for all steps together, less the one way that each has. A time limit would not bound their memory.
MOST_WAYS_IN_ALL = 1_000_000


class Grounded(NamedTuple):
    task: Task
    #: What each action is, and each ending; an ending with no sink is None.
    uses: list[Use]
    endings: list[Use | None]
    #: The fact of each goal.
    goal_facts: list[int]
    #: The actions that stand for a source and the join to it.
    look_ups: set[int]


def ground(catalogue: Catalogue, subsumption: Subsumption, request: Request, reachable: Reachable) -> Grounded:
    return _Grounder(catalogue, subsumption, request, reachable).grounded()


class _Grounder:
    """It works backwards from the goal: a fact makes its providers relevant, and they their needs."""

    def __init__(self, catalogue: Catalogue, subsumption: Subsumption, request: Request, reachable: Reachable) -> None:
        self._catalogue = catalogue
        self._subsumption = subsumption
        self._request = request
        self._reachable = reachable
        self._steps = reachable.steps
        self._facts: dict[Hashable, int] = {"rows": 0}
        self._facts_of_field: dict[Type, list[int]] = defaultdict(list)
        #: Facts that only one output of one step gives: by step, the output's place and its type.
        self._facts_of_output: dict[tuple[int, int, Type], list[int]] = defaultdict(list)
        self._needs: dict[int, list[tuple[int, ...]]] = {}
        #: For each source that can be looked up, the facts that each of its keys needs.
        self._ways_in: dict[int, list[tuple[int, ...]]] = {}
        self._pending: list[int] = []
        self._further_ways = 0

    def grounded(self) -> Grounded:
        request = self._request
        started = {iri: self._fact(iri) for iri in (request.source, HAVE if request.have else None) if iri}
        goal = [self._need(parameter, {}) for parameter in request.goal]
        passed = [self._provided(("passed", each), self._reachable.fields_meeting(each, {})) for each in request.passed]
        endings = list(self._endings((*goal, *passed, *map(self._one_of, request.outputs), *started.values())))
        if started:
            self._pending += (number for number, step in enumerate(self._steps) if step.pe.iri in started)
        self._follow()
        keys = [] if request.looks_up else self._keys()
        look_ups: set[int] = set()
        actions: list[Action] = []
        uses: list[Use] = []
        costs: list[int] = []
        ported: dict[str, int] = {}
        for number in sorted(self._needs):
            pe, binding, port, _ = step = self._steps[number]
            exit_ = (ported.setdefault(pe.iri, len(ported)), pe.ports.index(port)) if len(pe.ports) > 1 else None
            own = [started[pe.iri]] if pe.iri in started else []
            marks, clears = self._marks(pe) if request.via else 0, pe.clears and bool(pe.inputs)
            for ways in filter(None, (self._needs[number], self._ways_in.get(number))):
                for (outputs, gives), needs in product(self._outputs(number, step), ways):
                    tick()
                    look_ups.update([len(actions)] * (bool(needs) and not pe.inputs))
                    actions.append(Action(len(costs), needs, (*own, *gives), marks, clears, pe.holistic, exit_))
                    uses.append(Use(pe, binding, port, outputs))
                costs.append(pe.cost + (not pe.inputs))
        task = Task(
            tuple(actions),
            tuple(costs),
            tuple(action for action, _ in endings),
            tuple(keys),
            tuple(started.values()),
            len(request.via),
            tuple(passed),
        )
        return Grounded(task, uses, [use for _, use in endings], goal, look_ups)

    def _endings(self, needs: tuple[int, ...]) -> Iterator[tuple[Action, Use | None]]:
        if self._request.sink is None:
            yield Action(-1, needs, ()), None
            return
        sink = self._catalogue.pes[self._request.sink]
        for binding in self._reachable.bindings(sink) if self._reachable.allows(sink) else ():
            for inputs in self._inputs(sink, binding):
                tick()
                yield Action(-1, (*needs, *inputs), (), self._marks(sink)), Use(sink, binding)

    def _fact(self, key: Hashable) -> int:
        return self._facts.setdefault(key, len(self._facts))

    def _provided(self, key: Hashable, fields: Iterable[Type]) -> int:
        """The fact that each of these fields gives."""
        if key not in self._facts:
            tick()
            fact = self._fact(key)
            for field in fields:
                self._facts_of_field[field].append(fact)
                self._pending += self._reachable.producers[field] if len(self._facts_of_field[field]) == 1 else ()
        return self._facts[key]

    def _need(self, parameter: Parameter, binding: Binding) -> int:
        key: Hashable = parameter.alternatives
        if binding:
            used = [variable.name for each in parameter.alternatives for variable in variables_in(each)]
            key = (key, *(binding.get(name) for name in used)) if used else key
        return self._facts.get(key) or self._provided(key, self._reachable.fields_meeting(parameter, binding))

    def _follow(self) -> None:
        while self._pending:
            tick()
            number = self._pending.pop()
            if number not in self._needs:
                self._needs[number] = self._inputs(self._steps[number].pe, self._steps[number].binding)
                if self._request.looks_up and JOIN not in self._request.avoid:
                    self._ways_in[number] = self._look_ups(self._steps[number])

    def _one_of(self, outputs: frozenset[tuple[str, str]]) -> int:
        """The fact that each of these outputs gives, by PE and label."""
        for number, step in enumerate(self._steps):
            for place, parameter in enumerate(step.port.parameters):
                for field in step.choices[place] if (step.pe.iri, parameter.label) in outputs else ():
                    self._facts_of_output[number, place, field].append(self._fact(outputs))
                    self._pending.append(number)
        return self._fact(outputs)

    def _look_ups(self, step: Step) -> list[tuple[int, ...]]:
        """A source is a step on any tuple that has one of its keys. With no key, any identifier is taken for one."""
        if step.pe.inputs or step.pe.iri == HAVE:
            return []
        types = {each.label: choices[0] for each, choices in zip(step.port.parameters, step.choices, strict=True)}
        keys = ([types[label] for label in key] for key in step.port.keys or [(label,) for label in types])
        joined = (key for key in keys if any(map(self._subsumption.identifiers, key)))
        return list(
            dict.fromkeys(tuple(self._provided(("equal", each), self._equals(each)) for each in key) for key in joined)
        )

    def _equals(self, key: Type) -> Iterator[Type]:
        names = sorted(self._subsumption.ancestry(key).names)
        above = [
            key,
            *self._subsumption.identifiers(key),
            *((name,) for name in names if name in self._catalogue.joinable),
        ]
        below = self._reachable.fields_meeting(Parameter("", tuple(dict.fromkeys(above))), {})
        fields = dict.fromkeys([*below, *((name,) for name in names if (name,) in self._reachable.producers)])
        yield from (each for each in fields if self._subsumption.can_be_equal(each, key))

    def _inputs(self, pe: PE, binding: Binding) -> list[tuple[int, ...]]:
        """The facts that the PE needs: one list, or with distinct inputs, one for each set of outputs that would do."""
        if not pe.distinct_inputs or len(pe.inputs) < 2:
            return [tuple([self._need(parameter, binding) for parameter in pe.inputs])]
        options = [self._outputs_meeting(parameter, binding) for parameter in pe.inputs]
        self._limit(pe, map(len, options))
        ways = (way for way in product(*(each.items() for each in options)) if len(dict(way)) == len(way))
        return list(dict.fromkeys(tuple(sorted(fact for _, fact in way)) for way in ways))

    def _outputs_meeting(self, parameter: Parameter, binding: Binding) -> dict[tuple[int, int], int]:
        fields = set(self._reachable.fields_meeting(parameter, binding))
        found = {}
        for number in sorted({number for field in fields for number in self._reachable.producers[field]}):
            self._pending.append(number)
            for place, choices in enumerate(self._steps[number].choices):
                if meeting := tuple(field for field in choices if field in fields):
                    if (key := ("output", number, place, meeting)) not in self._facts:
                        for field in meeting:
                            self._facts_of_output[number, place, field].append(self._fact(key))
                    found[number, place] = self._facts[key]
        return found

    def _keys(self) -> list[tuple[int, int]]:
        """The pairs of facts that allow a join, among the keys that a relevant branch could come by."""
        exact: dict[Type, list[Type]] = defaultdict(list)
        if JOIN not in self._request.avoid:
            for field in self._reachable.identifiers():
                for identifier in self._subsumption.identifiers(field):
                    exact[identifier].append(field)
        generic = [identifier for identifier in exact if not isinstance(identifier[0], str)]
        under: dict[Type, dict[Type, None]] = defaultdict(dict)
        for identifier, fields in exact.items():
            tick()
            names = sorted(self._subsumption.ancestry(identifier).names)
            above = [(name,) for name in names if (name,) in exact or name in self._catalogue.joinable]
            for upper in (
                *above,
                *(each for each in generic if self._subsumption.is_subtype(identifier, each)),
            ):
                under[upper].update(dict.fromkeys(fields))
        pairs = []
        for upper, lower in under.items():
            below = self._provided(("under", upper), lower)
            open_to_all = upper[0] in self._catalogue.joinable or len(lower) == len(exact[upper])
            pairs.append((below if open_to_all else self._provided(("exactly", upper), exact[upper]), below))
        self._follow()
        return pairs

    def _marks(self, pe: PE) -> int:
        return sum(1 << mark for mark, name in enumerate(self._request.via) if does(self._catalogue, pe, name))

    def _outputs(self, number: int, step: Step) -> Iterator[tuple[tuple[Type, ...], tuple[int, ...]]]:
        """Each choice of outputs that no other betters, with the facts that it gives."""
        if not self._facts_of_output and max(map(len, step.choices)) == 1:
            outputs = tuple([choices[0] for choices in step.choices])
            yield outputs, tuple(sorted({fact for field in outputs for fact in self._facts_of_field.get(field, ())}))
            return
        options = []
        for place, choices in enumerate(step.choices):
            facts = {
                field: {
                    *self._facts_of_field.get(field, ()),
                    *self._facts_of_output.get((number, place, field), ()),
                }
                for field in choices
            }
            best: list[Type] = []
            for field in sorted(facts, key=lambda field: -len(facts[field])):
                tick()
                if not any(facts[field] <= facts[other] for other in best):
                    best.append(field)
            options.append([(field, facts[field]) for field in best])
        self._limit(step.pe, map(len, options))
        for way in product(*options):
            tick()
            yield (
                tuple(field for field, _ in way),
                tuple(sorted({fact for _, facts in way for fact in facts})),
            )

    def _limit(self, pe: PE, counts: Iterable[int]) -> None:
        ways = prod(counts)
        self._further_ways += max(ways - 1, 0)
        if ways > MOST_WAYS:
            cause = f"{pe.iri} can be used in over {MOST_WAYS:,} ways."
        elif self._further_ways > MOST_WAYS_IN_ALL:
            cause = f"With {pe.iri}, the PEs can be used in over {MOST_WAYS_IN_ALL:,} ways."
        else:
            return
        raise InputError(f"{cause} Narrow its types, or leave it out with --avoid.")
