"""The one model of an expression, for xLM's params and PEs' outputs alike."""
