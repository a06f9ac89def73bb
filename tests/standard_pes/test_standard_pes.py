"""The standard PEs, against their libraries and against what was put in."""

import io
import json
import re
import socket
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import dpkt
import numpy as np
import pytest
from PIL import ExifTags, Image
from skimage import data

import flowkb
from examples.case_studies import made_data
from flowkb import standard_pes as standard
from tests.support.engines import every_engine, parquet_rows, planned, ran, rows
from tests.support.flows import EXAMPLES, flow, node
from tests.support.servers import web_server


class Site(BaseHTTPRequestHandler):
    asked = Counter()  # noqa: RUF012

    def do_GET(self):
        self.asked[self.path] += 1
        if self.path == "/slow":
            time.sleep(1)
            return
        file = Path(f"site{self.path}")
        self.send_response({"/missing": 404, "/flaky": 503 if self.asked[self.path] < 3 else 200}.get(self.path, 200))
        self.end_headers()
        self.wfile.write(file.read_bytes() if file.exists() else b"x" * 100)

    def log_message(self, *_arguments):
        pass


@pytest.fixture
def site():
    Site.asked.clear()
    with web_server(Site) as url:
        yield url


def test_fetching_tries_again_and_keeps_to_its_limits(site):
    assert standard.fetch_url(f"{site}/flaky", 5, 2, 100, "127.0.0.1")["body"] == b"x" * 100
    for url, cause in {
        f"{site}/missing": "404",
        f"{site}/slow": "timed out after 0.2 s with no response, on each of 2 tries",
        f"{site}/large": "over the limit of 99 bytes",
        Path("a").absolute().as_uri(): "only http",
    }.items():
        with pytest.raises(OSError, match=cause):
            standard.fetch_url(url, 0.2, 1, 99, "127.0.0.1")
    assert Site.asked == {"/flaky": 3, "/missing": 1, "/slow": 2, "/large": 1}


def encoded(picture, format="PNG", **more):
    saved = io.BytesIO()
    picture.save(saved, format, **more)
    return saved.getvalue()


def test_exif():
    tags = Image.Exif()
    tags.update({ExifTags.Base.Make: "Acme", ExifTags.Base.Model: "Z1"})
    tags.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FNumber] = 2.8
    tags.get_ifd(ExifTags.IFD.GPSInfo).update({1: "S", 2: (33.0, 30.0, 0.0), 3: "E", 4: (151.0, 15.0, 0.0)})
    assert standard.exif(encoded(Image.new("RGB", (4, 4)), "JPEG", exif=tags)) == {
        "camera": "Acme Z1",
        "fstop": 2.8,
        "latitude": -33.5,
        "longitude": 151.25,
    }
    assert set(standard.exif(encoded(Image.new("RGB", (4, 4)))).values()) == {None}


def test_the_spectrum_of_stripes_peaks_at_their_frequency():
    stripes = np.tile(127 + 100 * np.sin(2 * np.pi * 5 * np.arange(64) / 64), (32, 1)).astype(np.uint8)
    spectrum = abs(np.load(io.BytesIO(standard.fft(encoded(Image.fromarray(stripes)))["spectrum"])))
    assert spectrum.shape == (32, 64)
    assert spectrum[0, 1:32].argmax() + 1 == 5


def test_what_is_like_no_portrait_is_not_named(project):
    made_data.photos(project, "")
    (found,) = standard.detect_faces(Path("site/1.jpg").read_bytes())
    assert standard.recognise_face(found["face"], "portraits", 0.6) == {"person": "astronaut", "person_id": "P1"}
    assert standard.recognise_face(encoded(Image.fromarray(data.camera()[80:200, 180:300])), "portraits", 0.6) is None


@pytest.mark.parametrize("writer", [dpkt.pcap.Writer, dpkt.pcapng.Writer])
def test_a_capture_gives_the_ip_packets_that_dpkt_wrote(writer):
    four = dpkt.ip.IP(src=socket.inet_aton("192.0.2.1"), dst=socket.inet_aton("198.51.100.255"), p=6, data=b"abc")
    six = dpkt.ip6.IP6(
        src=bytes(15) + b"\1", dst=socket.inet_pton(socket.AF_INET6, "2001:db8::2"), nxt=17, plen=2, data=b"ab"
    )
    frames = [
        bytes(12) + b"\x08\x00" + bytes(four),
        bytes(12) + b"\x08\x06" + bytes(28),
        bytes(12) + b"\x81\x00\0\1\x86\xdd" + bytes(six),
    ]
    with Path("capture").open("wb") as file:
        capture = writer(file)
        for frame in frames:
            capture.writepkt(frame, 1.5)
    made = flow(
        node(
            "in",
            "FileInput",
            "captured:timestamp source destination protocol:integer bytes:integer",
            file_path="capture",
        )
    )
    at = datetime.fromtimestamp(1.5, UTC)
    assert list(ran(made)) == [(at, "192.0.2.1", "198.51.100.255", 6, 23), (at, "::1", "2001:db8::2", 17, 42)]


def test_a_capture_that_is_cut_off_is_an_error(project):
    made_data.traffic(project, 10)
    Path("cut.pcap").write_bytes(Path("captures/0000.pcap").read_bytes()[:-5])
    with pytest.raises(flowkb.RunError, match=r"cut\.pcap, packet 10: the capture is cut off"):
        ran(flow(node("in", "FileInput", "source", file_path="cut.pcap")))


@every_engine
def test_places_and_clusters_of_packets(project, engine):
    import maxminddb

    made_data.traffic(project, 600, per_file=200)
    wishes = {
        "bind": {"geoip.ipaddress": "destination"},
        "options": {"packet_capture.path": "captures", "geoip.database": "places.mmdb"},
    }
    found = rows(planned("ipaddress,country,cluster_latitude", via="grid_cluster", **wishes), engine)
    with maxminddb.open_database("places.mmdb") as reader:
        expected = [
            (
                address,
                *(
                    (r["country"]["iso_code"], r["location"]["latitude"] // 1 + 0.5)
                    if (r := reader.get(address))
                    else (None, None)
                ),
            )
            for address, *_ in found
        ]
    assert (len(found), found) == (600, expected)
    by_kmeans = planned("ipaddress,cluster_latitude", via="kmeans", **wishes)
    assert rows(by_kmeans, engine) == rows(by_kmeans)
    assert len({north for _, north in rows(by_kmeans)} - {None}) == 8


@every_engine
def test_faces_in_a_feed_get_their_addresses(project, site, engine):
    made_data.photos(project, site)
    options = {
        "photo_feed.path": "feed.json",
        "fetch_url.allow_private": "127.0.0.1",
        "recognise_face.portraits": "portraits",
        "directory.path": "directory.csv",
    }
    found = rows(planned("photo_id,emailaddress", bind={"fetch_url.url": "photo"}, options=options), engine)
    assert found == [(str(number), "astronaut@example.org") for number in (1, 2, 3)]
    assert set(Site.asked.values()) == {1}


@pytest.fixture
def towers(write):
    write("towers.csv", "tower_id,latitude,longitude\n</script>{{7*7}}{% x,51.5,-0.1\nlost,,\n")
    return lambda sink, path, **options: ran(
        planned(
            "tower_id",
            source="tower_locations",
            sink=sink,
            options={"tower_locations.path": "towers.csv", "sink.path": path}
            | {f"sink.{name}": value for name, value in options.items()},
        )
    )


def test_geojson(towers):
    towers("write_geojson", "towers.geojson")
    features = json.loads(Path("towers.geojson").read_text())["features"]
    assert [each["geometry"] for each in features] == [{"type": "Point", "coordinates": [-0.1, 51.5]}, None]
    assert features[1]["properties"]["tower_id"] == "lost"


def test_a_cell_stays_text_in_a_map(towers):
    towers("draw_map", "towers.html")
    page = Path("towers.html").read_text()
    (circle,) = json.loads(re.search(r"of (\[.*\])\) \{", page)[1])
    assert "tower_id: </script>{{7*7}}{% x" in [line.replace("\u200b", "") for line in circle[3]]
    assert "</script>{" not in page and "1 with no position" in page


def test_a_map_has_the_tiles_that_are_set(towers):
    towers("draw_map", "towers.html", tiles="tiles/{z}/{x}/{y}.png?{%", attribution="<b>{{7*7}}")
    page = Path("towers.html").read_text()
    settings = [json.loads(text) for text in re.findall(r"const (?:tiles|attribution) = (.*);", page)]
    assert settings == ["tiles/{z}/{x}/{y}.png?{%", "&lt;b&gt;{{7*7}}"]
    assert "openstreetmap" not in page
    with pytest.raises(flowkb.RunError, match="with any key filled in"):
        towers("draw_map", "towers.html", tiles="tiles/{z}/{x}/{y}.png?{key}")


def test_a_map_flow_from_before_the_tiles_option_is_valid_and_runs(kb, towers):
    towers("draw_map", "towers.html")
    Path("towers.html").unlink()
    text = Path("flow.xlm").read_text()
    assert "f6083a1e93c307ac" in text, "the signature that released flows hold"
    entries = re.compile(r"<(param|ndprop)>.*?</\1>", re.DOTALL)
    Path("flow.xlm").write_text(
        entries.sub(lambda found: "" if re.search("tiles|attribution", found[0]) else found[0], text)
    )
    kb("validate --strict flow.xlm").ok()
    kb("run flow.xlm").ok()
    assert "OpenStreetMap" in Path("towers.html").read_text()


def test_words_and_counts(write):
    write("calls.csv", "caller,tower\n1,a\n2,a\n,b\n")
    assert rows(planned("tower_id,call_count", options={"call_records.path": "calls.csv"})) == [("a", 2), ("b", 1)]
    assert [each["word"] for each in standard.split_words("It's déjà-vu, 2 times")] == [
        "It's",
        "déjà",
        "vu",
        "2",
        "times",
    ]


def test_every_standard_pe_can_run():
    from flowkb.api.store import current_snapshot
    from flowkb.planner.task.runnable import Runnable
    from flowkb.reasoner.subsumption import Subsumption

    catalogue = current_snapshot(flowkb.open_store()).catalogue
    runnable = Runnable(catalogue, Subsumption(catalogue), "duckdb")
    assert {pe.iri: cause for pe in catalogue.pes.values() if (cause := runnable.obstacle(pe))} == {}
    assert all(
        callable(getattr(standard, pe.native_code.partition(":")[2])) for pe in catalogue.pes.values() if pe.native_code
    )


@pytest.mark.slow
def test_the_case_studies_go_from_goal_to_output():
    for study in ("fft", "faces", "calls", "endpoints"):
        subprocess.run([sys.executable, EXAMPLES / "case_studies" / "study.py", study], check=True)
    assert len(parquet_rows("build/fft/spectra.parquet")) == 6
    with closing(sqlite3.connect("build/faces/people.db")) as link:
        assert link.execute("SELECT * FROM people").fetchall() == [("astronaut", "astronaut@example.org")] * 3
    known = sum(
        line.split(",")[2] < "T060"
        for file in Path("build/calls/calls").iterdir()
        for line in file.read_text().splitlines()[1:]
    )
    assert f"{known:,} rows at" in Path("build/calls/calls.html").read_text()
    assert "destination: 198.1" in Path("build/endpoints/endpoints.html").read_text()
