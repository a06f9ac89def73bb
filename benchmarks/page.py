"""Writing measured tables into docs/performance.md, each between `<!-- NAME -->` and `<!-- end -->`."""

from pathlib import Path

from benchmarks.tables import HEADLINES

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


def write_block(name: str, text: str) -> None:
    """Replace the block with this name. Several parts share the headlines, so there only the given rows change."""
    opening, closing = f"<!-- {name} -->\n", "<!-- end -->"
    before, rest = PAGE.read_text(encoding="utf-8").split(opening)
    old_text, after = rest.split(closing, maxsplit=1)
    if name == HEADLINES:
        text = _with_rows(old_text, text)
    PAGE.write_text(f"{before}{opening}{text}\n{closing}{after}", encoding="utf-8")


def _with_rows(old_table: str, new_table: str) -> str:
    """The old table, in which each new row replaces the one with the same first cell, or is added at the end."""
    rows = {}
    for row in old_table.splitlines() + new_table.splitlines():
        first_cell = row.split("|")[1]
        rows[first_cell] = row
    return "\n".join(rows.values())
