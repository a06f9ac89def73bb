"""A URL in the data leads to no private address without the user's permission.

Only the servers that a test starts are connected to. The ranges are tested by the predicate alone, and names by a
resolver that stands in for DNS.
"""

import json
import re
import select
import socket
import ssl
import subprocess
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from flowkb import standard_pes as standard
from flowkb.connectors import downloads, private_addresses
from flowkb.connectors.private_addresses import is_public, read_permission

PRIVATE = """
    0.0.0.0 0.1.2.3 10.0.0.1 10.255.255.255 100.64.0.1 100.127.255.255 127.0.0.1 127.255.0.9 168.63.129.16 169.254.0.1
    172.16.0.0 172.31.255.255 192.0.0.192 192.0.2.1 192.168.1.1 198.19.0.1 224.0.0.1 240.0.0.1 255.255.255.255
    :: ::1 fe80::1 fe80::1%1 fec0::1 fc00::1 fd12::1 ff02::1 100::1 2001:db8::1 ::ffff:127.0.0.1 ::ffff:a00:1
    ::ffff:0:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1:: 2001:0:808:808::f5ff:fffe 2600::5efe:10.0.0.1
""".split()  # noqa: SIM905
PUBLIC = """
    1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255
    2600::1 2001:200::1 ::ffff:8.8.8.8 64:ff9b::8.8.8.8 2002:808:808::
""".split()  # noqa: SIM905
PLAN = "plan --goal header_list --source photo_feed --bind fetch_url.url=photo --set photo_feed.path=feed.json"


class Handler(BaseHTTPRequestHandler):
    """`/to/URL` redirects to the URL. Any other path gives a CSV file that has the Host header."""

    def do_GET(self):
        if self.path.startswith("/to/"):
            self.send_response(302)
            self.send_header("Location", self.path.removeprefix("/to/"))
            self.end_headers()
            return
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"tower_id\n{self.headers['Host']}\n".encode())

    def log_message(self, *_arguments):
        pass


class Server(ThreadingHTTPServer):
    connections = 0

    def get_request(self):
        self.connections += 1
        return super().get_request()

    def url(self, host="127.0.0.1", path="/a.csv"):
        return f"http://{host}:{self.server_port}{path}"


@pytest.fixture
def server():
    with Server(("127.0.0.1", 0), Handler) as started:
        threading.Thread(target=started.serve_forever, args=(0.02,), daemon=True).start()
        yield started
        started.shutdown()


@pytest.fixture(autouse=True)
def looked_up(monkeypatch):
    """The names that were resolved. Each in `.test` is at 127.0.0.1, and any other host must be a number."""
    names, real = [], socket.getaddrinfo

    def resolve(host, port, family=0, type=0, *_rest):
        if host.endswith(".test"):
            names.append(host)
            host = "127.0.0.1"
        return real(host, port, family, type, 0, socket.AI_NUMERICHOST)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return names


def fetched(url, *allow_private):
    return standard.fetch_url(url, 5, 2, 1000, *allow_private)["body"].decode().split()[1]


def test_the_ranges():
    assert [text for text in PRIVATE if is_public(ip_address(text))] == []
    assert [text for text in PUBLIC if not is_public(ip_address(text))] == []


def test_a_permission_covers_only_what_it_names():
    permission = read_permission("Photos.Internal, 10.1.0.0/16,[fd00::1]", "")
    for host, address in [("photos.internal.", "192.168.0.1"), ("a", "::ffff:10.1.2.3"), ("a", "fd00::1")]:
        assert permission.allows(host, ip_address(address))
    for host, address in [("a.photos.internal", "192.168.0.1"), ("a", "10.2.0.1"), ("a", "fd00::2")]:
        assert not permission.allows(host, ip_address(address))
    with pytest.raises(ValueError, match="'photos:80' is not a host name, address or network"):
        read_permission("photos:80", "")


@pytest.mark.parametrize(
    "host",
    ["127.0.0.1", "127.1", "2130706433", "0x7f.0.0.1", "0177.0.0.1", "[::ffff:127.0.0.1]", "a.test", "me@a.test"],
)
def test_no_spelling_of_a_private_address_is_connected_to(server, host):
    with pytest.raises(PermissionError, match=r"not a public address.*fetch_url\.allow_private"):
        fetched(server.url(host))
    assert server.connections == 0


@pytest.mark.parametrize("permitted", ["all", "a.test", "127.0.0.1", "10.0.0.0/8, 127.0.0.0/8"])
def test_a_permitted_host_is_resolved_once_and_asked_by_its_name(server, looked_up, permitted):
    assert fetched(server.url("a.test"), permitted) == f"a.test:{server.server_port}"
    assert looked_up == ["a.test"]


def test_each_redirect_is_judged(server):
    url = server.url("a.test", "/to/" + server.url("b.test"))
    with pytest.raises(PermissionError, match=r"b\.test is at 127\.0\.0\.1"):
        fetched(url, "a.test")
    assert server.connections == 1
    assert fetched(url, "a.test,b.test") == f"b.test:{server.server_port}"
    with pytest.raises(OSError, match="only http"):
        fetched(server.url(path="/to/" + Path("a").absolute().as_uri()), "all")
    with pytest.raises(OSError, match="redirects more than 5 times"):
        fetched(server.url(path="/to/" * 6 + "/a.csv"), "all")


@pytest.fixture
def certified(server, monkeypatch):
    """The server speaks HTTPS, as a.test."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out site.pem"
    names = ["-subj", "/CN=a.test", "-addext", "subjectAltName=DNS:a.test"]
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("site.pem", "key.pem")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(Path("site.pem").absolute()))


def test_a_certificate_must_be_that_of_the_name(server, certified):
    assert fetched(f"https://a.test:{server.server_port}/", "all") == f"a.test:{server.server_port}"
    with pytest.raises(OSError, match=r"not valid for 'b\.test'"):
        fetched(f"https://b.test:{server.server_port}/", "all")


def test_a_source_is_read_where_the_user_says_but_not_where_a_public_server_says(kb, server, monkeypatch):
    url = server.url("a.test", "/to/" + server.url("b.test"))
    line = f"run --goal tower_id --source tower_locations --format csv --set tower_locations.path={url}"
    assert "b.test" in kb(line).ok()

    # The first server now counts as public, and what it redirects to stays private.
    server.connections = 0
    monkeypatch.setattr(downloads, "is_public", lambda _address: True)
    assert not private_addresses.is_public(ip_address("127.0.0.1"))
    ran = kb(line)
    assert ran.status == 1 and "A public server redirected there" in ran.err
    assert server.connections == 1


def test_a_flow_from_before_the_option_is_valid_and_runs_once_it_is_permitted(kb, server):
    photo = {"link": server.url(), "media": {"m": server.url()}}
    Path("feed.json").write_text(json.dumps({"items": [photo]}))
    kb(f"{PLAN} -o flow.xlm").ok()
    text = Path("flow.xlm").read_text()
    assert "2280cfd3c9f876f6" in text, "the signature that released flows hold"
    entries = re.compile(r"<(param|ndprop)>.*?</\1>", re.DOTALL)
    Path("flow.xlm").write_text(entries.sub(lambda found: "" if "allow_private" in found[0] else found[0], text))

    kb("validate --strict flow.xlm").ok()
    refused = kb("run flow.xlm")
    assert refused.status == 1 and "--set fetch_url.allow_private=" in refused.err
    assert server.connections == 0
    assert "BaseHTTP" in kb("run flow.xlm --format csv --set fetch_url.allow_private=127.0.0.1").ok()


class Proxy(BaseHTTPRequestHandler):
    """It answers a GET itself, as `Handler` does, and makes tunnels only to the test's own server."""

    def do_GET(self):
        self.server.asked.append((self.requestline.rpartition(" ")[0], self.headers["Proxy-Authorization"]))
        self.path = urlsplit(self.path).path
        Handler.do_GET(self)

    def do_CONNECT(self):
        self.server.asked.append((f"CONNECT {self.path}", self.headers["Proxy-Authorization"]))
        if self.server.target is None:
            self.send_error(403)
            return
        with socket.create_connection(self.server.target) as far:
            self.send_response(200)
            self.end_headers()
            other_end = {far: self.connection, self.connection: far}
            while True:
                ready = select.select(list(other_end), [], [])[0][0]
                piece = ready.recv(1 << 16)
                if not piece:
                    return
                other_end[ready].sendall(piece)

    log_message = Handler.log_message


PROXY_LOGIN = f"Basic {b64encode(b'me:hunter2x').decode()}"


@pytest.fixture
def proxy(server, monkeypatch):
    with Server(("127.0.0.1", 0), Proxy) as started:
        started.asked = []
        started.target = server.server_address
        threading.Thread(target=started.serve_forever, args=(0.02,), daemon=True).start()
        for name in ("http_proxy", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"me:hunter2x@127.0.0.1:{started.server_port}")
        yield started
        started.shutdown()


def test_a_proxy_is_given_a_name_only_if_it_is_permitted_anywhere(server, proxy, looked_up):
    host = f"a.test:{server.server_port}"
    assert fetched(f"http://you:secret@{host}/a.csv", "a.test") == host
    assert not looked_up
    assert fetched(server.url("a.test"), "127.0.0.0/8") == host
    assert proxy.asked == [
        (f"GET http://{host}/a.csv", PROXY_LOGIN),
        (f"CONNECT 127.0.0.1:{server.server_port}", PROXY_LOGIN),
    ]


@pytest.mark.parametrize("host", ["a.test", "127.0.0.1", "2130706433"])
def test_a_proxy_is_not_asked_for_a_private_address(server, proxy, host):
    with pytest.raises(PermissionError, match="not a public address"):
        fetched(server.url(host))
    assert proxy.connections == server.connections == 0


def test_a_certificate_is_checked_through_a_proxy(server, proxy, certified):
    host = f"a.test:{server.server_port}"
    assert fetched(f"https://{host}/", "all") == fetched(f"https://{host}/", "127.0.0.1") == host
    assert proxy.asked == [(f"CONNECT {host}", PROXY_LOGIN), (f"CONNECT 127.0.0.1:{server.server_port}", PROXY_LOGIN)]
    with pytest.raises(OSError, match=r"not valid for 'b\.test'"):
        standard.fetch_url(f"https://b.test:{server.server_port}/", 5, 0, 1000, "127.0.0.1")


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_tunnel_that_is_refused_names_the_way_out(server, proxy, scheme):
    proxy.target = None
    with pytest.raises(OSError, match=r"403 Forbidden, on each of 2 tries\. .*allow_private") as raised:
        standard.fetch_url(f"{scheme}://a.test:{server.server_port}/", 5, 1, 1000, "127.0.0.1")
    assert "hunter2x" not in str(raised.value)


def test_behind_a_proxy_a_source_is_redirected_to_no_private_address(kb, server, proxy):
    line = "run --goal tower_id --source tower_locations --format csv --set tower_locations.path="
    assert "a.test" in kb(line + server.url("a.test", "/to//a.csv")).ok()
    refused = kb(line + server.url("a.test", "/to/" + server.url("b.test")))
    assert refused.status == 1 and "b.test is at 127.0.0.1" in refused.err
    assert (len(proxy.asked), server.connections) == (3, 0)


@pytest.mark.parametrize(
    ("no_proxy", "host"), [("*", "a.test"), ("b.test, .a.test", "www.a.test"), ("127.0.0.0/8", "127.0.0.1")]
)
def test_no_proxy(server, proxy, monkeypatch, no_proxy, host):
    monkeypatch.setenv("NO_PROXY", no_proxy)
    fetched(server.url(host), "all")
    assert (proxy.connections, server.connections) == (0, 1)


def test_a_proxy_of_another_kind_is_not_passed_by(server, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"socks5://me:hunter2x@127.0.0.1:{server.server_port}")
    with pytest.raises(OSError, match=r"^ALL_PROXY is not the URL of an HTTP proxy, such as http://proxy:3128$"):
        fetched(server.url(), "all")
    assert server.connections == 0
