"""DuckDB's SQL. Every name is quoted, so none is ever taken for a keyword."""

from flowkb.engines.compiling.expressions import Dialect
from flowkb.kb.xlm.conventions import quote_value, quoted

DIALECT = Dialect("duckdb", quoted, quote_value, "$")
