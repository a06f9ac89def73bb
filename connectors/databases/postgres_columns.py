"""The types of PostgreSQL's columns. One that flowkb lacks, such as json or an array, is read as text."""

from typing import NamedTuple

from flowkb.kb.xlm.conventions import quoted

# The ids of PostgreSQL's types.
BOOLEAN = 16
BYTEA = 17
BIGINT = 20
SMALLINT = 21
INTEGER = 23
TEXT = 25
REAL = 700
DOUBLE = 701
MONEY = 790
INET = 869
PADDED_CHAR = 1042
VARCHAR = 1043
DATE = 1082
TIMESTAMP = 1114
TIMESTAMPTZ = 1184
NUMERIC = 1700
UUID = 2950

INTEGERS = (SMALLINT, INTEGER, BIGINT)
FLOATS = (REAL, DOUBLE)
TEXTS = (TEXT, VARCHAR, PADDED_CHAR)
TIMES = (DATE, TIMESTAMP, TIMESTAMPTZ)


class PostgresColumn(NamedTuple):
    name: str
    #: For a domain, that of the type which it is based on.
    type_id: int
    #: Those of a numeric that declares them. A timestamp may have a precision too.
    precision: int | None
    scale: int | None
    has_own_collation: bool = False

    def as_text(self) -> str:
        """SQL for the value as psql shows it, but with `true` for `t`. Two such are equal only if their bytes are.

        A `char(n)` loses its padding, which PostgreSQL ignores too: with it, `'a'` would equal no value of a `char(3)`.
        """
        name = quoted(self.name)
        if self.type_id in (TEXT, VARCHAR):
            text = name
        elif self.type_id == INET:
            # A cast would add a netmask.
            text = f"CASE WHEN {name} IS NOT NULL THEN concat({name}) END"
        else:
            text = f"CAST({name} AS text)"
        # A column's collation may ignore letter case. That of a database cannot.
        return f'{text} COLLATE "default"' if self.has_own_collation else text

    def as_value(self) -> str:
        """SQL for the value where no text is wanted. That of money would have the marks of the server's locale."""
        name = quoted(self.name)
        return f"CAST({name} AS numeric)" if self.type_id == MONEY else name
