"""A flow as a script: a statement for each of its ends, with a common table expression (CTE) for each node."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from flowkb.kb.errors import InputError, listing
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.model import Flow
from flowkb.kb.xlm.roles import REPORTS
from flowkb.relational.operators.projections import Fit
from flowkb.relational.operators.routes import Route
from flowkb.relational.operators.sorts import order_item
from flowkb.relational.operators.stores import Scan, Sink
from flowkb.relational.relation import Relation, in_order
from flowkb.relational.sql.dialects import Dialect
from flowkb.relational.sql.expression_printer import ExpressionPrinter
from flowkb.relational.sql.fragments import Fragment
from flowkb.relational.sql.named_queries import NamedQueries
from flowkb.relational.sql.query_writer import Query
from flowkb.translators.context import Context
from flowkb.translators.flow_relations import refusing, relations_of
from flowkb.translators.layouts import refuse_column_settings
from flowkb.translators.originals import kept_format, original
from flowkb.translators.sql import export_files
from flowkb.translators.sql.export_dialects import CORE, export_dialect, transpiled
from flowkb.translators.sql.export_tables import reserved_names, tables_of
from flowkb.translators.sql.names import as_typed, exact, table_name
from flowkb.translators.sql.syntax import dialect_called

_REMARK_WIDTH = 110
#: A list of columns that is longer than this has a line for each.
_LIST_WIDTH = 90


def write(flow: Flow, context: Context) -> str:
    """The script. For a dialect that the dictionary lacks, sqlglot makes it from core SQL in PostgreSQL's syntax."""
    name = dialect_called(context.dialect)
    kept = kept_format(flow) or ""
    text = original(flow, context, kept if kept.endswith(".sql") and not context.dialect else f"{name}.sql")
    if text:
        return text
    dialect = export_dialect(name, context.dictionary)
    try:
        script = _SqlScriptWriter(flow, dialect, tables_of(flow, name), context)
        statements = list(script.statements())
    except InputError as error:
        if CORE not in error.message:
            raise
        advice = f"Only SQL that means the same in every database is written for {name}, unless you register its names."
        raise InputError(f"{error.message.replace(CORE, name)} {advice}", flow.file, error.line) from None
    if dialect.engine != name:
        context.note(f"sqlglot made this from PostgreSQL's SQL. Check it, since flowkb cannot vouch for {name}.")
        statements = [transpiled(statement, name) for statement in statements]
    lines = []
    for remark in (f"{flow.metadata.name or 'A flow'}, written by flowkb for {name}.", *script.remarks):
        lines += [f"-- {line}\n" for line in textwrap.wrap(remark, _REMARK_WIDTH)]
    return "".join([*lines, *(f"\n{statement};\n" for statement in statements)])


class _SqlScriptWriter:
    """`tables` has the table of each node that reads or writes one."""

    def __init__(self, flow: Flow, dialect: Dialect, tables: Mapping[str, str], context: Context) -> None:
        #: What the reader of the script should know, a sentence each.
        self.remarks: list[str] = []
        self._dialect = dialect
        self._tables = tables
        self._context = context
        self._relations = relations_of(flow, context, "SQL")
        self._named = NamedQueries(context.dictionary, reserved_names(flow, tables))
        self._types = ExpressionPrinter(dialect, context.dictionary, str)
        self._queries: dict[Relation, list[Query]] = {}
        #: The folded names of the tables that the statements so far have changed.
        self._written: set[str] = set()
        needless = _needless_fits(self._relations)
        for relation in self._relations:
            with refusing(flow, relation.origin.name, "SQL"):
                self._name(relation, relation in needless)

    def statements(self) -> Iterator[str]:
        for relation in self._relations:
            for key in relation.unique_keys:
                rows = self._named.names[relation]
                self.remarks.append(
                    f"No two rows of {rows} may have the same {listing(key)}. A run checks that; this script does not."
                )
            if isinstance(relation, Sink):
                yield from self._sink_statements(relation)

    def _name(self, relation: Relation, is_needless: bool) -> None:
        if relation.operation in REPORTS:
            raise InputError(f"that language has no {relation.operation}.")
        if is_needless:
            self._named.names[relation] = self._named.names[relation.inputs[0]]
        elif isinstance(relation, Scan | Sink):
            self._named.name_rows(relation)
        else:
            self._queries[relation] = self._named.write(relation, self._dialect)

    def _sink_statements(self, sink: Sink) -> Iterator[str]:
        table = self._tables.get(sink.origin.name)
        if sink.operation == "FlowOutput":
            yield self._query(sink.inputs[0])
        elif table is None:
            yield export_files.copy(self._query(sink.inputs[0]), sink.settings, sink.origin.name, self._context)
        else:
            yield from self._table_statements(sink, table)

    def _table_statements(self, sink: Sink, table: str) -> Iterator[str]:
        mode = sink.settings.get("mode", "replace").lower()
        # Unless its rows are added to, the table is emptied before the query could read it.
        if mode != "append":
            self._written.add(table.casefold())
        query = self._query(sink.inputs[0])
        self._written.add(table.casefold())
        if conventions.FILE_PATH in sink.settings:
            self.remarks.append(f"The table {table} stands for the file {sink.settings[conventions.FILE_PATH]}.")
        name, quoted = self._table_name(table), self._dialect.name
        declared = [f"    {quoted(column)} {self._types.type_name(kind)}" for column, kind in sink.columns.items()]
        create = "CREATE TABLE" if mode == "create" else "CREATE TABLE IF NOT EXISTS"
        yield f"{create} {name} (\n" + ",\n".join(declared) + "\n)"
        if mode == "replace":
            yield f"DELETE FROM {name}"
        yield f"INSERT INTO {name} ({', '.join(map(quoted, sink.columns))})\n{query}"

    def _query(self, rows: Relation) -> str:
        """The whole query for these rows, with its CTEs and its order."""
        if isinstance(rows, Fit | Route):
            # This is the main query itself, so that the order can be by a column that it leaves out.
            (source,) = rows.inputs
            main = self._queries[rows][0].sql
            qualifier = f"{self._dialect.name(self._named.names[source])}."
        else:
            source = rows
            main = self._select(rows, self._dialect.name(self._named.names[rows]))
            qualifier = ""
        ctes = [f"{self._dialect.name(name)} AS (\n{_indented(sql)}\n)" for name, sql in self._ctes(source)]
        order = []
        for key in source.order:
            column = Fragment(qualifier + self._dialect.name(key.column), source.columns[key.column])
            order.append(order_item(column, key.descending, key.nulls_first, self._dialect))
        lines = [f"WITH {', '.join(ctes)}", main] if ctes else [main]
        if order:
            lines.append(f"ORDER BY {', '.join(order)}")
        return "\n".join(lines)

    def _ctes(self, rows: Relation) -> Iterator[tuple[str, str]]:
        """The name and the SQL of each CTE that leads to these rows."""
        needed = set(in_order([rows]))
        for relation in self._relations:
            if relation not in needed:
                continue
            if isinstance(relation, Scan) and (sql := self._scan(relation)):
                yield self._named.names[relation], sql
            for query in self._queries.get(relation, ()):
                yield query.name, query.sql

    def _scan(self, scan: Scan) -> str | None:
        """The SQL that reads a file or a table. A table that has its node's name needs none."""
        table = self._tables.get(scan.origin.name)
        if table is None:
            return self._select(scan, export_files.scan(scan, self._types, self._context), scan.row_number)
        if conventions.TABLE in scan.settings:
            refuse_column_settings(scan)
        if table.casefold() in self._written:
            cause = f"it reads {table} as it was before the flow writes it"
            raise InputError(f"node {scan.origin.name!r} cannot be written in SQL: {cause}.")
        path = scan.settings.get(conventions.FILE_PATH)
        remark = f"The table {table} stands for the file {path}."
        if path and remark not in self.remarks:
            self.remarks.append(remark)
        if table == self._named.names[scan] and not scan.row_number:
            return None
        return self._select(scan, self._table_name(table), scan.row_number)

    def _select(self, rows: Relation, source: str, row_number: str | None = None) -> str:
        items = []
        for name in rows.columns:
            item = self._dialect.name(name)
            if name == row_number:
                item = f"ROW_NUMBER() OVER ({self._dialect.any_order}) AS {item}"
            items.append(item)
        separator = ", " if sum(map(len, items)) < _LIST_WIDTH else ",\n       "
        return f"SELECT {separator.join(items)}\nFROM {source}"

    def _table_name(self, table: str) -> str:
        return table_name(table, as_typed if self._dialect.name is exact else self._dialect.name)


def _needless_fits(relations: Sequence[Relation]) -> set[Relation]:
    """The Fits that only leave out columns, for one operator with one input. Its own SELECT does that as well."""
    uses = Counter(rows for relation in relations for rows in relation.inputs)
    needless: set[Relation] = set()
    for relation in relations:
        if len(relation.inputs) != 1 or isinstance(relation, Sink | Fit):
            continue
        (rows,) = relation.inputs
        if isinstance(rows, Fit) and rows.only_carries and uses[rows] == 1:
            needless.add(rows)
    return needless


def _indented(sql: str) -> str:
    """The SQL with each line moved to the right. A line break inside quotes is part of a value, and stays as it is."""
    return "    " + re.sub(r"""('[^']*'|"[^"]*")|\n""", lambda found: found[1] or "\n    ", sql)
