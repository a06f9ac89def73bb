"""A script that is too large, or that would grow without bound, is refused with the limit."""

from functools import reduce
from pathlib import Path

import pytest

import flowkb
from tests.support.kettle import grid, job, step, transformation
from tests.translators.stores import read, save, store

TABLE = "create table t (a int, s text);\n"
LOAD = "r = LOAD 'in' AS (a:int, s:chararray);\n"
GRID = grid("in", "s c0:Integer x:Number", "ab,1,2")


def doubling(form):
    """The form forty times, with the number of the one before and its own."""
    return "".join(form.format(number, number + 1) for number in range(40))


def nested(form, times=40):
    return reduce(lambda inner, _: form.format(inner), range(times), "a")


def saving(file="out", **field):
    return step("out", "TextFileOutput", separator=",", file={"name": file}, fields={"field": [field] * bool(field)})


SCRIPTS = {
    "size.sql": ("-" * 1_000_001, "over 1 MB"),
    "size.ktr": (" " * 5_000_001, "over 5 MB"),
    "alias.sql": (TABLE + "select a as x0" + doubling(", x{0} + x{0} as x{1}") + " from t", "in one expression"),
    "case.sql": (TABLE + f"select {nested('case {} when 1 then 2 when 2 then 3 end')} from t", "in one expression"),
    "wide.sql": ("with c0 as (select 1)" + doubling(", c{1} as (from c{0} x, c{0} y)") + " from c40", "2,000 columns"),
    "deep.sql": (TABLE + f"select {nested('abs({})', 100)} from t", "nested too deeply"),
    "window.sql": (TABLE + "select sum(a) over w from t window w as (v), v as (w)", "there is no window 'v'"),
    "number.sql": (f"select 1 limit {'9' * 5000}", "over 400 digits"),
    "path.sql": ("copy (select 1)\nto 'a\0b.csv'", "no file can be called"),
    "declare.pig": ("%declare p0 aa\n" + doubling("%declare p{1} '$p{0}$p{0}'\n"), "grows past 5,000,000"),
    "choice.pig": (LOAD + f"x = FOREACH r GENERATE {nested('({} > 1 ? 1 : 2)')};", "in one expression"),
    "tuple.pig": (LOAD + "x = FOREACH r { c0 = a;" + doubling("c{1} = (c{0}, c{0});") + "GENERATE c40; }", "2,000 fields"),
    "bags.pig": (LOAD + "r = COGROUP r BY $0, r BY $0;" * 40, "2,000 fields"),
    "range.pig": ("r = LOAD 'in'; x = FOREACH r GENERATE $0..$999999;", "2,000 fields"),
    "paths.pig": (f"r = LOAD '{'{a,b}' * 40}' AS (a);", "2,000 paths"),
    "many.pig": (LOAD + "DUMP r;" * 2000, "2,000 statements"),
    "comment.pig": (LOAD + "x = FILTER r BY a > 1" + " /*" * 200_000, "2:23: this quote or comment is not closed"),
    "entity.ktr": ("<!DOCTYPE t [" + doubling('<!ENTITY a{1} "&a{0};&a{0};">') + "]><transformation/>", "entity"),
}  # fmt: skip


@pytest.mark.parametrize("file", SCRIPTS)
def test_a_script_past_a_limit_is_refused(write, file):
    text, message = SCRIPTS[file]
    with pytest.raises(flowkb.InputError, match=f"^{file}:.*{message}"):
        read(write(file, text))


def test_a_transformation_past_a_limit_is_refused_at_its_step():
    doubled = [
        {"field_name": f"c{n + 1}", "calc_type": "ADD", "field_a": f"c{n}", "field_b": f"c{n}"} for n in range(40)
    ]
    defaults = {"p0": "a" * 1000} | {f"p{n + 1}": f"${{p{n}}}${{p{n}}}" for n in range(40)}
    for last, message in (
        (step("work", "Calculator", calculation=doubled), "characters in one expression"),
        (saving("${p40}"), "grows past"),
        (grid("other", "n:Integer", "1e999999999"), "is no integer"),
    ):
        with pytest.raises(flowkb.InputError, match=rf"^t.ktr:\d+: .*{message}"):
            read(transformation(GRID, last, parameters=defaults))
    with pytest.raises(flowkb.InputError, match="2,000 steps or hops"):
        read(transformation(*({"name": f"s{n}"} for n in range(2001)), hops="s0>s1"))


def test_a_job_reads_only_so_much_and_never_itself(monkeypatch):
    hops = [("START", "e0", "always"), *((f"e{n}", f"e{n + 1}", "success") for n in range(4))]

    def calling(kind, file):
        return job(*(step(f"e{n}", kind, filename=file) for n in range(5)), hops=hops)

    assert "JOB has no engine-neutral equivalent" in read(calling("JOB", "j.kjb")).notes[0]
    with pytest.raises(flowkb.InputError, match="starts with <job>"):
        read(calling("TRANS", "j.kjb"))
    monkeypatch.setattr(
        "flowkb.translators.pdi.importer.job.LARGEST_PDI_JOB", 4 * Path(transformation(GRID)).stat().st_size
    )
    with pytest.raises(flowkb.InputError, match="bytes of transformations"):
        read(calling("TRANS", "t.ktr"))


def test_a_script_is_read_again_only_so_often(write, monkeypatch):
    monkeypatch.setattr("flowkb.translators.pig.importer._REREADING", 5000)
    with pytest.raises(flowkb.InputError, match="Give those nodes an AS"):
        read(write("s.pig", "r = LOAD 'in' USING Ours();" + doubling("r = FILTER r BY f{0} > 1;")))


def test_variables_may_be_made_of_each_other_and_of_themselves():
    defaults = {"DIR": "${BASE_DIR}/x", "BASE_DIR": "base", "A": "${B}", "B": "${A}"}
    flow = read(transformation(GRID, saving("${DIR}/${A}"), parameters=defaults))
    assert "${BASE_DIR:-base}/x/${A}<" in flowkb.to_xlm(flow)


def test_what_only_looks_as_if_it_doubles_is_translated(write):
    unions = doubling(", c{1} as (from c{0} union all from c{0})")
    save(read(write("q.sql", f"with c0 as (values (1)){unions} from c40 order by 1")), "q.ktr")
    assert Path("q.ktr").read_text().count("<step>") < 200
    cases = {"case": [{"value": value, "target_step": "end"} for value in (*range(25), "b")]}
    switch = step("s", "SwitchCase", fieldname="s", use_contains=True, cases=cases)
    assert list(flowkb.run(store(), transformation(GRID, switch, step("end", "Dummy")))) == [("ab", 1, 2)]


def test_no_regular_expression_backtracks_for_ever(write):
    remark = "jdbc:oracle:a:b/" * 5000 + '"id":"' + "secret" * 50_000
    flow = read(write("q.sql", f"select ours(regexp_replace('a', '{'(?:|)' * 60}\\b', 'x')) -- {remark}"))
    assert [note for note in flow.notes if "no function for ours" in note]
    assert "by the mask" in read(transformation(GRID, saving(name="x", format="a" * 200_000 + "E"))).notes[0]
