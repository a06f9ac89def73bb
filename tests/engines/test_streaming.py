"""Folders that grow: windows, checkpoints, and a run that is killed."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import flowkb
from tests.support.engines import engines, in_order, planned, ran, rows, uses_spark
from tests.support.servers import wait_until

all_three = engines("duckdb", "spark", "spark-streaming")
CATALOGUE = """
ex:ad a mlv:type ; mlv:parent type:identifier ; fk:dataType "string" . ex:rank a mlv:type ; fk:dataType "integer" .
ex:view a mlv:type ; fk:dataType "integer" . ex:click a mlv:type ; fk:dataType "integer" . ex:brand a mlv:type ; fk:dataType "string" .
ex:views a mlv:pe ; fk:file "views" ; fk:stream true ; fk:eventTime "at" ;
    mlv:output [ mlv:parameter [ rdfs:label "ad" ; a ex:ad ] , [ rdfs:label "view" ; a ex:view ] , [ rdfs:label "at" ; a type:timestamp ] ] .
ex:clicks a mlv:pe ; fk:file "clicks" ; fk:stream true ; fk:eventTime "at" ;
    mlv:output [ mlv:parameter [ rdfs:label "ad" ; a ex:ad ] , [ rdfs:label "click" ; a ex:click ] , [ rdfs:label "at" ; a type:timestamp ] ] .
ex:ads a mlv:pe ; fk:file "ads.csv" ; mlv:output [ mlv:parameter [ rdfs:label "ad" ; a ex:ad ] , [ rdfs:label "brand" ; a ex:brand ] ] .
ex:ranked a mlv:pe ; fk:holistic true ; mlv:nativeCode "builtins:dict" ;
    mlv:input [ mlv:parameter [ rdfs:label "view" ; a ex:view ] ] ; mlv:output [ mlv:parameter [ rdfs:label "rank" ; a ex:rank ] ] .
"""


def arrive(name, *lines):
    """A file comes whole: it is written under a hidden name first."""
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    hidden = path.with_name(f".{path.name}")
    hidden.write_text(
        "\n".join(
            [f"ad,{path.parent.name[:-1]},at", *(f"{ad},{number},2024-05-01 {clock}" for ad, number, clock in lines)]
        )
    )
    hidden.rename(path)


@pytest.fixture(autouse=True)
def adverts(registered, write):
    write("ads.csv", "ad,brand\na,Å\nb,B\n")
    arrive("views/1.csv", ("a", 1, "09:00:00"), ("b", 2, "09:00:00"), ("c", 3, "09:00:00"))
    arrive("clicks/1.csv", ("a", 10, "09:01:00"), ("a", 11, "09:01:01"), ("b", 12, "08:59:30"))
    registered(CATALOGUE)


@all_three
def test_two_streams_join_within_their_window(engine):
    assert rows(planned("view,click", options={"join.window": "1 minute"}), engine) == [(1, 10), (2, 12)]


@all_three
def test_a_left_join_looks_rows_up_and_counts_those_with_no_match(engine):
    run = ran(planned("view,brand", source="views", options={"join.kind": "left"}), engine)
    assert in_order(run) == in_order([(1, "Å"), (2, "B"), (3, None)])
    assert next(each for each in run.nodes if each.node == "join").unmatched["views"] == 1


@pytest.mark.parametrize(
    ("goal", "cause"),
    [
        ("view,rank", "ranked cannot run with --follow or --checkpoint, since it is holistic"),
        ("view,click", "--set join.window="),
    ],
)
def test_a_run_with_no_end_refuses_what_needs_one(kb, goal, cause):
    assert cause in kb("run --engine spark-streaming --follow", planned(goal)).refused()


@uses_spark
def test_files_that_spark_would_not_list_are_read_all_the_same(write):
    program = flowkb.Program("flow.py", engine="spark-streaming")
    for name, path in (("named", write("deep/_a.csv", "n\n1")), ("matched", "deep/**/b.csv")):
        program.read(name, settings={"file_path": str(path)}, columns={"n": "integer"}, stream=True)
    write("deep/b.csv", "n\n2")
    program.query(
        "both", inputs=("named", "matched"), sql="FROM named UNION ALL FROM matched", columns={"n": "integer"}
    )
    program.show(input="both")
    assert sorted(program.run()) == [(1,), (2,)]


def test_one_file_cannot_be_followed(kb):
    assert (
        "only a local folder or glob"
        in kb("run --goal view --set views.path=views/1.csv --engine spark-streaming --follow").refused()
    )


def written():
    return sorted(Path("out.csv").read_text().splitlines()[1:]) if Path("out.csv").exists() else []


@uses_spark
def test_a_window_spans_runs_that_share_a_checkpoint():
    planned("view,click", sink="write_file", options={"join.window": 60, "sink.path": "out.csv"})
    ran("flow.xlm", "spark-streaming", checkpoint="state")
    arrive("clicks/2.csv", ("c", 13, "09:00:10"))
    ran("flow.xlm", "spark-streaming", checkpoint="state")
    assert written() == ["1,10", "2,12", "3,13"]
    with pytest.raises(flowkb.InputError, match="the flow has changed"):
        ran("flow.xlm", "spark-streaming", checkpoint="state", options={"join.window": 5})


@uses_spark
def test_no_row_is_lost_or_doubled_after_a_kill():
    planned("view,brand", sink="write_file", options={"sink.path": "out.csv"})
    command = [Path(sys.executable).with_name("kb"), "run", "flow.xlm", "--engine", "spark-streaming", "--follow"]
    with subprocess.Popen(command, start_new_session=True) as process:
        try:
            wait_until(lambda: len(written()) == 2)
            arrive("views/2.csv", *(("a", number, "09:05:00") for number in range(100, 200)))
            wait_until(lambda: len(written()) == 102)
            arrive("views/3.csv", ("b", 300, "09:06:00"))
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    # The worst moments to die at: Spark has not recorded the last batch that was written, and a further one is half written.
    for commit in Path("flow.checkpoint").glob("*/spark/commits/*1*"):
        commit.unlink()
    with Path("out.csv").open("a") as file:
        file.write("300,")
    ran("flow.xlm", "spark-streaming", checkpoint="flow.checkpoint")
    assert written() == sorted(["1,Å", "2,B", "300,B", *(f"{number},Å" for number in range(100, 200))])


@uses_spark
def test_a_table_gets_no_row_twice_after_a_kill_just_after_its_commit():
    def views():
        with closing(sqlite3.connect("out.db")) as database:
            return sorted(view for (view,) in database.execute("SELECT view FROM seen"))

    planned("view", sink="write_table", options={"sink.connection": "sqlite:///out.db", "sink.table": "seen"})
    ran("flow.xlm", "spark-streaming", checkpoint="state")
    (ledger,) = Path("state").glob("*/ledger.json")
    before = ledger.read_bytes()
    arrive("views/2.csv", ("a", 4, "09:05:00"))
    ran("flow.xlm", "spark-streaming", checkpoint="state")
    # The database has committed the second micro-batch, and nothing in the checkpoint says so.
    ledger.write_bytes(before)
    for commit in Path("state").glob("*/spark/commits/*1*"):
        commit.unlink()
    ran("flow.xlm", "spark-streaming", checkpoint="state")
    assert views() == [1, 2, 3, 4]
    ran("flow.xlm", "spark-streaming", checkpoint="another")
    assert views() == [1, 2, 3, 4]
    assert "ledger" not in flowkb.draft(flowkb.open_store(), "out.db")


@uses_spark
def test_rows_that_come_too_late_for_a_join_are_kept():
    planned("view,click", sink="write_file", options={"join.window": 60, "sink.path": "out.csv"})
    arrive("views/2.csv", ("z", 4, "15:00:00"))
    arrive("clicks/2.csv", ("y", 14, "15:00:00"))
    assert ran("flow.xlm", "spark-streaming", checkpoint="state").notes == ()
    # The watermark is now 14:00, an hour before the latest time of both streams.
    arrive("clicks/3.csv", ("c", 15, "09:00:10"), ("c", 16, "14:00:00"), ("c", 17, "14:00:01"), ("z", 18, "15:00:05"))
    done = ran("flow.xlm", "spark-streaming", checkpoint="state")
    assert done.notes == ("2 rows came later than a join's lateness, and went to state/late-rows.",)
    late = [json.loads(line) for file in Path("state/late-rows").iterdir() for line in file.read_text().splitlines()]
    assert sorted((line["node"], line["row"]["click"]) for line in late) == [("join", 15), ("join", 16)]
    assert written() == ["1,10", "2,12", "4,18"]


@uses_spark
def test_a_run_that_ends_takes_no_row_for_late(write):
    write("views/old.csv", "ad,view,at\nx,5,1969-07-20 20:17:00")
    write("clicks/old.csv", "ad,click,at\nx,15,1969-07-20 20:17:40")
    assert (5, 15) in rows(planned("view,click", options={"join.window": 60}), "spark-streaming")
