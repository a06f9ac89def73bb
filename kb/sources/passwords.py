"""The passwords in what a source states. Only a run needs them, so queries and exports get a variable for each."""

import re

from pyoxigraph import Literal, RdfFormat, parse

from flowkb.kb.passwords import ANY_PASSWORD, replace_passwords
from flowkb.kb.vocabulary import FK, RDFS, XLM

_VALUES = (FK + "connection", FK + "file", FK + "default", XLM + "rightop")
_NAMES = (RDFS + "label", XLM + "leftop")


def without_stated_passwords(triples: bytes) -> bytes:
    """The N-Triples, with a variable for each password in a connection, a file, a default or a flow's setting."""
    # Most of what is inferred has no literal, and looking for one byte is far quicker than the pattern.
    if b'"' not in triples:
        return triples
    values = _statements(triples, _VALUES)
    if not values:
        return triples
    names = {subject: literal for subject, _, literal in _statements(triples, _NAMES)}
    for subject, predicate, literal in values:
        # The name of an option or a setting can show that its value is a password. A PE's label cannot.
        name = ""
        if subject in names and not predicate.endswith((b"#connection>", b"#file>")):
            name = _text(names[subject]).strip('"')
        text = _text(literal)
        hidden = _hidden(name, text, is_operand=predicate.endswith(b"#rightop>"))
        if hidden != text:
            start = b"%s %s " % (subject, predicate)
            triples = triples.replace(start + literal + b" .\n", start + str(Literal(hidden)).encode() + b" .\n")
    return triples


def _hidden(name: str, text: str, *, is_operand: bool) -> str:
    """The text with a variable for each password. A flow's operand may be in quotes, where a quote is doubled."""
    is_quoted = is_operand and len(text) > 1 and text[0] == text[-1] == "'"
    value = text[1:-1].replace("''", "'") if is_quoted else text
    hidden = replace_passwords(name, value, lambda _password: ANY_PASSWORD)
    if hidden == value:
        return text
    if is_quoted:
        return "'" + hidden.replace("'", "''") + "'"
    return hidden


def _statements(triples: bytes, predicates: tuple[str, ...]) -> list[tuple[bytes, bytes, bytes]]:
    """The subject, the predicate and the literal of each triple that has one of these predicates and a literal."""
    alternatives = "|".join(map(re.escape, predicates))
    return re.findall(rf'\n(\S++) (<(?:{alternatives})>) (".*) \.(?=\n)'.encode(), b"\n" + triples)


def _text(literal: bytes) -> str:
    """The value of a literal in N-Triples form. Only one with an escape needs the parser."""
    if b"\\" not in literal:
        return literal[1 : literal.rindex(b'"')].decode()
    (quad,) = parse(b"_:a <a:b> %s .\n" % literal, RdfFormat.N_TRIPLES)
    assert isinstance(quad.object, Literal)
    return quad.object.value
