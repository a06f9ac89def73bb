"""The tokens of a goal or a condition: sqlglot's, with each name made one quoted identifier.

    sum(ex:km@trips.from) * end   ->   sum  (  "ex:km@trips.from"  )  *  "end"

A type may be called `order` or `end`, so what a word is depends on its place. Where an operand is due it is a name,
unless SQL can start an operand with it. After an operand it is SQL's own.
"""

import re
from collections.abc import Iterator
from typing import ClassVar

from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType
from sqlglot.tokens import Tokenizer

from flowkb.kb.errors import InputError

#: An IRI may hold what starts a comment or a text in SQL, so sqlglot is given only what lies between IRIs.
_QUOTED_OR_IRI = re.compile(r"""'[^']*'|"[^"]*"|(?P<iri><[a-z]+:[^<>\s]+>)""", re.IGNORECASE)
_OPENING = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE)
_CLOSING = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE)
_LITERALS = (TokenType.STRING, TokenType.NUMBER)

#: Where an operand is due, these words are one.
_CONSTANTS = ("NULL", "TRUE", "FALSE")
#: Where an operand is due, these words start one.
_PREFIXES = ("NOT", "CASE", "WHEN", "DISTINCT")
#: After an operand, these words call for another.
_INFIXES = (
    *("AND", "OR", "LIKE", "ILIKE", "BETWEEN", "DIV", "WHEN", "THEN", "ELSE", "FROM", "FOR", "WHERE", "ZONE", "PER"),
    *("ORDER BY", "PARTITION BY"),
)
_ENDS_OF_A_FRAME = (("UNBOUNDED", "PRECEDING"), ("UNBOUNDED", "FOLLOWING"), ("CURRENT", "ROW"))
#: The clauses of a query, each with what a question has in its place.
_CLAUSES = {
    "GROUP BY": "The goals that have no total are the groups.",
    "GROUPING SETS": "Ask for each set of groups separately.",
    "HAVING": "--where takes conditions on totals too.",
    "QUALIFY": "--where takes conditions on windows too.",
    "LIMIT": "Give --limit.",
    "JOIN": "The joins follow from the catalogue's keys.",
    "UNION": "",
    "INTERSECT": "",
    "EXCEPT": "",
}
_INSTEAD_OF_A_SUBQUERY = "A condition can name the types of any source, and PER or OVER gives a total of other rows."


class _Tokenizer(Tokenizer):
    #: sqlglot takes all that follows a first word such as `show` or `call` for one text.
    COMMANDS: ClassVar[set[TokenType]] = set()


def unsupported(construct: str, advice: str = "") -> InputError:
    """The error for a construct of SQL that a question cannot have."""
    return InputError(f"{construct} is not supported in a question. {advice}".strip())


def question_tokens(text: str) -> list[Token]:
    """The tokens for the parser. It raises sqlglot's TokenError if a quote is not closed."""
    return _NameFinder(text, list(_sql_tokens(text))).tokens()


def separating_commas(text: str) -> list[int]:
    """The places of the commas outside quotes and brackets, up to any quote that is not closed."""
    places = []
    depth = 0
    try:
        for token in _sql_tokens(text):
            if token.token_type in _OPENING:
                depth += 1
            elif token.token_type in _CLOSING:
                depth -= 1
            elif token.token_type == TokenType.COMMA and depth <= 0:
                places.append(token.start)
    except TokenError:
        # The quote may be the apostrophe of a later item's label. If not, reading that item reports it.
        pass
    return places


def _sql_tokens(text: str) -> Iterator[Token]:
    start = 0
    for match in _QUOTED_OR_IRI.finditer(text):
        if match["iri"]:
            yield from _tokens_between(text, start, match.start())
            yield Token(TokenType.IDENTIFIER, match["iri"], start=match.start(), end=match.end() - 1)
            start = match.end()
    yield from _tokens_between(text, start, len(text))


def _tokens_between(text: str, start: int, end: int) -> Iterator[Token]:
    """The tokens of a stretch of the text, with their places in the whole. Those before an error come before it."""
    tokenizer = _Tokenizer()
    failure = None
    try:
        tokenizer.tokenize(text[start:end])
    except TokenError as error:
        failure = error
    for token in tokenizer.tokens:
        yield Token(token.token_type, token.text, start=start + token.start, end=start + token.end)
    if failure:
        raise failure


class _NameFinder:
    """One pass over sqlglot's tokens. A place is counted from the current token, which is at 0."""

    def __init__(self, text: str, tokens: list[Token]) -> None:
        self._text = text
        self._tokens = tokens
        self._index = 0
        self._is_operand_due = True

    def tokens(self) -> list[Token]:
        found = []
        while self._index < len(self._tokens):
            self._refuse_a_query()
            if self._kind(0) == TokenType.COLON and self._is_word(1):
                found += self._parameter()
            elif self._is_operand_due and self._starts_a_name():
                found.append(self._name())
            else:
                self._is_operand_due = self._calls_for_an_operand()
                found.append(self._take())
        return found

    def _refuse_a_query(self) -> None:
        word = self._spelling(0)
        if word == "SELECT" and self._starts_a_query():
            raise unsupported("a subquery (SELECT)", _INSTEAD_OF_A_SUBQUERY)
        if word in _CLAUSES and (" " in word or not self._is_operand_due) and self._spelling(-1) != "AS":
            raise unsupported(word, _CLAUSES[word])

    def _starts_a_query(self) -> bool:
        """Whether this SELECT has a list after it, as a type of that name would not."""
        if self._kind(1) == TokenType.STAR:
            return self._spelling(2) == "FROM"
        if self._kind(1) in (*_LITERALS, TokenType.IDENTIFIER):
            return True
        return self._is_word(1) and self._spelling(1) not in (*_INFIXES, "IS", "IN", "NOT", "AS", "END", "ASC", "DESC")

    def _starts_a_name(self) -> bool:
        if self._kind(0) == TokenType.IDENTIFIER:
            return True
        if not self._is_word(0):
            return False
        if self._kind(1) == TokenType.PARAMETER or self._has_a_prefix():
            return True
        word = self._spelling(0)
        if word in _CONSTANTS or word in _PREFIXES or (word, self._spelling(1)) in _ENDS_OF_A_FRAME:
            return False
        if word == "INTERVAL" and self._has_an_amount():
            return False
        is_unit_of_extract = self._spelling(-2) == "EXTRACT" and self._spelling(1) == "FROM"
        # A function has a bracket after it, and the DATE of `DATE '2024-01-31'` a text.
        return not is_unit_of_extract and self._kind(1) not in (TokenType.L_PAREN, TokenType.STRING)

    def _has_an_amount(self) -> bool:
        if self._kind(1) == TokenType.DASH:
            return self._kind(2) == TokenType.NUMBER and self._kind(3) == TokenType.VAR
        return self._kind(1) in (TokenType.NUMBER, TokenType.COLON) or self._kind(1) == self._kind(2) == TokenType.VAR

    def _calls_for_an_operand(self) -> bool:
        """Whether an operand is due after the current token, which is no name."""
        word = self._spelling(0)
        if self._kind(0) == TokenType.L_PAREN:
            starts_a_clause = self._spelling(-1) == "OVER" or (self._spelling(-1), self._spelling(1)) == (
                "FILTER",
                "WHERE",
            )
            return not starts_a_clause
        if self._kind(0) in (*_LITERALS, *_CLOSING, TokenType.IDENTIFIER, TokenType.DCOLON):
            return False
        if word in _INFIXES or not word[:1].isalpha():
            return True
        return self._is_operand_due and word in _PREFIXES

    def _parameter(self) -> list[Token]:
        colon = self._take()
        word = self._take()
        self._is_operand_due = False
        return [colon, Token(TokenType.VAR, self._source(word), start=word.start, end=word.end)]

    def _name(self) -> Token:
        """A name with its roles, as one token."""
        start = self._tokens[self._index].start
        spelling = self._part_of_a_name()
        while self._kind(0) in (TokenType.PARAMETER, TokenType.DOT):
            if not self._is_word(1) and self._kind(1) != TokenType.IDENTIFIER:
                break
            spelling += self._take().text
            spelling += self._part_of_a_name()
        self._is_operand_due = False
        return Token(TokenType.IDENTIFIER, spelling, start=start, end=self._tokens[self._index - 1].end)

    def _part_of_a_name(self) -> str:
        """A quoted name, an IRI, or a word with or without a prefix."""
        if self._kind(0) == TokenType.IDENTIFIER:
            return self._take().text
        if not self._has_a_prefix():
            return self._source(self._take())
        spelling = self._source(self._take()) + self._take().text
        # sqlglot makes two tokens of a local name that starts with a digit.
        while self._continues_a_word(0):
            spelling += self._source(self._take())
        return spelling

    def _has_a_prefix(self) -> bool:
        return self._kind(1) == TokenType.COLON and self._touches_the_last(1) and self._continues_a_word(2)

    def _continues_a_word(self, place: int) -> bool:
        return bool(re.fullmatch(r"\w+", self._spelling(place))) and self._touches_the_last(place)

    def _touches_the_last(self, place: int) -> bool:
        index = self._index + place
        return self._tokens[index].start == self._tokens[index - 1].end + 1

    def _is_word(self, place: int) -> bool:
        return bool(re.fullmatch(r"[^\W\d]\w*", self._spelling(place)))

    def _spelling(self, place: int) -> str:
        """The token as it was written, quotes included, in upper case. Beyond either end it is empty."""
        token = self._token(place)
        return " ".join(self._source(token).upper().split()) if token else ""

    def _kind(self, place: int) -> TokenType | None:
        token = self._token(place)
        return token.token_type if token else None

    def _token(self, place: int) -> Token | None:
        index = self._index + place
        return self._tokens[index] if 0 <= index < len(self._tokens) else None

    def _source(self, token: Token) -> str:
        return self._text[token.start : token.end + 1]

    def _take(self) -> Token:
        self._index += 1
        return self._tokens[self._index - 1]
