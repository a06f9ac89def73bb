"""Each function of the dictionary gives what its definition says, on every engine."""

import math
from datetime import UTC, date, datetime
from decimal import Decimal
from hashlib import md5

import pytest

import flowkb
from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.dictionary.model import CALLABLE
from flowkb.kb.expressions.model import Call, walk
from flowkb.kb.expressions.parser import parse_expression
from flowkb.kb.xlm import model
from tests.support.engines import every_engine, ran
from tests.support.flows import flow, node

COLUMNS = "i:integer z:integer m:integer x:double h:double big:double d:decimal(8,2) s e u n ni:integer day:date at:timestamp b:boolean"
VALUES = "7,0,-7,2.7,-2.5,1e7,10.05,a-b-a, 12 ,Straße 東京😀,,,2024-01-31,2024-03-31T23:59:58.5Z,true"


def moment(*parts):
    return datetime(*parts, tzinfo=UTC)


OF_ONE_ROW = {
    # Where DuckDB and Spark differ by themselves
    "i / z": None, "i / 2": 3.5, "x / z": None, "d / 3": 10.05 / 3, "i % z": None, "m % 4": -3, "m DIV 2": -3, "i DIV z": None,
    "CAST(x AS integer)": 3, "CAST(h AS integer)": -3, "CAST(-h AS integer)": 3, "CAST(d * 10 AS integer)": 101,
    "ROUND(h)": -3.0, "ROUND(x / 2, 1)": 1.4, "ROUND(d, 1)": Decimal("10.10"), "ROUND(i * 5, -1)": 40, "ROUND(big + 0.5)": 10000001.0,
    "CAST(big AS string)": "10000000.0", "CAST(x AS string)": "2.7", "CAST(big * big * big AS string)": "1e+21", "CAST(1 / big AS string)": "1e-07",
    "REGEXP_REPLACE(s, 'a', 'x')": "x-b-x", r"REGEXP_REPLACE(s, '(a)-', '\1$')": "a$b-a",
    "CAST(d / 10 AS decimal(4,2))": Decimal("1.01"), "CAST((d - 8.04) / 2 AS decimal(4,2))": Decimal("1.01"), "d * 99999 * 1.1234567891": Decimal("1004989.95") * Decimal("1.1234567891"),
    "CAST(CONCAT(day, 'T10:00:00+02:00') AS timestamp)": moment(2024, 1, 31, 8), "SPLIT_PART(s, '-', z)": "a",
    # Casts
    "CAST(e AS integer)": 12, "CAST(e AS double)": 12.0, "CAST(d AS string)": "10.05", "CAST(i AS string)": "7", "CAST(b AS string)": "true",
    "CAST(day AS string)": "2024-01-31", "CAST(at AS string)": "2024-03-31 23:59:58.5", "CAST(at AS date)": date(2024, 3, 31),
    "CAST(day AS timestamp)": moment(2024, 1, 31), "CAST(x AS decimal(4,0))": Decimal(3), "CAST(d AS decimal(4,1))": Decimal("10.1"), "CAST(b AS integer)": 1,
    # Arithmetic
    "i + m": 0, "i - x": 7 - 2.7, "d * d": Decimal("101.0025"), "d * (1 - 0.5)": Decimal("5.025"), "d + i": Decimal("17.05"), "-m": 7, "i * 2000000000": 14_000_000_000,
    "2000000000 + 2000000000": 4_000_000_000, "d % 3": Decimal("1.05"), "h % 2": -0.5, "ABS(m)": 7, "SIGN(h)": -1, "FLOOR(h)": -3.0, "CEIL(h)": -2.0, "FLOOR(d)": Decimal(10),
    "FLOOR(i)": 7, "CEIL(i)": 7, "FLOOR(big * big * big)": 1e21, "SQRT(m)": None, "SQRT(16)": 4.0, "POWER(i, 2)": 49.0, "EXP(z)": 1.0, "LN(z)": None, "LOG10(big)": 7.0,
    "SIN(x)": math.sin(2.7), "COS(x)": math.cos(2.7), "TAN(x)": math.tan(2.7), "ASIN(x)": None, "ACOS(z)": math.pi / 2, "ATAN2(i, m)": math.atan2(7, -7), "RADIANS(180)": math.pi,
    # Logic and nulls
    "i = 7 AND x <> 2": True, "i < m OR i <= m": False, "NOT (i > m)": False, "ni >= 1": None, "n IS NULL": True, "ni IS NOT DISTINCT FROM NULL": True, "i IN (1, 7)": True,
    "i IN (1, ni)": None, "x BETWEEN 2 AND 3": True, "day < '2024-02-01'": True, "at > day": True, "u > s": False, "CASE WHEN ni > 0 THEN 1 ELSE 2 END": 2,
    "COALESCE(ni, x)": 2.7, "NULLIF(i, 7)": None, "GREATEST(i, ni, m)": 7, "LEAST(i, ni, m)": -7,
    "IF(b, d, CAST(i AS decimal(38,0)))": Decimal("10.05"), "COALESCE(CAST(ni AS decimal(38,2)), 0.125)": Decimal("0.125"), "GREATEST(CAST(i AS decimal(38,0)), d)": Decimal("10.05"),
    # Text
    "s LIKE 'a_b%'": True, r"'a\b' LIKE 'a\b'": True, "REGEXP_FULL_MATCH(s, 'a-b')": False, "s || n": None, "s || i": "a-b-a7", "CONCAT(s, n, x)": "a-b-a2.7",
    "UPPER(s)": "A-B-A", "UPPER(u)": "STRAẞE 東京😀", "LOWER('ÀΣ')": "àσ", "LENGTH(u)": 10, "TRIM(e)": "12", "LTRIM(e)": "12 ", "RTRIM(e)": " 12", "SUBSTRING(u, 8, 3)": "東京😀", "SUBSTRING(s, 3)": "b-a",
    "SUBSTRING(s, z, 2)": "a-", "SUBSTRING(s, -1, 3)": "a-b", "SUBSTRING(s, 2, m)": "", "LEFT(u, 5)": "Straß", "RIGHT(u, 2)": "京😀", "LEFT(s, -1)": "", "RIGHT(s, -1)": "", "STRPOS(u, '京')": 9, "STARTS_WITH(s, 'a-')": True,
    "UTF16_LENGTH(u)": 11, "UTF16_SUBSTRING(u || u, 10, 3)": "😀S", "UTF16_SUBSTRING(u || u, 11, 2)": "S",
    "LENGTH(UTF16_UNITS(u))": 11, "UTF16_INDEX(u || u, 'S', 1)": 11, "UTF16_INDEX(u, '?', 0)": -1,
    "ENDS_WITH(s, '-')": False, "CONTAINS(s, '%')": False, "REPLACE(s, '-', '')": "aba", "SPLIT_PART(s, '-', 2)": "b", "SPLIT_PART(s, '-', 9)": "",
    "REGEXP_EXTRACT(s, '(.)-(.)', 2)": "b", "REGEXP_EXTRACT(s, 'z')": "", "HASH(u)": int(md5("Straße 東京😀".encode()).hexdigest()[:15], 16),
    r"'it''s $x :y $1 \n'": r"it's $x :y $1 \n",
    "CAPITALIZE('a bC  é')": "A BC  É", "CAPITALIZE(n)": None, "LPAD(s, i, '*')": "**a-b-a", "RPAD(s, 3, '*')": "a-b", "TO_INTEGER(e)": 12, "TO_INTEGER('92233720368547758' || '07')": 2**63 - 1, "TO_INTEGER('92233720368547758' || '08')": None, "TO_INTEGER(CONCAT(h))": -2, "TO_INTEGER(s)": None,
    "TO_DOUBLE(CONCAT(x, 'e1'))": 27.0, "TO_DOUBLE(u)": None, "TRUNC(h)": -2.0, "ROUND_EVEN(h, 0)": -2.0, "ROUND_EVEN(h - 1, 0)": -4.0, "ROUND_EVEN(h / 20, 2)": -0.12, "ROUND_EVEN(x, 0)": 3.0,
    "ROUND_BINARY((i - 4) / 40, 2)": 0.07, "ROUND_BINARY(h / 20, 2)": -0.13, "ROUND_DECIMAL((i + 194) / 200, 2)": 1.01, "ROUND(x * 70000, -5)": 200000.0,
    # Products of more than 18 digits, and places that are no constant
    "CAST(big AS decimal(15,2)) * CAST(big * 1000 AS decimal(15,2)) * (1 - d)": Decimal("-905e15"), "CAST(big * big AS decimal(18,2)) * 1000 + d": Decimal("100000000000000010.05"),
    "CAST(big * big AS decimal(38,2)) % 0.007": Decimal("0.005"), "(CAST(big * big AS decimal(18,2)) * d) % 0.00007": Decimal("0.00006"),
    "ROUND(d, z + 1)": Decimal("10.1"), "ROUND(-d, z + 1)": Decimal("-10.1"), "ROUND(d, z)": Decimal(10), "ROUND(d, i)": Decimal("10.05"), "ROUND(d * 5, z - 2)": Decimal(100), "ROUND(d, m * 9)": Decimal(0),
    "ROUND(d, ni)": None, "ROUND(d, 1 + 0)": Decimal("10.1"), "ROUND(d, 3000000000)": Decimal("10.05"), "ROUND(m * 5, z - 1)": -40, "ROUND(i, i)": 7, "ROUND(ni, m * 9)": None, "ROUND(i * 1000000000000000000 + 15, z - 1)": 7 * 10**18 + 20,
    "ROUND(x * 70000, m + 2) = 200000": True, "ROUND(x / 2, z + 1)": 1.4, "ROUND(x, ni)": None, "ROUND(x, i * 100)": 2.7, "ROUND(x, m * 100)": 0.0, "ROUND(big * 1e290, 20) = big * 1e290": True,
    "ROUND_EVEN(d * 0.1, 2)": Decimal("1.00"), "ROUND_EVEN(-d - 0.1, z + 1)": Decimal("-10.2"), "ROUND_EVEN(d + 0.01, 1)": Decimal("10.1"), "ROUND_EVEN(i * 5 - 10, -1)": 20,
    # Years before 1 and after 9999
    "YEAR(ADD_MONTHS(day, -24288))": 0, "YEAR(ADD_MONTHS(at, -24300))": -1, "YEAR(ADD_MONTHS(day, -24276))": 1, "DAY(ADD_MONTHS(day, -24287))": 29, "WEEK(ADD_MONTHS(day, -28800))": 5, "ISODOW(ADD_MONTHS(at, -28800))": 7,
    "DAY_OF_YEAR(ADD_MONTHS(at, -24288))": 91, "CAST(ADD_MONTHS(day, -24288) AS string)": "0001-01-31 (BC)", "CAST(ADD_MONTHS(at, -24300) AS string)": "0002-03-31 (BC) 23:59:58.5",
    "CAST(DATE_TRUNC('year', ADD_MONTHS(at, -24300)) AS string)": "0002-01-01 (BC) 00:00:00", "CAST(ADD_MONTHS(day, 96000) AS string)": "10024-01-31", "CAST(ADD_MONTHS(at, 96000) AS string)": "10024-03-31 23:59:58.5",
    "DATE_TEXT(at, 7)": "2024-03", "DATE_TEXT(at, 12)": "2024-03-31", "DATE_TEXT(ADD_MONTHS(at, 96000), 10)": "10024-03-31", "DATE_TEXT(ADD_MONTHS(day, -24288), 4)": "0000", "DATE_TEXT(ADD_MONTHS(at, -24300), i)": "-1-03",
    # Time
    "QUARTER(at)": 1, "DAY_OF_YEAR(at)": 91, "ISODOW(at)": 7, "ISODOW(day)": 3, "WEEK(day)": 5, "WEEK(ADD_DAYS(day, 334))": 1, "CURRENT_DATE > day": True, "CURRENT_TIMESTAMP > at": True,
    "getDate('31/01/2024', 'DD/MM/YYYY')": date(2024, 1, 31), "YEAR(day)": 2024, "MONTH(at)": 3, "DAY(at)": 31, "HOUR(at)": 23, "MINUTE(at)": 59, "SECOND(at)": 58,
    "DATE_TRUNC('week', at)": moment(2024, 3, 25), "DATE_TRUNC('month', day)": moment(2024, 1, 1), "ADD_DAYS(day, i)": date(2024, 2, 7), "ADD_MONTHS(day, 1)": date(2024, 2, 29),
    "ADD_MONTHS(at, -1)": moment(2024, 2, 29, 23, 59, 58, 500000), "ADD_SECONDS(at, 2)": moment(2024, 4, 1, 0, 0, 0, 500000), "DAYS_BETWEEN(day, '2024-01-01')": 30,
    "AT_TIME_ZONE(at, 'Europe/Paris')": moment(2024, 4, 1, 1, 59, 58, 500000), "AT_TIME_ZONE(ADD_DAYS(at, -1), 'europe/paris')": moment(2024, 3, 31, 0, 59, 58, 500000),
    "AT_TIME_ZONE(day, 'America/St_Johns')": moment(2024, 1, 30, 20, 30), "HOUR(AT_TIME_ZONE(at, 'UTC'))": 23, "HOUR(AT_TIME_ZONE(at, 'Etc/GMT+5'))": 18, "AT_TIME_ZONE(NULL, 'Asia/Tokyo')": None,
}  # fmt: skip
OF_ALL_ROWS = {
    "COUNT(*)": 3, "COUNT(ni)": 0, "COUNT(DISTINCT s)": 1, "SUM(i)": 21, "SUM(ni)": None, "SUM(d)": Decimal("30.15"), "AVG(d)": 10.05, "AVG(i)": 7.0,
    "AVG(ni)": None, "MIN(u)": "Straße 東京😀", "MAX(day)": date(2024, 1, 31), "STDDEV(i)": 0.0, "SUM(i) / COUNT(*)": 7.0,
    "STDDEV_POP(i)": 0.0, "MEDIAN(d)": 10.05, "MIN_BY(s, i)": "a-b-a", "MAX_BY(d, ni)": None, "LISTAGG(i, '+', x)": "7+7+7",
    "QUANTILE_CONT(d, 0.9)": 10.05, "QUANTILE_CONT(ni, 0.5)": None, "QUANTILE_DISC(d, 0.9)": Decimal("10.05"), "QUANTILE_DISC(ni, 0.5)": None, "QUANTILE_DISC(day, 0)": date(2024, 1, 31),
    "QUANTILE_LOWER(d, 0.9)": Decimal("10.05"), "QUANTILE_HIGHER(i, 1)": 7, "QUANTILE_WHOLE(m, 0.3)": -7, "QUANTILE_LOWER(ni, 1)": None, "QUANTILE_HIGHER(ni, 0.5)": None,
    "SUM(d * CAST(big * big AS decimal(18,2)))": Decimal("3015e12"), "MAX(d) * MAX(CAST(big * big AS decimal(18,2)))": Decimal("1005e12"),
}  # fmt: skip


def computing(write, optype, ptype, cases, copies=1):
    write("in.csv", ",".join(each.partition(":")[0] for each in COLUMNS.split()) + f"\n{VALUES}" * copies)
    names = [f"v{number}" for number in range(len(cases))]
    params = tuple(
        model.Param("xlm", ptype, model.Expression(leftop=n, op=":=", rightop=e))
        for n, e in zip(names, cases, strict=True)
    )
    step = node("work", optype, COLUMNS, " ".join(f"{name}:any" for name in names))
    return flow(node("in", "FileInput", COLUMNS, file_path="in.csv"), model.Node(**vars(step) | {"params": params}))


def computed(write, engine, optype, ptype, cases, copies=1):
    (row,) = ran(computing(write, optype, ptype, cases, copies), engine)
    return dict(zip(cases, row, strict=True))


def differences(found, expected):
    def agree(one, other):
        return type(one) is type(other) and (
            math.isclose(one, other, rel_tol=1e-14) if isinstance(one, float) else one == other
        )

    return {text: (found[text], value) for text, value in expected.items() if not agree(found[text], value)}


@every_engine
def test_functions_of_one_row(write, engine):
    assert differences(computed(write, engine, "Project", "addition", OF_ONE_ROW), OF_ONE_ROW) == {}


@every_engine
def test_aggregates(write, engine):
    assert differences(computed(write, engine, "Grouper", "aggregation", OF_ALL_ROWS, 3), OF_ALL_ROWS) == {}


def test_those_cases_have_every_function():
    from flowkb.api.store import current_snapshot

    dictionary = Dictionary(current_snapshot(flowkb.open_store()).catalogue.dictionary)
    calls = (
        term for text in (*OF_ONE_ROW, *OF_ALL_ROWS) for term in walk(parse_expression(text)) if isinstance(term, Call)
    )
    # A Window's own are tried by the queries of tests/translating, and OUTCOME is a connector's.
    names = set(dictionary.names(*CALLABLE)) - {*dictionary.names("analytic"), "OUTCOME"}
    assert names - {dictionary.function(call.function).name for call in calls} == set()


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("s + 1", 'takes a number, and is given "s", a string'),
        ("s = i", "CAST one to the other"),
        ("SUM(i)", "only a Grouper"),
        ("day > 'soon'", "'soon' is not a date"),
        ("i > :least", "--set least="),
        ("REGEXP_EXTRACT(s, 'a(?=-)')", "engines differ on (?="),
        ("AT_TIME_ZONE(at, 'Europe/Pariss')", "no time zone 'Europe/Pariss'. Name one as Area/City, or write UTC. Did"),
        ("AT_TIME_ZONE(at, 'new york')", "Did you mean America/New_York?"),
        ("AT_TIME_ZONE(at, 'CET')", "has no time zone 'CET'"),
        ("AT_TIME_ZONE(at, s)", "takes a time zone in quotes"),
    ],
)
def test_what_engines_would_each_take_their_own_way_is_refused(write, expression, cause):
    with pytest.raises(flowkb.InputError, match="node 'work' cannot run on duckdb") as error:
        computed(write, "duckdb", "Project", "addition", [expression])
    assert cause in str(error.value)


@every_engine
def test_an_overflow_fails_the_run(write, engine):
    with pytest.raises(flowkb.RunError, match=r"(?i)overflow"):
        computed(write, engine, "Project", "addition", ["i * 9000000000000000000"])
