"""PigLatin scripts as flows. The rows that are expected follow from Pig's documented rules."""

from collections import Counter
from pathlib import Path

import pytest

import flowkb
from tests.support.tables import plain
from tests.translators.stores import read, save, store

PEOPLE = "name,age,city,score\nann,30,oslo,1.5\nbob,41,oslo,2.5\ncy,,rome,4\n,7,rome,x\ndee,-7.9,,8\neve\n"
CITIES = "oslo\tno\t7\nrome\tit\t28\nlima\tpe\t100\n\txx\t0\n"
LOADS = """
all_people = LOAD 'people.csv' USING PigStorage(',') AS (name:chararray, age:int, city, score:double);
p = FILTER all_people BY name IS NULL OR name != 'name';
c = load 'cities.tsv' as (city:chararray, land:chararray, size);
"""
N = None


@pytest.fixture
def rows(write):
    write("people.csv", PEOPLE)
    write("cities.tsv", CITIES)

    def run(script, ordered=False, **options):
        flow = read(write("s.pig", LOADS + script), options=options)
        return plain(flowkb.run(store(), flow), ordered)

    return run


CASES = {
    "a value that does not parse is null, and a short line is padded": (
        "x = FOREACH all_people GENERATE age, score",
        [(N, N), (30, 1.5), (41, 2.5), (N, 4), (7, N), (-7, 8), (N, N)],
    ),
    "integers divide to integers, and by zero to null": (
        "x = FILTER p BY age IN (41, -7); x = FOREACH x GENERATE age / 2, age / 2.0, age % 2, age / 0, (int)(score * -1.5);",
        [(20, 20.5, 1, N, -3), (-3, -3.5, -1, N, -12)],
    ),
    "an untyped field takes the type of what it meets": (
        "x = FILTER c BY size > 10; x = FOREACH x GENERATE size / 8, size * size, (size > '2' ? 'text' : 'less');",
        [(3, 784, "text"), (12, 10000, "less")],
    ),
    "a null condition gives null": (
        "x = FOREACH (FILTER p BY city == 'rome') GENERATE (age > 5 ? 1 : 0), CONCAT(name, '-', city), CASE age WHEN 7 THEN 'seven' ELSE 'other' END;",
        [(N, "cy-rome", N), (1, N, "seven")],
    ),
    "MATCHES is of the whole text": (
        "x = FILTER p BY name MATCHES '.e.' OR name matches 'n'; x = FOREACH x GENERATE $0;",
        [("dee",)],
    ),
    "Java's named classes are ASCII's": (
        r"x = FILTER p BY name MATCHES '\\p{Alpha}[\\p{Digit}n]+'; x = FOREACH x GENERATE REPLACE(name, '\\P{Upper}', '.');",
        [("...",)],
    ),
    "a bigdecimal keeps its places, and a time its milliseconds": (
        "x = FILTER p BY age == -7; x = FOREACH x GENERATE (chararray)((bigdecimal)age * 1.5BD), (chararray)ToDate(-1L);",
        [("-10.5", "1969-12-31T23:59:59.999Z")],
    ),
    "null keys group, and COUNT passes over a null first field": (
        "g = GROUP p BY city PARALLEL 3; x = FOREACH g GENERATE group, COUNT(p), COUNT_STAR(p), SUM(p.age) * 2, MAX(p.$3);",
        [("oslo", 2, 2, 142, 2.5), ("rome", 1, 2, 14, 4), (N, 2, 2, -14, 8)],
    ),
    "an untyped field is aggregated as a double": (
        "x = FOREACH (GROUP c ALL) GENERATE group, MAX(c.size), AVG(c.size);",
        [("all", 100, 33.75)],
    ),
    "GROUP ALL of no rows has no row": (
        "e = FILTER p BY age > 99; g = GROUP e ALL; x = FOREACH g GENERATE COUNT(e);",
        [],
    ),
    "a key of several fields": (
        "g = GROUP c BY (land, (int)size > 10 ? 1 : 0); x = FOREACH g GENERATE FLATTEN(group) AS (l, big), group.land, group, SIZE(c); x = FILTER x BY l < 'o';",
        [("it", 1, "it", "(it,1)", 1), ("no", 0, "no", "(no,0)", 1)],
    ),
    "a filter on an aggregate, and then the bag flattened": (
        "g = GROUP p BY city; g = FILTER g BY SUM(p.age) > 10; x = FOREACH g GENERATE FLATTEN(p.(name, age)), AVG(p.score);",
        [("ann", 30, 2), ("bob", 41, 2)],
    ),
    "a bag is carried through a FOREACH": (
        "g = GROUP p BY city; h = FOREACH g GENERATE p AS them, COUNT(p) AS n; h = FILTER h BY n == 1; x = FOREACH h GENERATE FLATTEN(them.name);",
        [("cy",), (N,)],
    ),
    "nested statements": (
        """g = GROUP p ALL;
        x = FOREACH g {
            old = FILTER p BY age > 10; places = DISTINCT p.city; pairs = p.(city, name); pairs = DISTINCT pairs;
            none = FILTER p BY age > 99; total = SUM(old.age);
            GENERATE COUNT(old), total / COUNT(old), COUNT(places), COUNT_STAR(places), COUNT(pairs), COUNT(none), MIN(none.age);
        }""",
        [(2, 35, 2, 3, 4, 0, N)],
    ),
    "the top of each group": (
        "g = GROUP p BY city; x = FOREACH g { s = ORDER p BY age DESC; t = LIMIT s 1; GENERATE group, FLATTEN(t.age); };",
        [("oslo", 41), ("rome", 7), (N, -7)],
    ),
    "an empty bag drops its row": (
        "g = GROUP p BY city; x = FOREACH g { old = FILTER p BY age > 35; GENERATE group, FLATTEN(old.name); }",
        [("oslo", "bob")],
    ),
    "the null keys of a COGROUP stay apart": (
        "g = COGROUP p BY city, c BY city; x = FOREACH g GENERATE group, COUNT_STAR(p), COUNT_STAR(c);",
        [("oslo", 2, 1), ("rome", 2, 1), ("lima", 0, 1), (N, 2, 0), (N, 0, 1)],
    ),
    "IsEmpty": (
        "g = COGROUP p BY city, c BY city INNER; g = FILTER g BY IsEmpty(p); x = FOREACH g GENERATE FLATTEN(c.land);",
        [("pe",), ("xx",)],
    ),
    "null keys do not join": (
        "j = JOIN p BY city, c BY $0 USING 'replicated'; x = FOREACH j GENERATE p::name, land, $4;",
        [("ann", "no", "oslo"), ("bob", "no", "oslo"), ("cy", "it", "rome"), (N, "it", "rome")],
    ),
    "an outer join": (
        "j = JOIN c BY city LEFT OUTER, p BY city; j = FILTER j BY p::city IS NULL; x = FOREACH j GENERATE land;",
        [("pe",), ("xx",)],
    ),
    "a join of three, on a typed and an untyped key": (
        "d = FOREACH c GENERATE land AS l, size; j = JOIN p BY age, c BY size, d BY size; x = FOREACH j GENERATE p::city, c::city, l;",
        [("rome", "oslo", "no")],
    ),
    "CROSS and DISTINCT": (
        "a = FOREACH p GENERATE city; a = DISTINCT a; x = CROSS a, c; x = FOREACH (GROUP x ALL) GENERATE COUNT_STAR($1);",
        [(12,)],
    ),
    "one value of another relation": (
        "t = FOREACH (GROUP p ALL) GENERATE SUM(p.score) AS total; x = FILTER p BY score / t.total >= 0.25; x = FOREACH x GENERATE name, score / t.$0;",
        [("cy", 0.25), ("dee", 0.5)],
    ),
    "OTHERWISE leaves out a null condition": (
        "SPLIT p INTO old IF age > 35, adult IF age > 18, rest OTHERWISE; x = UNION old, adult, rest; x = FOREACH x GENERATE age;",
        [(41,), (41,), (30,), (7,), (-7,)],
    ),
    "UNION ONSCHEMA": (
        "x = UNION ONSCHEMA p, c; x = FILTER x BY city == 'oslo'; x = FOREACH x GENERATE name, land;",
        [("ann", N), ("bob", N), (N, "no")],
    ),
    "ranges": (
        "x = FILTER p BY age == 30; x = FOREACH x GENERATE ..age, $2.., age..city, *;",
        [("ann", 30, "oslo", 1.5, 30, "oslo", "ann", 30, "oslo", 1.5)],
    ),
    "RANK": ("x = RANK p BY city DESC; x = FOREACH x GENERATE rank_p;", [(1,), (1,), (3,), (3,), (5,), (5,)]),
    "text functions count from 0": (
        r"""x = FILTER c BY land == 'it'; DEFINE Big org.apache.pig.builtin.UPPER();
        x = FOREACH x GENERATE SUBSTRING(city, 1, 3), SUBSTRING(city, 9, 12), INDEXOF(city, 'm', 0), Big(city), SIZE(city), REPLACE(city, '(o)', '$1\'\t'),
            REGEX_EXTRACT(city, 'r(\\w)', 1), REGEX_EXTRACT(city, 'z(.)', 1), ROUND(-2.5), ROUND_TO(0.125, 2), ABS(size), COUNT(TOKENIZE('a, b c'));""",
        [("om", N, 2, "ROME", 4, "ro'\tme", "o", N, -2, 0.12, 28, 3)],
    ),
    "a text is cut into fields": (
        r"""x = FOREACH (LIMIT c 1) GENERATE FLATTEN(STRSPLIT('a,,b,', ',')) AS (a, b, c, d), STRSPLIT('a  b c', ' +', 2).$1,
            FLATTEN(REGEX_EXTRACT_ALL('k=12', '(\\w)=(\\d+)')) AS (k, v:int);""",
        [("a", "", "b", N, "b c", "k", 12)],
    ),
    "a bag that is written out": (
        "x = FILTER c BY land == 'it'; x = FOREACH x GENERATE FLATTEN(TOBAG(city, land)), FLATTEN({(1, 'a'), (2, 'b')}) AS (n, w);",
        [("rome", 1, "a"), ("rome", 2, "b"), ("it", 1, "a"), ("it", 2, "b")],
    ),
    "times": (
        """x = FOREACH (LIMIT c 1) { d = ToDate('31/01/2024', 'dd/MM/yyyy'); GENERATE GetYear(d), ToString(AddDuration(d, 'P1M'), 'yyyy-MM-dd'),
            DaysBetween(ToDate('2024-02-02T23:00:00'), d), ToUnixTime(d); }""",
        [(2024, "2024-02-29", 2, 1706659200)],
    ),
    "no schema": (
        "a = LOAD 'cities.tsv'; b = LOAD 'cities.tsv'; x = JOIN a BY $0, b BY $0; x = FILTER x BY $5 > 50;",
        [("lima", "pe", "100") * 2],
    ),
    "no schema, and ragged lines": (
        "x = LOAD 'people.csv' USING PigStorage(','); x = FILTER x BY $1 > 35 OR $3 IS NULL;",
        [("bob,41,oslo,2.5",), ("eve",)],
    ),
    "places past a line of any length": (
        "a = LOAD 'people.csv' USING PigStorage(','); b = FOREACH a GENERATE $2..; x = JOIN b BY $0, c BY city; x = FOREACH x GENERATE $1, $3;",
        [("1.5", "no"), ("2.5", "no"), ("4", "it"), ("x", "it")],
    ),
    "CSV below a header": (
        "x = LOAD 'cities.tsv' USING org.apache.pig.piggybank.storage.CSVExcelStorage('\\t', 'NO_MULTILINE', 'UNIX', 'SKIP_INPUT_HEADER') AS (a, b);",
        [("rome", "it"), ("lima", "pe"), (N, "xx")],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_script_gives_pigs_rows(rows, case):
    script, expected = CASES[case]
    assert rows(script) == plain(expected)


def test_nulls_come_first_and_a_limit_follows_the_order(rows):
    script = "o = ORDER p BY age, name DESC; n = FOREACH o GENERATE name; x = LIMIT n 3; DUMP x"
    assert rows(script, ordered=True) == [("eve",), ("cy",), ("dee",)]


def test_words_are_counted(rows, write):
    lines = ['the cat, the "hat"', "(a)  cat*dog", " , "]
    write("words.txt", "\n".join(lines) + "\n")
    script = """/* count; them */ lines = LOAD 'words.txt' USING TextLoader AS (line); -- it's short
        words = FOREACH lines GENERATE FLATTEN(TOKENIZE(line)) AS word;
        counts = FOREACH (GROUP words BY word) GENERATE group, COUNT(words);"""
    words = "".join(" " if each in '",()*' else each for each in " ".join(lines)).split()
    assert rows(script) == plain(Counter(words).items())


def test_bags_and_tuples_are_loaded_from_their_text(rows, write):
    write("nested", "a\t{(x,1),(y,2)}\t(3,u)\nb\t{}\t(4,)\nc\nd\t{(x,1),(y,2)}\t(5,v)\n")
    load = "n = LOAD 'nested' AS (k, b:bag{t:tuple(w:chararray, v:int)}, t:(i:int, s));"
    totals = [("a", 2, 3, 4, "(3,u)"), ("b", 0, N, 5, "(4,)"), ("c", N, N, N, N), ("d", 2, 3, 6, "(5,v)")]
    assert rows(load + "x = FOREACH n GENERATE k, COUNT(b), SUM(b.v), t.i + 1, t;") == plain(totals)
    members = [("a", "x", 1), ("a", "y", 2), ("c", N, N), ("d", "x", 1), ("d", "y", 2)]
    assert rows(load + "x = FOREACH n GENERATE k, FLATTEN(b);") == plain(members)


def test_what_is_stored_can_be_loaded_again(rows):
    script = """rmf out
        big = FILTER c BY size > 10; STORE big INTO 'out' USING PigStorage('|');
        again = LOAD 'out/part*' USING PigStorage('|') AS (city, land, size:int); x = FOREACH again GENERATE size + 1; DUMP x;"""
    assert rows(script) == [(101,), (29,)]
    assert Path("out").read_text() == "rome|it|28\nlima|pe|100\n"


def test_lines_with_no_schema_are_stored_whole(kb, write):
    write("s.pig", "a = LOAD 'in' USING PigStorage(','); b = FILTER a BY $1 > 1; STORE b INTO 'out';")
    kb("flow convert s.pig -o s.xlm").ok()
    write("in", 'a,1\nb,2,,"z"\nc,3\n')
    kb("run s.xlm").ok()
    assert Path("out").read_text() == 'b\t2\t\t"z"\nc\t3\n'


def test_parameters(rows, kb, write, monkeypatch):
    script = "%default least 10\n%declare field 'size'\nx = FILTER c BY ${field} > $least; x = FOREACH x GENERATE '$field:$least';"
    assert rows(script) == [("size:10",)] * 2
    assert rows(script, least=50) == [("size:50",)]
    write(
        "open.pig",
        "c = LOAD '$data/cities.tsv' AS (city, land, size); x = FILTER c BY size > $least AND land != '$land'; DUMP x;",
    )
    kb("flow convert open.pig -o open.xlm").ok()
    monkeypatch.setenv("data", ".")
    shown = kb("run open.xlm --set least=10 --set land=pe").ok()
    assert ("rome" in shown, "lima" in shown, "oslo" in shown) == (True, False, False)


FOREIGN = {
    "x = FOREACH p GENERATE name, my.Udf(age) AS n:int; y = FILTER x BY n > 1; DUMP y;": ["x"],
    "x = FOREACH p GENERATE FLATTEN(Explode(name)); y = FILTER x BY what > 1; z = LIMIT y 1; STORE z INTO 'o';": ["x"],
    "x = LOAD 'j' USING JsonLoader('a:int') AS (a:int, m:map[]); y = FOREACH x GENERATE m#'k' AS v; z = DISTINCT y; DUMP z;": [
        "x",
        "y",
    ],
    "x = LOAD 'b' AS (b:bag{}, t:tuple(u, v:(w, z))); y = FOREACH x GENERATE FLATTEN(b), t.u; DUMP y;": ["x", "y"],
    "x = LOAD 't' USING HCatLoader(); j = JOIN x BY id, p BY name; g = GROUP j BY x::k; y = FOREACH g GENERATE group, SUM(j.v);": [
        "x"
    ],
    "x = LOAD 't' USING HCatLoader(); y = FOREACH x GENERATE $1 AS v; z = FILTER y BY v > 1;": ["x", "y"],
    "g = GROUP p BY city; DUMP g;": ["dump_g"],
    "DEFINE up `tr a-z A-Z` SHIP('x'); x = STREAM p THROUGH up AS (n, a:int); y = GROUP x BY n; z = FOREACH y GENERATE SUM(x.a);": [
        "x"
    ],
    "DEFINE top(r, n) RETURNS o { $o = LIMIT $r $n; };\nx = top(p, 3); DUMP x;": ["x"],
    "STORE p INTO 'hbase://t' USING org.apache.pig.backend.hadoop.hbase.HBaseStorage('a:b');": ["store_p"],
    "x = SAMPLE p 0.1; y = FOREACH x GENERATE age + 1; DUMP y;": ["x"],
    "x = FILTER p BY name MATCHES '(?!a).*';": ["x"],
    "x = FILTER p BY name MATCHES '[a-z&&[^b]]';": ["x"],
    "x = FOREACH p GENERATE REPLACE(name, '[a[b]]', '');": ["x"],
    "x = FOREACH p GENERATE FLATTEN(STRSPLITTOBAG(name, '(?U)a+', -1));": ["x"],
}


@pytest.mark.parametrize("script", FOREIGN)
def test_what_is_not_known_is_kept_and_goes_back_as_it_came(kb, write, script):
    source = write("s.pig", LOADS + script)
    converted = kb("flow convert s.pig -o s.xlm")
    converted.ok()
    foreign = [node.name for node in read("s.xlm").nodes if node.engine == "pig"]
    assert foreign == FOREIGN[script]
    assert all(f"{name!r} is specific to pig" in converted.out + converted.err for name in foreign)
    kb("validate s.xlm").ok()
    assert foreign[0] in kb("run s.xlm").refused()
    kb("flow convert s.xlm -o back.pig").ok()
    assert Path("back.pig").read_text() == source.read_text()


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("x = FILTER q BY a > 1;", "s.pig:5:12: no alias 'q' is defined"),
        ("x = FOREACH p GENERATE\n  agee;", "s.pig:6:3: there is no field 'agee' here. Did you mean age?"),
        ("x = FILTER p BY age > 1\ny = LIMIT x 1;", "s.pig:6:1: 'y' is not expected here. Is a semicolon missing"),
        ("j = JOIN p BY city, c BY city; x = FOREACH j GENERATE city;", "city could be p::city or c::city"),
        ("x = FOREACH p GENERATE name + 1;", "s.pig:5:24: + "),
        ("x = FOREACH p GENERATE $4;", "there is no field $4"),
        ("x = LIMIT p $n;", "Give it with --set n="),
        ("x = FILTER $which BY a;", "s.pig:5:12: the parameter $which needs a value"),
        ("x = FILTER p BY name == 'open;", "s.pig:5:25:"),
    ],
)
def test_a_fault_is_placed(kb, write, script, message):
    write("s.pig", LOADS + script)
    assert message in kb("flow convert s.pig -o s.xlm").refused()


def test_places_in_text_count_an_emoji_as_two(write):
    write("in.tsv", "a\U0001f600b-\U0001f600-\n")
    calls = "SIZE(s), SUBSTRING(s, 1, 4), INDEXOF(s, '-'), INDEXOF(s, '-', 5), INDEXOF(s, 'b', 2), INDEXOF(s, 'z')"
    calls += ", INDEXOF(s, 'a', -1), INDEXOF(s, '', 20), SUBSTRING(s, 8, 9), SUBSTRING(s, 9, 9)"
    flow = read(write("s.pig", f"r = LOAD 'in.tsv' AS (s:chararray); t = FOREACH r GENERATE {calls}; DUMP t;"))
    save(flow, "flow.xlm")
    save(read("flow.xlm"), "back.pig")
    for file in ("flow.xlm", "back.pig"):
        assert list(flowkb.run(store(), file)) == [(8, "\U0001f600b", 4, 7, 3, -1, 0, 8, "", None)]
