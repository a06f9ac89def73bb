import re
from xml.etree import ElementTree

import pytest

import flowkb
from tests.support.flows import EXAMPLES
from tests.support.turtle import EX, types


def table(name, /, key="", **fields):
    parameters = " , ".join(f'[ rdfs:label "{label}" ; a ex:{type} ]' for label, type in fields.items())
    keys = f'fk:key ( "{key}" ) ;' if key else ""
    return f'ex:{name} a mlv:pe ; fk:file "{name}.csv" ; mlv:output [ {keys} mlv:parameter {parameters} ] .\n'


def in_short(joins):
    return [(join.near.removeprefix(EX), join.far.removeprefix(EX), join.on, join.is_assumed) for join in joins]


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_the_joins_of_tpch_are_its_ten_foreign_keys(registered):
    store = registered((EXAMPLES / "tpch" / "tpch.ttl").read_text())
    assert len(flowkb.list_tables(store)) == 8
    joined = {" ".join(near for near, _ in join.on) for join in flowkb.table_joins(store)}
    assert joined == {
        *["l_orderkey", "l_partkey", "l_suppkey", "l_partkey l_suppkey", "ps_partkey", "ps_suppkey"],
        *["o_custkey", "c_nationkey", "s_nationkey", "n_regionkey"],
    }
    assert [join.on[0][0] for join in flowkb.table_joins(store, "nation")] == [
        "n_regionkey",
        "c_nationkey",
        "s_nationkey",
    ]


def test_a_table_may_join_itself_or_with_no_key_or_not_at_all(registered):
    text = types("staff_id<type:identifier", "boss<staff_id", "tag<type:identifier", "note")
    text += table("staff", "id", id="staff_id", boss="boss") + table("lone", note="note")
    text += table("posts", tag="tag") + table("topics", name="tag")
    store = registered(text + r'ex:lone rdfs:label "<b>\"&amp;\\N" .')
    assert in_short(flowkb.table_joins(store)) == [
        ("posts", "topics", (("tag", "name"),), True),
        ("staff", "staff", (("boss", "id"),), False),
        ("topics", "posts", (("name", "tag"),), True),
    ]
    assert len(flowkb.table_joins(store, "posts")) == 2
    assert texts(flowkb.draw_joins(store, "lone")) == [r'<b>"&amp;\N']
    with pytest.raises(flowkb.InputError, match="geoip is not one of the tables"):
        flowkb.table_joins(store, "geoip")


def test_a_picture_of_many_tables_says_what_it_leaves_out(registered):
    facts = "".join(table(f"fact{number}", day="day") for number in range(40))
    store = registered(types("day<type:identifier") + table("days", "id", id="day") + facts)
    assert len(flowkb.table_joins(store, "days")) == 40
    for centre, drawn in (("days", 10), (None, 24)):
        shown = texts(flowkb.draw_joins(store, centre))
        assert len([text for text in shown if re.fullmatch(r"fact\d+", text)]) == drawn
        assert {"days", f"Tables left out: {40 - drawn}"} <= set(shown)
