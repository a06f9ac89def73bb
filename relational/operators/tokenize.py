"""Cutting a text into pieces, with a row for each."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Name, Term
from flowkb.kb.xlm import param_writer
from flowkb.kb.xlm.model import Param
from flowkb.relational.expressions.terms import call, text
from flowkb.relational.expressions.typed import column
from flowkb.relational.node_reader import NodeReader
from flowkb.relational.operators.operator import Operator, setting_param
from flowkb.relational.relation import Relation
from flowkb.relational.sql.fragments import Fragment
from flowkb.relational.sql.query_writer import Query, QueryWriter


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Tokenize(Operator):
    """Each row once for each piece of its `whole` text, which is cut where the pattern `separator` matches."""

    OPERATIONS = ("Tokenizer",)
    PARTICIPLE = "split"

    operation: str = "Tokenizer"
    whole: Term
    separator: str
    #: The column for the piece, and that for its place in the text, from 1.
    piece: str
    number: str | None = None

    @classmethod
    def from_xlm(cls, node: NodeReader) -> Relation:
        texts = node.terms("token")
        if len(texts) != 1:
            raise InputError(f"it splits one text, and its token names {len(texts)}.")
        separator = node.settings("separator")[0]
        # This refuses a regular expression on which engines differ.
        node.typed(call("MATCHES", texts[0], text(separator)))
        piece = node.params("token")[0].assigns
        number = next((reading.assigns for reading in node.params("token_number")), None)
        made = {piece: column(piece, "string")}
        if number:
            made[number] = column(number, "integer")
        outputs = node.outputs(made=made)
        (rows,) = node.inputs
        keeps_order = all(
            key.column not in made and outputs.columns.get(key.column) == rows.columns[key.column] for key in rows.order
        )
        order = rows.order if keeps_order else ()
        return node.make(
            Tokenize, outputs, whole=texts[0], separator=separator, piece=piece, number=number, order=order
        )

    def params(self) -> Iterator[Param]:
        yield param_writer.assignment("token", self.piece, self.whole)
        yield setting_param("separator", self.separator)
        if self.number:
            yield param_writer.assignment("token_number", self.number, Name("place"))

    def to_sql(self, sql: QueryWriter) -> list[Query]:
        sql.qualifies = True
        whole = sql.printer.print(sql.typer.converted(sql.typed(self.whole), "string"))
        pieces = sql.printer.clause(self.operation, whole, sql.value(text(self.separator)))
        # The dictionary's template gives the table `pieces`, with these columns.
        made = {self.piece: Fragment("pieces.piece", "string"), self.number: Fragment("pieces.place", "integer")}
        outputs = {}
        for name, data_type in self.columns.items():
            if name not in made:
                outputs[name] = sql.printer.print(self.typed_column(name, sql.typer))
            elif made[name].data_type == data_type:
                outputs[name] = made[name]
            else:
                outputs[name] = sql.printer.cast(made[name], data_type)
        return [sql.select(outputs, f"FROM {sql.tables[0]}", pieces)]

    def carried(self) -> list[str]:
        return [name for name in super().carried() if name not in (self.piece, self.number)]

    def other_terms(self) -> Iterable[Term]:
        return [self.whole]

    def narrowed(self, wanted: Collection[str]) -> Self:
        """A Tokenizer always gives its piece."""
        narrow = super().narrowed({*wanted, self.piece})
        return narrow if self.number in narrow.columns else replace(narrow, number=None)

    def sources_of(self, name: str) -> dict[int, str]:
        return {} if name in (self.piece, self.number) else super().sources_of(name)

    def filterable_sides(self, columns: Collection[str]) -> Sequence[int]:
        return (0,)
