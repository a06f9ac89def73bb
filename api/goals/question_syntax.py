"""Telling a question from a plain goal, without the SQL parser, for which a plain goal should not wait."""

import re

from flowkb.kb.catalogue.names import Names
from flowkb.planner.knowledge import Knowledge
from flowkb.planner.request import Request

#: A call, a role, an operator, a quoted or a joined name, or one of SQL's words between two others.
_QUESTION_SYNTAX = re.compile(r'(?i)[(@*/+|"=]|__|^metric_time$|\s(?:[-<>%]|<>|as|at|per|when|is|like|between)\s')


def is_a_question(goal: list[str], knowledge: Knowledge) -> bool:
    """Whether some item of the goal has what no plain type has. A type's own label may have any of it."""
    names = knowledge.names
    for item in names.split(goal, "type"):
        if names.candidates(item, "metric"):
            return True
        # A type with an fk:grain stands for its period.
        if knowledge.catalogue.grain_of(tuple(names.candidates(item, "type"))):
            return True
        is_iri = "://" in item.partition("(")[0] and "@" not in item
        if not is_iri and _QUESTION_SYNTAX.search(item) and not _is_made_of_types(item, names):
            return True
    return False


def names_a_total(knowledge: Knowledge, request: Request) -> bool:
    """Whether a goal type is what a clearing PE's expression gives. As a question, that can be grouped by others."""
    if request.constraints:
        return False
    for iri in knowledge.catalogue.outputs.clearing:
        for port in knowledge.catalogue.pes[iri].ports:
            totals = [output.alternatives for output in port.parameters if output.expression]
            if any(goal.alternatives in totals for goal in request.goal):
                return True
    return False


def _is_made_of_types(item: str, names: Names) -> bool:
    """Whether it is the name of a type, or an intersection or a generic type of such names."""
    if names.candidates(item, "type"):
        return True
    return all(names.candidates(name, "type") for name in re.split("[&<>]", item) if name)
