"""The ways in which a snapshot is made: in full, by adding to the last, or again after damage."""
