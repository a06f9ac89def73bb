"""What a change of the catalogue would do to each stored flow that it leaves in the store."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from flowkb.api.builds.full_build import Build
from flowkb.api.changes.recorded_questions import recorded_question
from flowkb.api.changes.successors import Successor, successor
from flowkb.api.errors import MeaningError, NoPlanError
from flowkb.api.flows.reader import flow_in_store
from flowkb.api.plans import Plan
from flowkb.api.store import PlanningCatalogue
from flowkb.api.validation import documents_for_policies
from flowkb.kb.errors import InputError
from flowkb.kb.findings import Omission
from flowkb.kb.sources.document import Document
from flowkb.kb.store.snapshot import Snapshot
from flowkb.kb.xlm.model import Flow
from flowkb.reasoner.shacl.flow_checks import check_flows

Effect = Literal["breaks", "repaired", "cheaper", "unplannable", "unknown"]


@dataclass(frozen=True)
class FlowEffect:
    """What would happen to a stored flow. One flow may have several.

    | `effect` | The flow |
    |---|---|
    | `breaks` | would have errors that it does not have now |
    | `repaired` | has errors now, and would have none |
    | `cheaper` | would get a cheaper plan |
    | `unplannable` | can be planned again now, and then could not without a new choice |
    | `unknown` | may have a cheaper plan, but time ran out |
    """

    name: str
    #: The registered file that it is in.
    source: str
    effect: Effect
    #: Why, a sentence each.
    reasons: tuple[str, ...] = ()


class FlowEffects:
    """The effects of going from the snapshot to the catalogue that was `built`. Each search has `timeout` seconds."""

    def __init__(self, snapshot: Snapshot, built: Build, after: PlanningCatalogue, timeout: float | None) -> None:
        self._snapshot = snapshot
        self._before = PlanningCatalogue(snapshot.catalogue, snapshot.names, snapshot.root)
        self._after = after
        self._built = built
        self._timeout = timeout

    @cached_property
    def _registered(self) -> list[Document]:
        return documents_for_policies(self._snapshot)

    def of_file(self, document: Document) -> Iterator[FlowEffect]:
        """The effects on the flows of a file that stays as it is."""
        source = document.source.name
        for stored in document.flows:
            flow = flow_in_store(stored.flow, self._before.root, source)
            alone = replace(document, triples=document.own_triples + stored.triples, flows=(stored,))
            for effect, reasons in (*self._on_validity(alone), *self._on_plan(flow)):
                yield FlowEffect(flow.metadata.name or source, source, effect, tuple(reasons))

    def _on_validity(self, document: Document) -> Iterator[tuple[Effect, list[str]]]:
        root = self._after.root
        findings_before = check_flows(document, self._before.catalogue, self._registered, (), root)
        faults_before = {finding.message for finding in findings_before if finding.severity == "violation"}
        findings = []
        # The build has checked every flow, but does not say which of a file's flows a finding is about.
        if any(finding.file == document.source.shown for finding in self._built.findings):
            findings = check_flows(document, self._after.catalogue, self._built.documents, (), root)
        faults = [finding.message for finding in findings if finding.severity == "violation"]
        new_faults = [fault for fault in dict.fromkeys(faults) if fault not in faults_before]
        if new_faults:
            omissions = [finding.message for finding in findings if isinstance(finding, Omission)]
            yield "breaks", new_faults + omissions
        elif faults_before and not faults:
            yield "repaired", []

    def _on_plan(self, flow: Flow) -> Iterator[tuple[Effect, list[str]]]:
        before = self._replanned(flow, self._before)
        after = self._replanned(flow, self._after)
        if isinstance(after, NoPlanError) and after.timed_out:
            yield "unknown", ["Time ran out before a plan was found. Raise --timeout."]
        elif isinstance(before, InputError):
            return
        elif isinstance(after, InputError):
            yield "unplannable", after.message.splitlines()
            if isinstance(after, MeaningError):
                yield from _cheaper(before, None, min(after.plans, key=lambda plan: plan.cost))
        else:
            yield from _cheaper(before, after.candidate.plan, after.cheapest)

    def _replanned(self, flow: Flow, known: PlanningCatalogue) -> Successor | InputError:
        """What `replan` would take in this catalogue, or its refusal."""
        try:
            return successor(recorded_question(flow, known, self._timeout, [], []), known, self._timeout)
        except InputError as error:
            return error


def _cheaper(before: Successor, taken: Plan | None, cheapest: Plan) -> Iterator[tuple[Effect, list[str]]]:
    """The effect, if the plan that would be taken or the cheapest of all is cheaper than any such is now."""
    now = before.candidate.plan
    reasons = []
    if taken and taken.id != now.id and taken.cost < now.cost:
        reasons.append(f"Its plan would cost {taken.cost}, not {now.cost}: {_steps(taken)}.")
    is_new_offer = cheapest.id not in (now.id, before.cheapest.id) and cheapest.cost < before.cheapest.cost
    if is_new_offer and (taken is None or cheapest.cost < taken.cost):
        offer = f"Plan {cheapest.id} would cost {cheapest.cost}, not {now.cost}: {_steps(cheapest)}."
        reasons.append(f"{offer} It may give other rows or lose a choice of yours, so it needs --pick {cheapest.id}.")
    if reasons:
        yield "cheaper", reasons


def _steps(plan: Plan) -> str:
    return ", ".join(step.id for step in plan.steps)
