"""Writers and readers at once."""

import subprocess
import sys
from pathlib import Path

import flowkb
from flowkb.api.store import current_snapshot
from flowkb.kb.store import lock
from tests.support.stores import AFTER, BEFORE, is_tidy, make_outdated, state, write_state
from tests.support.turtle import pe, types

WRITER = """
import sys, flowkb
for name in sys.argv[1:]:
    flowkb.register(flowkb.open_store(), [f"{name}-type.ttl", f"{name}-pe.ttl"])
"""
# A change adds a type and the PE that gives it, so each count is of whole changes, and none is ever undone.
READER = """
import os, sys, time, flowkb
kept, seen = flowkb.open_store(), 0
def rebuilding(stage):
    sys.exit("a reader had to rebuild the store")
while not os.path.exists("done"):
    for store in kept, flowkb.open_store(progress=rebuilding):
        [(types, pes)] = flowkb.query(store, '''SELECT * {
            { SELECT (COUNT(*) AS ?types) { ?t a mlv:type FILTER CONTAINS(STR(?t), "#new") } }
            { SELECT (COUNT(*) AS ?pes) { ?p a mlv:pe FILTER CONTAINS(STR(?p), "#gives_new") } } }''')
        sources = len(flowkb.list_entries(store, "sources")) - 2
        assert seen <= types == pes <= sources / 2 and sources % 2 == 0, (seen, types, pes, sources)
        seen = types
    time.sleep(0.05)
print(seen)
"""


def test_two_writers_lose_nothing_and_no_reader_sees_half_a_change(folder, write):
    names = [f"new{number}" for number in range(4)]
    for name in names:
        write(f"{name}-type.ttl", types(name))
        write(f"{name}-pe.ttl", pe(f"gives_{name}", gives=name))
    readers = [subprocess.Popen([sys.executable, "-c", READER], stdout=subprocess.PIPE) for _ in range(3)]
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, *own]) for own in (names[:2], names[2:])]
    statuses = [each.wait() for each in writers]
    Path("done").touch()
    seen = [each.communicate()[0] for each in readers]
    assert statuses + [each.returncode for each in readers] == [0] * 5
    assert min(map(int, seen)) > 0
    assert {each.name for each in flowkb.list_entries(flowkb.open_store(), "types")} >= {*names, BEFORE}


def test_a_second_writer_waits_says_for_what_and_gives_up_while_readers_go_on(kb, folder, project):
    write_state(project, AFTER)
    with lock.locked(folder, 0, print):
        assert state(folder) == BEFORE
        error = kb("register --wait 0.2 types.ttl pes.ttl").refused()
        make_outdated(folder)
        assert state(folder) == BEFORE
    assert error.startswith("Waiting for process ")
    assert "still changing the store after 0.2 s" in error


def test_a_snapshot_is_kept_while_it_is_read_and_cleared_away_after(folder, project):
    pinned = current_snapshot(flowkb.open_store())
    flowkb.register(flowkb.open_store(), write_state(project, AFTER))
    assert pinned.graph.query("ASK { <https://example.org/x#gives_before> ?p ?o }")
    assert b"gives_before" in pinned.source("pes.ttl").content
    assert (state(folder), is_tidy(folder)) == (AFTER, False)
    del pinned
    flowkb.unregister(flowkb.open_store(), "pes.ttl")
    assert is_tidy(folder)
