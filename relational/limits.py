"""How large a script may be, and grow. A few lines that each use the last twice could outgrow any machine."""

from collections.abc import Iterator
from contextlib import contextmanager

from flowkb.kb.errors import FlowkbError, InputError

#: Of SQL or PigLatin, in bytes.
LARGEST_SCRIPT = 1_000_000
#: Of PDI or Hop, in bytes.
LARGEST_PDI_FILE = 5_000_000
#: Of all the transformations of one PDI job, in bytes.
LARGEST_PDI_JOB = 20_000_000
#: The statements of a Pig script and the paths of a LOAD; the steps, the entries and the hops of a PDI file.
MOST_STEPS = 2_000
#: Of one node.
MOST_COLUMNS = 2_000
#: Of one GROUP BY. A CUBE of eight keys has as many.
MOST_GROUPING_SETS = 256
#: Roughly, the characters in all the names, expressions and values of variables that one translation makes.
LARGEST_TRANSLATION = 5_000_000
#: In characters.
_LONGEST_PATH = 4000
#: In bytes.
_LONGEST_FILE_NAME = 255


class LimitError(FlowkbError):
    """A limit was passed. That ends the translation, where an InputError might only make one node engine-specific."""


class Budget:
    """The count of the characters that one translation has made, which may not pass LARGEST_TRANSLATION."""

    def __init__(self) -> None:
        self.spent = 0

    def spend(self, characters: int) -> None:
        self.spent += characters
        if self.spent > LARGEST_TRANSLATION:
            raise LimitError(f"the translation grows past {LARGEST_TRANSLATION:,} characters, the limit. Split it.")


def check_count(count: int, most: int, things: str) -> None:
    if count > most:
        raise LimitError(f"this comes to over {most:,} {things}, the limit. Split it.")


def check_path(path: str) -> None:
    """Raise InputError for a path that no file can have, before the system raises an error of its own."""
    longest_name = max(len(name.encode(errors="replace")) for name in path.split("/"))
    if "\0" in path or len(path) > _LONGEST_PATH or longest_name > _LONGEST_FILE_NAME:
        raise InputError(f"no file can be called {path[:60]!r}: that is too long, or has a NUL in it.")


@contextmanager
def on_line(line: int | None) -> Iterator[None]:
    """Give this line of the script to any LimitError that is raised meanwhile and has none."""
    try:
        yield
    except LimitError as error:
        error.line = error.line or line
        raise
