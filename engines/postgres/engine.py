"""A program inside PostgreSQL.

Each end is one query, in which the steps before it are common table expressions. Rows from elsewhere are put in
temporary tables first. All of it is one transaction, which is never committed.
"""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager

import pyarrow as pa

from flowkb.connectors.databases.connection import check_connection, is_postgres, postgres_transaction
from flowkb.connectors.databases.postgres import PostgresDatabase, check_names
from flowkb.connectors.type_coercion import fitted
from flowkb.engines.postgres.node_counts import count_nodes
from flowkb.engines.postgres.step_queries import StepQueries
from flowkb.engines.protocol import ExecutionEngine
from flowkb.engines.registry import QueryDeclinedError
from flowkb.engines.runtime.keys import repeated_key_query
from flowkb.engines.runtime.part_run import PartRun
from flowkb.engines.runtime.step_graph import StepGraph
from flowkb.engines.runtime.steps import CallStep, CheckStep, ProgramStep, ShowStep
from flowkb.kb.errors import InputError, RunError
from flowkb.kb.xlm.conventions import quoted

#: With the year first, 01/02/2024 is refused and not guessed at. Compiling each query costs more than it saves.
_SETTINGS = {"DateStyle": "ISO, YMD", "jit": "off"}
#: A run that counts reads all rows anyway. A nested loop would save little, and on a wrong estimate takes hours.
_COUNTING_SETTINGS = {"enable_nestloop": "off"}
#: The classes of SQLSTATE for a feature, a value, SQL, or a size that the server does not take.
_DECLINING_STATES = ("0A", "22", "42", "53", "54")


class PostgresEngine(ExecutionEngine):
    def check(self, steps: Sequence[ProgramStep], graph: StepGraph, connection: str) -> None:
        if not is_postgres(connection):
            raise InputError(
                "These steps are for PostgreSQL, but their connection is to another kind of database. Give --engine "
                "duckdb."
            )
        check_connection(connection, "The flow")
        for step in steps:
            if isinstance(step, CallStep):
                raise InputError(f"{step.title} is Python code, which PostgreSQL cannot run.")
            for input in step.inputs:
                check_names(graph.steps[input].columns, step.title)
            check_names(step.columns, step.title)

    def run(self, part: PartRun) -> None:
        is_counted = part.options.counts and part.options.preview is None
        with postgres_transaction(part.connection, part.snapshot) as database:
            database.set_local(_SETTINGS | _COUNTING_SETTINGS if is_counted else _SETTINGS)
            queries = StepQueries(part, database)
            database.refuse_rewritten()
            for end in part.graph.ends:
                with closing(_batches_for(end, part, queries, database)) as batches:
                    part.deliver(end, batches)
            if is_counted:
                with _declining():
                    count_nodes(part, queries, database)


def _batches_for(
    end: ProgramStep, part: PartRun, queries: StepQueries, database: PostgresDatabase
) -> Generator[pa.RecordBatch, None, None]:
    (name,) = end.inputs
    schema = part.graph.schema(name)
    sql = f"SELECT * FROM {quoted(name)}"
    if isinstance(end, CheckStep):
        if queries.is_unique_by_index(name, end.key):
            return
        sql = repeated_key_query(end, quoted)
        schema = pa.schema([schema.field(column) for column in end.key])
    elif isinstance(end, ShowStep) and part.options.preview is not None:
        # To break off a COPY would end the transaction.
        sql += f" LIMIT {part.options.preview}"
    with _declining(), closing(database.fetch(queries.with_steps([name], sql), schema)) as columns:
        yield from fitted(columns, schema, part.graph.steps[name].title)


@contextmanager
def _declining() -> Iterator[None]:
    """Mark a failure that lies in the query or in a value of its result, and not in the connection."""
    try:
        yield
    except RunError as error:
        state = getattr(error.__cause__, "sqlstate", None) or ""
        if error.__cause__ is None or state.startswith(_DECLINING_STATES):
            raise QueryDeclinedError(error.message) from error
        raise
