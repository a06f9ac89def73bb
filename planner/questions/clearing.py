"""A clearing PE as a question of its own, whose answer is the PE's input or, for aggregates, its output."""

from collections.abc import Mapping
from functools import partial

from flowkb.kb.catalogue.model import Option
from flowkb.kb.catalogue.types import substitute
from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Constant, Name, Term
from flowkb.kb.expressions.parser import parse_expression
from flowkb.kb.vocabulary import local_name
from flowkb.planner.questions.forms import totals_in
from flowkb.planner.questions.model import GoalColumn, Question, Subject
from flowkb.planner.questions.pe_aggregates import written_out
from flowkb.planner.request import Use
from flowkb.planner.ways.model import Producer


def with_group_key(dictionary: Dictionary, table: Producer) -> Producer:
    """The clearing PE, with the outputs that it groups by as its key if it declares none."""
    formulas = _formulas(table.use)
    groups = tuple(label for label, term in formulas.items() if not totals_in(dictionary, term))
    if table.keys or not groups or len(groups) == len(formulas):
        return table
    return Producer(table.use, table.outputs, (groups,))


def inner_question(dictionary: Dictionary, use: Use, outer: Question, options: Mapping[str, str]) -> Question:
    """The question behind a clearing PE. It knows the outer one's subjects, so that its conditions can move in.

    The aggregates of several inputs may each have another home, so they become the question's totals, under the
    labels of the outputs. Otherwise its columns are the PE's inputs.
    """
    subjects = dict(outer.subjects)
    inputs = {}
    for parameter in use.pe.inputs:
        subject = Subject(
            f"{local_name(use.pe.iri)}.{parameter.label}", substitute(parameter.alternatives[0], use.binding)
        )
        subjects[subject.label] = subject
        inputs[parameter.label] = subject.label

    formulas = _formulas(use)
    if len(inputs) == 1 or not totals_in(dictionary, *formulas.values()):
        return Question(subjects, tuple(GoalColumn(Name(name), label) for label, name in inputs.items()))

    value_of = partial(_option_value, use, options)
    columns = []
    for label, formula in formulas.items():
        columns.append(GoalColumn(written_out(dictionary, use.pe, formula, inputs, value_of), label))
    return Question(subjects, tuple(columns), allow_overlap=outer.allow_overlap)


def _formulas(use: Use) -> dict[str, Term]:
    """The expression of each output, or none unless all have one."""
    assert use.port
    formulas = {}
    for output in use.port.parameters:
        if not output.expression:
            return {}
        formulas[output.label] = parse_expression(output.expression)
    return formulas


def _option_value(use: Use, options: Mapping[str, str], option: Option) -> Term:
    name = local_name(use.pe.iri)
    value = options.get(f"{name}.{option.label}", option.default)
    if value is None:
        raise InputError(f"The expression of {name} needs {option.label!r}, which is not set.")
    return Constant(value, option.data_type)
