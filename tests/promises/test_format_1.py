"""A store and flows as format 1 wrote them. Users keep theirs, so the files in format-1/ never change.

The store lacks only its snapshot's graph and catalogue, which a later release never reads.
The files that were registered are not here: it has to do with its own copies.
"""

import hashlib
import json
import shutil
from decimal import Decimal
from pathlib import Path
from xml.etree import ElementTree

import pytest

import flowkb
from tests.support.turtle import steps

KEPT = Path(__file__).with_name("format-1")


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    folder = shutil.copytree(KEPT, tmp_path_factory.mktemp("kept"), dirs_exist_ok=True)
    flowkb.list_entries(flowkb.open_store(folder / "store"), "sources")
    return folder


@pytest.fixture
def store(opened, project):
    return flowkb.open_store(shutil.copytree(opened, project, dirs_exist_ok=True) / "store")


def store_with(name, content):
    """A store in format 1 that holds one file, which is not checked as registering it today would."""
    digest = hashlib.sha256(content).hexdigest()
    Path(".kb/sources").mkdir(parents=True)
    Path(".kb/sources", digest).write_bytes(content)
    Path(".kb/store.json").write_text(json.dumps({"format": 1, "standard": False, "sources": {name: digest}}))
    return flowkb.open_store()


def test_each_kind_of_source_still_says_what_it_said(store, kb):
    names = ["Höhe.owl", "bikes.ttl", "flink.json", "flows/planned.xlm", "hired.rq", "privacy.ttl", "tools.json"]
    assert sorted(each.name for each in flowkb.list_entries(store, "sources")) == names
    assert steps(flowkb.plan(store, "rider,terrain").plans[0]) == ["trips", "stations", "join", "classify_terrain"]
    assert steps(flowkb.plan(store, "Höhenkarte", have="sketch").plans[0]) == ["shade"]
    assert list(flowkb.query(store, "SELECT (COUNT(*) AS ?n) { ?pe bike:readsAFile true }")) == [(2,)]
    [meaning] = flowkb.look_up(store, "Calc", engine="flink")
    assert meaning.name == "Filter"
    assert "R2,hill,3.15" in kb("--store store run rider_terrain_fare --format csv").ok()
    paths = "--set call_records.path=a.csv --set tower_locations.path=b.csv --set draw_map.path=c.html"
    kb(f"--store store plan --goal msisdn,tower_latitude,tower_longitude --sink draw_map {paths} -o public.xlm").ok()
    assert "holds personal data" in kb("--store store validate public.xlm").no()


@pytest.mark.parametrize("encoding", ["utf-32", "utf-16-le", "utf-16-be"])
def test_a_source_in_an_encoding_that_is_no_longer_guessed_is_migrated(encoding):
    content = "<urn:x:Höhe> a <http://www.w3.org/2002/07/owl#Class> .".encode(encoding)
    assert flowkb.query(store_with("wide.ttl", content), "ASK { <urn:x:Höhe> a owl:Class }")


def test_the_store_can_still_be_changed(store, write):
    assert flowkb.register(store, write("more.ttl", "ex:more a mlv:type .")).types == 11


@pytest.mark.parametrize(
    ("name", "options", "rows"),
    [
        (
            "planned.xlm",
            {},
            [("R1", "valley", Decimal("0.75")), ("R1", "valley", Decimal("1.35")), ("R2", "hill", Decimal("3.15"))],
        ),
        ("question.xlm", {"least": "400"}, [("hill", 1260), ("valley", 540)]),
        ("rewritten.xlm", {}, [("Market Square", 540), ("Observatory", 1260)]),
    ],
)
def test_a_flow_is_still_valid_and_gives_its_rows(store, name, options, rows):
    assert flowkb.validate(store, f"flows/{name}").findings == ()
    assert sorted(flowkb.run(store, f"flows/{name}", options=options)) == rows


@pytest.mark.parametrize("encoding", ["xlm", "json", "ttl"])
def test_so_is_one_of_standard_pes_in_each_encoding(store, encoding):
    assert flowkb.validate(store, f"flows/standard.{encoding}").findings == ()
    flowkb.run(store, f"flows/standard.{encoding}")
    assert sorted(Path("words.csv").read_text().split()) == ["Mill", "Old", "Quay", "word"]


@pytest.mark.parametrize("file", sorted(KEPT.glob("flows/*.xlm")), ids=lambda file: file.name)
def test_nothing_in_a_flow_is_lost_by_reading_it(file):
    def values(text):
        found = (each for each in ElementTree.fromstring(text).iter() if each.text and each.text.strip())
        return sorted((each.tag, each.text.strip()) for each in found)

    assert values(flowkb.to_xlm(flowkb.read_flow(shutil.copy(file, ".")))) == values(file.read_bytes())


def test_a_store_opens_though_today_it_would_refuse_its_files(write):
    """The first release took Python's spelling of a number, and ran no sh:target."""
    content = b"""@prefix sh: <http://www.w3.org/ns/shacl#> .
        <urn:x:a> <urn:x:size> "1_000"^^<http://www.w3.org/2001/XMLSchema#integer> .
        <urn:x:Named> a sh:NodeShape ; sh:property [ sh:path <urn:x:name> ; sh:minCount 1 ] ;
            sh:target [ a sh:SPARQLTarget ; sh:select "SELECT ?this { ?this <urn:x:size> ?size }" ] ."""
    store = store_with("old.ttl", content)
    assert flowkb.query(store, "ASK { <urn:x:a> <urn:x:size> ?size }")
    with pytest.raises(flowkb.ValidationError, match="too few values"):
        flowkb.register(store, write("more.ttl", "ex:more a mlv:type ."))
    assert flowkb.register(store, ["more.ttl", write("name.ttl", '<urn:x:a> <urn:x:name> "A" .')]).types == 1
