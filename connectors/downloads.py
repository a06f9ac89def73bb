"""Downloading one URL whole, within limits: its tries, its redirects and its body.

urllib3's `Retry` counts the tries and waits between them. A try here includes the body, so one that is cut off is
tried again too. Redirects are followed here and not by urllib3, since each must be checked.
"""

import gzip
import re
import zlib
from collections.abc import Iterator
from dataclasses import replace
from http.client import HTTPException
from itertools import chain
from string import punctuation
from typing import IO
from urllib.parse import quote, urljoin

from urllib3 import BaseHTTPResponse, Retry, exceptions
from urllib3.util import Url, parse_url

from flowkb.connectors.http_requests import TransientError, connection_failure, get, origin_of, proxy_failure
from flowkb.connectors.private_addresses import Permission, is_public

#: For a URL that is the path of a source.
NAMED_BY_USER = Permission("A public server redirected there. To read it, make that URL the path.", trusts_url=True)

#: The HTTP statuses after which another try may succeed.
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
_PARTIAL_CONTENT = 206
_MOST_REDIRECTS = 5
#: In seconds. A server whose Retry-After asks for more is not asked again.
_LONGEST_WAIT = 60
_PIECE_BYTES = 1 << 16
#: A Content-Encoding with one of these is not decoded here, unless it is gzip or deflate alone.
_UNDECODED = re.compile(r"\b(?:br|zstd|compress|gzip|deflate)\b")


def download(
    url: str, file: IO[bytes], timeout: float, retries: int, max_bytes: int, permission: Permission
) -> dict[str, str]:
    """Write the body to the file, and give the headers. `timeout` is the longest silence, in seconds.

    It raises OSError, with the cause in words that have no part of the URL but its host.
    """
    retry = Retry(total=max(retries, 0), backoff_factor=0.25, backoff_max=10)
    while True:
        try:
            return _try(url, file, timeout, max_bytes, permission)
        except TransientError as error:
            retry = _after_waiting(retry, error)
        file.seek(0)
        file.truncate()


def _after_waiting(retry: Retry, error: TransientError) -> Retry:
    """The tries that are left, once it is time for the next. It raises OSError if there is to be none."""
    try:
        retry = retry.increment("GET", error=error)
    except exceptions.MaxRetryError:
        cause, full_stop, advice = str(error).partition(". ")
        if retry.history:
            cause += f", on each of {len(retry.history) + 1} tries"
        raise OSError(cause + full_stop + advice) from None
    try:
        seconds = error.response and retry.get_retry_after(error.response)
    except (exceptions.InvalidHeader, ValueError):
        seconds = None
    if seconds and seconds > _LONGEST_WAIT:
        raise OSError(f"{error}, and asks for a wait of over {_LONGEST_WAIT} s. Try again later") from None
    retry.sleep(error.response if seconds else None)
    return retry


def _try(url: str, file: IO[bytes], timeout: float, max_bytes: int, permission: Permission) -> dict[str, str]:
    try:
        response = _last_response(parse_url(url), timeout, permission)
        try:
            _check_status(response)
            _copy_body(response, file, max_bytes)
        except BaseException:
            response.close()
            raise
        finally:
            response.release_conn()
    except exceptions.ProxyError as error:
        raise TransientError(proxy_failure(error)) from None
    except exceptions.NewConnectionError as error:
        raise TransientError(f"no connection was made: {connection_failure(error)}") from None
    except (exceptions.TimeoutError, TimeoutError):
        raise TransientError(f"it timed out after {timeout:g} s with no response") from None
    except ValueError:
        raise OSError("this is not a URL") from None
    except (exceptions.HTTPError, HTTPException, ConnectionError) as error:
        raise TransientError(connection_failure(error)) from None
    return dict(response.headers)


def _last_response(url: Url, timeout: float, permission: Permission) -> BaseHTTPResponse:
    """The response at the end of the URL's redirects, with its body still to be read."""
    for _ in range(_MOST_REDIRECTS + 1):
        response, address = get(url, permission, timeout)
        location = response.get_redirect_location()
        if not location:
            return response
        response.close()
        response.release_conn()
        target = _redirected(url, location)
        # A server whose address only a proxy knows may be public, so it is trusted only to name itself.
        is_trusted = origin_of(target) == origin_of(url) if address is None else not is_public(address)
        if not is_trusted:
            permission = replace(permission, trusts_url=False)
        url = target
    raise OSError(f"it redirects more than {_MOST_REDIRECTS} times")


def _redirected(url: Url, location: str) -> Url:
    """Where a redirect leads. The login goes along only to the same server, or from its http to its https."""
    # A header is read as Latin-1, so this gives back the server's own bytes where it has not escaped them.
    location = quote(location, safe=punctuation, encoding="latin-1")
    target = parse_url(urljoin(url._replace(auth=None).url, location))
    before = origin_of(url)
    after = origin_of(target)
    is_upgrade = before == ("http", after.host, 80) and after == ("https", before.host, 443)
    if not target.auth and (after == before or is_upgrade):
        return target._replace(auth=url.auth)
    return target


def _check_status(response: BaseHTTPResponse) -> None:
    cause = f"the server answered {response.status} {response.reason}"
    if response.status in _TRANSIENT_STATUSES:
        raise TransientError(cause, response)
    if response.status >= 300 or response.status == _PARTIAL_CONTENT:
        raise OSError(cause)


def _copy_body(response: BaseHTTPResponse, file: IO[bytes], max_bytes: int) -> None:
    """Write the body, without its Content-Encoding."""
    size = 0
    try:
        for piece in _decoded_pieces(response):
            size += len(piece)
            if size > max_bytes:
                raise OSError(f"its body is over the limit of {max_bytes:,} bytes")
            file.write(piece)
    except (exceptions.ProtocolError, EOFError):
        raise TransientError("the download was cut off") from None
    except (gzip.BadGzipFile, zlib.error):
        raise OSError("its body is not compressed as its Content-Encoding says") from None


def _decoded_pieces(response: BaseHTTPResponse) -> Iterator[bytes]:
    """The body, a piece at a time. urllib3 could decode it too, but would not notice that its end is missing."""
    response.decode_content = False
    encoding = response.headers.get("Content-Encoding", "").strip().lower()
    if encoding in ("gzip", "x-gzip"):
        return _pieces_of(gzip.GzipFile(fileobj=response, mode="rb"))
    if encoding == "deflate":
        return _inflated(_pieces_of(response))
    # Any other word is left alone, since some servers put the character set here.
    if _UNDECODED.search(encoding):
        raise OSError(f"its Content-Encoding is {encoding[:40]!r}, which was not asked for. Save it to a file")
    return _pieces_of(response)


def _pieces_of(body: BaseHTTPResponse | gzip.GzipFile) -> Iterator[bytes]:
    while piece := body.read(_PIECE_BYTES):
        yield piece


def _inflated(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """The content of a deflate stream. It raises EOFError if the stream has no end."""
    first = next(pieces, b"")
    # Some servers leave out zlib's header, which names the method 8 and is a multiple of 31.
    has_header = len(first) > 1 and first[0] % 16 == 8 and int.from_bytes(first[:2]) % 31 == 0
    inflater = zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
    for piece in chain([first], pieces):
        yield inflater.decompress(piece, _PIECE_BYTES)
        while inflater.unconsumed_tail and not inflater.eof:
            yield inflater.decompress(inflater.unconsumed_tail, _PIECE_BYTES)
        if inflater.eof:
            return
    yield inflater.flush()
    if not inflater.eof:
        raise EOFError
