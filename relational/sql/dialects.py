"""What each engine's SQL has that the dictionary does not say. A dialect is a table of differences."""

from collections.abc import Callable
from dataclasses import dataclass

from flowkb.kb.xlm.conventions import quote_value, quoted


@dataclass(frozen=True)
class Dialect:
    #: The engine whose mappings it takes from the dictionary.
    engine: str
    #: How it writes a name, and a text. Every name is quoted, so none is ever taken for a keyword.
    name: Callable[[str], str] = quoted
    text: Callable[[str], str] = quote_value
    #: What stands before the name of a bound value.
    parameter: str = ":"
    has_semi_join: bool = False
    #: What a window needs in place of an order.
    any_order: str = ""
    #: What follows a text that rows are ordered by, so that they go by code point whatever the database's locale.
    collation: str = ""
    #: Whether a column of integers may have fewer than 64 bits.
    has_narrow_columns: bool = False
    #: Whether it computes with small decimals in fewer digits than the result may need.
    has_narrow_decimals: bool = False
    #: Whether a full join is refused unless one of its conditions is an `=`.
    full_join_needs_equality: bool = False


def _spark_name(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _spark_text(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


DUCKDB = Dialect("duckdb", parameter="$", has_semi_join=True, has_narrow_decimals=True)
POSTGRES = Dialect("postgres", collation=' COLLATE "C"', has_narrow_columns=True, full_join_needs_equality=True)
SPARK = Dialect("spark", _spark_name, _spark_text, has_semi_join=True, any_order="ORDER BY TRUE")
_DIALECTS = {"duckdb": DUCKDB, "postgres": POSTGRES, "spark": SPARK, "spark-streaming": SPARK}


def dialect_of(engine: str) -> Dialect:
    """The engine's dialect. One that is not listed here has standard SQL, with its own mappings."""
    return _DIALECTS.get(engine) or Dialect(engine)
