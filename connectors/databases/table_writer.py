"""Writing a run's tables: all that can fail is done here, and only the commits are left.

A sink replaces the rows of a table only if nothing else is lost by that. These would be, and so are refused:
the data of a registered source, values in a column that the sink does not write, and rows of another table.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from flowkb.connectors.databases.connection import connected, postgres_transaction
from flowkb.connectors.databases.database import INSTEAD_OF_REPLACING, Database, TableColumn
from flowkb.connectors.databases.postgres import PostgresDatabase
from flowkb.connectors.databases.postgres_tables import PostgresTables, is_lock_timeout
from flowkb.connectors.databases.sqlite import SqliteDatabase
from flowkb.connectors.databases.sqlite_tables import SqliteTables
from flowkb.connectors.databases.table_names import name_parts, table_name
from flowkb.kb.errors import RunError, listing
from flowkb.kb.overwrite_guard import GuardedTable, database_of
from flowkb.kb.xlm.connections import is_server
from flowkb.kb.xlm.conventions import quote_value, quoted

#: The table in which a database keeps how far each stream has been written to it.
LEDGER = "flowkb_ledger"
#: A default that gives each new row a value of its own: a number, the time, or a random id.
_STAMP = re.compile(
    r"(?i)nextval\(|now\(|'now'|today\(|current_(date|time)|localtime|_timestamp\(|unixepoch\(\)"
    r"|random\w*\(|uuid_?\w*\("
)
_QUOTED_TEXT = re.compile(r"'[^']*'")
_SHARING_ADVICE = "Give them the same connection."
#: How long a sink waits for a lock that another sink of its run may hold.
_LOCK_WAIT_SECONDS = 30


class MicroBatch(NamedTuple):
    """A stream's rows, which Spark gives again after a restart unless it saw them finish."""

    stream: str
    number: int


@dataclass(frozen=True)
class TableWrite:
    connection: str
    table: str
    #: `replace` or `append` the rows of a table that exists, or `create` one and fail if it does.
    mode: str
    schema: Any
    rows: Callable[[], Iterable[Any]]
    #: The registered sources in this database.
    guarded: Sequence[GuardedTable] = ()
    micro_batch: MicroBatch | None = None

    @property
    def title(self) -> str:
        return table_title(self.connection, self.table)


def table_title(connection: str, table: str) -> str:
    """What a message calls the table."""
    return f"the table {table} in {database_of(connection)}"


class _Tables(Protocol):
    """What each kind of database is asked and told about the tables that are written."""

    def columns(self, table: str) -> list[TableColumn]: ...

    def names_that_read(self, table: str) -> set[str]: ...

    def empty(self, tables: Sequence[str]) -> list[str]: ...

    def finish(self, tables: Sequence[str], /) -> list[str]: ...


class Transaction(NamedTuple):
    """An open connection, and the writes that it commits together."""

    database: Database
    writes: list[TableWrite]


def write_uncommitted(writes: Sequence[TableWrite], connections: ExitStack) -> list[Transaction]:
    """A transaction for each connection, which has passed every constraint. They are to be committed in this order."""
    by_database: dict[str, list[Transaction]] = {}
    for connection, own_writes in _by_connection(writes).items():
        database = connections.enter_context(connected(own_writes[0].connection, is_written=True))
        identity = _postgres_tables(database).identity() if is_server(connection) else connection
        by_database.setdefault(identity, []).append(Transaction(database, own_writes))
    written = []
    # Every run takes its locks in one order, so that no two can wait for each other.
    for identity in sorted(by_database):
        transactions = by_database[identity]
        if isinstance(transactions[0].database, PostgresDatabase):
            _write_to_postgres(transactions)
        else:
            _write_to_file(*transactions[0])
        written += transactions
    return written


def _by_connection(writes: Sequence[TableWrite]) -> dict[str, list[TableWrite]]:
    """The writes of each file, and of each connection to PostgreSQL as it is spelt.

    Any part of the latter, such as its login, its options or its socket's folder, may decide where the rows go.
    """
    grouped: dict[str, list[TableWrite]] = {}
    for write in writes:
        connection = write.connection
        if not is_server(connection):
            connection = database_of(connection)
        grouped.setdefault(connection, []).append(write)
    return grouped


def _write_to_file(database: Database, writes: list[TableWrite]) -> None:
    if isinstance(database, SqliteDatabase):
        sqlite_tables = SqliteTables(database)
        sqlite_tables.begin()
        _write_all(database, sqlite_tables, writes)
        return
    # DuckDB takes time to load, and a run that writes to another database may not need it.
    from flowkb.connectors.databases.duckdb_file import DuckdbDatabase
    from flowkb.connectors.databases.duckdb_tables import DuckdbTables

    assert isinstance(database, DuckdbDatabase)
    duckdb_tables = DuckdbTables(database)
    duckdb_tables.begin()
    _write_all(database, duckdb_tables, writes)


def _postgres_tables(database: Database) -> PostgresTables:
    assert isinstance(database, PostgresDatabase)
    return PostgresTables(database)


def _write_to_postgres(transactions: list[Transaction]) -> None:
    """Write through each connection to one database.

    None commits until all have written, so one that waited for another's lock would wait for ever. The server sees no
    deadlock in that, since the lock's holder waits only for this process.
    """
    names = []
    for transaction in transactions:
        names += [write.table for write in transaction.writes]
    # The one that commits last keeps other runs from the tables of all.
    *earlier, last = transactions
    _postgres_tables(last.database).begin(names)
    for transaction in earlier:
        _postgres_tables(transaction.database).begin([])
    if earlier:
        _refuse_shared_tables(transactions)
    first, *later = transactions
    _write_all(first.database, _postgres_tables(first.database), first.writes)
    for transaction in later:
        _write_beside_others(transaction)


def _refuse_shared_tables(transactions: list[Transaction]) -> None:
    taken: set[str] = set()
    for transaction in transactions:
        tables = _postgres_tables(transaction.database)
        own = {tables.qualified_name(write.table) for write in transaction.writes}
        shared = own & taken
        if shared:
            cause = "through different connections, which could deadlock"
            raise RunError(f"Two sinks write the table {min(shared)} {cause}. {_SHARING_ADVICE}")
        taken |= own


def _write_beside_others(transaction: Transaction) -> None:
    """Write while the run's other connections hold locks, to which a foreign key, a view or a trigger may lead."""
    tables = _postgres_tables(transaction.database)
    tables.limit_lock_waits(_LOCK_WAIT_SECONDS)
    try:
        _write_all(transaction.database, tables, transaction.writes)
    except RunError as error:
        if is_lock_timeout(error):
            cause = "Another sink writes to this database through another connection, and may hold the lock."
            error.message = f"{error.message.rstrip('.')}. {cause} {_SHARING_ADVICE}"
        raise


def _write_all(database: Database, tables: _Tables, writes: list[TableWrite]) -> None:
    writes = [write for write in writes if _is_new(database, write)]
    _refuse_clashes(database, writes)
    replaced = [write for write in writes if write.mode == "replace" and database.existing(write.table)]
    for write in replaced:
        _refuse_registered(tables, write)
        _refuse_unwritten_values(database, tables, write)
    if isinstance(tables, SqliteTables):
        _refuse_renumbering(database, tables, replaced)
    # A table is filled after those that it refers to, and so is emptied before them.
    harmed = tables.empty([write.table for write in reversed(replaced)])
    _refuse_harm(replaced, harmed, "would also delete or change rows of")
    for write in writes:
        with _writing([write]):
            database.insert(write.table, write.schema, write.rows())
    with _writing(writes):
        orphaned = tables.finish([write.table for write in writes])
    _refuse_harm(replaced, orphaned, "would remove rows that are referred to by")


@contextmanager
def _writing(writes: Sequence[TableWrite]) -> Iterator[None]:
    """What the database refuses meanwhile is said to be about these tables."""
    try:
        yield
    except RunError as error:
        raise RunError(f"Writing {listing(write.title for write in writes)} failed. {error.message}") from error


def _is_new(database: Database, write: TableWrite) -> bool:
    """Whether these rows are still to be written. A micro-batch is entered in the ledger, in the same transaction."""
    if write.micro_batch is None:
        return True
    stream, number = quote_value(write.micro_batch.stream), write.micro_batch.number
    name = database.beside(write.table, LEDGER)
    if not database.existing(name):
        database.execute(f"CREATE TABLE {database.table(name)} (stream TEXT PRIMARY KEY, last_batch BIGINT NOT NULL)")
    ledger = database.table(name)
    if database.rows(f"SELECT 1 FROM {ledger} WHERE stream = {stream} AND last_batch >= {number}"):
        return False
    database.execute(
        f"INSERT INTO {ledger} VALUES ({stream}, {number}) ON CONFLICT (stream) DO UPDATE SET last_batch = {number}"
    )
    return True


def _refuse_clashes(database: Database, writes: list[TableWrite]) -> None:
    modes: dict[str, list[str]] = {}
    for write in writes:
        if write.mode == "create" and database.existing(write.table):
            advice = "To replace it, use DROP TABLE first in the script, or CREATE OR REPLACE TABLE."
            raise RunError(f"The table {write.table} exists already, and the flow is to create it. {advice}")
        same_table = modes.setdefault(database.table(write.table), [])
        same_table.append(write.mode)
        if len(same_table) > 1 and write.mode != "append":
            raise RunError(f"Two sinks write the table {write.table}, and one would undo the other. Give each its own.")


def _refuse_registered(tables: _Tables, write: TableWrite) -> None:
    if not write.guarded:
        return
    affected = tables.names_that_read(write.table)
    for guarded in write.guarded:
        name = guarded.table
        if not isinstance(tables, SqliteTables):
            name = table_name(*name_parts(name))
        if isinstance(tables, PostgresTables) and _depends_on_search_path(guarded, write, affected):
            name = _qualified_by_source(guarded, write)
        if name in affected or name.lower() in affected:
            raise RunError(f"The flow cannot write: {guarded.refusal(write.table)}")


def _depends_on_search_path(guarded: GuardedTable, write: TableWrite, affected: set[str]) -> bool:
    """Whether the source names an affected table without its schema, and through another connection than the sink."""
    if guarded.connection == write.connection:
        return False
    *schema, name = name_parts(guarded.table)
    without_schema = {name_parts(other)[-1] for other in affected}
    return not schema and not without_schema.isdisjoint((name, name.lower()))


def _qualified_by_source(guarded: GuardedTable, write: TableWrite) -> str:
    """The source's table with its schema. Only its own connection can say, since a login too may set a search path."""
    try:
        with postgres_transaction(guarded.connection) as database:
            return PostgresTables(database).qualified_name(guarded.table)
    except RunError as error:
        cause = f"the table {write.table} may be the data of the source {guarded.source}, whose connection failed"
        raise RunError(f"The flow cannot write: {cause}. {error.message}") from error


def _refuse_unwritten_values(database: Database, tables: _Tables, write: TableWrite) -> None:
    written = database.column_names(write.table, write.schema.names)
    lost = []
    for column in tables.columns(write.table):
        if column.name not in written and _has_own_values(database, write.table, column):
            lost.append(column.name)
    if lost:
        cause = f"would lose the values of {listing(lost)}, which the flow does not write"
        raise RunError(f"Replacing the rows of the table {write.table} {cause}. {INSTEAD_OF_REPLACING}")


def _has_own_values(database: Database, table: str, column: TableColumn) -> bool:
    """Whether the column holds anything but what the database puts there by itself."""
    if column.is_generated or _is_stamp(column.default):
        return False
    value, default = quoted(column.name), f"({column.default or 'NULL'})"
    if isinstance(database, SqliteDatabase):
        differs = f"{value} IS NOT {default}"
    else:
        # Some types, such as json, can be compared only as text.
        differs = f"CAST({value} AS text) IS DISTINCT FROM CAST(CAST({default} AS {column.type}) AS text)"
    return bool(database.rows(f"SELECT 1 FROM {database.table(table)} WHERE {differs} LIMIT 1"))


def _is_stamp(default: str) -> bool:
    """Whether a default makes a value for each row. Text in quotes is only text, but for the time that is `'now'`."""
    code = _QUOTED_TEXT.sub(lambda text: text[0] if text[0].lower() == "'now'" else "", default)
    return bool(_STAMP.search(code))


def _refuse_renumbering(database: Database, tables: SqliteTables, replaced: list[TableWrite]) -> None:
    own = {write.table.lower() for write in replaced}
    for write in replaced:
        written = database.column_names(write.table, write.schema.names)
        referring = tables.referring_to_numbers(write.table, written)
        others = sorted(name for name in referring if name.lower() not in own)
        _refuse_harm([write], others, "would give new rows the numbers that are referred to by")


def _refuse_harm(replaced: list[TableWrite], others: list[str], effect: str) -> None:
    if others:
        own = listing(write.table for write in replaced)
        raise RunError(f"Replacing the rows of the table {own} {effect} {listing(others)}. {INSTEAD_OF_REPLACING}")
