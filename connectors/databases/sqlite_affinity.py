"""The kind of value that a column of SQLite prefers, by its declared type (https://sqlite.org/datatype3.html, 3.1)."""

#: The first affinity that has one of its words anywhere in the declared type is the column's.
_AFFINITY_WORDS = {
    "INTEGER": ("INT",),
    "TEXT": ("CHAR", "CLOB", "TEXT"),
    "BLOB": ("BLOB",),
    "REAL": ("REAL", "FLOA", "DOUB"),
}


def affinity_of(declared: str) -> str:
    if not declared:
        return "BLOB"
    for affinity, words in _AFFINITY_WORDS.items():
        if any(word in declared.upper() for word in words):
            return affinity
    return "NUMERIC"
