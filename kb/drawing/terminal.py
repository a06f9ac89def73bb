"""A flow for a terminal: a node on each line, with its edges in lanes on the left and a frame for its subflow."""

from collections.abc import Iterator
from itertools import groupby

from flowkb.kb.drawing.picture import Picture, Role

_MARKS: dict[Role, str] = {"store": "■", "intermediate": "□", "operator": "●", "connector": "◆"}
#: By whether a line leaves the cell upwards, downwards, to the left and to the right.
_LINES = {
    "UD": "│",
    "LR": "─",
    "UL": "╯",
    "UR": "╰",
    "DL": "╮",
    "DR": "╭",
    "UDL": "┤",
    "UDR": "├",
    "ULR": "┴",
    "DLR": "┬",
    "UDLR": "┼",
    "": " ",
}
# Past this many lanes a drawing is no help, so further edges are named in words.
_MOST_LANES = 24


def to_text(picture: Picture) -> str:
    lanes = _Lanes(picture)
    drawn = [(lanes.passing(), *lanes.node(place), lanes.passing()) for place in range(len(picture.boxes))]
    width = max((len(art) for _, above, own, below, _, _ in drawn for art in (*above, own, *below)), default=0)
    name_width = max((len(box.name) for box in picture.boxes), default=0)
    operation_width = max((len(box.operation) for box in picture.boxes), default=0)
    titles = {box: (number, each.title) for number, each in enumerate(picture.clusters) for box in each.boxes}
    lines = [picture.title] if picture.title else []
    for cluster, group in groupby(range(len(picture.boxes)), key=titles.get):
        places, frame = list(group), "│ " if cluster else "  " * bool(titles)
        lines += [f"{drawn[places[0]][0]:{width}}  ┌ {cluster[1]}"] if cluster else []
        for place in places:
            box, (_, above, own, below, notes, _) = picture.boxes[place], drawn[place]
            said = f"{box.name:{name_width}}  {box.operation:{operation_width}}  {'; '.join([*box.details, *notes])}"
            lines += (f"{art:{width}}  {frame}{said * (art is own)}" for art in (*above, own, *below))
        lines += [f"{drawn[places[-1]][-1]:{width}}  └"] if cluster else []
    return "".join(f"{line.rstrip()}\n" for line in lines)


class _Lanes:
    """Each lane carries one edge down to its target."""

    def __init__(self, picture: Picture) -> None:
        self._picture = picture
        self._targets: list[int | None] = []
        self._leaving: list[list[tuple[int, bool]]] = [[] for _ in picture.boxes]
        for arrow in picture.arrows:
            self._leaving[arrow.source].append((arrow.target, arrow.enabled))

    def passing(self) -> str:
        return " ".join("│" if target is not None else " " for target in self._targets).rstrip()

    def node(self, place: int) -> tuple[list[str], str, list[str], list[str]]:
        """The row in which its edges meet, its own, the one in which they part, and the edges that are not drawn."""
        arriving = [lane for lane, target in enumerate(self._targets) if target == place]
        own = arriving[0] if arriving else self._free()
        above = [self._row(own, arriving[1:], "U")] if arriving[1:] else []
        for lane in arriving:
            self._targets[lane] = None
        cells = ["│" if target is not None else " " for target in self._targets]
        cells[own] = _MARKS[self._picture.boxes[place].role]
        notes: list[str] = []
        parting: list[int] = []
        for target in self._drawn(place, notes):
            parting.append(self._free() if parting else own)
            self._targets[parting[-1]] = target
        below = [self._row(own, parting[1:], "D")] if parting[1:] else []
        return above, " ".join(cells).rstrip(), below, notes

    def _drawn(self, place: int, notes: list[str]) -> Iterator[int]:
        for target, enabled in sorted(set(self._leaving[place])):
            name = self._picture.boxes[target].name
            if not enabled:
                notes.append(f"its edge to {name} is disabled")
            elif target <= place:
                notes.append(f"feeds back to {name}")
            elif len(self._targets) - self._targets.count(None) >= _MOST_LANES:
                notes.append(f"feeds {name}")
            else:
                yield target

    def _free(self) -> int:
        if None not in self._targets:
            self._targets.append(None)
        return self._targets.index(None)

    def _row(self, own: int, others: list[int], way: str) -> str:
        """A line from the node's lane to the others, which end in it (U) or start from it (D)."""
        left, right = min(own, *others), max(own, *others)
        cells = []
        for lane, target in enumerate(self._targets):
            upright = way if lane in others else "UD" * (target is not None)
            sides = "L" * (left < lane <= right) + "R" * (left <= lane < right)
            # A lane that only passes is drawn over the line.
            cells.append("│" if upright and lane != own and lane not in others else _LINES[upright + sides])
            cells.append("─" if left <= lane < right else " ")
        return "".join(cells).rstrip()
