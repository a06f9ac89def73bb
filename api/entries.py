"""Listing and searching a catalogue: `kb list` and `kb search`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from flowkb.api.store import PlanningCatalogue, Store, current_snapshot
from flowkb.kb.catalogue.model import PE, Metric, Parameter, Term, TermKind
from flowkb.kb.catalogue.names import Names, fold
from flowkb.kb.errors import InputError, listing, with_article
from flowkb.kb.sources.source import BUILT_IN, graph_name
from flowkb.kb.store.snapshot import Snapshot
from flowkb.kb.vocabulary import local_name
from flowkb.reasoner.subsumption import Subsumption

#: The kind of term that each word of `kb list` stands for.
KINDS: dict[str, TermKind] = {"pes": "pe", "types": "type", "metrics": "metric", "flows": "flow"}


@dataclass(frozen=True)
class Entry:
    """A PE, a type, a metric, a flow or a source."""

    kind: Literal["pe", "type", "metric", "flow", "source"]
    iri: str
    #: The shortest name that any command accepts for it.
    name: str
    label: str
    #: One line: a PE's inputs and outputs, a type's parents, a metric's definition, a source's size.
    summary: str
    description: str
    #: The file that describes it; None in the standard catalogue.
    source: str | None
    #: For a type, the names of the nearest types above it.
    parents: tuple[str, ...] = ()
    #: For a type, how its values are stored, if that is known.
    data_type: str | None = None
    #: For a type that is no kind of data: whether it says what a PE does, or how data is written down.
    facet: Literal["operation", "format"] | None = None
    deprecated: bool = False


class _SearchRank(NamedTuple):
    """How well a term matches. The least comes first, and the fields count in this order."""

    is_no_exact_name: bool
    words_not_in_own_name: int
    words_not_in_any_name: int
    is_standard: bool
    shortest_name_length: int
    iri: str


def list_entries(store: Store, kind: Literal["pes", "types", "metrics", "flows", "sources"]) -> list[Entry]:
    """Everything of one kind: the user's first, and by name."""
    snapshot = current_snapshot(store)
    if kind == "sources":
        return _source_entries(snapshot)
    if kind not in KINDS:
        raise InputError(f"A store has {listing([*KINDS, 'sources'])}, but no {kind}.")
    entries = []
    for iri, term in snapshot.catalogue.terms.items():
        if term.kind == KINDS[kind]:
            entries.append(entry_of(snapshot, iri))
    return sorted(entries, key=lambda entry: (entry.source is None, entry.name.casefold()))


def search(store: Store, text: str) -> list[Entry]:
    """The PEs, types, metrics and flows that have every word in a name or in their description, best first."""
    snapshot = current_snapshot(store)
    words = [fold(word) for word in text.split()]
    if not any(words):
        raise InputError("Give a word to search for.")
    ranks = []
    for iri, term in snapshot.catalogue.terms.items():
        rank = _search_rank(iri, term, words)
        if rank is not None:
            ranks.append(rank)
    return [entry_of(snapshot, rank.iri) for rank in sorted(ranks)]


def find_entries(store: Store, iris: Iterable[str]) -> dict[str, Entry]:
    """The entry of each of these IRIs that has one. An IRI that is the same as a PE's has that PE's entry."""
    snapshot = current_snapshot(store)
    catalogue = snapshot.catalogue
    found = {}
    for iri in dict.fromkeys(iris):
        own_iri = catalogue.aliases.get(iri, iri)
        if own_iri in catalogue.terms:
            found[iri] = entry_of(snapshot, own_iri)
    return found


def entry_of(snapshot: Snapshot, iri: str) -> Entry:
    """The entry of a PE, a type, a metric or a flow."""
    names = snapshot.names
    term = snapshot.catalogue.terms[iri]
    summary = ""
    parents: tuple[str, ...] = ()
    if term.kind == "pe":
        summary = _signature(names, snapshot.catalogue.pes[iri])
    elif term.kind == "metric":
        summary = _definition(snapshot.catalogue.metrics[iri])
    elif term.kind == "type":
        parents = tuple(map(names.short, nearest_parents(snapshot, iri)))
        if parents:
            summary = f"is {with_article(', '.join(parents))}"
    return Entry(
        kind=term.kind,
        iri=iri,
        name=names.short(iri),
        label=names.telling_label(iri),
        summary=summary,
        description=term.description,
        source=None if term.source.startswith(BUILT_IN) else term.source,
        parents=parents,
        data_type=Subsumption(snapshot.catalogue).data_type((iri,)) if term.kind == "type" else None,
        facet=_facet(snapshot, iri),
        deprecated=term.deprecated,
    )


def nearest_parents(snapshot: Snapshot | PlanningCatalogue, iri: str) -> list[str]:
    """The supertypes of a type that have no other between them and it. Of equivalent ones, it gives only one."""
    above = snapshot.catalogue.above
    supertypes = []
    for other in above.get(iri, ()):
        if other in snapshot.catalogue.terms and iri not in above[other]:
            supertypes.append(other)

    # A type has more above it than any of its supertypes has, so in this order it comes before them.
    supertypes.sort(key=lambda supertype: -len(above[supertype]))
    nearest: list[str] = []
    for supertype in supertypes:
        if not any(supertype in above[parent] for parent in nearest):
            nearest.append(supertype)
    return nearest


def _facet(snapshot: Snapshot, iri: str) -> Literal["operation", "format"] | None:
    """The facet of a type. Ontologies of tools, such as EDAM, keep each under a class of that name."""
    catalogue = snapshot.catalogue
    if iri in catalogue.operations:
        return "operation"
    titles_above = set()
    for other in catalogue.above.get(iri, ()):
        if other in catalogue.terms:
            titles_above.add(catalogue.terms[other].label or local_name(other))
    if "Operation" in titles_above:
        return "operation"
    return "format" if "Format" in titles_above else None


def _source_entries(snapshot: Snapshot) -> list[Entry]:
    entries = []
    for source in snapshot.catalogue.sources:
        if source.kind == "rule":
            size = "a rule"
        elif source.triples == 1:
            size = "1 triple"
        else:
            size = f"{source.triples:,} triples"
        if source.name in snapshot.manifest.vocabularies:
            size += ", a vocabulary"
        iri = graph_name(source.name)
        entries.append(Entry("source", iri, source.name, label="", summary=size, description="", source=source.name))
    return entries


def _search_rank(iri: str, term: Term, words: list[str]) -> _SearchRank | None:
    """The term's rank, or None if it lacks one of the words. They are folded already."""
    names = [fold(name) for name in (local_name(iri), term.label, *term.synonyms, *term.related) if name]
    all_names = " ".join(names)
    for word in words:
        if word not in all_names and word not in term.description.casefold():
            return None
    own_names = f"{fold(local_name(iri))} {fold(term.label)}"
    return _SearchRank(
        is_no_exact_name="".join(words) not in names,
        words_not_in_own_name=sum(word not in own_names for word in words),
        words_not_in_any_name=sum(word not in all_names for word in words),
        is_standard=term.source.startswith(BUILT_IN),
        shortest_name_length=min(map(len, names), default=0),
        iri=iri,
    )


def _definition(metric: Metric) -> str:
    """A metric in one line, such as `sum(price) where status <> 'void'`."""
    conditions = metric.conditions
    if len(conditions) > 1:
        conditions = tuple(f"({condition})" for condition in conditions)
    definition = metric.expression
    if conditions:
        definition += f" where {' and '.join(conditions)}"
    return " ".join(definition.split())


def _signature(names: Names, pe: PE) -> str:
    """A PE's inputs and outputs in one line, such as `image -> camera, fstop`. A bar stands between its ports."""
    takes = _types_text(names, pe.inputs)
    if pe.sink:
        return f"sink, needs {takes}" if takes else "sink"
    gives = " | ".join(_types_text(names, port.parameters) for port in pe.ports)
    if takes:
        return f"{takes} -> {gives}"
    return f"source of {gives}"


def _types_text(names: Names, parameters: Iterable[Parameter]) -> str:
    """The types that the parameters may have, such as `image or URL<image>, camera`."""
    texts = [" or ".join(map(names.type_title, parameter.alternatives)) for parameter in parameters]
    return ", ".join(texts)
