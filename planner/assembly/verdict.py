"""Whether a plan's totals count each row once: what the keys show, what they leave open, and what a run must check."""

from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

from flowkb.kb.catalogue.model import Catalogue
from flowkb.kb.errors import listing
from flowkb.planner.assembly.grain import Bound, Grain, Spread
from flowkb.planner.assembly.outline import Field, Socket, Stage
from flowkb.planner.dead_ends import Reason
from flowkb.reasoner.subsumption import Subsumption

if TYPE_CHECKING:
    from flowkb.planner.questions.model import Question


class Verdict(NamedTuple):
    fault: Reason | None
    warnings: list[str]
    #: The keys that totals rely on, and the functions that must give one row at most for each.
    unique: dict[Stage, set[tuple[str, ...]]]
    single: set[Stage]
    #: For each part, the stages whose rows its totals are over.
    origins: list[list[Stage]]


class _Measure(NamedTuple):
    text: str
    #: The place of its part.
    part: int
    sockets: list[Socket]
    is_count: bool


class Judge:
    def __init__(
        self, stages: list[Stage], question: "Question | None", catalogue: Catalogue, subsumption: Subsumption
    ) -> None:
        self._catalogue = catalogue
        self._subsumption = subsumption
        self._goals = [stage for stage in stages if stage.is_goal]
        self._measures = list(self._read(question)) if question else []
        is_judged = self._measures or sum(bool(stage.keys) for stage in stages) > 1
        self._grains = [Grain(goal, subsumption) for goal in self._goals] if is_judged else []

    def allows(self, bound: Bound) -> bool:
        """False if every way to bind the other sockets would count a row twice."""
        return all(any(not spread.missed for _, spread in self._spreads(each, bound)) for each in self._measures)

    def is_sparing(self, bound: Bound) -> bool:
        """False if every way to bind the other sockets would pair many rows with many."""
        return not any(_pairs_many(grain, bound) for grain in self._grains)

    def verdict(self, bound: Bound, decided: Bound) -> Verdict:
        """`bound` has every socket, and `decided` those that are no open choice."""
        found = Verdict(None, [], {}, set(), [[] for _ in self._goals])
        for measure in self._measures:
            grain, ((start, spread),) = self._grains[measure.part], self._spreads(measure, bound)
            if spread.missed:
                return found._replace(fault=self._repeats(measure, start, spread, bound))
            found.origins[measure.part] += (
                each for each in grain.rows if each in start and each not in found.origins[measure.part]
            )
            for stage, key in spread.keys.items():
                found.unique.setdefault(stage, set()).add(key)
            own = {each for socket in measure.sockets for each in grain.derivation(bound[socket], bound)}
            found.single.update(
                each for each in grain.stages if each.use.pe.native_code and not each.has_own_rows and each not in own
            )
            for stage, field in spread.assumed.items():
                advice = "" if stage.keys else " Declare its fk:key."
                found.warnings.append(
                    f"{measure.text} counts rows twice if {field} repeats, and no key says it does not.{advice}"
                )
            found.warnings.extend(self._repeated_identifier(measure, grain, bound))
        counted = {each.part for each in self._measures}
        for grain in (each for part, each in enumerate(self._grains) if part not in counted):
            if _pairs_many(grain, decided):
                sides = (grain.spread({grain.rows[0]}, decided).missed[0], grain.rows[0])
                found.warnings.append(
                    f"By their keys, the joins pair many rows of {sides[1].id} with many of {sides[0].id}."
                )
        return found._replace(warnings=list(dict.fromkeys(found.warnings)))

    def _read(self, question: "Question") -> Iterator[_Measure]:
        from flowkb.kb.expressions.printing import to_text
        from flowkb.planner.questions.model import counts_rows, labels_in

        for part, (goal, totals) in enumerate(zip(self._goals, question.parts, strict=True)):
            for total in filter(counts_rows, totals):
                yield _Measure(
                    to_text(total),
                    part,
                    [Socket(goal.id, each) for each in labels_in(total)],
                    total.function == "COUNT",
                )

    def _spreads(self, measure: _Measure, bound: Bound) -> Iterator[tuple[set[Stage], Spread]]:
        grain, goal = self._grains[measure.part], self._goals[measure.part]
        for fields in product(*([bound[each]] if each in bound else goal.sockets[each] for each in measure.sockets)):
            # A value that is made from several rows belongs to the one that determines the others.
            origins = {stage for field in fields for stage in grain.origins(field, bound)}
            spreads = [({each}, grain.spread({each}, bound)) for each in grain.rows if each in origins]
            yield min(spreads, key=lambda each: (len(each[1].missed), len(each[1].assumed)))

    def _repeats(self, measure: _Measure, start: set[Stage], spread: Spread, bound: Bound) -> Reason:
        rows = listing(sorted(stage.id for stage in start))
        lead = f"{measure.text} would count a row of {rows} more than once."
        missed = {stage.id: stage for stage in spread.missed}
        if many := next((stage for stage in spread.missed if stage.multiplies), None):
            return Reason("grain", lead, (f"{many.id} gives several rows for each that it takes.",))
        grain = self._grains[measure.part]
        for join in (stage for stage in grain.stages if stage.is_join):
            pairs = [(bound[left], bound[right]) for left, right in join.key_sockets]
            for one, other in (pairs[0], pairs[0][::-1]):
                beyond = [each for each in grain.origins(other, bound) if each.id in missed]
                if beyond and not any(each.id in missed for each in grain.origins(one, bound)):
                    on = " and ".join(f"{left} = {right}" for left, right in pairs)
                    keys = listing((f"({', '.join(key)})" for key in beyond[0].keys), "or")
                    cause = f"The join on {on} meets several rows of {beyond[0].id}, whose key is {keys}."
                    return Reason(
                        "grain", lead, (cause, f"Leave out what needs {beyond[0].id}, or total a value of its rows.")
                    )
        return Reason("grain", lead)

    def _repeated_identifier(self, measure: _Measure, grain: Grain, bound: Bound) -> Iterator[str]:
        """Counting a foreign key counts the rows that have it, which may not be what is meant."""
        field: Field = bound[measure.sockets[0]]
        (stage,) = (each for each in grain.stages if each.id == field.step)
        if (
            measure.is_count
            and stage.keys
            and (field.label,) not in stage.keys
            and self._subsumption.identifiers(field.type)
        ):
            label = measure.sockets[0].label
            advice = f"COUNT(DISTINCT {label}) counts each once."
            yield f"{measure.text} counts the rows of {stage.id}, in which it can repeat. {advice}"


def _pairs_many(grain: Grain, bound: Bound) -> bool:
    """Whether the keys show that no one origin's rows are those of the tuple."""
    is_joined = len(grain.rows) > 1 and not any(each.multiplies for each in grain.rows)
    return is_joined and all(grain.spread({stage}, bound).missed for stage in grain.rows)
