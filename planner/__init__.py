"""From a goal to a flow. Private.

A *PE* (processing element) takes fields of some types and adds fields of others to each *tuple*, or row. A *goal* is
a list of types, and a *plan* is a tree of PEs and joins whose last tuple has a field of each. A *question* is a goal
with totals, conditions or roles.

A plain goal passes through these, in this order:

| Module | What it makes |
|---|---|
| `request` | What is asked, with every name resolved |
| `task/`, `search/` | The cheapest sets of steps, over numbered facts |
| `plain_plans` | A `plan_tree` of each set, built by `route_trees` and arranged by `step_order` and `join_sides` |
| `checker` | The assurance that the finished tree is a plan |
| `assembly/` | A field for each input, and then relations and xLM |

A goal with `constraints` on its steps and their order has `constrained/` for its search.

`questions/` plans a question along `ways/`, and `answers/` makes its relations. `dead_ends/` says why a goal has no
plan, and `exploration` what else it could have.
"""
