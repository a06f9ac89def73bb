"""Letting the pages of named origins use the SPARQL endpoint, by cross-origin resource sharing (CORS)."""

import re

from starlette.datastructures import Headers
from starlette.responses import Response

import flowkb

#: The only path that another origin can be allowed.
SHARED_PATH = "/sparql"

_ORIGIN = re.compile(r"(https?)://([a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?/?")
_DEFAULT_PORTS = {"http": 80, "https": 443}


def read_origin(text: str) -> str:
    """The origin as a browser sends it. `*` and `null`, which any page can have, raise InputError as a path does."""
    parts = _ORIGIN.fullmatch(text.strip().lower())
    if not parts or int(parts[3] or 0) > 65535:
        advice = "Give one scheme, host and port, such as http://localhost:3000, with no wildcard and no path"
        raise flowkb.InputError(f"--allow-origin cannot take {text!r}. {advice}.")
    scheme, host, port = parts.groups()
    if port is None or int(port) == _DEFAULT_PORTS[scheme]:
        return f"{scheme}://{host}"
    return f"{scheme}://{host}:{int(port)}"


def sharing_headers(origin: str) -> dict[str, str]:
    """The headers that let a page of this origin read a reply."""
    return {"Access-Control-Allow-Origin": origin, "Access-Control-Expose-Headers": "Flowkb-Notes"}


def preflight_reply(method: str, headers: Headers) -> Response | None:
    """The reply to a browser that asks what it may send. None if the request is not such a preflight."""
    if method != "OPTIONS" or "access-control-request-method" not in headers:
        return None
    allowed = {
        "Access-Control-Allow-Methods": "GET, HEAD, POST",
        "Access-Control-Allow-Headers": "Accept, Content-Type, X-Requested-With",
    }
    # Chromium asks this for a page that is not on this machine.
    if headers.get("access-control-request-private-network") == "true":
        allowed["Access-Control-Allow-Private-Network"] = "true"
    return Response(status_code=204, headers=allowed)
