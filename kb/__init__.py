"""The store and what lives in it: sources, SPARQL, types and PEs, and xLM flows. Private."""
