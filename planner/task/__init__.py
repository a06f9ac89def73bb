"""From a request to the plain task that the search is given. It takes two passes over the catalogue:

1. `reachable` chains forward from the sources, to find the steps that could ever be taken.
2. `grounding` chains back from the goal, keeps the steps that could matter, and numbers them.

Where there are many sources, `suppliers` first says which PEs are worth trying.
Grounding numbers its facts in `facts`, and states what can be joined in `join_keys`. With --engine,
`runnable` says which PEs to leave out. `flowkb.planner.search` defines the terms of a task.
"""
