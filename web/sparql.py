"""The query operation of the SPARQL 1.1 Protocol, and its service description."""

import json
import re
from typing import Any
from urllib.parse import parse_qs

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

import flowkb
from flowkb.web.negotiation import choose_media_type
from flowkb.web.workers import RefusalError, Reply, Workers

_FORM = "application/x-www-form-urlencoded"
_QUERY = "application/sparql-query"
_UPDATE = "application/sparql-update"
_DEFAULT_GRAPHS = "default-graph-uri"
_NAMED_GRAPHS = "named-graph-uri"
_NOTES_HEADER = "Flowkb-Notes"
#: In characters. Clients refuse a long header.
_LONGEST_NOTE = 300

#: Each media type with its format. Among those that a client likes equally, the first is taken.
_RESULT_FORMATS = {
    "application/sparql-results+json": "json",
    "application/sparql-results+xml": "xml",
    "text/csv": "csv",
    "text/tab-separated-values": "tsv",
    "application/json": "json",
    "application/xml": "xml",
}
_GRAPH_FORMATS = {
    "text/turtle": "turtle",
    "application/n-triples": "ntriples",
    "application/rdf+xml": "xml",
    "application/ld+json": "json",
    "application/json": "json",
    "application/xml": "xml",
}

_GRAPH_KEYWORD = re.compile(r"(?<![?$:])\b(?:GRAPH|FROM)\b", re.IGNORECASE)

#: The query that makes the service description, once ENDPOINT is replaced with the URL.
_SERVICE_DESCRIPTION = """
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
    """The routes of `/sparql`."""
    routes = APIRouter(tags=["SPARQL"])

    async def sparql(request: Request) -> Response:
        """A query by the SPARQL 1.1 Protocol. A GET with none gives the service description."""
        try:
            reply = await _reply_to(request, workers)
        except RefusalError as refusal:
            reply = Reply(refusal.status, "text/plain", refusal.message)
        headers = {"Vary": "Accept"}
        if reply.notes:
            # The formats of results have no place for them. JSON's escapes keep any text within a header's ASCII.
            headers[_NOTES_HEADER] = json.dumps([note[:_LONGEST_NOTE] for note in reply.notes])
        return Response(reply.content, reply.status, headers, reply.media_type)

    # The first route answers, and gives a 405 its Allow. The others describe each method for OpenAPI.
    routes.add_api_route("/sparql", sparql, methods=["GET", "POST", "HEAD"], include_in_schema=False)
    for method, request_schema in _request_schemas().items():
        routes.add_api_route(
            "/sparql",
            sparql,
            methods=[method],
            response_class=Response,
            responses=_response_schemas(),
            openapi_extra=request_schema,
        )
    return routes


def answer(store: "flowkb.Store", query: str, default_graphs: list[str], named_graphs: list[str], accept: str) -> Reply:
    """The job for a worker: the query's result, in the format that the `Accept` header asks for."""
    result = flowkb.query(store, query, default_graphs=default_graphs, named_graphs=named_graphs)
    offered = _GRAPH_FORMATS if result.kind == "triples" else _RESULT_FORMATS
    media_type = choose_media_type(accept, list(offered))
    if media_type is None:
        raise RefusalError(406, f"This result is available as {', '.join(offered)}.")
    try:
        return Reply(200, media_type, result.serialize(offered[media_type]), result.notes)
    except flowkb.InputError:
        default = next(iter(offered))
        raise RefusalError(406, f"XML cannot hold this result. Ask for {default}.") from None


def may_name_graphs(query: str) -> bool:
    """Whether the query has the word GRAPH or FROM, and so may need the named graphs."""
    return bool(_GRAPH_KEYWORD.search(query))


async def _reply_to(request: Request, workers: Workers) -> Reply:
    parameters = _protocol_parameters(request, await request.body())
    queries = parameters.get("query", [])
    if request.method != "POST" and not parameters:
        queries = [_SERVICE_DESCRIPTION.replace("ENDPOINT", f"http://{request.headers['host']}/sparql")]
    if len(queries) != 1:
        raise RefusalError(400, "Give exactly one query.")

    default_graphs = parameters.get(_DEFAULT_GRAPHS, [])
    named_graphs = parameters.get(_NAMED_GRAPHS, [])
    accept = ",".join(request.headers.getlist("accept"))
    names_graphs = bool(default_graphs or named_graphs or may_name_graphs(queries[0]))
    arguments = (queries[0], default_graphs, named_graphs, accept)
    return await run_in_threadpool(workers.do, answer, *arguments, is_query=True, names_graphs=names_graphs)


def _protocol_parameters(request: Request, body: bytes) -> dict[str, list[str]]:
    """The values of each parameter, from the URL and from a posted form. A posted query counts as `query`."""
    posted_type = None
    if request.method == "POST":
        posted_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()

    encoded = request.scope["query_string"]
    if posted_type == _FORM:
        encoded += b"&" + body
    try:
        parameters = parse_qs(encoded.decode(), keep_blank_values=True, errors="strict")
        if posted_type == _QUERY:
            parameters.setdefault("query", []).append(body.decode())
    except UnicodeError:
        raise RefusalError(400, "A query must be in UTF-8.") from None

    if posted_type == _UPDATE or "update" in parameters:
        raise RefusalError(403, "This endpoint is read-only. Only `kb register` and `kb unregister` change the store.")
    if posted_type not in (None, _FORM, _QUERY):
        raise RefusalError(415, f"A query is posted as {_QUERY} or {_FORM}.")
    return parameters


def _request_schemas() -> dict[str, dict[str, Any]]:
    """What OpenAPI says that each method takes. FastAPI cannot work it out, since the route reads the raw request."""
    text = {"type": "string"}
    query = {"name": "query", "in": "query", "schema": text}
    graphs = []
    for name in (_DEFAULT_GRAPHS, _NAMED_GRAPHS):
        graphs.append({"name": name, "in": "query", "schema": {"type": "array", "items": text}})
    bodies = {
        _QUERY: {"schema": text},
        _FORM: {"schema": {"type": "object", "properties": {"query": text}}},
    }
    return {
        "GET": {"parameters": [query, *graphs]},
        "POST": {"parameters": graphs, "requestBody": {"content": bodies}},
    }


def _response_schemas() -> dict[int | str, dict[str, Any]]:
    text = {"schema": {"type": "string"}}
    return {
        200: {"content": dict.fromkeys(_RESULT_FORMATS | _GRAPH_FORMATS, text)},
        "default": {"description": "The cause of a refusal", "content": {"text/plain": text}},
    }
