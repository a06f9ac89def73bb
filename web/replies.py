"""What the jobs share in writing their replies."""

import json
from decimal import Decimal

from flowkb.web.workers import Reply

JSON = "application/json"
WORKBOOK = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def ignore_note(_note: str) -> None:
    """A reply is one document, with no place for a note. The variable that stands for a password shows in it."""


def cell_text(value: object) -> str | None:
    """A value as text, so that no number loses a digit in JSON."""
    if value is None:
        return None
    if isinstance(value, bytes):
        return f"<{len(value):,} bytes>"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Decimal):
        # `str` would write a zero with nine places as 0E-9.
        return format(value, "f")
    return str(value)


def json_reply(value: object) -> Reply:
    """The reply of a job that succeeded with this value."""
    return Reply(200, JSON, json.dumps(value))
