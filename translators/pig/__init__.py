"""PigLatin scripts, in and out.

Pig's data is nested and a flow's is flat. So an import never builds a bag: it keeps what each *alias* stands for as a
`PigTable`, which is a flat relation and a description of Pig's fields in terms of that relation's columns.

    trips  = LOAD 'trips' AS (rider, seconds:int);            Scan, and a Project that casts
    groups = GROUP trips BY rider;                            the distinct riders, each with a Bag that points at trips
    totals = FOREACH groups GENERATE group, SUM(trips.seconds);     only now a Group(trips; by rider; SUM(seconds))
    DUMP totals;                                              Sink

A statement that a flow cannot say raises `UnknownConstructError`, and becomes an engine-specific node. A fault that Pig
would refuse too raises `InputError`, with its line.

Reading a script starts at `importer.read`:

- Text: `syntax.py` and `pig.lark` parse it, after `parameters.py` has filled in its parameters.
- The model: `fields.py` has tables, fields and values, and `lookup.py` finds a field. `frames.py` has the row that an
  expression sees, with the aggregates that it asks for.
- Expressions: `expressions.py`, with `type_rules.py` for casts, `calls.py` for functions, `bags.py` for aggregates,
  `pieces.py` for split text and `durations.py` for times.
- Statements: `operators.py` hands each to `foreach.py` (with `flatten.py`), `order.py` or `multi_input.py`.
  `storage.py` has LOAD, STORE and DUMP, with `paths.py` for Hadoop's paths and `nested_text.py` for stored tuples.
  `foreign.py` makes the engine-specific nodes.

Writing one starts at `exporter.write`, which lowers the flow and writes a statement for each relation that is left:

- `printer.py` writes expressions, after `corrections.py` has rewritten those that Pig would work out differently.
  `names.py` gives names that Pig allows.
- `files.py` chooses loaders and storers, and `cells.py` parses the cells that those cannot.

Both directions find loaders and storers in the dictionary through `forms.py`.
"""
