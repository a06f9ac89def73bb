"""Where a dialect gives common syntax a meaning of its own, which sqlglot does not carry over.

The tuples list the dialects in which something holds. `spell_out` rewrites a tree so that it needs no such knowledge:
in PostgreSQL, `CAST(name AS VARCHAR(3))` becomes `LEFT(CAST(name AS VARCHAR(3)), 3)`.
"""

from collections.abc import Callable
from typing import Any

from sqlglot import exp

from flowkb.translators.sql.places import refusal

#: A `/` that cuts the quotient of two integers, while it is in DuckDB's syntax, which has none.
TYPED_DIVISION = "__divide"
#: Around what Spark's TRY_CAST makes an integer of, since that gives null for a text with a fraction.
ONLY_WHOLE = "__whole"
#: What starts the name of a function that sqlglot does not know, lest it be taken for DuckDB's of that name.
UNTRANSLATED = "__own_"

_SPARK = ("spark", "spark2", "databricks")
TRANSACT = ("tsql", "fabric")
#: A backslash escapes in LIKE.
ESCAPING = ("postgres", "mysql", *_SPARK, "hive", "redshift", "bigquery")
#: A date and an interval make a date.
KEEPING_DATES = ("mysql", *_SPARK, "hive", *TRANSACT, "snowflake", "trino", "presto", "oracle")
#: A column of USING stands where the left one did, and not first.
USING_IN_PLACE = ("duckdb", "sqlite", "bigquery", "clickhouse")
#: The schemas that a name without one is usually in.
DEFAULT_SCHEMAS = ("main", "public", "dbo")
#: DATE_DIFF counts whole units, where DuckDB counts their starts.
COUNTING_WHOLE_UNITS = ("trino", "presto", "athena")
#: The function that ROUND of a double to so many places stands for. They differ where the next digit is a 5.
#: PostgreSQL rounds only decimals to places, but its quotients and means are doubles in a flow.
ROUNDING_OF_DOUBLES = {"duckdb": "ROUND_BINARY", **dict.fromkeys(("postgres", *_SPARK), "ROUND_DECIMAL")}
#: A cast of the text 1.5 to an integer gives 1, if it does not fail.
CUTTING_TEXT = (*_SPARK, "hive", "mysql", "sqlite")
#: A cast to VARCHAR(n) leaves a longer text whole.
_NOT_CUTTING = ("duckdb", "sqlite", *_SPARK)
#: LENGTH takes bytes too, but of a text it counts the characters.
_COUNTING_CHARACTERS = ("sqlite", *_SPARK, "hive", "bigquery", "snowflake")

#: A rewrite takes a node and the dialect, and gives what replaces the node. It gives None to keep the node.
_Rewrite = Callable[[Any, str], Any]


def spell_out(tree: Any, dialect: str, is_direct: bool) -> None:
    """Write into the tree what only this dialect means by it. `is_direct` says that sqlglot will not transpile it."""
    rewrites: list[_Rewrite] = [_truncating_cast, _without_respect_nulls]
    if not is_direct:
        rewrites += [_transact_meaning, _oracle_meaning, _spark_meaning, _hive_grouping, _transpiled_meaning]
    for node in reversed(list(tree.walk())):
        for rewrite in rewrites:
            replacement = rewrite(node, dialect)
            if replacement is not None:
                replacement.meta.update(node.meta)
                node.replace(replacement)
                break


def _call(name: str, *arguments: Any) -> exp.Anonymous:
    return exp.Anonymous(this=name, expressions=[argument.copy() for argument in arguments])


def _truncating_cast(node: Any, dialect: str) -> Any:
    """A cast to a text of limited length cuts off the rest."""
    if dialect in _NOT_CUTTING or not isinstance(node, exp.Cast | exp.Convert):
        return None
    data_type = node.to if isinstance(node, exp.Cast) else node.this
    if not isinstance(data_type, exp.DataType) or not data_type.is_type(*exp.DataType.TEXT_TYPES, "bpchar"):
        return None
    length = _length_of(data_type, dialect)
    if not length.isdecimal():
        return None
    return _call("LEFT", node, exp.Literal.number(length))


def _without_respect_nulls(node: Any, dialect: str) -> Any:
    """RESPECT NULLS says what a function does anyway."""
    return node.this if isinstance(node, exp.RespectNulls) else None


def _length_of(text_type: exp.DataType, dialect: str) -> str:
    """The length of a text type, as it is written or as the dialect assumes. It is no number if there is no limit."""
    if text_type.expressions:
        return str(text_type.expressions[0].name)
    if dialect in TRANSACT and not text_type.is_type("text"):
        return "30"
    if dialect == "postgres" and text_type.is_type("char"):
        return "1"
    return ""


def _transact_meaning(node: Any, dialect: str) -> Any:
    """In Transact-SQL, LIKE has character classes, and LEN does not count trailing spaces."""
    if dialect not in TRANSACT:
        return None
    if isinstance(node, exp.Like) and (not node.expression.is_string or "[" in node.expression.name):
        raise refusal(node, "A LIKE whose pattern may have [ ]")
    if isinstance(node, exp.Length):
        return _call("LENGTH", _call("RTRIM", node.this))
    return None


def _oracle_meaning(node: Any, dialect: str) -> Any:
    """In Oracle, empty text is null, and null is empty beside ||."""
    if dialect != "oracle":
        return None
    if isinstance(node, exp.Greatest | exp.Least):
        node.set("ignore_nulls", False)
    if isinstance(node, exp.DPipe | exp.Concat):
        return _call("NULLIF", _call("CONCAT", *node.iter_expressions()), exp.Literal.string(""))
    is_empty_text = isinstance(node, exp.Literal) and node.is_string and not node.name
    if is_empty_text and node.arg_key != "replacement":
        return exp.Null()
    return None


def _spark_meaning(node: Any, dialect: str) -> Any:
    """In Spark, TRY_CAST makes an integer only of a text with no fraction, and a CAST to a time can fail."""
    if dialect not in _SPARK or not isinstance(node, exp.TryCast):
        return None
    # sqlglot reads Spark's CAST as a TRY_CAST too, but only one that was written so is `safe`.
    if not node.args.get("safe"):
        is_time = node.to.is_type(*exp.DataType.TEMPORAL_TYPES)
        return exp.Cast(this=node.this, to=node.to) if is_time else None
    if node.to.is_type(*exp.DataType.INTEGER_TYPES):
        node.set("this", _call(ONLY_WHOLE, node.this))
    return None


def _hive_grouping(node: Any, dialect: str) -> Any:
    """With no comma, `GROUP BY a, b GROUPING SETS (...)` has just those sets. Its list only gives the keys an order."""
    if dialect not in (*_SPARK, "hive") or not isinstance(node, exp.Group):
        return None
    select = node.parent_select
    if select is None or not node.args.get("grouping_sets") or not node.expressions:
        return None
    for function in select.find_all(exp.GroupingId):
        if function.parent_select is select and not function.expressions:
            function.set("expressions", [key.copy() for key in node.expressions])
    return exp.Group(expressions=node.args["grouping_sets"])


def _transpiled_meaning(node: Any, dialect: str) -> Any:
    """Keep what any dialect's node would lose on its way to DuckDB's syntax."""
    if _is_week_number(node):
        raise refusal(node, "A number of a week or of its day, on which dialects differ,")
    if dialect in ("oracle", "mysql") and _selects_from_dual(node):
        node.set("from_", None)
    if isinstance(node, exp.Length) and (node.args.get("binary") or dialect == "sqlite"):
        name = "LENGTH" if dialect in _COUNTING_CHARACTERS else f"{UNTRANSLATED}OCTET_LENGTH"
        return _call(name, node.this)
    if isinstance(node, exp.Anonymous) and not isinstance(node.parent, exp.Table):
        return _call(UNTRANSLATED + node.name, *node.expressions)
    if isinstance(node, exp.Div) and node.args.get("typed"):
        return _call(TYPED_DIVISION, node.this, node.expression)
    return None


def _is_week_number(node: Any) -> bool:
    if isinstance(node, exp.Extract):
        return node.name.upper() in ("WEEK", "DAYOFWEEK", "DOW", "WEEKDAY")
    return isinstance(node, exp.Week)


def _selects_from_dual(node: Any) -> bool:
    """Whether the node is a SELECT from just `dual`, the table that stands for no table."""
    if not isinstance(node, exp.Select) or node.args.get("joins") or not node.args.get("from_"):
        return False
    table = node.args["from_"].this
    return isinstance(table, exp.Table) and table.name.lower() == "dual"
