"""Who gives what, worked out at registration, so that a question looks at no PE that it does not touch.

With `trips: -> trip_id (key), start` and `stations: -> station_id (key), name`, where a start is a station_id:

    givers    start: trips; station_id: stations; ...
    holders   station_id: stations; trip_id: trips
    below     station_id: start
    links     trips: the key trip_id and the reference start; stations: the key station_id

The links are the graph of keys. A type stands between the tables that have it, so a thousand tables that share one
take a thousand entries, and not a million.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from flowkb.kb.catalogue.model import PE, Catalogue, Links, OutputIndex, Parameter, anchors, plain_name
from flowkb.kb.catalogue.names import fold
from flowkb.kb.vocabulary import IDENTIFIER


def index_outputs(catalogue: Catalogue) -> OutputIndex:
    givers: dict[str, dict[str, None]] = defaultdict(dict)
    labelled: dict[str, dict[str, None]] = defaultdict(dict)
    unindexed: dict[str, None] = {}
    links = {}
    for iri, pe in catalogue.pes.items():
        for output in _outputs(pe):
            labelled[fold(output.label)][iri] = None
            if name := plain_name(output):
                givers[name][iri] = None
            else:
                unindexed[iri] = None
        if iri not in unindexed and _has_only_simple_keys(pe):
            links[iri] = _links(catalogue, pe)

    holders = {}
    below: dict[str, list[str]] = defaultdict(list)
    for name in givers:
        holders[name] = [iri for iri in givers[name] if iri not in links or name in links[iri].keys]
        for upper in catalogue.above.get(name, ()):
            if upper != name:
                below[upper].append(name)
    return OutputIndex(
        givers=_with_tuples(givers),
        holders={name: tuple(iris) for name, iris in holders.items() if iris},
        below=_with_tuples(below),
        labelled=_with_tuples(labelled),
        links=links,
        unindexed=tuple(unindexed),
        widely_keyed=tuple(iri for iri, pe in catalogue.pes.items() if pe.is_source and _has_a_wide_key(pe)),
        feeding=_feeding_sources(catalogue),
        clearing=tuple(iri for iri, pe in catalogue.pes.items() if pe.clears),
    )


def possible_givers(catalogue: Catalogue, wanted: Parameter) -> set[str]:
    """The IRIs of the PEs that may have an output which meets the parameter. No other has."""
    names = anchors(wanted)
    if "" in names:
        return set(catalogue.pes)
    index = catalogue.outputs
    found = set(index.unindexed)
    for name in at_or_below(index, names):
        found.update(index.givers.get(name, ()))
    return found


def at_or_below(index: OutputIndex, names: Iterable[str]) -> set[str]:
    """These named types, and those below them that some PE gives."""
    found = set()
    for name in names:
        found.add(name)
        found.update(index.below.get(name, ()))
    return found


def _outputs(pe: PE) -> Iterator[Parameter]:
    for port in pe.ports:
        yield from port.parameters


def _has_only_simple_keys(pe: PE) -> bool:
    """Whether it is a source with one port, which has keys, each of one field."""
    if not pe.is_source or len(pe.ports) != 1:
        return False
    return {len(key) for key in pe.ports[0].keys} == {1}


def _has_a_wide_key(pe: PE) -> bool:
    return any(len(key) > 1 for port in pe.ports for key in port.keys)


def _links(catalogue: Catalogue, table: PE) -> Links:
    (port,) = table.ports
    top = catalogue.above.get(IDENTIFIER, (IDENTIFIER,))
    keys = []
    references = []
    for output in port.parameters:
        name = plain_name(output) or ""
        if IDENTIFIER not in catalogue.above.get(name, ()) or name in top:
            continue
        if (output.label,) in port.keys:
            keys.append(name)
        else:
            references.append(name)
    return Links(tuple(keys), tuple(references))


def _feeding_sources(catalogue: Catalogue) -> tuple[str, ...]:
    needed: set[str] = set()
    for pe in catalogue.pes.values():
        for parameter in () if pe.sink else pe.inputs:
            needed.update(anchors(parameter))

    def may_be_needed(output: Parameter) -> bool:
        name = plain_name(output)
        return name is None or "" in needed or not needed.isdisjoint(catalogue.above.get(name, (name,)))

    feeding = []
    for iri, pe in catalogue.pes.items():
        if pe.is_source and (pe.clears or any(map(may_be_needed, _outputs(pe)))):
            feeding.append(iri)
    return tuple(feeding)


def _with_tuples(index: Mapping[str, Iterable[str]]) -> dict[str, tuple[str, ...]]:
    return {key: tuple(values) for key, values in index.items()}
