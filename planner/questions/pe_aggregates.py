"""The expression of a clearing PE's output, written out in the terms of a question.

With the subject `order_total` for its input `t`, and 2 for its option `n`, `SUM(t) / n` is `SUM(order_total) / 2`.
"""

from collections.abc import Callable, Mapping

from flowkb.kb.catalogue.model import PE, Option
from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Name, Parameter, Term, rewrite
from flowkb.kb.vocabulary import local_name
from flowkb.planner.questions.aggregates import dictionary_call, with_rows_named
from flowkb.planner.questions.checks import checked_size


def written_out(
    dictionary: Dictionary, pe: PE, expression: Term, subjects: Mapping[str, str], value_of: Callable[[Option], Term]
) -> Term:
    """The expression over subjects and constants. `subjects` has the label of one for each input of the PE."""
    options = {option.label: option for option in pe.options}

    def input_or_option(name: str) -> Term:
        labels = [label for label in (*subjects, *options) if label.casefold() == name.casefold()]
        if not labels:
            cause = f"uses {name!r}, which is neither an input nor an option"
            raise InputError(f"the expression of {local_name(pe.iri)} {cause}.")
        label = name if name in labels else labels[0]
        return Name(subjects[label]) if label in subjects else value_of(options[label])

    def replacement(part: Term) -> Term | None:
        if isinstance(part, Call):
            arguments = tuple(rewrite(argument, replacement) for argument in part.arguments)
            return dictionary_call(dictionary, part.function, arguments)
        if isinstance(part, Name | Parameter):
            return input_or_option(part.name)
        return None

    checked_size(expression)
    return with_rows_named(dictionary, rewrite(expression, replacement), list(subjects.values()))
