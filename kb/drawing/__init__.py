"""A flow for people: as a picture in DOT, SVG, Mermaid or a terminal, and in words. And the joins of tables."""
