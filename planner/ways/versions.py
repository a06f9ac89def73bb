"""Look-ups that match on more than a key.

A source with *versions* has several rows for one key, each valid for some time. One with *partitions* has the key once
in each, as a daily snapshot does. The search for ways knows of neither. This adds the further conditions to the ways
that it finds.
"""

from collections.abc import Iterator

from flowkb.kb.catalogue.model import Catalogue
from flowkb.planner.ways.model import FurtherMatch, Producer, StepMaker, WayStep, WayValue, in_making_order

_LOOK_UPS = ("look-up", "assumed")


def has_versions(catalogue: Catalogue, table: Producer) -> bool:
    for field in table.outputs.values():
        if any(traits.is_valid_from or traits.is_valid_to for traits in catalogue.traits_of(field)):
            return True
    return False


def with_further_matches(catalogue: Catalogue, maker: StepMaker, value: WayValue, time: WayValue | None) -> WayValue:
    """The value, by a way whose look-ups take the right partition, and the version that is valid at the time."""
    if not any(_splits_a_key(catalogue, step.producer) for step in value.step.way if step.kind in _LOOK_UPS):
        return value
    new_steps: dict[WayStep, WayStep] = {}
    for step in in_making_order(value.step.way):
        arguments = [WayValue(new_steps[old.step], old.label) for old in step.arguments]
        matches: list[FurtherMatch] = []
        if step.kind in _LOOK_UPS:
            matches += _partition_matches(catalogue, step, arguments[0].step)
            matches += _version_matches(catalogue, step.producer, time) if time else ()
        new_steps[step] = maker.step(step.kind, step.producer, arguments, step.far, tuple(matches))
    return WayValue(new_steps[value.step], value.label)


def _splits_a_key(catalogue: Catalogue, table: Producer) -> bool:
    return any(traits.splits_a_key for field in table.outputs.values() for traits in catalogue.traits_of(field))


def _partition_matches(catalogue: Catalogue, look_up: WayStep, near: WayStep) -> Iterator[FurtherMatch]:
    """Each partition of the table is matched with the same one of the last row on the way that has it."""
    earlier_values = [value for row in reversed(near.lineage) for value in row.values]
    for label, field in look_up.producer.outputs.items():
        for member in field:
            is_partition = any(traits.is_partition for traits in catalogue.traits_of((member,)))
            holders = [value for value in earlier_values if member in value.type] if is_partition else []
            if holders and label not in look_up.joined_labels:
                near_grain = catalogue.grain_of(holders[0].type)
                yield FurtherMatch(holders[0], near_grain, "=", label, catalogue.grain_of(field))


def _version_matches(catalogue: Catalogue, table: Producer, time: WayValue) -> Iterator[FurtherMatch]:
    grain = catalogue.grain_of(time.type)
    for label, field in table.outputs.items():
        if any(traits.is_valid_from for traits in catalogue.traits_of(field)):
            yield FurtherMatch(time, grain, ">=", label, catalogue.grain_of(field))
        if any(traits.is_valid_to for traits in catalogue.traits_of(field)):
            yield FurtherMatch(time, grain, "<", label, catalogue.grain_of(field))
