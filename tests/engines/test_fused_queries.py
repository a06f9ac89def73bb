"""On DuckDB, plain files are scanned and SQL steps are one query. Its rows, counts and faults are the steps' own."""

import errno
from contextlib import nullcontext
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet
import pytest

import flowkb
from flowkb.engines.duckdb import engine, fused_counts
from flowkb.engines.duckdb.query_runner import QueryRunner
from tests.support.both_readers import is_copied, is_scanned
from tests.support.engines import in_order

SALES = {"shop": "integer", "amount": "integer"}
SHOPS = {"id": "integer", "region": "string"}
JOINED = {"amount": "integer", "region": "string"}
TOTALS = 'SELECT "region", SUM("amount") AS "amount" FROM "join" GROUP BY "region"'


@pytest.fixture
def queries(monkeypatch):
    """The SQL of each query that DuckDB is given."""
    texts = []
    run = QueryRunner.run

    def watched(self, query, *arguments, **keywords):
        texts.append(query.sql)
        return run(self, query, *arguments, **keywords)

    monkeypatch.setattr(QueryRunner, "run", watched)
    return texts


@pytest.fixture
def large(monkeypatch):
    """No source is small enough for a second pass."""
    monkeypatch.setattr(fused_counts, "_MOST_RECOUNTED_ROWS", 0)


def sales_program(last_sql, kind="left", extension="csv"):
    """9,000 sales, a third of which have an amount over 0, and a tenth no shop. One shop of 10 has no sale."""
    duckdb.sql(f"COPY (SELECT n % 10 shop, n % 3 - 1 amount FROM range(9000) t(n)) TO 'sales.{extension}'")
    duckdb.sql(f"COPY (SELECT n id, 'r' || n % 2 region FROM range(1, 11) t(n)) TO 'shops.{extension}'")
    program = flowkb.Program("flow.py")
    program.read("sales", settings={"file_path": f"sales.{extension}"}, columns=SALES)
    program.read("shops", settings={"file_path": f"shops.{extension}"}, columns=SHOPS)
    program.check(input="shops", key=["id"])
    program.query("filter", inputs=["sales"], sql='SELECT * FROM "sales" WHERE "amount" > 0', columns=SALES)
    on, select = '"shop" = "id"', '"amount", "region"'
    program.join("join", inputs=("filter", "shops"), kind=kind, on=on, select=select, columns=JOINED)
    program.query("last", inputs=["join"], sql=last_sql, columns={"region": "string", "amount": "integer"})
    program.show(input="last")
    return program


def counts_of(run):
    return {count.node: count.rows for count in run.nodes}


@pytest.mark.parametrize("extension", ["csv", "jsonl", "parquet"])
def test_a_join_and_a_total_are_one_query_whether_or_not_they_are_counted(extension, queries, large):
    program = sales_program(TOTALS, extension=extension)
    program.run(counts=False)
    uncounted = list(queries)
    queries.clear()
    run = program.run()
    assert queries == uncounted
    assert len([sql for sql in queries if "sales." in sql]) == 1
    assert in_order(run) == in_order([("r0", 1200), ("r1", 1500), (None, 300)])
    assert counts_of(run) == {"sales": 9000, "shops": 10, "filter": 3000, "join": 3000, "last": 3}
    assert "--count-all" in run.notes[0]


@pytest.mark.parametrize("kind", ["left", "inner"])
@pytest.mark.parametrize(
    "sql",
    [
        TOTALS,
        f"{TOTALS} HAVING \"region\" = 'r1'",
        f'{TOTALS} ORDER BY "region" LIMIT 1',
        TOTALS.replace("SUM", "MAX"),
        TOTALS.replace('SUM("amount")', "COUNT(*)"),
        TOTALS.replace("GROUP", "WHERE \"region\" = 'r1' GROUP"),
        'SELECT MAX("region"), MAX("amount") FROM "join"',
        'SELECT "region", "amount" FROM "join" LIMIT 2',
        'SELECT "region", "amount" FROM "join" ORDER BY "region"',
        'SELECT "region", UNNEST([1, 2]) FROM "join"',
    ],
)
def test_a_count_that_is_shown_is_true(sql, kind, large):
    program = sales_program(sql, kind, "parquet")
    run = program.run()
    true = {
        "sales": 9000,
        "shops": 10,
        "filter": 3000,
        "join": 3000 if kind == "left" else 2700,
        "last": len(run.table),
    }
    for node, rows in counts_of(run).items():
        assert rows in (None, true[node]), node
    in_full = program.run(counts="all")
    assert counts_of(in_full) == true
    assert in_full.nodes[3].unmatched == {"filter": 300, "shops": 1}


@pytest.mark.parametrize(("kind", "unmatched"), [("left", {"filter": 300}), ("right", {"shops": 1}), ("inner", {})])
def test_rows_that_are_too_many_to_hold_give_the_same_as_a_stream(kind, unmatched, monkeypatch):
    program = sales_program(TOTALS, kind)
    fused = program.run()
    monkeypatch.setattr(engine, "native_scan", lambda *_: None)
    monkeypatch.setattr(engine, "_MOST_HELD_ROWS", 100)
    streamed = program.run()
    assert (in_order(streamed), counts_of(streamed)) == (in_order(fused), counts_of(fused))
    assert streamed.nodes[3].unmatched == unmatched


def test_a_stream_that_a_limit_cuts_short_has_no_count(write):
    write(
        "endless.py", "import pyarrow as pa\ndef rows():\n    while True:\n        yield pa.table({'n': range(99999)})"
    )
    program = flowkb.Program("flow.py")
    program.call("numbers", code="endless:rows", folder=".", results={"n": "n"}, columns={"n": "integer"})
    program.query("first", inputs=["numbers"], sql='SELECT "n" FROM "numbers" LIMIT 2', columns={"n": "integer"})
    program.show(input="first")
    assert counts_of(program.run()) == {"numbers": None, "first": 2}


@pytest.mark.parametrize("few_keys", [0, 100])
@pytest.mark.parametrize(("keys", "repeats"), [("1 2 3", False), ("3 1 2", False), ("1 2 2", True), ("2 1 2", True)])
def test_a_key_that_repeats_is_found_among_few_rows_and_many(keys, repeats, few_keys, write, monkeypatch):
    monkeypatch.setattr(engine, "_FEW_KEYS", few_keys)
    write("in.csv", "\n".join(["id", *keys.split()]))
    program = flowkb.Program("flow.py")
    program.read("in", settings={"file_path": "in.csv"}, columns={"id": "integer"})
    program.check(input="in", key=["id"])
    program.show(input="in")
    with pytest.raises(flowkb.RunError, match="several of its rows") if repeats else nullcontext():
        assert len(program.run().table) == 3


def test_a_failure_names_its_own_step(write):
    write("in.csv", "code\n1\nx\n")
    program = flowkb.Program("flow.py")
    program.read("in", settings={"file_path": "in.csv"}, columns={"code": "string"})
    program.query("parse", inputs=["in"], sql='SELECT CAST("code" AS BIGINT) FROM "in"', columns={"n": "integer"})
    program.query("total", inputs=["parse"], sql='SELECT SUM("n") FROM "parse"', columns={"n": "integer"})
    program.show(input="total")
    with pytest.raises(flowkb.RunError, match=r"^parse failed: .*'x'"):
        program.run()


def test_two_sinks_get_the_same_random_rows(write):
    write("in.csv", "n\n" + "".join(f"{n}\n" for n in range(200)))
    program = flowkb.Program("flow.py")
    program.read("in", settings={"file_path": "in.csv"}, columns={"n": "integer"})
    program.query("half", inputs=["in"], sql='SELECT "n" FROM "in" WHERE random() < 0.5', columns={"n": "integer"})
    for name in ("a.csv", "b.csv"):
        program.write(input="half", settings={"file_path": name})
    program.run()
    assert Path("a.csv").read_text() == Path("b.csv").read_text()


def test_a_file_that_changes_after_it_was_found_plain_fails_the_run(monkeypatch):
    program = sales_program(TOTALS)
    native_scan = engine.native_scan

    def changed_after(*arguments):
        scan = native_scan(*arguments)
        Path("sales.csv").write_text("shop,amount\n1,1.5\n")
        return scan

    monkeypatch.setattr(engine, "native_scan", changed_after)
    with pytest.raises(flowkb.RunError, match=r"sales\.csv changed during the run"):
        program.run()


@pytest.mark.parametrize("extension", ["csv", "tsv", "jsonl", "parquet"])
def test_a_plain_file_is_scanned_with_the_settings_of_its_draft(extension, kb, queries):
    delimiter = " (DELIMITER '\t')" if extension == "tsv" else ""
    columns = "n units, n / 4 weight, 'é, \"' || n label, DATE '2024-01-01' + n::INT sold, n > 1 is_late"
    duckdb.sql(f"COPY (SELECT {columns} FROM range(40) t(n)) TO 'in.{extension}'{delimiter}")
    kb(f"draft in.{extension} -o in.ttl").ok()
    kb("register in.ttl").ok()
    assert len(kb("run --goal units,weight,label,sold,is_late").ok().splitlines()) == 41
    assert any(f"in.{extension}" in sql for sql in queries)


@pytest.mark.parametrize(("header", "settings"), [("a,b\n", {}), ("", {"header": "false"})])
def test_a_first_row_with_a_byte_order_mark_is_left_to_the_reader(write, header, settings):
    write("in/1.csv", f"{header}x,1\n")
    write("in/2.csv", f"{header}\ufeffx,2\n")
    assert not is_scanned("in", {"a": "string", "b": "integer"}, **settings)


def test_many_files_are_scanned_only_if_all_are_alike(write):
    for number in range(3):
        write(f"in/{number}.csv", f"a,b\n{number},x")
    assert is_scanned("in", {"a": "integer", "b": "string"})
    write("in/3.csv", "b,a\n4,5\n")
    assert not is_scanned("in", {"a": "integer", "b": "string"})


@pytest.mark.parametrize(("last_line", "is_plain"), [("7,end\n", True), ("7.5,end\n", False), ("7,a,b\n", False)])
def test_every_line_of_a_long_file_is_looked_at(last_line, is_plain, write):
    write("in.csv", "a,b\n" + f"1,{'é' * 999}\n" * 3000 + last_line)
    assert is_scanned("in.csv", {"a": "integer"}) == is_plain


@pytest.mark.parametrize(
    ("last_lines", "is_plain"),
    [
        ('7,"a,""b"""\n\n , \n,c', False),
        ('7,"a,""b"""\n\n, \n,c', True),
        ("0x7,end\n", False),
        ("7,a,b\n", False),
        ('7,"a\n8,b"\n', False),
        ('7",a\n"8,b\n', False),
    ],
)
def test_every_line_of_a_long_file_is_looked_at_as_it_is_copied(last_lines, is_plain, write):
    write("in.csv", "a,b\n" + f"1,{'é' * 999}\n" * 3000 + last_lines)
    assert is_copied("in.csv", {"a": "integer"}) == is_plain


@pytest.mark.parametrize(("rows", "is_worth_it"), [(10, True), (30_000, False)])
def test_quoted_cells_and_whole_rows_are_copied_only_from_small_files(rows, is_worth_it, write):
    write("quoted.csv", "a,b\n" + '1,"x"\n' * rows)
    write("bare.csv", "a,b\n" + "1,x\n" * rows)
    assert is_copied("quoted.csv", {"a": "integer"}) == is_worth_it
    assert is_copied("bare.csv", {"a": "integer", "b": "string"}) == is_worth_it


def test_copies_give_the_rows_and_counts_of_the_files(queries, monkeypatch):
    program = sales_program(TOTALS)
    scanned = program.run()
    queries.clear()
    monkeypatch.setattr(engine, "_FEW_FILES", 1)
    copied = program.run()
    assert not any(".csv" in sql for sql in queries)
    assert (in_order(copied), copied.nodes) == (in_order(scanned), scanned.nodes)


def test_a_null_and_an_unmatched_key_in_the_last_part_of_a_copy_are_kept(write, monkeypatch):
    program = sales_program(TOTALS.replace('SUM("amount")', "COUNT(*)"))
    monkeypatch.setattr(engine, "_FEW_FILES", 0)
    monkeypatch.setattr("flowkb.engines.duckdb.scans.line_blocks._BLOCK_BYTES", 1)
    monkeypatch.setattr("flowkb.engines.duckdb.scans.line_blocks.PIECE_BYTES", 100)
    for last_line in (",5", "99999,5"):
        write("sales.csv", "shop,amount\n" + "1,5\n" * 99 + last_line)
        assert in_order(program.run()) == in_order([("r1", 99), (None, 1)])


def test_a_filter_on_a_copy_keeps_nan_as_on_the_file(write, monkeypatch):
    write("in.csv", "n\n1\nnan\n")
    program = flowkb.Program("flow.py")
    program.read("in", settings={"file_path": "in.csv"}, columns={"n": "double"})
    program.query("high", inputs=["in"], sql='SELECT "n" FROM "in" WHERE "n" > 5', columns={"n": "double"})
    program.show(input="high")
    assert len(program.run().table) == 1
    monkeypatch.setattr(engine, "_FEW_FILES", 0)
    assert len(program.run().table) == 1


def test_the_files_themselves_are_scanned_if_the_disk_fills(queries, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(engine, "_FEW_FILES", 1)
    monkeypatch.setattr("flowkb.engines.duckdb.scans.csv_copy._write", fail)
    assert in_order(sales_program(TOTALS).run()) == in_order([("r0", 1200), ("r1", 1500), (None, 300)])
    assert any("sales.csv" in sql for sql in queries)


def test_parquet_is_scanned_where_its_types_convert_with_no_loss():
    moment = datetime(2024, 1, 31, 9, 30, tzinfo=UTC)
    stored = {
        "timestamp": [pa.array([moment], pa.timestamp("ms", "Asia/Tokyo")), pa.array([moment], pa.timestamp("us"))],
        "double": [pa.array([0.1], pa.float32())],
        "integer": [pa.array([2**32 - 1], pa.uint32())],
        "string": [pa.array(["a"]).dictionary_encode()],
        "decimal(8,3)": [pa.array([12], pa.decimal128(4, 1))],
    }
    for data_type, arrays in stored.items():
        for array in arrays:
            pyarrow.parquet.write_table(pa.table({"a": array}), "in.parquet")
            assert is_scanned("in.parquet", {"a": data_type})
    assert not is_scanned("in.parquet", {"a": "decimal(8,0)"})


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_parquet_with_a_damaged_page_is_left_to_the_reader(version):
    table = pa.table({"a": [f"value {number}" for number in range(5000)]})
    layout = {"data_page_size": 999, "dictionary_pagesize_limit": 999, "data_page_version": version}
    pyarrow.parquet.write_table(table, "in.parquet", write_page_checksum=True, compression="none", **layout)
    assert is_scanned("in.parquet", {"a": "string"})
    Path("in.parquet").write_bytes(Path("in.parquet").read_bytes().replace(b"value 4321", b"value 4322"))
    assert not is_scanned("in.parquet", {"a": "string"})


@pytest.mark.parametrize(
    ("folder", "is_plain"),
    [
        ("year=02024/city=007", True),
        ("year=2024/city=São Paulo", True),
        ("year=2024/city=NULL", False),
        ("year=2024/city=A%2FB", False),
        ("year=2024.5/city=Rome", False),
        ("city=Rome/year=2024", False),
    ],
)
def test_partitions_are_scanned_where_their_folders_are_plain(folder, is_plain):
    for path in (Path("in/year=2023/city=12"), Path("in", folder)):
        path.mkdir(parents=True)
        pyarrow.parquet.write_table(pa.table({"a": [1, 2]}), path / "part.parquet")
    assert is_scanned("in", {"Year": "integer", "a": "integer", "city": "string"}) == is_plain


@pytest.mark.parametrize(("price", "tries"), [("12.50", 1), ("9999999999999.99", 2)])
def test_a_sum_of_products_is_worked_out_in_38_digits_only_after_18_overflow(queries, price, tries):
    duckdb.sql(f"COPY (SELECT CAST({price} AS decimal(15,2)) AS p FROM range(3)) TO 'prices.parquet'")
    Path("total.sql").write_text("SELECT sum((1 - p) * p) FROM 'prices.parquet'")
    (row,) = flowkb.run(flowkb.open_store(), "total.sql", counts=False)
    cents = int(price.replace(".", ""))
    assert tuple(row) == (Decimal(f"{3 * (100 - cents) * cents}e-4"),)
    assert ['CAST("p" AS DECIMAL(38,2))' in query for query in queries] == [False, True][:tries]


def test_a_second_try_calls_no_pe_again_and_changes_no_count(write, queries):
    logging = "with open('calls', 'a') as log: log.write('x')"
    write("priced.py", f"def price(n):\n    {logging}\n    return dict(p=10**12)")
    write("n.csv", "n\n1\n2\n3\n")
    program = flowkb.Program("flow.py", engine="duckdb")
    program.read("rows", settings={"file_path": "n.csv"}, columns={"n": "integer"})
    call = {"code": "priced:price", "folder": ".", "arguments": {"n": "n"}, "results": {"p": "p"}}
    program.call("price", input="rows", columns={"p": "decimal(15,2)"}, **call)
    sql = 'SELECT SUM(CAST("p" AS DECIMAL(38,2)) * "p") AS "total" FROM "price"'
    program.query("total", inputs=["price"], sql=sql, columns={"total": "decimal(38,4)"}, holistic=True)
    program.write(node="out", input="total", settings={"file_path": "out.csv"})
    counts = {count.node: count.rows for count in program.run().nodes}
    assert sum("SUM(" in query for query in queries) == 2
    assert counts == {"rows": 3, "price": 3, "total": 1, "out": 1}
    assert Path("calls").read_text() == "xxx"
    assert Path("out.csv").read_text().split() == ["total", f"{3 * 10**24}.0000"]


def test_a_product_that_needs_38_digits_may_come_after_rows_have_been_given():
    price = "CAST(IF(n = 399999, 1e12, 1) AS decimal(15,2))"
    duckdb.sql(f"COPY (SELECT {price} AS p FROM range(400000) t(n)) TO 'prices.parquet'")
    branches = [f"SELECT {value} AS v FROM 'prices.parquet'" for value in ("p * p", "sum(p * p)")]
    Path("both.sql").write_text(" UNION ALL ".join(branches))
    values = flowkb.run(flowkb.open_store(), "both.sql", counts=False).table["v"]
    assert len(values) == 400_001
    assert set(values.unique().to_pylist()) == {1, 10**24, 10**24 + 399_999}
