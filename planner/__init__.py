"""From a goal to a flow: the task, the search, the check, assembly and pruning. Private."""
