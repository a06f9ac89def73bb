"""xLM's dictionary (section 5): the logical names, and what each engine calls them."""
