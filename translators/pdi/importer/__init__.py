"""From PDI to a flow.

- `transformation.py` reads a .ktr or an .hpl. `step_graph.py` finds its steps, its hops and an order, and
  `graph_reader.py` goes through them, and puts a stream on each hop.
- `step_types.py` says which function of `steps/` reads each type of step. Such a function is given a `PdiStep`
  (`step.py`), and gives a `PdiStream` (`streams.py`): a relation, with the order of its rows and its fields' masks.
- `settings.py` declares the settings of each type. A step that has any other is engine-specific.
- `conversions.py` has PDI's conversions between data types, as expressions.
- `lazy_fields.py` keeps the text of a field that is read with "Lazy conversion", for an output that copies it.
- `connections.py` finds the database that a step names.
- `formula_syntax.py` parses a Formula step's formula, and `formula_terms.py` makes an expression of it.
- `undeclared_fields.py` adds a field that a step uses and none declares.
- `job.py` reads a .kjb. `job_graph.py` finds its entries and hops, and `job_hazards.py` what a flow would do otherwise.

To read a new type of step, map it to an optype in ontology/dictionary/pdi.ttl, write its function in `steps/`, list
that in `step_types.py`, and declare its settings in `settings.py`.
"""
