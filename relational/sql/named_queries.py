"""Relations as named queries, each of which reads the ones before it by their names.

An engine runs these as the steps of a program, and an export to SQL makes them its common table expressions.
"""

import re
from collections.abc import Iterable

from flowkb.kb.catalogue.values import is_plain_text
from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.errors import InputError, listing
from flowkb.kb.unique_names import free_name
from flowkb.relational.declarations import JOIN_MARKS, Columns
from flowkb.relational.operators.operator import Operator
from flowkb.relational.relation import Relation
from flowkb.relational.sql.dialects import Dialect
from flowkb.relational.sql.query_writer import Query, QueryWriter

#: In characters. With a number after it, a name still fits in PostgreSQL's 63 bytes.
_LONGEST_NAME = 56


class NamedQueries:
    """No query gets one of the `reserved` names."""

    def __init__(self, dictionary: Dictionary, reserved: Iterable[str] = ()) -> None:
        #: The name by which the rows of each relation are read.
        self.names: dict[Relation, str] = {}
        self._dictionary = dictionary
        self._taken = set(reserved)

    def write(self, relation: Relation, dialect: Dialect) -> list[Query]:
        """The relation's queries, of which the last gives its rows. Its inputs must have their names already."""
        assert isinstance(relation, Operator)
        inputs = [self.names[rows] for rows in relation.inputs]
        writer = QueryWriter(relation, inputs, lambda: self._name_after(relation), dialect, self._dictionary)
        queries = relation.to_sql(writer)
        for query in queries:
            _check_columns(query.columns)
        self.names[relation] = queries[-1].name
        return queries

    def name_rows(self, relation: Relation) -> str:
        """Give a name to a relation that is no query, such as a scan or a call."""
        _check_columns(relation.columns)
        self.names[relation] = self._name_after(relation)
        return self.names[relation]

    def new_name(self, wish: str) -> str:
        """A name that nothing has yet, in lower-case letters, digits and `_`."""
        plain = re.sub(r"[^a-z0-9]+", "_", wish.lower()).strip("_")[:_LONGEST_NAME]
        name = free_name(plain or "step", self._taken)
        self._taken.add(name)
        return name

    def _name_after(self, relation: Relation) -> str:
        return self.new_name(relation.label or relation.origin.name)


def _check_columns(columns: Columns) -> None:
    if len({name.casefold() for name in columns}) < len(columns):
        raise InputError(f"two of {listing(columns)} differ only in letter case, which SQL cannot tell apart.")
    for name in columns:
        if not is_plain_text(name) or name in JOIN_MARKS:
            raise InputError(f"no engine accepts {name!r} as a column name. Rename it.")
