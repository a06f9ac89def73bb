"""Facts that cannot all be true: a literal that is not of its datatype, or a match of a rule in `owl-conflicts/`.

A conflict *rests on* the files that state the leaves of its proof. It is a violation if one of those is the user's own.
If it rests only on vocabularies, which the user cannot repair, or is about one of flowkb's terms, it is a warning.
"""

import sys
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from pyoxigraph import Store, Triple

from flowkb.kb.findings import MOST_FINDINGS, Finding, Severity, cut_note
from flowkb.kb.sources.describe import Describer
from flowkb.kb.sources.document import Document
from flowkb.kb.sources.literals import ill_typed
from flowkb.reasoner.closure import could_match
from flowkb.reasoner.foreign_facts import ForeignFacts
from flowkb.reasoner.proofs.drafts import DraftProver
from flowkb.reasoner.proofs.triples import matches
from flowkb.reasoner.rule import Rule, packaged_rules

#: How many conflicts of one rule are proven, and how many where vocabularies may have some of their own.
_MOST_PER_RULE = 5
_MOST_WITH_VOCABULARIES = 10
#: How many matches of one rule are searched for those that concern the user's own terms.
_MOST_MATCHES = 20_000


class Inconsistency(NamedTuple):
    finding: Finding
    #: The user's own files that it rests on, as messages give them.
    files: frozenset[str]


def is_consistent(graph: Store, documents: Sequence[Document]) -> bool:
    """Whether there is no conflict and no invalid literal. It builds no proof."""
    for rule in packaged_rules("owl-conflicts"):
        if could_match(graph, rule) and next(matches(graph, rule, {}, limit=1), None) is not None:
            return False
    return all(next(ill_typed(document.triples), None) is None for document in documents)


def inconsistencies(
    graph: Store, documents: Sequence[Document], changed: Collection[str], prover: DraftProver, describer: Describer
) -> Iterator[Inconsistency]:
    """Each invalid literal of the `changed` sources, and each conflict, with a proof of each fact in it."""
    for document in documents:
        if document.source.name in changed:
            yield from _invalid_literals(document, describer)
    search = _ConflictSearch(graph, documents, prover, describer)
    for rule in packaged_rules("owl-conflicts"):
        if could_match(graph, rule):
            yield from search.conflicts(rule)


def _invalid_literals(document: Document, describer: Describer) -> Iterator[Inconsistency]:
    file = document.source.shown
    severity: Severity = "warning" if document.source.is_vocabulary else "violation"
    for number, quad in enumerate(ill_typed(document.triples)):
        if number == MOST_FINDINGS:
            yield Inconsistency(cut_note(file), frozenset([file]))
            return
        statement = f"{describer.subject(quad.subject)} has {describer.term(quad.predicate)} {quad.object.value!r}"
        message = f"{statement}, which is not a valid {describer.term(quad.object.datatype)}."
        described_in, line = describer.place(quad.subject, quad.object)
        finding = Finding(severity, message, file, line if described_in == file else None, focus=str(quad.subject))
        yield Inconsistency(finding, frozenset([file]))


class _ConflictSearch:
    def __init__(self, graph: Store, documents: Sequence[Document], prover: DraftProver, describer: Describer) -> None:
        self._graph = graph
        self._prover = prover
        self._describer = describer
        self._own = [document for document in documents if document.source.is_users_own]
        self._foreign = ForeignFacts(documents, prover)
        self._vocabularies = {document.source.shown for document in documents if document.source.is_vocabulary}
        self._built_in = {document.source.shown for document in documents if document.source.built_in}

    def conflicts(self, rule: Rule) -> Iterator[Inconsistency]:
        """The first few conflicts that the rule finds. If those are only warnings, then also any of the user's."""
        # A symmetric rule matches each conflict twice, with its facts in another order.
        found = matches(self._graph, rule, {}, limit=_MOST_MATCHES)
        distinct = {frozenset(facts): facts for facts in sorted(found, key=str)}
        ranked = sorted(distinct.values(), key=self._distance_from_user)
        most = _MOST_WITH_VOCABULARIES if self._vocabularies else _MOST_PER_RULE
        has_violation = False
        for number, facts in enumerate(ranked[:most], 1):
            remark = ""
            if number == most and len(ranked) > most:
                remark = f"\n    Only the first {most} conflicts of this kind are shown."
            conflict = self._conflict(rule, facts, remark)
            has_violation = has_violation or conflict.finding.severity == "violation"
            yield conflict
        if self._own and len(ranked) > most and not has_violation:
            hidden = next(self._caused_by_user(rule), None)
            if hidden:
                yield self._conflict(rule, hidden, "", is_users=True)

    def _caused_by_user(self, rule: Rule) -> Iterator[tuple[Triple, ...]]:
        """The rule's conflicts that would be gone without the user's own files, less those about flowkb's terms."""
        for facts in matches(self._graph, rule, {}, limit=sys.maxsize):
            if all(map(self._foreign.holds, facts)):
                continue
            file, _ = self._describer.place(facts[-1].subject, facts[-1].object)
            if file not in self._built_in:
                yield facts

    def _conflict(self, rule: Rule, facts: tuple[Triple, ...], remark: str, is_users: bool = False) -> Inconsistency:
        """`is_users` says that it is known to be the user's, even if its proof is too long to find."""
        proofs, files = self._prover.explain(facts)
        own_files = files - self._vocabularies - self._built_in
        culprit = facts[-1]
        file, line = self._describer.place(culprit.subject, culprit.object)

        severity: Severity = "warning"
        if file in self._built_in:
            opening = "this conflicts with flowkb's own terms, which cannot be redefined."
            file, line = min(own_files or files - self._built_in or {file}), None
        elif not is_users and not own_files and not files.isdisjoint(self._vocabularies):
            opening = "this vocabulary is inconsistent, and is taken as it is."
        else:
            opening = "the catalogue is inconsistent."
            severity = "violation"
        message = f"{opening} {rule.sentence} These facts conflict:\n{proofs}{remark}"
        return Inconsistency(Finding(severity, message, file, line, focus=str(culprit.subject)), frozenset(own_files))

    def _distance_from_user(self, facts: tuple[Triple, ...]) -> tuple[int, int]:
        """A sort key: first by how many of the facts the user's own files state, then by how many terms they name."""
        stated = 0
        named = set()
        for fact in facts:
            if f"{fact} .".encode() in self._own_lines:
                stated += 1
            named.update(self._own_terms.intersection(str(term).encode() for term in fact))
        return -stated, -len(named)

    @cached_property
    def _own_lines(self) -> set[bytes]:
        return set(b"".join(document.triples for document in self._own).splitlines())

    @cached_property
    def _own_terms(self) -> set[bytes]:
        """The subjects and the values in the user's own files."""
        terms: set[bytes] = set()
        for line in self._own_lines:
            subject, _, value = line.removesuffix(b" .").split(b" ", 2)
            terms.update((subject, value))
        return terms
