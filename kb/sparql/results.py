"""The result of a query, held whole so that it outlives the snapshot that gave it."""

import json
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import islice
from typing import Literal as OneOf
from typing import TypeAlias, cast

from pyoxigraph import (
    Literal,
    NamedNode,
    QueryBoolean,
    QueryResultsFormat,
    QuerySolutions,
    QueryTriples,
    parse_query_results,
)

from flowkb.kb.errors import InputError, listing
from flowkb.kb.prefixes import Prefixes
from flowkb.kb.sources.triples import Capped, as_bytes, quads
from flowkb.kb.sparql.graph import RdfTerm
from flowkb.kb.sparql.serialise import as_document, write_graph
from flowkb.kb.vocabulary import XSD

Value: TypeAlias = str | int | float | Decimal | bool | None

#: In bytes, as JSON or N-Triples.
LARGEST_RESULT = 200_000_000

_TABLE_FORMATS = {
    "csv": QueryResultsFormat.CSV,
    "tsv": QueryResultsFormat.TSV,
    "json": QueryResultsFormat.JSON,
    "xml": QueryResultsFormat.XML,
}
_NUMBERS: dict[str, type[int | float | Decimal]] = {
    XSD + "integer": int,
    XSD + "decimal": Decimal,
    XSD + "double": float,
    XSD + "float": float,
}


class QueryResult:
    """Rows for a SELECT, triples for a CONSTRUCT or a DESCRIBE, or the answer to an ASK.

    Iterating gives one tuple for each row or triple: IRIs and text as `str`, numbers and booleans as
    themselves, and None where a variable is unbound. The result is true if an ASK holds, or if there
    is any row. `notes` has a sentence for each term of the query that may be misspelt.
    """

    def __init__(
        self, result: QuerySolutions | QueryBoolean | QueryTriples, prefixes: Prefixes, order: Sequence[str] = ()
    ) -> None:
        self._prefixes = prefixes
        self.notes: tuple[str, ...] = ()
        self.kind: OneOf["rows", "boolean", "triples"]
        self.variables: tuple[str, ...] = ()
        cause = f"The result is over {LARGEST_RESULT // 10**6} MB. Give the query a LIMIT, or join its patterns."
        output = Capped(LARGEST_RESULT, InputError(cause))
        if isinstance(result, QueryTriples):
            self.kind = "triples"
            self.variables = ("subject", "predicate", "object")
            self._content = as_bytes(result, output)
            return
        self.kind = "boolean"
        if isinstance(result, QuerySolutions):
            self.kind = "rows"
            self.variables = tuple(variable.value for variable in result.variables)
        result.serialize(output, QueryResultsFormat.JSON)
        self._content = output.getvalue()
        if order and self.kind == "rows":
            self._order_columns(order)

    def _order_columns(self, order: Sequence[str]) -> None:
        """Put the columns in this order. In JSON a row's values go by name, so only the head changes."""
        ordered = [name for name in order if name in self.variables]
        self.variables = tuple(dict.fromkeys([*ordered, *self.variables]))
        start = self._content.index(b"[")
        end = self._content.index(b"]") + 1
        self._content = (
            self._content[:start] + json.dumps(self.variables, separators=(",", ":")).encode() + self._content[end:]
        )

    def __iter__(self) -> Iterator[tuple[Value, ...]]:
        return (tuple(map(_value, row)) for row in self._terms())

    def __bool__(self) -> bool:
        if self.kind == "boolean":
            return bool(self._parsed())
        return next(self._terms(), None) is not None

    def as_text(self, first: int | None = None) -> list[tuple[str, ...]]:
        """The rows, or the `first` so many, as people read them: CURIEs, bare literals, and nothing where unbound."""
        return [tuple(map(self._cell, row)) for row in islice(self._terms(), first)]

    def serialize(self, format: str) -> str:
        """Rows or a boolean as csv, tsv, json or xml. Triples as turtle, ntriples, json or xml."""
        if self.kind == "triples":
            return write_graph(self._content, format, self._prefixes)
        if format not in _TABLE_FORMATS:
            raise InputError(f"A SELECT or an ASK can be written as {listing(_TABLE_FORMATS, 'or')}, not as {format}.")
        return as_document(self._parsed().serialize(format=_TABLE_FORMATS[format]), format)

    def _parsed(self) -> QuerySolutions | QueryBoolean:
        return parse_query_results(self._content, QueryResultsFormat.JSON)

    def _terms(self) -> Iterator[tuple[RdfTerm | None, ...]]:
        if self.kind == "triples":
            return (tuple(quad.triple) for quad in quads(self._content))
        if self.kind == "rows":
            return map(tuple, cast(QuerySolutions, self._parsed()))
        return iter(())

    def _cell(self, term: RdfTerm | None) -> str:
        if isinstance(term, NamedNode):
            return self._prefixes.shorten(term.value)
        if isinstance(term, Literal):
            return term.value
        return str(term or "")


def _value(term: RdfTerm | None) -> Value:
    """The term as a Python value. A literal that is not valid for its numeric type stays text."""
    if isinstance(term, Literal):
        if term.datatype.value == XSD + "boolean":
            return term.value in ("true", "1")
        try:
            return _NUMBERS.get(term.datatype.value, str)(term.value)
        except (ValueError, ArithmeticError):
            return term.value
    if isinstance(term, NamedNode):
        return term.value
    return None if term is None else str(term)
