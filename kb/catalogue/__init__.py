"""The types and PEs of a snapshot as plain values, and the names by which users know them."""
