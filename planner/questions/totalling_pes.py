"""Clearing PEs that only make totals, read as metrics.

A PE with the input `t`, an order_total, and the one output `SUM(t)`, a turnover, defines turnover as
`SUM(order_total)`. Written out so, it can be grouped, and no join counts an order twice.
"""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import NamedTuple

from flowkb.kb.catalogue import model as catalogue
from flowkb.kb.catalogue.model import PE, Option
from flowkb.kb.catalogue.types import Type, variables_in
from flowkb.kb.catalogue.values import misfit
from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Constant, Term
from flowkb.kb.expressions.parser import parse_expression
from flowkb.planner.knowledge import Knowledge
from flowkb.planner.questions.forms import totals_in
from flowkb.planner.questions.pe_aggregates import written_out
from flowkb.planner.questions.subjects import SubjectTable
from flowkb.planner.request import Request
from flowkb.planner.task.reachable import does
from flowkb.relational.expressions.terms import literal


class TotalOutput(NamedTuple):
    pe: PE
    output: catalogue.Parameter


class TotallingPEs:
    def __init__(
        self,
        knowledge: Knowledge,
        request: Request,
        options: Mapping[str, str],
        subjects: SubjectTable,
        dictionary: Dictionary,
    ) -> None:
        self._knowledge = knowledge
        self._request = request
        self._options = options
        self._subjects = subjects
        self._dictionary = dictionary
        #: The keys of the options that have become constants.
        self.used_options: set[str] = set()
        #: The IRIs of the PEs that have been written out.
        self.used_pes: set[str] = set()

    def output_for(self, wanted: Type) -> TotalOutput | None:
        """The output that defines the type, if nothing else gives it and its PE makes only totals."""
        outputs = []
        for pe in self._clearing_pes:
            for port in pe.ports:
                for output in port.parameters:
                    if self._subjects.is_of_type(output, wanted):
                        outputs.append(TotalOutput(pe, output))
        if len(outputs) != 1:
            return None
        pe = outputs[0].pe
        # With --via, the user asks for the PE as a step.
        if not self._makes_only_totals(pe) or self._is_among(pe, self._request.via):
            return None
        is_given_otherwise = self._subjects.is_given_by(lambda other: not other.clears, wanted)
        return None if is_given_otherwise else outputs[0]

    def written_out(self, total: TotalOutput) -> Term:
        """The output's expression, with subjects for its PE's inputs and constants for its options."""
        pe = total.pe
        self.used_pes.add(pe.iri)
        inputs = {given.label: self._subjects.add(given.alternatives[0]).label for given in pe.inputs}
        expression = parse_expression(total.output.expression or "")
        return written_out(self._dictionary, pe, expression, inputs, partial(self._constant, pe))

    @cached_property
    def _clearing_pes(self) -> list[PE]:
        pes = []
        for iri in self._knowledge.catalogue.outputs.clearing:
            pe = self._knowledge.catalogue.pes[iri]
            if not pe.deprecated and not self._is_among(pe, self._request.avoid):
                pes.append(pe)
        return pes

    def _is_among(self, pe: PE, steps: tuple[str, ...]) -> bool:
        return any(step == pe.iri or does(self._knowledge.catalogue, pe, step) for step in steps)

    def _makes_only_totals(self, pe: PE) -> bool:
        """Whether each output is a total, and each input has one type that tells it from the others."""
        if pe.native_code or not pe.inputs:
            return False
        for given in pe.inputs:
            if len(given.alternatives) > 1 or variables_in(given.alternatives[0]):
                return False
        if len({given.alternatives for given in pe.inputs}) < len(pe.inputs):
            return False
        return all(self._is_total(output) for port in pe.ports for output in port.parameters)

    def _is_total(self, output: catalogue.Parameter) -> bool:
        if not output.expression:
            return False
        try:
            return bool(totals_in(self._dictionary, parse_expression(output.expression)))
        except InputError:
            return False

    def _constant(self, pe: PE, option: Option) -> Term:
        setting = f"{self._knowledge.names.short(pe.iri)}.{option.label}"
        value = option.default
        for key, given in self._options.items():
            pe_name = key.removesuffix(f".{option.label}")
            if pe_name != key and pe.iri in self._knowledge.names.candidates(pe_name, "pe"):
                value = given
                self.used_options.add(key)
        if value is None:
            raise InputError(f"the option {setting} is not set. Give it with --set {setting}=...")
        if "${" in value:
            raise InputError(f"{setting} becomes part of the question, so it cannot be left to a variable.")
        data_type = self._dictionary.data_type(option.data_type) or "string"
        if expected := misfit(value, data_type):
            raise InputError(f"{setting}: {value!r} is not {expected}.")
        return Constant(value.lower(), data_type) if data_type == "boolean" else literal(value, data_type)
