"""DuckDB's SQL. Every name is quoted, so none is ever taken for a keyword."""

from flowkb.engines.compiling.expressions import Dialect

DIALECT = Dialect(
    "duckdb", lambda name: '"' + name.replace('"', '""') + '"', lambda text: "'" + text.replace("'", "''") + "'", "$"
)
