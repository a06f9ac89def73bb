"""The standard PEs' code. Saved programs call each function by its name here, so those names stay."""

from flowkb.connectors.extras import needed

#: The module of each function.
_MODULES = {
    "fetch_url": "downloads",
    "exif": "pictures",
    "fft": "pictures",
    "split_words": "words",
    "detect_faces": "faces",
    "recognise_face": "faces",
    "geoip": "addresses",
    "kmeans": "clusters",
    "write_geojson": "geojson",
    "draw_map": "maps",
    "list_files": "file_lists",
}


def __getattr__(name: str) -> object:
    """The function of a PE. Its module is imported only now, since most need an extra."""
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(needed(f"flowkb.standard_pes.{_MODULES[name]}", f"The PE {name}"), name)
