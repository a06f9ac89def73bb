"""The job that gives the page a SPARQL query's result: its first rows with their links, or a file of them all."""

import json
from itertools import islice

import flowkb
from flowkb.web.replies import JSON, WORKBOOK, json_reply
from flowkb.web.workers import Reply

_MOST_SHOWN = 1000


def query_result(store: "flowkb.Store", query: str, format: str) -> Reply:
    """The result for the `page`, or as a file. A fault in the query is a 400 with its `line` and `column`."""
    try:
        result = flowkb.query(store, query)
    except flowkb.InputError as error:
        refusal = {"message": error.message, "line": error.line, "column": error.column}
        return Reply(400, JSON, json.dumps(refusal))
    if format == "page":
        return _for_the_page(store, result)
    if format == "csv":
        return Reply(200, "text/csv", flowkb.to_csv(result))
    if format == "xlsx":
        return Reply(200, WORKBOOK, flowkb.to_xlsx(result))
    return Reply(200, "text/plain", result.serialize(format))


def _for_the_page(store: "flowkb.Store", result: "flowkb.QueryResult") -> Reply:
    """Each cell is null, or has its `text`. That of an IRI also has the `iri`, and `entry` if the catalogue has it."""
    rows = []
    for values, texts in zip(islice(result, _MOST_SHOWN), result.as_text(_MOST_SHOWN), strict=True):
        rows.append([_cell(value, text) for value, text in zip(values, texts, strict=True)])

    named = [cell for row in rows for cell in row if cell and "iri" in cell]
    entries = flowkb.find_entries(store, [cell["iri"] for cell in named])
    for cell in named:
        if entry := entries.get(cell["iri"]):
            cell["entry"] = entry.iri
            cell["label"] = entry.label

    document = {
        "kind": result.kind,
        "holds": bool(result),
        "columns": result.variables,
        "rows": rows,
        "count": sum(1 for _ in result),
        "notes": result.notes,
    }
    return json_reply(document)


def _cell(value: object, text: str) -> dict[str, str] | None:
    if value is None:
        return None
    # Only an IRI is shortened, or put in angle brackets.
    if isinstance(value, str) and value != text:
        return {"text": text, "iri": value}
    return {"text": text}
