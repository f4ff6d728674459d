"""Makes a coat's colours agree across the seams between its charts."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from dartide_core.detail.half import sum_by, uv_areas
from dartide_core.detail.texels import Picture
from dartide_core.mesh.raster import Floats, Ints
from dartide_core.mesh.template import Template

RADII = (2, 1, 1, 1)  # Each pass moves the texels within so many of a seam.


class _Sparse:
    """A sparse matrix, to multiply colours by. Entries at the same place add up."""

    def __init__(self, rows: Ints, columns: Ints, values: Floats, height: int) -> None:
        rows, columns, values = (a.ravel() for a in np.broadcast_arrays(rows, columns, values))
        order = rows.argsort(kind="stable")
        self._starts = torch.from_numpy(rows[order].searchsorted(np.arange(height)))
        self._columns = torch.from_numpy(columns[order])
        self._values = torch.from_numpy(values[order]).float()

    def __matmul__(self, colours: Tensor) -> Tensor:
        return F.embedding_bag(
            self._columns, colours, self._starts, mode="sum", per_sample_weights=self._values
        )


@dataclass(frozen=True)
class _Stitches:
    """For N places along the seams of one size of coat, and the T texels near them."""

    values: Ints  # [3 T] into the flattened coat
    gaps: _Sparse  # [N, T] half the step in colour from one side to the other
    moves: dict[int, _Sparse]  # [T, N] for each radius

    @classmethod
    def of(cls, uv: Floats, size: int) -> "_Stitches":  # [2, N, 2]
        tents = {radius: _tent(uv, size, radius) for radius in {1, *RADII}}
        near = np.zeros(size * size, bool)
        near[tents[max(RADII)][0]] = True
        texels, number = np.flatnonzero(near), near.cumsum() - 1
        places, side = np.arange(uv.shape[1])[:, None], np.array([1, -1])[:, None, None]
        moves = {}
        for radius, (reached, weights) in tents.items():
            # Each texel takes the weighted mean of the gaps, fading where few places reach it.
            totals = sum_by(reached.ravel(), weights.ravel(), size * size).clip(radius / 2)
            shares = side * weights / totals[reached]
            moves[radius] = _Sparse(number[reached], places, shares, len(texels))
        gaps = _Sparse(places, number[tents[1][0]], -side * tents[1][1] / 2, len(places))
        return cls((3 * texels[:, None] + np.arange(3)).ravel(), gaps, moves)


def _tent(uv: Floats, size: int, radius: int) -> tuple[Ints, Floats]:  # each [2, N, M]
    """The texels around each place, and their weights. A radius of 1 is bilinear filtering."""
    at = uv[..., None] * size - 0.5
    near = np.floor(at) + np.arange(1 - radius, 1 + radius)
    across, down = np.moveaxis(1 - np.abs(near - at) / radius, 2, 0)
    column, row = np.moveaxis(near.clip(0, size - 1).astype(int), 2, 0)
    texels = row[..., None] * size + column[..., None, :]
    weights = down[..., None] * across[..., None, :]
    return texels.reshape(*uv.shape[:2], -1), weights.reshape(*uv.shape[:2], -1)


class Seams:
    """For the square coats of a full template."""

    def __init__(self, template: Template) -> None:
        faces = template.corner_faces[uv_areas(template.corner_uv[template.corner_faces]) > 0]
        edges = np.stack([faces, np.roll(faces, 1, axis=1)], axis=2).reshape(-1, 2)
        edges = np.take_along_axis(edges, template.corner_vertex[edges].argsort(axis=1), axis=1)
        edges = np.unique(np.column_stack([template.corner_vertex[edges], edges]), axis=0)
        twice = np.flatnonzero((edges[1:, :2] == edges[:-1, :2]).all(axis=1))
        self._ends = template.corner_uv[edges[[twice, twice + 1], 2:]]  # [2, E, 2, 2]
        self._stitches: dict[int, _Stitches] = {}

    def stitch(self, coat: Picture) -> Picture:  # [S, S, 3]
        """Move the two sides of each seam toward their mean. The rest of the coat is unchanged."""
        size = len(coat)
        if size not in self._stitches:
            self._stitches[size] = _Stitches.of(self._places(size), size)
        stitches, result = self._stitches[size], coat.flatten()
        colours = torch.from_numpy(result.take(stitches.values).astype(np.float32)).view(-1, 3)
        for radius in RADII:
            colours += stitches.moves[radius] @ (stitches.gaps @ colours)
        result[stitches.values] = colours.round_().clamp_(0, 255).numpy().ravel().astype(np.uint8)
        return result.reshape(coat.shape)

    def _places(self, size: int) -> Floats:  # [2, N, 2]
        """About a texel apart along every seam, on one side and on the other."""
        start, run = self._ends[:, :, 0], self._ends[:, :, 1] - self._ends[:, :, 0]
        counts = np.ceil(size * np.linalg.norm(run, axis=2).max(axis=0)).astype(int)
        edge = np.repeat(np.arange(len(counts)), counts)
        along = (counts.cumsum()[edge] - np.arange(len(edge)) - 0.5) / counts[edge]
        return start[:, edge] + along[:, None] * run[:, edge]
