"""Tables in SQLite, DuckDB and PostgreSQL.

| Module | Its job |
|---|---|
| `connection` | The way in. Opens the database that a connection names, and reads a table |
| `database` | What an open database can do. `sqlite`, `duckdb_file` and `postgres` each have one kind |
| `table_names` | How a flow spells a table and its schema |
| `postgres_columns`, `postgres_copy` | PostgreSQL's types, and moving its rows to and from Arrow |
| `table_writer` | Writes a run's tables, and refuses where anything else would be lost |
| `exact_values` | Finds the values that a column would round |
| `sqlite_tables`, `duckdb_tables`, `postgres_tables` | What the writer must ask of each kind, and tell it |
"""
