"""Where an export would lose the difference between empty text and null, which are one to PDI.

If a flow tells the constant '' from null, its rows would surely differ, so it is refused. If it tells them apart in
text that has been cut, such as by TRIM, that depends on the data, so the export only notes it.
"""

from collections.abc import Iterable, Mapping
from enum import IntEnum

from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Constant, Name, Term, TypeName, walk
from flowkb.relational.operators.groups import Distinct, Grouping
from flowkb.relational.operators.joins import Join
from flowkb.relational.operators.projections import Filter
from flowkb.relational.operators.stores import ListedRows
from flowkb.relational.operators.tokenize import Tokenize
from flowkb.relational.relation import Relation
from flowkb.translators.pdi.exporter.text_rewrites import EMPTY

_CUTTING = ("REPLACE", "REGEXP_REPLACE", "SUBSTRING", "LEFT", "RIGHT", "SPLIT_PART", "TRIM", "LTRIM", "RTRIM")
#: These give empty text for empty text, and null for null.
_PASSING = ("IF", "UPPER", "LOWER", "CAPITALIZE", "MAX")


class Emptiness(IntEnum):
    """How a value may come to be empty text. A greater one is worse."""

    NEVER = 0
    BY_CUTTING = 1
    BY_CONSTANT = 2


class EmptyTextTracker:
    """It follows empty text through relations, each of which it must be given after its inputs."""

    def __init__(self, dictionary: Dictionary) -> None:
        self._dictionary = dictionary
        self._columns_of: dict[Relation, dict[str, Emptiness]] = {}
        #: Whether the current relation may tell cut text from null.
        self._is_doubtful = False

    def may_differ(self, relation: Relation) -> bool:
        """Whether some rows could give another result in PDI. It raises InputError if the constant '' would."""
        self._is_doubtful = False
        columns = self._input_columns(relation)
        match relation:
            case ListedRows():
                for name in _columns_with_empty_cells(relation):
                    columns[name] = Emptiness.BY_CONSTANT
            case Filter() | Join():
                for condition in relation.conditions:
                    columns = self._after_condition(condition, columns)
            case Distinct():
                self._is_doubtful = any(map(columns.get, relation.columns))
            case Grouping():
                self._is_doubtful = any(map(columns.get, relation.keys))
            case Tokenize():
                self._emptiness(relation.whole, columns)
                columns[relation.piece] = Emptiness.BY_CUTTING
        computed = {name: self._emptiness(term, columns) for name, term in relation.values.items()}
        columns.update(computed)
        self._columns_of[relation] = {name: columns.get(name, Emptiness.NEVER) for name in relation.columns}
        return self._is_doubtful

    def _input_columns(self, relation: Relation) -> dict[str, Emptiness]:
        columns: dict[str, Emptiness] = {}
        for rows in relation.inputs:
            for name, emptiness in self._columns_of[rows].items():
                columns[name] = max(emptiness, columns.get(name, Emptiness.NEVER))
        return columns

    def _after_condition(self, condition: Term, columns: Mapping[str, Emptiness]) -> dict[str, Emptiness]:
        """The columns that may still be empty, since the condition may be the one that drops a text's empty pieces."""
        self._emptiness(condition, columns)
        remaining = {}
        for name, emptiness in columns.items():
            is_dropped = emptiness == Emptiness.BY_CUTTING and Call("<>", (Name(name), EMPTY)) in walk(condition)
            if not is_dropped:
                remaining[name] = emptiness
        return remaining

    def _emptiness(self, term: Term, columns: Mapping[str, Emptiness]) -> Emptiness:
        """How the term may be empty. On the way, each function in it that tells empty text from null is reported."""
        if isinstance(term, Name):
            return columns.get(term.name, Emptiness.NEVER)
        if not isinstance(term, Call):
            return Emptiness.BY_CONSTANT if term == EMPTY else Emptiness.NEVER

        entry = self._dictionary.function(term.function)
        function = entry.name if entry else term.function
        return self._of_call(function, term, [self._emptiness(argument, columns) for argument in term.arguments])

    def _of_call(self, function: str, term: Call, of_arguments: list[Emptiness]) -> Emptiness:
        worst = max(of_arguments, default=Emptiness.NEVER)
        if function in _CUTTING:
            return max(of_arguments[0], Emptiness.BY_CUTTING)
        if function in _PASSING:
            return worst
        match function:
            case "NULLIF" | "<>" | "=" if EMPTY in term.arguments:
                return Emptiness.NEVER
            case "CAST" if term.arguments[1] == TypeName("string"):
                return worst
            case "CONCAT":
                return min(Emptiness.BY_CUTTING, *of_arguments)
            case "||":
                for argument, emptiness in zip(term.arguments, of_arguments, strict=True):
                    if not _is_joined_around(argument):
                        self._report(function, [emptiness])
                return min(of_arguments)
            case "COALESCE":
                self._report(function, of_arguments[:-1])
                return worst
            case "LISTAGG":
                self._report(function, of_arguments[:1])
            case _:
                self._report(function, of_arguments)
        return Emptiness.NEVER

    def _report(self, function: str, arguments: list[Emptiness]) -> None:
        """Record that the function tells empty text from null in these arguments."""
        if Emptiness.BY_CONSTANT in arguments:
            raise InputError(f"PDI treats the constant '' as null, and {function} tells the two apart.")
        if Emptiness.BY_CUTTING in arguments:
            self._is_doubtful = True


def _columns_with_empty_cells(listed: ListedRows) -> Iterable[str]:
    for row in listed.rows:
        for name, cell in zip(listed.columns, row, strict=False):
            if cell == "":
                yield name


def _is_joined_around(term: Term) -> bool:
    """Whether the export joins the other text to it without ever making the empty one, as `text_rewrites.py` does."""
    match term:
        case Call("IF", (_, *branches)):
            return EMPTY in branches
        case Call("COALESCE", (_, fallback)):
            return fallback == EMPTY
    return isinstance(term, Constant)
