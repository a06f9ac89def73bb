"""The engines as test parameters, and the rows of a run in a form that compares."""

import shutil
from pathlib import Path

import pytest

import flowkb
from tests.support.flows import saved

needs_java = pytest.mark.skipif(
    not shutil.which("java"), reason="Java is missing, so nothing was tested on Spark. Install Java 17 or later."
)
#: One worker of `make slow` takes all the tests that have these marks, so Spark starts once.
on_spark = [pytest.mark.slow, pytest.mark.xdist_group("spark"), needs_java]


def uses_spark(test):
    for mark in on_spark:
        test = mark(test)
    return test


def engines(*names):
    """A test for each engine."""
    cases = [pytest.param(name, marks=[] if name == "duckdb" else on_spark) for name in names]
    return pytest.mark.parametrize("engine", cases)


#: A stream runs the steps of a batch, and has tests of its own.
every_engine = engines("duckdb", "spark", "spark-streaming")
batch_engines = engines("duckdb", "spark")


def in_order(rows):
    return sorted(map(tuple, rows), key=repr)


def ran(flow, engine="duckdb", **wishes):
    """A flow that is in no file yet is saved first."""
    return flowkb.run(
        flowkb.open_store(), saved(flow) if isinstance(flow, flowkb.Flow) else flow, engine=engine, **wishes
    )


def rows(flow, engine="duckdb", **wishes):
    return in_order(ran(flow, engine, **wishes))


def planned(goal, file="flow.xlm", **wishes):
    (plan,) = flowkb.plan(flowkb.open_store(), goal, top=1, **wishes).plans
    flowkb.write_flow(flowkb.assemble(plan), file)
    return file


def parquet_rows(file):
    import pyarrow.parquet

    return in_order(row.values() for row in pyarrow.parquet.read_table(Path(file)).to_pylist())
