"""Asking a graph: the project's own look-ups, and users' queries with their results."""
