"""Where rows come from and go to: files, tables, the caller of the flow, and rows that the flow lists itself.

xLM calls such a node a data store. It has one schema and no params, so its settings are properties.
"""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

from flowkb.kb.errors import InputError, listing
from flowkb.kb.expressions.model import Name, Term
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.model import Param, Trait, trait
from flowkb.kb.xlm.roles import READS, REPORTS, WRITES
from flowkb.kb.xlm.templates import operands
from flowkb.relational.declarations import FILE_COLUMNS, Columns
from flowkb.relational.expressions.typed import UNKNOWN
from flowkb.relational.node_reader import NodeReader, OutputColumns, carried_columns
from flowkb.relational.operators.operator import Operator, binding_params
from flowkb.relational.operators.projections import Project
from flowkb.relational.relation import Relation
from flowkb.relational.sql.fragments import Fragment
from flowkb.relational.sql.query_writer import Query, QueryWriter

#: The column that numbers the listed rows, in the SQL for them.
_PLACE = "__place"


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class DataStore(Operator):
    #: By the name of each property, such as `file_path`.
    settings: Mapping[str, str] = field(default_factory=dict)
    #: What another language calls it, where that matters.
    implementation: str = ""
    #: For a planned store, as for a PECall: the column for each of its PE's inputs, and the PE's label for each column.
    #: `from_xlm` gives neither, since it renames columns with a Project.
    arguments: Mapping[str, str] = field(default_factory=dict)
    results: Mapping[str, str] = field(default_factory=dict)

    def params(self) -> Iterator[Param]:
        return binding_params(self.arguments, self.results)

    def properties(self) -> Iterator[Trait]:
        for name, value in self.settings.items():
            yield conventions.setting(name, value)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Leaf(DataStore):
    """A relation with no input."""

    @property
    def row_number(self) -> str | None:
        """The column that numbers the rows from 1, if it has one."""
        return self.settings.get(conventions.ROW_NUMBER)

    @property
    def stored_columns(self) -> dict[str, str]:
        """The columns that the data has."""
        return {name: data_type for name, data_type in self.columns.items() if name != self.row_number}

    @property
    def goes_by_place(self) -> bool:
        """Whether the data has no names for its columns, so that leaving one out would shift the others."""
        return self.settings.get("header", "true") != "true" or self.settings.get("format") == "text"

    def narrowed(self, wanted: Collection[str]) -> Self:
        """A source keeps one stored column at least, and all of them if they go by their places."""
        stored = list(self.stored_columns)
        if self.goes_by_place:
            wanted = {*wanted, *stored}
        elif not set(wanted) - {self.row_number}:
            wanted = {*wanted, *stored[:1]}
        narrow = super().narrowed(wanted)
        if self.row_number is None or self.row_number in narrow.columns:
            return narrow
        settings = {name: value for name, value in self.settings.items() if name != conventions.ROW_NUMBER}
        return replace(narrow, settings=settings)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Scan(Leaf):
    """The rows of files, of a table, or that the caller gives. An engine's reader makes them, and not its SQL."""

    OPERATIONS = READS

    @classmethod
    def from_xlm(cls, node: NodeReader) -> Relation:
        """A column with no data type is read as text. If an attribute has not its column's name, a Project follows."""
        labels = dict(conventions.assignments(node.node, conventions.OUTPUT))
        columns = {}
        for attribute in node.wanted:
            data_type = node.typer.data_type(attribute.type)
            columns[labels.get(attribute.name, attribute.name)] = "string" if data_type == UNKNOWN else data_type
        settings = _read_settings(node)
        if node.pe and settings.get("header", "true").lower() != "true":
            # Columns go by place, which pruning has lost.
            settings[FILE_COLUMNS] = json.dumps([parameter.label for parameter in node.port().parameters])
        scan = node.make(
            Scan,
            OutputColumns(columns, {}),
            operation=node.operation.name,
            settings=settings,
            implementation=node.node.implementation,
        )
        names = [attribute.name for attribute in node.wanted]
        if names == list(columns):
            return scan
        renamed_columns = {name: columns[labels.get(name, name)] for name in names}
        values: dict[str, Term] = {name: Name(labels[name]) for name in names if labels.get(name, name) != name}
        return node.make(Project, OutputColumns(renamed_columns, values), operation="Rename", inputs=(scan,))


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class FileList(Leaf):
    """A row for each file and folder at a path. A run lists them in Python, and so no SQL can."""

    OPERATIONS = ("FileList",)
    COLUMNS: ClassVar[Columns] = {
        "path": "string",
        "folder": "string",
        "name": "string",
        "depth": "integer",
        "is_folder": "boolean",
        "is_readable": "boolean",
        "is_writable": "boolean",
        "modified": "timestamp",
        "size": "integer",
    }

    operation: str = "FileList"

    @classmethod
    def from_xlm(cls, node: NodeReader) -> Relation:
        columns = {}
        for attribute in node.wanted:
            if attribute.name not in cls.COLUMNS:
                raise InputError(f"it has the attribute {attribute.name!r}, and can give {listing(cls.COLUMNS)}.")
            columns[attribute.name] = cls.COLUMNS[attribute.name]
        settings = _read_settings(node)
        if not settings[conventions.FILE_PATH]:
            raise InputError(f"it has no {conventions.FILE_PATH}.")
        return node.make(FileList, OutputColumns(columns, {}), settings=settings)

    def to_sql(self, sql: QueryWriter) -> list[Query]:
        raise InputError("SQL cannot list files.")


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class ListedRows(Leaf):
    """Rows that the flow holds itself. The setting `repeat` gives them all several times."""

    OPERATIONS = ("Values",)

    operation: str = "Values"
    #: Each has a text, or None for null, for each stored column.
    rows: tuple[tuple[str | None, ...], ...] = ()

    @property
    def repeat(self) -> int:
        return int(self.settings.get("repeat", 1))

    @classmethod
    def from_xlm(cls, node: NodeReader) -> Relation:
        given = conventions.settings(node.node)
        settings = {name: given[name] for name in ("repeat", conventions.ROW_NUMBER) if name in given}
        columns = {}
        for attribute in node.wanted:
            if attribute.name == settings.get(conventions.ROW_NUMBER):
                columns[attribute.name] = "integer"
            else:
                columns[attribute.name] = node.typer.data_type(attribute.type).replace(UNKNOWN, "string")
        rows = tuple(_cells(listed) for listed in node.node.properties if listed.ptype == conventions.ROW)
        listed_rows = node.make(ListedRows, OutputColumns(columns, {}), settings=settings, rows=rows)
        width = len(listed_rows.stored_columns)
        for number, row in enumerate(rows, 1):
            if len(row) != width:
                raise InputError(f"its row {number} has {len(row)} values, for {width} attributes.")
        repeat = settings.get("repeat", "1")
        if not (repeat.isascii() and repeat.isdecimal() and len(repeat) < 16):
            raise InputError(f"its repeat must be a whole number, not {repeat!r}.")
        return listed_rows

    def properties(self) -> Iterator[Trait]:
        yield from super().properties()
        for row in self.rows:
            cells = ["NULL" if cell is None else conventions.quote_value(cell) for cell in row]
            yield trait(conventions.ROW, ", ".join(cells))

    def to_sql(self, sql: QueryWriter) -> list[Query]:
        outputs = {}
        for name, data_type in self.columns.items():
            value = self._number(sql) if name == self.row_number else f"given.{sql.dialect.name(name)}"
            # An engine takes a constant for the narrowest type that it fits.
            if data_type == "string":
                outputs[name] = Fragment(value, data_type)
            else:
                outputs[name] = sql.printer.cast(Fragment(value, UNKNOWN), data_type)
        copies = ""
        if self.repeat != 1:
            # The dictionary's template gives the table `copies`, whose column `copy` counts from 1.
            times = sql.printer.print(sql.typer.literal(str(self.repeat), "integer"))
            copies = f"CROSS JOIN {sql.printer.clause(self.operation, times)}"
        return [sql.select(outputs, self._from_clause(sql), copies, "" if self.rows else "WHERE FALSE")]

    def narrowed(self, wanted: Collection[str]) -> Self:
        narrow = super().narrowed(wanted)
        places = [place for place, name in enumerate(self.stored_columns) if name in narrow.columns]
        return replace(narrow, rows=tuple(tuple(row[place] for place in places) for row in self.rows))

    def _from_clause(self, sql: QueryWriter) -> str:
        """VALUES needs a row, so where there is none, one of nulls stands in."""
        stored = self.stored_columns
        lines = []
        for place, row in enumerate(self.rows or [(None,) * len(stored)], 1):
            cells = []
            for cell, data_type in zip(row, stored.values(), strict=True):
                cells.append(sql.printer.print(sql.typer.literal(cell, data_type)).text)
            if self.row_number:
                cells.append(str(place))
            lines.append(f"({', '.join(cells)})")
        names = [*stored, _PLACE] if self.row_number else list(stored)
        listed = ",\n             ".join(lines)
        return f"FROM (VALUES {listed}) AS given({', '.join(map(sql.dialect.name, names))})"

    def _number(self, sql: QueryWriter) -> str:
        place = f"given.{sql.dialect.name(_PLACE)}"
        if self.repeat == 1:
            return place
        if len(self.rows) == 1:
            return "copies.copy"
        return f"(copies.copy - 1) * {len(self.rows)} + {place}"


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Sink(DataStore):
    """An end of the flow: it writes its columns to a file or a table, or as a FlowOutput gives them to the caller.

    A Log writes them to the run's log, and an Abort fails the run if there is any row.
    """

    OPERATIONS = (*WRITES, *REPORTS)

    @classmethod
    def from_xlm(cls, node: NodeReader) -> Relation:
        settings = {} if node.operation.name == "FlowOutput" else _read_settings(node)
        return node.make(Sink, carried_columns(node.inputs[0]), operation=node.operation.name, settings=settings)

    def needs(self, side: int) -> list[str]:
        return list(self.columns)

    def narrowed(self, wanted: Collection[str]) -> Self:
        return self

    @property
    def participle(self) -> str:
        return "shown" if self.operation == "FlowOutput" else self.PARTICIPLE


def _read_settings(node: NodeReader) -> dict[str, str]:
    """The settings that the store's operation has. Those that locate its data are there even if empty."""
    operation, given = node.operation, conventions.settings(node.node)
    if conventions.TABLE in operation.requires:
        settings = {conventions.TABLE: "", conventions.CONNECTION: ""}
    elif operation.name in REPORTS:
        settings = {}
    else:
        settings = {conventions.FILE_PATH: ""}
    for name in (*operation.requires, *operation.takes):
        if name in given:
            settings[name] = given[name]
    return settings


def _cells(row: Trait) -> tuple[str | None, ...]:
    written = operands(row.expression.rightop)
    return tuple(None if cell.upper() == "NULL" else conventions.unquote(cell) for cell in written)
