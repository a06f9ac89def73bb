"""SQL scripts, in and out. `importer.py` reads a script as a flow, and `exporter.py` writes a flow as a script.

Reading goes from text to *trees* (sqlglot's syntax trees, whose parts are *nodes*), and from trees to relations. An
expression becomes a *term*, which is flowkb's own form of it. A *scope* is one SELECT while it is read: its rows so
far, and what each name stands for. Every clause adds relations to those rows:

    SELECT rider, SUM(seconds) AS total FROM trips
    WHERE seconds > 400 AND rider IN (SELECT name FROM members)
    GROUP BY rider ORDER BY total DESC LIMIT 3

    FROM trips             Scan(trips)                                  from_clause.py, tables.py
    seconds > 400          Filter(seconds > 400)                        from_clause.py, expressions.py
    rider IN (...)         SemiJoin(Scan(members), on rider = name)     subqueries.py
    GROUP BY, SUM          Group(by rider; total := SUM(seconds))       aggregation.py
    the select list        Project(rider, total)                        query_endings.py
    ORDER BY, LIMIT        Limit(3, by total descending)                query_endings.py
    the statement          Sink(FlowOutput)                             importer.py

The modules that read, from the top down. No group imports from a group above it.

    Statements    importer            a script, statement by statement
                  table_changes       CREATE, INSERT, DELETE and DROP
    Queries       queries             WITH, and the order in which the clauses of a SELECT are read
                  set_operations      UNION, INTERSECT and EXCEPT
                  query_endings       the result's columns, DISTINCT, ORDER BY and LIMIT
    Expressions   expressions         which module reads which kind of node
                  subqueries          EXISTS, IN, ANY and scalar subqueries, as joins
                  windows             a function with OVER
    Clauses       frame_clause        ROWS, RANGE and GROUPS in an OVER
                  aggregation         a Group for each grouping set
                  aggregate_calls     finding a query's aggregates, and reading each
                  group_clause        the keys of GROUP BY, with ROLLUP, CUBE and GROUPING SETS
                  select_list         the items after SELECT, with each star expanded
                  from_clause         tables, joins and plain conditions
                  table_functions     VALUES, series and UNNEST
                  correlation         a subquery that uses columns of the query around it
    Functions     calls               a function, by the dictionary's mappings
                  casts, arithmetic   CAST, and + - / (with sums)
                  decimal_quantiles   DuckDB's median and quantile_cont of decimals
                  text_patterns       LIKE, TRIM and regular expressions
    State         scope_reader        what all of the above read expressions and nested queries with
                  templates           the SQL that an export wrote for a function, recognised again
                  tables              the tables that a script can read (with table_files and file_options)
                  registered_tables   the catalogue's sources, as tables
                  scope               the rows and names of one SELECT
    Text          syntax              parsing
                  dialects            what a dialect means by common syntax (with letter_case)
                  trees, places       the shapes of nodes; their lines and texts, for errors

SQL nests: a query has expressions, which have queries. The modules do not, since a clause reaches a nested query only
through the protocol `scope_reader.Queries`, which `queries.QueryReader` fulfils.

Writing is shorter, because each relation prints its own SQL. `exporter.py` makes statements of that, with
`export_dialects.py`, `export_tables.py`, `export_files.py` and `names.py`.
"""
