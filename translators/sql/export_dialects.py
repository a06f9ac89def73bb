"""The dialect that a script is written in, and sqlglot's help with those that flowkb has not been tested against."""

from dataclasses import replace
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.dialects.dialect import NormalizationStrategy
from sqlglot.errors import SqlglotError

from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.errors import InputError
from flowkb.relational.sql.dialects import Dialect, dialect_of
from flowkb.translators.sql.names import exact
from flowkb.translators.sql.syntax import DIRECT

#: The dictionary's engine with only what every database means alike.
CORE = "core-sql"


def export_dialect(name: str, dictionary: Dictionary) -> Dialect:
    """How to write for the dialect of this name. A script is for people, so names have quotes only where they must."""
    engine = dictionary.engine_name(name) if dictionary.engine(name) else CORE
    if name in DIRECT or engine != name:
        own = dialect_of(name)
        return Dialect(
            engine,
            exact,
            collation=own.collation,
            has_narrow_decimals=own.has_narrow_decimals,
            full_join_needs_equality=own.full_join_needs_equality,
        )

    def quoted_name(identifier: str) -> str:
        return _with_quoted_names(exp.to_identifier(identifier, quoted=exact(identifier) != identifier), name)

    return replace(dialect_of(name), name=quoted_name, text=lambda value: exp.Literal.string(value).sql(name))


def transpiled(statement: str, dialect: str) -> str:
    """A statement in PostgreSQL's syntax, as sqlglot writes it for another dialect."""
    try:
        return _with_quoted_names(sqlglot.parse_one(statement, "postgres"), dialect)
    except SqlglotError as error:
        raise InputError(f"The flow cannot be written for {dialect}: {str(error).splitlines()[0]}") from None


def _with_quoted_names(tree: Any, dialect: str) -> str:
    """The dialect's keywords are not known, so each name is folded as the dialect would, and then put in quotes."""
    found = sqlglot.Dialect.get_or_raise(dialect)
    if dialect == "sqlite":
        # It takes a name in double quotes for text, if it has no such column.
        found.IDENTIFIER_START = found.IDENTIFIER_END = "`"
    if found.normalization_strategy in (NormalizationStrategy.UPPERCASE, NormalizationStrategy.LOWERCASE):
        for name in tree.find_all(exp.Identifier):
            found.normalize_identifier(name)
    return found.generate(tree, identify=True, pretty=True, unsupported_level=sqlglot.ErrorLevel.RAISE)
