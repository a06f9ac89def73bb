"""Quads reach the database whole, however they are cut into parts and messages."""

import subprocess
import sys

import pytest
from pyoxigraph import RdfFormat, Store

from flowkb.kb.store import bulk_loader

LINES = [f'_:node <urn:p> "line {number}\\nnaïve" .\n'.encode() for number in range(9)]


def lines_of(database):
    return sorted(database.dump(format=RdfFormat.N_QUADS).splitlines(keepends=True))


@pytest.mark.parametrize("size", [1, len(LINES[0]) - 1, len(LINES[0]), 100, 10_000])
def test_parts_end_between_lines_and_share_their_blank_nodes(tmp_path, monkeypatch, size):
    monkeypatch.setattr(bulk_loader, "_BYTES_AT_ONCE", size)
    database = Store(tmp_path)
    bulk_loader.load_quads(database, b"".join(LINES))
    assert lines_of(database) == LINES


def test_a_loading_process_goes_on_after_an_empty_message(tmp_path):
    with subprocess.Popen([sys.executable, "-P", bulk_loader.__file__, tmp_path], stdin=subprocess.PIPE) as loader:
        for lines in (LINES[:4], [], LINES[4:]):
            bulk_loader.send(b"".join(lines), loader.stdin)
    assert loader.returncode == 0
    assert lines_of(Store.read_only(str(tmp_path))) == LINES
