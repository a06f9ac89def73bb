"""All that is known of one PE, type, metric or flow: `kb show`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from flowkb.api.entries import KINDS, Entry, entry_of, nearest_parents
from flowkb.api.series_details import series_details, trait_details
from flowkb.api.spans import Line, Span, parameter_spans, term_span, type_spans
from flowkb.api.store import Store, current_snapshot
from flowkb.kb.catalogue.model import PE, Metric, Parameter, Port
from flowkb.kb.catalogue.names import Names
from flowkb.kb.catalogue.types import substitute, variables_in
from flowkb.kb.errors import listing
from flowkb.kb.passwords import masked
from flowkb.kb.store.snapshot import Snapshot
from flowkb.reasoner.potential import could_give
from flowkb.reasoner.subsumption import Subsumption

#: Lines of text by their heading, in the order in which they are shown. A heading with no lines is left out.
_Details = dict[str, Sequence[str | Line]]

#: What to say of a PE that has each of these flags.
_TRAITS = {
    "sink": "is a sink, and receives the goal fields",
    "clears": "clears the tuple",
    "one_to_many": "can give several rows for one input row",
    "holistic": "sees all rows before it emits one",
    "distinct_inputs": "needs a different field for each input",
    "stream": "keeps growing",
    "deprecated": "is deprecated, and left out of new plans",
}


@dataclass(frozen=True)
class Description:
    """An entry, and all that is known of it as lines under headings. The wording is for people."""

    entry: Entry
    details: dict[str, tuple[str, ...]]
    #: The same lines in pieces, of which those that name an entry have its IRI.
    spans: dict[str, tuple[tuple[Span, ...], ...]]


def show(store: Store, name: str) -> list[Description]:
    """What the name stands for. Terms of different kinds may share one, and then each is described."""
    snapshot = current_snapshot(store)
    names = snapshot.names
    iris = [names.resolve(name, kind) for kind in KINDS.values() if names.candidates(name, kind)]
    if not iris:
        # This raises the error for an unknown name, with suggestions of every kind.
        iris = [names.resolve(name, *KINDS.values())]
    if any(snapshot.catalogue.terms[iri].deprecated for iri in iris):
        # Only the graph has the replacements.
        snapshot = current_snapshot(store, with_graph=True)
        iris = [iri for iri in iris if iri in snapshot.catalogue.terms]
    return [_description(snapshot, iri) for iri in iris]


def _description(snapshot: Snapshot, iri: str) -> Description:
    term = snapshot.catalogue.terms[iri]
    details = _replacement_details(snapshot, iri) if term.deprecated else {}
    if term.kind != "flow":
        details["also called"] = term.synonyms
    if term.kind == "pe":
        details |= _pe_details(snapshot, snapshot.catalogue.pes[iri])
    elif term.kind == "type":
        details |= _type_details(snapshot, iri)
    elif term.kind == "metric":
        details |= _metric_details(snapshot.names, snapshot.catalogue.metrics[iri])
    else:
        details |= _flow_details(snapshot, iri)
    details["used by flows"] = _flows_using(snapshot, iri)

    spans = {}
    texts = {}
    for heading, lines in details.items():
        if lines:
            spans[heading] = tuple((Span(line),) if isinstance(line, str) else line for line in lines)
            texts[heading] = tuple(map(_line_text, spans[heading]))
    return Description(entry_of(snapshot, iri), texts, spans)


def _line_text(line: Line) -> str:
    return "".join(span.text for span in line)


def _term_lines(snapshot: Snapshot, iris: Iterable[str]) -> list[Line]:
    return [(term_span(snapshot, iri),) for iri in iris]


def _replacement_details(snapshot: Snapshot, iri: str) -> _Details:
    from flowkb.api.replacements import replacements_of

    exact, to_consider = replacements_of(snapshot, iri)
    return {"replaced by": _term_lines(snapshot, exact), "consider": _term_lines(snapshot, to_consider)}


def _pe_details(snapshot: Snapshot, pe: PE) -> _Details:
    details: _Details = {"takes": [parameter_spans(snapshot, parameter) for parameter in pe.inputs]}
    for port in pe.ports:
        heading = f"gives on port {port.label}" if len(pe.ports) > 1 else "gives"
        details[heading] = _port_lines(snapshot, port)
    details["where"] = _variable_lines(snapshot, pe)
    details["options"] = _option_lines(pe)
    details["does"] = _term_lines(snapshot, pe.operations)
    details["reads"] = _data_lines(pe)
    if pe.native_code:
        details["code"] = [pe.native_code]
    details["cost"] = [str(pe.cost)]
    details["notes"] = [sentence for flag, sentence in _TRAITS.items() if getattr(pe, flag)]
    return details


def _port_lines(snapshot: Snapshot, port: Port) -> list[str | Line]:
    lines: list[str | Line] = []
    for parameter in port.parameters:
        line = parameter_spans(snapshot, parameter)
        if parameter.expression:
            line += (Span(f" = {parameter.expression}"),)
        if parameter.is_default_way:
            line += (Span(", the default way"),)
        lines.append(line)
    for key in port.keys:
        lines.append(f"unique by {', '.join(key)}")
    return lines


def _variable_lines(snapshot: Snapshot, pe: PE) -> list[Line]:
    """The bound of each type variable of a generic PE, such as `?T is any byteBuffer`."""
    bounds = {}
    for parameter in pe.inputs:
        for alternative in parameter.alternatives:
            for variable in variables_in(alternative):
                bounds[variable.name] = substitute(variable.bound, {})
    return [(Span(f"?{name} is any "), *type_spans(snapshot, bound)) for name, bound in bounds.items()]


def _option_lines(pe: PE) -> list[str]:
    lines = []
    for option in pe.options:
        default = "required" if option.default is None else f"default {masked(option.label, option.default)}"
        if option.default == "":
            default = "empty by default"
        lines.append(f"{option.label}: {option.data_type}, {default}. {option.description}".strip())
    return lines


def _data_lines(pe: PE) -> list[str]:
    """The file or the table that a source reads, with no password."""
    lines = []
    if pe.file:
        lines.append(masked("file_path", pe.file))
    if pe.table:
        connection = masked("connection", pe.connection) if pe.connection else None
        lines.append(f"{pe.table} at {connection}")
    return lines


def _type_details(snapshot: Snapshot, iri: str) -> _Details:
    catalogue = snapshot.catalogue
    names = snapshot.names
    subsumption = Subsumption(catalogue)

    parents = _term_lines(snapshot, nearest_parents(snapshot, iri))
    for application in catalogue.applications.get(iri, ()):
        parents.append(type_spans(snapshot, (application,)))

    equivalents = []
    children = []
    for other, above_other in catalogue.above.items():
        if other == iri or iri not in above_other or other not in catalogue.terms:
            continue
        if other in catalogue.above[iri]:
            equivalents.append(other)
        if iri in nearest_parents(snapshot, other):
            children.append(other)

    details: _Details = {
        "is a": parents,
        "equivalent to": _term_lines(snapshot, equivalents),
        "subtypes": _term_lines(snapshot, children),
    }
    data_type = subsumption.data_type((iri,))
    if data_type:
        details["stored as"] = [data_type]
    if iri in catalogue.traits:
        details |= trait_details(catalogue.traits[iri], names.short)

    givers = could_give(catalogue, subsumption, Parameter("", ((iri,),)))
    details["given by"] = _term_lines(snapshot, [pe.iri for pe, _ in givers])
    takers = []
    for pe in catalogue.pes.values():
        if any(subsumption.meets((iri,), parameter, {}) for parameter in pe.inputs):
            takers.append(pe.iri)
    details["taken by"] = _term_lines(snapshot, takers)
    details["notes"] = _type_notes(snapshot, iri)
    return details


def _type_notes(snapshot: Snapshot, iri: str) -> list[str]:
    catalogue = snapshot.catalogue
    notes = []
    if catalogue.terms[iri].deprecated:
        notes.append("is obsolete")
    if iri in catalogue.generics:
        notes.append(f"is generic: write {snapshot.names.short(iri)}<TYPE>")
    if iri in catalogue.empty_types:
        notes.append("is empty: it can have no members, so no plan has a field of it")
    return notes


def _metric_details(names: Names, metric: Metric) -> _Details:
    details: _Details = {
        "definition": [line.strip() for line in metric.expression.strip().splitlines()],
        "conditions": [" ".join(condition.split()) for condition in metric.conditions],
    }
    if metric.series:
        details |= series_details(metric.series, names.short)
    return details


def _flows_using(snapshot: Snapshot, iri: str) -> list[Line]:
    """The stored flows that use the term. One that has only subtypes of a type says which."""
    catalogue = snapshot.catalogue
    names = snapshot.names
    lines: list[Line] = []
    for flow, used in catalogue.flow_uses.items():
        subtypes = sorted(names.short(other) for other in used if iri in catalogue.above.get(other, ()))
        if iri in used:
            lines.append((_flow_span(snapshot, flow),))
        elif subtypes:
            lines.append((_flow_span(snapshot, flow), Span(f", as {listing(subtypes)}")))
    return sorted(lines, key=_line_text)


def _flow_span(snapshot: Snapshot, iri: str) -> Span:
    term = snapshot.catalogue.terms[iri]
    return Span(f"{term.label} in {term.source}" if term.label else term.source, iri)


def _flow_details(snapshot: Snapshot, iri: str) -> _Details:
    from flowkb.api.flows.reader import stored_flow
    from flowkb.kb.xlm.question_record import planned_as_or_blank

    flow = stored_flow(snapshot, iri)
    meaning = planned_as_or_blank(flow).meaning
    return {
        "means": [meaning] if meaning else [],
        "nodes": [f"{node.name}: {node.optype}" for node in flow.nodes],
        "edges": [f"{edge.source} -> {edge.target}" for edge in flow.edges],
    }
