"""A sink replaces a table of its own, refuses one where anything else would be lost, and says what it published."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import count, product
from pathlib import Path
from urllib.parse import quote

import duckdb
import psycopg
import pytest

import flowkb
from tests.support.servers import wait_until

NUMBERS = count()


class Db:
    def __init__(self, url):
        self.url = url

    def __call__(self, script):
        """The rows of the last of the statements, which have `; ` between them."""
        if self.url.startswith("sqlite"):
            link = sqlite3.connect(self.url.removeprefix("sqlite:///"), isolation_level=None)
        elif self.url.startswith("duckdb"):
            link = duckdb.connect(self.url.removeprefix("duckdb:///"))
        else:
            link = psycopg.connect(self.url, autocommit=True)
        with closing(link):
            for statement in script.split("; "):
                cursor = link.execute(statement)
            return cursor.fetchall() if cursor.description else None


@pytest.fixture
def new_database(postgres):
    def made():
        name = f"sinks{next(NUMBERS)}"
        Db(postgres)(f"CREATE DATABASE {name}")
        return Db(f"{postgres.rpartition('/')[0]}/{name}")

    return made


@pytest.fixture
def pg(new_database):
    return new_database()


@pytest.fixture
def lite():
    return Db("sqlite:///shop.db")


@pytest.fixture
def duck():
    return Db("duckdb:///shop.db")


@pytest.fixture(params=["pg", "lite", "duck"])
def db(request):
    return request.getfixturevalue(request.param)


def writing(*sinks, rows="1,tea\n2,jam"):
    """A program that writes the rows to each sink: a file, or a database, a table and perhaps a mode."""
    Path("in.csv").write_text(f"id,name\n{rows}\n")
    program = flowkb.Program("flow.py")
    program.read("rows", settings={"file_path": "in.csv"}, columns={"id": "integer", "name": "string"})
    for sink in sinks:
        if isinstance(sink, str):
            program.write(input="rows", settings={"file_path": sink})
        else:
            database, table, mode = (*sink, "replace")[:3]
            program.write(input="rows", settings={"connection": database.url, "table": table, "mode": mode})
    return program


NEW = [(1, "tea"), (2, "jam")]
GOODS = "CREATE TABLE goods (id integer PRIMARY KEY, name text); INSERT INTO goods VALUES (7, 'old')"


def test_a_table_of_the_flows_own_is_replaced_again_and_again(db):
    for _ in range(2):
        writing((db, "goods")).run()
    assert db("SELECT * FROM goods ORDER BY id") == NEW


@pytest.mark.parametrize(
    ("db", "action"),
    [*product(["pg", "lite"], ["CASCADE", "SET NULL", "SET DEFAULT", "NO ACTION"]), ("duck", "NO ACTION")],
    indirect=["db"],
)
def test_a_table_that_others_refer_to_is_refused(db, action):
    db(f"{GOODS}; CREATE TABLE sales (good integer REFERENCES goods ON DELETE {action}); INSERT INTO sales VALUES (7)")
    with pytest.raises(flowkb.RunError, match=r"goods.* sales|goods.*\"sales\""):
        writing((db, "goods")).run()
    assert (db("SELECT * FROM goods"), db("SELECT * FROM sales")) == ([(7, "old")], [(7,)])
    db("DELETE FROM sales")
    writing((db, "goods")).run()
    assert db("SELECT * FROM goods ORDER BY id") == NEW


@pytest.mark.parametrize("target", ["goods", "GOODS (N)"])
def test_sqlite_gives_no_new_row_a_number_that_is_referred_to(lite, target):
    lite("CREATE TABLE goods (n INTEGER PRIMARY KEY, id int, name text); INSERT INTO goods VALUES (1, 7, 'old')")
    lite(f"CREATE TABLE sales (good integer REFERENCES {target}); INSERT INTO sales VALUES (1)")
    with pytest.raises(flowkb.RunError, match="goods would give new rows the numbers that are referred to by sales"):
        writing((lite, "goods")).run()
    assert lite("SELECT name FROM sales JOIN goods ON good = n") == [("old",)]
    lite("UPDATE sales SET good = NULL")
    writing((lite, "goods")).run()


def test_an_orphan_that_finds_a_parent_does_not_hide_a_new_one(lite):
    lite(f"{GOODS}; CREATE TABLE sales (good integer REFERENCES goods); INSERT INTO sales VALUES (7), (1)")
    with pytest.raises(flowkb.RunError, match="would remove rows that are referred to by sales"):
        writing((lite, "goods")).run()


@pytest.mark.parametrize("db", ["pg", "lite"], indirect=True)
def test_a_parent_and_its_child_are_replaced_together(db):
    db(f"{GOODS}; CREATE TABLE sales (id integer REFERENCES goods ON DELETE CASCADE, name text)")
    db("INSERT INTO sales VALUES (7, 'old')")
    writing((db, "goods"), (db, "sales")).run()
    assert db("SELECT * FROM goods ORDER BY id") == db("SELECT * FROM sales ORDER BY id") == NEW


@pytest.mark.parametrize(
    "script",
    [
        "CREATE TABLE other () INHERITS (goods); INSERT INTO other VALUES (8, 'kept')",
        "CREATE TABLE other AS SELECT 8 AS id, 'kept' AS name; CREATE RULE r AS ON DELETE TO goods DO ALSO DELETE FROM other",
        "CREATE TABLE other AS SELECT 8 AS id, 'kept' AS name; "
        "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE other SET name = NULL;RETURN NULL;END'; "
        "CREATE TRIGGER t AFTER DELETE ON goods FOR EACH ROW EXECUTE FUNCTION f()",
        "ALTER TABLE goods RENAME TO other; UPDATE other SET id = 8, name = 'kept'; CREATE VIEW goods AS SELECT * FROM other",
    ],
    ids=["child", "rule", "trigger", "view"],
)
def test_postgresql_loses_no_row_of_another_table(pg, script):
    pg(f"{GOODS}; {script}")
    with pytest.raises(flowkb.RunError, match="table goods would also delete or change rows of other"):
        writing((pg, "goods")).run()
    assert pg("SELECT * FROM other") == [(8, "kept")]


def test_sqlite_loses_no_row_to_a_trigger(lite):
    lite(f"{GOODS}; CREATE TABLE other AS SELECT 8 AS id")
    lite("CREATE TRIGGER t AFTER DELETE ON goods BEGIN DELETE FROM other;END")
    with pytest.raises(flowkb.RunError, match="table goods would also delete or change rows of other"):
        writing((lite, "goods")).run()
    assert lite("SELECT * FROM other") == [(8,)]


def test_the_partitions_of_a_table_are_its_own(pg):
    pg("CREATE TABLE goods (id int, name text) PARTITION BY RANGE (id); CREATE TABLE rest PARTITION OF goods DEFAULT")
    for _ in range(2):
        writing((pg, "goods")).run()
    assert pg("SELECT * FROM rest ORDER BY id") == NEW


@pytest.mark.parametrize(
    "column", ["note text", "note text DEFAULT 'new'", "note text DEFAULT 'random'", "note text DEFAULT 'current_time'"]
)
def test_a_column_that_is_not_written_is_kept_once_it_has_values_of_its_own(db, column):
    db(f"CREATE TABLE goods (id integer, name text, {column}, loaded text DEFAULT CURRENT_TIMESTAMP)")
    for _ in range(2):
        writing((db, "goods")).run()
    db("UPDATE goods SET note = 'by hand' WHERE id = 1")
    with pytest.raises(flowkb.RunError, match="table goods would lose the values of note, which"):
        writing((db, "goods")).run()
    assert db("SELECT note FROM goods WHERE id = 1") == [("by hand",)]


@pytest.mark.parametrize(
    ("column", "data_type", "exact", "inexact"),
    [
        ("numeric(4,0)", "decimal(10,2)", "18.00", "19.50"),
        ("numeric(6,2)", "double", "19.99", "0.30001"),
        ("numeric(12,8)", "double", "1e-08", "1e-09"),
        ("numeric(6,2)", "string", "19.990", "19.995"),
        ("real", "double", "0.1", "1234567.89"),
        ("real", "integer", "16777216", "16777217"),
        ("real", "decimal(12,2)", "12345.67", "1234567.89"),
        ("double precision", "integer", "9007199254740992", "9007199254740993"),
        ("date", "timestamp", "2024-01-31", "2024-01-31 09:00:00"),
        ("timestamp(0)", "timestamp", "1960-01-31 09:00:01", "2024-12-31 23:59:59.7"),
        ("date", "string", "2024-01-31 00:00:00", "2024-01-31 00:00:07"),
        ("timestamp(0)", "string", "2024-01-31 09:00:01.000", "2024-01-31 09:00:01.07"),
        ("timestamp(3)", "timestamp", "2024-01-31 09:00:01.125", "2024-01-31 09:00:01.1255"),
    ],
)
@pytest.mark.parametrize("db", ["pg", "duck"], indirect=True)
def test_no_value_is_rounded_to_fit_its_column(db, column, data_type, exact, inexact):
    db(f"CREATE TABLE goods (v {column})")
    program = flowkb.Program("flow.py")
    program.read("rows", settings={"file_path": "in.csv"}, columns={"v": data_type})
    program.write(input="rows", settings={"connection": db.url, "table": "goods"})
    Path("in.csv").write_text(f"v\n{exact}\n")
    program.run()
    Path("in.csv").write_text(f"v\n{exact}\n{inexact}\n")
    with pytest.raises(
        flowkb.RunError, match=f"table goods, row 2, column 'v': {inexact}.* (is not a d|would be rounded)"
    ):
        program.run()
    assert db(f"SELECT v = '{exact}' FROM goods") == [(True,)]


@pytest.mark.parametrize("db", ["pg", "duck"], indirect=True)
def test_the_error_of_arithmetic_on_doubles_does_not_keep_them_from_a_decimal_column(db):
    db("CREATE TABLE goods (v numeric(14,2))")
    program = flowkb.Program("flow.py")
    program.read("rows", settings={"file_path": "in.csv"}, columns={"v": "double"})
    program.write(input="rows", settings={"connection": db.url, "table": "goods"})
    Path("in.csv").write_text(f"v\n{1000000.1 - 1000000}\n{0.1 + 0.2}\n{sum([1000000000.01] * 70)}\n")
    program.run()
    assert [str(value) for (value,) in db("SELECT v FROM goods ORDER BY v")] == ["0.10", "0.30", "70000000000.70"]


def test_no_integer_is_rounded_to_a_column_of_hundreds(pg):
    test_no_value_is_rounded_to_fit_its_column(pg, "numeric(4,-2)", "integer", "1200", "1250")


@pytest.mark.parametrize("mode", ["append", "create"])
def test_a_file_is_not_replaced_by_a_sink_that_says_to_keep_it(mode):
    Path("out.csv").write_text("kept")
    program = writing()
    program.write(input="rows", settings={"file_path": "out.csv", "mode": mode})
    with pytest.raises(flowkb.InputError, match=f"mode is {mode}, which is for a table"):
        program.run()
    assert Path("out.csv").read_text() == "kept"


def test_a_column_that_says_whose_a_row_is_is_no_stamp(pg):
    pg(
        "CREATE TABLE goods (id int, name text, owner text DEFAULT current_user); INSERT INTO goods VALUES (7, 'old', 'li')"
    )
    with pytest.raises(flowkb.RunError, match="would lose the values of owner"):
        writing((pg, "goods")).run()


def test_columns_that_the_database_fills_stand_in_no_ones_way(pg, lite):
    computed = "twice integer GENERATED ALWAYS AS (id * 2) STORED"
    pg(f"CREATE TABLE goods (n serial, m int GENERATED ALWAYS AS IDENTITY, j json, id int, name text, {computed})")
    lite(f"CREATE TABLE goods (n INTEGER PRIMARY KEY, id int, name text, {computed})")
    for _ in range(2):
        writing((pg, "goods"), (lite, "goods")).run()
    assert pg("SELECT sum(twice) FROM goods") == lite("SELECT sum(twice) FROM goods") == [(6,)]


@pytest.mark.parametrize("mode", ["replace", "append"])
@pytest.mark.parametrize("column", ["serial", "bigint GENERATED ALWAYS AS IDENTITY"])
def test_a_sequence_goes_on_after_the_ids_that_were_written(pg, column, mode):
    pg(f'CREATE TABLE "Goods" (id {column} PRIMARY KEY, name text)')
    writing((pg, "Goods", mode)).run()
    assert pg("""INSERT INTO "Goods" (name) VALUES ('next') RETURNING id""") == [(3,)]


def test_so_does_a_sequence_in_duckdb(duck):
    duck("CREATE SEQUENCE ids; CREATE TABLE goods (id int DEFAULT nextval('ids'), name text, twice AS (id * 2))")
    for _ in range(2):
        writing((duck, "goods")).run()
    assert duck("INSERT INTO goods (name) VALUES ('next') RETURNING id") == [(3,)]


def test_duckdb_keeps_the_table_behind_a_registered_view(duck, kb):
    duck(f"{GOODS}; CREATE SCHEMA marts; CREATE VIEW marts.names AS SELECT name FROM goods")
    kb("draft shop.db -o shop.ttl").ok()
    draft = Path("shop.ttl").read_text()
    Path("shop.ttl").write_text(draft.replace('fk:table "goods" ;', 'fk:table "goods" ; fk:replaceable true ;'))
    kb("register shop.ttl").ok()
    with pytest.raises(flowkb.RunError, match="it would replace the table goods, the data of the source marts_names"):
        writing((duck, "goods")).run()


def test_a_duckdb_file_is_written_after_a_read_of_it_that_ended_early(duck):
    duck("CREATE TABLE many AS SELECT range AS id FROM range(500000)")
    program = flowkb.Program("flow.py")
    program.read("many", settings={"connection": duck.url, "table": "many"}, columns={"id": "integer"})
    program.query("first", inputs=["many"], sql="SELECT * FROM many LIMIT 1", columns={"id": "integer"})
    program.write(input="first", settings={"connection": duck.url, "table": "first"})
    program.run()
    assert duck('FROM "first"') == [(0,)]


@pytest.mark.parametrize("exists", [True, False])
def test_two_runs_at_once_leave_the_rows_of_one(pg, exists):
    pg("CREATE TABLE gate (id int, name text)" + "; CREATE TABLE goods (id int, name text)" * exists)
    writing()
    Path("flow.py").write_text(
        "import flowkb\nprogram = flowkb.Program(__file__)\n"
        "program.read('rows', settings={'file_path': 'in.csv'}, columns={'id': 'integer', 'name': 'string'})\n"
        "for table in 'goods', 'gate':\n"
        f"    program.write(input='rows', settings=dict(connection={pg.url!r}, table=table, mode='replace' if table == 'goods' else 'append'))\n"
        "program.main()"
    )
    with psycopg.connect(pg.url) as link:
        # Neither run can commit until both have begun to write.
        link.execute("LOCK TABLE gate IN EXCLUSIVE MODE")
        runs = [subprocess.Popen([sys.executable, "flow.py"]) for _ in range(2)]
        waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
        wait_until(lambda: pg(waiting) == [(2,)])
    assert [run.wait() for run in runs] == [0, 0]
    assert pg("SELECT * FROM goods ORDER BY id") == NEW


def test_two_sinks_cannot_replace_one_table(db):
    db(GOODS)
    with pytest.raises(flowkb.RunError, match="Two sinks write the table GOODS"):
        writing((db, "goods"), (db, "GOODS")).run()


def with_setting(database, setting):
    """Another connection to the database. Its lock timeout makes a run that waits for itself fail, and not hang."""
    return Db(f"{database.url}?options=" + quote(f"-c{setting} -clock_timeout=5s"))


def test_each_sink_has_its_own_search_path(pg):
    pg("CREATE SCHEMA north; CREATE SCHEMA south")
    north = with_setting(pg, "search_path=north")
    south = with_setting(pg, "search_path=south")
    for _ in range(2):
        writing((north, "goods"), (south, "goods"), (south, "sales")).run()
    for table in ("north.goods", "south.goods", "south.sales"):
        assert pg(f"SELECT * FROM {table} ORDER BY id") == NEW


def test_each_sink_has_its_own_login(pg):
    pg("CREATE ROLE clerk LOGIN PASSWORD 'clerks'; GRANT ALL ON SCHEMA public TO clerk")
    clerk = Db(f"postgresql://clerk:clerks@{pg.url.partition('@')[2]}")
    writing((pg, "goods"), (clerk, "sales")).run()
    owners = pg("SELECT tablename, tableowner FROM pg_tables WHERE schemaname = 'public' ORDER BY 1")
    assert owners == [("goods", "tester"), ("sales", "clerk")]


@pytest.mark.parametrize("exists", [True, False])
@pytest.mark.parametrize("mode", ["replace", "append"])
def test_two_connections_cannot_write_one_table(pg, mode, exists):
    pg("CREATE SCHEMA north")
    north = with_setting(pg, "search_path=north")
    if exists:
        north(GOODS)
    with pytest.raises(flowkb.RunError, match=r"Two sinks write the table north\.goods through different connections"):
        writing((north, "goods", mode), (pg, "north.goods", mode)).run()


def test_a_sink_does_not_wait_for_ever_for_another_of_its_run(pg, monkeypatch):
    monkeypatch.setattr("flowkb.connectors.databases.table_writer._LOCK_WAIT_SECONDS", 1)
    pg("CREATE TABLE goods (id integer PRIMARY KEY, name text); INSERT INTO goods VALUES (1, 'old'), (2, 'old')")
    pg("CREATE TABLE sales (id integer REFERENCES goods, name text)")
    other = Db(f"{pg.url}?application_name=other")
    with pytest.raises(flowkb.RunError, match=r"table sales .*lock timeout.* Give them the same connection"):
        writing((pg, "goods"), (other, "sales")).run()
    assert (pg("SELECT DISTINCT name FROM goods"), pg("SELECT * FROM sales")) == ([("old",)], [])


def test_two_names_of_one_sqlite_file_share_a_transaction(lite):
    lite(GOODS)
    Path("link.db").symlink_to("shop.db")
    writing((lite, "goods"), (Db("sqlite:///link.db"), "sales")).run()
    assert lite("SELECT * FROM goods") == lite("SELECT * FROM sales") == NEW


@pytest.mark.parametrize("failing", [0, 1])
def test_a_deferred_constraint_fails_before_any_database_commits(new_database, lite, failing):
    databases = [new_database(), new_database()]
    for number, database in enumerate(databases):
        database(f"CREATE TABLE log (id int, name text {'UNIQUE DEFERRABLE INITIALLY DEFERRED' * (number == failing)})")
    lite("CREATE TABLE log (id int, name text)")
    with pytest.raises(flowkb.RunError, match="duplicate key") as failure:
        writing(*((database, "log", "append") for database in (*databases, lite)), rows="1,tea\n2,tea").run()
    assert "Published" not in str(failure.value)
    assert [database("SELECT * FROM log") for database in (*databases, lite)] == [[], [], []]


def test_a_commit_that_fails_all_the_same_says_what_was_published(pg, lite):
    # The second trigger is deferred anew while the first is tested, and so runs only at the commit.
    pg(
        "CREATE TABLE log (id int, name text); CREATE TABLE later (n int); "
        "CREATE FUNCTION first() RETURNS trigger LANGUAGE plpgsql AS "
        "'BEGIN SET CONSTRAINTS second DEFERRED;INSERT INTO later VALUES (1);RETURN NULL;END'; "
        "CREATE FUNCTION second() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''not today'';END'; "
        "CREATE CONSTRAINT TRIGGER first AFTER INSERT ON log INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION first(); "
        "CREATE CONSTRAINT TRIGGER second AFTER INSERT ON later INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION second()"
    )
    with pytest.raises(flowkb.RunError) as failure:
        writing((pg, "log"), (lite, "goods"), "out.csv", "/dev/null").run()
    failed, waiting, published = str(failure.value).splitlines()
    assert failed.startswith("Publishing the table log in localhost:")
    assert "not today" in failed
    assert waiting == "Not published: out.csv."
    # A device cannot wait for a commit, and so has had its rows.
    assert published == "Published despite the failure: /dev/null, the table goods in shop.db."
    assert (lite("SELECT * FROM goods"), pg("SELECT * FROM log"), Path("out.csv").exists()) == (NEW, [], False)


@pytest.mark.parametrize(
    ("script", "replaces"),
    [
        ("CREATE TABLE goods AS SELECT 1 AS id, 'tea' AS name", False),
        ("CREATE TABLE goods (id int, name text); INSERT INTO goods VALUES (1, 'tea')", False),
        ("CREATE TABLE goods (id int, name text); DELETE FROM goods; INSERT INTO goods VALUES (1, 'tea')", False),
        ("SELECT 1 AS id, 'tea' AS name INTO goods", False),
        ("CREATE OR REPLACE TABLE goods AS SELECT 1 AS id, 'tea' AS name", True),
        ("DROP TABLE IF EXISTS goods; CREATE TABLE goods AS SELECT 1 AS id, 'tea' AS name", True),
        ("CREATE TABLE IF NOT EXISTS goods (id int, name text); TRUNCATE goods; INSERT INTO goods VALUES (1, 'tea')", True),
    ],
)  # fmt: skip
def test_an_imported_create_table_fails_if_the_table_exists(kb, write, lite, monkeypatch, script, replaces):
    monkeypatch.setenv("DATABASE_URL", lite.url)
    write("q.sql", script)
    kb("flow convert q.sql -o q.xlm").ok()
    kb("run q.xlm").ok()
    lite("UPDATE goods SET name = 'old'")
    ran = kb("run q.xlm")
    assert (ran.status, "goods exists already" in ran.err) == ((0, False) if replaces else (1, True))
    assert lite("SELECT * FROM goods") == [(1, "tea" if replaces else "old")]
    assert ("DELETE FROM" in kb("flow convert q.xlm --to sql --dialect postgres").ok()) == replaces


def register_source(registered, connection, table, more=""):
    registered(f"""ex:id a mlv:type ; fk:dataType "integer" . ex:name a mlv:type ; fk:dataType "string" .
        ex:stock a mlv:pe ; fk:table "{table}" ; fk:connection "{connection}" {more} ;
            mlv:output [ mlv:parameter [ rdfs:label "id" ; a ex:id ] , [ rdfs:label "name" ; a ex:name ] ] .""")


@pytest.mark.parametrize(("source", "sink"), [("goods", "goods"), ("goods", "GOODS"), ("shown", "goods")])
def test_a_registered_table_is_not_replaced(kb, db, registered, source, sink):
    db(f"{GOODS}; CREATE VIEW shown AS SELECT * FROM goods")
    register_source(registered, db.url, source)
    respelt = db.url.replace("127.0.0.1", "localhost").replace("///", "///./")
    line = f"run --goal id,name --where 'id < 0' --sink write_table --set sink.connection={respelt} --set sink.table={sink}"
    assert "the data of the source stock" in kb(line).err
    with pytest.raises(flowkb.RunError, match="the data of the source stock"):
        writing((db, sink)).run()
    writing((db, sink, "append"), (db, "beside")).run()
    assert db("SELECT * FROM goods ORDER BY id") == [*NEW, (7, "old")]
    register_source(registered, db.url, source, "; fk:replaceable true")
    kb(line).ok()
    assert db("SELECT * FROM goods") == []


def test_a_registered_table_is_known_with_its_schema(pg, registered):
    pg(f"{GOODS}; CREATE SCHEMA staging")
    register_source(registered, pg.url, "goods")
    writing((pg, "staging.goods")).run()
    with pytest.raises(flowkb.RunError, match="the data of the source stock"):
        writing((pg, "public.goods")).run()


@pytest.mark.parametrize("source", ["goods", "GOODS", "shown"])
def test_a_registered_table_is_known_by_the_search_path_of_its_own_connection(pg, registered, source):
    pg("CREATE SCHEMA north")
    north = with_setting(pg, "search_path=north")
    north(f"{GOODS}; CREATE VIEW shown AS SELECT * FROM goods")
    register_source(registered, north.url, source)
    with pytest.raises(flowkb.RunError, match="the data of the source stock"):
        writing((pg, "north.goods")).run()
    assert pg("SELECT * FROM north.goods") == [(7, "old")]
    for _ in range(2):
        writing((pg, "public.goods")).run()


def test_a_table_that_may_be_registered_is_kept_if_its_source_cannot_be_asked(pg, registered):
    pg(f"CREATE SCHEMA north; SET search_path = north; {GOODS}")
    register_source(registered, f"{pg.url}?user=nobody", "goods")
    with pytest.raises(flowkb.RunError, match=r"north\.goods may be the data of the source stock"):
        writing((pg, "north.goods")).run()
    assert pg("SELECT * FROM north.goods") == [(7, "old")]
    for _ in range(2):
        writing((pg, "north.sales")).run()


def two_reads(database, change):
    """A program that reads `goods` twice, and has the statement run in between."""
    Path("meddling.py").write_text(
        "from tests.connectors.test_table_sinks import Db\n"
        f"def meddle(id):\n    Db({database.url!r})({change!r})\n    return {{}}"
    )
    program = flowkb.Program("flow.py")
    for name in ("first", "second"):
        program.read(name, settings={"table": "goods", "connection": database.url}, columns={"id": "integer"})
    program.call(
        "meddle", input="first", code="meddling:meddle", folder=".", form="holistic", columns={"id": "integer"}
    )
    program.write(input="meddle", settings={"file_path": "first.csv"})
    program.write(input="second", settings={"file_path": "second.csv"})
    return program


def test_all_reads_of_postgresql_see_one_moment(pg):
    pg(GOODS)
    two_reads(pg, "UPDATE goods SET id = 8").run()
    assert Path("first.csv").read_text() == Path("second.csv").read_text() == "id\n7\n"
    assert pg("SELECT id FROM goods") == [(8,)]


@pytest.mark.parametrize(
    ("kind", "change"),
    [("pg", "TRUNCATE goods"), ("pg", f"DROP TABLE goods; {GOODS}"), ("lite", "UPDATE goods SET id = 8")],
)
def test_a_table_that_is_rewritten_between_two_reads_fails_the_run(request, kind, change):
    database = request.getfixturevalue(kind)
    database(GOODS)
    with pytest.raises(flowkb.RunError, match="during the run"):
        two_reads(database, change).run()
    assert not Path("first.csv").exists()
