"""Whose fault a refusal is: never that of flowkb's own files, and perhaps that of someone else's ontology."""

import shlex
from collections.abc import Collection, Mapping, Sequence

from flowkb.kb.findings import Finding
from flowkb.kb.sources.document import Document


def without_blame_on_flowkb(
    findings: Sequence[Finding], documents: Sequence[Document], changed: Collection[str]
) -> list[Finding]:
    """The findings, with the violations in flowkb's own files made into one in the user's, which caused them."""
    built_in = {document.source.shown for document in documents if document.source.built_in}
    suspects = [document.source.shown for document in documents if document.source.name in changed]
    kept = []
    caused = []
    for finding in findings:
        if finding.severity == "violation" and finding.file in built_in:
            caused.append(finding)
        else:
            kept.append(finding)
    if caused:
        file = suspects[0] if len(suspects) == 1 else None
        message = f"these statements would redefine flowkb's own terms. It would follow that {caused[0].message}"
        kept.insert(0, Finding("violation", message, file, focus=caused[0].focus))
    return kept


def possible_vocabularies(documents: Sequence[Document], changed: Collection[str]) -> frozenset[str]:
    """The changed files, as messages give them, that may be someone else's ontology: RDF with no PE and no flow."""
    files = set()
    for document in documents:
        is_ontology = document.kind == "rdf" and not document.flows and not document.pes
        if document.source.name in changed and document.source.is_users_own and is_ontology:
            files.add(document.source.shown)
    return frozenset(files)


def files_to_take_as_they_are(
    findings: Sequence[Finding], lifted_by: Mapping[Finding, frozenset[str]], candidates: frozenset[str]
) -> frozenset[str]:
    """The candidates that would leave no violation if they were vocabularies, or none if some violation would stay.

    `lifted_by` has, for each finding that could go, the files that would have to be vocabularies for that.
    """
    needed: set[str] = set()
    for finding in findings:
        if finding.severity != "violation":
            continue
        files = lifted_by.get(finding)
        if not files or not files <= candidates:
            return frozenset()
        needed |= files
    return frozenset(needed)


def vocabulary_advice(files: Collection[str]) -> str:
    """A sentence to end a refusal with, which names the flag; or nothing, for no files."""
    if not files:
        return ""
    return f" To accept a third-party ontology as it is: `kb register --vocabulary {shlex.join(sorted(files))}`."
