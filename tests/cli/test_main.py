import pickle
import signal
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import pytest

import flowkb
from flowkb.cli import options, progress
from flowkb.kb import files
from tests.support.stores import KB


def heed_ctrl_c():
    """A command that was started in the background would ignore it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_there_is_no_traceback_without_debug(kb, monkeypatch):
    def fail(*_, **__):
        raise KeyError("oops")

    with pytest.raises(flowkb.InputError):
        kb("show nothing --debug")
    monkeypatch.setattr(flowkb, "show", fail, raising=False)
    ran = kb("show image")
    assert (ran.status, ran.err) == (
        70,
        "Internal error: KeyError('oops'). This is a bug in flowkb; --debug shows where.\n",
    )


@pytest.mark.parametrize(
    "line", ["plan", "plan --goal image --top many", "list things", "register", "query", "nothing"]
)
def test_a_wrong_call_exits_with_2(kb, line):
    assert kb(line).refused()


def test_a_reader_that_stops_early_is_no_error():
    ran = subprocess.run(f"'{KB}' export --inferred | true", shell=True, capture_output=True)
    assert b"Error" not in ran.stderr


def test_progress_shows_only_for_long_work(capsys, monkeypatch):
    report = progress.Progress()
    report("Reading")
    report.stop()
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    report("Reasoning")
    while not report._visible:
        time.sleep(0.01)
    report("Writing")
    report.stop()
    assert capsys.readouterr().err == "Reasoning...\nWriting...\n"


def test_ctrl_c_ends_a_query_that_native_code_is_working_on(kb):
    kb("list pes").ok()
    endless = "SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i }"
    with subprocess.Popen([KB, "query", endless], stderr=subprocess.PIPE, preexec_fn=heed_ctrl_c) as command:
        try:
            while sum(map(int, Path(f"/proc/{command.pid}/stat").read_text().split()[13:15])) < 70:
                time.sleep(0.05)
            command.send_signal(signal.SIGINT)
            assert (command.communicate(timeout=30)[1], command.returncode) == (b"", 130)
        finally:
            command.kill()


def test_ctrl_c_in_a_first_registration_leaves_no_store(kb, write, monkeypatch):
    def interrupt(stage):
        if stage == "Validating":
            raise KeyboardInterrupt

    monkeypatch.setattr(options, "PROGRESS", interrupt)
    ran = kb("register", write("a.ttl", "ex:a a mlv:type ."))
    assert (ran.status, ran.err.strip(), Path(".kb").exists()) == (130, "", False)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("kb flow pu", "push-down"),
        ("kb plan --format x", "xlm"),
        ("kb plan --goal rider,ter", "rider,terrain"),
        ("kb run --source tri", "trips"),
        ("kb --store nowhere show tri", ""),
    ],
)
def test_the_shell_completes_commands_flags_and_names(kb, bikes, monkeypatch, typed, offered):
    monkeypatch.setenv("_KB_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", typed)
    monkeypatch.setenv("COMP_CWORD", str(typed.count(" ")))
    assert kb("").ok() == f"{offered}\n"


def test_the_version_is_the_distributions(kb):
    assert kb("--version").ok() == f"flowkb {version('flowkb')}\n"


def test_a_file_past_the_limit_is_refused_even_if_it_never_ends(kb):
    with Path("huge.ttl").open("wb") as sparse:
        sparse.truncate(files.LARGEST_FILE + 1)
    for file in ("huge.ttl", "/dev/zero"):
        assert kb("register", file).refused().startswith(f"{file}: this file is over 200 MB")


def test_an_error_can_cross_to_another_process(bikes):
    with pytest.raises(flowkb.ChoiceError) as raised:
        flowkb.assemble(flowkb.plan(bikes, "rider,terrain").plans[0])
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), str(copy), copy.choices) == (flowkb.ChoiceError, str(raised.value), raised.value.choices)


def test_bytes_that_are_not_utf8_may_name_a_file_but_are_no_value(kb, bikes, write, monkeypatch):
    monkeypatch.setattr("sys.argv", ["kb", "register", "caf\udce9.ttl"])
    kb("register", write("caf\udce9.ttl", "ex:a a mlv:type .")).ok()
    assert "not UTF-8" in kb("run --goal fare --set", "price.per_minute=\udce9").refused()


def test_a_query_is_validated_with_its_tables(kb, write):
    write("data/sales.csv", "shop,amount\nA,3\n")
    assert kb("validate --tables data", write("q.sql", "SELECT sum(amount) FROM sales")).ok() == "Valid.\n"
    assert "are for reading a script" in kb("validate --tables data", write("a.ttl", "")).refused()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("export -o all.csv", "all.csv: the output format cannot be inferred from this extension"),
        ("dictionary -o names.csv", "Use .txt, .json, .ttl, or give --format"),
        ("query 'SELECT * {}' -o rows.ttl", "not as turtle"),
        ("plan --goal word --explore --pick 2", "--explore lists no plans"),
        ("init one --store other", "each name the store"),
    ],
)
def test_what_would_be_ignored_is_refused(kb, project, line, cause):
    assert cause in kb(line).refused()
    assert list(project.iterdir()) == []


def test_an_old_output_outlives_a_write_that_fails(kb, write):
    old = write("old.nt", "kept")
    kb("list pes").ok()
    command = f"ulimit -f 8; {Path(sys.executable).with_name('kb')} export -o old.nt"
    assert "old.nt: cannot be written" in subprocess.run(["bash", "-c", command], capture_output=True, text=True).stderr
    assert (list(old.parent.iterdir()), old.read_text()) == ([old], "kept")
