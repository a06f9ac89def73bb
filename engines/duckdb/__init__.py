"""DuckDB, embedded. `dialect` writes its SQL, and `running` runs a program on it."""
