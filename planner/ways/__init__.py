"""The ways from one table's rows to a value, found in the graph of keys.

    lineitem --look-up--> orders --look-up--> customer --look-up--> nation.n_name
    customer --fan-out--> orders --fan-out--> lineitem.l_shipmode

Each join of a way has a whole key on one side. Towards the key it is a *look-up*, which gives one row at most. Away
from it, it is a *fan-out*, which may give many. A way may also call PEs, to make a key or the value itself.

| Module | Its job |
|---|---|
| `model` | Steps and values, of which ways are made |
| `derivations` | The values that PEs can make from others |
| `tables` | The tables, as the index that is made at registration finds them |
| `key_graph` | The joins that their keys allow |
| `dead_ends` | The tables from which look-ups lead to no target |
| `scope` | The rows that can be reached from one, with ever more fan-outs |
| `way_search` | The best ways to a type, through its roles |
| `keyed_goals` | Whether a plain goal needs a join by keys |
| `versions` | Look-ups that also match a partition, or the version that is valid at a time |
| `determination` | Which steps give one row at most for a row of another |
"""
