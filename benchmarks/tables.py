"""The tables of docs/performance.md."""

Row = tuple[object, ...]

#: The heading of a table whose rows `against` makes.
AGAINST = "Measure | flowkb | Peer | Ratio | Target"
#: The name of the table that opens the page.
HEADLINES = "headlines"


def table(heading: str, rows: list[Row]) -> str:
    columns = heading.count("|") + 1
    lines = [f"| {heading} |", "|---" * columns + "|"]
    for row in rows:
        lines.append(f"| {' | '.join(map(str, row))} |")
    return "\n".join(lines)


def verdict(figure: str, is_met: bool) -> str:
    if is_met:
        return f"{figure}, met"
    return f"{figure}, **missed**"


def against(measure: str, ours: float, peer: str, theirs: float, target: float, unit: str = "s") -> Row:
    """A row that sets flowkb's figure beside a peer's. The target is the most that their ratio should be."""
    ratio = ours / theirs
    outcome = verdict(f"{target:.3g}", ratio <= target)
    return measure, f"{ours:.3g} {unit}", f"{peer}: {theirs:.3g} {unit}", f"{ratio:.3g}", outcome
