"""The query operation of the SPARQL 1.1 Protocol, and its service description."""

import re
from typing import Any
from urllib.parse import parse_qs

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

import flowkb
from flowkb.web.workers import RefusalError, Reply, Workers

_FORM, _QUERY, _UPDATE = "application/x-www-form-urlencoded", "application/sparql-query", "application/sparql-update"
_DATASET = ("default-graph-uri", "named-graph-uri")
#: Each media type with its format. Among those that a client likes equally, the first is taken.
_RESULTS = {
    "application/sparql-results+json": "json",
    "application/sparql-results+xml": "xml",
    "text/csv": "csv",
    "text/tab-separated-values": "tsv",
    "application/json": "json",
    "application/xml": "xml",
}
_GRAPHS = {
    "text/turtle": "turtle",
    "application/n-triples": "ntriples",
    "application/rdf+xml": "xml",
    "application/ld+json": "json",
    "application/json": "json",
    "application/xml": "xml",
}
_DESCRIPTION = """
PREFIX sd: <http://www.w3.org/ns/sparql-service-description#>
PREFIX formats: <http://www.w3.org/ns/formats/>
CONSTRUCT {
    ?here a sd:Service ; sd:endpoint ?here ; sd:supportedLanguage sd:SPARQL11Query ; sd:defaultDataset ?dataset ;
        sd:resultFormat formats:SPARQL_Results_JSON , formats:SPARQL_Results_XML , formats:SPARQL_Results_CSV ,
            formats:SPARQL_Results_TSV , formats:Turtle , formats:N-Triples , formats:RDF_XML , formats:JSON-LD .
    ?dataset a sd:Dataset ; sd:namedGraph [ sd:name ?graph ] .
} WHERE { VALUES (?here ?dataset) { (<ENDPOINT> <ENDPOINT#dataset>) } GRAPH ?graph {} }
"""


def router(workers: Workers) -> APIRouter:
    routes = APIRouter(tags=["SPARQL"])

    async def sparql(request: Request) -> Response:
        """A query by the SPARQL 1.1 Protocol. A GET with none gives the service description."""
        try:
            given = _parameters(request, await request.body())
            if request.method != "POST" and not given:
                given["query"] = [_DESCRIPTION.replace("ENDPOINT", f"http://{request.headers['host']}/sparql")]
            if len(given.get("query", ())) != 1:
                raise RefusalError(400, "Give exactly one query.")
            dataset = [given.get(name, []) for name in _DATASET]
            accept = ",".join(request.headers.getlist("accept"))
            reply = await run_in_threadpool(workers.do, answer, given["query"][0], *dataset, accept)
        except RefusalError as refusal:
            reply = Reply(refusal.status, "text/plain", refusal.message)
        return Response(reply.content, reply.status, {"Vary": "Accept"}, reply.media_type)

    text = {"schema": {"type": "string"}}
    replies: dict[int | str, dict[str, Any]] = {
        200: {"content": dict.fromkeys(_RESULTS | _GRAPHS, text)},
        "default": {"description": "The cause of a refusal", "content": {"text/plain": text}},
    }
    graphs = [{"name": name, "in": "query", "schema": {"type": "array", "items": text["schema"]}} for name in _DATASET]
    form = {"schema": {"type": "object", "properties": {"query": text["schema"]}}}
    takes: dict[str, dict[str, Any]] = {
        "GET": {"parameters": [{"name": "query", "in": "query", **text}, *graphs]},
        "POST": {"parameters": graphs, "requestBody": {"content": {_QUERY: text, _FORM: form}}},
    }
    # The first route answers, and gives a 405 its Allow. The others describe each method for OpenAPI.
    routes.add_api_route("/sparql", sparql, methods=[*takes, "HEAD"], include_in_schema=False)
    for method, extra in takes.items():
        routes.add_api_route(
            "/sparql", sparql, methods=[method], response_class=Response, responses=replies, openapi_extra=extra
        )
    return routes


def answer(store: "flowkb.Store", query: str, default_graphs: list[str], named_graphs: list[str], accept: str) -> Reply:
    result = flowkb.query(store, query, default_graphs=default_graphs, named_graphs=named_graphs)
    offered = _GRAPHS if result.kind == "triples" else _RESULTS
    if (media_type := negotiated(accept, list(offered))) is None:
        raise RefusalError(406, f"This result can be had as {', '.join(offered)}.")
    try:
        return Reply(200, media_type, result.serialize(offered[media_type]))
    except flowkb.InputError:
        raise RefusalError(406, f"XML cannot hold this result. Ask for {next(iter(offered))}.") from None


def negotiated(accept: str, offered: list[str]) -> str | None:
    """By RFC 9110: the most specific range gives a type its weight, and a weight of 0 rules it out."""
    weights = {}
    for item in (accept.strip() or "*/*").lower().split(","):
        weight = re.search(r";\s*q\s*=\s*([01]?\.?\d+)", item)
        weights[item.partition(";")[0].strip()] = float(weight[1]) if weight else 1

    def liking(media_type: str) -> tuple[float, int]:
        ranges = (media_type, f"{media_type.partition('/')[0]}/*", "*/*")
        return next(((weights[each], -place) for place, each in enumerate(ranges) if each in weights), (0, 0))

    best = max(offered, key=liking)
    return best if liking(best)[0] else None


def _parameters(request: Request, body: bytes) -> dict[str, list[str]]:
    media_type = (
        request.headers.get("content-type", "").partition(";")[0].strip().lower() if request.method == "POST" else None
    )
    try:
        form = body if media_type == _FORM else b""
        given = parse_qs(
            b"&".join((request.scope["query_string"], form)).decode(), keep_blank_values=True, errors="strict"
        )
        if media_type == _QUERY:
            given.setdefault("query", []).append(body.decode())
    except UnicodeError:
        raise RefusalError(400, "A query must be in UTF-8.") from None
    if media_type == _UPDATE or "update" in given:
        raise RefusalError(403, "This endpoint is read-only. Only `kb register` and `kb unregister` change the store.")
    if media_type not in (None, _FORM, _QUERY):
        raise RefusalError(415, f"A query is posted as {_QUERY} or {_FORM}.")
    return given
