"""A parser's complaint, turned into the place, the cause and the way out."""

import re
import unicodedata

from flowkb.kb.errors import InputError
from flowkb.kb.sources.text import end_of
from flowkb.kb.vocabulary import PREFIXES

_CURLY_QUOTES = "\u2018\u2019\u201c\u201d\u201e\u00ab\u00bb"
_OTHER_PREFIXES = {"dc": "http://purl.org/dc/elements/1.1/", "foaf": "http://xmlns.com/foaf/0.1/"}


def explain_syntax_error(error: SyntaxError, text: str, file: str) -> InputError:
    """Oxigraph's error on reading the text, at the place where the user must change something."""
    cause = re.sub(r"^Parser error (?:at|between) .*?: ", "", str(error.msg)).rstrip(".")
    if "remote context" in cause.lower() or "LoadDocumentCallback" in cause:
        line = end_of(text[: max(text.find('"@context"'), 0)])[0]
        way_out = "flowkb fetches nothing: put the context itself in the file."
        return InputError(f"the JSON-LD @context is a link to another document, and {way_out}", file, line)
    if not error.lineno:
        return InputError(f"{cause}.", file)
    lines = text.split("\n")
    line = min(error.lineno, len(lines))
    column = error.offset or 1
    before = "\n".join([*lines[: line - 1], lines[line - 1][: column - 1]])
    after = text[len(before) :]

    prefix = re.search(r"The prefix (\S*): has not been declared", cause)
    if prefix:
        return InputError(_undeclared(prefix[1]), file, line, column)
    odd = odd_character(after[:1])
    if odd:
        return InputError(odd, file, line, column)
    if "end of file" in cause.lower() or "Unexpected end" in cause:
        where = (line, column) if after.strip() else end_of(text.rstrip())
        cause = "the file ends in the middle of a statement. It is cut off, or lacks a full stop or a quote."
        return InputError(cause, file, *where)
    if "dot is expected" in cause:
        # The mark is missing after the last token, which may be some blank lines and comments back.
        ended = re.sub(r"(?:\s+#[^\n\"]*)*\s*\Z", "", before[-2000:])
        found = after.split(maxsplit=1)[0] if after.strip() else "the end"
        cause = f"a full stop, a semicolon or a comma is missing here, before {found!r} on line {line}."
        return InputError(cause, file, *end_of(before[:-2000] + ended))
    return InputError(f"{cause}.", file, line, column)


def _undeclared(prefix: str) -> str:
    namespace = (PREFIXES | _OTHER_PREFIXES).get(prefix)
    if namespace:
        return f"the prefix {prefix}: is not declared. Add this line at the top: @prefix {prefix}: <{namespace}> ."
    return f"the prefix {prefix}: is not declared. Add a line at the top like: @prefix {prefix}: <IRI> ."


def odd_character(character: str) -> str | None:
    """What is wrong with the character at which a parser stopped, if that is invisible or easy to overlook."""
    if character and character < " " and not character.isspace():
        return f"there is a control character (U+{ord(character):04X}) here. Remove it."
    if character and character in _CURLY_QUOTES:
        return f'{character} is a curly quote. Write a straight one: "'
    if character > "\x7f" and unicodedata.category(character) in ("Zs", "Cf"):
        name = unicodedata.name(character, "space").lower()
        return f"there is an invisible {name} (U+{ord(character):04X}) here. Write a plain space."
    return None
