"""From a flow to PDI.

- `transformation.py` lowers a flow's relations, and has each written. `job.py` writes a job and its transformations.
- `operators.py` has the steps for each operator, and `stores.py` those for files, tables and listed rows, whose paths
  and connections are in `locations.py`.
- `calculation.py` turns an expression into steps, with `conditions.py` for a condition, `text_rewrites.py` for
  the functions of text that PDI lacks, and `powers.py` for the powers of ten that rounding takes.
- `canvas.py` holds the steps so far, and `ktr_file.py` lays them out and writes the XML.
- `empty_text.py` finds where it matters that PDI takes empty text for null.
- `hop_pipeline.py` renames the elements of a pipeline that came from Hop.
"""
