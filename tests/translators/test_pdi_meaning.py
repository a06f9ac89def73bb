"""Where PDI and a flow could part without a word: hops, dates, passwords, empty text and jobs."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

import flowkb
from flowkb.kb.passwords import names_secret, without_passwords
from tests.support.kettle import fields, grid, job, step, transformation
from tests.translators.stores import read, store

GRID = grid("in", "name n:Integer", "ann,1", "bob,2")


def rows(file):
    return list(flowkb.run(store(), file, counts=False))


def saving(name, file=None):
    return step(name, "TextFileOutput", separator=",", enclosure='"', file={"name": file or name, "extention": "csv"})


def reasons(file):
    return " ".join(read(file).notes)


@pytest.mark.parametrize("hops", ["in>mid>!z", "in>!mid>z"])
@pytest.mark.parametrize("middle", [saving("mid"), *(step("mid", e) for e in ("Dummy", "Calculator", "FilterRows"))])
def test_a_disabled_hop_holds_beside_a_step_that_does_nothing(middle, hops):
    rows(transformation(GRID | {"distribute": False}, middle, saving("z"), saving("on"), hops=f"{hops} in>on"))
    assert Path("on.csv").exists()
    assert not Path("z.csv").exists()


def test_a_filter_with_one_way_disabled_still_sends_rows_the_other():
    test = {"leftvalue": "n", "function": "=", "value": {"type": "Integer", "text": "1"}}
    fork = step("fork", "FilterRows", send_true_to="yes", send_false_to="no", compare={"condition": test})
    rows(transformation(GRID, fork, saving("yes"), saving("no"), hops="in>fork>yes fork>!no"))
    assert (Path("yes.csv").read_text(), Path("no.csv").exists()) == ("ann,1\n", False)


@pytest.mark.parametrize(
    ("kind", "text"), [("Date", "2024/02/01 00:00:00.000"), ("Timestamp", "2024-02-01 00:00:00.5")]
)
def test_a_date_in_a_condition_has_kettles_form_whatever_its_mask(kb, kind, text):
    test = {"leftvalue": "d", "function": ">", "value": {"type": kind, "text": text, "mask": "dd.MM.yyyy"}}
    days = grid("in", "d:Date:yyyyMMdd n:Integer", "20240201,1", "20240202,2")
    kb("flow convert -o back.ktr", transformation(days, step("keep", "FilterRows", compare={"condition": test}))).ok()
    assert [n for _, n in rows("t.ktr")] == [n for _, n in rows("back.ktr")] == [2]
    assert f"<text>{text}" in Path("back.ktr").read_text()


@pytest.mark.parametrize(
    "text",
    [
        "jdbc:sqlserver://h;password={a;hunter};x=1",
        "dblink('host=h password=hunter', 'x')",
        "dblink('password=hunter host=h')",
        "dblink('host=h password=''a hunter''')",
        "curl -H 'Authorization: Bearer hunter'",
        "CREATE USER u PASSWORD 'hunter'",
        "%default DB_PASS 'hunter'",
    ],
)
def test_a_password_is_known_by_the_text_around_it(text):
    hidden = without_passwords(text)
    assert "hunter" not in hidden
    assert (hidden.count("'"), without_passwords(hidden)) == (text.count("'"), hidden)


def test_what_only_looks_like_a_password_stays():
    for text in ("WHERE a=1 AND password=other", "SET a=1, password=b", "'?pwd=' || p || 'x'", "%default N '3'"):
        assert without_passwords(text) == text
    assert all(map(names_secret, ("DB_PASS", "keyfilepass", "proxy_pass", "sslpassword", "apiKey", "AWS_SECRET_KEY")))
    assert not any(map(names_secret, ("token_type", "secretary", "bypass", "pass_all_parameters", "passwordField")))
    constants = step("c", "Constant", fields=fields("token_type secretary", nullif="x"))
    filling = step("f", "IfNull", selectFields=True, fields={"field": {"name": "token", "value": "none"}})
    assert rows(transformation(grid("in", "token", ""), constants, filling)) == [("none", "x", "x")]


@pytest.mark.parametrize("given", [grid("in", "url", "http://h/?a=1&pwd=hunter"), grid("in", "password", "hunter")])
def test_a_step_whose_rows_had_a_password_is_not_run_without_it(kb, given):
    done = kb("flow convert --to xlm", transformation(given, parameters={"DB_PASS": "hunter"}))
    assert "'in' is specific to pdi" in done.err
    assert "hunter" not in done.ok()


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("s.sql", "select dblink_exec('host=h password=hunter', 'x') r;\r\n"),
        (
            "s.pig",
            "A = LOAD 'a' AS (k:int);\f\nSTORE A INTO 'x'\fUSING DBStorage('d', 'u?password=hunter', 'b', 'hunter', 'q');\n",
        ),
    ],
)
def test_a_kept_script_comes_back_as_it_was_but_for_its_passwords(kb, file, text):
    Path(file).write_bytes(text.encode())
    done = kb("flow convert -o s.xlm", file)
    assert "hunter" not in done.ok() + done.err + Path("s.xlm").read_text()
    kb(f"flow convert s.xlm -o back_{file}").ok()
    assert Path(f"back_{file}").read_bytes() == text.replace("hunter", "${PASSWORD}").encode()


@pytest.fixture
def export(kb, write):
    write("data/t.csv", "name,x\nAnn,2.5\n,1e-9\n")
    return lambda sql: kb("flow convert --tables data -o q.ktr", write("q.sql", sql))


def test_empty_text_is_not_exported_where_null_would_differ(export):
    for sql in ("count(coalesce(name, ''))", "coalesce(name, '') is null", "length(coalesce(name, ''))"):
        assert "treats the constant '' as null" in export(f"select {sql} as r from t").refused()
    assert "tells empty text from null" in export("select count(replace(name, 'Ann', '')) as r from t").err
    assert "empty text" not in export("select coalesce(name, '') || '!' as r from t where name <> ''").err
    assert rows("q.ktr") == [("Ann!",)]


def test_pigs_word_count_is_exported(kb, write):
    write("a.txt", "to be  or\nto\n")
    counting = (
        "W = FOREACH A GENERATE FLATTEN(TOKENIZE(k)) AS w; G = GROUP W BY w; C = FOREACH G GENERATE group, COUNT(W);"
    )
    kb("flow convert -o w.ktr", write("w.pig", f"A = LOAD 'a.txt' AS (k:chararray); {counting} DUMP C;")).ok()
    assert sorted(rows("w.ktr")) == [("be", 1), ("or", 1), ("to", 2)]


def test_a_double_is_written_with_its_shortest_digits(export):
    export("select cast(x * 10000000 as varchar) a, cast(x / 3 as varchar) b, cast(x as varchar) c from t").ok()
    large, small = sorted(rows("q.ktr"), reverse=True)
    assert (large, small[2]) == (("25000000.0", "0.8333333333333334", "2.5"), "0.000000001")


def test_join_rows_never_waits_on_its_own_source(export):
    export("select name, m from t, (select max(x) as m from t)").ok()
    steps = {each.findtext("name"): each for each in ElementTree.parse("q.ktr").findall("step")}
    (main,) = (each.findtext("main") for each in steps.values() if each.findtext("type") == "JoinRows")
    assert steps[main].findtext("type") == "SortRows"
    assert [m for _, m in rows("q.ktr")] == [2.5, 2.5]


@pytest.mark.parametrize("all_rows", [False, True])
def test_aggregates_of_one_name_are_numbered(all_rows):
    totals = {"field": [{"aggregate": "t", "subject": "n", "type": each} for each in ("MIN", "MAX")]}
    assert rows(transformation(GRID, step("g", "GroupBy", fields=totals, all_rows=all_rows)))[0][-2:] == (1, 2)


def test_unique_keeps_the_order_of_its_rows():
    numbers = [n * 7 % 40 for n in range(40)]
    rows(transformation(grid("in", "n:Integer", *map(str, numbers)), step("u", "Unique"), saving("out")))
    assert list(map(int, Path("out.csv").read_text().split())) == numbers


def test_an_integer_is_read_by_the_marks_that_its_field_declares(write):
    write("a.csv", "n\n1,234\n")
    described = fields("n:Integer", decimal=".", group=",")
    reading = step("in", "CsvInput", filename="a.csv", separator=";", enclosure='"', fields=described)
    assert rows(transformation(reading)) == [(1234,)]


def by_pattern(pattern):
    test = {"leftvalue": "name", "function": "REGEXP", "value": {"type": "String", "text": pattern}}
    change = {"in_stream_name": "name", "use_regex": True, "replace_string": pattern, "replace_by_string": "<$0>"}
    return (
        step("s", "FilterRows", compare={"condition": test}),
        step("s", "ReplaceString", fields={"field": change}),
        step("s", "SplitFieldToRows3", splitfield="name", delimiter=pattern, delimiter_is_regex=True, newfield="piece"),
    )


def test_a_pattern_is_javas():
    kept, replaced, split = (rows(transformation(GRID, each)) for each in by_pattern(r"\Qa\E\p{Lower}+"))
    assert (kept, replaced[0], len(split)) == ([("ann", 1)], ("<ann>", 1), 3)
    for each in (*by_pattern("[a-z&&[^b]]"), *by_pattern("(?!a).")):
        assert "'s' is specific to pdi, so it cannot be run or translated. Engines differ on" in reasons(
            transformation(GRID, each)
        )


def test_a_sort_keeps_unique_rows_of_just_its_keys():
    sort = step("s", "SortRows", fields={"field": {"name": "n"}}, unique_rows=True)
    assert rows(transformation(grid("in", "n:Integer", "2", "1", "2"), sort)) == [(1,), (2,)]


@pytest.mark.parametrize(("other", "foreign"), [("js", ["js"]), ("in", ["js", "use"])])
def test_a_field_of_an_unknown_step_must_come_by_every_way(other, foreign):
    steps = (GRID | {"distribute": False}, step("js", "Script"), *(step(name, "Dummy") for name in ("a", "b", "both")))
    use = step("use", "SelectValues", fields={"field": [{"name": "score"}, {"name": "SCORE"}, {"name": "rank"}]})
    flow = read(transformation(*steps, use, hops=f"in>js>a>both>use {other}>b>both"))
    assert [node.name for node in flow.nodes if node.engine == "pdi"] == foreign
    assert flowkb.validate(store(), flow).conforms


def test_a_transformation_that_gives_no_rows_is_refused():
    with pytest.raises(flowkb.InputError, match="none of its steps gives any rows"):
        read(transformation(GRID, step("s", "SwitchCase", fieldname="n", default_target_step="gone")))


def test_odd_settings_are_named():
    assert "two digits" in reasons(transformation(grid("in", "d:Date:dd/MM/yy", "01/02/50")))
    assert "<start_at> is 'one'" in reasons(transformation(GRID, step("s", "Sequence", valuename="i", start_at="one")))
    bare = step("out", "TextFileOutput", file={"name": "out"})
    assert "lists no fields" in reasons(transformation(step("in", "RowGenerator", limit=1), bare))
    assert rows(transformation(GRID, step("s", "SwitchCase", fieldname="n"), step("end", "Dummy"))) == []


def entry(name, *steps, file=None, **more):
    return step(name, "TRANS", filename=transformation(*steps, file=file or f"{name}.ktr", **more))


def reader(name, mask="made.*"):
    reading = step(
        "read", "TextFileInput", file={"name": ".", "filemask": mask}, separator=",", fields=fields("name n:Integer")
    )
    return entry(name, reading, saving("save", name))


def test_a_job_is_not_written_over_its_own_transformations(kb):
    job(entry("sales", GRID, saving("out"), file="load_sales.ktr"), hops=[("START", "sales", "always")])
    before = Path("load_sales.ktr").read_text()
    kb("flow convert j.kjb -o load.kjb").ok()
    assert Path("load_sales.ktr").read_text() == before
    assert "load_sales_2.ktr" in Path("load.kjb").read_text()


@pytest.mark.parametrize("mask", ["made.csv", "made.*"])
def test_an_entry_reads_what_an_earlier_one_wrote(kb, mask):
    hops = [("START", "make", "always"), ("make", "copy", "success")]
    kb("run", job(entry("make", GRID, saving("made")), reader("copy", mask), hops=hops)).ok()
    assert Path("copy.csv").read_text() == "ann,1\nbob,2\n"


def test_a_failure_takes_its_own_hop_and_still_fails_the_run(kb, write):
    write("made.csv", "ann,many\n")
    ends = (entry(name, GRID, saving(name)) for name in ("good", "bad"))
    hops = [("START", "copy", "always"), ("copy", "good", "success"), ("copy", "bad", "failure")]
    done = kb("run", job(reader("copy"), *ends, hops=[*hops, ("good", "bad", "failure")]))
    assert done.status
    assert [Path(f"{name}.csv").exists() for name in ("copy", "good", "bad")] == [False, False, True]


def test_a_job_that_goes_by_the_order_of_its_hops_is_refused(kb):
    entries = (entry("make", GRID, saving("made")), reader("copy"), entry("other", GRID, saving("other")))
    siblings = [("START", "other", "always"), ("other", "make", "success"), ("other", "copy", "success")]
    assert "both use made.csv" in kb("flow convert", job(*entries, hops=siblings)).refused()
    twice = [("START", "make", "always"), ("START", "other", "always"), ("make", "other", "success")]
    assert "runs 'other' once for each hop" in kb("flow convert", job(*entries, hops=twice)).refused()


def test_two_entries_write_one_file_only_in_a_known_order(kb):
    entries = (entry("first", GRID, saving("made")), entry("second", grid("in", "name", "eve"), saving("made")))
    apart = [("START", "first", "always"), ("START", "second", "always")]
    assert "both use made.csv, which one of them writes" in kb("run", job(*entries, hops=apart)).refused()
    kb("run", job(*entries, hops=[apart[0], ("first", "second", "success")])).ok()
    assert Path("made.csv").read_text() == "eve\n"


def test_rows_keep_their_names_from_entry_to_entry(kb):
    entries = (
        entry("a", GRID, step("give", "RowsToResult")),
        entry("b", step("take", "RowsFromResult", fields=fields("who")), saving("out")),
    )
    error = kb("run", job(*entries, hops=[("START", "a", "always"), ("a", "b", "success")])).refused()
    assert "'b' takes who from 'a', whose rows have n and name" in error
