"""Steps as one query, where all their rows come from files that DuckDB scans, or are few and held in memory.

Each step becomes a common table expression, so that DuckDB can reorder joins, and push filters into the files:

    WITH "trips" AS NOT MATERIALIZED (SELECT CAST("km" AS DOUBLE) AS "km" FROM read_parquet(['trips.parquet'], ...)),
         "totals" AS NOT MATERIALIZED (SELECT SUM("km") AS "total" FROM "trips")
    SELECT * FROM "totals"

A product of decimals is written with one factor cast to 38 digits, so that it cannot overflow early. A sum of such is
quicker in 18 digits, which are nearly always enough, so a query is first tried in a *narrow* form, without the casts.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from flowkb.connectors.duckdb_connection import sql_type
from flowkb.engines.duckdb.matched_joins import ColumnTracer
from flowkb.engines.duckdb.query_runner import DuckdbQuery, HeldRows
from flowkb.engines.duckdb.scans.scan import NativeScan
from flowkb.engines.runtime.joins import plain_join
from flowkb.engines.runtime.parsed_sql import POSTGRES_TOKENS, ParsedSql
from flowkb.engines.runtime.part_run import PartRun
from flowkb.engines.runtime.steps import JoinStep, QueryStep
from flowkb.kb.xlm.conventions import quoted
from flowkb.relational.expressions.data_types import MOST_DIGITS, family_of, scale_of

_MOST_STEPS_IN_QUERY = 100
#: A query with one of these words may give other rows each time that it runs.
_UNSTEADY_WORDS = frozenset(("RANDOM", "UUID", "GEN_RANDOM_UUID", "SAMPLE", "TABLESAMPLE", "NOW", "CURRENT_TIMESTAMP"))
#: A query with one of these may give rows before a sum overflows, or hide that it has.
_WORDS_AGAINST_NARROW = frozenset(("UNION", "TRY"))


class FusedQueries:
    """The steps of a part that can be in one query with those before them. Each is added after its inputs."""

    def __init__(self, part: PartRun) -> None:
        self._steps = part.graph.steps
        self._parameters = part.parameters
        self.scans: dict[str, NativeScan] = {}
        self.held: dict[str, HeldRows] = {}
        #: Each step that is worked out inside the query, parsed.
        self.parsed: dict[str, ParsedSql] = {}
        self._sql: dict[str, str] = {}
        self._narrow_sql: dict[str, str] = {}
        #: For each step, all the steps that its query takes in, with itself last.
        self._members: dict[str, list[str]] = {}
        self._tracer = ColumnTracer()

    def add_scan(self, name: str, scan: NativeScan) -> None:
        self.scans[name] = scan
        self._tracer.add_scan(name, [file.path for file in scan.files], scan.stored_columns)
        self._sql[name] = scan.sql
        self._members[name] = [name]

    def add_held(self, name: str, rows: HeldRows) -> None:
        """Have later queries read these rows as the step's, even if it was added before."""
        self.held[name] = rows
        self._tracer.add_scan(name, [], {})
        self._narrow_sql.pop(name, None)
        self._sql[name] = f"SELECT * FROM {quoted(_table_name(name))}"
        self._members[name] = [name]

    def can_add(self, step: QueryStep | JoinStep) -> bool:
        """Whether the step can be in one query with its inputs, all of which have been added."""
        earlier = self.members_of(step.inputs)
        if len(earlier) >= _MOST_STEPS_IN_QUERY or self._has_clashing_parameters([*earlier, step.name]):
            return False
        return not self._casts_guarded_text(step)

    def add_step(self, step: QueryStep | JoinStep) -> None:
        if isinstance(step, QueryStep):
            self._tracer.add_query(step)
            sql = step.sql.rstrip().removesuffix(";")
        else:
            is_matched = self._tracer.add_join(step)
            sql = plain_join(replace(step, kind="inner") if is_matched else step, quoted)
        self.parsed[step.name] = ParsedSql(sql, POSTGRES_TOKENS)
        self._sql[step.name] = _with_declared_types(sql, step)
        narrow = self._narrowed(step)
        if narrow and narrow != sql:
            self._narrow_sql[step.name] = _with_declared_types(narrow, step)
        self._members[step.name] = [*self.members_of(step.inputs), step.name]

    def has(self, name: str) -> bool:
        return name in self._sql

    def members_of(self, names: Iterable[str]) -> list[str]:
        """These steps and all that their queries take in, each after its inputs."""
        members = []
        for name in names:
            members += self._members[name]
        return list(dict.fromkeys(members))

    def source_rows(self, name: str) -> int:
        """How many rows the step's query reads, from files and from memory."""
        rows = 0
        for member in self._members[name]:
            source = self.held.get(member) or self.scans.get(member)
            if source:
                rows += source.rows
        return rows

    def query_over(self, inputs: Sequence[str], sql: str, *, is_narrow: bool = False) -> DuckdbQuery:
        """The SQL, after a WITH that has all the steps which lead to its inputs. An input is listed for each use."""
        members = self.members_of(inputs)
        uses = Counter(inputs)
        parameters: dict[str, Any] = {}
        tables = {}
        for name in members:
            if name in self.held:
                tables[_table_name(name)] = self.held[name]
            else:
                uses.update(self._steps[name].inputs)
                parameters |= self._parameters.get(name, {})
        definitions = []
        for name in members:
            # Rows that two steps take are worked out once. Those that are only a file's, each scans in its own way.
            hint = "MATERIALIZED" if uses[name] > 1 and not self.is_repeatable(name) else "NOT MATERIALIZED"
            step_sql = self._narrow_sql[name] if is_narrow and name in self._narrow_sql else self._sql[name]
            definitions.append(f"{quoted(name)} AS {hint} (\n{step_sql}\n)")
        return DuckdbQuery(f"WITH {', '.join(definitions)}\n{sql}", parameters, tables)

    def queries_to_try(self, name: str, sql: str) -> Iterator[DuckdbQuery]:
        """The SQL over the step's rows: first in its narrow form, if it has one, and then as it is written.

        A query reads only files and held rows, so to try a second calls no PE again, and reads no stream again.
        """
        if self._has_narrow_form(name):
            yield self.query_over([name], sql, is_narrow=True)
        yield self.query_over([name], sql)

    def is_repeatable(self, name: str) -> bool:
        """Whether the step's query is steady, and cheap: it has no join, and no step that must see all rows."""
        for member in self._worked_out(name):
            step = self._steps[member]
            if isinstance(step, JoinStep) or (isinstance(step, QueryStep) and step.holistic):
                return False
        return self.is_steady(name)

    def is_steady(self, name: str) -> bool:
        """Whether the step's query gives the same rows each time that it runs."""
        for member in self._worked_out(name):
            sql = self.parsed[member]
            if sql.keywords & _UNSTEADY_WORDS or (sql.keywords & {"LIMIT", "OFFSET"} and not sql.sorts()):
                return False
        return True

    def _has_narrow_form(self, name: str) -> bool:
        """Whether the step's query has a narrow form, which gives the same rows or fails before the first."""
        members = self._worked_out(name)
        if any(self.parsed[member].keywords & _WORDS_AGAINST_NARROW for member in members):
            return False
        return any(member in self._narrow_sql for member in members)

    def _narrowed(self, step: QueryStep | JoinStep) -> str | None:
        """The step's SQL without the casts that only widen a column in a sum. None unless it just groups one input."""
        sql = self.parsed[step.name]
        if sql.only_table() not in step.inputs or len(step.inputs) != 1 or "OVER" in sql.keywords:
            return None
        wide_types = {}
        for column, data_type in self._steps[step.inputs[0]].columns.items():
            if family_of(data_type) == "decimal":
                wide_types[column] = f"decimal({MOST_DIGITS},{scale_of(data_type)})"
        return sql.without_casts_in_sums(wide_types)

    def _worked_out(self, name: str) -> list[str]:
        return [member for member in self._members[name] if member in self.parsed and member not in self.held]

    def _has_clashing_parameters(self, names: list[str]) -> bool:
        """Whether two of the steps bind different values under one name."""
        values: dict[str, str] = {}
        for name in names:
            for parameter, value in self._parameters.get(name, {}).items():
                if values.setdefault(parameter, repr(value)) != repr(value):
                    return True
        return False

    def _casts_guarded_text(self, step: QueryStep | JoinStep) -> bool:
        """Whether it filters by a cast of text, after steps that may drop the rows on which that would fail.

        In one query with those, DuckDB could apply this filter first.
        """
        if isinstance(step, JoinStep):
            return False
        cast = ParsedSql(step.sql, POSTGRES_TOKENS).columns_cast_in_filters()
        for name in step.inputs:
            casts_text = any(self._steps[name].columns.get(column) == "string" for column in cast)
            if casts_text and not all(self.parsed[member].keeps_row_count() for member in self._worked_out(name)):
                return True
        return False


def _with_declared_types(sql: str, step: QueryStep | JoinStep) -> str:
    """A sum is wider than an integer, and a constant narrower. Later steps must see the types that are declared."""
    casts = []
    for place, (column, data_type) in enumerate(step.columns.items(), 1):
        casts.append(f"CAST(#{place} AS {sql_type(data_type)}) AS {quoted(column)}")
    return f"SELECT {', '.join(casts)} FROM (\n{sql}\n)"


def _table_name(step_name: str) -> str:
    """The table with a step's held rows. No step has such a name."""
    return f"{step_name} (held)"
