"""A flow as a Mermaid flowchart, which Markdown viewers draw."""

import re

from flowkb.kb.drawing.picture import Arrow, Box, Picture, Role

_SHAPES: dict[Role, tuple[str, str]] = {
    "store": ("[(", ")]"),
    "intermediate": ("[(", ")]"),
    "operator": ("(", ")"),
    "connector": ("{{", "}}"),
}


def to_mermaid(picture: Picture) -> str:
    lines = []
    for number, cluster in enumerate(picture.clusters, 1):
        lines.append(f'subgraph s{number}["{_text(cluster.title)}"]')
        lines += [*(f"  {_box(place, picture.boxes[place])}" for place in cluster.boxes), "end"]
    clustered = {place for cluster in picture.clusters for place in cluster.boxes}
    lines += (_box(place, box) for place, box in enumerate(picture.boxes) if place not in clustered)
    lines += map(_arrow, picture.arrows)
    for place, box in enumerate(picture.boxes, 1):
        lines += [f"style n{place} stroke:{box.colour},stroke-width:2px"] * bool(box.colour)
        lines += [f"style n{place} stroke-dasharray:4 3"] * (box.role == "intermediate")
    lines += (f"linkStyle {n} stroke:{each.colour},fill:none" for n, each in enumerate(picture.arrows) if each.colour)
    return "flowchart TD\n" + "".join(f"  {line}\n" for line in lines)


def _box(place: int, box: Box) -> str:
    label = "<br/>".join([f"<b>{_text(box.name)}</b>", *map(_text, filter(None, (box.operation, *box.details)))])
    opening, closing = _SHAPES[box.role]
    return f'n{place + 1}{opening}"{label}"{closing}'


def _arrow(arrow: Arrow) -> str:
    label = arrow.label if arrow.enabled else "disabled"
    line = "-->" if arrow.enabled and not arrow.dashes else "-.->"
    return f"n{arrow.source + 1} {line}{f'|{label}|' if label else ''} n{arrow.target + 1}"


def _text(text: str) -> str:
    """Whatever Mermaid, Markdown or HTML would act on goes as its number."""
    return re.sub(r"[\"#&<>`*$%\\\[\]{}|;~]|(?<!\w)_|_(?!\w)|:(?=/|fa-)", lambda mark: f"#{ord(mark[0])};", text)
