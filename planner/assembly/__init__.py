"""From the plan of a plain goal to a flow. `answers/` does that for a question, and shares some of these modules.

A plan's tree says which steps there are. Assembly decides which field goes to which input, and then makes relations of
the plan. `stages` defines the terms: stage, field, socket.

Binding is done for every plan that is listed, since a plan shows its bindings. `bound_plan` runs it:

| Module | Its job |
|---|---|
| `outline`, `stage_names` | Names each node of the tree, and lists the fields that fit each of its sockets |
| `composite_keys` | Gives a join further sockets, where a key has several fields |
| `settings` | Matches the user's --bind and --set to the stages |
| `field_binder`, `feasibility` | Chooses the field for each socket, or leaves the choice to the user |
| `constrained_feasibility` | Offers only the fields with which a plan satisfies its constraints |
| `grain`, `join_homes` | Follows the keys, to see which side of each join has the rows to keep |
| `plain_meaning` | Says what a bound plan means, so that a flow can be planned again with the same meaning |

Relations are made only for the plan that is picked. `planned_flow` runs that, and has `relational/` write the xLM:

| Module | Its job |
|---|---|
| `look_up_calls` | Moves a step before the join that looks its inputs up, or else says that it needs a guard |
| `guarded_calls` | Calls a PE for only the rows that found a match, unless it gives null anyway |
| `branch_relations` | Makes a relation of each stage, with only the columns that are needed |
| `column_names` | Names those columns |
| `pe_records` | Works out the paths, options and facts that a node records of its PE |
"""
