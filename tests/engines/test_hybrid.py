"""Flows that span engines, wait at connectors, and resume after a recovery point."""

import os
import random
from dataclasses import replace
from pathlib import Path

import psycopg
import pytest

import flowkb
from tests.support.engines import on_spark
from tests.support.flows import flow, node, saved
from tests.support.random_flows import call, random_flow, result, step, store_with_pes, table, typed


@pytest.fixture(scope="module")
def server(postgres):
    with psycopg.connect(postgres, autocommit=True) as link:
        yield postgres, link


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return store_with_pes(tmp_path_factory.mktemp("pes"))


def in_database(made, link, monkeypatch, url):
    """The flow with its first file as a table."""
    monkeypatch.setenv("DATABASE", url)
    first = made.nodes[0]
    names = [each.name for each in first.inputs[0].attributes]
    link.execute(f"DROP TABLE IF EXISTS t; CREATE TABLE t ({', '.join(f'{each} int' for each in names)})")
    with link.cursor().copy("COPY t FROM STDIN (FORMAT csv, HEADER)") as copy:
        copy.write(Path(f"{first.name}.csv").read_text())
    source = node(first.name, "TableInput", typed(names), table="t", connection="${DATABASE}")
    return replace(made, nodes=(source, *made.nodes[1:]))


@pytest.mark.parametrize(
    ("seed", "others"),
    [
        *((seed, "duckdb") for seed in range(int(os.environ.get("FLOWKB_RANDOM_FLOWS", "6")))),
        pytest.param(0, "duckdb spark", marks=on_spark),
    ],
)
def test_any_placement_gives_the_same_rows(store, server, monkeypatch, seed, others):
    made, chance = random_flow(seed + 3000), random.Random(seed)
    pins = {
        each.name: chance.choice(
            others.split() + ["postgres"] * (each.optype not in ("FileInput", "UserDefinedFunction"))
        )
        for each in made.nodes
    }
    placed = flowkb.place(store, in_database(made, server[1], monkeypatch, server[0]), pins=pins).flow
    assert result(store, placed) == result(store, made)


def test_a_filter_runs_inside_the_database_and_is_counted(store, server, monkeypatch):
    made = flow(
        table("rows", "a", [(1,), (2,), (3,)]),
        step("few", "Filter", "a", None, "filter_cond: a > 2"),
        call("code", "costly", "a", "a", "c"),
    )
    placed = flowkb.place(
        store, in_database(made, server[1], monkeypatch, server[0]), pins={"rows": "postgres", "few": "postgres"}
    ).flow
    program = flowkb.generate(store, placed)
    assert 'engine="postgres", connection="${DATABASE}"' in program
    assert "hunter2x" not in program
    done = flowkb.run(store, placed)
    assert (list(done), [(each.node, each.rows) for each in done.nodes][:2]) == ([(3, 2)], [("rows", 3), ("few", 1)])


def test_a_sort_holds_past_a_pe_for_a_later_limit(store):
    nodes = (
        table("rows", "a", [(1,), (3,), (2,)]),
        step("sorted", "Sort", "a", None, "sort_key: a = DESC"),
        call("code", "costly", "a", "a", "c"),
        step("first", "TopK", "a c", None, "limit: limit = 1"),
    )
    assert list(flowkb.run(store, flow(*nodes))) == [(3, 2)]


def voting(*sides):
    copies = (table(name, "a", [(number,) for number in side]) for name, side in zip("xyz", sides, strict=True))
    ends = step("vote", "Voter", "a"), step("out", "FileOutput", "a", file_path="out.csv")
    return saved(flow(*copies, *ends, edges="x>vote y>vote z>vote>out"))


def test_a_voter_says_how_many_rows_it_outvoted(store):
    done = flowkb.run(store, voting([1, 2], [1, 2], [1, 4]))
    assert sorted(Path("out.csv").read_text().split()) == ["1", "2", "a"]
    assert done.notes == ("1 row had too few votes at vote to be kept.",)


@pytest.mark.parametrize("sides", [([2], [3], [4]), ([1, 2], [1, 3], [1, 4]), ([1, 2], [1, 3], [1])])
def test_a_voter_with_no_majority_fails_the_run(store, write, sides):
    write("out.csv", "old")
    with pytest.raises(flowkb.RunError, match="vote has no majority"):
        flowkb.run(store, voting(*sides))
    assert Path("out.csv").read_text() == "old"


def gated(optype, *params):
    rows, out = table("rows", "a", [(1,), (2,), (3,)]), step("out", "FileOutput", "a", file_path="out.csv")
    return saved(flow(rows, step("gate", optype, "a", None, *params), out))


@pytest.mark.parametrize(
    ("condition", "holds"), [("a > 0", True), ("a > 1", False), ("SUM|a = 6", True), ("COUNT|a > 3", False)]
)
def test_a_conditional_connector_lets_the_flow_go_on_only_if_it_holds(kb, condition, holds):
    ran = kb("run", gated("ConditionalConnector", f"continue_cond: {condition}"))
    assert (ran.status, Path("out.csv").exists(), "does not hold" in ran.err) == (0, holds, not holds)
    assert not holds or Path("out.csv").read_text().split() == ["a", "1", "2", "3"]


def test_a_blocking_connector_lets_nothing_by_until_its_condition_holds(kb):
    ran = kb("run", gated("BlockingConnector", "block_cond: COUNT|a > 3"))
    assert (ran.status, Path("out.csv").exists()) == (1, False)
    assert "its block_cond does not hold" in ran.err
    kb("run", gated("BlockingConnector")).ok()
    assert Path("out.csv").read_text().split() == ["a", "1", "2", "3"]


@pytest.mark.parametrize("change", ["nothing", "input", "condition", "damage"])
def test_a_failed_run_resumes_after_a_recovery_point_unless_its_inputs_changed(kb, store, change):
    def write(rows, least):
        source = table("rows", "a", rows) if rows else step("rows", "FileInput", "a", file_path="rows.csv")
        some, first = (
            step("some", "Filter", "a", None, f"filter_cond: a > {least}"),
            call("first", "flaky", "a", "a", "b"),
        )
        kept = replace(step("kept", "Checkpoint", "a b"), optype="RecoveryPoint")
        saved(flow(source, some, first, kept, call("then", "broken", "a b", "b", "c")))

    calls, broken = store.path.parent / "calls", store.path.parent / "broken"
    calls.write_text("")
    write([(1,), (2,)], 0)
    broken.touch()
    failed = kb("run flow.xlm --store", store.path)
    broken.unlink()
    assert (failed.status, "kept" in failed.err, calls.read_text()) == (1, True, "..")
    write([(1,), (30,)] if change == "input" else None, int(change == "condition"))
    for file in Path("flow.recovery").glob("*.parquet") if change == "damage" else ():
        file.write_bytes(file.read_bytes().replace(b"\x02", b"\x03", 1))
    again = kb("run flow.xlm --format csv --record sized.xlm --store", store.path)
    printed = again.ok().split()[1:]
    assert {"nothing": "first  2 rows  from an earlier run", "damage": "damaged"}.get(change, "changed") in again.err
    assert "Recorded the rows of 5 of 5 nodes" in again.err
    assert printed == {"input": ["1,1,1", "30,30,30"], "condition": ["2,2,2"]}.get(change, ["1,1,1", "2,2,2"])
    assert len(calls.read_text()) == 2 + (change != "nothing") * len(printed)
    assert not Path("flow.recovery").exists()


def test_a_closed_connector_gives_a_union_nothing_and_counts_for_a_recovery_point(store):
    def ran(least):
        gate = step("gate", "ConditionalConnector", "a", None, f"continue_cond: a > {least}")
        nodes = (
            rows,
            gate,
            more,
            step("all", "Union", "a"),
            step("kept", "Checkpoint", "a"),
            call("then", "broken", "a", "a", "b", "b"),
        )
        return sorted(flowkb.run(store, saved(flow(*nodes, edges="rows>gate>all>kept>then more>all"))))

    rows, more = table("rows", "a", [(1,), (2,)]), table("more", "a", [(9,)])
    assert ran(5) == [(9,)]
    (broken := store.path.parent / "broken").touch()
    with pytest.raises(flowkb.RunError, match="it is broken"):
        ran(5)
    broken.unlink()
    assert ran(0) == [(1,), (2,), (9,)]


def test_a_role_that_may_only_read_runs_a_placed_flow_and_its_pieces(store, server, monkeypatch):
    nodes = (step(name, "Filter", "a", None, f"filter_cond: a > {n}") for n, name in enumerate(("some", "few"), 1))
    made = in_database(flow(table("rows", "a", [(1,), (2,), (3,)]), *nodes), server[1], monkeypatch, server[0])
    placed = flowkb.place(store, made, engines="postgres").flow
    assert [list(flowkb.run(store, each)) for each in flowkb.split(store, placed, at="some:few")][1] == [(3,)]
    monkeypatch.setenv("DATABASE", f"{server[0]}?options=-c%20default_transaction_read_only%3Don")
    assert list(flowkb.run(store, placed)) == [(3,)]
