"""Pentaho Data Integration's transformations and jobs, in and out, and Apache Hop's pipelines in.

PDI, also called Kettle, keeps a flow as XML. A *transformation* (.ktr) is a graph of *steps*, joined by *hops*.
A hop carries rows in order, and PDI calls their columns *fields*. A field has a *mask*: the Java format by which it is
read from text and written as text. A *job* (.kjb) is a graph of *entries*, most of which run a transformation, and its
hops say what runs after what. Hop's *pipeline* (.hpl) is a transformation with other names for some elements.

An example. This transformation keeps the long trips, and totals them for each rider:

    CsvInput -> FilterRows(seconds > 400) -> MemoryGroupBy(rider; SUM of seconds) -> TextFileOutput

The import takes one step at a time, and gives it to the function in `importer/steps/` that knows its type:

    Scan -> Filter(seconds > 400) -> Group(by rider; total := SUM(seconds)) -> Sink

Each of these also carries a hidden column with the rows' order, which is pruned unless a later step depends on it.
A step that has no engine-neutral equivalent is kept as an engine-specific node, with its XML and the reason.

An imported flow that has not changed is exported as the file that it came from. Any other flow is lowered to simple
operators, and each of those becomes one step or several. What PDI cannot express is refused by the node's name.

    CsvInput -> FilterRows -> SortRows -> GroupBy -> SelectValues -> TextFileOutput

- `importer/` goes from PDI to a flow, and `exporter/` from a flow to PDI. Neither imports the other. Each starts in its
  `transformation.py` or its `job.py`, and has a map in its `__init__.py`.

Both use these:

- `elements.py` reads and builds PDI's XML.
- `vocabulary.py` has the names that both directions must agree on.
- `masks.py` has Java's masks, `variables.py` PDI's variables, and `secrets.py` takes passwords out.
- `subflows.py` says how a job is kept in one flow.
"""
