"""The record of a run: what it says, how the records of several runs join up, and what it never shows."""

import json
import runpy
import socket
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import pytest
import rdflib

import flowkb
from flowkb.connectors.data_versions import without_secrets
from flowkb.kb.vocabulary import PACKAGE
from tests.support.engines import every_engine, ran, uses_spark
from tests.support.flows import flow, node, saved
from tests.support.servers import web_server

PREFIXES = {"prov": rdflib.PROV, "dcterms": rdflib.DCTERMS, "fk": "urn:flowkb:ns#"}
CAME_FROM = "SELECT ?output ?source { ?o rdfs:label ?output ; prov:wasDerivedFrom+/rdfs:label ?source }"


@pytest.fixture(autouse=True)
def data(write):
    write("a.csv", "n\n1\n2\n")
    write("b.csv", "n\n3\n")


def store_node(name, place, direction, **settings):
    """A node for a file, or for a table that is given as its connection and its name."""
    if isinstance(place, str):
        return node(name, f"File{direction}", "n:integer", file_path=place, **settings)
    return node(name, f"Table{direction}", "n:integer", connection=place[0], table=place[1], **settings)


def copy(source, target, record, engine="duckdb", **settings):
    made = flow(store_node("in", source, "Input"), store_node("out", target, "Output", **settings))
    return ran(made, engine, provenance=f"runs/{record}.ttl", counts=False)


def asked(query):
    """The rows that rdflib finds in all the records."""
    graph = rdflib.Graph()
    for file in Path("runs").iterdir():
        graph.parse(file)
    return sorted(tuple(value.toPython() for value in row) for row in graph.query(query, initNs=PREFIXES))


@every_engine
def test_an_output_derives_only_from_what_feeds_its_sink(engine):
    sources = store_node("a", "a.csv", "Input"), store_node("b", "b.csv", "Input")
    sinks = store_node("x", "x.csv", "Output"), store_node("y", "y.csv", "Output")
    union = node("both", "Union", ["n:integer"] * 2, origins="ab")
    made = flow(*sources, union, *sinks, edges="a>x a>both b>both>y")
    assert ran(made, engine, provenance="runs/1.ttl", counts=False).nodes == ()
    assert asked(CAME_FROM) == [("x.csv", "a.csv"), ("y.csv", "a.csv"), ("y.csv", "b.csv")]
    assert asked("SELECT ?file ?rows { [] rdfs:label ?file ; fk:writtenBy [] ; fk:rows ?rows }") == [
        ("x.csv", 2),
        ("y.csv", 3),
    ]
    assert asked('SELECT ?rows ?on { [] rdfs:label "b" ; fk:rows ?rows ; fk:ranOn ?on }') == [(1, engine)]
    ((start, end),) = asked("SELECT ?start ?end { [] prov:startedAtTime ?start ; prov:endedAtTime ?end }")
    assert start < end


@pytest.mark.parametrize("kind", ["file", "folder", "duckdb", "sqlite", "postgres"])
def test_runs_join_up_at_the_version_that_was_read(kind, request):
    written, read = "m.csv", "./m*.csv"
    if kind == "folder":
        written, read = "parts/", "parts"
    elif kind == "duckdb":
        written, read = ("duckdb:///m.duckdb", "middle"), ("duckdb:///./m.duckdb", "main.MIDDLE")
    elif kind == "sqlite":
        written, read = ("sqlite:///m.db", "middle"), ("m.db", "MIDDLE")
    elif kind == "postgres":
        url = request.getfixturevalue("postgres")
        written, read = (url, "middle"), (url, "public.middle")
    copy("a.csv", written, 1)
    if isinstance(written, tuple):
        copy("b.csv", (written[0], "beside"), "beside")
    copy(read, "first.csv", 2)
    copy("b.csv", written, 3)
    copy(read, "second.csv", 4)
    two_runs_back = CAME_FROM.replace("prov:wasDerivedFrom+", "prov:wasDerivedFrom/prov:wasDerivedFrom")
    assert asked(two_runs_back) == [("first.csv", "a.csv"), ("second.csv", "b.csv")]
    assert not any("hunter2x" in file.read_text() for file in Path("runs").iterdir())


def test_a_run_inside_the_database_has_a_record(postgres):
    copy("a.csv", (postgres, "inside"), 1)
    copy((postgres, "inside"), (postgres, "inside_too"), 2, "postgres")
    ((place, rows),) = asked(
        'SELECT ?at ?rows { [] prov:atLocation ?at ; fk:rows ?rows ; prov:wasDerivedFrom/prov:wasDerivedFrom/rdfs:label "a.csv" }'
    )
    assert (place.partition("#")[2], rows) == ("public.inside_too", 2)
    assert "localhost" not in place and "127.0.0.1" not in place


def test_a_table_that_is_added_to_keeps_its_earlier_sources():
    copy("a.csv", ("m.db", "t"), 1, mode="append")
    copy("b.csv", ("m.db", "t"), 2, mode="append")
    copy(("m.db", "t"), "all.csv", 3)
    sources = {source for output, source in asked(CAME_FROM) if output == "all.csv"}
    assert sources == {"a.csv", "b.csv", "t in m.db"}


def test_a_file_that_replaces_its_source_is_another_entity():
    copy("a.csv", "a.csv", 1)
    assert asked("SELECT (?new = ?old AS ?same) { ?new prov:wasDerivedFrom ?old }") == [(False,)]


def test_records_register_together_with_no_remark(kb, bikes):
    kb("run --goal rider,ride_time --sink write_file --set sink.path=rides.csv --provenance runs/1.ttl -q").ok()
    kb("run --goal station_name --provenance runs/2.jsonld").ok()
    Path("count.sql").write_text("SELECT count(*) AS n FROM rides")
    kb("run count.sql --tables . --provenance runs/3.rdf").ok()
    registered = kb("register runs")
    assert "warning" not in registered.ok() + registered.err
    found = kb("query --format csv", "SELECT ?o { [] rdfs:label ?o ; prov:wasDerivedFrom+/fk:dataOf bike:trips }")
    assert sorted(found.ok().splitlines()[1:]) == ["rides.csv", "the result of count"]
    recipes = json.loads((PACKAGE / "web/static/recipes.json").read_text())
    assert "rides.csv" in kb("query", recipes["Which outputs came from which sources"]).ok()
    assert "a registered file" in kb("run --goal rider --provenance runs/1.ttl").refused()


def test_each_term_is_one_of_prov_o():
    copy("a.csv", ("m.db", "t"), 1)
    copy("b.csv", ("m.db", "t"), 2, mode="append")
    terms = {term for triple in asked("SELECT ?p (STR(?o) AS ?value) { ?s ?p ?o }") for term in triple}
    own = {rdflib.URIRef(term) for term in terms if term.startswith(str(rdflib.PROV))}
    assert len(own) > 12 and own <= set(dir(rdflib.PROV))


def test_a_location_names_the_machine(monkeypatch, project):
    monkeypatch.setattr(socket, "gethostname", lambda: "Ada")
    copy("a.csv", "é x.csv", 1)
    assert asked("SELECT ?at { [] fk:writtenBy [] ; prov:atLocation ?at }") == [
        (f"file://ada{project}/%C3%A9%20x.csv",)
    ]


def test_no_secret_and_no_value_of_a_variable_is_written(monkeypatch, project):
    monkeypatch.setenv("OUT", "hush")
    with web_server(partial(SimpleHTTPRequestHandler, directory=project)) as url:
        copy(f"{url.rstrip('/')}/a.csv?sig=hush&hush", "${OUT}/x.csv", 1)
    assert "hush" not in Path("runs/1.ttl").read_text()
    ((output, source),) = asked(CAME_FROM)
    assert (output, source.rpartition("/")[2]) == ("${OUT}/x.csv", "a.csv?sig=***&***")


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("api_key", "hush", "***"),
        ("header", "Authorization: Bearer hush", "Authorization: Bearer ***"),
        ("file_path", "s3://me:hu/sh@bucket/a.csv", "s3://bucket/a.csv"),
        ("url", "https://hush@example.org/a", "https://example.org/a"),
        ("url", "https://example.org:8080/@ann/a", "https://example.org:8080/@ann/a"),
        ("connection", "host=db password=hush", "host=db password=***"),
    ],
)
def test_a_setting_loses_its_secret_and_keeps_the_rest(name, value, shown):
    assert without_secrets(name, value) == shown


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("in.ttl", "have the same file"),
        ("out.ttl", "have the same file"),
        ("flow.ttl", "is the flow"),
        ("a.csv", "provenance is RDF"),
        ("a.csv/run.ttl", "cannot be written"),
        (".", "is a folder"),
        ("run.ttl --preview 1", "takes no --provenance"),
    ],
)
def test_the_file_is_checked_before_the_run(kb, file, cause):
    Path("in.ttl").write_text("n\n1\n")
    made = flow(store_node("in", "in.ttl", "Input"), store_node("out", "out.ttl", "Output"))
    flowkb.write_flow(made, "flow.ttl")
    assert cause in kb(f"run flow.ttl --provenance {file}").refused()
    assert not Path("out.ttl").exists()


def test_a_failed_run_leaves_the_record_of_the_output_that_stays(write):
    copy("a.csv", "x.csv", 1)
    before = Path("runs/1.ttl").read_text()
    write("a.csv", "n\nnot a number\n")
    with pytest.raises(flowkb.RunError):
        copy("a.csv", "x.csv", 1)
    assert Path("runs/1.ttl").read_text() == before


def test_a_job_that_fails_records_what_it_has_published():
    program = flowkb.Program("job.py")
    turns = [("one", "a.csv", "x.csv"), ("two", "x.csv", "y.csv"), ("three", "missing.csv", "z.csv")]
    for name, source, target in turns:
        program.part(name, engine="duckdb", transformation=name)
        program.read(name, settings={"file_path": source}, columns={"n": "integer"})
        program.write(input=name, settings={"file_path": target})
        program.part(f"after {name}", engine="duckdb")
        program.gate(f"after_{name}", connector=name, after=[name])
    with pytest.raises(flowkb.RunError):
        program.run(provenance="runs/job.ttl")
    assert asked(CAME_FROM) == [("x.csv", "a.csv"), ("y.csv", "a.csv"), ("y.csv", "x.csv")]
    assert asked("SELECT ?outcome { [] prov:endedAtTime [] ; fk:outcome ?outcome }") == [("failed",)]


def test_a_saved_program_takes_the_flag(monkeypatch):
    made = saved(flow(store_node("in", "a.csv", "Input"), store_node("out", "x.csv", "Output")))
    Path("saved.py").write_text(flowkb.generate(flowkb.open_store(), made))
    monkeypatch.setattr("sys.argv", ["saved.py", "--provenance", "runs/1.nt"])
    runpy.run_path("saved.py", run_name="__main__")
    assert asked(CAME_FROM) == [("x.csv", "a.csv")]


@uses_spark
def test_a_stream_that_goes_on_revises_its_output(write):
    made = flow(store_node("in", "in", "Input", stream="true"), store_node("out", "x.csv", "Output"))
    for number in (1, 2):
        write(f"in/{number}.csv", f"n\n{number}\n")
        ran(made, "spark-streaming", checkpoint="state", provenance=f"runs/{number}.ttl")
    assert asked("SELECT ?source { [] prov:wasRevisionOf/prov:wasDerivedFrom/rdfs:label ?source }") == [("in/1.csv",)]
    assert ("x.csv", "in/2.csv") in asked(CAME_FROM)
