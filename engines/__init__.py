"""From a flow to a program for an engine, and all that such a program runs on."""
