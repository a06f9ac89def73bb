"""The jobs that read the catalogue: its entries, its proofs, its tables and its stored flows."""

import re
from dataclasses import asdict
from typing import Literal

import flowkb
from flowkb.web.replies import ignore_note, json_reply
from flowkb.web.workers import RefusalError, Reply

_NEIGHBOURS = "SELECT DISTINCT ?other {{ <{pe}> <urn:flowkb:ns#{own}> ?type . ?other <urn:flowkb:ns#{others}> ?type }}"


def entries(store: "flowkb.Store", kind: Literal["pes", "types", "metrics", "flows", "sources"]) -> Reply:
    """Every entry of one kind."""
    return json_reply([asdict(entry) for entry in flowkb.list_entries(store, kind)])


def search(store: "flowkb.Store", text: str, kind: str | None, most: int) -> Reply:
    """The best matches for the text, of one kind or of any."""
    matches = [entry for entry in flowkb.search(store, text) if kind in (None, entry.kind)]
    return json_reply([asdict(entry) for entry in matches[:most]])


def show(store: "flowkb.Store", name: str) -> Reply:
    """The description of all that has this name."""
    return json_reply([asdict(description) for description in _descriptions_of(store, name)])


def feeding(store: "flowkb.Store", name: str) -> Reply:
    """The PEs that can feed this one, and those that it can feed."""
    pe = _entry(store, name, "pe")

    def neighbours(own: str, others: str) -> list[dict[str, object]]:
        """The PEs that have the predicate `others` to a type to which this one has the predicate `own`."""
        rows = flowkb.query(store, _NEIGHBOURS.format(pe=pe.iri, own=own, others=others))
        found = flowkb.find_entries(store, [str(other) for (other,) in rows])
        pes = sorted(set(found.values()), key=lambda entry: entry.name.casefold())
        return [asdict(entry) for entry in pes]

    return json_reply({"fed_by": neighbours("needs", "provides"), "feeds": neighbours("provides", "needs")})


def why(store: "flowkb.Store", a: str, b: str) -> Reply:
    """The proof that a type is another or that a PE can feed another, or of why not.

    A proof has short names, such as `data_0943`. So the entries that it names come with it, if they have labels.
    """
    explanation = flowkb.why(store, a, b)
    words = set(re.findall(r"[\w-]+", str(explanation)))
    candidates = [*flowkb.list_entries(store, "pes"), *flowkb.list_entries(store, "types")]
    labelled = [asdict(entry) for entry in candidates if entry.label and entry.name in words]
    return json_reply({**asdict(explanation), "labelled": labelled})


def tables(store: "flowkb.Store") -> Reply:
    """The user's tables."""
    return json_reply([asdict(entry) for entry in flowkb.list_tables(store)])


def joins(store: "flowkb.Store", table: str | None) -> Reply:
    """The joins of one table or of all, as a list and as a picture."""
    listed = [asdict(join) for join in flowkb.table_joins(store, table)]
    return json_reply({"joins": listed, "svg": flowkb.draw_joins(store, table)})


def stored_flow(store: "flowkb.Store", name: str) -> Reply:
    """A stored flow's name, and the flow in words, as a picture and as xLM."""
    # The name is resolved first, so it is never taken for a file's.
    entry = _entry(store, name, "flow")
    flow = flowkb.read_flow(entry.iri, store=store)
    views = {
        "name": entry.name,
        "description": flowkb.describe(store, flow),
        "svg": flowkb.draw(store, flow, format="svg"),
        "xlm": flowkb.to_xlm(flow, on_note=ignore_note),
    }
    return json_reply(views)


def _descriptions_of(store: "flowkb.Store", name: str) -> "list[flowkb.Description]":
    """What `flowkb.show` gives. An unknown name is a 404."""
    try:
        return flowkb.show(store, name)
    except flowkb.InputError as error:
        raise RefusalError(404, str(error)) from None


def _entry(store: "flowkb.Store", name: str, kind: str) -> "flowkb.Entry":
    for description in _descriptions_of(store, name):
        if description.entry.kind == kind:
            return description.entry
    noun = "PE" if kind == "pe" else kind
    raise RefusalError(404, f"{name!r} is not a {noun}.")
