"""A script as a flow. Each query's rows are shown, and each table or file that the script fills is written."""

from pathlib import Path
from typing import Any

from sqlglot import exp

from flowkb.kb.errors import InputError
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.model import Flow
from flowkb.relational.algebra import Algebra
from flowkb.relational.relation import Origin, Relation
from flowkb.relational.to_xlm import to_flow
from flowkb.translators.context import Context
from flowkb.translators.originals import keeping
from flowkb.translators.sql.file_options import copy_settings
from flowkb.translators.sql.places import place_of, placed, refusal, shown
from flowkb.translators.sql.queries import QueryReader
from flowkb.translators.sql.scope import Around, QueryRows
from flowkb.translators.sql.syntax import statements, syntax_of
from flowkb.translators.sql.table_changes import TableChanges
from flowkb.translators.sql.tables import CONNECTION, Tables


def read(text: str, context: Context) -> Flow:
    """The flow that does what the script does."""
    script = _SqlScriptReader(context)
    syntax = script.syntax
    for statement in statements(text, syntax):
        script.add(statement)
    sinks = script.sinks()
    if not sinks:
        raise InputError("this script has no query, and puts no rows in a table.")
    flow = to_flow(context.name, sinks)
    if not syntax.is_direct:
        context.note(f"flowkb's reading of {syntax.dialect} is not tested against that database. Compare the rows.")
    _note_database(flow, context)
    return keeping(flow, context, f"{syntax.dialect}.sql", text)


def _note_database(flow: Flow, context: Context) -> None:
    for node in flow.nodes:
        if conventions.settings(node).get(conventions.CONNECTION) == CONNECTION:
            verb = "reads" if node.optype == "TableInput" else "writes"
            context.note(
                f"A run {verb} tables in the database that the variable DATABASE_URL names, such as sqlite:///my.db."
            )


class _SqlScriptReader:
    """Takes a script's statements in their order, and then gives the flow's sinks."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._algebra = Algebra(context.dictionary, context.budget)
        self._tables = Tables(self._algebra, context)
        self.syntax = syntax_of(context.dialect, context.dictionary)
        self._queries = QueryReader(self._algebra, self.syntax, self._tables)
        self._changes = TableChanges(self._queries, context)
        #: The sinks of the queries and of each COPY. Those of the tables are made last.
        self._outputs: list[Relation] = []

    def add(self, statement: Any) -> None:
        self._algebra.origin = Origin("", place_of(statement).line)
        with placed(statement):
            self._read(statement)
        if _may_change_table(statement):
            self._changes.forget_views()

    def sinks(self) -> list[Relation]:
        return [*self._changes.sinks(), *self._outputs]

    def _read(self, statement: Any) -> None:
        match statement:
            case exp.Select() if statement.args.get("into"):
                self._changes.select_into(statement)
            case exp.Query() | exp.Values():
                self._add_output("FlowOutput", "result", self._queries.query(statement, Around()))
            case exp.Create() if statement.kind in ("TABLE", "VIEW"):
                self._changes.create(statement)
            case exp.Insert():
                self._changes.insert(statement)
            # The "kind" of a COPY is true for COPY FROM.
            case exp.Copy() if not statement.args.get("kind"):
                self._copy(statement)
            case exp.Drop() if statement.kind in ("TABLE", "VIEW"):
                self._changes.drop(statement)
            case exp.TruncateTable() | exp.Delete():
                self._changes.delete(statement)
            case _ if _changes_no_rows(statement):
                self._context.note(f"{shown(statement)} changes no rows, and is skipped.")
            case _:
                first_word = shown(statement).partition(" ")[0]
                raise refusal(statement, first_word.upper())

    def _copy(self, node: exp.Copy) -> None:
        files = node.args.get("files") or []
        if len(files) != 1 or not files[0].is_string:
            raise refusal(node, "COPY to anything but one file")
        if isinstance(node.this, exp.Schema):
            raise refusal(node, "COPY with a list of columns")
        if isinstance(node.this, exp.Query):
            result = self._queries.query(node.this, Around())
        else:
            result = self._tables.read(node.this)
        settings = copy_settings(node, self.syntax.dialect)
        path = files[0].name
        self._tables.write_file(path, node)
        self._add_output("FileOutput", Path(path).stem, result, file_path=path, **settings)

    def _add_output(self, operation: str, name: str, result: QueryRows, **settings: str) -> None:
        self._algebra.origin = self._algebra.origin._replace(name=self._tables.origins.new(name))
        self._outputs.append(self._algebra.sink(operation, result.rows, result.names, **settings))


def _may_change_table(statement: Any) -> bool:
    if isinstance(statement, exp.Query):
        return bool(statement.args.get("into"))
    return bool(statement.text("kind") != "VIEW")


def _changes_no_rows(statement: Any) -> bool:
    if isinstance(statement, exp.Create):
        return statement.kind in ("INDEX", "SCHEMA")
    return isinstance(statement, exp.Transaction | exp.Commit | exp.Comment | exp.Analyze | exp.Grant)
