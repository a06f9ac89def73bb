"""From a plan to a flow: naming steps, binding fields and options, pruning, and writing xLM."""
