"""What each rewrite moves, what it leaves, and what it refuses."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

import flowkb
from flowkb.kb.xlm.structure import Structure
from flowkb.rewrites import filter_pushdown, pe_delay
from flowkb.rewrites.editor import graph
from tests.support.flows import flow, node, saved
from tests.support.random_flows import call, result, step, store_with_pes, table, typed
from tests.support.turtle import pe, types

ROWS = [(n % 3, n, None if n == 5 else n * 2) for n in range(12)]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return store_with_pes(tmp_path_factory.mktemp("pes"))


@pytest.fixture
def rows():
    return table("rows", "k a b", ROWS)


def feeders(made, name):
    return [each.source for each in made.edges if each.target == name]


def keep(takes, condition, name="keep"):
    return step(name, "Filter", takes, None, f"filter_cond: {condition}")


def sums(name="sums", takes="k a b"):
    return step(name, "Grouper", takes, "k total", "group_by: k", "aggregation: total := SUM|a")


def joined(rows, optype, *after):
    sides = ("k a b c", "id z")
    join = step("join", optype, sides, "k a b c id z", "join_cond: k = id", origins=("code", "few"))
    return flow(rows, call("code", "costly", "k a b", "a", "c"), table("few", "id z", [(1, 7), (2, 8)]), join, *after)


def test_filters_go_first_a_costly_pe_last_and_unused_columns_are_not_read(store, rows):
    both = step("keep", "Filter", "k a b c id z", None, "filter_cond: a > 2", "filter_cond: z = 7")
    made = joined(rows, "Join", both, step("end", "Project", "k a b c id z", "c z"))
    pushed = flowkb.push_down(store, made)
    assert [feeders(pushed, each) for each in ("keep", "keep_2", "code")] == [["rows"], ["few"], ["join"]]
    assert [each.name for each in pushed.nodes[0].inputs[0].attributes] == ["k", "a"]
    assert "keep tests a > 2 before code and join" in pushed.notes[0]
    assert "rows no longer gives b, which nothing after it needs." in pushed.notes
    assert result(store, pushed) == result(store, made)


@pytest.mark.parametrize(
    "barrier",
    [
        lambda: call("barrier", "ranked", "k a b", "a", "c"),
        lambda: step("barrier", "TopK", "k a b", None, "sort_key: b", "limit: limit = 3"),
        lambda: step("barrier", "Window", "k a b", "k a b c", "group_by: k", "aggregation: c := SUM|b"),
        lambda: step("barrier", "AttributeAddition", "k a b", "k a b", "addition: a := b"),
    ],
)
def test_a_filter_stays_after_what_its_rows_would_change(store, rows, barrier):
    takes = " ".join(each.name for each in barrier().outputs[0].attributes)
    made = flow(rows, barrier(), keep(takes, "a > 4"))
    pushed = flowkb.push_down(store, made)
    assert feeders(pushed, "keep") == ["barrier"] or barrier().optype == "AttributeAddition"
    assert result(store, pushed) == result(store, made)


def test_a_filter_that_drops_the_unmatched_rows_makes_a_left_join_inner_and_passes_it(store, rows):
    flow = joined(rows, "LeftOuterJoin", keep("k a b c id z", "$$ $1 IS NOT NULL|z"))
    pushed = flowkb.push_down(store, flow)
    assert [node.optype for node in pushed.nodes if node.name == "join"] == ["Join"]
    assert "Filter" in [node.optype for node in pushed.nodes if node.name in feeders(pushed, "join")]
    assert sorted(flowkb.run(store, pushed), key=repr) == sorted(flowkb.run(store, flow), key=repr)


def test_a_filter_on_the_side_that_may_be_missing_stays_after_the_join(store, rows):
    pushed = flowkb.push_down(store, joined(rows, "LeftOuterJoin", keep("k a b c id z", "$$ $1 IS NULL|z")))
    assert feeders(pushed, "keep") == ["join"]


def test_a_filter_passes_a_node_whose_parameter_has_no_value_yet(store, rows):
    scaled = step("scaled", "AttributeAddition", "k a b", "k a b c", "addition: c := $$ $1 * :factor|b")
    pushed = flowkb.push_down(store, flow(rows, scaled, keep("k a b c", "a > 4")))
    assert feeders(pushed, "keep") == ["rows"]


def test_a_node_that_cannot_be_read_keeps_its_attributes_and_its_place(store, rows):
    strange = step("strange", "AttributeAddition", "k a b", "k a b c", "addition: c := SUM|b")
    made = flow(rows, strange, keep("k a b c", "a > 4"), step("end", "Project", "k a b c", "a"))
    pushed = flowkb.push_down(store, made)
    assert feeders(pushed, "keep") == ["strange"]
    assert pushed.nodes[:2] == made.nodes[:2]


def test_a_grouper_stops_giving_a_key_that_nothing_needs(store, rows):
    made = flow(rows, sums(), step("end", "Project", "k total", "total"))
    pushed = flowkb.push_down(store, made)
    assert [attribute.name for attribute in pushed.nodes[1].outputs[0].attributes] == ["total"]
    assert result(store, pushed) == result(store, made)


def test_a_cast_stays_after_the_join_that_guards_it(store):
    Path("texts.csv").write_text("k,t\n1,5\n2,five\n")
    texts, both = node("texts", "FileInput", "k:integer t", file_path="texts.csv"), "k:integer t id:integer"
    join = node("join", "Join", ["k:integer t", "id:integer"], both, "join_cond: k = id", origins=("texts", "ids"))
    cast = node("cast", "Filter", both, None, "filter_cond: $$ CAST($1 AS integer)>1|t")
    pushed = flowkb.push_down(store, flow(texts, table("ids", "id", [(1,)]), join, cast))
    assert (feeders(pushed, "cast"), list(flowkb.run(store, pushed))) == (["join"], [(1, "5", 1)])


def test_a_plan_has_its_cheap_steps_and_its_filters_before_a_costly_one(registered):
    catalogue = types("seed", "slow", "quick") + pe("start", "", "seed")
    for costs in ((9, 1), (1, 9)):
        pes = (
            pe(name, "seed", name[3:], f"fk:cost {cost} ;")
            for name, cost in zip(("to_slow", "to_quick"), costs, strict=True)
        )
        store = registered(catalogue + "".join(pes))
        (plan,) = flowkb.plan(store, "slow,quick", top=1).plans
        assert [each.id for each in plan.steps][1:] == ["to_quick", "to_slow"][:: 1 if costs[0] == 9 else -1]
    (plan,) = flowkb.plan(store, "slow,quick", where="quick = 'x'", top=1).plans
    assembled = flowkb.assemble(plan)
    assert (feeders(assembled, "filter"), feeders(assembled, "to_slow")) == (["to_quick"], ["filter"])


@pytest.mark.parametrize("flags", ["", "--by hash --key b", "--by range --key b --bounds 4,16"])
def test_each_copy_gets_a_share(kb, store, rows, flags):
    made = flow(rows, keep("k a b", "a > 0"), call("code", "costly", "k a b", "a", "c"))
    kb(f"flow partition --nodes keep,code --copies 3 -o out.xlm {flags} --store", store.path, saved(made)).ok()
    done = flowkb.run(store, "out.xlm")
    shares = [each.rows for each in done.nodes if each.node in ("code_1", "code_2", "code_3")]
    assert (sum(shares), Counter(done)) == (11, result(store, made)[1])
    assert shares == [1, 5, 5] if "range" in flags else max(shares) < 11


def test_an_aggregation_is_partitioned_by_its_key_and_order_is_restored(store, rows):
    made = flow(
        rows,
        keep("k a b", "a > 0"),
        sums(),
        step("last_sort", "Sort", "k total", None, "sort_key: total"),
        keep("k total", "k >= 0", "end"),
    )
    parted = flowkb.partition(store, made, "keep,sums,end", copies=2)
    assert "by the hash of k, so that each group of sums is in one copy" in parted.notes[-2]
    assert parted.notes[-1].endswith("in its order.")
    assert result(store, parted) == result(store, made)


@pytest.mark.parametrize(
    ("made", "flags", "said"),
    [
        (lambda: call("it", "ranked", "k a b", "a", "c"), "", "not parallelisable: its PE must see all rows"),
        (lambda: step("it", "TopK", "k a b", None, "limit: limit = 2"), "", "not parallelisable: what a TopK gives"),
        (lambda: step("it", "Grouper", "k a b", "n", "aggregation: n := SUM|a"), "", "no attribute as a key"),
        (lambda: call("it", "costly", "k a b", "a", "c", isParallelizable="false"), "", "isParallelizable is false"),
        (lambda: sums("it"), "--by round_robin", "would spread each group"),
        (lambda: sums("it"), "--key a", "'a' would split a group between copies. Its key is k"),
        (lambda: sums("it"), "--by range", "2 ranges need 1 of --bounds"),
        (lambda: sums("its"), "", "no node called 'it'. Did you mean its?"),
        (lambda: step("it", "FileOutput", "k a b", file_path="x.csv"), "", "it is a source, a sink or a store"),
    ],
)
def test_partitioning_is_refused(kb, store, rows, made, flags, said):
    line = f"flow partition --nodes it --copies 2 -o out.xlm {flags} --store"
    assert said in kb(line, store.path, saved(flow(rows, made()))).refused()
    assert not Path("out.xlm").exists()


@pytest.mark.parametrize("fault", ["wrong rows", "crash"])
def test_a_majority_outvotes_one_faulty_copy(kb, store, rows, fault):
    made = flow(rows, step("some", "Project", "k a b", "k"), call("code", "flaky", "k", "k", "c"))
    kb("flow replicate --nodes code --copies 3 -o out.xlm --store", store.path, saved(made)).ok()
    copies = flowkb.read_flow("out.xlm")

    def with_faults(*names):
        bad = call("", "twice" if fault == "wrong rows" else "broken", "k", "k", "c").properties
        return replace(copies, nodes=tuple(replace(n, properties=bad) if n.name in names else n for n in copies.nodes))

    (marker := store.path.parent / "broken").touch()
    try:
        assert result(store, with_faults("code_2")) == result(store, made)
        if fault == "crash":
            with pytest.raises(flowkb.RunError, match="it is broken"):
                flowkb.run(store, with_faults("code_1", "code_2"))
        else:
            assert result(store, with_faults("code_1", "code_2")) != result(store, made)
    finally:
        marker.unlink()


def test_a_flow_splits_at_its_engine_borders_and_composes_again(kb, store, rows):
    made = flow(rows, keep("k a b", "a > 0"), sums(), step("out", "FileOutput", "k total", file_path="sums.csv"))
    placed = flowkb.place(store, made, pins={"rows": "duckdb", "keep": "spark", "sums": "duckdb"}).flow
    files = kb("flow split -o parts", saved(placed)).ok().split()
    assert files == [f"parts/flow_{number}.xlm" for number in (1, 2, 3)]
    for file in files:
        kb("run --engine duckdb", file).ok()
    assert sorted(Path("sums.csv").read_text().split()) == ["0,18", "1,22", "2,26", "k,total"]
    kb("flow compose -o whole.xlm", *files).ok()
    whole = flowkb.read_flow("whole.xlm")
    assert (whole.nodes, len(whole.edges)) == (placed.nodes, len(placed.edges))


def test_composing_keeps_a_written_file_and_converts_what_is_read(store, rows):
    first = flow(rows, keep("k a b", "a < 2"), step("out", "FileOutput", "k a b", file_path="mid.csv"))
    reader = node("rows", "FileInput", "A:double", file_path="./mid.csv")
    second = flow(reader, node("keep", "Filter", "A:double", None, "filter_cond: A > 0"))
    assert list(flowkb.run(store, flowkb.compose(store, [second, first]))) == [(1.0,)]
    assert Path("mid.csv").read_text().split() == ["k,a,b", "0,0,0", "1,1,2"]


def test_a_result_feeds_a_flow_that_takes_rows(store, rows):
    second = flow(node("have", "FlowInput", typed("k total")), keep("k total", "total > 25"))
    assert list(flowkb.run(store, flowkb.compose(store, [flow(rows, sums()), second]))) == [(2, 26)]


def test_what_cannot_be_split_or_composed_is_named(kb, rows):
    saved(
        flow(
            rows,
            step("sort", "Sort", "k a b", None, "sort_key: b"),
            step("top", "TopK", "k a b", None, "limit: limit = 1"),
        )
    )
    assert "say where to cut it" in kb("flow split flow.xlm -o parts").refused()
    assert "no edge 'rows:top'. It has rows:sort and sort:top" in kb("flow split flow.xlm -o p --at rows:top").refused()
    assert "a file would not record their order" in kb("flow split flow.xlm -o p --at sort:top").refused()
    assert "flow.xlm: this flow is not connected to the others" in kb("flow compose flow.xlm flow.xlm").refused()


def test_a_token_is_not_the_text_that_it_was_cut_from(store):
    Path("lines.csv").write_text("line\na b\nb c\nb d\ne b\n")
    lines = node("lines", "FileInput", "line", file_path="lines.csv")
    words = node("words", "Tokenizer", "line", "word", "token: word := line", "separator: separator = ' '")
    counts = node("counts", "Grouper", "word", "word n:integer", "group_by: word", "aggregation: n := COUNT|word")
    made = flow(lines, words, counts, node("only", "Filter", "word n:integer", None, "filter_cond: word = 'b'"))
    assert list(flowkb.run(store, flowkb.push_down(store, made))) == [("b", 4)]
    with pytest.raises(flowkb.InputError, match="its key does not exist before words"):
        flowkb.partition(store, made, "words,counts", copies=2)


def test_replicas_agree_on_doubles_that_differ_in_their_last_digits(store):
    def side(name, values):
        Path(f"{name}.csv").write_text("x\n" + "\n".join(values))
        return node(name, "FileInput", "x:double", file_path=f"{name}.csv")

    sides = side("a", ["0.3", "-2", "0"]), side("b", ["0.30000000000000004", "2", "0"]), side("c", ["0.31", "-2", "5"])
    vote = node("vote", "Voter", ["x:double"] * 3, "x:double", origins="abc")
    assert sorted(flowkb.run(store, flow(*sides, vote))) == [(-2,), (0,), (0.3,)]


def test_order_holds_through_a_recovery_point(store, rows):
    sort, top = (
        step("sort", "Sort", "k a b", None, "sort_key: b"),
        step("top", "TopK", "k a b", None, "limit: limit = 2"),
    )
    made = flow(rows, sort, step("kept", "Checkpoint", "k a b"), keep("k a b", "a > 0"), top)
    assert result(store, flowkb.partition(store, made, "keep", copies=3)) == result(store, made)


def test_a_cut_that_would_replace_a_file_before_it_is_read_is_refused(store, rows):
    save, seen = step("save", "FileOutput", "k a b", file_path="seen.csv"), table("seen", "k a b", ROWS[:2])
    new = step("new", "Difference", ("k a b", "k a b"), "k a b", origins=("rows", "seen"))
    made = flow(rows, save, seen, new, step("out", "FileOutput", "k a b", file_path="new.csv"))
    with pytest.raises(flowkb.InputError, match=r"save would replace seen\.csv before seen has read it"):
        flowkb.split(store, made, at="rows:new")


def test_nan_survives_a_cut_and_a_branch_apart_composes_again(store, rows):
    Path("odd.csv").write_text("x\n1.5\nNaN\n")
    odd, large = (
        node("odd", "FileInput", "x:double", file_path="odd.csv"),
        node("large", "Filter", "x:double", None, "filter_cond: x > 100"),
    )
    made = flow(
        rows, step("copy", "FileOutput", "k", file_path="k.csv"), odd, large, node("shown", "FlowOutput", "x:double")
    )
    first, second = flowkb.split(store, made, at="odd:large")
    flowkb.run(store, first)
    assert [
        len(list(flowkb.run(store, each, counts=False))) for each in (second, flowkb.compose(store, [second, first]))
    ] == [1, 1]


def test_planned_flows_compose_in_any_order_and_an_option_reaches_each_copy(kb, bikes):
    kb("plan --goal rider,ride_time -o first.xlm").ok()
    kb("plan --have rider,ride_time --goal rider,fare --set price.per_minute=1 -o then.xlm").ok()
    kb("flow compose then.xlm first.xlm -o whole.xlm").ok()
    kb("flow partition whole.xlm --nodes price --copies 2 -o parts.xlm").ok()
    fares = [sorted(kb(f"run {each} --set price.per_minute=2").ok().split()) for each in ("whole.xlm", "parts.xlm")]
    assert fares[0] == fares[1] != sorted(kb("run parts.xlm").ok().split())


@pytest.mark.parametrize(
    ("data_type", "ascending"),
    [
        ("integer", ["9", "10"]),
        ("double", ["-INF", "1e-3"]),
        ("string", ["10", "9"]),
        ("timestamp", ["2024-01-01T12:00:00+05:00", "2024-01-01T09:00:00"]),
    ],
)
def test_bounds_ascend_as_values_of_the_key(store, data_type, ascending):
    key = f"a:{data_type}"
    made = flow(node("in", "FileInput", key, file_path="in.csv"), node("it", "Project", key))
    assert flowkb.partition(store, made, "it", copies=3, key="a", bounds=ascending).notes
    for bounds in (ascending[::-1], ascending[:1] * 2):
        with pytest.raises(flowkb.InputError, match="--bounds must ascend"):
            flowkb.partition(store, made, "it", copies=3, key="a", bounds=bounds)


def test_an_edge_that_no_rows_reach_is_not_cut(store, rows):
    made = flow(rows, *(step(name, "Project", "k a b") for name in "xyz"))
    made = replace(made, edges=(made.edges[0], replace(made.edges[1], enabled="N"), made.edges[2]))
    with pytest.raises(flowkb.InputError, match="y:z cannot be cut: it carries no rows"):
        flowkb.split(store, made, at="y:z")


def test_a_connector_that_only_waits_is_given_no_output(store, rows):
    made = flow(rows, keep("k a b", "a > 1"), node("wait", "Connector", ""), edges="rows>keep rows>wait")
    first, _ = flowkb.split(store, made, at="rows:keep")
    assert [each.name for each in first.nodes] == ["rows", "to_keep", "wait"]


def test_an_edge_is_named_exactly_or_not_at_all(store, rows):
    made = flow(rows, *(step(name, "Project", "k a b") for name in ("a:b", "c", "a", "b:c")))
    with pytest.raises(flowkb.InputError, match="Write a:b->c or a->b:c"):
        flowkb.split(store, made, at="a:b:c")
    assert flowkb.split(store, made, at="a->b:c")[1].nodes[-1].name == "b:c"


def test_a_step_moves_only_so_far(store, rows, monkeypatch):
    monkeypatch.setattr(pe_delay, "MOST_PASSED", 2)
    monkeypatch.setattr(filter_pushdown, "MOST_PASSED", 2)
    made = flow(rows, *(step(name, "Project", "k a b") for name in "xyz"), keep("k a b", "a > 1"))
    assert feeders(flowkb.push_down(store, made), "keep") == ["x"]
    cheap = (call(f"p{n}", "halved", "k a b y", "a", f"z{n}", "k a b y") for n in range(3))
    made = flow(rows, call("dear", "costly", "k a b", "a", "y"), *cheap)
    assert feeders(flowkb.push_down(store, made), "dear") == ["p1"]


def test_the_work_of_a_rewrite_grows_with_the_flow_and_no_faster(store, rows, monkeypatch):
    def counted(made):
        work[-1] += len(made.nodes)
        return Structure(made)

    monkeypatch.setattr(graph, "Structure", counted)
    work = []
    for size in (10, 40):
        pairs = ((call(f"p{n}", "costly", "k a b", "a", "y"), keep("k a b y", "y > 1", f"f{n}")) for n in range(size))
        steps = ((*pair, step(f"d{n}", "Distinct", "k a b")) for n, pair in enumerate(pairs))
        made = flow(rows, *(each for some in steps for each in some))
        work.append(0)
        flowkb.push_down(store, made)
        flowkb.split(store, made, at=[f"p{n}:f{n}" for n in range(size)])
    assert work[1] < 5 * work[0]


def test_a_variable_is_no_bound_of_a_number(store):
    made = flow(node("in", "FileInput", "a:integer", file_path="in.csv"), node("it", "Project", "a:integer"))
    with pytest.raises(flowkb.InputError, match="a whole number"):
        flowkb.partition(store, made, "it", copies=2, key="a", bounds=["${B} OR TRUE"])
