"""A small z-buffer rasteriser, for baking atlases and drawing without a GPU."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]


@dataclass(frozen=True)
class Fragments:
    """The nearest triangle at each of P covered pixels."""

    pixel: Ints  # [P] row * size + column
    face: Ints  # [P]
    barycentric: Floats  # [P, 3]

    def interpolate(self, values: Floats, faces: Ints) -> Floats:  # [V, C], [F, 3] -> [P, C]
        corners = np.ascontiguousarray(values.T).take(faces.T, axis=1)  # [C, 3, F]
        planes = [(each.take(self.face, axis=1) * self.barycentric.T).sum(0) for each in corners]
        return np.stack(planes).T


def rasterise(triangles: Floats, size: int) -> Fragments:
    """Cover a square picture with triangles [F, 3, 3] of column, row and depth."""
    planes = np.ascontiguousarray(triangles.T)  # numpy is fast only along a long last axis.
    low = np.ceil(planes[:2].min(1) - 0.5).clip(0, size).astype(int)
    high = np.floor(planes[:2].max(1) + 0.5).clip(0, size).astype(int)
    width, height = (high - low).clip(0)
    owner, row = runs(np.arange(len(triangles)), low[1], height * (width > 0))
    line, column = runs(np.arange(len(row)), low[0, owner], width[owner])
    face, row = owner.take(line), row.take(line)
    x = planes[0].take(face, axis=1) - (column + 0.5)
    y = planes[1].take(face, axis=1) - (row + 0.5)
    barycentric = np.stack([x[i] * y[j] - x[j] * y[i] for i, j in ((1, 2), (2, 0), (0, 1))])
    with np.errstate(divide="ignore", invalid="ignore"):
        barycentric /= barycentric.sum(0)
    inside = np.flatnonzero((barycentric.min(0) >= -1e-9) & (barycentric.max(0) < np.inf))
    face, barycentric = face.take(inside), barycentric.take(inside, axis=1)
    pixel = (row * size + column).take(inside)
    front = nearest(pixel, (barycentric * planes[2].take(face, axis=1)).sum(0), size * size)
    return Fragments(pixel[front], face[front], barycentric.take(front, axis=1).T)


def runs(owners: Ints, starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """Each owner beside each of the whole numbers in its run."""
    shifts = np.repeat(starts - (lengths.cumsum() - lengths), lengths)
    return np.repeat(owners, lengths), np.arange(len(shifts)) + shifts


def nearest(pixel: Ints, depth: Floats, count: int) -> Ints:
    """For each covered pixel in order, the first of its fragments with the least depth."""
    least, first = np.full(count, np.inf), np.full(count, len(pixel))
    np.minimum.at(least, pixel, depth)
    tied = np.flatnonzero(depth == least.take(pixel))
    np.minimum.at(first, pixel.take(tied), tied)
    return first[first < len(pixel)]
