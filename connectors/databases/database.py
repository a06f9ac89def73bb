"""An open database, of any kind."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import pyarrow as pa

from flowkb.connectors.column_names import places_of
from flowkb.connectors.databases.exact_values import ColumnCapacity, without_rounding
from flowkb.connectors.databases.table_names import name_parts, table_name
from flowkb.connectors.type_coercion import fitted
from flowkb.kb.errors import RunError
from flowkb.kb.xlm.conventions import quoted

BATCH_ROWS = 32_768
#: The way out, where a table's rows cannot be replaced.
INSTEAD_OF_REPLACING = "Write to a table of the flow's own, or add to this one with --set sink.mode=append."


class TableColumn(NamedTuple):
    """A column as its table declares it."""

    name: str
    type: str
    #: In the database's SQL, or empty.
    default: str
    #: Whether the database computes or numbers it.
    is_generated: bool


class Database(ABC):
    """Whatever the driver refuses is raised as a RunError. What is not committed when it closes is undone."""

    #: The driver's own connection.
    link: Any

    def __init__(self, title: str, driver_error: type[Exception]) -> None:
        #: What a message calls it. A server is not named, as its URL may have a password.
        self._title = title
        self._driver_error = driver_error

    @contextmanager
    def driver_errors(self) -> Iterator[None]:
        """Whatever the driver raises leaves this as a RunError."""
        try:
            yield
        except self._driver_error as error:
            without_statement = str(error).partition("\nLINE")[0]
            raise RunError(f"{self._title}: {' '.join(without_statement.split())}") from error
        except UnicodeDecodeError as error:
            # SQLite's own message quotes the part of its schema that is damaged.
            raise RunError(f"{self._title}: {error.object.decode(errors='replace')}") from error

    def execute(self, sql: str) -> None:
        with self.driver_errors():
            self.link.execute(sql)

    def rows(self, sql: str, **parameters: object) -> list[Any]:
        with self.driver_errors():
            cursor = self.link.execute(sql, parameters) if parameters else self.link.execute(sql)
            return list(cursor.fetchall())

    def begin_reading(self) -> None:
        """Start a transaction in which all queries see the same rows."""
        self.execute("BEGIN")

    def commit(self) -> None:
        with self.driver_errors():
            self.link.commit()

    def interrupt(self) -> None:
        """Stop the statement that is running. Any thread may call this."""
        self.link.interrupt()

    def close(self) -> None:
        self.link.close()

    def table(self, table: str) -> str:
        """The table's name in SQL."""
        return self.existing(table) or self._as_spelt(table)

    @abstractmethod
    def existing(self, table: str) -> str | None:
        """The table's name in SQL, if there is such a table. It is the same for each way to spell it."""

    def name_of(self, schema: str | None, table: str) -> str:
        """How a flow spells a table that the database lists."""
        return table_name(schema, table) if schema else table_name(table)

    def beside(self, table: str, other: str) -> str:
        """The name of the `other` table, in the schema that `table` is named with."""
        *schema, _ = self._name_parts(table)
        return table_name(*schema, other)

    def columns_of(self, table: str) -> list[Any]:
        """A description of each column, whose first two items are its name and its type."""
        with self.driver_errors():
            return list(self.link.execute(f"SELECT * FROM {self.table(table)} LIMIT 0").description)

    def described(self, table: str, wanted: list[str]) -> list[Any]:
        """The description of each wanted column, which may be spelt in another letter case."""
        present = self.columns_of(table)
        places = places_of(wanted, [column[0] for column in present], f"The table {table}")
        return [present[place] for place in places]

    def column_names(self, table: str, wanted: list[str]) -> list[str]:
        """The table's own spelling of each wanted column."""
        return [column[0] for column in self.described(table, wanted)]

    @abstractmethod
    def read(self, table: str, schema: Any) -> Generator[list[Any], None, None]:
        """The columns that the schema names, some rows at a time, in a form that `fitted` takes."""

    def insert(self, table: str, schema: Any, batches: Iterable[Any]) -> None:
        """Add the rows to the table, which is created if there is none."""
        if not self.existing(table):
            declarations = ", ".join(f"{quoted(field.name)} {self._declared(field.type)}" for field in schema)
            self.execute(f"CREATE TABLE {self._as_spelt(table)} ({declarations})")
        columns = self.described(table, schema.names)
        fields = []
        for field, column in zip(schema, columns, strict=True):
            fields.append(field.with_type(self._stored_kind(field.type, column)))
            capacity = self._capacity(column)
            if capacity and capacity.can_round(field.type):
                batches = without_rounding(batches, field.name, capacity, table)
        stored = pa.schema(fields)
        if not stored.equals(schema):
            batches = fitted((batch.columns for batch in batches), stored, f"The rows for the table {table}")
        names = ", ".join(quoted(column[0]) for column in columns)
        with self.driver_errors():
            self._load(f"{self.table(table)} ({names})", stored, batches)

    def _name_parts(self, table: str) -> list[str]:
        return name_parts(table)

    def _as_spelt(self, table: str) -> str:
        return ".".join(map(quoted, self._name_parts(table)))

    @abstractmethod
    def _declared(self, kind: Any) -> str:
        """The type of the column that is created for one of Arrow's types."""

    def _stored_kind(self, kind: Any, column: Any) -> Any:
        """Arrow's type for the column, if the database would convert a value of this kind in its own way."""
        return kind

    def _capacity(self, column: Any) -> ColumnCapacity | None:
        """How much of a value the column keeps, if the database rounds off the rest with no error."""
        return None

    @abstractmethod
    def _load(self, target: str, schema: Any, batches: Iterable[Any]) -> None:
        """Add the rows to the target, which is a table with its columns in brackets."""
