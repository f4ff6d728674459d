"""Where outlines pass between pixel centres: the one place where coverage has a gradient."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from dartide_core.mesh.raster import Floats, Ints, nearest, runs


@dataclass(frozen=True)
class Edges:
    """The E edges of a closed surface."""

    ends: Ints  # [2, E] in the order in which the first face walks them
    faces: Ints  # [2, E]

    @classmethod
    def of(cls, faces: Ints) -> "Edges":
        ends = np.stack([faces.ravel(), np.roll(faces, -1, axis=1).ravel()])
        first, second = np.lexsort(np.sort(ends, axis=0)).reshape(-1, 2).T
        return cls(ends[:, first], np.stack([first, second]) // 3)

    def contour(self, front: Ints) -> Ints:  # [F] bool -> [2, N], as their front faces walk them
        first, second = front.take(self.faces)
        return np.hstack([self.ends[:, first & ~second], self.ends[::-1, second & ~first]])


def find_crossings(points: Floats, contour: Ints, depth: Floats, size: int) -> Ints:
    """Rows: an edge's two ends, the axis, and the pixels inside and outside it along that axis.

    `points` [V, 3] are column, row and depth, and `depth` [size * size] is infinite where empty.
    """
    found = []
    for axis, strides in enumerate([(1, size), (size, 1)]):
        start, end = points[contour].transpose(0, 2, 1)[:, [axis, 1 - axis, 2]]
        low, high = np.ceil(np.sort([start[1], end[1]], axis=0) - 0.5).clip(0, size).astype(int)
        edge, line = runs(np.arange(len(low)), low, high - low)
        start, step = start[:, edge], (end - start)[:, edge]
        place, _, distance = start + step * (line + 0.5 - start[1]) / step[1]
        outward = np.sign(step[1]).astype(int) * (1 if axis else -1)
        inside = np.floor(place - 0.5).astype(int) + (outward < 0)
        pair = np.stack([inside, inside + outward])
        within = ((pair >= 0) & (pair < size)).all(0)
        pair = pair.clip(0, size - 1) * strides[0] + line * strides[1]
        kept = np.flatnonzero(within & (np.maximum(distance, depth[pair[0]]) < depth[pair[1]]))
        # Of several outlines between two pixels, the outermost hides the rest.
        kept = kept[nearest(pair[:, kept].min(0), -(place * outward)[kept], size * size)]
        found.append(np.vstack([contour[:, edge[kept]], np.full(len(kept), axis), pair[:, kept]]))
    return np.hstack(found)


@dataclass(frozen=True)
class Blend:
    """Antialiasing as in Laine et al. 2020, section 3.4, but also for triangles under a pixel.

    They look for an outline on the triangle that covers a pixel; this walks along the outlines.
    """

    into: Tensor  # [N] pixels
    source: Tensor  # [N] their neighbours across an outline
    share: Tensor  # [N]

    @classmethod
    def of(cls, points: Tensor, crossings: Tensor, size: int) -> "Blend":  # [V, 2], [5, N]
        first, second, axis, inside, outside = crossings
        order = torch.stack([axis, 1 - axis], dim=1)
        start, end = (points.index_select(0, each).gather(1, order) for each in (first, second))
        centre = torch.stack([inside % size, inside // size % size], dim=1).gather(1, order) + 0.5
        (along, across), (run, rise) = (start - centre).T, (end - start).T
        rise = rise.where(rise.abs() > 1e-6, 1e-6)
        reach = (along - across * run / rise) * (outside - inside).sign()
        # Rows and columns each see the whole outline, so they share it by its direction.
        share = (reach - 0.5) * (rise * rise / (run * run + rise * rise)).detach()
        over = share > 0
        return cls(outside.where(over, inside), inside.where(over, outside), share.abs())

    def __call__(self, pixels: Tensor) -> Tensor:  # [pixels, C]
        change = pixels.index_select(0, self.source) - pixels.index_select(0, self.into)
        return pixels.index_add(0, self.into, change * self.share[:, None])
