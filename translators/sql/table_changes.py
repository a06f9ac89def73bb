"""The statements that change tables: CREATE, SELECT INTO, INSERT, DELETE, TRUNCATE and DROP.

None of them makes a sink at once. Each changes a `SqlTable`, and at the script's end each changed table gets one sink.
"""

from collections.abc import Iterator
from typing import Any

from sqlglot import exp

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Name, Term
from flowkb.relational.relation import Origin, Relation
from flowkb.translators.context import Context
from flowkb.translators.sql.places import fault, place_of, printed, refusal, shown
from flowkb.translators.sql.queries import QueryReader
from flowkb.translators.sql.scope import Around, QueryRows, QueryScope
from flowkb.translators.sql.scope_reader import NeedsRowsError
from flowkb.translators.sql.tables import CONNECTION, SqlTable, name_of, refuse_unreachable
from flowkb.translators.sql.trees import listed_in

#: These say only how a table is stored.
_STORAGE = (exp.TemporaryProperty, exp.GlobalProperty, exp.UnloggedProperty, exp.MaterializedProperty, exp.Property)
#: These have the database work out a column's value.
_COMPUTED = (exp.AutoIncrementColumnConstraint, exp.GeneratedAsIdentityColumnConstraint, exp.ComputedColumnConstraint)


class TableChanges:
    """What the statements of one script do to its tables."""

    def __init__(self, queries: QueryReader, context: Context) -> None:
        self._queries = queries
        self._algebra = queries.algebra
        self._tables = queries.tables
        self._context = context
        #: The rows of each view that has been used since a table last changed. None while they are worked out.
        self._views: dict[str, Relation | None] = {}
        #: Each DROP of a table that the script did not make, by the table's folded name.
        self._drops: dict[str, Any] = {}
        #: The folded names of the tables that the script creates with no DROP before, and so must not exist.
        self._created: set[str] = set()

    def create(self, node: exp.Create) -> None:
        """Read a CREATE TABLE or a CREATE VIEW."""
        self._refuse_properties(node)
        target, listed = _target_and_columns(node)
        name = name_of(target)
        query = node.expression
        if_not_exists = bool(node.args.get("exists"))
        or_replace = bool(node.args.get("replace"))
        is_temporary = node.kind == "VIEW" or bool(node.find(exp.TemporaryProperty))
        known = self._tables.declared.get(name.casefold())
        if known and if_not_exists:
            self._context.note(f"{known.name} is there already, so its second CREATE does nothing.")
            return
        is_new = is_temporary or or_replace or name.casefold() in self._tables.dropped
        if query and if_not_exists and not is_new:
            raise refusal(node, "IF NOT EXISTS with a query")
        self._make_way(target, is_temporary, or_replace)

        only_declares = False
        if query and node.kind == "VIEW" and not node.find(exp.MaterializedProperty):
            self._create_view(name, query, [column.name for column in listed])
        elif query:
            self._create_as(name, query, [column.name for column in listed], is_temporary)
        elif not listed or node.find(exp.LikeProperty):
            raise refusal(node, "A CREATE with neither its own columns nor a query")
        else:
            line = place_of(node).line if is_new else None
            table = SqlTable(name, is_new=is_new, is_temporary=is_temporary, line=line)
            self._declare(table, listed)
            # Columns that are listed for a file, or with IF NOT EXISTS, only declare a table that may be there.
            only_declares = if_not_exists or self._tables.file_of(table) is not None
            table.may_have_rows = only_declares
        if not only_declares and not or_replace:
            self._expect_absent(name)

    def select_into(self, node: exp.Select) -> None:
        """Read a SELECT INTO, which is a CREATE TABLE with a query."""
        into = node.args["into"]
        is_temporary = bool(into.args.get("temporary"))
        name = name_of(into.this)
        self._make_way(into.this, is_temporary, or_replace=False)
        self._create_as(name, node, [], is_temporary)
        self._expect_absent(name)

    def insert(self, node: exp.Insert) -> None:
        target, listed = _target_and_columns(node)
        around = self._queries.with_ctes(node.args.get("with_"), Around())
        result = self._queries.query(node.expression, around)
        names = [column.name for column in listed]
        if node.args.get("by_name"):
            names = list(result.names)
        table = self._table_to_change(target)
        if not table.columns:
            self._take_columns_from(result, table, names)
        rows = self._algebra.project(result.rows, self._inserted_values(table, names, result))
        if node.args.get("overwrite"):
            table.empty()
        elif not table.is_changed:
            table.is_new = not table.may_have_rows
            table.mode = "append" if table.may_have_rows else None
        table.added.append(rows)
        table.line = table.line or place_of(node).line

    def delete(self, node: exp.Delete | exp.TruncateTable) -> None:
        """Read a TRUNCATE, or a DELETE with no WHERE."""
        for target in node.expressions or [node.this]:
            table = self._table_to_change(target)
            table.empty()
            table.line = place_of(node).line

    def drop(self, node: exp.Drop) -> None:
        """Read a DROP. A table that the script made and drops again was only a step on the way."""
        self.forget_views()
        for target in node.find_all(exp.Table):
            name = name_of(target).casefold()
            table = self._tables.declared.pop(name, None)
            was_made_here = table is not None and table.is_new and table.mode is None
            if not was_made_here:
                self._drops[name] = node
            if table is None or not table.is_temporary:
                self._tables.dropped.add(name)

    def forget_views(self) -> None:
        """Have each view be read again when it is next used, since a table under it may have changed."""
        self._views.clear()

    def sinks(self) -> Iterator[Relation]:
        """A sink for each table that the whole script has changed, with a note for each DROP that is left undone."""
        for name, node in self._drops.items():
            if name in self._tables.dropped:
                self._context.note(f"A flow drops no table, so {shown(node)} is skipped.")
        for table in self._tables.declared.values():
            if table.is_changed and not table.is_temporary:
                yield self._sink(table)

    def _sink(self, table: SqlTable) -> Relation:
        self._tables.refuse_registered(table)
        if not table.columns:
            message = f"the columns of {table.name} are not known. Declare it with CREATE TABLE."
            raise InputError(message, None, table.line)
        mode = table.mode or "replace"
        if table.name.casefold() in self._created:
            mode = "create"
        self._algebra.origin = Origin(self._tables.origins.new(table.name), table.line)
        rows = self._tables.added_rows(table)
        return self._algebra.sink("TableOutput", rows, table=table.name, connection=CONNECTION, mode=mode)

    def _refuse_properties(self, node: exp.Create) -> None:
        for option in listed_in(node, "properties"):
            is_with_data = isinstance(option, exp.WithDataProperty) and not option.args.get("no")
            if type(option) not in _STORAGE and not is_with_data:
                raise refusal(node, printed(option, self._queries.syntax.read_as))

    def _make_way(self, target: exp.Table, is_temporary: bool, or_replace: bool) -> None:
        """Check that a new table can have this name."""
        refuse_unreachable(target)
        name = name_of(target).casefold()
        if known := self._tables.declared.get(name):
            # A temporary table may hide another, unless that has rows to be written.
            hides = is_temporary and not known.is_changed
            replaces = or_replace and (known.is_temporary or not is_temporary)
            if not hides and not replaces:
                raise fault(target, f"there is a table {known.name} already. DROP it first.")
        self._tables.dropped.discard(name)

    def _expect_absent(self, name: str) -> None:
        """Have a run fail, as the CREATE of this table would, if the database has the table already."""
        folded = name.casefold()
        if not self._tables.declared[folded].is_temporary and folded not in self._drops:
            self._created.add(folded)

    def _create_view(self, name: str, query: Any, columns: list[str]) -> None:
        def current_rows() -> Relation:
            if name not in self._views:
                self._views[name] = None
                result = self._queries.named(name, query, Around(), columns)
                self._views[name] = self._algebra.keep(result.rows, result.names)
            rows = self._views[name]
            if rows is None:
                raise fault(query, f"the view {name} reads itself.")
            return rows

        if name.casefold() in self._tables.declared:
            self.forget_views()
        self._tables.declared[name.casefold()] = SqlTable(name, is_new=True, is_temporary=True, view=current_rows)
        # A fault in the view is reported even if nothing uses it.
        current_rows()

    def _create_as(self, name: str, query: Any, columns: list[str], is_temporary: bool) -> None:
        # The name of a table that is written is kept for its sink.
        node_name = name if is_temporary else f"{name}_rows"
        result = self._queries.named(node_name, query, Around(), columns)
        rows = self._algebra.keep(result.rows, result.names)
        self._tables.declared[name.casefold()] = SqlTable(
            name, dict(rows.columns), added=[rows], is_new=True, is_temporary=is_temporary, line=rows.origin.line
        )

    def _declare(self, table: SqlTable, definitions: list[Any]) -> None:
        """Add a table with the columns among these definitions. The others are constraints."""
        for column in definitions:
            if not isinstance(column, exp.ColumnDef | exp.Identifier):
                continue
            data_type = column.args.get("kind")
            if not data_type:
                raise fault(column, f"the column {column.name} has no data type.")
            table.columns[column.name] = self._tables.data_type(data_type)
            if column.find(*_COMPUTED) or "SERIAL" in data_type.sql():
                table.defaults[column.name] = None
            elif default := column.find(exp.DefaultColumnConstraint):
                table.defaults[column.name] = default.this
        self._tables.declared[table.name.casefold()] = table

    def _table_to_change(self, target: exp.Table) -> SqlTable:
        """The table that a statement writes. One that is not known is taken to be in the database."""
        refuse_unreachable(target)
        table = self._tables.exactly(target)
        if table is None:
            table = SqlTable(name_of(target), is_assumed=True)
            self._tables.declared[table.name.casefold()] = table
        if table.view:
            raise refusal(target, "A change to the rows of a view")
        return table

    def _take_columns_from(self, result: QueryRows, table: SqlTable, names: list[str]) -> None:
        """Give an undeclared table the columns of what is inserted."""
        types = [result.rows.columns[name] for name in result.names]
        table.columns = dict(zip(names or result.names, types, strict=False))
        if not names:
            self._context.note(
                f"The columns of {table.name} are not known, so they are assumed to have the query's names."
            )

    def _inserted_values(self, table: SqlTable, names: list[str], result: QueryRows) -> dict[str, Term]:
        """The value of each of the table's columns. The query fills those that are named, or with no names, all."""
        spellings = {column.casefold(): column for column in table.columns}
        for name in names:
            if name.casefold() not in spellings:
                raise InputError(f"the table {table.name} has no column {name!r}.")
        filled = [spellings[name.casefold()] for name in names] or list(table.columns)
        if len(filled) != len(result.names):
            raise InputError(f"{len(result.names)} values are given for {len(filled)} columns of {table.name}.")
        values: dict[str, Term] = dict(zip(filled, map(Name, result.names), strict=True))
        for column in table.columns:
            if column not in values:
                values[column] = self._default(table, column)
        converted = {}
        for column, data_type in table.columns.items():
            converted[column] = self._algebra.as_type(values[column], data_type, result.rows)
        return converted

    def _default(self, table: SqlTable, column: str) -> Term:
        """The value of a column that an INSERT leaves out."""
        default = table.defaults.get(column, exp.Null())
        message = f"only the database can give {table.name}.{column} its value."
        if default is None:
            raise InputError(message)
        try:
            return self._queries.reader_for(QueryScope(Around())).read(default)
        except NeedsRowsError:
            raise InputError(message) from None


def _target_and_columns(statement: exp.Create | exp.Insert) -> tuple[exp.Table, list[Any]]:
    """The table that a statement names, and what it lists in brackets after that."""
    target = statement.this
    if isinstance(target, exp.Schema):
        return target.this, target.expressions
    return target, []
