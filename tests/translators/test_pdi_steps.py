"""Lookups, comparisons, formulas, variables, lists of files, logs and aborts mean what Kettle's and Hop's code does."""

import json
import logging
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

import flowkb
from tests.support.engines import on_spark
from tests.support.kettle import fields, grid, job, pipeline, step, transformation
from tests.translators.stores import read, save, store

DATABASE = {"name": "db", "type": "SQLITE", "database": "rates.db"}
OUTPUT = step("out", "TextFileOutput", separator=",", file={"name": "out.csv"})


def rows(file, **wishes):
    return list(flowkb.run(store(), file, counts=False, **wishes))


def rows_both_ways(file):
    """The file's rows, once it is seen that its flow is valid and that its export gives the same."""
    flow = read(file)
    assert not flowkb.validate(store(), flow).findings
    save(flow, "back.ktr")
    found = rows(file)
    assert sorted(rows("back.ktr"), key=repr) == sorted(found, key=repr)
    return found


def reason_of(file):
    flow = read(file)
    assert [node.name for node in flow.nodes if node.optype == "EngineSpecific"] == ["s"]
    return " ".join(flow.notes)


def lookup(saved, keys, lines, cache=False, **settings):
    with closing(sqlite3.connect("rates.db")) as database, database:
        database.execute("CREATE TABLE rates (code TEXT, low INTEGER, rate INTEGER)")
        listed = [("a", 0, 1), ("a", 10, 2), ("b", 5, None), (None, 7, 4)]
        database.executemany("INSERT INTO rates VALUES (?, ?, ?)", listed)
    value = {"name": "rate", "default": "-1", "type": "String"}
    wanted = {"table": "rates", "key": keys, "value": value, **settings}
    look = step("s", "DBLookup", connection="db", cache=cache, cache_load_all=cache, lookup=wanted)
    return saved(grid("in", "k n:Integer", *lines), look, connection=DATABASE)


BY_CODE = {"name": "k", "field": "code", "condition": "="}


@pytest.mark.parametrize(
    ("saved", "settings", "rates"),
    [
        (transformation, {}, {"a": 1, "b": None, "c": -1, None: -1}),
        (pipeline, {"orderby": "low DESC", "eat_row_on_failure": True}, {"a": 2, "b": None}),
        (transformation, {"cache": True, "fail_on_multiple": True}, {"a": 1, "b": None, "c": -1, None: 4}),
        (pipeline, {"cache": True}, {"a": 2, "b": None, "c": -1, None: 4}),
    ],
)
def test_a_database_lookup_takes_one_match_in_the_columns_own_type(saved, settings, rates):
    found = rows_both_ways(lookup(saved, BY_CODE, ["a,1", "b,1", "c,1", ",1"], **settings))
    assert sorted(found, key=repr) == sorted([(code, 1, rate) for code, rate in rates.items()], key=repr)


def test_a_database_lookup_compares_the_column_with_the_field():
    keys = [BY_CODE, {"name": "n", "field": "low", "condition": "<="}]
    found = rows_both_ways(lookup(transformation, keys, ["a,9", "a,10", "a,10", "b,4", "a,"], orderby="low DESC"))
    assert sorted(found, key=repr) == [("a", 10, 2), ("a", 10, 2), ("a", 9, 1), ("a", None, -1), ("b", 4, -1)]


def test_several_matches_fail_a_lookup_only_for_a_key_that_is_sought():
    assert rows(lookup(pipeline, BY_CODE, ["b,1"], fail_on_multiple=True)) == [("b", 1, None)]
    Path("rates.db").unlink()
    with pytest.raises(flowkb.RunError, match=r"several rows of rates match one lookup\.\nThe row has k='a'"):
        rows(lookup(pipeline, BY_CODE, ["b,1", "a,1"], fail_on_multiple=True))


@pytest.mark.parametrize(
    ("column_type", "code", "field", "sought", "outcome"),
    [
        ("INTEGER", 7, "k:Integer", "7", "found"),
        ("INTEGER", 7, "k", "7", "found"),
        ("TEXT", "007", "k", "7", None),
        ("TEXT", "007", "k:Integer", "7", "was taken for a number"),
        ("INTEGER", 7, "k", "007", "was taken for text"),
        ("REAL", 7.0, "k", "7", "was taken for text"),
    ],
)
def test_a_guessed_data_type_changes_no_match(monkeypatch, column_type, code, field, sought, outcome):
    with closing(sqlite3.connect("far.db")) as database, database:
        database.execute(f"CREATE TABLE rates (code {column_type}, label TEXT)")
        database.execute("INSERT INTO rates VALUES (?, 'found')", [code])
    monkeypatch.setenv("FAR_URL", "sqlite:///far.db")
    wanted = {"table": "rates", "key": BY_CODE, "value": {"name": "label"}}
    file = transformation(grid("in", field, sought), step("s", "DBLookup", connection="far", lookup=wanted))
    if outcome in ("found", None):
        assert [row[1] for row in rows(file)] == [outcome]
    else:
        with pytest.raises(flowkb.RunError, match=outcome):
            rows(file)


@pytest.mark.parametrize(
    ("column_type", "stored", "stated", "outcome"),
    [
        ("REAL", 1.5, "Number", 1.5),
        ("TEXT", "1.50", "String", "1.50"),
        ("TEXT", "1.50", "Number", "was taken for a number"),
        ("REAL", 1.5, "Integer", "rates"),
        ("INTEGER", 2**53 + 1, "Number", "was taken for a number"),
        ("INTEGER", 7, "None", "was taken for text"),
    ],
)
def test_a_guessed_data_type_changes_no_value(monkeypatch, column_type, stored, stated, outcome):
    with closing(sqlite3.connect("far.db")) as database, database:
        database.execute(f"CREATE TABLE rates (code TEXT, rate {column_type})")
        database.execute("INSERT INTO rates VALUES ('a', ?)", [stored])
    monkeypatch.setenv("FAR_URL", "sqlite:///far.db")
    wanted = {"table": "rates", "key": BY_CODE, "value": {"name": "rate", "type": stated}}
    file = transformation(grid("in", "k", "a"), step("s", "DBLookup", connection="far", lookup=wanted))
    if outcome == stored:
        assert rows(file) == [("a", stored)]
    else:
        with pytest.raises(flowkb.RunError, match=outcome):
            rows(file)


def test_a_lookup_goes_by_no_order_of_a_guessed_data_type():
    wanted = {"table": "rates", "key": BY_CODE | {"condition": "<"}, "value": {"name": "label"}}
    file = transformation(grid("in", "k", "9"), step("s", "DBLookup", connection="far", lookup=wanted))
    assert "the order of code" in reason_of(file)


def test_hop_finds_a_connection_in_its_project(write):
    def describe(kind, **settings):
        write("metadata/rdbms/db.json", json.dumps({"name": "db", "rdbms": {kind: {"pluginId": kind, **settings}}}))

    file = lookup(lambda *steps, connection: pipeline(*steps), BY_CODE, ["a,1"])
    describe("SQLITE", databaseName="${PROJECT_HOME}/rates.db", password="Encrypted ")
    assert rows(file) == [("a", 1, 1)]
    describe("POSTGRESQL", hostname="db.invalid", databaseName="shop", username="me", password="Encrypted 2be98a")
    save(read(file), "flow.xlm")
    assert "postgresql://me:${DB_PASSWORD}@db.invalid/shop" in Path("flow.xlm").read_text()
    assert "2be98a" not in Path("flow.xlm").read_text()
    write("metadata/rdbms/db.json", "[]")
    assert "is not one that Hop writes" in reason_of(file)


def test_a_filter_passes_over_a_target_that_was_deleted():
    condition = {"condition": {"leftvalue": "k", "function": "IS NOT NULL"}}
    stale = step("s", "FilterRows", send_true_to="gone", send_false_to="gone too", compare=condition)
    assert rows(transformation(grid("in", "k", "a", ""), stale, step("end", "Dummy"))) == [("a",)]


def compared(old, new, *sorts):
    settings = {"keys": {"key": "k"}, "values": {"value": "v"}, "flag_field": "flag"}
    steps = [grid("old", "k v note", *old), grid("new", "k v note", *new), *sorts]
    reference, compare = [each["name"] for each in steps[-2:]]
    merge = step("s", "MergeRows", reference=reference, compare=compare, **settings)
    return transformation(*steps, merge, hops="old>a>s new>b>s" if sorts else "old>s new>s")


def test_merge_rows_pairs_the_rows_of_a_key_in_turn():
    old = [",,old", "a,1,old", "a,2,old", "b,1,old", "d,,old"]
    new = [",,new", "a,2,new", "c,1,new", "d,1,new", "d,,new"]
    assert rows_both_ways(compared(old, new)) == [
        (None, None, "new", "identical"),
        ("a", "2", "new", "changed"),
        ("a", "2", "old", "deleted"),
        ("b", "1", "old", "deleted"),
        ("c", "1", "new", "new"),
        ("d", "1", "new", "changed"),
        ("d", None, "new", "new"),
    ]


def test_merge_rows_fails_on_unsorted_rows_and_trusts_a_sort():
    old, new = ["b,1,old", "A,1,old"], ["a,1,new"]
    with pytest.raises(flowkb.RunError, match="not in the ascending order"):
        rows(compared(old, new))
    sorts = [step(name, "SortRows", fields={"field": {"name": "k", "case_sensitive": False}}) for name in "ab"]
    assert rows(compared(old, new, *sorts)) == [("a", "1", "new", "identical"), ("b", "1", "old", "deleted")]
    assert "Abort" not in [node.optype for node in read("t.ktr").nodes]


def formulas(saved, *listed, **more):
    numbers = grid("in", "n:Integer x:Number none:Integer text", "7,19.99,,a")
    if saved is pipeline:
        codes = {"Number": 1, "Integer": 5, "String": 2, "Boolean": 4}
        each = [{"field_name": name, "formula": text, "value_type": codes[kind], **more} for name, text, kind in listed]
        return saved(numbers, step("s", "Formula", formulas={"formula": each}), parameters={"RATE": "2"})
    each = [{"field_name": name, "formula_string": text, "value_type": kind, **more} for name, text, kind in listed]
    return saved(numbers, step("s", "Formula", formula=each))


#: A formula, its data type, and what Kettle and Hop give.
ARITHMETIC = [
    ("[n] / -2", "Number", -3.5, -3.5),
    ("[n] / 2", "Integer", 3, 4),
    ("[x] * 100", "Integer", 1999, 1999),
    ("[x] - 19.9", "Number", 0.09, 19.99 - 19.9),
    ("[none] + 1", "Number", None, 1),
    ("10 - 2 * 3 - 4 / 2 + 2 ^ 3", "Integer", 10, 10),
    ("50% * (-[N] + [f1])", "Number", -2, -1.5),
    ("1 / 3 * 3", "Integer", 1, 1),
]


@pytest.mark.parametrize(("saved", "place"), [(transformation, 2), (pipeline, 3)])
def test_a_formula_calculates_as_its_own_engine_does(saved, place):
    listed = [(f"f{number}", *case[:2]) for number, case in enumerate(ARITHMETIC)]
    (row,) = rows(formulas(saved, *listed))
    assert list(row[4:]) == [case[place] for case in ARITHMETIC]


#: Likewise. What they give is from the libraries that they calculate with: libformula, and Apache POI.
CHOICES = [
    ('IF([none] < 1; "low"; "high")', "String", None, "low"),
    ('IF(ISBLANK([none]); "a ""gap""" & [n]; "full")', "String", 'a "gap"7', 'a "gap"7'),
    ('[text] & "-" & [none]', "String", None, "a-"),
    ('[text] = "A"', "Boolean", False, True),
    ("[none] <> 0", "Boolean", True, False),
    ("[none] + 1 <> 2", "Boolean", None, True),
    ("[x] * 100 >= 1999", "Boolean", True, True),
    ("[x] - 19.9 = 0.09", "Boolean", True, False),
    ("AND([none] > 1; [n] < 1)", "Boolean", None, False),
    ("or([n] > 1; NOT([none] > 1))", "Boolean", True, True),
    ("IF([n] = 7; 0; 1 / ([n] - 7)) + 0.5", "Number", 0.5, 0.5),
    ('IF([n] > 1; ""; "a")', "String", None, None),
    ('[f11] & "b"', "String", "b", "b"),
]


@pytest.mark.parametrize(("saved", "place"), [(transformation, 2), (pipeline, 3)])
def test_a_formula_compares_and_chooses_as_its_own_engine_does(saved, place):
    listed = [(f"f{number}", *case[:2]) for number, case in enumerate(CHOICES)]
    (row,) = rows(formulas(saved, *listed))
    assert list(row[4:]) == [case[place] for case in CHOICES]


@pytest.mark.parametrize(
    ("saved", "text", "cause"),
    [
        (transformation, "1 / ([x] - 19.9 - 0.09)", "divides by zero"),
        (pipeline, "IF([n] > 1, [n] / [none], 0)", "divides by zero"),
        (transformation, "(0 - [n]) ^ 0.5", "has a power"),
        (transformation, "IF([n] < 1; 0; [none]) + 1", "chooses a null none"),
    ],
)
def test_a_formula_with_no_value_fails_the_run(saved, text, cause):
    with pytest.raises(flowkb.RunError, match=f"the formula f {cause}"):
        rows(formulas(saved, ("f", text, "Number")))


def test_a_formula_replaces_a_field_and_hop_may_keep_nulls():
    replaced = formulas(pipeline, ("m", "[m] * ${RATE}", "Integer"), replace_field="n")
    assert rows_both_ways(replaced) == [(14, 19.99, None, "a")]
    assert rows(formulas(pipeline, ("m", "[none] + 1", "Number"), set_na=True))[0][-1] is None
    assert rows_both_ways(formulas(transformation, ("m", "[x] * 100", "Integer")))[0][-1] == 1999


@pytest.mark.parametrize(
    ("text", "kind", "reason"),
    [
        ("SQRT([n])", "Number", "takes a number from SQRT"),
        ('[text] < "b"', "Boolean", "the order of text"),
        ("[text] & [x]", "String", "where it needs text"),
        ("-[n] ^ 2", "Number", "from '^ 2'"),
        ("[text] + 1", "Number", "not a plain number"),
        ("[n] + 1", "String", "where it needs text"),
        ("[n] / 3", "BigNumber", "places are not known"),
        ("1" + " + 1" * 101, "Number", "the limit"),
        ("(" * 16 + "1" + ")" * 16, "Number", "the limit"),
    ],
)
def test_any_other_formula_is_engine_specific(text, kind, reason):
    assert reason in reason_of(formulas(transformation, ("f", text, kind)))


def test_a_formula_at_the_limit_runs():
    text = "[x] - (" * 15 + "[n]" + ")" * 15 + " + [x]" * 85
    assert rows(formulas(transformation, ("f", text, "Number")))[0][-1] == pytest.approx(86 * 19.99 - 7)


def test_variables_become_typed_fields_of_one_row():
    listed = [
        {"name": "n", "variable": "${N}", "type": "Integer"},
        {"name": "day", "variable": "${DAY}", "type": "Date", "format": "yyyyMMdd"},
        {"name": "label", "variable": " $[41]-${N} ", "type": "-", "trim_type": "both"},
        {"name": "blank", "variable": "${BLANK}"},
    ]
    file = transformation(step("s", "GetVariable", fields={"field": listed}), parameters={"N": "5"})
    save(read(file), "flow.xlm")
    for flow in (file, "flow.xlm"):
        (row,) = rows(flow, options={"DAY": "20240131", "BLANK": ""})
        assert (row[0], str(row[1]), *row[2:]) == (5, "2024-01-31", "A-5", None)
    with pytest.raises(flowkb.InputError, match="--set DAY="):
        rows(file)


def listed_names(*locations, kind="all_files", **settings):
    listing = step("s", "GetFileNames", file=list(locations), filter={"filterfiletype": kind}, **settings)
    kept = step("kept", "SelectValues", fields=fields("short_filename type size extension ishidden", type=None))
    return rows(pipeline(listing, kept))


def test_file_names_go_by_masks_kinds_and_subfolders(write):
    for name in ("in/b.csv", "in/.a", "in/skip.csv", "in/sub/a.tar.csv", "a.txt"):
        write(name, "12")
    Path("in/sub/loop").symlink_to("..")
    assert listed_names({"name": "in", "exclude_filemask": "sk.*"}, {"name": "a.txt", "filemask": "no"}) == [
        (".a", "file", 2, None, True),
        ("b.csv", "file", 2, "csv", False),
        ("sub", "folder", None, None, False),
        ("a.txt", "file", 2, "txt", False),
    ]
    deep = {"name": "in", "filemask": r"[ab].*\.csv|sub", "include_subfolders": True}
    found = listed_names({"name": "a.txt"}, deep, kind="only_files")
    assert [row[0] for row in found] == ["a.txt", "b.csv", "a.tar.csv"]


def test_a_files_uri_escapes_what_is_reserved(write):
    write("in/#1 at 5%.csv", "")
    (row,) = rows(pipeline(step("s", "GetFileNames", file={"name": "in"}), step("end", "Dummy")))
    assert row[-2].endswith("/in/%231 at 5%25.csv")


def test_only_a_required_file_must_be_there():
    required = {"name": "none", "file_required": True}
    assert listed_names({"name": "none"}) == listed_names(required, doNotFailIfNoFile=True) == []
    with pytest.raises(flowkb.RunError, match="a file is required at none"):
        listed_names(required)
    with pytest.raises(flowkb.InputError, match="node 's' cannot be written in PDI"):
        save(read("p.hpl"), "back.ktr")


def test_a_list_of_files_does_not_have_the_runs_own_draft():
    listing = step("s", "GetFileNames", file={"name": "."})
    first = [grid("early", "k", "a"), OUTPUT | {"name": "first", "file": {"name": "first.csv"}}]
    rows(transformation(*first, listing, OUTPUT | {"fields": fields("short_filename")}, hops="early>first s>out"))
    assert Path("out.csv").read_text() == "t.ktr\n"


def aborting(threshold, file="t.ktr", **settings):
    stop = step("s", "Abort", row_threshold=threshold, message="Over ${MOST} rows.", **settings)
    steps = [grid("in", "k", "a", "b", distribute=False), OUTPUT, stop]
    return transformation(*steps, hops="in>out in>s", parameters={"MOST": "1"}, file=file)


def test_an_abort_fails_past_its_threshold_and_nothing_is_published():
    save(read(aborting("${MOST}")), "back.ktr")
    Path("saved.py").write_text(flowkb.generate(store(), "t.ktr"))
    for flow in ("t.ktr", "back.ktr"):
        with pytest.raises(flowkb.RunError, match=r"stopped the run: Over 1 rows\.\nThe row has k='b'"):
            rows(flow)
    assert not Path("out.csv").exists()
    for other in ("flow.sql", "flow.pig"):
        with pytest.raises(flowkb.InputError, match="cannot be written in"):
            save(read("t.ktr"), other)
    rows(aborting(2))
    assert Path("out.csv").read_text() == "a\nb\n"
    assert "with no error" in reason_of(aborting(1, abort_option="SAFE_STOP"))
    with pytest.raises(flowkb.RunError, match="stopped the run"):
        rows(aborting(0, abort_option="ABORT"))


def test_a_run_that_goes_on_from_a_recovery_point_still_aborts():
    flow = read(transformation(grid("in", "k", "a"), step("pass", "Dummy"), step("s", "Abort")))
    point = {"type": "Intermediate", "optype": "Checkpoint", "outputs": ()}
    save(replace(flow, nodes=tuple(replace(n, **point) if n.name == "pass" else n for n in flow.nodes)), "flow.xlm")
    for _ in range(2):
        with pytest.raises(flowkb.RunError, match="stopped the run"):
            rows("flow.xlm")


def test_a_job_follows_its_hop_on_failure_after_an_abort():
    aborting(0, "a.ktr")
    transformation(grid("why", "k", "failed"), OUTPUT | {"name": "told", "file": {"name": "told"}}, file="b.ktr")
    entries = [step(name, "TRANS", filename=f"{name}.ktr") for name in "ab"]
    with pytest.raises(flowkb.RunError, match="stopped the run"):
        rows(job(*entries, hops=[("START", "a", "always"), ("a", "b", "failure")]))
    assert (Path("out.csv").exists(), Path("told").read_text()) == (False, "failed\n")


def test_a_log_has_the_first_rows_and_passes_all_on(caplog):
    settings = {"logmessage": "Seen\nhere", "limitRows": True, "limitRowsNumber": 1, "fields": fields("k", type=None)}
    log = step("s", "WriteToLog", loglevel="log_level_basic", **settings)
    quiet = step("quiet", "WriteToLog", loglevel="Debug")
    file = pipeline(grid("in", "k v", "a,1", "b,2"), log, quiet, step("end", "Dummy"))
    assert rows_both_ways(file) == [("a", "1"), ("b", "2")]
    assert [message.partition(":")[2] for message in caplog.messages] == [" Seen here k='a'"] * 2
    with caplog.at_level(logging.DEBUG, "flowkb.rows"):
        rows(file)
    assert "quiet: k='b', v='2'" in caplog.messages


def test_an_output_pads_and_cuts_text_to_its_length_but_no_number():
    source = grid("in", "s n:Integer", "a,1", "abcde,22", ",")
    rows(transformation(source, OUTPUT | {"fields": fields("s n:Integer:#", length=3)}))
    assert Path("out.csv").read_text() == "a  ,1\nabc,22\n   ,\n"
    rows(transformation(source, OUTPUT | {"separator": "", "fields": fields("s n:Integer", length=3)}))
    assert Path("out.csv").read_text() == "a   001\nabc 022\n   \n"


def test_a_listed_output_field_does_not_inherit_a_decimal_comma():
    source = step("in", "DataGrid", fields=fields("x:Number:0.0", decimal=","), data={"line": {"item": "1,5"}})
    rows(transformation(source, OUTPUT | {"separator": ";", "fields": fields("x:Number")}))
    assert Path("out.csv").read_text() == "1.5\n"


def test_a_normaliser_and_a_denormaliser_undo_each_other():
    listed = [{"name": name, "value": name.upper(), "norm": "n"} for name in ("a", "b")]
    unpivot = step("s", "Normaliser", typefield="label", fields={"field": listed})
    source = grid("in", "a:Integer k b:Integer", "1,x,2", "3,y,", "5,x,6")
    found = rows_both_ways(transformation(source, unpivot))
    assert found[:4] == [("x", "A", 1), ("x", "B", 2), ("y", "A", 3), ("y", "B", None)]

    target = {"field_name": "n", "target_type": "Integer"}
    targets = [target | {"key_value": name.upper(), "target_name": name} for name in ("a", "b")]
    pivot = step("back", "Denormaliser", key_field="label", group={"field": {"name": "k"}}, fields={"field": targets})
    assert rows_both_ways(pipeline(source, unpivot, pivot)) == [("x", 1, 2), ("y", 3, None), ("x", 5, 6)]


RUNS = grid("in", "k n:Integer", "b,2", "b,1", "a,4", "b,3")


def test_lead_lag_and_a_presorted_key_go_by_runs_of_neighbours():
    listed = [{"aggregate": kind, "subject": "n", "type": kind, "valuefield": 1} for kind in ("LEAD", "LAG")]
    analytic = step("s", "AnalyticQuery", group={"field": {"name": "k"}}, fields={"field": listed})
    assert [row[2:] for row in rows(pipeline(RUNS, analytic))] == [(1, None), (None, 2), (None, None), (None, None)]
    sort = step("s", "SortRows", fields={"field": [{"name": "k", "presorted": True}, {"name": "n"}]})
    assert rows(pipeline(RUNS, sort)) == [("b", 1), ("b", 2), ("a", 4), ("b", 3)]


def test_a_hash_set_keeps_first_rows_and_null_if_blanks_values():
    first = step("s", "UniqueRowsByHashSet", store_values=True, fields={"field": {"name": "k"}})
    blank = step("blank", "NullIf", fields={"field": {"name": "n", "value": "4"}})
    assert sorted(rows_both_ways(pipeline(RUNS, first, blank))) == [("a", None), ("b", 2)]


def test_text_is_cut_from_either_end():
    places = [(1, 3), (2, 99), (0, -2), (0, -9), (0, 0), (3, 1), (7, 9)]
    listed = [{"in_stream_name": "s", "out_stream_name": "cut", "cut_from": a, "cut_to": b} for a, b in places]
    found = rows(pipeline(grid("in", "s", "abcde"), step("s", "StringCut", fields={"field": listed})))
    assert found == [("abcde", "bc", "cde", "de", "abcde", "abcde", None, None)]


def test_a_length_and_a_cut_count_an_emoji_as_two():
    length = {"field_name": "n", "calc_type": "STRING_LEN", "field_a": "s", "value_type": "Integer"}
    cut = {"in_stream_name": "s", "out_stream_name": "cut", "cut_from": 1, "cut_to": 4}
    steps = [step("size", "Calculator", calculation=length), step("s", "StringCut", fields={"field": cut})]
    assert rows_both_ways(pipeline(grid("in", "s", "a\U0001f600bc"), *steps)) == [("a\U0001f600bc", 5, "\U0001f600b")]


def test_the_default_of_a_stream_lookup_is_read_with_no_mask():
    table = grid("ref", "k x:Number")
    table["fields"]["field"][1]["decimal"] = ","
    wanted = {"key": {"name": "k", "field": "k"}, "value": {"name": "x", "default": "1.5", "type": "Number"}}
    look = step("s", "StreamLookup", lookup=wanted, **{"from": "ref"})
    assert rows(transformation(grid("in", "k", "a"), table, look, hops="in>s ref>s")) == [("a", 1.5)]


@pytest.mark.slow
@pytest.mark.parametrize("spark", [pytest.param("spark", marks=on_spark)])
def test_spark_gives_the_rows_that_duckdb_does(spark, caplog):
    def check(file):
        assert sorted(rows(file, engine=spark), key=repr) == sorted(rows(file), key=repr) != []

    keys = [BY_CODE, {"name": "n", "field": "low", "condition": "<="}]
    check(lookup(transformation, keys, ["a,9", "a,10", "b,4", ",7"], orderby="low DESC"))
    check(compared([",,old", "a,1,old", "a,2,old"], [",,new", "a,2,new", "c,1,new"]))
    for saved in (transformation, pipeline):
        check(formulas(saved, *[(f"f{number}", *case[:2]) for number, case in enumerate(ARITHMETIC)]))
        check(formulas(saved, *[(f"f{number}", *case[:2]) for number, case in enumerate(CHOICES)]))
    label = step("label", "GetVariable", fields=fields("v:Integer", variable="${V}"))
    log = step("log", "WriteToLog", fields=fields("short_filename", type=None))
    listing = step("s", "GetFileNames", file={"name": ".", "filemask": r".*\.db", "file_required": True})
    check(pipeline(listing, label, log, step("end", "Dummy"), parameters={"V": "5"}))
    assert caplog.messages.count("log: short_filename='rates.db'") == 2
    with pytest.raises(flowkb.RunError, match="The row has k='b'"):
        rows(aborting(1), engine=spark)
    assert not Path("out.csv").exists()


@pytest.mark.slow
@pytest.mark.parametrize("spark", [pytest.param("spark", marks=on_spark)])
def test_spark_pivots_cuts_and_blanks_as_duckdb_does(spark):
    source = grid("in", "a:Integer k b:Integer", "1,xyz,2", "3,y,", "4,y,8", "5,xyz,6", "7,,9")
    listed = [{"name": name, "value": name.upper(), "norm": "n"} for name in ("a", "b")]
    unpivot = step("s", "Normaliser", typefield="label", fields={"field": listed})
    target = {"field_name": "n", "target_type": "Integer"}
    targets = [target | {"key_value": name.upper(), "target_name": name} for name in ("a", "b")]
    by_key = {"field": {"name": "k"}}
    pivot = step("back", "Denormaliser", key_field="label", group=by_key, fields={"field": targets})
    neighbours = [{"aggregate": kind, "subject": "a", "type": kind, "valuefield": 1} for kind in ("LEAD", "LAG")]
    analytic = step("near", "AnalyticQuery", group=by_key, fields={"field": neighbours})
    first = step("first", "UniqueRowsByHashSet", store_values=True, fields=by_key)
    blank = step("blank", "NullIf", fields={"field": {"name": "a", "value": "3"}})
    cuts = [{"in_stream_name": "k", "out_stream_name": "cut", "cut_from": a, "cut_to": b} for a, b in [(1, 2), (0, -2)]]
    for steps in ([unpivot, pivot], [analytic, first, blank, step("cut", "StringCut", fields={"field": cuts})]):
        file = pipeline(source, *steps)
        assert sorted(rows(file, engine=spark), key=repr) == sorted(rows(file), key=repr) != []
