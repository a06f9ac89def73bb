"""Why something holds: a triple, a subtype, or a step by a rule of the user's."""
