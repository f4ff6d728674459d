"""Unrolls each tube of the layout into its own rectangle of one atlas."""

from dataclasses import dataclass

import numpy as np

from dartide_core.detail.tangent_space import unit
from dartide_core.mesh.raster import Floats, Ints
from dartide_training.geometry.layout import PARTS, POLL, layout, proper

CELLS = 64  # Rectangles sit on this grid, so no texel of a low-resolution coat spans two.
GUTTER = 0.5  # cells, inside each rectangle
NAPE = POLL - 2  # The ring where the head's chart begins.

# Left, top, right and bottom. Rings run along u and spokes along v.
CHARTS = {
    "torso": (0, 0, 64, 30),
    "head": (0, 30, 29, 51),
    "front": (0, 51, 26, 64),
    "hind": (26, 51, 52, 64),
    "ear": (29, 30, 42, 51),
    "horn": (42, 30, 64, 37),
    "tail": (42, 37, 64, 45),
    "tusk": (42, 45, 54, 51),
    "nose_horn": (54, 45, 64, 51),
    "brow_horn": (52, 51, 64, 55),
    "tine_1": (52, 55, 64, 58),
    "tine_2": (52, 58, 64, 61),
    "tine_3": (52, 61, 64, 64),
}


@dataclass(frozen=True)
class Atlas:
    """The left half's triangles. Those of no area at a tip are kept, to fill their rectangle."""

    faces: Ints  # [F, 3]
    uv: Floats  # [F, 3, 2]
    part: Ints  # [F] into PARTS
    used: Ints  # [F] false in a socket and at a tip


def make_atlas(fits: Floats) -> Atlas:  # [N, V, 3]
    """Texels are shared out by the mean length of edges over all bodies."""
    template, rows = layout(), layout().rows
    runs = {"torso": rows["body"][: NAPE + 1], "head": rows["body"][NAPE:]}
    runs |= {name: rows[name] for name in PARTS[1:]}
    uv = {chart: _unroll(fits, run, CHARTS[chart]) for chart, run in runs.items()}
    columns = []
    for band in template.bands:
        chart, row = band.part, band.row
        if chart == "body":
            chart, row = ("torso", row) if row < NAPE else ("head", row - NAPE)
        pair = rows[band.part][band.row : band.row + 2]
        places = (
            band.places if len(pair[0]) != len(pair[1]) else _flattest(fits, band.places, *pair)
        )
        index = places[..., 0] * len(pair[0]) + places[..., 1]
        faces = np.concatenate(pair)[index]
        used = proper(faces) & [covering is None for covering in band.covered_by]
        part = np.full(len(faces), PARTS.index(band.part))
        columns.append((faces, np.concatenate(uv[chart][row : row + 2])[index], part, used))
    return Atlas(*(np.concatenate(column) for column in zip(*columns, strict=True)))


def _unroll(fits: Floats, rows: list[Ints], chart: tuple[int, int, int, int]) -> list[Floats]:
    common = np.linspace(0, 1, len(rows[len(rows) // 2]))
    index = np.array([row[(common * (len(row) - 1)).round().astype(int)] for row in rows])
    # A vertex inside a socket is no part of the skin, and may lie anywhere.
    grid = np.where(np.isin(index, layout().faces())[..., None], fits[:, index], np.nan)

    def spread(axis: int, low: int, high: int) -> Floats:
        lengths = np.nanmean(np.linalg.norm(np.diff(grid, axis=axis), axis=-1), (0, 3 - axis))
        share = np.r_[0, lengths.cumsum()] / lengths.sum()
        return (low + GUTTER + share * (high - low - 2 * GUTTER)) / CELLS

    along, around = spread(1, *chart[::2]), spread(2, *chart[1::2])
    return [
        np.column_stack(
            [np.full(len(row), u), np.interp(np.linspace(0, 1, len(row)), common, around)]
        )
        for row, u in zip(rows, along, strict=True)
    ]


def _flattest(fits: Floats, places: Ints, near: Ints, far: Ints) -> Ints:
    """Split each quad along the diagonal that folds it least, over all bodies."""
    if far[0] == far[1]:
        return places
    corners = [fits[:, row] for row in (near[:-1], far[:-1], far[1:], near[1:])]

    def fold(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
        turn = unit(np.cross(b - a, c - a)) - unit(np.cross(c - a, d - a))
        result: Floats = (turn**2).sum(-1).mean(0)
        return result

    flipped = fold(*corners[1:] + corners[:1]) < fold(*corners)
    quads = places.reshape(-1, 6, 2)[:, [0, 1, 2, 5]]
    return np.where(
        flipped[:, None, None], quads[:, [0, 1, 3, 1, 2, 3]], quads[:, [0, 1, 2, 0, 2, 3]]
    ).reshape(-1, 3, 2)
