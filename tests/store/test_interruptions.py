"""A change that is killed, or that runs out of room, is whole or has not happened."""

import errno
import itertools
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import flowkb
from flowkb.api.builds import incremental_build
from flowkb.kb.store.location import is_store
from tests.support.stores import AFTER, BEFORE, KB, is_tidy, state, write_state
from tests.support.turtle import pe, types

pytestmark = pytest.mark.slow

KILL_AT_STAGE = """
import os, signal, sys, flowkb
def progress(stage):
    if stage.startswith(sys.argv[1]):
        os.kill(os.getpid(), signal.SIGKILL)
flowkb.register(flowkb.open_store(progress=progress), sys.argv[2:])
"""


@contextmanager
def crash_images(folder, monkeypatch):
    """Copies of the store as a kill would leave it, before each change that is made to a file's name."""
    images, is_copying = {}, False

    def watched(call):
        def copy_first(*arguments, **options):
            nonlocal is_copying
            if not is_copying and folder.exists():
                is_copying = True
                shown = [*folder.glob("*"), *folder.glob("s*/*"), *folder.glob("snapshots/*/store.json")]
                if (key := frozenset((path, path.is_file() and path.read_bytes()) for path in shown)) not in images:
                    images[key] = shutil.copytree(folder, folder.parent / f"image{len(images)}")
                is_copying = False
            return call(*arguments, **options)

        return copy_first

    with monkeypatch.context() as patch:
        for name in ("replace", "rename", "unlink", "rmdir"):
            patch.setattr(os, name, watched(getattr(os, name)))
        yield images.values()


def test_a_kill_between_any_two_steps_of_publishing(folder, project, monkeypatch):
    files = write_state(project, AFTER)
    with crash_images(folder, monkeypatch) as images:
        flowkb.register(flowkb.open_store(), files)
    seen = [state(image) for image in images]
    assert [name for name, _ in itertools.groupby(seen)] == [BEFORE, AFTER]
    # On each side of the step that publishes, the next writer goes on and leaves nothing over.
    for image in list(images)[seen.index(AFTER) - 1 :][:2]:
        flowkb.register(flowkb.open_store(image), files)
        assert (state(image), is_tidy(image)) == (AFTER, True)


def test_a_kill_while_a_file_is_added_to_a_copy_of_the_snapshot(folder, write, monkeypatch):
    monkeypatch.setattr(incremental_build, "FEWEST_TRIPLES", 0)
    stages = []
    with crash_images(folder, monkeypatch) as images:
        flowkb.register(flowkb.open_store(progress=stages.append), write("more.ttl", types("b") + pe("s", gives="b")))
    assert "Validating" not in stages
    assert is_tidy(folder)
    seen = [(state(image), bool(flowkb.query(flowkb.open_store(image), "ASK { ex:s ?p ?o }"))) for image in images]
    assert [each for each, _ in itertools.groupby(seen)] == [(BEFORE, False), (BEFORE, True)]


def test_a_kill_while_the_store_is_first_made(project, monkeypatch):
    with crash_images(project / ".kb", monkeypatch) as images:
        flowkb.init_store(empty=True)
    for image in images:
        store = flowkb.open_store(image) if is_store(image) else flowkb.init_store(image, empty=True)
        assert [each.name for each in flowkb.list_entries(store, "types")] == ["identifier"]


def test_a_kill_at_each_stage_and_at_random_moments(folder, project):
    files, stages = write_state(project, AFTER), []
    started = time.monotonic()
    trial = shutil.copytree(folder, project / "trial")
    flowkb.register(flowkb.open_store(trial, progress=stages.append), files)
    seconds = time.monotonic() - started
    for stage in stages:
        killed = subprocess.run([sys.executable, "-c", KILL_AT_STAGE, stage, *files])
        assert (killed.returncode, state(folder)) == (-signal.SIGKILL, BEFORE)
    chance, now = random.Random(0), BEFORE
    for turn in range(int(os.environ.get("FLOWKB_FUZZ_RUNS", "4"))):
        with subprocess.Popen([KB, "register", *write_state(project, f"turn{turn}")], stderr=subprocess.PIPE) as writer:
            while writer.poll() is None and f"process {writer.pid} " not in (folder / "flowkb.lock").read_text():
                time.sleep(0.005)
            time.sleep(chance.uniform(0, 1.3 * seconds))
            writer.kill()
        earlier, now = now, state(folder)
        assert now == f"turn{turn}" or (now == earlier and writer.returncode == -signal.SIGKILL)
    flowkb.register(flowkb.open_store(), write_state(project, AFTER))
    assert (state(folder), is_tidy(folder)) == (AFTER, True)


@pytest.mark.parametrize("room", [0, 4_000, 100_000])
def test_a_disk_with_no_room_for_the_database(folder, project, room):
    """A cap on the size of files fails the database's own writes, as a full disk does."""
    ran = subprocess.run(
        [KB, "register", *write_state(project, AFTER)],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 2
    assert "the store cannot be written: File too large. The store is unchanged." in ran.stderr
    assert (state(folder), is_tidy(folder)) == (BEFORE, True)


def test_a_disk_that_fills_at_each_later_write(kb, folder, project, monkeypatch):
    write_state(project, AFTER)
    sync = os.fsync
    for room in itertools.count():
        written = []

        def fail_when_full(file, written=written, room=room):
            if not Path(f"/dev/fd/{file}").is_dir():
                if len(written) >= room:
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                written.append(file)
            sync(file)

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fail_when_full)
            ran = kb("register types.ttl pes.ttl")
        if ran.status == 0:
            break
        assert "No space left on device. The store is unchanged." in ran.refused()
        assert (state(folder), is_tidy(folder)) == (BEFORE, True)
    assert (room, state(folder)) == (5, AFTER)
