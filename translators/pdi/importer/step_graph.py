"""A transformation's steps, and the hops between them."""

from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from flowkb.kb.errors import InputError
from flowkb.relational.limits import MOST_STEPS, check_count
from flowkb.translators.pdi.elements import PdiElement


class StepHop(NamedTuple):
    source: str
    target: str
    is_enabled: bool


class PdiStepGraph:
    def __init__(self, root: PdiElement) -> None:
        #: By name, in the file's order.
        self.steps = _steps_of(root)
        self.hops = list(dict.fromkeys(map(self._hop, root.all("order/hop"))))
        check_count(max(len(self.steps), len(self.hops)), MOST_STEPS, "steps or hops")
        #: By the step whose errors each handles.
        self.error_handlers: dict[str, PdiElement] = {}
        for handler in root.all("step_error_handling|transform_error_handling/error"):
            if handler.flag("is_enabled"):
                self.error_handlers.setdefault(handler.text("source_step|source_transform"), handler)

    def entering(self, step: str) -> list[StepHop]:
        """The enabled hops to a step. With only disabled ones, it is read over those, and kept off the run."""
        hops = [hop for hop in self.hops if hop.target == step]
        return [hop for hop in hops if hop.is_enabled] or hops

    def leaving(self, step: str) -> list[StepHop]:
        return [hop for hop in self.hops if hop.source == step]

    def is_stray(self, step: str) -> bool:
        """Whether the step is on no hop, in a file that has some."""
        return bool(self.hops) and not any(step in (hop.source, hop.target) for hop in self.hops)

    def is_run(self, step: str) -> bool:
        """Whether PDI starts the step."""
        return not self.hops or any(hop.is_enabled and step in (hop.source, hop.target) for hop in self.hops)

    def in_order(self) -> list[str]:
        """The steps, each after those whose rows it takes."""
        sources = {}
        for step in self.steps:
            sources[step] = [hop.source for hop in self.entering(step)]
        try:
            return list(TopologicalSorter(sources).static_order())
        except CycleError as error:
            loop = error.args[1]
            way = " to ".join(map(repr, loop))
            raise InputError(f"its hops make a loop: {way}.", None, self.steps[loop[0]].tag.line) from None

    def cut_off(self, order: list[str]) -> set[str]:
        """The steps that rows could reach only over a disabled hop. `order` is what `in_order` gave."""
        steps: set[str] = set()
        for step in order:
            hops = self.entering(step)
            if hops and not any(hop.is_enabled and hop.source not in steps for hop in hops):
                steps.add(step)
        return steps

    def _hop(self, element: PdiElement) -> StepHop:
        hop = StepHop(element.text("from"), element.text("to"), element.flag("enabled", True))
        for name in (hop.source, hop.target):
            if name not in self.steps:
                raise InputError(f"this hop names the step {name!r}, which is not in the file.", None, element.tag.line)
        return hop


def _steps_of(root: PdiElement) -> dict[str, PdiElement]:
    steps = {}
    for step in root.all("step|transform"):
        name = step.text("name")
        if name in steps or not name.strip():
            raise InputError(f"this step needs a name of its own, and has {name!r}.", None, step.tag.line)
        steps[name] = step
    if not steps:
        raise InputError("this file has no steps.", None, root.tag.line)
    return steps
