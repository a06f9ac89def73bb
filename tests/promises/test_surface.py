"""What was released stays. surface.txt lists it, and is only ever added to."""

import os
import textwrap
from pathlib import Path

from tests.promises.surface import surface

LISTED = Path(__file__).with_name("surface.txt")


def read():
    entries = (line.partition("\t") for line in LISTED.read_text().replace("\n    ", "\t").splitlines())
    return {name: words.split() for name, _, words in entries}


def write(listed):
    def entry(name, words):
        lines = textwrap.wrap(" ".join(words), 116, break_on_hyphens=False, break_long_words=False)
        return "\n    ".join([name, *lines]) + "\n"

    LISTED.write_text("".join(entry(name, words) for name, words in listed.items()))


def lacking(these, those):
    """What `those` have and `these` lack."""
    missing = {name: [word for word in words if word not in these.get(name, ())] for name, words in those.items()}
    return {name: words for name, words in missing.items() if words or name not in these}


def test_nothing_that_was_promised_has_gone_and_nothing_is_promised_unawares(kb, bikes):
    now = surface(kb)
    assert lacking(now, read()) == {}, "programs that were written against these would break"
    if os.environ.get("FLOWKB_REWRITE_DOCS"):
        write(now)
    assert lacking(read(), now) == {}, "if these are meant to be public for good, run `make docs`"
