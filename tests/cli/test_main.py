import subprocess
import sys
import time
from pathlib import Path

import pytest

import flowkb
from flowkb.cli import progress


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
    ran = subprocess.run(
        f"'{Path(sys.executable).with_name('kb')}' export --inferred | true", shell=True, capture_output=True
    )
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
