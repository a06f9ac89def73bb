"""What follows from a flow: what its names mean, its order, its subflows and its lineage."""
