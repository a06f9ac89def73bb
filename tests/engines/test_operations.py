"""The dictionary's operations on every engine, with nulls, repeated keys, empty inputs and text of any script."""

from collections import Counter
from pathlib import Path

import pytest

import flowkb
from tests.support.engines import every_engine, in_order, parquet_rows, ran, rows
from tests.support.flows import flow, node

LEFT, RIGHT = "k a:integer", "j b"
LEFTS = [("é", 1), ("é", 1), ("é", 2), ("東", None), (None, 3), ("only", 4)]
RIGHTS = [("é", "x"), ("é", "y"), ("東", "'; --"), (None, "n"), ("other", None)]
PAIRS = [(*one, *other) for one in LEFTS for other in RIGHTS if one[0] and one[0] == other[0]]
LEFT_ALONE, RIGHT_ALONE = (
    [(None, 3, None, None), ("only", 4, None, None)],
    [(None, None, None, "n"), (None, None, "other", None)],
)


@pytest.fixture
def sides(write):
    for name, header, content in (("left", "k,a", LEFTS), ("right", "j,b", RIGHTS), ("none", "j,b", [])):
        write(f"{name}.csv", "\n".join([header, *(",".join(str(each or "") for each in row) for row in content)]))
    return {
        name: node(name, "FileInput", schema, file_path=f"{name}.csv")
        for name, schema in (("left", LEFT), ("right", RIGHT), ("none", RIGHT))
    }


def results(sides, engine, operators):
    """Each operator in one flow, with a file of its own. Each is its feeders, its optype, what it gives, and its params."""
    nodes, edges = [], []
    for name, (feeders, optype, gives, *params) in operators.items():
        names = feeders.split()
        takes = [LEFT if each == "left" else RIGHT for each in names]
        nodes += [
            node(name, optype, takes, gives, *params, origins=names * (len(names) > 1)),
            node(f"{name}_out", "FileOutput", gives, file_path=f"{name}.parquet"),
        ]
        edges += [*(f"{each}>{name}" for each in names), f"{name}>{name}_out"]
    used = [each for name, each in sides.items() if any(edge.startswith(f"{name}>") for edge in edges)]
    run = ran(flow(*used, *nodes, edges=" ".join(edges)), engine)
    return {name: parquet_rows(f"{name}.parquet") for name in operators}, {each.node: each for each in run.nodes}


@every_engine
def test_joins(sides, engine):
    both, on = f"{LEFT} {RIGHT}", "join_cond: k = j"
    found, counts = results(sides, engine, {
        "inner": ("left right", "Join", both, on),
        "left_": ("left right", "LeftOuterJoin", both, on),
        "right_": ("left right", "RightOuterJoin", both, on),
        "full": ("left right", "FullOuterJoin", both, on),
        "semi": ("left right", "SemiJoin", LEFT, on),
        "anti": ("left right", "AntiJoin", LEFT, on),
        "cross": ("left right", "CrossJoin", "a:integer b"),
        "unequal": ("left right", "Join", "c", "join_cond: k > j", "join_cond: a > 3", "addition: c := k || b"),
        "to_none": ("left none", "LeftOuterJoin", both, on),
    })  # fmt: skip
    assert found == {
        "inner": in_order(PAIRS),
        "left_": in_order(PAIRS + LEFT_ALONE),
        "right_": in_order(PAIRS + RIGHT_ALONE),
        "full": in_order(PAIRS + LEFT_ALONE + RIGHT_ALONE),
        "semi": in_order(LEFTS[:4]),
        "anti": in_order(LEFTS[4:]),
        "cross": in_order((one[1], other[1]) for one in LEFTS for other in RIGHTS),
        "unequal": [],
        "to_none": in_order((*each, None, None) for each in LEFTS),
    }
    assert {name: counts[name].rows for name in ("left", "right", "none", *found)} == {
        "left": 6,
        "right": 5,
        "none": 0,
    } | {n: len(r) for n, r in found.items()}
    assert counts["inner"].unmatched == {"left": 2, "right": 2}


@every_engine
def test_operations_on_one_input_and_on_sets(sides, engine):
    found, _ = results(sides, engine, {
        "filter": ("left", "Filter", LEFT, "filter_cond: a > 1"),
        "rename": ("left", "Rename", "key", "rename: key := k"),
        "distinct": ("left", "Distinct", LEFT),
        "top": ("left", "TopK", LEFT, "sort_key: k = DESC", "limit: limit = 2", "offset: offset = 1"),
        "group": ("left", "Grouper", "k n:integer s:integer", "group_by: k", "aggregation: n := COUNT(*)", "aggregation: s := SUM|a"),
        "total": ("none", "Grouper", "n:integer m", "aggregation: n := COUNT(*)", "aggregation: m := MAX|b"),
        "no_groups": ("none", "Grouper", "j n:integer", "group_by: j", "aggregation: n := COUNT(*)"),
        "union": ("right none", "Union", RIGHT),
        "common": ("right none", "Intersection", RIGHT),
        "difference": ("right none", "Difference", RIGHT),
    })  # fmt: skip
    assert found == {
        "filter": in_order([("é", 2), (None, 3), ("only", 4)]),
        "rename": in_order((k,) for k, _ in LEFTS),
        "distinct": in_order(set(LEFTS)),
        "top": [("é", 1), ("é", 1)],
        "group": in_order([("é", 3, 4), ("東", 1, None), (None, 1, 3), ("only", 1, 4)]),
        "total": [(0, None)],
        "no_groups": [],
        "union": in_order(RIGHTS),
        "common": [],
        "difference": in_order(RIGHTS),
    }


@every_engine
def test_a_flow_that_sorts_last_gives_its_rows_in_order(sides, engine):
    made = flow(
        sides["left"],
        node("sort", "Sort", LEFT, None, "sort_key: a = DESC"),
        node("keep", "Project", LEFT, "a:integer"),
    )
    assert list(ran(made, engine)) == [(4,), (3,), (2,), (1,), (1,), (None,)]


@every_engine
def test_branches_share_the_rows_and_come_together_again(sides, engine):
    def branch(name, *params):
        return node(name, "Filter", LEFT, None, *(params or ["filter_cond: 1 = 1"]))

    made = flow(
        sides["left"],
        node("split", "Splitter", LEFT, None, "split_method: split_method = hash", "split_key: k"),
        *map(branch, "pq"),
        node("merge", "Merger", LEFT),
        node("copy", "Splitter", LEFT),
        *map(branch, "rs"),
        branch("faulty", "filter_cond: a > 2"),
        node("vote", "Voter", LEFT),
        node("route", "Router", LEFT, None, "route: small := a < 3", "default_route: default_route = rest"),
        *(node(name, "FileOutput", LEFT, file_path=f"{name}.parquet") for name in ("small", "rest")),
        edges="left>split>p>merge split>q>merge>copy>r>vote copy>s>vote copy>faulty>vote>route>small route>rest",
    )
    counts = {each.node: each.rows for each in ran(made, engine).nodes}
    assert (parquet_rows("small.parquet"), parquet_rows("rest.parquet")) == (in_order(LEFTS[:3]), in_order(LEFTS[3:]))
    assert 0 < counts["p"] == 6 - counts["q"] < 6


@every_engine
def test_names_and_values_stay_text(write, engine):
    names = ['a"b', "c`d.e", "select", "'; --", "{x}\\"]
    write(
        "it's [1].csv",
        ",".join('"' + name.replace('"', '""') + '"' for name in names) + '\n"x""y",<script>,=1+1,"a\nb",\\',
    )
    schema = " ".join(f"n{number}" for number in range(5))

    def renamed(made):
        def of(schemata):
            return tuple(
                type(s)(s.card, tuple(type(a)(n, a.type) for a, n in zip(s.attributes, names, strict=True)))
                for s in schemata
            )

        return type(made)(**vars(made) | {"inputs": of(made.inputs), "outputs": of(made.outputs)})

    nodes = node('"""); boom(', "FileInput", schema, file_path="it's [1].csv"), node("drop table", "Distinct", schema)
    run = ran(flow(*map(renamed, nodes)), engine)
    assert (run.table.column_names, list(run)) == (names, [('x"y', "<script>", "=1+1", "a\nb", "\\")])


def test_a_nul_is_refused_before_it_can_cut_sql_short():
    made = flow(node("in", "FileInput", "a", file_path="in.csv"), node("f", "Filter", "a", None, "filter_cond: a = :p"))
    for options in ({"p": "a\0"}, {"p": "a", "in.path": "a\0"}):
        with pytest.raises(flowkb.InputError, match="has a NUL"):
            ran(made, options=options)


def test_a_long_chain_runs(sides):
    steps = (node(f"step{n}", "Filter", LEFT, None, "filter_cond: a > 0") for n in range(150))
    assert Counter(rows(flow(sides["left"], *steps))) == Counter(each for each in LEFTS if each[1])


def test_what_an_engine_lacks_is_refused_by_name_before_anything_runs(sides):
    made = flow(
        sides["left"],
        node("gate", "ConditionalConnector", LEFT, None, "continue_cond: a > 1"),
        node("out", "FileOutput", LEFT, file_path="out.csv"),
    )
    with pytest.raises(flowkb.InputError, match=r"flow\.xlm:\d+: node 'gate' cannot run on spark-streaming"):
        ran(made, "spark-streaming")
    assert not Path("out.csv").exists()
