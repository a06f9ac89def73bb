"""Rows as circles on a map page. The page loads Leaflet and its tiles when it is opened."""

import math
from html import escape
from typing import Any

import folium
import pyarrow as pa

from flowkb.engines.runtime.database import Feed, connect, quoted, raise_failure
from flowkb.engines.standard.geojson import shown_columns

#: A page with more circles than this is slow to open, so the places with the fewest rows are left out.
MOST_PLACES = 2000
_CAPTION = "position:absolute;top:10px;right:10px;z-index:1000;"
_CAPTION += "background:#fff;padding:6px 10px;border-radius:4px;font:14px sans-serif"


def draw_map(rows: Any, path: str) -> None:
    """One circle for each position, whose area grows with its rows. A click shows the range of their values."""
    names = [name for name in shown_columns(rows.schema) if not pa.types.is_binary(rows.schema.field(name).type)]
    places = _places(rows, names)
    drawn = [place for place in places if place[0] is not None]
    page = folium.Map(prefer_canvas=True)
    most = max((count for _, _, count, *_ in drawn), default=1)
    for north, east, count, *ranges in drawn[:MOST_PLACES]:
        spans = (low if low == high else f"{low} … {high}" for low, high in zip(ranges[::2], ranges[1::2], strict=True))
        lines = [
            f"<b>{count:,} row{'s' * (count != 1)}</b>",
            *(_text(f"{n}: {s}") for n, s in zip(names, spans, strict=True)),
        ]
        looks: dict[str, Any] = {"color": "#b4331d", "weight": 1, "fill": True, "fill_opacity": 0.55}
        folium.CircleMarker(
            (north, east),
            4 + 20 * math.sqrt(count / most),
            popup=folium.Popup("<br>".join(lines), max_width=400),
            **looks,
        ).add_to(page)
    if drawn:
        norths, easts = ([place[axis] for place in drawn] for axis in (0, 1))
        page.fit_bounds([(min(norths), min(easts)), (max(norths), max(easts))], padding=(40, 40), max_zoom=13)
    placed, lost = sum(place[2] for place in drawn), sum(place[2] for place in places if place[0] is None)
    caption = f"{placed:,} rows at {len(drawn):,} places" + f"; the {MOST_PLACES:,} busiest are shown" * (
        len(drawn) > MOST_PLACES
    )
    caption += f"; {lost:,} with no position" * bool(lost)
    page.get_root().html.add_child(folium.Element(f'<div style="{_CAPTION}">{caption}</div>'))  # type: ignore[attr-defined]
    page.save(path)


def _places(rows: Any, names: list[str]) -> list[tuple[Any, ...]]:
    """Each position with its count, and the least and the greatest of each column there. The busiest come first."""
    feed = Feed(rows, rows.schema)
    ranges = "".join(f", min({quoted(name)}), max({quoted(name)})" for name in names)
    known = "isfinite(latitude) AND isfinite(longitude)"
    position = f"CASE WHEN {known} THEN latitude END, CASE WHEN {known} THEN longitude END"
    with connect() as connection:
        connection.register("given", feed)
        try:
            return connection.execute(
                f"SELECT {position}, count(*){ranges} FROM given GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2"
            ).fetchall()
        finally:
            raise_failure([feed])


def _text(text: str) -> str:
    """folium puts it in a JavaScript template, inside a Jinja one."""
    return escape(text[:200]).translate({ord(mark): f"&#{ord(mark)};" for mark in "`\\${}%"})
