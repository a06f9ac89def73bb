"""The errors that flowkb raises on purpose, and the phrases that their messages share."""

from collections.abc import Iterable


class FlowkbError(Exception):
    """The root of every error that flowkb raises. The place of the fault is data, where it has one."""

    def __init__(
        self, message: str, file: str | None = None, line: int | None = None, column: int | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        self.file = file
        self.line = line
        self.column = column

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle the error by its fields, so that it can cross to another process whatever its constructor takes."""
        return Exception.__new__, (type(self), *self.args), self.__dict__

    def __str__(self) -> str:
        where = place(self.file, self.line, self.column)
        return f"{where}: {self.message}" if where else self.message


class InputError(FlowkbError):
    """A file, a name or an argument is wrong."""


class StoreError(FlowkbError):
    """The store is missing, busy, damaged, unwritable, or of a newer format."""


class RunError(FlowkbError):
    """A run failed: on its data, in a PE, or in the engine."""


def missing_extra(purpose: str, extra: str, file: str | None = None) -> InputError:
    """The error for a purpose that needs a library which is not installed."""
    return InputError(f"{purpose} needs the {extra} extra. In flowkb's folder: pip install '.[{extra}]'", file)


def place(file: str | None, line: int | None = None, column: int | None = None) -> str:
    """A position as editors read it: `file:line:column`, less what is unknown."""
    return ":".join(str(part) for part in (file, line, column) if part)


def with_article(noun: str) -> str:
    """The noun after `a` or `an`: `an integer`, `a date`. Most names in U sound as `user` and `URL` do."""
    article = "an" if noun.lower().startswith(("a", "e", "i", "o")) else "a"
    return f"{article} {noun}"


def listing(items: Iterable[str], conjunction: str = "and", most: int = 12) -> str:
    """The items as a sentence lists them: `a, b and c`."""
    words = list(items)
    if len(words) > most:
        words[most:] = [f"{len(words) - most} more"]
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}"


def near_spellings(word: str, known: Iterable[str]) -> list[str]:
    """Up to three known words that are spelt much like this one, in any letter case, nearest first."""
    from difflib import get_close_matches

    by_folded = {candidate.casefold(): candidate for candidate in known}
    return [by_folded[match] for match in get_close_matches(word.casefold(), by_folded, n=3, cutoff=0.7)]


def did_you_mean(suggestions: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing if there is no suggestion."""
    offered = listing(suggestions, "or")
    return f" Did you mean {offered}?" if offered else ""
