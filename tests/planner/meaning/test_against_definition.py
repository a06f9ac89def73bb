"""Every question gives the rows of its definition, or is asked back or refused where the definition says so.

FLOWKB_SCHEMAS=200 runs it long, and FLOWKB_FUZZ_SEED starts from other schemas.
"""

import os
from collections import Counter

import duckdb
import psycopg
import pytest

import flowkb
from tests.planner.meaning.schemas import data_type
from tests.planner.meaning.trial import Trial
from tests.support.engines import on_spark

FIRST_SEED = int(os.environ.get("FLOWKB_FUZZ_SEED", "0")) * 10**6
SCHEMAS = int(os.environ.get("FLOWKB_SCHEMAS", "0"))
QUESTIONS = 16


def seeds():
    if SCHEMAS:
        return range(FIRST_SEED, FIRST_SEED + SCHEMAS)
    slow = [pytest.param(seed, marks=pytest.mark.slow) for seed in (*range(27, 31), 106, 287, 1032)]
    # Schema 8 has questions for which a home's own rows rival those of a shared row, 106 a key that is put together
    # from two rows, 287 a meaning that no --source gives, and 1032 two joins between the same tables.
    return [8, 9, 11, 20, 21, *slow]


def check_questions(trial, count, run=None):
    return Counter(trial.check(number, run) for number in range(count))


@pytest.mark.parametrize("seed", seeds())
def test_a_question_gives_the_rows_of_its_definition(seed, project):
    outcomes = check_questions(Trial(seed, project), QUESTIONS)
    assert outcomes["undefined"] < QUESTIONS, "Nothing was compared."


def test_the_flows_are_valid(project):
    trial = Trial(22, project)

    def run(flow):
        report = flowkb.validate(trial.store, flow, strict=True)
        assert report.conforms, report
        return trial.on_duckdb(flow)

    assert check_questions(trial, 8, run)["answered"]


@pytest.mark.slow
def test_the_rows_are_the_same_through_sql(project):
    trial = Trial(32, project)

    def run(flow):
        return duckdb.sql(flowkb.translate(trial.store, flow, "sql", on_note=lambda _: None)).fetchall()

    assert check_questions(trial, 15, run)["answered"]


@pytest.mark.slow
@pytest.mark.parametrize("is_side_by_side", [False, True])
def test_the_rows_are_the_same_on_postgres(project, postgres, is_side_by_side):
    trial = Trial(33, project, postgres)
    load_tables(trial.tables, postgres)

    def run(flow):
        return flowkb.run(trial.store, flow, engine="postgres")

    numbers = [number for number in range(16) if may_be_side_by_side(trial.question(number)) == is_side_by_side]
    assert "answered" in [trial.check(number, run) for number in numbers]


def may_be_side_by_side(question):
    has_parts = len(question.totals) > 1 or question.empty_groups or question.condition_on_totals
    return bool(question.groups and has_parts)


@pytest.mark.slow
@pytest.mark.parametrize("engine", [pytest.param("spark", marks=on_spark)])
def test_the_rows_are_the_same_on_spark(project, engine):
    trial = Trial(10, project)
    assert check_questions(trial, 4, lambda flow: flowkb.run(trial.store, flow, engine=engine, counts=False))[
        "answered"
    ]


def load_tables(tables, url):
    sql_types = {"string": "text", "integer": "bigint"}
    with psycopg.connect(url, autocommit=True) as link:
        for table in tables:
            columns = ", ".join(f"{label} {sql_types[data_type(name)]}" for label, name in table.fields.items())
            link.execute(f"DROP TABLE IF EXISTS {table.name}; CREATE TABLE {table.name} ({columns})")
            with link.cursor().copy(f"COPY {table.name} FROM STDIN") as copy:
                for row in table.rows:
                    copy.write_row(list(row.values()))
