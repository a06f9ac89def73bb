"""The SPARQL 1.1 Protocol, by hand and through two clients."""

import json
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlencode

import pytest
import rdflib
import SPARQLWrapper
from rdflib.plugins.stores.sparqlstore import SPARQLStore

from tests.support.servers import web_server

pytestmark = pytest.mark.xdist_group("web")

BIKE, FK = rdflib.Namespace("https://example.org/bikes#"), rdflib.Namespace("urn:flowkb:ns#")
FILES = "SELECT ?file { bike:trips fk:file ?file }"
FORM, DIRECT = ({"Content-Type": f"application/{each}"} for each in ("x-www-form-urlencoded", "sparql-query"))


@pytest.mark.parametrize("method", ["GET", "POST", "POST_FORM"])
@pytest.mark.parametrize("format", ["xml", "json"])
def test_rdflib_as_a_client(served, method, format):
    graph = rdflib.Graph(SPARQLStore(f"{served[2]}sparql", method=method, returnFormat=format, context_aware=False))
    assert list(graph.objects(BIKE.trips, FK.file)) == [rdflib.Literal("trips.csv")]
    assert graph.query("ASK { <https://example.org/bikes#trips> fk:canFeed bike:price }").askAnswer


@pytest.mark.parametrize(("method", "way"), [("GET", "urlencoded"), ("POST", "urlencoded"), ("POST", "postdirectly")])
def test_sparqlwrapper_as_a_client(served, method, way):
    client = SPARQLWrapper.SPARQLWrapper(f"{served[2]}sparql", returnFormat="json")
    client.setMethod(method)
    client.setRequestMethod(way)
    client.setQuery('SELECT ?x { BIND ("é+&;東" AS ?x) }')
    assert client.queryAndConvert()["results"]["bindings"] == [{"x": {"type": "literal", "value": "é+&;東"}}]
    client.setQuery("CONSTRUCT WHERE { bike:trips fk:file ?file }")
    client.setReturnFormat("xml")
    assert list(client.queryAndConvert()) == [(BIKE.trips, FK.file, rdflib.Literal("trips.csv"))]


def test_dataset_parameters_say_which_graphs_are_seen(call):
    def values(query, **dataset):
        fields = [("query", query), *((f"{kind}-graph-uri", iri) for kind, iri in dataset.items())]
        return call("GET", f"sparql?{urlencode(fields)}", headers={"Accept": "text/csv"}).data.decode().split()[1:]

    (bikes,), (calls,) = (
        values(f"SELECT ?g {{ GRAPH ?g {{ ?pe fk:file '{file}' }} }}") for file in ("trips.csv", "towers.csv")
    )
    assert sorted(values("SELECT ?f { ?pe fk:file ?f }", default=bikes)) == ["stations.csv", "trips.csv"]
    assert values(f"SELECT ?f FROM <{bikes}> {{ bike:trips fk:file ?f }}") == ["trips.csv"]
    assert values(f"SELECT ?f FROM <{bikes}> {{ bike:trips fk:file ?f }}", default=calls) == []
    assert values("SELECT DISTINCT ?g { GRAPH ?g { ?s ?p ?o } }", named=calls) == [calls]
    assert (
        values("SELECT ?s { ?s ?p ?o }", named=calls)
        == values("SELECT ?s { GRAPH ?g { ?s ?p ?o } }", default=calls)
        == []
    )


@pytest.mark.parametrize(
    ("query", "accept", "expected"),
    [
        (FILES, "", "application/sparql-results+json"),
        (FILES, "text/html, text/csv;q=0.5, */*;q=0.1", "text/csv"),
        (FILES, "text/*, text/csv;q=0", "text/tab-separated-values"),
        ("ASK {}", "application/sparql-results+xml", "application/sparql-results+xml"),
        ("DESCRIBE bike:trips", "*/*", "text/turtle"),
        ("DESCRIBE bike:trips", "application/n-triples;q=0.9, application/ld+json", "application/ld+json"),
    ],
)
def test_content_negotiation(call, query, accept, expected):
    reply = call("POST", "sparql", body=query, headers=DIRECT | {"Accept": accept})
    assert (reply.status, reply.headers["Content-Type"].partition(";")[0], reply.headers["Vary"]) == (
        200,
        expected,
        "Accept, Origin",
    )
    assert b"trips.csv" in reply.data or b"true" in reply.data


def test_a_get_with_no_query_describes_the_service(call, served):
    graph, sd = (
        rdflib.Graph().parse(data=call("GET", "sparql").data, format="turtle"),
        rdflib.Namespace("http://www.w3.org/ns/sparql-service-description#"),
    )
    assert list(graph.objects(None, sd.endpoint)) == [rdflib.URIRef(f"{served[2]}sparql")]
    assert any("bikes.ttl" in name for name in graph.objects(None, sd.name))


@pytest.mark.parametrize(
    ("method", "path", "body", "headers", "status"),
    [
        ("GET", "?query=SELECT", None, {}, 400),
        ("GET", "?query=ASK%7B%7D&query=ASK%7B%7D", None, {}, 400),
        ("GET", "?query=ASK%7B%7D&default-graph-uri=no%20iri", None, {}, 400),
        ("GET", "?query=%FF", None, {}, 400),
        ("GET", "?query=ASK%7B%7D", None, {"Accept": "image/png"}, 406),
        ("POST", "", 'SELECT * { BIND("\\u0001" AS ?x) }', DIRECT | {"Accept": "application/xml"}, 406),
        ("POST", "", "", FORM, 400),
        ("POST", "", "ASK {}", {"Content-Type": "text/plain"}, 415),
        ("POST", "", "update=CLEAR+ALL", FORM, 403),
        ("POST", "", "CLEAR ALL", {"Content-Type": "application/sparql-update"}, 403),
        ("POST", "", "INSERT DATA { <urn:a> <urn:b> <urn:c> }", DIRECT, 400),
        ("POST", "", "ASK {} " + "#" * 1_000_000, DIRECT, 413),
        ("PUT", "", "ASK {}", DIRECT, 405),
    ],
    ids=lambda value: str(value)[:20],
)
def test_status_codes(call, method, path, body, headers, status):
    assert call(method, f"sparql{path}", body=body, headers=headers).status == status


def test_a_wrong_method_is_told_the_right_ones(call):
    assert sorted(call("PUT", "sparql").headers["Allow"].split(", ")) == ["GET", "HEAD", "POST"]


def test_service_and_load_reach_no_server(call):
    reached = []

    class Listener(BaseHTTPRequestHandler):
        def handle(self):
            reached.append(self)

    with web_server(Listener) as url:
        for query in (
            f"ASK {{ SERVICE <{url}> {{}} }}",
            f"PREFIX x: <{url}/> ASK {{ servicex:name{{}} }}",
            f"LOAD <{url}>",
        ):
            assert call("POST", "sparql", body=query, headers=DIRECT).status == 400
        disguised = f'{{ BIND("\\u005C" AS ?x) SERVICE <{url}> {{ ?a ?b ?z }} #" AS ?x)\n}}'
        assert call("POST", "sparql", body=f"SELECT * {disguised}", headers=DIRECT).status == 400
        assert (
            call("POST", "api/validate", json={"content": f"CONSTRUCT {{ ?a ?b ?z }} WHERE {disguised}"}).status == 400
        )
    assert not reached
    assert call("POST", "sparql", body='ASK { FILTER ("SERVICE" != "LOAD") }', headers=DIRECT).json()["boolean"]


def test_a_note_comes_in_a_header(call):
    reply = call("POST", "sparql", body="ASK { bike:trips fk:provide <urn:東> }".encode(), headers=DIRECT)
    assert json.loads(reply.headers["Flowkb-Notes"]) == [
        "fk:provide is in no registered file. Did you mean fk:provides?",
        "<urn:東> is in no registered file.",
    ]


def test_each_recipe_of_the_page_finds_something(call):
    for title, query in call("GET", "static/recipes.json").json().items():
        reply = call("POST", "sparql", body=query, headers=DIRECT | {"Accept": "text/csv, application/n-triples"})
        assert reply.status == 200 and (reply.data.count(b"\n") > 1 or "nothing" in title or "outputs" in title), title


def cors(reply):
    return {name.lower(): value for name, value in reply.headers.items() if name.lower().startswith("access-control")}


def test_a_named_origin_may_use_the_endpoint(call, other_site):
    origin = {"Origin": other_site, "Sec-Fetch-Site": "same-site"}
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "content-type"}
    preflight = call("OPTIONS", "sparql", headers=origin | asking)
    assert (preflight.status, preflight.headers["Vary"]) == (204, "Origin")
    assert cors(preflight) == {
        "access-control-allow-origin": other_site,
        "access-control-allow-methods": "GET, HEAD, POST",
        "access-control-allow-headers": "Accept, Content-Type, X-Requested-With",
        "access-control-expose-headers": "Flowkb-Notes",
    }
    for query, status in (("ASK {}", 200), ("ASK {", 400)):
        reply = call("POST", "sparql", body=query, headers=DIRECT | origin)
        assert (reply.status, reply.headers["Vary"]) == (status, "Accept, Origin")
        assert cors(reply)["access-control-allow-origin"] == other_site
    assert call("GET", "sparql", headers={"Origin": "https://yasgui.example"}).status == 200
    assert call("GET", "sparql", headers=origin | {"Host": "example.org"}).status == 403


def test_a_named_origin_may_use_nothing_else_and_no_other_origin_anything(call, other_site):
    asking = {"Access-Control-Request-Method": "POST"}
    paths = ["api/preview", "api/result", "api/first-rows", "api/query", "api/plan", "sparql/", "static/api.js", ""]
    attempts = [(other_site, path) for path in paths]
    for origin in ("null", "*", "http://yasgui.example", "https://yasgui.example:8", "https://yasgui.example.org"):
        attempts.append((origin, "sparql"))
    for origin, path in attempts:
        for method in ("OPTIONS", "GET", "POST"):
            reply = call(method, path, headers={"Origin": origin} | asking)
            assert (reply.status, cors(reply)) == (403, {}), (origin, path, method)


@pytest.mark.parametrize(
    "origin", ["*", "null", "", "https://*.example.org", "localhost:3000", "http://a/b", "file://"]
)
def test_only_one_whole_origin_can_be_named(kb, origin):
    assert "--allow-origin cannot take" in kb("serve --allow-origin", origin).refused()
