"""Parsing a script into sqlglot's trees, with each function left as it is written.

A *direct* dialect is one whose functions the dictionary describes, so its trees are read as they are parsed. sqlglot
transpiles any other dialect to DuckDB's first.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

from sqlglot import Dialect, ErrorLevel, TokenType, exp
from sqlglot.dialects import DIALECTS
from sqlglot.errors import ParseError, SqlglotError, UnsupportedError

from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.errors import InputError, did_you_mean, listing, near_spellings
from flowkb.translators.sql.dialects import UNTRANSLATED, spell_out
from flowkb.translators.sql.letter_case import refuse_namesakes
from flowkb.translators.sql.places import WRITTEN, fault, place_of, printed, refuse_extras, shown, written

DEFAULT = "duckdb"
DIRECT = (DEFAULT, "postgres")
#: In characters. No data type holds more.
_LONGEST_NUMBER = 400

#: The functions whose arguments are not just a list, and so need sqlglot's parser for them.
_OWN_SYNTAX = ("CAST", "TRY_CAST", "EXTRACT", "SUBSTRING", "TRIM", "POSITION", "STRING_AGG")
#: The rules of sqlglot's grammar whose text is kept, for messages to quote.
_QUOTED_RULES = ("statement", "cte", "table", "join", "group", "order", "limit", "equality", "range", "unary")
#: The clauses that are read, of each statement that changes a table.
_CLAUSES: dict[type, tuple[str, ...]] = {
    exp.Create: ("this", "kind", "expression", "exists", "replace", "properties"),
    exp.Insert: ("this", "expression", "with_", "overwrite", "by_name"),
    exp.Delete: ("this",),
    exp.TruncateTable: ("expressions", "identity"),
    exp.Drop: ("tables", "kind", "exists", "temporary", "materialized", "cascade", "restrict", "purge"),
    exp.Copy: ("this", "kind", "files", "params", "credentials"),
}


class SqlSyntax(NamedTuple):
    """How one script is read."""

    #: The dialect that the script is written in.
    dialect: str
    #: The dialect that its trees are in, which is a direct one.
    read_as: str
    #: The engines whose mappings say what a function means, in the order that they are asked.
    engines: tuple[str, ...]

    @property
    def is_direct(self) -> bool:
        return self.dialect in DIRECT

    @property
    def own_engines(self) -> tuple[str, ...]:
        """The engines without DuckDB, where that only lends its syntax to the script."""
        return self.engines if self.is_direct else self.engines[:-1]


def dialect_called(name: str | None) -> str:
    """sqlglot's name for the dialect that the user asks for."""
    known = [dialect.lower() for dialect in DIALECTS]
    chosen = (name or DEFAULT).lower().replace("postgresql", "postgres")
    if chosen not in known:
        hint = did_you_mean(near_spellings(chosen, known)) or f" There are {listing(known, most=40)}."
        raise InputError(f"There is no SQL dialect called {name!r}.{hint}")
    return chosen


def syntax_of(name: str | None, dictionary: Dictionary) -> SqlSyntax:
    """How a script in the dialect of this name is read."""
    dialect = dialect_called(name)
    candidates = [dialect] if dialect in DIRECT else [dialect, DEFAULT]
    engines = tuple(engine for engine in candidates if dictionary.engine(engine))
    return SqlSyntax(dialect, read_as=candidates[-1], engines=engines)


def statements(text: str, syntax: SqlSyntax) -> list[Any]:
    """A tree for each statement of the script, in the dialect `syntax.read_as`."""
    with _as_input_errors(text):
        trees = _parsed(text, syntax.dialect, keeps_functions=syntax.is_direct)
        refuse_namesakes(trees, syntax.dialect)
        _trim_aliases(trees)
        for tree in trees:
            _refuse_unread_clauses(tree)
            _refuse_long_numbers(tree)
            spell_out(tree, syntax.dialect, syntax.is_direct)
        if syntax.is_direct:
            return trees
        transpiled = []
        for tree in trees:
            transpiled += _in_duckdb(tree)
        return transpiled


def parse(text: str, dialect: str) -> list[Any]:
    """The text's trees, with no function renamed and no arguments reordered. That is the dictionary's business."""
    return _parsed(text, dialect, keeps_functions=True)


def is_aggregate_to_sqlglot(name: str, dialect: str) -> bool:
    builder = Dialect.get_or_raise(dialect).parser_class.FUNCTIONS.get(name.upper())
    # Most builders are a class method of the node that they build.
    return issubclass(getattr(builder, "__self__", object), exp.AggFunc)


def _trim_aliases(trees: list[Any]) -> None:
    """Take the spaces off the ends of each alias such as "30 days ", and off its uses. A flow's names have none.

    An alias that would then be taken for another name of the script is left, and so is refused later.
    """
    spellings: dict[str, set[str]] = {}
    names = []
    for tree in trees:
        names += tree.find_all(exp.Identifier)
    for name in names:
        spellings.setdefault(name.name.strip().casefold(), set()).add(name.name.casefold())
    aliases = {name.name.casefold() for name in names if name.arg_key == "alias"}
    for name in names:
        trimmed = name.name.strip()
        if trimmed != name.name and name.name.casefold() in aliases and len(spellings[trimmed.casefold()]) == 1:
            name.set("this", trimmed)


def _refuse_unread_clauses(tree: Any) -> None:
    """Check the clauses of a statement that changes a table, and those of the table."""
    if type(tree) not in _CLAUSES or tree.text("kind") not in ("", "TABLE", "VIEW"):
        return
    refuse_extras(tree, *_CLAUSES[type(tree)])
    dropped = tree.args.get("tables") or ()
    for target in (tree.this, *tree.expressions, *dropped):
        table = target.this if isinstance(target, exp.Schema) else target
        if isinstance(table, exp.Table):
            refuse_extras(table, "this", "db", "catalog", "alias", "only")


def _refuse_long_numbers(tree: Any) -> None:
    for literal in tree.find_all(exp.Literal):
        is_number = not literal.is_string or isinstance(literal.parent, exp.Interval)
        if is_number and len(literal.name) > _LONGEST_NUMBER:
            raise fault(literal, f"this number has over {_LONGEST_NUMBER} digits, the limit.")


def _in_duckdb(statement: Any) -> list[Any]:
    """The statement in DuckDB's syntax. Each node has the statement's line, and the text that it was made from."""
    line = place_of(statement).line
    original_texts = {printed(node): node.meta[WRITTEN] for node in statement.walk() if WRITTEN in node.meta}
    trees = _transpiled(statement, line)
    for tree in trees:
        for node in tree.walk():
            if line:
                node.meta.update(line=line, col=0, start=0, end=0)
            text = original_texts.get(node.meta.pop(WRITTEN, ""))
            if not text and node.parent is None:
                text = written(statement)
            if text:
                node.meta[WRITTEN] = text
            if isinstance(node, exp.Anonymous) and node.name.lower().startswith(UNTRANSLATED):
                node.set("this", node.name[len(UNTRANSLATED) :])
                node.meta[UNTRANSLATED] = True
    return trees


def _transpiled(statement: Any, line: int | None) -> list[Any]:
    try:
        return parse(statement.sql(DEFAULT, comments=False, unsupported_level=ErrorLevel.RAISE), DEFAULT)
    except (UnsupportedError, ParseError) as error:
        cause = ""
        if isinstance(error, UnsupportedError):
            cause = f" ({str(error).splitlines()[0]})"
        raise InputError(f"this statement cannot be translated{cause}: {shown(statement)}", None, line) from None


def _parsed(text: str, dialect_name: str, keeps_functions: bool) -> list[Any]:
    dialect = Dialect.get_or_raise(dialect_name)
    parser = _parser_class(dialect_name, keeps_functions)(dialect=dialect)
    try:
        trees = parser.parse(dialect.tokenize(text), text)
    except ParseError as error:
        if isinstance(error.__cause__, RecursionError):
            raise error.__cause__ from None
        raise error from None
    return [tree for tree in trees if tree and not isinstance(tree, exp.Semicolon)]


@cache
def _parser_class(dialect: str, keeps_functions: bool) -> Any:
    """The dialect's parser, made to keep the text of what it parses, and if asked, each function as it is written."""
    base: Any = Dialect.get_or_raise(dialect).parser_class
    members = {}
    for rule in _QUOTED_RULES:
        members[f"_parse_{rule}"] = _keeping_text(getattr(base, f"_parse_{rule}"))
    members["_parse_cube_or_rollup"] = _parse_cube_or_rollup
    members["_parse_grouping_set"] = _parse_grouping_set
    if keeps_functions:
        members["FUNCTIONS"] = {}
        members["EXTRACT_FUNCTIONS"] = {}
        members["FUNCTION_PARSERS"] = {
            name: parser for name, parser in base.FUNCTION_PARSERS.items() if name in _OWN_SYNTAX
        }
    return type("TextKeepingParser", (base,), members)


def _parse_cube_or_rollup(parser: Any, with_prefix: bool = False) -> Any:
    """A CUBE or a ROLLUP, if one comes next. sqlglot's own rule takes no condition as a key, such as `price > 10`."""
    for token, kind in ((TokenType.CUBE, exp.Cube), (TokenType.ROLLUP, exp.Rollup)):
        if parser._match(token):
            keys = [] if with_prefix else parser._parse_wrapped_csv(parser._parse_disjunction)
            return parser.expression(kind(expressions=keys))
    return None


def _parse_grouping_set(parser: Any) -> Any:
    """One element of GROUPING SETS, which may be a condition too."""
    return parser._parse_grouping_sets() or parser._parse_cube_or_rollup() or parser._parse_disjunction()


def _keeping_text(method: Any) -> Any:
    """A method of sqlglot's parser, made to note in its node the text that it consumed."""

    def parse_rule(parser: Any, *arguments: Any, **options: Any) -> Any:
        first_token = parser._curr
        first_index = parser._index
        node = method(parser, *arguments, **options)
        # A rule that is handed a node goes on from that, so it has consumed only the end of its text.
        is_whole = not any(isinstance(given, exp.Expr) for given in (*arguments, *options.values()))
        if isinstance(node, exp.Expr) and is_whole and parser._index > first_index:
            node.meta.setdefault(WRITTEN, parser.sql[first_token.start : parser._prev.end + 1])
        return node

    return parse_rule


@contextmanager
def _as_input_errors(text: str) -> Iterator[None]:
    """Turn sqlglot's errors into ours, and silence its warnings."""
    logger = logging.getLogger("sqlglot")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    except ParseError as error:
        raise _malformed(error) from None
    except SqlglotError as error:
        start = getattr(error, "start", None)
        line = None if start is None else text.count("\n", 0, start) + 1
        raise InputError("a quote or a comment is not closed.", None, line) from None
    except (AttributeError, IndexError, KeyError, TypeError, ValueError):
        # sqlglot lets these through on some malformed text.
        raise InputError("the SQL is not well formed.") from None
    finally:
        logger.setLevel(level)


def _malformed(error: ParseError) -> InputError:
    first = error.errors[0] if error.errors else {}
    token = first.get("highlight") or ""
    last_column = first.get("col") or 0
    cause = "the SQL is not well formed"
    if token:
        cause += f" at {token!r}"
    hint = "If it is in another dialect, give --dialect."
    return InputError(f"{cause}. {hint}", None, first.get("line"), max(last_column - len(token) + 1, 0))
