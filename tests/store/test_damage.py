"""All but the kept sources is rebuilt, and a store works wherever it is put."""

import ctypes
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import flowkb
from flowkb.api.builds import incremental_build
from tests.support.stores import AFTER, BEFORE, KB, contents, is_tidy, make_outdated, state, write_state
from tests.support.turtle import pe, types


def delete(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def cut_off(path):
    os.truncate(path, path.stat().st_size // 2)


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def drop_a_source(path):
    fields = json.loads(path.read_text())
    del fields["sources"]["pes.ttl"]
    path.write_text(json.dumps(fields))


@pytest.mark.parametrize(
    ("damage", "patterns"),
    [
        (delete, "snapshots"),
        (delete, "snapshots/*/graph"),
        (delete, "snapshots/*/catalogue"),
        (delete, "snapshots store.json flowkb.lock"),
        (flip_a_bit, "snapshots/*/catalogue"),
        (flip_a_bit, "snapshots/*/graph/*.sst"),
        (cut_off, "snapshots/*/graph/MANIFEST-*"),
        (flip_a_bit, "snapshots/*/graph/named-graphs.zip"),
        (cut_off, "store.json"),
        (drop_a_source, "store.json"),
    ],
)
def test_what_is_damaged_is_rebuilt_from_the_kept_sources(folder, damage, patterns):
    for pattern in patterns.split():
        for path in list(folder.glob(pattern)) or pytest.fail(f"nothing matches {pattern}"):
            damage(path)
    assert (state(folder), is_tidy(folder)) == (BEFORE, True)


WHERE_STATED = "SELECT ?g { GRAPH ?g { ex:gives_before a mlv:pe } }"


def test_named_graphs_are_indexed_when_a_query_first_names_one_and_again_after_damage(folder):
    def stages_of(query, expected):
        stages = []
        assert list(flowkb.query(flowkb.open_store(progress=stages.append), query)) == expected
        return stages

    assert stages_of("SELECT ?graph { ?graph ex:from 'a GRAPH' }", []) == []
    assert "stated in pes.ttl" in str(flowkb.why(flowkb.open_store(), "gives_before", "a", "mlv:pe").proof)
    assert not list(folder.glob("snapshots/*/dataset"))
    stated = [("urn:flowkb:source:pes.ttl",)]
    assert stages_of(WHERE_STATED, stated) == ["Indexing the named graphs"]
    assert stages_of(WHERE_STATED, stated) == []
    # A reader that is killed leaves no checksum.
    for damage, pattern in (delete, "checksum"), (cut_off, "MANIFEST-*"):
        damage(next(folder.glob(f"snapshots/*/dataset/{pattern}")))
        assert stages_of("SELECT?g{GRAPH?g{ex:gives_before a mlv:pe}}", stated) == ["Indexing the named graphs"]
    assert is_tidy(folder)


def test_another_versions_snapshot_is_rebuilt(folder):
    make_outdated(folder)
    old = set(folder.glob("snapshots/*"))
    assert (state(folder), is_tidy(folder)) == (BEFORE, True)
    assert old.isdisjoint(folder.glob("snapshots/*"))


def test_a_change_does_not_build_on_a_damaged_graph(folder, write, monkeypatch):
    monkeypatch.setattr(incremental_build, "FEWEST_TRIPLES", 0)
    cut_off(next(folder.glob("snapshots/*/graph/MANIFEST-*")))
    flowkb.register(flowkb.open_store(), write("more.ttl", types("b") + pe("s", gives="b")))
    assert state(folder) == BEFORE


def test_a_damaged_copy_of_a_source_is_mended_from_the_file_or_else_named(kb, folder, project):
    for path in folder.glob("sources/" + "?" * 64):
        flip_a_bit(path)
    assert "gives_before" in kb("plan --goal goal").ok()
    assert "the store's copy of pes.ttl is damaged. Register that file again" in kb("export").refused()
    files = write_state(project, BEFORE)
    kb("register types.ttl").ok()
    for file in files:
        file.unlink()
    assert state(folder) == BEFORE


def test_a_reader_puts_back_a_copy_while_the_file_is_still_there(kb, folder, project):
    files = write_state(project, BEFORE)
    lost, damaged = folder.glob("sources/" + "?" * 64)
    lost.unlink()
    kb("plan --goal goal").ok()
    assert lost.exists()
    flip_a_bit(damaged)
    kb("export").ok()
    for file in files:
        file.unlink()
    assert (state(folder), is_tidy(folder)) == (BEFORE, True)


def test_kept_files_are_not_cleared_when_every_manifest_is_lost(kb, folder, project):
    for path in list(folder.rglob("store.json")):
        path.unlink()
    write_state(project, AFTER)
    assert "sources/ folder still has each registered file" in kb("list pes").refused()
    for command in ("init", "register types.ttl"):
        kb(command).refused()
    assert len(list(folder.glob("sources/*"))) == 2


def test_a_newer_format_is_refused_untouched(kb, folder, project):
    (folder / "store.json").write_text('{"format": 99, "kept": "in another way"}')
    write_state(project, AFTER)
    before = contents(folder)
    for command in ("list pes", "plan --goal goal", "register types.ttl", "register --sync .", "unregister .", "init"):
        assert "format 99, and this flowkb reads up to 2. Upgrade flowkb." in kb(command).refused()
    assert contents(folder) == before


def test_a_project_that_is_copied_uses_its_own_files(kb, bikes, project, monkeypatch):
    copy = shutil.copytree(project, project.parent / "another plaçe")
    shutil.rmtree(project)
    monkeypatch.chdir(copy)
    assert "R2,hill" in kb("run --goal rider,terrain --bind join.left=finish --format csv").ok()
    assert kb("register bikes.ttl").err == "Nothing has changed.\n"


def without_root_rights():
    """Root may write anywhere, until it gives up CAP_DAC_OVERRIDE."""
    pr_capbset_drop, cap_dac_override = 24, 1
    if os.geteuid() == 0:
        ctypes.CDLL(None).prctl(pr_capbset_drop, cap_dac_override, 0, 0, 0)


@pytest.mark.parametrize("is_outdated", [False, True])
def test_a_read_only_store_answers_and_refuses_a_change(folder, project, is_outdated):
    def kb(*arguments):
        return subprocess.run([KB, *arguments], preexec_fn=without_root_rights, capture_output=True, text=True)

    if is_outdated:
        make_outdated(folder)
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o555 if path.is_dir() else 0o444)
    before = contents(folder)
    assert kb("query", "ASK { ex:before fk:subtypeOf ex:goal }").stdout == "true\n"
    assert "urn:flowkb:source:pes.ttl" in kb("query", WHERE_STATED).stdout
    refused = kb("register", *write_state(project, AFTER))
    assert (refused.returncode, refused.stderr) == (
        2,
        f"{Path('.kb')}: the store cannot be written: Permission denied. The store is unchanged.\n",
    )
    assert contents(folder) == before
