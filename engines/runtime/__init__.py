"""What a running program needs, whichever engine it is on. Nothing here reads a flow or a store."""
