"""Finding one's way around a catalogue."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from flowkb.api.store import Store, current_snapshot
from flowkb.kb.catalogue.model import PE, Parameter, TermKind
from flowkb.kb.catalogue.names import Names, fold
from flowkb.kb.catalogue.types import substitute, variables_in
from flowkb.kb.errors import InputError, listing
from flowkb.kb.sources.source import BUILT_IN, graph_name
from flowkb.kb.store.snapshot import Snapshot
from flowkb.kb.vocabulary import local_name
from flowkb.reasoner.potential import could_give
from flowkb.reasoner.subsumption import Subsumption

_KINDS: dict[str, TermKind] = {"pes": "pe", "types": "type", "flows": "flow"}
_TRAITS = {
    "clears": "clears the tuple",
    "holistic": "sees all rows before it emits one",
    "distinct_inputs": "needs a different field for each input",
    "stream": "keeps growing",
    "deprecated": "is deprecated, and left out of new plans",
}


@dataclass(frozen=True)
class Entry:
    """A PE, a type, a flow or a source."""

    kind: Literal["pe", "type", "flow", "source"]
    iri: str
    #: The shortest name that any command accepts for it.
    name: str
    label: str
    #: One line: a PE's inputs and outputs, a type's parents, a source's size.
    summary: str
    description: str
    #: The file that describes it; None in the standard catalogue.
    source: str | None


@dataclass(frozen=True)
class Description:
    """An entry, and all that is known of it as lines under headings. The wording is for people."""

    entry: Entry
    details: dict[str, tuple[str, ...]]


def list_entries(store: Store, kind: Literal["pes", "types", "flows", "sources"]) -> list[Entry]:
    """Everything of one kind: the user's first, and by name."""
    snapshot = current_snapshot(store)
    if kind == "sources":
        sizes = (
            (s.name, "a rule" if s.kind == "rule" else f"{s.triples:,} triples") for s in snapshot.catalogue.sources
        )
        return [Entry("source", graph_name(name), name, "", size, "", name) for name, size in sizes]
    if kind not in _KINDS:
        raise InputError(f"A store has {listing([*_KINDS, 'sources'])}, but no {kind}.")
    entries = (_entry(snapshot, iri) for iri, term in snapshot.catalogue.terms.items() if term.kind == _KINDS[kind])
    return sorted(entries, key=lambda entry: (entry.source is None, entry.name.casefold()))


def search(store: Store, text: str) -> list[Entry]:
    """The PEs, types and flows that have every word in a name or in their description, best first."""
    snapshot = current_snapshot(store)
    words = [fold(word) for word in text.split()]
    if not any(words):
        raise InputError("Give a word to search for.")
    ranked = []
    for iri, term in snapshot.catalogue.terms.items():
        names = [fold(name) for name in (local_name(iri), term.label, *term.synonyms, *term.related) if name]
        named = " ".join(names)
        if all(word in named or word in term.description.casefold() for word in words):
            closeness = ("".join(words) not in names, -sum(word in named for word in words))
            ranked.append((closeness, term.source.startswith(BUILT_IN), min(map(len, names), default=0), iri))
    return [_entry(snapshot, iri) for *_, iri in sorted(ranked)]


def show(store: Store, name: str) -> list[Description]:
    """What the name stands for. A type and a PE may share one, and then both are described."""
    snapshot = current_snapshot(store)
    kinds = [kind for kind in _KINDS.values() if snapshot.names.candidates(name, kind)]
    found = [snapshot.names.resolve(name, kind) for kind in kinds] or [snapshot.names.resolve(name, *_KINDS.values())]
    descriptions = []
    for iri in found:
        term = snapshot.catalogue.terms[iri]
        details = {"pe": _pe_details, "type": _type_details, "flow": _flow_details}[term.kind](snapshot, iri)
        everything = [("also called", list(term.synonyms if term.kind != "flow" else ())), *details]
        descriptions.append(
            Description(_entry(snapshot, iri), {key: tuple(lines) for key, lines in everything if lines})
        )
    return descriptions


def _entry(snapshot: Snapshot, iri: str) -> Entry:
    names, term = snapshot.names, snapshot.catalogue.terms[iri]
    summary = ""
    if term.kind == "pe":
        summary = _signature(names, snapshot.catalogue.pes[iri])
    elif term.kind == "type" and (parents := _parents(snapshot, iri)):
        summary = f"is a {', '.join(map(names.short, parents))}"
    source = None if term.source.startswith(BUILT_IN) else term.source
    return Entry(term.kind, iri, names.short(iri), names.telling_label(iri), summary, term.description, source)


def _parents(snapshot: Snapshot, iri: str) -> list[str]:
    """The nearest types above it."""
    above = snapshot.catalogue.above
    higher = [each for each in above.get(iri, ()) if each in snapshot.catalogue.terms and iri not in above[each]]
    nearest: list[str] = []
    for each in sorted(higher, key=lambda each: -len(above[each])):
        if not any(each in above[other] for other in nearest):
            nearest.append(each)
    return nearest


def _types(names: Names, parameter: Parameter) -> str:
    return " or ".join(map(names.type_title, parameter.alternatives))


def _signature(names: Names, pe: PE) -> str:
    takes = ", ".join(_types(names, parameter) for parameter in pe.inputs)
    gives = " | ".join(", ".join(_types(names, parameter) for parameter in port.parameters) for port in pe.ports)
    if pe.sink:
        return f"sink, needs {takes}" if takes else "sink"
    return f"{takes} -> {gives}" if takes else f"source of {gives}"


def _pe_details(snapshot: Snapshot, iri: str) -> Iterator[tuple[str, list[str]]]:
    names, pe = snapshot.names, snapshot.catalogue.pes[iri]
    yield "takes", [f"{parameter.label}: {_types(names, parameter)}" for parameter in pe.inputs]
    for port in pe.ports:
        lines = [
            f"{p.label}: {_types(names, p)}{f' = {p.expression}' if p.expression else ''}" for p in port.parameters
        ]
        lines += (f"unique by {', '.join(key)}" for key in port.keys)
        yield f"gives on port {port.label}" if len(pe.ports) > 1 else "gives", lines
    variables = {v.name: v for p in pe.inputs for each in p.alternatives for v in variables_in(each)}
    yield (
        "where",
        [f"?{name} is any {names.type_title(substitute(v.bound, {}))}" for name, v in variables.items()],
    )
    defaults = {o.label: "required" if o.default is None else f"default {o.default}" for o in pe.options}
    yield (
        "options",
        [f"{o.label}: {o.data_type}, {defaults[o.label]}. {o.description}".strip() for o in pe.options],
    )
    yield "does", [names.title(operation) for operation in pe.operations]
    yield "reads", [place for place in (pe.file, pe.table and f"{pe.table} at {pe.connection}") if place]
    yield "code", [pe.native_code] if pe.native_code else []
    yield "cost", [str(pe.cost)]
    traits = [words for field, words in _TRAITS.items() if getattr(pe, field)]
    yield "notes", ["is a sink, and receives the goal fields"] * pe.sink + traits


def _type_details(snapshot: Snapshot, iri: str) -> Iterator[tuple[str, list[str]]]:
    catalogue, names = snapshot.catalogue, snapshot.names
    subsumption = Subsumption(catalogue)
    below = [
        each for each, above in catalogue.above.items() if iri in above and each != iri and each in catalogue.terms
    ]
    applications = (names.type_title((each,)) for each in catalogue.applications.get(iri, ()))
    yield "is a", [*map(names.title, _parents(snapshot, iri)), *applications]
    yield "equivalent to", [names.title(each) for each in below if each in catalogue.above[iri]]
    yield "subtypes", [names.title(each) for each in below if iri in _parents(snapshot, each)]
    yield "stored as", list(filter(None, [subsumption.data_type((iri,))]))
    yield (
        "given by",
        [names.title(pe.iri) for pe, _ in could_give(catalogue, subsumption, Parameter("", ((iri,),)))],
    )
    takers = (pe for pe in catalogue.pes.values() if any(subsumption.meets((iri,), p, {}) for p in pe.inputs))
    yield "taken by", [names.title(pe.iri) for pe in takers]
    yield "notes", [f"is generic: write {names.short(iri)}<TYPE>"] * (iri in catalogue.generics)


def _flow_details(snapshot: Snapshot, iri: str) -> Iterator[tuple[str, list[str]]]:
    from flowkb.kb.sources.document import read_document

    flow = read_document(snapshot.source(snapshot.catalogue.terms[iri].source)).flow
    assert flow
    yield "nodes", [f"{node.name}: {node.optype}" for node in flow.nodes]
    yield "edges", [f"{edge.source} -> {edge.target}" for edge in flow.edges]
