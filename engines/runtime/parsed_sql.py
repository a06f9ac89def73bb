"""What an engine needs to know about the SQL of a step. No other module looks into that text.

A saved program holds SQL, which a user may have written or edited. It is parsed here only as far as its tokens and
brackets, which is enough for the few questions that engines ask:

    sql = ParsedSql("SELECT a FROM t WHERE CAST(b AS int) > :least ORDER BY a", POSTGRES_TOKENS)
    sql.sorts()                            True
    sql.columns_cast_in_filters()          {"b"}
    sql.with_parameters({"least": "3"})    SELECT a FROM t WHERE CAST(b AS int) > 3 ORDER BY a

sqlglot would add its import to every run, and would refuse syntax that it does not know and the engine does.
Nothing is refused here. It is for the engine to say what is wrong with the SQL.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

#: Each kind of token is a named group. These are the kinds that all dialects share.
_COMMON_TOKENS = r"""
    | (?P<blank> \s+ | --[^\n]* | /\*.*?\*/ )
    | (?P<word> \w[\w$]* )
    | (?P<parameter> :\w+ )
    | (?P<symbol> :: | . )
"""
POSTGRES_TOKENS = re.compile(
    r"""
      (?P<text> '(?:[^']+|'')*+' | [Ee]'(?:[^'\\]+|\\.|'')*+' | (?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag) )
    | (?P<name> "(?:[^"]+|"")*+" )
    """
    + _COMMON_TOKENS,
    re.VERBOSE | re.DOTALL,
)
SPARK_TOKENS = re.compile(
    r"""
      (?P<text> [Rr]'[^']*' | [Rr]"[^"]*" | '(?:[^'\\]+|\\.)*+' | "(?:[^"\\]+|\\.)*+" )
    | (?P<name> `(?:[^`]+|``)*+` )
    """
    + _COMMON_TOKENS,
    re.VERBOSE | re.DOTALL,
)

_CAST_OF_COLUMN = re.compile(r'CAST\((?P<column>(?:"[^"]+"\.)?"(?P<name>(?:[^"]|"")+)") AS (?P<type>[\w(,)]+)\)')
_SET_WORDS = frozenset(("UNION", "EXCEPT", "INTERSECT"))
_COUNT_CHANGING_WORDS = frozenset(
    ("WHERE", "GROUP", "DISTINCT", "QUALIFY", "LIMIT", "OFFSET", "FETCH", "SAMPLE", "UNNEST", "UNLIST")
) | {"GENERATE_SUBSCRIPTS", "REGEXP_SPLIT_TO_TABLE"}


@dataclass(frozen=True)
class _SqlToken:
    kind: str
    text: str

    @property
    def keyword(self) -> str:
        """The token in capitals. Quotes are part of a token's text, so nothing in quotes equals a keyword."""
        return self.text.upper()

    @property
    def identifier(self) -> str | None:
        """The name that the token stands for, if it could be one."""
        if self.kind == "word":
            return self.text.lower()
        if self.kind == "name":
            quote = self.text[0]
            return self.text[1:-1].replace(quote + quote, quote)
        return None


@dataclass
class _Bracket:
    """What stands between a pair of parentheses, or in the whole statement."""

    #: The token before the opening parenthesis, in capitals. For a call, that is the function.
    follows: str = ""
    #: The tokens that are in no inner bracket, with no blanks or comments.
    tokens: list[_SqlToken] = field(default_factory=list)
    #: Whether it has come to a WHERE, or lies after one in an outer bracket.
    is_after_where: bool = False
    #: Whether it has come to no AS of a CAST yet, or lies inside the operand of an outer CAST.
    is_cast_operand: bool = False

    def has_order_by(self) -> bool:
        keywords = [token.keyword for token in self.tokens]
        return ("ORDER", "BY") in pairwise(keywords)

    def has_select(self) -> bool:
        return any(token.keyword == "SELECT" for token in self.tokens)


class SqlProjection(NamedTuple):
    """A query that takes the rows of one table, one by one."""

    table: str
    #: For each column that is only a copy of one of the table's, the name of that one.
    copies: dict[str, str]
    #: False if it has a WHERE, or anything but copies, since an UNNEST can drop a row too.
    keeps_all_rows: bool


class ParsedSql:
    """One query. `token_pattern` says how its dialect quotes texts and names."""

    def __init__(self, sql: str, token_pattern: re.Pattern[str]) -> None:
        self._tokens = [_SqlToken(match.lastgroup or "", match[0]) for match in token_pattern.finditer(sql)]
        #: The whole statement, and then each bracket in it, at any depth.
        self._brackets = [_Bracket()]
        self._cast_in_filters: set[str] = set()
        #: Each word that is in no quotes, in capitals.
        self.keywords = {token.keyword for token in self._tokens if token.kind == "word"}
        self._parse()

    def sorts(self) -> bool:
        """Whether the query or a subquery has an ORDER BY. That of a window or an aggregate does not count."""
        statement, *inner = self._brackets
        if statement.has_order_by():
            return True
        return any(bracket.has_select() and bracket.has_order_by() for bracket in inner)

    def filters(self) -> bool:
        """Whether the query itself has a WHERE."""
        return self._brackets[0].is_after_where

    def identifiers(self) -> set[str]:
        """All its names, and in lower case its other words."""
        return {token.identifier for token in self._tokens if token.identifier}

    def calls(self, function: str) -> bool:
        return any(bracket.follows == function.upper() for bracket in self._brackets)

    def columns_cast_in_filters(self) -> set[str]:
        """The names in the operand of any cast that comes after a WHERE. Some may be tables or keywords."""
        return self._cast_in_filters

    def projection(self) -> SqlProjection | None:
        """The query, if it is `SELECT ... FROM "table"` with at most a WHERE. Only names in quotes are recognised."""
        tokens = self._outer_tokens()
        keywords = [token.keyword for token in tokens]
        if keywords[:1] != ["SELECT"] or "FROM" not in keywords or {"UNION", "GROUP"} & set(keywords):
            return None
        end = keywords.index("FROM")
        table = _quoted_name(tokens[end + 1 : end + 2])
        next_clause = keywords[end + 2 : end + 3]
        if table is None or next_clause not in ([], ["WHERE"]):
            return None

        items = _items(tokens[1:end])
        copies = {}
        for item in items:
            original, alias = _quoted_name(item[:1]), _quoted_name(item[-1:])
            is_copy = len(item) == 1 or (len(item) == 3 and item[1].keyword == "AS")
            if is_copy and original and alias:
                copies[alias] = original
        return SqlProjection(table, copies, keeps_all_rows=len(copies) == len(items) and not next_clause)

    def only_table(self) -> str | None:
        """The table, if the query is one SELECT from just one, with no subquery."""
        tokens = self._outer_tokens()
        keywords = [token.keyword for token in tokens]
        selects = sum(token.keyword == "SELECT" for token in self._tokens)
        if keywords[:1] != ["SELECT"] or selects > 1 or keywords.count("FROM") != 1 or self.keywords & _SET_WORDS:
            return None
        end = keywords.index("FROM")
        if keywords[end + 2 : end + 3] not in ([], ["WHERE"], ["GROUP"], ["ORDER"]):
            return None
        return _quoted_name(tokens[end + 1 : end + 2])

    def keeps_row_count(self) -> bool:
        """Whether the query surely gives one row for each of its only table's."""
        if self.only_table() is None or self.keywords & _COUNT_CHANGING_WORDS:
            return False
        tokens = self._outer_tokens()
        end = [token.keyword for token in tokens].index("FROM")
        # Any call might be of an aggregate, but not beside a bare column.
        for item in _items(tokens[1:end]):
            if _quoted_name(item[:1]) and all(token.text != "(" for token in item):
                return True
        return False

    def equated_columns(self) -> tuple[str, str] | None:
        """The two names, if this is a condition that says only `"a" = "b"`."""
        tokens = self._outer_tokens()
        first, second = _quoted_name(tokens[:1]), _quoted_name(tokens[2:])
        if first and second and tokens[1].text == "=":
            return first, second
        return None

    def requires_equality(self) -> bool:
        """Whether this is a condition that holds only if two values are equal, so that a join can hash them."""
        keywords = [token.keyword for token in self._outer_tokens()]
        if "OR" in keywords or "NOT" in keywords:
            return False
        return any(symbol == "=" and before not in ("<", ">", "!") for before, symbol in pairwise(keywords))

    def with_parameters(self, literals: Mapping[str, str]) -> str:
        """The SQL with the literal for each `:name` that has one."""
        texts = []
        for token in self._tokens:
            if token.kind == "parameter":
                texts.append(literals.get(token.text.removeprefix(":"), token.text))
            else:
                texts.append(token.text)
        return "".join(texts)

    def without_casts_in_sums(self, cast_types: Mapping[str, str]) -> str:
        """The SQL with `"a"` for `CAST("a" AS type)` inside each SUM, where that is the type given for the column."""
        texts: list[str] = []
        # For each open bracket, the place among the texts of the token before it. For a call, that is the function.
        open_calls: list[int] = []
        for token in self._tokens:
            texts.append(token.text)
            if token.text == "(":
                open_calls.append(max(len(texts) - 2, 0))
            if token.text != ")" or not open_calls:
                continue
            start = open_calls.pop()
            if texts[start] != "CAST" or not any(texts[place].upper() == "SUM" for place in open_calls):
                continue
            cast = _CAST_OF_COLUMN.fullmatch("".join(texts[start:]))
            if cast and cast_types.get(cast["name"].replace('""', '"')) == cast["type"].lower():
                texts[start:] = [cast["column"]]
        return "".join(texts)

    def _outer_tokens(self) -> list[_SqlToken]:
        """The tokens that are in no bracket of any shape. The opening one stands for each bracket."""
        tokens = []
        depth = 0
        for token in self._tokens:
            if depth == 0 and token.kind != "blank":
                tokens.append(token)
            if token.text in ("(", "[", "{"):
                depth += 1
            elif token.text in (")", "]", "}"):
                depth -= 1
        return tokens

    def _parse(self) -> None:
        tokens = [token for token in self._tokens if token.kind != "blank"]
        open_brackets = [self._brackets[0]]
        for position, token in enumerate(tokens):
            if token.text == "(":
                before = tokens[position - 1].keyword if position > 0 else ""
                open_brackets.append(self._open_bracket(open_brackets[-1], before))
            elif token.text == ")" and len(open_brackets) > 1:
                open_brackets.pop()
            else:
                after = tokens[position + 1].text if position + 1 < len(tokens) else ""
                self._add_token(open_brackets[-1], token, after)

    def _open_bracket(self, outer: _Bracket, before: str) -> _Bracket:
        bracket = _Bracket(
            follows=before,
            is_after_where=outer.is_after_where,
            is_cast_operand=outer.is_cast_operand or before == "CAST",
        )
        self._brackets.append(bracket)
        return bracket

    def _add_token(self, bracket: _Bracket, token: _SqlToken, after: str) -> None:
        bracket.tokens.append(token)
        if token.keyword == "WHERE":
            bracket.is_after_where = True
        elif token.keyword == "AS" and bracket.follows == "CAST":
            bracket.is_cast_operand = False
        elif bracket.is_after_where and token.identifier:
            is_cast = bracket.is_cast_operand or after == "::"
            is_function = after == "("
            if is_cast and not is_function:
                self._cast_in_filters.add(token.identifier)


def _items(tokens: list[_SqlToken]) -> list[list[_SqlToken]]:
    """The tokens, cut at each comma."""
    items: list[list[_SqlToken]] = [[]]
    for token in tokens:
        if token.text == ",":
            items.append([])
        else:
            items[-1].append(token)
    return items


def _quoted_name(tokens: list[_SqlToken]) -> str | None:
    """The name, if the tokens are just one name in quotes."""
    return tokens[0].identifier if len(tokens) == 1 and tokens[0].kind == "name" else None
