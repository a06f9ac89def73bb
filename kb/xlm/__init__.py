"""xLM 1.0 (Simitsis and Wilkinson, HPE-2016-90): the model of a flow, and its encodings.

Section numbers in this package are those of that specification.

- `model` has the constructs, and `conventions` says how flowkb records its own additions in them.
- `structure`, `roles`, `params`, `templates` and `frames` say what a flow means. `param_writer` makes params of terms.
- `xml_encoding` and `json_encoding` go through one tree of elements (`markup`, `from_tree`, `to_tree`). `from_rdf`,
  `to_rdf` and `to_turtle` are the third encoding. All follow the table in `layout`, and none loses anything.
- `paths`, `passwords` and `pe_facts` look after a flow's settings when it is moved, written or checked.
- `connections` tells the kinds of database apart.
- `question_record` keeps in a flow the question that it was planned for, and `used_terms` lists what it uses.
"""
