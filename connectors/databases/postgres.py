"""A database in PostgreSQL.

Nothing is set or prepared beyond the end of a transaction, so a pooler may give the next one to another client.
"""

import re
from collections.abc import Generator, Iterable, Mapping
from typing import Any

import pyarrow as pa

from flowkb.connectors.databases import postgres_columns as types
from flowkb.connectors.databases.database import Database
from flowkb.connectors.databases.exact_values import ColumnCapacity, DecimalPlaces, FloatBits, PlacesOfSecond, WholeDays
from flowkb.connectors.databases.postgres_columns import PostgresColumn
from flowkb.connectors.databases.postgres_copy import copy_in, copy_out
from flowkb.connectors.extras import needed
from flowkb.kb.dictionary.model import LONGEST_POSTGRES_NAME
from flowkb.kb.errors import InputError, RunError
from flowkb.kb.xlm.conventions import quote_value, quoted

#: How values are spelt, whatever the server, the database or the login has set.
VALUE_SETTINGS = {
    "DateStyle": "ISO",
    "IntervalStyle": "postgres",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "standard_conforming_strings": "on",
}
#: The column that is created for each of Arrow's types, decimals aside.
_COLUMN_TYPES = {
    "string": "text",
    "int64": "bigint",
    "double": "double precision",
    "bool": "boolean",
    "date32[day]": "date",
    "binary": "bytea",
    "timestamp[us, tz=UTC]": "timestamptz",
}
#: The columns that the login may read, and whether each has a collation other than the database's, whose id is 100.
_READABLE_COLUMNS = """
SELECT attname, attcollation NOT IN (0, 100) FROM pg_attribute
WHERE attrelid = to_regclass(%(table)s) AND attnum > 0 AND NOT attisdropped
  AND has_column_privilege(attrelid, attnum, 'SELECT')
ORDER BY attnum
"""
#: The tables that this session has locked, and whose file is not the one that its snapshot knows.
_REWRITTEN = """
SELECT relation::regclass::text FROM pg_locks LEFT JOIN pg_class ON pg_class.oid = relation
WHERE pid = pg_backend_pid() AND locktype = 'relation' AND pg_get_indexdef(relation) IS NULL
  AND (relfilenode IS NULL OR relfilenode NOT IN (0, pg_relation_filenode(relation)))
"""


def check_names(names: Iterable[str], step: str) -> None:
    """Refuse a name that PostgreSQL would cut short. It does so without an error, so two names could become one."""
    for name in names:
        if len(name.encode()) > LONGEST_POSTGRES_NAME:
            cause = f"PostgreSQL keeps only {LONGEST_POSTGRES_NAME} bytes, so shorten it."
            raise InputError(f"{step} has the name {name!r}. {cause}")


class PostgresDatabase(Database):
    def __init__(self, connection: str) -> None:
        psycopg = needed("psycopg", "PostgreSQL")
        super().__init__("PostgreSQL", psycopg.Error)
        #: Whether its transaction reads in a snapshot that another has exported.
        self._has_older_snapshot = False
        url = re.sub(r"^postgres(?:ql)?\+\w+://", "postgresql://", connection)
        with self.driver_errors():
            self.link = psycopg.connect(url, connect_timeout=20, client_encoding="UTF8", prepare_threshold=None)

    def begin_reading(self, snapshot: str = "") -> None:
        """Start a transaction in which all queries see the same rows: those of an exported `snapshot`, if given."""
        self.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        if snapshot:
            self.execute(f"SET TRANSACTION SNAPSHOT {quote_value(snapshot)}")
            self._has_older_snapshot = True
        self.set_local({**VALUE_SETTINGS, "TimeZone": "UTC"})

    def set_local(self, settings: Mapping[str, str]) -> None:
        """Change these settings until the transaction ends."""
        self.execute("; ".join(f"SET LOCAL {name} = {quote_value(value)}" for name, value in settings.items()))

    def commit(self) -> None:
        try:
            super().commit()
        except RunError as error:
            if self.link.broken:
                error.message += " The server did not answer, so check whether it has the rows"
            raise

    def interrupt(self) -> None:
        self.link.cancel_safe()

    def refuse_rewritten(self) -> None:
        """Fail if a table that this transaction uses has been truncated or made anew since its snapshot.

        A snapshot keeps the rows that DELETE and UPDATE remove, but would show such a table as empty.
        """
        rewritten = [name for (name,) in self.rows(_REWRITTEN)]
        if rewritten:
            raise RunError(f"The table {rewritten[0]} was rewritten during the run. Run the flow again.")

    def existing(self, table: str) -> str | None:
        for spelling in dict.fromkeys((table, table.lower())):
            ((name,),) = self.rows("SELECT to_regclass(%(name)s)::text", name=self._as_spelt(spelling))
            if name:
                return str(name)
        return None

    def columns_of(self, table: str) -> list[PostgresColumn]:
        """The columns that the login may read. The table is locked against changes of its definition from now on."""
        name = self.table(table)
        has_own_collation = dict(self.rows(_READABLE_COLUMNS, table=name))
        # If there are none, the server says why.
        chosen = ", ".join(map(quoted, has_own_collation)) or "*"
        columns = []
        for column in self._result_columns(f"SELECT {chosen} FROM {name}"):
            columns.append(column._replace(has_own_collation=has_own_collation.get(column.name, False)))
        return columns

    def read(self, table: str, schema: Any) -> Generator[list[Any], None, None]:
        values = []
        for column, kind in zip(self.described(table, schema.names), schema.types, strict=True):
            values.append(column.as_text() if pa.types.is_string(kind) else column.as_value())
        if self._has_older_snapshot:
            self.refuse_rewritten()
        return self.fetch(f"SELECT {', '.join(values)} FROM {self.table(table)}", schema)

    def fetch(self, query: str, schema: Any) -> Generator[list[Any], None, None]:
        """The query's columns, some rows at a time, in a form that `fitted` takes for this schema."""
        type_ids = [column.type_id for column in self._result_columns(query)]
        with self.driver_errors():
            yield from copy_out(self.link, query, type_ids, schema)

    def insert(self, table: str, schema: Any, batches: Iterable[Any]) -> None:
        check_names([*self._name_parts(table), *schema.names], f"The table {table}")
        super().insert(table, schema, batches)

    def _result_columns(self, query: str) -> list[PostgresColumn]:
        """The columns that a query would give. It is not run."""
        with self.driver_errors():
            described = self.link.execute(f"SELECT * FROM ({query}) AS result LIMIT 0").description or ()
        return [PostgresColumn(column.name, column.type_code, column.precision, column.scale) for column in described]

    def _declared(self, kind: Any) -> str:
        if pa.types.is_decimal(kind):
            return f"numeric({kind.precision},{kind.scale})"
        return _COLUMN_TYPES[str(kind)]

    def _stored_kind(self, kind: Any, column: PostgresColumn) -> Any:
        if pa.types.is_timestamp(kind) and column.type_id == types.DATE:
            return pa.date32()
        if column.type_id == types.MONEY and not pa.types.is_string(kind) and self._one_in_money() != 1:
            raise RunError(
                f"{column.name} is money, and the server's lc_monetary does not use a point as the decimal mark."
            )
        return kind

    def _capacity(self, column: PostgresColumn) -> ColumnCapacity | None:
        if column.type_id in (types.TIMESTAMP, types.TIMESTAMPTZ) and column.precision is not None:
            return PlacesOfSecond(column.precision)
        if column.type_id == types.DATE:
            return WholeDays()
        if column.type_id == types.NUMERIC and column.scale is not None:
            return DecimalPlaces(column.scale)
        if column.type_id == types.MONEY:
            return DecimalPlaces(-self._one_in_money().as_tuple().exponent)
        if column.type_id in types.FLOATS:
            return FloatBits(32 if column.type_id == types.REAL else 64)
        return None

    def _one_in_money(self) -> Any:
        """What the server takes the text 1.00 for as money, with the places that money has there."""
        ((one,),) = self.rows("SELECT CAST(CAST('1.00' AS money) AS numeric)")
        return one

    def _load(self, target: str, schema: Any, batches: Iterable[Any]) -> None:
        copy_in(self.link, target, batches)
