"""A damaged script gives a valid flow or one of our errors, and so does each export of that flow."""

import os
import random
import re
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from xml.etree import ElementTree

import pytest

import flowkb
from flowkb.relational.relation import UNPRINTABLE
from tests.support.kettle import fields, grid, job, pipeline, step, transformation
from tests.support.mutating import mutants
from tests.support.tables import SMALL, save_tables, small_database
from tests.translators import test_pig_reading, test_sql_groups_and_frames, test_sql_meaning
from tests.translators.stores import read, save, store

STATEMENTS = (
    "create table n (a int default 1, s varchar(3)); insert into n (s) values ('x'); insert into n select a, s from t",
    "create view v (k) as select a from t; create temp table w as from v; copy w to 'w.csv' (header false, sep ';')",
    "select * from read_csv('data/t.csv', columns = {'a': 'int', 'b': 'text'}, header = true, nullstr = ['-'])",
    "select ours(a), :given, try_cast(s as int), trim(leading 'a' from s), d + a * interval '2 days' from t",
    "select date_diff('week', d, d + 9), strftime(d, '%-d %b'), last_value(a ignore nulls) over (order by b) from t",
    *test_sql_groups_and_frames.QUERIES,
    *(each.split(" | ")[1] for each in test_sql_meaning.REFUSED.strip().splitlines()),
)
SQL_WORDS = ("select", "from", "distinct", "all", "null", "*", "over ()", "(select 1)", "()", "not", "interval", "t.a")
PIG_WORDS = ("GROUP", "FLATTEN", "ALL", "AS", "$9", "..", "*", "@", "p", "c", "()", "{}", "(int)", "null", "$n", "::")
FORMULAS = (
    "-[n] * (1 + 19%) / [x]",
    "([b] * [b] * [b] - .5e1) ^ -2",
    "[n] + 9999999999999999999 * 0.001",
    "[b]",
    'IF(AND([s] & [n] <> "a"; NOT([x] / [n] >= 2)); [b]; IF(ISBLANK([n]); 0; [n]))',
)
FORMULA_WORDS = (
    "[s]",
    "[n]",
    "[none]",
    "[]",
    "1e99",
    "1e-99",
    "0",
    "^",
    "%",
    "(",
    ")",
    "${V}",
    "IF(",
    "&",
    ";",
    "=",
    '"',
    "OR(",
)
OPERANDS = (
    re.compile(r"'[^']*'|\$?\b(?:[a-z]\.)?(?:[a-z]|[0-9.]+|name|age|city|score|land|size|null|group)\b"),
    re.compile(r"\w*\((?:[^()]|\([^()]*\))*\)"),
)
SETTINGS = (
    "",
    " ",
    "Y",
    "N",
    "0",
    "-1",
    "9" * 19,
    "1e9",
    "${V}",
    "%%V%%",
    "$[00]",
    "__row",
    "n",
    "NAME",
    "(",
    "\\",
    "'",
)
SETTINGS += ("Integer", "Number", "BigNumber", "Date", "Timestamp", "Boolean", "Binary", "²", "a\nb", "#,##0.0;(#)")


def translated(file, **wishes):
    """Whether the file was accepted."""
    try:
        flow = read(file, **wishes)
    except flowkb.InputError:
        return False
    report = flowkb.validate(store(), flow)
    assert report.conforms, report.findings
    for name in ("flow.xlm", "flow.sql", "flow.pig", "flow.kjb"):
        with suppress(flowkb.InputError):
            save(flow, f"out/{name}")
    return True


def sql_scripts(runs):
    save_tables(small_database(), "data", "csv")
    seeds, chance = [*SMALL, *STATEMENTS], seeded()
    dialects = ("duckdb", "postgres") * 4 + ("mysql", "tsql", "spark", "oracle", "sqlite", "bigquery")
    for text in mutants(seeds, runs, SQL_WORDS):
        for each in (text, grafted(seeds, chance)):
            yield "q.sql", each, {"tables": "data", "dialect": chance.choice(dialects)}


def pig_scripts(runs):
    Path("people.csv").write_text(test_pig_reading.PEOPLE)
    Path("cities.tsv").write_text(test_pig_reading.CITIES)
    seeds = [*(script for script, _ in test_pig_reading.CASES.values()), *test_pig_reading.FOREIGN]
    chance = seeded()
    for text in mutants(seeds, runs, PIG_WORDS):
        for each in (text, grafted(seeds, chance)):
            yield "s.pig", test_pig_reading.LOADS + each, {}


def pdi_files(runs):
    chance, seeds = seeded(), _pdi_seeds()
    for _ in range(int(os.environ.get("FLOWKB_FUZZ_RUNS", runs))):
        yield restructured(chance.choice(seeds), chance)


def formulas(runs):
    numbers = grid("in", "s n:Integer x:Number b:BigNumber", "a,1,2.5,3")
    chance = seeded()
    for text in mutants(FORMULAS, runs, FORMULA_WORDS):
        written = UNPRINTABLE.sub("", text).encode(errors="ignore").decode()
        kind = chance.choice(("Integer", "Number", "BigNumber"))
        formula = {"field_name": "y", "formula_string": written, "value_type": kind}
        file = chance.choice((transformation, pipeline))(numbers, step("s", "Formula", formula=formula))
        yield file, Path(file).read_text(encoding="utf-8"), {}
    # A formula that cannot be read makes its step engine-specific, but one with no name is refused.
    yield file, Path(file).read_text(encoding="utf-8").replace("<field_name>y", "<field_name>"), {}


def seeded():
    return random.Random(int(os.environ.get("FLOWKB_FUZZ_SEED", "0")))


def grafted(seeds, chance):
    """One of them with an operand of another's in place of its own, which mostly gets past the parser."""
    text, other = chance.choices(seeds, k=2)
    own, others = ([found for each in OPERANDS for found in each.finditer(script)] for script in (text, other))
    if not own:
        return text
    old, new = chance.choice(own), chance.choice(chance.choice((own, others)) or own)
    return text[: old.start()] + new[0] + text[old.end() :]


def restructured(file, chance):
    """The file with a few elements dropped, doubled, moved, emptied or given another value."""
    root = ElementTree.parse(file).getroot()
    texts = [each.text for each in root.iter() if each.text and not len(each)]
    for _ in range(chance.choice((1, 1, 2, 4))):
        pairs = [(parent, child) for parent in root.iter() for child in parent] or [(root, root)]
        (parent, child), (_, other) = chance.choices(pairs, k=2)
        match chance.randrange(8):
            case 0:
                parent[:] = [each for each in parent if each is not child]
            case 1:
                parent.append(deepcopy(child))
            case 2:
                parent[:] = [deepcopy(other) if each is child else each for each in parent]
            case 3:
                child.clear()
            case kind:
                leaf = chance.choice([each for each in root.iter() if not len(each)])
                leaf.text = chance.choice(texts if kind == 4 else SETTINGS)
    text = ElementTree.tostring(root, encoding="unicode")
    if root.tag == "transformation" and chance.random() < 0.2:
        return "m.hpl", text.replace("transformation>", "pipeline>").replace("step>", "transform>"), {}
    return f"m{Path(file).suffix}", text, {}


def _pdi_seeds():
    rows = grid("in", "name n:Integer x:Number:#.# d:Date:yyyyMMdd", "ann,1,2.5,20240131", "b;c,,,")
    test = {"leftvalue": "n", "function": ">", "value": {"type": "Integer", "text": "1", "mask": "#"}}
    matching = {"operator": "OR", "leftvalue": "name", "function": "REGEXP", "value": {"type": "String", "text": "a+"}}
    total = {"aggregate": "t", "subject": "x", "type": "SUM", "valuefield": "50"}
    text = {"in_stream_name": "name", "out_stream_name": "new"}
    file = {"separator": ";", "enclosure": '"', "header": True, "encoding": "UTF-8"}
    described = fields("name n:Integer:# d:Date:dd.MM.yyyy", nullif="-", ifnull="", length=3, position=0, decimal=",")
    of_one = [
        step("s", "FilterRows", compare={"condition": {"conditions": {"condition": [test, matching]}}}),
        step("s", "SwitchCase", fieldname="n", cases={"case": {"value": "1", "target_step": "end"}}),
        step("s", "SelectValues", fields={"meta": {"name": "x", "rename": "y", "type": "String", "mask": "0.0"}}),
        step("s", "SelectValues", fields={"field": {"name": "n", "rename": "m"}, "remove": {"name": "m"}}),
        step("s", "Constant", fields=fields("k:BigNumber", nullif="1.5", precision=2)),
        step("s", "Calculator", calculation={"field_name": "y", "calc_type": "ADD", "field_a": "n", "field_b": "x"}),
        step("s", "ValueMapper", field_to_use="name", fields={"field": {"source_value": "a", "target_value": "${V}"}}),
        step("s", "IfNull", selectFields=True, fields={"field": {"name": "n", "value": "0"}}),
        step("s", "ReplaceString", fields={"field": text | {"use_regex": True, "replace_string": "a*", "replace_by_string": "b"}}),
        step("s", "StringOperations", fields={"field": text | {"padding_type": "left", "pad_len": 5, "pad_char": "*"}}),
        step("s", "FieldSplitter", splitfield="name", delimiter=";", fields=described),
        step("s", "SplitFieldToRows3", splitfield="name", delimiter=";", newfield="p", rownum=True, rownum_field="r"),
        step("s", "Sequence", valuename="i", start_at=1, increment_by=2, max_value=9),
        step("s", "SortRows", fields={"field": {"name": "name", "case_sensitive": False}}, unique_rows=True),
        step("s", "Unique", fields={"field": {"name": "name"}}, count_rows=True, count_field="c"),
        step("s", "GroupBy", group={"field": {"name": "name"}}, fields={"field": total}, all_rows=True),
        step("s", "MemoryGroupBy", group={"field": {"name": "d"}}, fields={"field": total | {"type": "PERCENTILE"}}),
        step("s", "Formula", formula={"field_name": "y", "formula_string": FORMULAS[0], "value_type": "Integer", "replace_field": "n"}),
        step("s", "GetVariable", fields=fields("v:Integer w", variable="${W}", trim_type="both")),
        step("s", "Abort", row_threshold=1, message="${V}", abort_option="ABORT_WITH_ERROR"),
        step("s", "WriteToLog", loglevel="Basic", limitRows=True, limitRowsNumber=1, logmessage="m", fields={"field": {"name": "n"}}),
        step("s", "DBLookup", connection="db", lookup={"table": "t", "orderby": "v desc", "fail_on_multiple": True, "key": {"name": "n", "field": "k", "condition": "<="}, "value": {"name": "v", "default": "0", "type": "Integer"}}),
        step("s", "Normaliser", typefield="t", fields={"field": {"name": "n", "value": "N", "norm": "v"}}),
        step("s", "Denormaliser", key_field="name", group={"field": {"name": "d"}}, fields={"field": {"field_name": "n", "key_value": "ann", "target_name": "t", "target_type": "Number"}}),
        step("s", "AnalyticQuery", group={"field": {"name": "d"}}, fields={"field": total | {"type": "LAG"}}),
        step("s", "StringCut", fields={"field": text | {"cut_from": 1, "cut_to": 2}}),
        step("s", "NullIf", fields={"field": {"name": "n", "value": "1"}}),
        step("s", "UniqueRowsByHashSet", fields={"field": {"name": "n"}}),
        step("s", "TextFileOutput", **file, file={"name": "${V}", "extention": "csv", "pad": True}, fields=described),
        step("s", "TableOutput", connection="db", schema="main", table="t", specify_fields=True, fields={"field": {"column_name": "c", "stream_name": "n"}}),
    ]  # fmt: skip
    of_two = [
        step("s", "MergeJoin", step1="in", step2="other", join_type="FULL OUTER", keys_1={"key": "n"}, keys_2={"key": "n"}),
        step("s", "StreamLookup", lookup={"key": {"name": "n", "field": "n"}, "value": {"name": "d", "rename": "e"}}, **{"from": "other"}),
        step("s", "MergeRows", reference="in", compare="other", flag_field="f", keys={"key": "n"}, values={"value": "x"}),
        step("s", "JoinRows", main="in", compare={"condition": test}),
        step("s", "Append", head_name="in", tail_name="other"),
    ]  # fmt: skip
    sources = [
        step("in", "CsvInput", filename="${V}/a.csv", **file, fields=described, rownum_field="r"),
        step("in", "TextFileInput", file={"name": ".", "filemask": "a.*", "type": "Fixed"}, limit=2, fields=described),
        step("in", "RowGenerator", limit=3, fields=fields("name n:Integer", nullif="1")),
        step("in", "TableInput", connection="db", sql="select name, n from t where n > 1 order by n", limit=2),
        step(
            "in",
            "GetFileNames",
            file={"name": ["${V}", "."], "filemask": "a.*", "file_required": True},
            rownum=True,
            rownum_field="n",
        ),
        step("in", "Script", fields=fields("name")),
    ]
    end, other = step("end", "Dummy"), rows | {"name": "other"}
    database = {"name": "db", "type": "POSTGRESQL", "server": "db", "port": 1, "database": "d", "password": "p"}
    shared = {"parameters": {"V": "v"}, "connection": database}
    wholes = [
        *(((rows, each, end), None) for each in of_one),
        *(((rows, other, each, end), "in>s>end other>s") for each in of_two),
        *(((each, of_one[0], end), None) for each in sources),
        *(((sources[-1], each, of_one[0] | {"name": "end"}), None) for each in of_one),
    ]
    files = [transformation(*steps, hops=hops, file=f"{n}.ktr", **shared) for n, (steps, hops) in enumerate(wholes)]
    transformation(rows, step("give", "RowsToResult"), file="a.ktr")
    transformation(step("take", "RowsFromResult", fields=fields("n:Integer")), end, file="b.ktr")
    entries = (*(step(name, "TRANS", filename=f"{name}.ktr") for name in "ab"), step("tell", "MAIL"))
    hops = [("START", "a", "always"), ("a", "b", "success"), ("a", "tell", "failure")]
    return [*files, *[job(*entries, hops=hops)] * 5]


@pytest.mark.parametrize(("scripts", "runs"), [(sql_scripts, 20), (pig_scripts, 20), (pdi_files, 15), (formulas, 10)])
def test_a_damaged_script_is_translated_or_refused(scripts, runs):
    outcomes = set()
    for file, text, wishes in scripts(runs):
        Path(file).write_text(text, encoding="utf-8")
        outcomes.add(translated(file, **wishes))
    assert outcomes == {True, False}
