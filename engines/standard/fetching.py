"""Downloading what each row's URL leads to."""

import json

from flowkb.engines.formats.web import download


def fetch_url(url: str | None, timeout: float, retries: int, max_bytes: int) -> dict[str, str | bytes | None]:
    """The headers are a JSON object. A row with no URL gets nulls."""
    if url is None:
        return {"headers": None, "body": None}
    headers, body = download(url.strip(), timeout, retries, max_bytes)
    return {"headers": json.dumps(headers), "body": body}
