"""What follows from a store: OWL 2 RL, forward rules, subsumption, proofs and SHACL. Private."""
