"""The draft of a dbt project: against the same series written by hand, and against MetricFlow's rows."""

import json
import runpy
import shutil
from contextlib import suppress
from datetime import date
from pathlib import Path

import duckdb
import psycopg
import pytest

import flowkb
from benchmarks.wsc08 import CORPUS
from tests.planner.test_series import ANSWERS, answer
from tests.support.corpus import needs_corpus
from tests.support.flows import EXAMPLES
from tests.support.reshaping import reshaped_json

MANIFEST = "semantic_manifest.json"
DUCKDB = "duckdb:///cafe.duckdb"
#: A key repeats in the data of these, so that MetricFlow counts rows twice.
REPEATED_KEYS = {
    "query_granularity_for_joined_dundered_dimension_month",
    "multihop_join",
    "multihop_join_two_dims_same_source",
}


@pytest.fixture
def cafe(project):
    shutil.copytree(EXAMPLES / "cafe", project, dirs_exist_ok=True)
    runpy.run_path("load.py")


def drafted(manifest=MANIFEST, connection=DUCKDB):
    store = flowkb.open_store()
    Path("dbt.ttl").write_text(flowkb.draft(store, manifest, connection=connection))
    flowkb.register(store, "dbt.ttl")
    return store


def assert_gives_the_answers(store, **wishes):
    names = {"manager": "shop__manager", "channel": "visit__channel", "site_visits": "sales_after_a_visit_base"}
    for goal, where, expected in ANSWERS:
        if not any(word in f"{goal} {where}" for word in ("amount", "weekly", "counted_on")):
            for ours, dbts in names.items():
                goal, where = goal.replace(ours, dbts), where and where.replace(ours, dbts)
            assert answer(store, goal, where, **wishes) == sorted(expected, key=repr), goal


def test_a_manifest_gives_the_series_that_one_would_write(cafe):
    assert_gives_the_answers(drafted())
    assert "# The metric typical_sale is left out, since an approximate percentile" in Path("dbt.ttl").read_text()


def test_names_that_nearly_collide_keep_their_own_meanings(cafe):
    manifest = json.loads(Path(MANIFEST).read_text())
    sales, _, _, visits = manifest["semantic_models"]
    # The dimension `size` takes the column `amount` of `sales` before this entity is met.
    visits["entities"].append({"name": "sales_amount", "type": "foreign", "expr": "channel"})
    sales["measures"].append({"name": "tens", "agg": "sum_boolean", "expr": "case when amount >= 10 then 1 else 0 end"})
    manifest["metrics"].append({"name": "sale_size", "type": "simple", "type_params": {"measure": {"name": "tens"}}})
    Path(MANIFEST).write_text(json.dumps(manifest))
    store = drafted()
    assert answer(store, "sale__size,sale_size,revenue") == [("large", 3, 70), ("small", 0, 13)]
    assert answer(store, "sales_amount,sales_after_a_visit_base") == [("mail", 2), ("web", 3)]


def test_an_entity_may_be_an_expression(cafe):
    manifest = json.loads(Path(MANIFEST).read_text())
    sales, shops, _, _ = manifest["semantic_models"]
    del sales["primary_entity"]
    sales["entities"].append({"name": "sale", "type": "primary", "expr": "shop || '-' || sold_at"})
    shops["entities"][0]["expr"] = "cast(shop as varchar)"
    Path(MANIFEST).write_text(json.dumps(manifest))
    store = drafted()
    assert answer(store, "sale__size,shop__manager,revenue", "shop = '1'") == [
        ("large", "Ida", 10),
        ("large", "Jo", 40),
        ("small", "Ida", 5),
    ]
    assert "# Joins to sales by sale are left out" in Path("dbt.ttl").read_text()


@pytest.mark.parametrize("stored", ["DOUBLE", "DECIMAL(10,2)"])
def test_an_entity_that_is_stored_as_two_kinds_of_number_still_matches(cafe, stored):
    with duckdb.connect("cafe.duckdb") as database:
        database.execute(f"ALTER TABLE sales ALTER shop TYPE {stored}")
    assert answer(drafted(), "shop__manager,revenue") == [("Ida", 15), ("Jo", 40), ("Kim", 27), (None, 1)]


def test_the_series_run_inside_postgresql(cafe, postgres):
    with psycopg.connect(postgres) as server, duckdb.connect("cafe.duckdb") as database:
        server.execute("CREATE SCHEMA cafe")
        for name, definition in database.sql("SELECT table_name, sql FROM duckdb_tables()").fetchall():
            server.execute(definition.replace("TABLE ", "TABLE cafe."))
            with server.cursor().copy(f"COPY cafe.{name} FROM STDIN (FORMAT csv, HEADER)") as copy:
                copy.write(Path(f"{name}.csv").read_text())
    with pytest.raises(flowkb.InputError, match=r"the database has no table main\.sales"):
        drafted(connection=postgres)
    Path(MANIFEST).write_text(Path(MANIFEST).read_text().replace('"main"', '"cafe"'))
    Path("dbt.ttl").write_text(
        flowkb.draft(flowkb.open_store(), MANIFEST, connection=postgres).replace("${PGPASSWORD}", "hunter2x")
    )
    flowkb.register(flowkb.open_store(), "dbt.ttl")
    assert_gives_the_answers(flowkb.open_store(), engine="postgres")


def test_a_fault_of_the_manifest_has_its_place(cafe, kb):
    assert "Give --connection URL" in kb(f"draft {MANIFEST}").refused()
    Path(MANIFEST).write_text(Path(MANIFEST).read_text().replace('"alias": "shops"', '"alias": []'))
    message = kb(f"draft {MANIFEST} --connection {DUCKDB}").refused()
    assert f"{MANIFEST}:" in message and "semantic_models[1].node_relation.alias must be a text" in message


@pytest.mark.parametrize("template", ["{{" * 100_000, "{{ " + "-" * 100_000 + "1 }}"], ids=["unclosed", "deep"])
def test_a_filter_that_is_no_template_leaves_out_only_its_metric(cafe, template):
    Path(MANIFEST).write_text(Path(MANIFEST).read_text().replace("{{ Dimension('sale__size') }}", template))
    draft = flowkb.draft(flowkb.open_store(), MANIFEST, connection=DUCKDB)
    assert "# The metric large_sales is left out" in draft and "metric:revenue a fk:Series" in draft


def test_a_damaged_manifest_gives_an_error_or_a_draft_that_registers(cafe):
    words = (
        "shop",
        "revenue",
        "month",
        "amount",
        "sum(amount)",
        "{{ Entity('shop') }} = 1",
        "time",
        "primary",
        "metric_time",
    )
    for text in reshaped_json([Path(MANIFEST).read_text()], 1, words):
        Path(MANIFEST).write_text(text)
        draft = None
        with suppress(flowkb.InputError):
            draft = flowkb.draft(flowkb.open_store(), MANIFEST, connection=DUCKDB)
        if draft:
            Path("dbt.ttl").write_text(draft)
            assert flowkb.validate(flowkb.open_store(), "dbt.ttl").conforms, text


def comparable(row):
    values = []
    for value in row:
        if isinstance(value, date):
            value = str(value).removesuffix("+00:00").removesuffix(" 00:00:00")
        elif value is not None and not isinstance(value, str | bool):
            value = float(f"{float(value):.9g}")
        values.append(value)
    return values


@needs_corpus
@pytest.mark.slow
@pytest.mark.parametrize("project_name", ["simple", "extended_date", "multi_hop_join", "scd"])
def test_metricflows_cases_give_its_rows(project_name):
    manifest = f"{project_name}.{MANIFEST}"
    shutil.copyfile(CORPUS / "dbt" / "tables.sqlite", "tables.sqlite")
    store = drafted(CORPUS / "dbt" / manifest, "sqlite:///tables.sqlite")
    cases = [case for case in json.loads((CORPUS / "dbt" / "cases.json").read_text()) if case["manifest"] == manifest]
    assert cases
    for case in cases:
        order = [f"{name[1:]} desc" if name[0] == "-" else name for name in case["order"] or ()]
        question = {"where": case["where"], "order_by": order, "limit": case["limit"]}
        if case["name"] in REPEATED_KEYS:
            with pytest.raises(flowkb.RunError, match="relies on the key"):
                flowkb.ask(store, case["goal"], **question)
            continue
        rows = list(map(comparable, flowkb.ask(store, case["goal"], **question)))
        assert sorted(rows, key=repr) == sorted(map(comparable, case["rows"]), key=repr), case["name"]
