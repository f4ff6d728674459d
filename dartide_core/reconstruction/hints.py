"""A user's picture, mask and box, as one opaque picture and at most one mask."""

import math

from PIL import Image, ImageChops

from dartide_core.pictures import solid
from dartide_core.reconstruction.framing import PADDING
from dartide_core.spec.errors import RequestError
from dartide_core.spec.pictures import Box

SMALLEST = 24  # pixels along the shorter side
_CUT_OUT = 0.85  # An alpha channel that covers more than this of its own bounds is only a border.


def prepare(
    picture: Image.Image, mask: Image.Image | None, box: Box | None
) -> tuple[Image.Image, Image.Image | None, tuple[int, int]]:
    """Both within the box, and the pixel at which the box begins."""
    picture, (width, height) = picture.convert("RGBA"), picture.size
    left, top, right, bottom = (min(max(share, 0), 1) for share in box or (0, 0, 1, 1))
    corner = int(left * width), int(top * height)
    bounds = *corner, math.ceil(right * width), math.ceil(bottom * height)
    if min(bounds[2] - bounds[0], bounds[3] - bounds[1]) < SMALLEST:
        field = "box" if box and min(picture.size) >= SMALLEST else "picture"
        raise RequestError(f"it holds less than {SMALLEST} rows or columns of the picture", field)
    picture = picture.crop(bounds)
    alpha = solid(picture.getchannel("A"))
    if mask:
        mask = ImageChops.darker(solid(mask.convert("L").crop(bounds)), alpha)
        if not mask.getbbox():
            raise RequestError(f"it marks nothing{' within the box' * bool(box)}", "mask")
    elif (own := alpha.crop(alpha.getbbox()).histogram())[255] < _CUT_OUT * sum(own) and own[255]:
        mask = alpha
    flat = Image.new("RGBA", picture.size, (round(255 * PADDING),) * 3)
    return Image.alpha_composite(flat, picture).convert("RGB"), mask, corner
