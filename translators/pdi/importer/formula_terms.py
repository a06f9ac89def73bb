"""A formula's parse tree as an expression, with the meaning that the file's own engine gives it.

Kettle works in exact decimals, and a null makes the result null. Hop works as a spreadsheet does: in doubles, with
null as 0 or as empty text, and with no regard to letter case. Where either fails on a row, a check fails the run.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from typing import NamedTuple, TypeVar

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Constant, Name, Term
from flowkb.relational.expressions.data_types import NUMBERS, family_of, scale_of
from flowkb.relational.expressions.terms import (
    FALSE,
    NULL,
    TRUE,
    all_of,
    any_of,
    call,
    cast,
    formula,
    literal,
    same,
    text,
)
from flowkb.relational.expressions.typed import UNKNOWN
from flowkb.translators.pdi.importer.formula_syntax import FormulaTree
from flowkb.translators.pdi.importer.step import PdiStep
from flowkb.translators.pdi.importer.streams import PdiStream

_OPERATORS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "power": "POWER"}
#: The double $1, or its neighbour of six places if rounding errors explain the gap. $2 is its magnitude.
_AS_IN_DECIMALS = "IF(ABS($1 - ROUND($1, 6)) <= $2 * 1e-15, ROUND($1, 6), $1)"
#: The double $1, or $2 if the two agree in 15 digits, which are all that Hop compares.
_TO_15_DIGITS = "IF(ABS($1 - $2) < 5 * POWER(10, FLOOR(LOG10(ABS($2))) - 15), $2, $1)"
_HAS_NO_POWER = "($1 < 0 AND $2 <> FLOOR($2)) OR ($1 = 0 AND $2 < 0)"
#: With more places than this, too few of a decimal's digits are left for its whole part.
_MOST_PLACES = 18
#: The parts of a formula that are not calculated.
_LEAVES = ("field", "number", "text")

_Value = TypeVar("_Value")


class FormulaFault(NamedTuple):
    """The rows on which a formula fails, and what it does there."""

    condition: Term
    cause: str


class _Number(NamedTuple):
    value: Term
    #: What the value would be if no term cancelled another. Rounding errors are in proportion to this.
    magnitude: Term


class FormulaReader:
    """Reads one formula over a stream. `aliases` has the field that some names stand for."""

    def __init__(self, step: PdiStep, stream: PdiStream, aliases: Mapping[str, str], sets_na: bool) -> None:
        #: This gains a hidden column for each long part that is used several times.
        self.stream = stream
        self.faults: list[FormulaFault] = []
        self._step = step
        self._aliases = aliases
        self._is_hop = step.transformation.is_hop_pipeline
        self._keeps_nulls = sets_na or not self._is_hop
        #: The conditions under which the part at hand is evaluated.
        self._guards: list[Term] = []

    def result(self, tree: FormulaTree, family: str) -> Term:
        """The formula's value, which must be of this family or, for a number, of any number's."""
        if tree.data == "field" and (family == "boolean" or not self._keeps_nulls):
            raise InputError("a formula only copies a field, and releases differ on what a null then gives.")
        if family == "string":
            return self._text(tree, "" if self._keeps_nulls else "Hop takes for the number 0")
        if family == "boolean":
            return self._condition(tree)
        if self._is_hop:
            return self._number(tree).value
        return self._as_in_decimals(tree)

    def type_of(self, value: Term) -> str:
        return self._step.algebra.type_of(value, self.stream.rows)

    # Numbers

    def _number(self, tree: FormulaTree, null_quirk: str = "") -> _Number:
        """A part as a number. `null_quirk` says what the engine makes of a null field here, if not a null."""
        match _kind_of(tree):
            case "number", [digits]:
                return self._numeral(str(digits))
            case "field", _:
                self._check_null(tree, null_quirk)
                value = self._number_field(tree)
                return _Number(value, call("ABS", self._as_double(value)))
            case "negate", [operand]:
                number = self._number(operand)
                return number._replace(value=call("NEGATE", number.value))
            case "percent", [operand]:
                return self._combined("/", self._number(operand), self._numeral("100"))
            case "IF", [test, if_true, if_false]:
                branches = self._not_as_text(if_true), self._not_as_text(if_false)
                condition, one, other = self._branches(test, *branches, self._number, null_quirk)
                magnitude = call("IF", condition, one.magnitude, other.magnitude)
                return _Number(self._choice(condition, one.value, other.value), magnitude)
            case rule, [left, right] if rule in _OPERATORS:
                operands = self._number(left), self._number(right)
                self._check_operands(rule, *operands, right)
                return self._combined(_OPERATORS[rule], *operands)
        raise _unreadable(tree, "a number")

    def _combined(self, operator: str, left: _Number, right: _Number) -> _Number:
        value: Term = call(operator, left.value, right.value)
        if scale_of(self.type_of(value)) > _MOST_PLACES:
            value = call(operator, cast(left.value, "double"), right.value)
        if operator == "POWER":
            return _Number(value, call("ABS", value))
        if operator == "/":
            return _Number(value, call("/", left.magnitude, call("ABS", right.value)))
        return _Number(value, call(operator.replace("-", "+"), left.magnitude, right.magnitude))

    def _check_operands(self, rule: str, left: _Number, right: _Number, right_tree: FormulaTree) -> None:
        """Record the rows for which a division or a power has no value."""
        constant = Decimal(right_tree.children[0]) if right_tree.data == "number" else None
        if rule == "divide" and not constant:
            is_zero: Term = call("=", right.value, 0)
            if not self._is_hop and right_tree.data not in _LEAVES:
                is_zero = formula("ABS($1) <= $2 * 1e-15", *right)
            self._fail_if(all_of([is_zero, formula("NOT $1 IS NULL", left.value)]), "divides by zero")
        if rule == "power" and (constant is None or constant != constant.to_integral_value()):
            self._fail_if(formula(_HAS_NO_POWER, left.value, right.value), "has a power that is not a real number")

    def _numeral(self, written: str) -> _Number:
        digits = format(Decimal(written), "f")
        double = literal(digits, "double")
        if self._is_hop or len(digits) > _MOST_PLACES:
            return _Number(double, double)
        return _Number(Constant(digits, "decimal" if "." in digits else "integer"), double)

    def _number_field(self, tree: FormulaTree) -> Term:
        field = self._field(tree)
        family = self._family_of(tree)
        # Hop hands a BigNumber over as its text, which a mask may have rounded.
        is_masked = self._is_hop and family == "decimal" and self.stream.mask(field).format
        if family not in (*NUMBERS, UNKNOWN) or is_masked:
            raise InputError(f"a formula calculates with {field!r}, which is not a plain number.")
        value: Term = Name(field)
        if self._is_hop or family == UNKNOWN:
            value = self._as_double(value)
        return self._unless_null(value, literal("0", "double"))

    def _not_as_text(self, tree: FormulaTree) -> FormulaTree:
        """The part, unless Hop would take it for text where no arithmetic makes a number of it."""
        if self._is_hop and self._family_of(tree) == "decimal":
            raise InputError("a formula compares or chooses a BigNumber, which Hop takes for text.")
        return tree

    def _as_in_decimals(self, tree: FormulaTree) -> Term:
        """A number without its rounding error. In doubles 19.99 * 100 is just below 1999."""
        number = self._number(tree)
        if tree.data in _LEAVES or self.type_of(number.value) != "double":
            return number.value
        return formula(_AS_IN_DECIMALS, self._column_for(number.value), number.magnitude)

    def _as_double(self, value: Term) -> Term:
        return self._step.algebra.as_type(value, "double", self.stream.rows)

    # Text

    def _text(self, tree: FormulaTree, null_quirk: str = "") -> Term:
        match _kind_of(tree):
            case "text", [quoted]:
                if self._is_hop and "[" in quoted:
                    raise InputError("a formula has a bracket in a text, where Hop looks for a field.")
                return text(quoted[1:-1].replace('""', '"'))
            case "field", _ if self._family_of(tree) in ("string", UNKNOWN):
                self._check_null(tree, null_quirk)
                field = self._field(tree)
                return self._unless_null(self._step.algebra.as_type(Name(field), "string", self.stream.rows), text(""))
            case "join", [left, right]:
                return call("||", self._joined_text(left), self._joined_text(right))
            case "IF", [test, one, other]:
                return self._choice(*self._branches(test, one, other, self._text, null_quirk))
        raise _unreadable(tree, "text")

    def _joined_text(self, tree: FormulaTree) -> Term:
        """One side of `&`. An Integer is the only other value whose text does not depend on the machine."""
        if tree.data == "field" and self._family_of(tree) == "integer":
            return self._unless_null(cast(self._field(tree), "string"), text(""))
        return self._text(tree)

    # Conditions

    def _condition(self, tree: FormulaTree) -> Term:
        match _kind_of(tree):
            case "compare", [left, operator, right]:
                return self._comparison(left, str(operator), right)
            case "field", _ if self._family_of(tree) == "boolean":
                field = Name(self._field(tree))
                return field if self._is_hop and self._keeps_nulls else call("COALESCE", field, FALSE)
            case "TRUE", []:
                return TRUE
            case "FALSE", []:
                return FALSE
            case "NOT", [operand]:
                return call("NOT", self._condition(operand))
            case "AND" | "OR" as function, [_, *_] as operands:
                return self._hop_junction(function, operands) if self._is_hop else self._junction(function, operands)
            case "ISBLANK", [operand] if operand.data == "field" and not (self._is_hop and self._keeps_nulls):
                return call("IS NULL", self._field(operand))
            case "ISNA", [operand] if operand.data == "field" and self._keeps_nulls:
                return call("IS NULL", self._field(operand))
            case "IF", [test, one, other] if "field" not in (one.data, other.data):
                return self._choice(*self._branches(test, one, other, lambda branch, _: self._condition(branch), ""))
        raise _unreadable(tree, "a condition")

    def _junction(self, function: str, operands: list[FormulaTree]) -> Term:
        """Kettle's AND or OR, which stops at the first operand that decides it or is null."""
        if len(operands) == 1:
            return self._condition(operands[0])
        first = self._reusable_condition(operands[0])
        goes_on = first if function == "AND" else call("NOT", first)
        with self._only_if(goes_on):
            return call("IF", goes_on, self._junction(function, operands[1:]), first)

    def _hop_junction(self, function: str, operands: list[FormulaTree]) -> Term:
        """Hop's AND or OR, which evaluates all its operands."""
        if self._keeps_nulls or any(operand.data == "field" for operand in operands):
            raise InputError(f"a formula has an {function} that a null may reach, which Hop treats in its own way.")
        conditions = [self._condition(operand) for operand in operands]
        return all_of(conditions) if function == "AND" else any_of(conditions)

    def _comparison(self, left: FormulaTree, operator: str, right: FormulaTree) -> Term:
        if "string" in (self._family_of(left), self._family_of(right)):
            one, other = self._compared_texts(left, operator, right)
        else:
            one, other = self._compared_numbers(left, right)
        if self._is_hop or operator != "<>":
            return call(operator, one, other)

        # To Kettle a null field differs from every value, but a calculation with one has no result.
        unequal: Term = call("NOT", same(one, other))
        for tree, value in ((left, one), (right, other)):
            if tree.data == "call":
                raise InputError("a formula has <> beside a function, where Kettle has two kinds of null.")
            if tree.data not in _LEAVES:
                unequal = call("IF", call("IS NULL", value), NULL, unequal)
        return unequal

    def _compared_texts(self, left: FormulaTree, operator: str, right: FormulaTree) -> tuple[Term, Term]:
        if operator not in ("=", "<>"):
            raise InputError("a formula goes by the order of text.")
        one = self._reusable(left, self._text(left))
        other = self._reusable(right, self._text(right))
        if self._is_hop:
            return call("LOWER", one), call("LOWER", other)
        return one, other

    def _compared_numbers(self, left: FormulaTree, right: FormulaTree) -> tuple[Term, Term]:
        if not self._is_hop:
            return self._reusable(left, self._as_in_decimals(left)), self._reusable(right, self._as_in_decimals(right))
        one = self._reusable(left, self._number(self._not_as_text(left)).value)
        other = self._reusable(right, self._number(self._not_as_text(right)).value)
        if self._family_of(left) == self._family_of(right) == "integer":
            return one, other
        return formula(_TO_15_DIGITS, one, other), other

    # What all kinds of value share

    def _branches(
        self,
        test: FormulaTree,
        one: FormulaTree,
        other: FormulaTree,
        read: Callable[[FormulaTree, str], _Value],
        null_quirk: str,
    ) -> tuple[Term, _Value, _Value]:
        """The condition of an IF, and its two branches as `read` gives them."""
        condition = self._reusable_condition(test)
        with self._only_if(condition):
            if_true = read(one, null_quirk)
        with self._only_if(call("NOT", condition)):
            if_false = read(other, null_quirk if self._is_hop else "Kettle takes for FALSE")
        return condition, if_true, if_false

    def _choice(self, condition: Term, if_true: Term, if_false: Term) -> Term:
        if self._keeps_nulls:
            return formula("CASE WHEN $1 THEN $2 WHEN NOT $1 THEN $3 END", condition, if_true, if_false)
        return call("IF", condition, if_true, if_false)

    def _field(self, tree: FormulaTree) -> str:
        written = tree.children[0][1:-1]
        return self._step.typed_field(self.stream, self._aliases.get(written, written))

    def _family_of(self, tree: FormulaTree) -> str:
        """The family of a part's data type. Any part that is calculated, and is no text, counts as a double."""
        match _kind_of(tree):
            case "field", _:
                return family_of(self.stream.type_of(self._field(tree)))
            case "number", [digits] if digits.isdecimal():
                return "integer"
            case "text" | "join", _:
                return "string"
            case "IF", [_, one, _] if self._family_of(one) == "string":
                return "string"
        return "double"

    def _unless_null(self, value: Term, blank: Term) -> Term:
        return value if self._keeps_nulls else call("COALESCE", value, blank)

    def _reusable_condition(self, tree: FormulaTree) -> Term:
        """A condition that can be written several times. One of other conditions gets a column, or it would swell."""
        condition = self._condition(tree)
        is_nested = tree.data == "call" and any(operand.data == "call" for operand in tree.children[1:])
        return self._column_for(condition) if is_nested else condition

    def _reusable(self, tree: FormulaTree, value: Term) -> Term:
        return value if tree.data in _LEAVES else self._column_for(value)

    def _column_for(self, value: Term) -> Term:
        self.stream, (column,) = self.stream.with_columns_for([value])
        return Name(column)

    @contextmanager
    def _only_if(self, condition: Term) -> Iterator[None]:
        """What is read within this is evaluated, and so can fail, only where the condition holds."""
        self._guards.append(condition)
        yield
        self._guards.pop()

    def _check_null(self, tree: FormulaTree, quirk: str) -> None:
        """Record the rows on which a field is null, if the engine would give a value of another type for it."""
        field = self._field(tree)
        is_null = call("IS NULL", field)
        if quirk and call("NOT", is_null) not in self._guards:
            self._fail_if(is_null, f"chooses a null {field}, which {quirk}")

    def _fail_if(self, condition: Term, cause: str) -> None:
        self.faults.append(FormulaFault(all_of([*self._guards, condition]), cause))


def _kind_of(tree: FormulaTree) -> tuple[str, list[FormulaTree]]:
    """The part's rule and its children, or for a call, the function in upper case and its arguments."""
    if tree.data == "call":
        return tree.children[0].upper(), tree.children[1:]
    return str(tree.data), tree.children


def _unreadable(tree: FormulaTree, wanted: str) -> InputError:
    if tree.data == "call":
        return InputError(f"a formula takes {wanted} from {tree.children[0]}, and flowkb cannot translate that call.")
    return InputError(f"a formula has another kind of value where it needs {wanted}.")
