"""Downloading one URL, within limits."""

import time
from functools import cache

import urllib3

_AGAIN = (429, 500, 502, 503, 504)
_MOST_REDIRECTS = 5


class _PassingError(OSError):
    """A failure that another try may not meet."""


@cache
def _pool() -> urllib3.PoolManager:
    return urllib3.PoolManager(maxsize=8, headers={"User-Agent": "flowkb"})


def download(url: str, timeout: float, retries: int, max_bytes: int) -> tuple[dict[str, str], bytes]:
    """The headers and the body. `timeout` is for all of one try. It raises OSError, with the cause in words."""
    if not url.lower().startswith(("http://", "https://")):
        raise OSError("only http and https URLs are fetched")
    for attempt in range(max(retries, 0)):
        try:
            return _try(url, timeout, max_bytes)
        except _PassingError:
            time.sleep(min(0.2 * 2**attempt, 10))
    try:
        return _try(url, timeout, max_bytes)
    except _PassingError as error:
        raise OSError(f"{error}, on each of {retries + 1} tries" if retries > 0 else str(error)) from None


def _try(url: str, timeout: float, max_bytes: int) -> tuple[dict[str, str], bytes]:
    deadline = time.monotonic() + timeout
    redirects = urllib3.Retry(
        total=None, connect=0, read=0, other=0, redirect=_MOST_REDIRECTS, respect_retry_after_header=False
    )
    try:
        response = _pool().request("GET", url, timeout=timeout, retries=redirects, preload_content=False)
        try:
            return dict(response.headers), _body(response, deadline, max_bytes)
        except BaseException:
            response.close()
            raise
        finally:
            response.release_conn()
    except urllib3.exceptions.LocationValueError:
        raise OSError("this is not a URL") from None
    except (urllib3.exceptions.HTTPError, TimeoutError) as error:
        cause = getattr(error, "reason", None) or error
        is_late = isinstance(cause, TimeoutError | urllib3.exceptions.TimeoutError)
        is_refused = isinstance(cause, urllib3.exceptions.NewConnectionError)
        raise _PassingError(f"it timed out after {timeout:g} s" if is_late and not is_refused else str(cause)) from None


def _body(response: urllib3.BaseHTTPResponse, deadline: float, max_bytes: int) -> bytes:
    if response.status >= 300:
        fault = _PassingError if response.status in _AGAIN else OSError
        raise fault(f"the server answered {response.status} {response.reason}")
    pieces, size = [], 0
    while piece := response.read1(1 << 16):
        pieces.append(piece)
        if (size := size + len(piece)) > max_bytes:
            raise OSError(f"its body is over the limit of {max_bytes:,} bytes")
        if time.monotonic() > deadline:
            raise TimeoutError
    return b"".join(pieces)
