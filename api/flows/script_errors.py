"""Errors of a translator, as a user is to see them: with the file's name, and never as a RecursionError."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from flowkb.kb.errors import InputError
from flowkb.relational.limits import LimitError

#: sqlglot takes some 25 calls for each bracket, and generated SQL has many.
_RECURSION_LIMIT = 5000


@contextmanager
def errors_located_in(file: str | None) -> Iterator[None]:
    """Run a translator with room to recurse. An error of its that names no file gets this one."""
    former_limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(former_limit, _RECURSION_LIMIT))
    try:
        yield
    except RecursionError:
        raise InputError("this script is nested too deeply to be translated.", file) from None
    except LimitError as error:
        raise InputError(error.message, error.file or file, error.line, error.column) from None
    except InputError as error:
        error.file = error.file or file
        raise
    finally:
        sys.setrecursionlimit(former_limit)
