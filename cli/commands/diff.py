"""`kb diff`: what registering files would change."""

from pathlib import Path
from typing import Annotated

import typer

import flowkb
from flowkb.cli import console
from flowkb.cli.options import StoreFolder, TextOrJson, open_store

#: In one list. A vocabulary can add thousands of types.
_MOST_ITEMS = 20
_SIGNS = {"added": "+", "removed": "-", "changed": "~"}
_EFFECTS = {
    "breaks": "would break",
    "repaired": "would be valid again",
    "cheaper": "would get a cheaper plan from `kb flow replan`",
    "unplannable": "could not be planned again with its original request",
    "unknown": "may get another plan",
}


def diff(
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...", help="Files, or folders of them.")] = None,
    sync: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Compare with a store that holds only this folder's files.")
    ] = None,
    vocabulary: Annotated[
        bool, typer.Option("--vocabulary", help="Treat the files as third-party ontologies, as for `kb register`.")
    ] = False,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="How long to search for each flow's plans.")] = 10,
    format: TextOrJson = "text",
    store: StoreFolder = None,
) -> None:
    """Show what registering files would change, without changing the store.

    It lists the types, PEs and metrics that would differ, what would feed what, and the stored flows that would break
    or get a cheaper plan. The exit status is 1 if the files would be refused or a stored flow would break.
    """
    found = flowkb.diff(open_store(store), files or (), sync=sync, vocabulary=vocabulary, timeout=timeout)
    console.result(found.to_json() if format == "json" else console.plain("\n".join(_lines(found))))
    if not found.is_safe:
        raise console.answer_is_no()


def _lines(found: "flowkb.Diff") -> list[str]:
    files = [[f"- {name}"] for name in found.removed]
    files += [[f"~ {name}"] for name in found.replaced]
    files += [[f"+ {name}"] for name in found.added]
    if not files:
        return ["Nothing would change."]

    lines = _section("Files", files)
    terms = {"Types": found.types, "PEs": found.pes, "Metrics": found.metrics, "Flows": found.flows}
    for heading, changes in terms.items():
        lines += _section(heading, [_change_lines(change) for change in changes])
    lost = [[f"{feed.giver} -> {feed.taker}"] for feed in found.feeds_lost]
    gained = [[f"{feed.giver} -> {feed.taker}"] for feed in found.feeds_gained]
    lines += _section("Would no longer feed", lost, found.feeds_lost_count)
    lines += _section("Would now feed", gained, found.feeds_gained_count)
    # What breaks comes first, so that a list which is cut still has it.
    effects = sorted(found.flow_effects, key=lambda effect: list(_EFFECTS).index(effect.effect))
    lines += _section("Stored flows", [_effect_lines(effect) for effect in effects])
    return [*lines, *_findings_not_yet_told(found), _verdict(found)]


def _section(heading: str, items: list[list[str]], count: int | None = None) -> list[str]:
    """The heading and the lines of its first items, or nothing if it has none. `count` is how many there are."""
    if not items:
        return []
    lines = [heading]
    for item in items[:_MOST_ITEMS]:
        lines += [f"  {line}" for line in item]
    more = (count or len(items)) - _MOST_ITEMS
    if more > 0:
        lines.append(f"  and {more:,} more (see --format json)")
    return lines


def _change_lines(change: "flowkb.TermChange") -> list[str]:
    return [f"{_SIGNS[change.change]} {change.name}", *(f"    {detail}" for detail in change.details)]


def _effect_lines(effect: "flowkb.FlowEffect") -> list[str]:
    return [f"{effect.name} in {effect.source} {_EFFECTS[effect.effect]}", *(f"    {text}" for text in effect.reasons)]


def _findings_not_yet_told(found: "flowkb.Diff") -> list[str]:
    told: set[str] = set()
    for effect in found.flow_effects:
        told.update(effect.reasons)
    findings = found.report.findings
    return [str(finding) for finding in findings if finding.severity == "violation" or finding.message not in told]


def _verdict(found: "flowkb.Diff") -> str:
    if found.refusal:
        return found.refusal
    broken = sum(effect.effect == "breaks" for effect in found.flow_effects)
    if broken:
        return f"This change would be accepted, and would break {console.counted(broken, 'stored flow')}."
    return "This change would be accepted, and would break no stored flow."
