"""The tables that a script can read: files in a folder or registered sources, and those that it declares or fills.

A flow has no steps in time: a run reads all its sources, and then writes. So the rows that a script puts in a table are
kept here as relations, and a later query of that table reads those.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from sqlglot import exp

from flowkb.connectors.drafts import sqlite_types
from flowkb.connectors.drafts.queried_files import drafted_table, plain_columns
from flowkb.connectors.files import extension
from flowkb.connectors.sources import EXTENSIONS
from flowkb.kb.catalogue.model import PE
from flowkb.kb.errors import InputError, did_you_mean, listing, near_spellings
from flowkb.kb.xlm import conventions
from flowkb.relational.algebra import Algebra
from flowkb.relational.limits import check_path
from flowkb.relational.namespace import Namespace
from flowkb.relational.operators.stores import Scan
from flowkb.relational.relation import Origin, Relation
from flowkb.translators.context import Context
from flowkb.translators.sql.dialects import DEFAULT_SCHEMAS
from flowkb.translators.sql.file_options import FileReading, file_reading
from flowkb.translators.sql.places import fault, place_of, placed, refusal, shown
from flowkb.translators.sql.registered_tables import RegisteredTables
from flowkb.translators.sql.scope import QueryRows
from flowkb.translators.sql.table_files import files_in, reading_columns

#: A script does not say which database it is for.
CONNECTION = "${DATABASE_URL}"


@dataclass
class SqlTable:
    """A table or a view, as it is after the statements so far."""

    name: str
    columns: dict[str, str] = field(default_factory=dict)
    #: The settings that its file needs to be read with, if its columns were found in that.
    file_settings: dict[str, str] = field(default_factory=dict)
    #: The expression for each column that an INSERT may leave out. None if the database works it out.
    defaults: dict[str, Any] = field(default_factory=dict)
    #: The rows that the script has put in it.
    added: list[Relation] = field(default_factory=list)
    #: Whether it has no rows but those.
    is_new: bool = False
    #: A table that the script declares and then fills starts empty, unless something says otherwise.
    may_have_rows: bool = True
    is_temporary: bool = False
    #: Whether only a statement that writes it says that the database has it.
    is_assumed: bool = False
    #: How its rows are written, if they are. None if the script makes the table, which replaces them too.
    mode: str | None = None
    line: int | None = None
    #: The Scan of the rows that it had before the script, once a query has read them.
    source: Relation | None = None
    #: For a view: what gives its rows as they are now.
    view: Callable[[], Relation] | None = None

    @property
    def is_changed(self) -> bool:
        return bool(self.added or self.is_new)

    def empty(self) -> None:
        """Take out all its rows, those that it had before the script too."""
        self.added = []
        self.is_new = True
        self.mode = "replace"


class Tables:
    """All the tables of one script."""

    def __init__(self, algebra: Algebra, context: Context) -> None:
        self._algebra = algebra
        self._context = context
        #: The tables whose columns are known, and the files in the folder of `--tables`. Both are by folded name.
        self.declared: dict[str, SqlTable] = {}
        self.files = files_in(context.tables) if context.tables else {}
        #: For a query that is one step of something else: its database, and that step.
        self.connection = CONNECTION
        self.origin: Origin | None = None
        #: The names that have been given to origins.
        self.origins = Namespace()
        #: The folded names of the tables that the script has dropped, and not made again.
        self.dropped: set[str] = set()
        self._written_files: list[Path] = []
        #: The table that each file has been read for.
        self._read_for: dict[Path, str] = {}
        #: The Scan of each registered source that a query has read, by its IRI; and the folded names used for them.
        self._registered_scans: dict[str, Scan] = {}
        self._registered_names: set[str] = set()

    @cached_property
    def _registered(self) -> RegisteredTables:
        return RegisteredTables(self._context)

    def data_type(self, node: exp.DataType) -> str:
        """The flow's data type for one of SQL's."""
        dictionary = self._algebra.dictionary
        spelling = node.sql("postgres")
        data_type = dictionary.data_type(spelling)
        if data_type is None and self._context.dialect == "sqlite":
            data_type = sqlite_types.declared_type(spelling, dictionary)
        if data_type is None:
            raise fault(node, f"the dictionary has no data type {spelling}.")
        return "decimal(38,9)" if data_type == "decimal" else data_type

    def find(self, node: exp.Table) -> SqlTable | None:
        """The table that a query reads. A name with a schema may get the columns and the file of the name without."""
        if known := self.exactly(node):
            return known
        name = name_of(node)
        if bare := self.declared.get(node.name.casefold()):
            if bare.is_changed:
                raise _ambiguous(node, bare)
            table = SqlTable(name, dict(bare.columns), bare.file_settings)
        elif file := self.files.get(node.name.casefold()):
            table = self._table_in(file, node)
        else:
            return None
        return self.declared.setdefault(name.casefold(), table)

    def exactly(self, node: exp.Table) -> SqlTable | None:
        """The table with just this name, schema and all."""
        name = name_of(node)
        folded = name.casefold()
        if folded in self.dropped:
            raise fault(node, f"the table {name} has been dropped.")
        for other_name, other in self.declared.items():
            if other.is_changed and other_name != folded and _may_be_one_table(other_name, folded):
                raise _ambiguous(node, other)
        if folded not in self.declared and folded in self.files:
            self.declared[folded] = self._table_in(self.files[folded], node)
        return self.declared.get(folded)

    def file_of(self, table: SqlTable) -> Path | None:
        """The file in the folder of tables that holds the table, by its name with or without its schema."""
        bare_name = table.name.rpartition(".")[2]
        return self.files.get(table.name.casefold()) or self.files.get(bare_name.casefold())

    def read(self, node: exp.Table) -> QueryRows:
        """The rows of a table, a view or a file, as they are after the statements so far."""
        rows = self._rows_of(node)
        return QueryRows(rows, tuple(rows.columns))

    def write_file(self, path: str, node: Any) -> None:
        """Note that a COPY writes this file, which no later statement may then use."""
        file = self._context.folder / path
        self._refuse_written(file, node)
        self._written_files.append(file.resolve())

    def refuse_registered(self, table: SqlTable) -> None:
        """Refuse to write a table whose name has stood for a registered source. The rows would go somewhere else."""
        if _without_default_schema(table.name) in self._registered_names:
            raise _only_read(table)

    def _rows_of(self, node: exp.Table) -> Relation:
        if isinstance(node.this, exp.Func):
            return self._named_file(file_reading(node, self.data_type), node)
        table = self.find(node)
        if table is None:
            if extension(node.name) in EXTENSIONS:
                return self._named_file(FileReading(node.name), node)
            return self._registered_rows(node)
        if table.is_assumed and self._registered_source(node):
            raise _only_read(table)
        if table.view:
            return table.view()
        if table.is_new:
            return self.added_rows(table)
        return self._algebra.combine("Union", [self._stored_rows(table, node), *table.added])

    def added_rows(self, table: SqlTable) -> Relation:
        """All the rows that the script has put in the table."""
        if table.added:
            return self._algebra.combine("Union", table.added)
        return self._algebra.values(table.columns, [])

    def _stored_rows(self, table: SqlTable, node: exp.Table) -> Relation:
        """The rows that the table had before the script. All queries share one Scan of them."""
        file = self.file_of(table)
        if file:
            self._refuse_written(file, node)
            self._refuse_shared(file, table, node)
        if table.source is not None:
            return table.source
        if file:
            table.source = self._scan("FileInput", table.name, table.columns, self._file_settings(file, table), node)
        else:
            refuse_unreachable(node)
            settings = {conventions.TABLE: table.name, conventions.CONNECTION: self.connection}
            table.source = self._scan("TableInput", table.name, table.columns, settings, node)
        return table.source

    def _registered_source(self, node: exp.Table) -> PE | None:
        """The source that the name stands for. With a folder of tables, a script sees no source."""
        return None if self._context.tables else self._registered.find(name_of(node))

    def _registered_rows(self, node: exp.Table) -> Relation:
        """The rows of the registered source that the name stands for. All queries share one Scan of them."""
        name = name_of(node)
        with placed(node):
            source = self._registered_source(node)
            if source is None:
                raise self._unknown_table(node)
            operation, columns, settings = self._registered.stored_table(source)
        if conventions.FILE_PATH in settings:
            self._refuse_written(self._context.folder / settings[conventions.FILE_PATH], node)
            settings[conventions.TABLE_NAME] = name
        self._registered_names.add(_without_default_schema(name))
        if source.iri not in self._registered_scans:
            self._registered_scans[source.iri] = self._scan(operation, name, columns, settings, node)
        return self._registered_scans[source.iri]

    def _file_settings(self, file: Path, table: SqlTable) -> dict[str, str]:
        path = os.path.relpath(file, self._context.folder)
        settings = {conventions.FILE_PATH: path, conventions.TABLE_NAME: table.name, **table.file_settings}
        if file.suffix == ".tbl":
            # This is the format of TPC-H's data generator.
            settings["header"] = "false"
            settings["delimiter"] = "|"
        if encoding := self._context.given.get(_encoding_setting(table.name)):
            settings["encoding"] = encoding
        return settings

    def _named_file(self, reading: FileReading, node: exp.Table) -> Relation:
        """The rows of a file that the query names itself, as `'trips.csv'` or in a call such as `read_csv(...)`."""
        file = self._context.folder / reading.path
        settings = {conventions.FILE_PATH: reading.path, **reading.settings}
        self._refuse_written(file, node)
        if reading.has_all_columns:
            columns = reading.types
            if settings.get("header") == "true":
                settings["header"] = "skip"
        elif settings.get("header", "true").lower() in ("true", "1"):
            usage = f"read_csv({conventions.quote_value(reading.path)}, encoding = '{{}}')"
            with reading_columns(file, node, usage):
                columns = plain_columns(str(file), reading.settings) | reading.types
        else:
            raise refusal(node, "A file with no header, and no columns = {...} to name its columns,")
        name = Path(reading.path).name.partition(".")[0].strip("*") or "files"
        return self._scan("FileInput", name, columns, settings, node)

    def _scan(self, operation: str, name: str, columns: dict[str, str], settings: dict[str, str], node: Any) -> Scan:
        origin = self.origin or Origin(self.origins.new(name), place_of(node).line)
        return Scan(operation=operation, columns=columns, settings=settings, origin=origin, label=name)

    def _table_in(self, file: Path, node: exp.Table) -> SqlTable:
        """The table in a file of the folder of tables, with the data types and the settings that a draft gives it."""
        name = name_of(node)
        setting = _encoding_setting(name)
        encoding = self._context.given.get(setting)
        with reading_columns(file, node, f"--set {setting}={{}}"):
            drafted = drafted_table(str(file), {"encoding": encoding} if encoding else {})
        for note in drafted.notes:
            self._context.note(f"{file.name}: {note}")
        return SqlTable(name, {column.label: column.data_type for column in drafted.columns}, drafted.settings)

    def _refuse_written(self, path: Path, node: Any) -> None:
        """Refuse a file, a folder or a glob that an earlier COPY writes to. A run reads all before it writes any."""
        check_path(str(path))
        wanted = path.resolve()
        pattern = str(wanted).replace("**/", "*")
        for file in self._written_files:
            for candidate in (file, *file.parents):
                if candidate == wanted or fnmatchcase(str(candidate), pattern):
                    raise refusal(node, f"A use of {file.name} after the COPY that writes it")

    def _refuse_shared(self, file: Path, table: SqlTable, node: exp.Table) -> None:
        """Refuse to read one file for tables of two schemas."""
        first = self._read_for.setdefault(file, table.name)
        if not _may_be_one_table(first, table.name):
            advice = f"Name a file for each, such as {max(first, table.name, key=len)}{file.suffix}."
            raise fault(node, f"{first} and {table.name} would both be read from {file.name}. {advice}")

    def _unknown_table(self, node: exp.Table) -> InputError:
        known = [table.name for table in self.declared.values()]
        registered = [] if self._context.tables else self._registered.names()
        hint = did_you_mean(near_spellings(node.name, [*known, *self.files, *registered]))
        if not hint and self._context.tables:
            hint = f" It is not in {self._context.tables}, which has {listing(self.files) or 'no table'}."
        elif not hint:
            hint = " Register it, give --tables a folder with a file of that name, or declare it with CREATE TABLE."
            if registered:
                hint += f" The store has {listing(registered)}."
        return fault(node, f"the columns of the table {name_of(node)} are not known.{hint}")


def name_of(node: exp.Table) -> str:
    """A table's whole name, with its database and schema if it has them."""
    return ".".join(filter(None, (node.catalog, node.db, node.name)))


def refuse_unreachable(node: exp.Table) -> None:
    """Refuse a name by which a run could not find the table in its database."""
    if "." in node.db + node.name:
        raise fault(node, f"a flow takes the point in {shown(node)} to end the name of a schema.")
    if node.catalog:
        raise fault(node, f"{name_of(node)} names a database, but a run has only that of its connection.")


def _may_be_one_table(one: str, other: str) -> bool:
    """Whether two names differ at most in a schema that is usually the default, as `trips` and `main.trips` do."""
    return _without_default_schema(one) == _without_default_schema(other)


def _without_default_schema(name: str) -> str:
    schema, _, bare_name = name.casefold().rpartition(".")
    return bare_name if schema in DEFAULT_SCHEMAS else name.casefold()


def _ambiguous(node: exp.Table, changed: SqlTable) -> InputError:
    advice = "Write both alike, or declare each."
    return fault(node, f"{name_of(node)} may or may not be {changed.name}, which this script changes. {advice}")


def _only_read(table: SqlTable) -> InputError:
    cause = f"{table.name} is a registered table, which a script only reads."
    return InputError(f"{cause} Give the table that it writes another name.", None, table.line)


def _encoding_setting(table: str) -> str:
    """The name by which --set gives the encoding of a table's file."""
    return f"{table}.encoding"
