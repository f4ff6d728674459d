"""Decoding pictures as people save them, from anyone. Only pixels come out, never metadata."""

import io
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from PIL import ExifTags, Image, ImageCms, ImageOps

from dartide_core.spec.errors import RequestError
from dartide_core.spec.limits import MAX_PIXELS

MIN_SIDE, KEPT_SIDE = 32, 1024
_FORMATS = ["JPEG", "PNG", "WEBP"]
_ON_ITS_SIDE = (5, 6, 7, 8)  # EXIF orientations
_PROPORTION_SLACK = 0.02
_TOO_LARGE = f"is over {MAX_PIXELS // 10**6} megapixels; save it smaller"


class Decoded(NamedTuple):
    image: Image.Image  # upright, and at most KEPT_SIDE long
    size: tuple[int, int]  # before it was shrunk


def decode(content: bytes, field: str = "picture") -> Decoded:
    """A picture as RGBA in sRGB. Raises RequestError, which names this field."""
    return _decoded(content, field, _colours)


def decode_mask(content: bytes, field: str = "mask") -> Decoded:
    """255 on the animal and 0 elsewhere: what is opaque, or else what is bright."""
    image, size = _decoded(content, field, _coverage)
    mask = solid(image)
    if not mask.getbbox():
        raise RequestError("marks nothing; paint the animal white on black", field)
    return Decoded(mask, size)


def solid(coverage: Image.Image) -> Image.Image:
    """255 where more than half is covered, and 0 elsewhere."""
    return coverage.point(lambda value: 255 * (value > 127))


def open_picture(content: bytes, field: str) -> Image.Image:
    """Reads and checks the header alone. Raises RequestError."""
    try:
        with warnings.catch_warnings(action="ignore"):
            opened = Image.open(io.BytesIO(content), formats=_FORMATS)
    except Image.DecompressionBombError:
        raise RequestError(_TOO_LARGE, field) from None
    except (OSError, ValueError):
        raise RequestError("is not a whole JPEG, PNG or WebP file", field) from None
    width, height = opened.size
    if width * height > MAX_PIXELS:
        raise RequestError(_TOO_LARGE, field)
    if min(width, height) < MIN_SIDE:
        raise RequestError(f"is only {width} x {height} pixels; each side needs {MIN_SIDE}", field)
    return opened


def _decoded(content: bytes, field: str, convert: Callable[[Image.Image], Image.Image]) -> Decoded:
    with warnings.catch_warnings(action="ignore"), open_picture(content, field) as opened:
        width, height = opened.size
        scale = min(KEPT_SIDE / max(width, height), 1)
        kept = max(round(width * scale), 1), max(round(height * scale), 1)
        try:
            opened.draft(None, kept)
            opened.load()
            image = convert(opened).resize(kept, Image.Resampling.LANCZOS, reducing_gap=2)
        except (OSError, SyntaxError, ValueError):
            raise RequestError("is damaged or cut short", field) from None
        orientation = _orientation(opened)
    image.info.clear()
    image.getexif()[ExifTags.Base.Orientation] = orientation
    upright = ImageOps.exif_transpose(image)
    bare = Image.frombytes(upright.mode, upright.size, upright.tobytes())
    return Decoded(bare, (height, width) if orientation in _ON_ITS_SIDE else (width, height))


def fitted(mask: Decoded, picture: Decoded, field: str = "mask") -> Image.Image:
    """The mask at the picture's size. Raises RequestError."""
    across, down = (ours / theirs for ours, theirs in zip(mask.size, picture.size, strict=True))
    if abs(across / down - 1) > _PROPORTION_SLACK:
        sizes = "is {} x {} pixels, and the picture {} x {}".format(*mask.size, *picture.size)
        raise RequestError(f"{sizes}; their proportions must agree", field)
    return mask.image.resize(picture.image.size, Image.Resampling.NEAREST)


def _orientation(image: Image.Image) -> int:
    """Viewers show a picture whose EXIF is damaged as it is stored."""
    with suppress(OSError, SyntaxError, ValueError):
        if isinstance(orientation := image.getexif().get(ExifTags.Base.Orientation), int):
            return orientation
    return 1


def _colours(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode == "I;16":  # Converting would clip it to white.
        image = image.point(lambda value: value / 257)
    if image.mode != "CMYK":
        image = image.convert("RGBA")
    if profile:
        with suppress(OSError, ImageCms.PyCMSError):  # It is damaged, or for other channels.
            mode, target = "RGB" if image.mode == "CMYK" else "RGBA", ImageCms.createProfile("sRGB")
            converted = ImageCms.profileToProfile(
                image, io.BytesIO(profile), target, outputMode=mode
            )
            image = converted or image
    return image if image.mode == "RGBA" else image.convert("RGBA")


def _coverage(image: Image.Image) -> Image.Image:
    """Stretched to 255, since labelling tools write a 1 for the animal."""
    if image.mode == "I;16" and image.getextrema()[1] < 256:  # type: ignore[operator]
        image = image.convert("L")
    rgba = _colours(image)
    alpha = rgba.getchannel("A")
    grey = alpha if any(alpha.histogram()[:128]) else rgba.convert("L")
    brightest = max(level for level, count in enumerate(grey.histogram()) if count)
    return grey.point(lambda value: min(value * 255 // max(brightest, 1), 255))
