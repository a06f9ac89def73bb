"""The one reader and the one writer of each kind of data. Every engine uses these, and so gets the same rows."""
