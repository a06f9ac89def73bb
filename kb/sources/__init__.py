"""From the bytes of a file to what it says: triples, a rule or a flow."""
