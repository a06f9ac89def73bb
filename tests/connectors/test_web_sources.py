"""A source whose path is an HTTP URL, and Flickr's replies."""

import gzip
import json
import pickle
import socket
import time
import zlib
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

import flowkb
from flowkb import standard_pes as standard
from flowkb.connectors import web_files
from flowkb.connectors.files import opened, pinned
from tests.support.engines import batch_engines, ran, rows
from tests.support.flows import flow, node
from tests.support.servers import web_server

CSV = b"n\n1\n2\n"
COMPRESSED = gzip.compress(CSV)
ROWS = [(1,), (2,)]


def reply(body=CSV, status=200, **headers):
    return status, {name.replace("_", "-"): value for name, value in headers.items()}, body


@contextmanager
def serving(*replies):
    """The URL of a server that gives these replies in turn, and then the last again; and its requests' headers."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = replies[min(len(requests), len(replies) - 1)]
            self.headers["Path"] = self.path
            requests.append(self.headers)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            for piece in body if isinstance(body, list) else [body]:
                if isinstance(piece, float):
                    time.sleep(piece)
                else:
                    self.wfile.write(piece)

        def log_message(self, *_arguments):
            pass

    with web_server(Handler) as url:
        yield url, requests


def numbers(url):
    return flow(node("in", "FileInput", "n:integer", file_path=url))


@pytest.fixture
def waits(monkeypatch):
    """The seconds between tries, which are not waited."""
    seconds = []
    clock = type("Clock", (), {"sleep": seconds.append, "time": time.time})
    monkeypatch.setattr("urllib3.util.retry.time", clock)
    return seconds


def test_the_header_and_the_rows_are_of_one_version():
    with serving(reply(b"low,high\n1,9\n"), reply(b"high,low\n8,2\n")) as (url, _):
        made = flow(node("in", "FileInput", "low:integer high:integer", file_path=f"{url}/range.csv"))
        assert list(ran(made)) == [(1, 9)]
        assert list(ran(made)) == [(2, 8)]


@batch_engines
def test_two_sources_of_a_run_share_one_download(engine):
    with serving(reply(), reply(b"n\n9\n")) as (url, requests):
        sources = [node(name, "FileInput", "n:integer", file_path=f"{url}/a.csv") for name in "ab"]
        both = node("both", "Union", ["n:integer", "n:integer"], "n:integer", origins="ab")
        assert set(rows(flow(*sources, both), engine)) == set(ROWS)
    assert len(requests) == 1


def test_a_gate_that_waits_for_a_url_downloads_it_again(monkeypatch):
    monkeypatch.setattr("flowkb.engines.scheduler._SECONDS_BETWEEN_ASKING", 0)
    with serving(reply(b"holds\nfalse\n"), reply(b"holds\ntrue\n")) as (url, requests):
        program = flowkb.Program("program.py")
        program.part("waiting", engine="duckdb")
        program.read("status", settings={"file_path": url}, columns={"holds": "boolean"})
        program.gate("gate", input="status", connector="ready", otherwise="wait")
        program.run()
    assert len(requests) == 2


def test_a_worker_that_cannot_see_the_copy_must_get_the_same_bytes():
    with serving(reply(), reply(), reply(b"n\n9\n")) as (url, _):
        on_worker = pickle.loads(pickle.dumps(pinned(url)))
        assert not on_worker.copy.exists(), "a copy goes with the object that made it"
        with opened(on_worker) as file:
            assert file.read() == CSV
        with pytest.raises(flowkb.RunError, match="changed during the run"):
            pinned(on_worker)


@pytest.mark.parametrize(
    ("path", "answer"),
    [
        ("/a.csv.gz?signature=a.b#top", reply(COMPRESSED)),
        ("/a.csv.gz", reply(COMPRESSED, Content_Encoding="gzip")),
        ("/a.csv.gz", reply(gzip.compress(COMPRESSED), Content_Encoding="gzip")),
        ("/a.csv", reply(COMPRESSED, Content_Encoding="gzip")),
        ("/export?id=1", reply(COMPRESSED)),
        ("/a.csv", reply(zlib.compress(CSV), Content_Encoding="deflate")),
        ("/a.csv", reply(zlib.compress(CSV, wbits=-15), Content_Encoding="deflate")),
        ("/a.csv", reply(CSV, Content_Encoding="UTF-8")),
    ],
)
def test_a_body_is_decompressed_as_often_as_it_was_compressed(path, answer):
    with serving(answer) as (url, _):
        assert rows(numbers(url + path)) == ROWS


@pytest.mark.parametrize(
    "cut",
    [
        reply(CSV[:4], Content_Length=len(CSV)),
        reply(b"4\r\nn\n1\n\r\n", Transfer_Encoding="chunked"),
        reply(COMPRESSED[:-9], Content_Encoding="gzip"),
        reply(zlib.compress(CSV, level=0)[:-6], Content_Encoding="deflate"),
    ],
)
def test_a_download_that_is_cut_off_is_tried_again_and_never_read(cut, waits):
    with serving(cut, reply()) as (url, _):
        assert rows(numbers(url)) == ROWS
    with serving(cut) as (url, _), pytest.raises(flowkb.RunError, match="cut off, on each of 3 tries"):
        rows(numbers(url))


def test_a_long_deflated_body_is_whole():
    content = b"n\n" + b"1\n" * 300_000
    with serving(reply(zlib.compress(content), Content_Encoding="deflate")) as (url, _), opened(url) as file:
        assert file.read() == content


def test_a_compression_that_was_not_asked_for_is_named():
    with serving(reply(Content_Encoding="br")) as (url, _), pytest.raises(flowkb.RunError, match="Encoding is 'br'"):
        rows(numbers(url))


def test_a_redirect_keeps_the_bytes_that_the_server_has_not_escaped():
    with serving(reply(b"", 302, Location="/ü b%2F.csv".encode().decode("latin-1")), reply()) as (url, requests):
        assert rows(numbers(url)) == ROWS
    assert requests[1]["Path"] == "/%C3%BC%20b%2F.csv"


def test_retry_after_is_followed_up_to_a_bound(waits):
    with serving(reply(b"", 429, Retry_After=7), reply(b"", 503, Retry_After="soon"), reply()) as (url, _):
        assert rows(numbers(url)) == ROWS
    assert waits == [7, 0.5]
    late = reply(b"", 503, Retry_After="Fri, 31 Dec 2100 23:59:59 GMT")
    with serving(late) as (url, requests), pytest.raises(flowkb.RunError, match=r"503.*a wait of over 60 s"):
        rows(numbers(url))
    assert len(requests) == 1


def test_only_silence_times_out(monkeypatch, waits):
    monkeypatch.setattr(web_files, "_SECONDS_OF_SILENCE", 1)
    with serving(reply([b"n\n", *[0.1, b"1\n"] * 12])) as (url, requests):
        assert (len(rows(numbers(url))), len(requests)) == (12, 1)
    with serving(reply([b"n\n", 1.0])) as (url, _), pytest.raises(OSError, match=r"0\.1 s with no response"):
        standard.fetch_url(url, 0.1, 0, 100, "127.0.0.1")


def test_a_refused_connection_is_said_plainly(waits):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(flowkb.RunError, match="read: no connection was made: Connection refused, on each of 3"):
            rows(numbers(f"http://127.0.0.1:{deaf.getsockname()[1]}/a.csv"))


def test_a_login_goes_only_to_its_own_server():
    with (
        serving(reply()) as (other, others_requests),
        serving(reply(b"", 302, Location="/b.csv"), reply(b"", 302, Location=other)) as (url, requests),
    ):
        assert rows(numbers(url.replace("//", "//me:p%40ss@"))) == ROWS
    assert [request["Authorization"] for request in requests] == [f"Basic {b64encode(b'me:p@ss').decode()}"] * 2
    assert "Authorization" not in others_requests[0]


@pytest.mark.parametrize("login", ["me:hunter2x", "hunter2x"])
@pytest.mark.parametrize("answer", [reply(b"", 401), reply(b"tower_id\n\xff\n")])
def test_no_message_shows_a_login(kb, login, answer):
    with serving(answer) as (url, _):
        url = url.replace("//", f"//{login}@") + "/a.csv"
        for line in ("run --goal tower_id --source tower_locations --set tower_locations.path=", "draft "):
            failed = kb(line + url)
            assert failed.status and "***@127.0.0.1" in failed.err and "hunter2x" not in failed.out + failed.err


@pytest.mark.parametrize("name", ["api_key", "token", "sig", "X-Amz-Signature"])
def test_no_message_shows_a_key_in_the_query(kb, name):
    with serving(reply(b"", 403)) as (url, _):
        for line in ("run --goal tower_id --source tower_locations --set tower_locations.path=", "draft "):
            failed = kb(f"{line}{url}/a.csv?day=2024-01-31&{name}=hunter2x")
            assert f"?day=2024-01-31&{name}=***" in failed.err and "hunter2x" not in failed.err


def test_a_row_that_fails_is_shown_without_its_login(kb, write):
    with serving(reply(b"", 401)) as (url, _):
        photo = {"id": 1, "url_m": url.replace("//", "//me:hunter2x@")}
        write("feed.json", json.dumps({"photos": {"photo": [photo]}}))
        settings = "--set photo_feed.path=feed.json --set fetch_url.allow_private=127.0.0.1"
        failed = kb(f"run --goal header_list --source photo_feed --bind fetch_url.url=photo {settings}")
    assert "me:***@" in failed.err and "401" in failed.err and "hunter2x" not in failed.err


def test_a_draft_downloads_once_and_has_no_password(kb):
    with serving(reply(COMPRESSED)) as (url, requests):
        draft = kb("draft", url.replace("//", "//me:hunter2x@") + "/orders.csv.gz?v=1.2").ok()
    assert "me:${PASSWORD}@" in draft and ":orders a" in draft and "hunter2x" not in draft
    assert len(requests) == 1


def photos(path):
    return flow(node("feed", "FileInput", "id", file_path=path, format="flickr"))


@pytest.mark.parametrize(
    "text",
    [
        'jsonFlickrApi({"stat": "fail", "code": 100, "message": "Invalid API Key"})',
        '<?xml version="1.0" ?>\n<rsp stat="fail">\n\t<err code="100" msg="Invalid API Key" />\n</rsp>',
    ],
)
def test_flickrs_error_is_shown(text):
    with (
        serving(reply(text.encode())) as (url, _),
        pytest.raises(flowkb.RunError, match="Flickr answered with error 100: Invalid API Key"),
    ):
        ran(photos(url))


def test_flickrs_further_pages_are_named(write):
    def save_pages(*numbers):
        for number in numbers:
            page = {"page": number, "pages": "6", "photo": [{"id": number, "url_m": "a.jpg"}]}
            write(Path("pages", f"{number}.json"), json.dumps({"photos": page, "stat": "ok"}))

    save_pages(1, 3)
    (note,) = ran(photos("pages")).notes
    assert "feed did not read all of Flickr's 6 pages: it lacks page 2 and pages 4 to 6" in note
    save_pages(2, 4, 5, 6)
    assert not ran(photos("pages")).notes
