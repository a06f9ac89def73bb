"""The questions of examples/tpch, against SQL that was written for each."""

import csv
import io
import random
from decimal import Decimal

import pytest

import flowkb
from benchmarks.tpch import QUESTIONS, command_of, prepare, sql_rows
from tests.support.engines import on_spark

MEASURES = {
    "order_total": "orders.o_totalprice",
    "quantity": "lineitem.l_quantity",
    "stock": "partsupp.ps_availqty",
    "customer_balance": "customer.c_acctbal",
}
GROUPS = [
    "region_name",
    "segment",
    "brand",
    "priority",
    "ship_mode",
    "supplier_name",
    "nation_name@customer_key",
    "region_name@supplier_key",
    "supply_cost",
]


@pytest.fixture(scope="module")
def tpch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tpch")
    return folder, prepare(folder, 0.01)


def comparable(rows):
    def value(text):
        return float(f"{float(text):.12g}") if text.lstrip("-").replace(".", "", 1).isdecimal() else text

    return sorted(([value("" if each is None else str(each)) for each in row] for row in rows), key=repr)


@pytest.mark.parametrize(
    ("title", "engine"),
    [
        *((title, "duckdb") for title in QUESTIONS),
        *(pytest.param(title, "spark", marks=on_spark) for title in QUESTIONS),
    ],
)
@pytest.mark.usefixtures("always_validated")
def test_each_question_gives_the_rows_of_its_sql(kb, tpch, title, engine):
    folder, _ = tpch
    expected = comparable(
        zip(*(each.to_pylist() for each in sql_rows(folder, QUESTIONS[title]["sql"]).columns), strict=True)
    )
    # Counting and fusing take different ways through an engine.
    for more in ([], ["--quiet"]) if engine == "duckdb" else [["--quiet"] * (list(QUESTIONS).index(title) % 3 > 0)]:
        ran = kb(
            "",
            *command_of(title),
            "--format",
            "csv",
            "--engine",
            engine,
            "--store",
            folder / ".kb",
            *more,
        )
        assert comparable(list(csv.reader(io.StringIO(ran.ok())))[1:]) == expected != []
        assert "warning" not in ran.err


def test_the_top_five_come_in_their_order(kb, tpch):
    folder, _ = tpch
    title = "The five nations that buy most"
    printed = kb("", *command_of(title), "--format", "csv", "--store", folder / ".kb").ok()
    _, *rows = csv.reader(io.StringIO(printed))
    assert [nation for nation, _ in rows] == sql_rows(folder, QUESTIONS[title]["sql"])["n_name"].to_pylist()


def test_the_groups_of_every_plan_that_is_offered_add_up_to_the_whole(tpch):
    """Every reference in TPC-H is met, so a total can be wrong only by counting a row twice."""
    folder, store = tpch
    wholes = {
        name: sql_rows(folder, f"SELECT sum({column}) FROM {column.partition('.')[0]}")[0][0].as_py()
        for name, column in MEASURES.items()
    }
    chance, offered = random.Random(0), 0
    for _ in range(60):
        groups, measures = (
            chance.sample(GROUPS, chance.choice([1, 1, 2])),
            chance.sample(list(MEASURES), chance.choice([1, 1, 2])),
        )
        goal = [*groups, *(f"sum({each})" for each in measures)]
        answer = flowkb.plan(store, goal, top=2)
        assert answer.plans or answer.reasons[0].kind == "grain"
        for offer in answer.plans:
            (plan,) = flowkb.plan(store, goal, pick=offer.id).plans
            table = flowkb.run(store, flowkb.assemble(plan, auto_bind=True), counts=False).table
            assert [sum(filter(None, table[f"sum_{each}"].to_pylist()), Decimal(0)) for each in measures] == [
                wholes[each] for each in measures
            ], groups
            offered += 1
    assert offered > 15


@pytest.mark.parametrize(("group", "column"), [("nation_name", "n_name"), ("nation_key", "n_nationkey")])
def test_a_role_gives_totals_side_by_side_one_meaning(tpch, group, column):
    folder, store = tpch
    assert flowkb.plan(store, f"{group},sum(line_price)").is_ambiguous
    (plan,) = flowkb.plan(store, f"{group}@customer,sum(order_total),sum(line_price)", top=1).plans
    sql = f"SELECT {column}, sum(l_extendedprice) FROM lineitem, orders, customer, nation WHERE l_orderkey = o_orderkey AND o_custkey = c_custkey AND c_nationkey = n_nationkey GROUP BY 1"
    assert {name: lines for name, _, lines in flowkb.run(store, flowkb.assemble(plan))} == dict(
        each.values() for each in sql_rows(folder, sql).to_pylist()
    )


def test_a_list_of_rows_follows_the_keys(tpch):
    _, store = tpch
    (plan,) = flowkb.plan(store, "segment,supplier_name,priority,quantity", top=1).plans
    assert (flowkb.run(store, flowkb.assemble(plan)).table.num_rows, plan.warnings) == (60_175, ())
