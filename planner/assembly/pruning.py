"""Leaving out every field that nothing downstream needs (algorithm 2 of Coetzee and Jarvis)."""

from collections import Counter
from collections.abc import Mapping

from flowkb.planner.assembly.outline import Field, Socket, Stage, new_name


def prune(
    stages: list[Stage], bound: Mapping[Socket, Field], also: Mapping[Stage, list[Field]]
) -> dict[Stage, list[Field]]:
    """The fields that leave each stage. The last tuple has the goals first, in their order.

    `also` has the fields that a stage reads beside its inputs.
    """
    kept: dict[Stage, list[Field]] = {}
    for goal in (stage for stage in stages if stage.is_goal):
        ending = [goal, *(stage for stage in stages if stage.upstream == (goal,))]
        # Rows that are only counted still need a field.
        final = list(dict.fromkeys(bound[socket] for stage in ending for socket in stage.sockets)) or [goal.fields[0]]
        kept |= dict.fromkeys([*ending, *goal.upstream], final)
    for stage in (stage for stage in reversed(stages) if not stage.is_goal and not stage.use.pe.sink):
        needed = {*kept[stage], *(bound[socket] for socket in stage.sockets), *also.get(stage, ())}
        for earlier in stage.upstream:
            kept[earlier] = [field for field in earlier.fields if field in needed]
    return kept


def column_names(kept: Mapping[Stage, list[Field]]) -> dict[Field, str]:
    """Each field's label, qualified by its role or step where two with one label would meet at a node of one part."""
    clashing: set[Field] = set()
    for stage, leaving in kept.items():
        present = {*leaving, *(field for earlier in stage.upstream for field in kept[earlier])}
        counts = Counter(field.label.casefold() for field in present)
        clashing.update(field for field in present if counts[field.label.casefold()] > 1)
    fields = sorted({field for leaving in kept.values() for field in leaving}, key=lambda f: (f.place, f.label))
    names = {field: field.label for field in fields if field not in clashing}
    taken = {name.casefold() for name in names.values()}
    for field in (field for field in fields if field in clashing):
        names[field] = new_name(f"{field.role or field.step.partition('@')[0]}_{field.label}", taken)
    return names
