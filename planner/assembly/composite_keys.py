"""A join to a table whose key has several fields is on all of them, if the other side has them all."""

from collections.abc import Iterator

from flowkb.planner.assembly.grain import Grain
from flowkb.planner.assembly.outline import Field, Socket, Stage
from flowkb.reasoner.subsumption import Subsumption


def widen_joins(stages: list[Stage], subsumption: Subsumption) -> None:
    """Give each such join a pair of sockets for each further field: left_2 and right_2, and so on."""
    if not any(len(key) > 1 for stage in stages for key in stage.keys):
        return
    for join in (stage for stage in stages if stage.is_join):
        if found := max(_complete_keys(join, subsumption), key=lambda each: len(each[1]), default=None):
            side, key, matches = found
            own, other = join.key_sockets[0][:: 1 if side == 0 else -1]
            elsewhere = {field for fields in matches[1:] for field in fields} - {*matches[0]}
            join.sockets[other] = others = [each for each in join.sockets[other] if each not in elsewhere]
            fitting = (
                each for each in join.sockets[own] if any(subsumption.joinable(each.type, o.type) for o in others)
            )
            join.sockets[own] = [each for each in fitting if each not in key[1:]]
            for number, (field, fields) in enumerate(zip(key[1:], matches[1:], strict=True), 2):
                for label, choices in zip(("left", "right"), ([field], fields)[:: 1 if side == 0 else -1], strict=True):
                    join.sockets[Socket(join.id, f"{label}_{number}")] = choices
            join.composite_key = key[0]


def _complete_keys(join: Stage, subsumption: Subsumption) -> Iterator[tuple[int, list[Field], list[list[Field]]]]:
    """Each with its side, its fields, of which the first is an identifier, and the other side's fields for each."""
    for side in (1, 0):
        offered, across = (join.sockets[each] for each in join.key_sockets[0][:: 1 if side == 0 else -1])
        if _is_looked_up(join.upstream[1 - side], across, subsumption):
            continue
        others = [each for each in reversed(join.upstream[1 - side].fields) if each.role == across[0].role]
        for stage in Grain(join.upstream[side], subsumption).rows:
            for labels in (each for each in stage.keys if len(each) > 1):
                key = sorted(
                    (each for each in stage.adds if each.label in labels), key=lambda each: each not in offered
                )
                matches = [[each for each in others if subsumption.can_be_equal(each.type, own.type)] for own in key]
                if (
                    key[0] in offered
                    and all(matches)
                    and len({each for fields in matches for each in fields}) >= len(key)
                ):
                    yield side, key, matches


def _is_looked_up(side: Stage, fields: list[Field], subsumption: Subsumption) -> bool:
    """Whether one of the fields picks one row of its side. A reading joins its sensor, whatever times both have."""
    grain = Grain(side, subsumption)
    keyed = (
        stage for stage in grain.rows if any(each in fields and (each.label,) in stage.keys for each in stage.adds)
    )
    return any(not grain.spread({stage}, {}).missed for stage in keyed)
