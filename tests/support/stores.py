"""A store in one of two states. Each takes two files, so that half a change would show."""

import sys
from pathlib import Path

import flowkb
from flowkb.kb.store.manifest import read_manifest, write_manifest
from tests.support.turtle import EX, HEADER, pe, steps, types

KB = str(Path(sys.executable).with_name("kb"))
BEFORE, AFTER = "before", "after"


def write_state(folder, name):
    others = (f"other{number}" for number in range(40))
    texts = {"types.ttl": types("goal", f"{name}<goal", *others), "pes.ttl": pe(f"gives_{name}", gives=name)}
    for file, text in texts.items():
        Path(folder, file).write_text(HEADER + text)
    return [Path(folder, file) for file in texts]


def state(folder):
    """The state that a reader finds. The planning cache, the graph and the kept sources must agree on it."""
    store = flowkb.open_store(folder)
    [[step]] = map(steps, flowkb.plan(store, "goal").plans)
    name = step.removeprefix("gives_")
    assert list(flowkb.query(store, "SELECT ?t { ?t fk:subtypeOf ex:goal FILTER (?t != ex:goal) }")) == [(EX + name,)]
    assert f"ex:gives_{name}" in flowkb.export(store)
    return name


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def is_tidy(folder):
    """Whether the store holds one snapshot, its sources, and nothing that is left over."""
    manifest = read_manifest(folder)
    held = {str(path.relative_to(folder)) for pattern in ("*", "*/*") for path in folder.glob(pattern)}
    return held == {
        *(".gitignore", "flowkb.lock", "store.json", "sources", "sources/store.json", "snapshots"),
        *(f"snapshots/{manifest.snapshot}", *(f"sources/{digest}" for digest in manifest.sources.values())),
    }


def make_outdated(folder):
    write_manifest(folder, read_manifest(folder)._replace(built_by="an older flowkb"))
