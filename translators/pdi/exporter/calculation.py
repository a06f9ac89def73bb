"""An expression as steps. PDI has no syntax for one, so each call gives a field, and an IF forks the rows.

(a + b) * c         Calculator(__value := a + b, __value_2 := __value * c)

IF(a > 0, b, c)     FilterRows(a > 0) -+-> SelectValues(b as __value) -+-> Dummy
                                       +-> SelectValues(c as __value) -+
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from flowkb.kb.dictionary.model import Entry
from flowkb.kb.errors import InputError
from flowkb.kb.expressions import meanings
from flowkb.kb.expressions.model import Call, Name, Term, rewrite
from flowkb.relational.expressions.data_types import family_of, scale_of
from flowkb.relational.expressions.simplifier import constant_in, simplified
from flowkb.relational.expressions.terms import FALSE, NULL, TRUE, call, cast, formula
from flowkb.relational.expressions.typed import UNKNOWN
from flowkb.relational.relation import Key
from flowkb.translators.java_patterns import replacement_to_java, to_java
from flowkb.translators.pdi.elements import Content, Settings
from flowkb.translators.pdi.exporter.canvas import Canvas, Pipe, constant_text
from flowkb.translators.pdi.exporter.conditions import CHOOSING_FUNCTIONS, pdi_condition
from flowkb.translators.pdi.exporter.powers import power_of_ten, with_constants_folded
from flowkb.translators.pdi.exporter.text_rewrites import EMPTY, rewritten_text_call
from flowkb.translators.pdi.variables import escaped_variables
from flowkb.translators.pdi.vocabulary import ENGINE

#: A function's template for PDI may call the function itself, and then means PDI's own. That call has this before its
#: name, so that it is not expanded again.
_NATIVE = "own "


class Calculation:
    """It adds the steps for expressions to a pipe. `pipe` moves on as they are added.

    Its methods take terms that `explicit` has given.
    """

    def __init__(self, canvas: Canvas, pipe: Pipe, known: Mapping[Term, str] = {}) -> None:
        self.canvas = canvas
        self.pipe = pipe
        self._algebra = canvas.algebra
        #: The column of each term that has been calculated.
        self._columns = dict(known)
        #: The calculations of the last step, if that is a Calculator, to which more can be added.
        self._open_calculator: list[Content] | None = None

    def explicit(self, term: Term) -> Term:
        """The term with each conversion written out, and each function under its name in the dictionary."""
        return simplified(with_constants_folded(self._algebra.typed(term, self.pipe.relation).as_term()))

    def column(self, term: Term) -> str:
        """The column that holds the term, which is calculated if none does yet."""
        if isinstance(term, Name):
            return term.name
        if term not in self._columns:
            self._columns[term] = self._calculate(term)
        return self._columns[term]

    def condition(self, term: Term) -> Settings:
        """The <condition> that holds where the term is true. The fields that it needs are added to the pipe."""
        return pdi_condition(self, term)

    def add_step(self, step_type: str, settings: Settings, added_columns: Mapping[str, str] = {}) -> None:
        self._move_to(self.canvas.add(step_type, settings, {**self.pipe.columns, **added_columns}, self.pipe))

    def type_of(self, term: Term) -> str:
        return self._algebra.type_of(rewrite(term, _without_native_marks), self.pipe.relation)

    def families(self, term: Call) -> list[str]:
        return [family_of(self.type_of(argument)) for argument in term.arguments]

    def entry(self, term: Call) -> Entry:
        entry = self._algebra.dictionary.function(term.function.removeprefix(_NATIVE))
        assert entry
        return entry

    def expanded(self, term: Call) -> Term | None:
        """The call as other calls, if PDI has no function for just that."""
        if term.function.startswith(_NATIVE):
            return None
        entry = self.entry(term)
        is_variadic = (entry.arguments or "").endswith("...")
        if is_variadic and entry.name != "IN" and len(term.arguments) != 2:
            return _in_pairs(entry.name, term.arguments)
        if rewritten := rewritten_text_call(entry.name, term.arguments):
            return rewritten
        if entry.name == "POWER" and (power := power_of_ten(*term.arguments)):
            return power

        mapping = self._algebra.dictionary.mapping_for(ENGINE, entry, self.families(term))
        template = mapping.template if mapping else entry.means
        if not template:
            return None
        # A template may use an argument several times, so each is calculated first.
        arguments = [argument if constant_in(argument) else Name(self.column(argument)) for argument in term.arguments]
        filled = self.explicit(meanings.filled(template, *arguments))
        return _with_native_marks(filled, entry.name) if mapping else filled

    def _move_to(self, pipe: Pipe) -> None:
        self.pipe = pipe
        self._open_calculator = None

    def _calculate(self, term: Term) -> str:
        data_type = self.type_of(term)
        if constant := constant_in(term):
            value = self._algebra.typed(term)
            if value.constant is not None or constant == NULL:
                return self._in_calculator("CONSTANT", [constant_text(value)], data_type)

        assert isinstance(term, Call)
        function = self.entry(term).name
        if function == "IF":
            return self._fork(term, data_type)
        if function == "CAST":
            return self._convert(term.arguments[0], data_type)
        if function == "NULLIF" and term.arguments[1] == EMPTY:
            # To PDI, empty text is null already.
            return self.column(term.arguments[0])
        if data_type == "boolean" and function not in CHOOSING_FUNCTIONS:
            # A test can stand only in a filter.
            false_or_null = call("IF", call("NOT", term), FALSE, cast(NULL, "boolean"))
            return self._fork(call("IF", term, TRUE, false_or_null), data_type)
        if expanded := self.expanded(term):
            return self._column_of_type(expanded, data_type)
        return self._call_native(term, data_type)

    def _column_of_type(self, term: Term, data_type: str) -> str:
        return self.column(term if self.type_of(term) == data_type else cast(term, data_type))

    def _call_native(self, term: Call, data_type: str) -> str:
        """The column for a function that PDI has, in whichever step has it."""
        entry = self.entry(term)
        native_name = self.canvas.required_function_name(entry, self.families(term))
        if entry.name == "REGEXP_REPLACE":
            return self._replace_in_string(native_name, term)
        arguments = list(term.arguments)
        # The Calculator works in the type of its first operand.
        if data_type.startswith("decimal") and self.type_of(arguments[0]) == "integer":
            arguments[0] = cast(arguments[0], "decimal(38,0)")
        return self._in_calculator(native_name, [self.column(argument) for argument in arguments], data_type)

    def _in_calculator(self, function: str, operands: Sequence[str | None], data_type: str) -> str:
        """A new column from the Calculator. Its operands are columns, or the text of a CONSTANT."""
        name = self._algebra.hidden("value")
        field = self.canvas.field(name, data_type)
        calculation: Settings = {
            "field_name": name,
            "calc_type": function,
            **dict(zip(("field_a", "field_b", "field_c"), _with_empty_operand(function, operands), strict=False)),
            "value_type": field["type"],
            "value_length": field["length"],
            "value_precision": field["precision"],
            "remove": False,
            "conversion_mask": field["format"],
            "decimal_symbol": ".",
        }
        if self._open_calculator is None:
            calculations: list[Content] = []
            self.add_step(self.canvas.step_type("AttributeAddition", "Calculator"), {"calculation": calculations})
            self._open_calculator = calculations
        self._open_calculator.append(calculation)
        self.pipe = replace(self.pipe, columns={**self.pipe.columns, name: data_type})
        return name

    def _convert(self, term: Term, wanted: str) -> str:
        given = self.type_of(term)
        families = (family_of(given), family_of(wanted))
        match families:
            case "double" | "decimal", "integer":
                term = call("ROUND", term)
            case "double", "decimal":
                term = call("ROUND_DECIMAL", term, scale_of(wanted))
            case "decimal", "decimal" if scale_of(wanted) < scale_of(given):
                term = call("ROUND", term, scale_of(wanted))
            case "string", "integer":
                return self._convert(cast(term, "decimal(38,9)"), wanted)
            case "boolean", "integer":
                as_number = "CASE WHEN $1 THEN 1 WHEN NOT $1 THEN 0 ELSE CAST(NULL AS integer) END"
                return self.column(formula(as_number, term))
        if "string" not in families or given == UNKNOWN:
            return self._copy(term, given, wanted)
        if "timestamp" in families:
            raise InputError("PDI has no mask for a timestamp whose fraction of a second may be missing.")
        return self._convert_by_mask(term, given, wanted)

    def _copy(self, term: Term, given: str, wanted: str) -> str:
        """A new column with the term's value, which the Calculator brings to the wanted type."""
        function = self.canvas.function_name(self.entry(call("CAST")), [family_of(given), family_of(wanted)])
        return self._in_calculator(function or "", [self.column(term)], wanted)

    def _convert_by_mask(self, term: Term, given: str, wanted: str) -> str:
        """A conversion to or from text. Select values changes a field where it stands, so it is given a copy."""
        copy = self._copy(term, given, given)
        # The mask is that of the side which is not text.
        field = self.canvas.field(copy, given if wanted == "string" else wanted)
        change: Settings = {
            "name": copy,
            "rename": copy,
            "type": self.canvas.type_name(wanted),
            "length": field["length"],
            "precision": field["precision"],
            "conversion_mask": field["format"],
            "decimal_symbol": ".",
        }
        settings: Settings = {"fields": {"select_unspecified": False, "meta": change}}
        self.add_step(self.canvas.step_type("Project"), settings, {copy: wanted})
        return copy

    def _fork(self, term: Call, data_type: str) -> str:
        """The column for an IF. Its branches meet again in any order, so ordered rows are numbered and sorted."""
        canvas = self.canvas
        test, if_true, if_false = term.arguments
        name = self._algebra.hidden("value")
        is_ordered = self.pipe.is_ordered
        condition = self.condition(test)
        place = self._algebra.hidden("place")
        rows = self.pipe
        if is_ordered:
            rows = replace(canvas.number(rows, place), is_ordered=False)

        fork = canvas.add(canvas.step_type("Filter", "FilterRows"), {}, rows.columns, rows)
        branches = []
        for target_setting, value in (("send_true_to", if_true), ("send_false_to", if_false)):
            first_new_step = len(canvas.steps)
            branches.append(self._branch(fork, name, value, data_type))
            fork.step.settings[target_setting] = canvas.steps[first_new_step].name
        fork.step.settings["compare"] = {"condition": condition}

        rows = canvas.dummy(*branches)
        if is_ordered:
            rows = canvas.sort(rows, [Key(place)], is_ordered=True)
        self._move_to(rows)
        return name

    def _branch(self, fork: Pipe, name: str, value: Term, data_type: str) -> Pipe:
        """The fork's columns and the value under this name. It adds one step at least, for the fork to send rows to."""
        branch = Calculation(self.canvas, fork, self._columns)
        sources = {column: column for column in fork.columns}
        sources[name] = branch.column(value if self.type_of(value) == data_type else cast(value, data_type))
        return self.canvas.select(branch.pipe, sources, always=True)

    def _replace_in_string(self, step_type: str, term: Call) -> str:
        pattern = constant_in(term.arguments[1])
        replacement = constant_in(term.arguments[2])
        if not (pattern and replacement and pattern.text):
            raise InputError("PDI replaces only by a pattern and a replacement that are constants.")
        column = self.column(term.arguments[0])
        name = self._algebra.hidden("value")
        java_replacement = replacement_to_java(replacement.text or "")
        field: Settings = {
            "in_stream_name": column,
            "out_stream_name": name,
            "use_regex": "yes",
            "replace_string": escaped_variables(to_java(pattern.text)),
            "replace_by_string": escaped_variables(java_replacement),
            "set_empty_string": not java_replacement,
            "replace_field_by_string": None,
            "whole_word": "no",
            "case_sensitive": "yes",
        }
        self.add_step(step_type, {"fields": {"field": field}}, {name: "string"})
        return name


def _with_empty_operand(function: str, operands: Sequence[str | None]) -> Sequence[str | None]:
    """The operands as the Calculator lists them: after a function's last column comes an empty element."""
    return operands if function == "CONSTANT" else [*operands, None]


def _in_pairs(function: str, arguments: Sequence[Term]) -> Term:
    """`f(a, b, c)` as `f(a, f(b, c))`."""
    nested = arguments[-1]
    for argument in reversed(arguments[:-1]):
        nested = call(function, argument, nested)
    return nested


def _with_native_marks(term: Term, function: str) -> Term:
    def marked(part: Term) -> Term | None:
        if isinstance(part, Call) and part.function == function:
            return Call(_NATIVE + function, part.arguments)
        return None

    return rewrite(term, marked)


def _without_native_marks(part: Term) -> Term | None:
    if isinstance(part, Call) and part.function.startswith(_NATIVE):
        arguments = tuple(rewrite(argument, _without_native_marks) for argument in part.arguments)
        return Call(part.function.removeprefix(_NATIVE), arguments)
    return None
