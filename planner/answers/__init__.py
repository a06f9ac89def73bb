"""From the solution of a question to its relations.

    a part's rows:   scan -> filter -> join -> ... -> each home row once -> totals --\\
    another part:    ...                                                  -> totals ---- side by side
    then:            conditions on totals -> windows -> conditions on those -> distinct -> order and limit -> sink

| Module | Its job |
|---|---|
| `join_tree` | Puts one part's joins and calls in order, and decides the kind of each join |
| `outline` | Names them as the steps that a plan shows, and that --set and --bind take |
| `reliance` | The keys that a run must check, and the notes that a reader needs |
| `workspace` | Names columns and nodes, and makes the simplest relations |
| `joined_rows` | The relations up to a part's joined rows |
| `totals` | Takes each home row once in its group, totals them, and sets the parts side by side |
| `versions` | The look-up of a partition, or of the version that is valid at a time |
| `series_rows`, `calendar_rows` | A series: its windows, shifts and periods |
| `partial_totals` | The totals of each day, which stand in for its rows under a window |
| `windows` | Shares, ranks and running totals |
| `result` | Order and limit, the sink, and the flow |
"""
