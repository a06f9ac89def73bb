"""Finding faces with scikit-image's cascade, and naming them by the likeness of their gradients."""

import io
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from skimage import data, feature

from flowkb.kb.errors import RunError
from flowkb.standard_pes.pictures import upright

_PICTURES = (".jpg", ".jpeg", ".png", ".gif", ".webp", ".tif", ".tiff", ".bmp")
#: A larger picture is searched at this size, in pixels.
_LONGEST_SIDE = 640
#: A face must be this many pixels wide at the size that is searched.
_SMALLEST_FACE = 48
#: The shifts, as parts of its width, at which a portrait is compared. No two detections frame a face alike.
_SHIFTS = (-0.06, 0, 0.06)


class _FaceBox(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    def shifted(self, across: float, down: float) -> "_FaceBox":
        """The box, moved by these parts of its width and its height."""
        x = across * self.width
        y = down * (self.bottom - self.top)
        return _FaceBox(self.left + x, self.top + y, self.right + x, self.bottom + y)


def detect_faces(image: bytes | None) -> Iterator[dict[str, bytes]]:
    """Each upright face that looks at the camera, as a PNG, from left to right."""
    if not image:
        return
    picture = upright(image)
    for box in _boxes(picture):
        saved = io.BytesIO()
        picture.crop(box).save(saved, "PNG")
        yield {"face": saved.getvalue()}


def recognise_face(face: bytes | None, portraits: str, likeness: float) -> dict[str, str] | None:
    """The person of the most alike portrait, or no row if none is alike enough."""
    files = tuple(path for path in sorted(Path(portraits).glob("**/*")) if path.suffix.lower() in _PICTURES)
    if not files:
        raise RunError(f"There is no portrait in {portraits}. Name each one ID/NAME.jpg, or ID.jpg.")
    modified = tuple(path.stat().st_mtime_ns for path in files)
    people, descriptions = _gallery(Path(portraits), files, modified)
    if face is None:
        return None
    scores = descriptions @ _description(upright(face))
    if scores.max() >= likeness:
        return people[int(scores.argmax())]
    return None


@cache
def _cascade() -> Any:
    return feature.Cascade(data.lbp_frontal_face_cascade_filename())  # type: ignore[attr-defined,no-untyped-call,unused-ignore]


def _boxes(picture: Image.Image) -> list[_FaceBox]:
    """Where the faces in a picture are, from left to right."""
    scale = min(_LONGEST_SIDE / max(picture.size), 1)
    width = max(round(picture.width * scale), 1)
    height = max(round(picture.height * scale), 1)
    shorter_side = min(width, height)
    if shorter_side < _SMALLEST_FACE:
        return []
    detections = _cascade().detect_multi_scale(
        np.asarray(picture.resize((width, height))),
        scale_factor=1.15,
        step_ratio=1,
        min_size=(_SMALLEST_FACE, _SMALLEST_FACE),
        max_size=(shorter_side, shorter_side),
        min_neighbor_number=8,
    )
    boxes = []
    for found in detections:
        left, top = found["c"], found["r"]
        edges = (left, top, left + found["width"], top + found["height"])
        boxes.append(_FaceBox._make(round(edge / scale) for edge in edges))
    return sorted(boxes)


@lru_cache(maxsize=2)
def _gallery(folder: Path, files: tuple[Path, ...], _modified: tuple[int, ...]) -> tuple[list[dict[str, str]], Any]:
    """A person and a description for each shift of each portrait. The times are part of the cache's key."""
    people = []
    descriptions = []
    for path in files:
        try:
            picture = upright(path.read_bytes())
        except (OSError, ValueError) as error:
            raise RunError(f"The portrait {path} cannot be read: {error}.") from None
        person_id = path.stem if path.parent == folder else path.parent.name
        # A portrait in which no face is found is taken to be cut to one already.
        whole = _FaceBox(0, 0, picture.width, picture.height)
        largest = max(_boxes(picture), key=lambda box: box.width, default=whole)
        for across, down in product(_SHIFTS, _SHIFTS):
            descriptions.append(_description(picture.crop(largest.shifted(across, down))))
            people.append({"person": path.stem, "person_id": person_id})
    return people, np.array(descriptions)


def _description(face: Image.Image) -> Any:
    """A histogram of gradients, centred and of length 1, so that a product of two is their correlation."""
    grey = np.asarray(face.convert("L").resize((64, 64)), np.float64)
    gradients = feature.hog(grey, pixels_per_cell=(8, 8), cells_per_block=(2, 2))  # type: ignore[attr-defined,no-untyped-call,unused-ignore]
    centred = gradients - gradients.mean()
    return centred / (np.linalg.norm(centred) or 1)
