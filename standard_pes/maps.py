"""Rows as circles on a map page. The page loads Leaflet and its tiles when it is opened.

OpenStreetMap's tile policy requires a Referer, which a browser does not send from a file. So its tiles are asked for
only by a page that is served. A page with no tiles has lines of latitude and longitude instead.
"""

import html
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import folium
import pyarrow as pa
from folium.template import Template

from flowkb.connectors.duckdb_connection import query_over
from flowkb.connectors.shown_values import counted_rows
from flowkb.kb.xlm.conventions import quoted
from flowkb.standard_pes.geojson import shown_columns

#: A page with more circles than this is slow to open, so the places with the fewest rows are left out.
MOST_PLACES = 2000

_OPENSTREETMAP_TILES = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"
_OPENSTREETMAP_CREDIT = '© <a href="https://www.openstreetmap.org/copyright">OpenStreetMap</a> contributors'
_NOT_SERVED = "For a background, serve this page (python -m http.server --bind 127.0.0.1), or set draw_map.tiles."

# The rows' values reach the page as JSON, and are shown as text, never as HTML. The braces of a URL are escaped,
# since folium renders the script a second time.
_SCRIPT = """{% macro script(this, kwargs) %}
const page = {{ this._parent.get_name() }};
const box = (lines, style) => Object.assign(document.createElement("div"), {innerText: lines.join("\\n"), style});
const notes = [{{ this.caption | tojson }}];
const tiles = {{ this.tiles.url | tojson | replace("{", "\\\\u007b") }};
const isBarred = {{ this.tiles.needs_referer | tojson }} && !location.protocol.startsWith("http");
if (isBarred) notes.push({{ this.not_served | tojson }});
if (tiles && !isBarred) {
    const attribution = {{ this.tiles.credit | tojson | replace("{", "\\\\u007b") }};
    L.tileLayer(tiles, {attribution, maxZoom: 19, referrerPolicy: "strict-origin-when-cross-origin"}).addTo(page);
} else {
    const grid = L.layerGroup().addTo(page);
    const line = (start, end, degrees, direction) => {
        L.polyline([start, end], {color: "#aaa", weight: 1, interactive: false}).addTo(grid).bringToBack();
        const label = L.tooltip({permanent: true, direction, opacity: 0.7}).setLatLng(start);
        label.setContent(`${+degrees.toFixed(6)}°`).addTo(grid);
    };
    const drawGrid = () => {
        const view = page.getBounds();
        const [south, west, north, east] = [view.getSouth(), view.getWest(), view.getNorth(), view.getEast()];
        const power = 10 ** Math.floor(Math.log10(Math.max(east - west, 1e-6)));
        const step = power / [5, 2, 1][(east - west > 2 * power) + (east - west > 5 * power)];
        grid.clearLayers();
        for (let y = Math.ceil(south / step) * step; y < north; y += step) line([y, west], [y, east], y, "right");
        for (let x = Math.ceil(west / step) * step; x < east; x += step) line([south, x], [north, x], x, "top");
    };
    page.setMaxZoom(19).on("moveend", drawGrid);
    drawGrid();
}
for (const [north, east, radius, lines] of {{ this.circles | tojson }}) {
    L.circleMarker([north, east], {radius, color: "#b4331d", weight: 1, fillOpacity: 0.55})
        .bindPopup(() => box(lines, ""), {maxWidth: 400}).addTo(page);
}
const caption = box(notes, "background:#fff;padding:6px 10px;border-radius:4px");
Object.assign(L.control({position: "topright"}), {onAdd: () => caption}).addTo(page);
{% endmacro %}"""


class _MapPlace(NamedTuple):
    """The rows at one position. Those that have none are one place, whose latitude and longitude are None."""

    latitude: Any
    longitude: Any
    row_count: int
    #: The least and the greatest value of each shown column, in turn.
    extremes: Sequence[Any]


class _Tiles(NamedTuple):
    url: str
    #: In HTML.
    credit: str = ""
    needs_referer: bool = False


def draw_map(rows: Any, path: str, tiles: str = "auto", attribution: str = "none") -> None:
    """Draw a circle for each position, whose area grows with its rows. A click shows the range of their values."""
    background = _tiles(tiles, attribution)
    names = [name for name in shown_columns(rows.schema) if not pa.types.is_binary(rows.schema.field(name).type)]
    places = _places(rows, names)
    positioned = [place for place in places if place.latitude is not None]

    layer: Any = folium.MacroElement()  # type: ignore[no-untyped-call]
    layer._template = Template(_SCRIPT)
    layer.circles = [_circle(place, names, positioned[0].row_count) for place in positioned[:MOST_PLACES]]
    layer.caption = _caption(positioned, all_rows=sum(place.row_count for place in places))
    layer.tiles = background
    layer.not_served = _NOT_SERVED

    page: Any = folium.Map(tiles=None, prefer_canvas=True, control_scale=True)
    # Of the scripts and styles that folium would load, only Leaflet's own are needed.
    page.default_js = page.default_js[:1]
    page.default_css = page.default_css[:1]
    if positioned:
        page.fit_bounds(_bounds(positioned), padding=(40, 40), max_zoom=13)
    page.add_child(layer).save(path)


def _tiles(tiles: str, attribution: str) -> _Tiles:
    if tiles.lower() == "auto":
        return _Tiles(_OPENSTREETMAP_TILES, _OPENSTREETMAP_CREDIT, needs_referer=True)
    if tiles.lower() == "none":
        return _Tiles("")
    # Leaflet also fills in {s} and {r}, and draws nothing at all if it meets any other name.
    placeholders = set(re.findall(r"\{([^{}]*)\}", tiles)) - {"s", "r"}
    if placeholders not in ({"z", "x", "y"}, {"z", "x", "-y"}):
        raise ValueError(
            "tiles must be auto, none, or a URL such as https://HOST/{z}/{x}/{y}.png, with any key filled in"
        )
    if attribution.lower() == "none":
        return _Tiles(tiles)
    return _Tiles(tiles, html.escape(attribution))


def _places(rows: Any, names: list[str]) -> list[_MapPlace]:
    """The places of the rows, the busiest first."""
    extremes = "".join(f", min({quoted(name)}), max({quoted(name)})" for name in names)
    is_known = "isfinite(latitude) AND isfinite(longitude)"
    position = f"CASE WHEN {is_known} THEN latitude END, CASE WHEN {is_known} THEN longitude END"
    sql = f"SELECT {position}, count(*){extremes} FROM given GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2"
    places = []
    for latitude, longitude, row_count, *values in query_over(rows, rows.schema, sql):
        places.append(_MapPlace(latitude, longitude, row_count, values))
    return places


def _caption(positioned: list[_MapPlace], all_rows: int) -> str:
    positioned_rows = sum(place.row_count for place in positioned)
    caption = f"{positioned_rows:,} rows at {len(positioned):,} places"
    if len(positioned) > MOST_PLACES:
        caption += f"; the {MOST_PLACES:,} busiest are shown"
    if all_rows > positioned_rows:
        caption += f"; {all_rows - positioned_rows:,} with no position"
    return caption


def _bounds(places: list[_MapPlace]) -> list[tuple[float, float]]:
    """The south-west and the north-east corner of the places."""
    latitudes = [place.latitude for place in places]
    longitudes = [place.longitude for place in places]
    return [(min(latitudes), min(longitudes)), (max(latitudes), max(longitudes))]


def _circle(place: _MapPlace, names: list[str], most_rows: int) -> list[Any]:
    """What the page's script takes for one circle: its position, its radius and the lines of its popup."""
    lines = [counted_rows(place.row_count)]
    for name, least, greatest in zip(names, place.extremes[::2], place.extremes[1::2], strict=True):
        line = f"{name}: {least}"
        if least != greatest:
            line += f" … {greatest}"
        # folium renders the page's script a second time, as a template, so no brace may stand in it.
        lines.append(line[:200].replace("{", "{\u200b"))
    radius = round(4 + 20 * math.sqrt(place.row_count / most_rows), 1)
    return [place.latitude, place.longitude, radius, lines]
