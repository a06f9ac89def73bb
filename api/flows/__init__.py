"""Flows to and from files: in an encoding of xLM, in another language, or as a picture.

An *encoding* is XML, JSON or Turtle, and holds all of a flow. A *script* is a flow in another *language*: SQL,
PigLatin, PDI or Hop. Reading validates nothing, so `api.validation` can use it. Exporting asks `validity` first.
"""
