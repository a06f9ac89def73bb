"""With no folder of tables, a script reads the sources that are registered."""

import sqlite3

import pytest

import flowkb
from tests.support.tables import plain
from tests.translators.test_sql import imported, rows

TWO_SHOPS = """
@prefix north: <https://example.org/north#> . @prefix south: <https://example.org/south#> .
north:n a mlv:type ; fk:dataType "integer" .
north:sales a mlv:pe ; fk:file "north.csv" ; mlv:output [ mlv:parameter [ rdfs:label "n" ; a north:n ] ] .
south:sales a mlv:pe ; fk:file "south.csv" ; mlv:output [ mlv:parameter [ rdfs:label "n" ; a north:n ] ] .
north:ticks a mlv:pe ; mlv:nativeCode "clock:ticks" ; mlv:output [ mlv:parameter [ rdfs:label "n" ; a north:n ] ] .
"""


def test_drafted_files_and_databases_are_read_as_they_are_described(kb, write):
    write("data/orders.csv", "order_id;area;price\n1;02134;1,50\n2;10115;NA\n3;02134;2,25\n")
    with sqlite3.connect("data/places.db") as database:
        database.executescript("""CREATE TABLE "Post Areas" (area TEXT, town TEXT);
            INSERT INTO "Post Areas" VALUES ('02134', 'Allston'), ('10115', 'Berlin')""")
    kb("draft data/orders.csv -o data/orders.ttl").ok()
    kb("draft data/places.db -o data/places.ttl").ok()
    kb("register data/orders.ttl data/places.ttl").ok()
    write("sql/q.sql", 'SELECT town, sum(price) AS total FROM main.Orders JOIN "Post Areas" USING (area) GROUP BY town')
    wanted = plain([("Allston", 3.75), ("Berlin", None)])
    assert plain(flowkb.run(flowkb.open_store(), "sql/q.sql")) == wanted
    kb("flow convert sql/q.sql -o q.xlm").ok()
    assert rows("q.xlm") == wanted


@pytest.fixture
def shops(registered, write):
    write("north.csv", "n\n1\n")
    write("south.csv", "n\n2\n")
    return registered(TWO_SHOPS)


@pytest.mark.parametrize("table", ['"south:sales"', "south.sales", "south"])
def test_a_source_goes_by_its_prefix_or_its_file(shops, table):
    assert rows(imported(f"SELECT n FROM {table}")) == plain([(2,)])


def test_the_scripts_own_tables_and_a_folder_come_first(shops, write):
    assert rows(imported("CREATE TEMP TABLE south AS SELECT n + 5 AS n FROM south; FROM south")) == plain([(7,)])
    write("other/south.csv", "n\n9\n")
    assert rows(imported("FROM south", "other")) == plain([(9,)])
    with pytest.raises(flowkb.InputError, match="It is not in other"):
        imported("FROM north", "other")


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("FROM sales", 'sales fits several registered tables. Write "north:sales" or "south:sales".'),
        ("FROM returns", "The store has north:sales and south:sales."),
        ("FROM ticks", "ticks is registered, but it is neither a file nor a table."),
        ("INSERT INTO south SELECT n FROM south", "south is a registered table, which a script only reads."),
        ("INSERT INTO south SELECT 1 AS n; FROM south", "south is a registered table, which a script only reads."),
    ],
)
def test_a_name_that_cannot_be_read_is_explained(shops, sql, message):
    with pytest.raises(flowkb.InputError) as refused:
        imported(sql)
    assert message in refused.value.message
    assert refused.value.line == 1
