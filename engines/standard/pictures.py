"""What a picture's file says, and its spectrum."""

import io
import math
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError


def exif(image: bytes | None) -> dict[str, Any]:
    """Whatever the camera did not record is null."""
    tags: Any = _opened(image).getexif() if image else Image.Exif()
    make, model = (str(tags.get(tag, "")).strip("\0 ") for tag in (ExifTags.Base.Make, ExifTags.Base.Model))
    place, stop = tags.get_ifd(ExifTags.IFD.GPSInfo), tags.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.FNumber)
    return {
        "camera": (model if model.lower().startswith(make.lower()) else f"{make} {model}".strip()) or None,
        "fstop": _finite(stop),
        "latitude": _degrees(place.get(ExifTags.GPS.GPSLatitude), place.get(ExifTags.GPS.GPSLatitudeRef) == "S"),
        "longitude": _degrees(place.get(ExifTags.GPS.GPSLongitude), place.get(ExifTags.GPS.GPSLongitudeRef) == "W"),
    }


def fft(image: bytes | None) -> dict[str, bytes | None]:
    """The transform of the picture in grey, as complex64 in NumPy's .npy form."""
    if image is None:
        return {"spectrum": None}
    saved = io.BytesIO()
    np.save(saved, np.fft.fft2(np.asarray(upright(image).convert("L"), np.float64)).astype(np.complex64))
    return {"spectrum": saved.getvalue()}


def upright(image: bytes) -> Image.Image:
    """The picture in RGB, turned as its EXIF says."""
    return ImageOps.exif_transpose(_opened(image)).convert("RGB")


def _opened(image: bytes) -> Image.Image:
    try:
        return Image.open(io.BytesIO(image), formats=("JPEG", "PNG", "GIF", "WEBP", "TIFF", "BMP"))
    except UnidentifiedImageError:
        raise ValueError("these bytes are not a picture in JPEG, PNG, GIF, WebP, TIFF or BMP") from None


def _finite(number: Any) -> float | None:
    return float(number) if number is not None and math.isfinite(float(number)) else None


def _degrees(parts: Any, is_negative: bool) -> float | None:
    total = _finite(sum(float(part) / 60**place for place, part in enumerate(parts))) if parts else None
    return -total if total and is_negative else total
