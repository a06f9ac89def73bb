"""Sending one GET request, directly or through a proxy, to an address that is permitted.

A host's name is resolved once, and the connection goes to an address that was checked. Neither urllib3 nor a proxy
resolves the name again, since a second answer could differ from the one that was checked. So a proxy is asked for a
tunnel to the address. It is given the name only if the host is permitted wherever it is.
"""

import socket
from base64 import b64encode
from contextlib import suppress
from functools import cache
from ipaddress import ip_address
from typing import Any, NamedTuple
from urllib.parse import unquote_to_bytes

import urllib3
from urllib3.connection import HTTPConnection
from urllib3.util import Url

from flowkb.connectors.private_addresses import Address, Permission
from flowkb.connectors.proxies import proxy_for

_PORTS = {"http": 80, "https": 443}
_CONNECTIONS_PER_HOST = 8


class TransientError(OSError):
    """A failure that another try may not meet. It has the server's response, if there was one."""

    def __init__(self, cause: str, response: urllib3.BaseHTTPResponse | None = None) -> None:
        super().__init__(cause)
        self.response = response


class Origin(NamedTuple):
    """The server that a URL names."""

    scheme: str
    host: str
    port: int


class Answer(NamedTuple):
    #: Its body is still to be read.
    response: urllib3.BaseHTTPResponse
    #: Where it came from, or None if only a proxy knows.
    address: Address | None


def origin_of(url: Url) -> Origin:
    if url.scheme not in _PORTS:
        raise OSError("only http and https URLs are fetched")
    if not url.host:
        raise ValueError("no host")
    return Origin(url.scheme, url.host.strip("[]"), url.port or _PORTS[url.scheme])


def get(url: Url, permission: Permission, timeout: float) -> Answer:
    """The answer to one request, with no retry and no redirect. It raises PermissionError for a refused address."""
    origin = origin_of(url)
    proxy = proxy_for(*origin)
    if proxy is None:
        return _first_answer(url, _permitted_addresses(origin.host, permission), None, timeout)

    address = _as_address(origin.host)
    if address is not None:
        _permitted_addresses(origin.host, permission)
    if address is not None or permission.allows_anywhere(origin.host):
        return Answer(_by_proxy(url, proxy, timeout), address)
    try:
        return _first_answer(url, _permitted_addresses(origin.host, permission), proxy, timeout)
    except (TransientError, urllib3.exceptions.ProxyError) as error:
        cause = error if isinstance(error, TransientError) else proxy_failure(error)
        why = f"The proxy is given only an address of {origin.host} that flowkb has checked"
        raise TransientError(f"{cause}. {why}. {permission.remedy}") from None


def proxy_failure(error: urllib3.exceptions.ProxyError) -> str:
    return f"the proxy failed: {connection_failure(error.original_error)}"


def connection_failure(error: Exception) -> str:
    """The system's words for a failure, without the names of urllib3's objects."""
    for inner in (error.__cause__, *error.args, error):
        if isinstance(inner, OSError):
            return inner.strerror or str(inner)
    return str(error)


def _permitted_addresses(host: str, permission: Permission) -> list[Address]:
    """The addresses of the host that may be connected to. It raises PermissionError if there is none."""
    addresses = _resolve(host)
    permitted = [address for address in addresses if permission.allows(host, address)]
    if permitted:
        return permitted
    if host == str(addresses[0]):
        raise PermissionError(f"{host} is not a public address. {permission.remedy}")
    raise PermissionError(f"{host} is at {addresses[0]}, which is not a public address. {permission.remedy}")


def _resolve(host: str) -> list[Address]:
    try:
        answers = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except socket.gaierror as error:
        raise TransientError(f"the host {host} cannot be found: {error.strerror}") from None
    addresses = []
    for *_, socket_address in answers:
        text = str(socket_address[0])
        # A link-local IPv6 address means nothing without the number of its interface.
        if len(socket_address) == 4 and socket_address[3] and "%" not in text:
            text += f"%{socket_address[3]}"
        addresses.append(ip_address(text))
    return addresses


def _as_address(host: str) -> Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def _first_answer(url: Url, addresses: list[Address], proxy: Url | None, timeout: float) -> Answer:
    for address in addresses[:-1]:
        with suppress(urllib3.exceptions.ConnectTimeoutError, urllib3.exceptions.ProxyError):
            return Answer(_from_address(url, address, proxy, timeout), address)
    return Answer(_from_address(url, addresses[-1], proxy, timeout), addresses[-1])


def _from_address(url: Url, address: Address, proxy: Url | None, timeout: float) -> urllib3.BaseHTTPResponse:
    """The response of this address. The request names the URL's host, and the certificate must be that host's."""
    scheme, host, port = origin_of(url)
    if proxy is not None and scheme == "http":
        return _through_plain_tunnel(url, address, proxy, timeout)
    pool = _pools(proxy).connection_from_host(str(address), port, scheme, {"server_hostname": host.rstrip(".")})
    return pool.urlopen("GET", url.request_uri, assert_same_host=False, **_request_options(url, timeout))


def _by_proxy(url: Url, proxy: Url, timeout: float) -> urllib3.BaseHTTPResponse:
    """The response of whichever address the proxy finds for the URL's host."""
    without_login = url._replace(auth=None, fragment=None, path=url.path or "/")
    return _pools(proxy).urlopen("GET", without_login.url, **_request_options(url, timeout))


def _through_plain_tunnel(url: Url, address: Address, proxy: Url, timeout: float) -> urllib3.BaseHTTPResponse:
    """The response of this address, for an http URL. urllib3's pools make tunnels only for https.

    A proxy that is given `http://ADDRESS/` instead rewrites the Host header, and so may fetch another site's page.
    """
    scheme, host, port = origin_of(proxy)
    if scheme == "https":
        raise OSError(f"an http URL cannot be checked through an https proxy. Add {url.host} to NO_PROXY")
    connection = HTTPConnection(host, port, timeout=timeout)
    connection.set_tunnel(str(address), origin_of(url).port, _login_header("Proxy-Authorization", proxy))
    headers = _headers(url) | {"Connection": "close"}
    try:
        try:
            connection.connect()
        except (OSError, urllib3.exceptions.HTTPError) as error:
            raise urllib3.exceptions.ProxyError("no tunnel", error) from None
        connection.request("GET", url.request_uri, headers=headers, preload_content=False)
        return connection.getresponse()
    except BaseException:
        connection.close()
        raise


@cache
def _pools(proxy: Url | None) -> urllib3.PoolManager:
    if proxy is None:
        return urllib3.PoolManager(maxsize=_CONNECTIONS_PER_HOST)
    login = _login_header("Proxy-Authorization", proxy)
    return urllib3.ProxyManager(proxy._replace(auth=None).url, proxy_headers=login, maxsize=_CONNECTIONS_PER_HOST)


def _request_options(url: Url, timeout: float) -> dict[str, Any]:
    return {"headers": _headers(url), "timeout": timeout, "retries": False, "redirect": False, "preload_content": False}


def _headers(url: Url) -> dict[str, str]:
    scheme, _, port = origin_of(url)
    host = (url.host or "").rstrip(".")
    if port != _PORTS[scheme]:
        host += f":{port}"
    return {"Host": host, "User-Agent": "flowkb"} | _login_header("Authorization", url)


def _login_header(name: str, url: Url) -> dict[str, str]:
    """The header for Basic authentication as the URL's `user:password@`, or none if it has no login."""
    if not url.auth:
        return {}
    user, _, password = url.auth.partition(":")
    login = unquote_to_bytes(f"{user}:{password}")
    return {name: f"Basic {b64encode(login).decode()}"}
