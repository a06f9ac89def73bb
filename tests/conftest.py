import gc
import os
import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import flowkb
from flowkb.cli.main import main
from tests.support.servers import postgres_server
from tests.support.turtle import HEADER

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck), database=None
)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]


def pytest_configure():
    """On two cores, Java's optimising compiler costs a short run more than it saves."""
    for name in ("SPARK_SUBMIT_OPTS", "SPARK_DAEMON_JAVA_OPTS", "SPARK_LAUNCHER_OPTS"):
        os.environ.setdefault(name, "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")


def pytest_collection_finish():
    """The command runs with no collector. Here it would scan all the tests and libraries again and again."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)


def pytest_sessionfinish(session):
    """CI has all the data, so there a skipped test is a failure."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("FLOWKB_FAIL_ON_SKIP") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = 1


@pytest.fixture(scope="session")
def cache_home(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session")
def postgres():
    """The URL of one server for all the tests, since making one takes seconds."""
    with postgres_server("hunter2x") as url:
        yield url


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, cache_home):
    """Each test works in a folder of its own, and sees no store but those it makes."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache_home))
    monkeypatch.delenv("KB_STORE", raising=False)
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    return folder


@pytest.fixture
def always_validated(monkeypatch):
    """A run validates even a flow that has just been assembled, so it fails if the planner makes an invalid one."""
    monkeypatch.setattr("flowkb.api.assembly.trust", lambda flow, catalogue: None)


@dataclass
class Ran:
    status: int
    out: str
    err: str

    def ok(self):
        assert self.status == 0, self.out + self.err
        return self.out

    def refused(self):
        assert (self.status, self.out) == (2, ""), self.out + self.err
        return self.err

    def no(self):
        assert self.status == 1, self.out + self.err
        return self.out


@pytest.fixture
def kb(capsys, monkeypatch):
    """Run a command line, given as one string and any further arguments. What it prints is the same on a busy machine."""
    monkeypatch.setattr("flowkb.cli.progress._QUIET_SECONDS", 3600)

    def run(line, *more):
        status = 0
        try:
            main([*shlex.split(line), *map(str, more)])
        except SystemExit as exit_:
            status = exit_.code or 0
        return Ran(status, *capsys.readouterr())

    return run


@pytest.fixture
def write():
    """Write a file. Turtle gets the usual prefixes on its first line."""

    def write_(name, text):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(HEADER + text if path.suffix == ".ttl" else text, encoding="utf-8")
        return path

    return write_


@pytest.fixture
def registered(write):
    """A store that holds this Turtle."""

    def register(text):
        store = flowkb.open_store()
        flowkb.register(store, write("catalogue.ttl", text))
        return store

    return register


@pytest.fixture
def bikes(project):
    """The bikes example, copied here and registered."""
    for file in (ROOT / "examples" / "bikes").glob("*.*"):
        (project / file.name).write_bytes(file.read_bytes())
    store = flowkb.open_store()
    flowkb.register(store, "bikes.ttl")
    return store
