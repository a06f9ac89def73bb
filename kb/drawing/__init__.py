"""A flow for people: as a picture, and in words."""
