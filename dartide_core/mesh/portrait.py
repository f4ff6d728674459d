"""A lit picture of an animal, drawn without a GPU."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from dartide_core.mesh.normals import area_vectors, smooth_normals
from dartide_core.mesh.raster import Floats, rasterise
from dartide_core.mesh.template import Layout

_SAMPLES = 2  # along a pixel's side
_GAMMA = 2.2
_AZIMUTH, _ELEVATION = 58, 12
_TURNTABLE = 4, 2  # columns and rows
_KEY = np.array([-0.45, 0.6, 0.66])  # toward the light, as the camera sees it
_LIGHTS = [0.8, 0.76, 0.68], [0.62, 0.66, 0.72], [0.3, 0.28, 0.25]
_SUN, _SKY, _EARTH = np.array(_LIGHTS)[..., None]


def camera(azimuth: float, elevation: float) -> Floats:  # [3, 3]
    """Rows point right, up and at the viewer. In degrees: azimuth 0 is in front, 90 the left."""
    (sin_a, sin_e), (cos_a, cos_e) = (f(np.radians([azimuth, elevation])) for f in (np.sin, np.cos))
    right, back = [cos_a, 0, -sin_a], [sin_a * cos_e, sin_e, cos_a * cos_e]
    return np.array([right, np.cross(back, right), back])


def framing(shown: Floats, size: int, margin: float = 1.06) -> Callable[[Floats], Floats]:
    """From a camera's axes to column, row and depth, so that the points shown fill a square."""
    centre, extent = (shown.min(0) + shown.max(0)) / 2, np.ptp(shown[:, :2], axis=0).max() * margin
    return lambda points: ((points - centre) / extent * [1, -1, -1] + 0.5) * size


def portrait(
    template: Layout,
    vertices: Floats,  # [V, 3]
    coat: NDArray[np.uint8],  # [H, W, 3]
    size: int = 256,
) -> Image.Image:
    """A three-quarter view over a soft shadow, in RGBA with a transparent background."""
    view = camera(_AZIMUTH, _ELEVATION)
    return _drawn(template, vertices, coat, size, view, _with_shadow(vertices) @ view.T)


def turntable(
    template: Layout, vertices: Floats, coat: NDArray[np.uint8], size: int = 256
) -> Image.Image:
    """Eight such views at one scale, 45 degrees apart from the front, in two rows."""
    columns, rows = _TURNTABLE
    centred = vertices - (vertices.min(0) + vertices.max(0)) / 2 * [1, 0, 1]
    views = [camera(turn, _ELEVATION) for turn in np.linspace(0, 360, columns * rows + 1)[:-1]]
    shown = np.vstack([_with_shadow(centred) @ view.T for view in views])
    picture = Image.new("RGBA", (columns * size, rows * size))
    for index, view in enumerate(views):
        row, column = divmod(index, columns)
        picture.paste(
            _drawn(template, centred, coat, size, view, shown), (column * size, row * size)
        )
    return picture


def _with_shadow(vertices: Floats) -> Floats:
    return np.vstack([vertices, vertices * [1, 0, 1]])


def _drawn(
    template: Layout,
    vertices: Floats,
    coat: NDArray[np.uint8],
    size: int,
    view: Floats,  # [3, 3]
    shown: Floats,  # [N, 3] in the camera's axes: what must fit the frame
) -> Image.Image:
    fine = size * _SAMPLES
    seen, flat = vertices @ view.T, vertices * [1, 0, 1] @ view.T
    place = framing(shown, fine, margin=1.14)
    front = area_vectors(seen, template.faces)[:, 2] > 0
    faces = template.faces[front]
    fragments = rasterise(place(seen)[faces], fine)

    normals = fragments.interpolate(smooth_normals(vertices, template.faces), faces).T  # [3, P]
    normals /= np.sqrt(np.square(normals).sum(axis=0)).clip(1e-9)
    light = _EARTH + (_SKY - _EARTH) * ((normals[1] + 1) / 2)
    light += _SUN * np.einsum("c,cp->p", _KEY @ view, normals).clip(0)
    uv = fragments.interpolate(template.corner_uv, template.corner_faces[front])
    colour = _bilinear(coat, uv.T) * light.astype(np.float32) ** (1 / _GAMMA)
    pixels = np.zeros((fine * fine, 4), np.uint8)
    for channel, values in zip(pixels.T, (*colour.clip(0, 255), 255), strict=True):
        channel[fragments.pixel] = values

    shade = np.zeros(size * size, np.uint8)
    shade[rasterise(place(flat)[template.faces] / _SAMPLES, size).pixel] = 90
    picture = Image.new("RGBA", (size, size))
    shadow = Image.fromarray(shade.reshape(size, size))
    picture.putalpha(shadow.filter(ImageFilter.GaussianBlur(size / 80)))
    picture.alpha_composite(Image.fromarray(pixels.reshape(fine, fine, 4)).reduce(_SAMPLES))
    return picture


def _bilinear(image: NDArray[np.uint8], uv: Floats) -> Floats:  # [H, W, C], [2, N] -> [C, N]
    shape = np.array(image.shape[1::-1])[:, None]
    position = (uv * shape - 0.5).clip(0, shape - 1.001)
    column, row = whole = position.astype(int)
    across, down = (position - whole).astype(np.float32)
    texels, width = image.reshape(-1, image.shape[2]), image.shape[1]

    def at(offset: int) -> Floats:
        return texels.take(row * width + column + offset, axis=0).T.astype(np.float32, order="C")

    upper, lower = (at(left) * (1 - across) + at(left + 1) * across for left in (0, width))
    result: Floats = upper * (1 - down) + lower * down
    return result
