"""A plan with as much bound and set as the user has said."""

from collections.abc import Mapping
from typing import NamedTuple

from flowkb.kb.catalogue.model import Catalogue
from flowkb.kb.catalogue.names import Names
from flowkb.kb.errors import InputError
from flowkb.planner.assembly.composite_keys import widen_joins
from flowkb.planner.assembly.outline import Field, Socket, Stage, new_name, outline, role_fields
from flowkb.planner.assembly.settings import JOIN_KIND, read_binding, read_options
from flowkb.planner.assembly.verdict import Judge, Verdict
from flowkb.planner.assembly.wiring import Wirer, Wiring
from flowkb.planner.clock import tick
from flowkb.planner.questions.model import Question
from flowkb.planner.request import Recipe, Request
from flowkb.reasoner.subsumption import Subsumption


class Draft(NamedTuple):
    stages: list[Stage]
    wiring: Wiring
    options: dict[Socket, str]
    #: The settings that do not apply to this plan, by flag and key, each with the cause.
    refused: dict[tuple[str, str], InputError]
    question: Question | None
    verdict: Verdict

    def is_left_join(self, stage: Stage) -> bool:
        return stage.is_join and self.options.get(Socket(stage.id, JOIN_KIND.label)) == "left"

    @property
    def joins_of_parts(self) -> list[str]:
        """The names of the joins that put the totals of several parts side by side."""
        taken = {stage.id.casefold() for stage in self.stages}
        return [new_name("join", taken) for _ in range(sum(stage.is_goal for stage in self.stages) - 1)]


def draft(
    recipe: Recipe,
    request: Request,
    catalogue: Catalogue,
    subsumption: Subsumption,
    names: Names,
    bind: Mapping[str, str],
    options: Mapping[str, str],
    question: Question | None = None,
) -> Draft:
    stages = outline(recipe, request, subsumption)
    widen_joins(stages, subsumption)
    judge = Judge(stages, question, subsumption)
    shown = question and {*(getattr(each.term, "name", "") for each in question.keys), *question.for_the_sink}
    wirer = Wirer(stages, catalogue, subsumption, request.via, judge, shown)
    values: dict[Socket, str] = {}
    refused: dict[tuple[str, str], InputError] = {}
    for flag, settings in (("bind", bind), ("set", options)):
        for key, value in sorted(settings.items(), key=lambda each: "@" in each[0]):
            tick()
            try:
                if flag == "bind":
                    wirer.insist(*read_binding(stages, names, key, value))
                else:
                    values.update(read_options(stages, catalogue, names, key, value))
            except InputError as error:
                refused[flag, key] = error
    bound, undecided = wirer.wire()
    verdict = judge.verdict(bound, {socket: field for socket, field in bound.items() if socket not in undecided})
    return Draft(stages, Wiring(_without_stand_ins(stages, bound), undecided), values, refused, question, verdict)


def _without_stand_ins(stages: list[Stage], bound: dict[Socket, Field]) -> dict[Socket, Field]:
    """What takes the start of a role takes the field that the role was bound to."""
    real = role_fields(stages, bound)
    return {socket: real.get(field, field) for socket, field in bound.items()} if real else bound
