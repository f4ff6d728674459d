"""A neural point cloud is [M, 6 + D]: positions, unit normals, then features.

Positions and normals are its shape, and the features its appearance. It lies in a frame where the
object is centred and about 1 long.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch import Tensor

from dartide_core.mesh.raster import Floats, Ints
from dartide_core.networks.transformer import SHAPE as SHAPE

NEIGHBOURS = 8
REACH = 1.5  # spacings from the nearest point, beyond which the field is not trained
TURNING = 1.2  # Spacings that a unit of change in the normal counts for, when points are chosen.


@dataclass(frozen=True, eq=False)
class Cloud:
    values: Tensor  # [M, 6 + D]

    @cached_property
    def positions(self) -> Floats:  # [M, 3]
        return self.values[:, :3].numpy(force=True)

    @cached_property
    def spacings(self) -> Tensor:  # [M] each point's mean distance to the four nearest
        gaps = self._tree.query(self.positions, 5)[0][:, 1:].mean(1)
        return torch.from_numpy(gaps.clip(1e-4)).to(self.values)

    @cached_property
    def spacing(self) -> float:
        """That of flat parts, where points are sparsest."""
        return float(self.spacings.quantile(0.8))

    def neighbours(self, places: Floats) -> Tensor:  # [Q, 3] -> [Q, NEIGHBOURS]
        found = self._tree.query(places, NEIGHBOURS, workers=_workers(places))[1]
        return torch.from_numpy(found).to(self.values.device)

    def gaps(self, places: Floats, most: float = np.inf) -> Floats:  # [Q, 3] -> [Q]
        """The distance to the nearest point, or infinity where it is over `most`."""
        return self._tree.query(places, distance_upper_bound=most, workers=_workers(places))[0]

    @cached_property
    def _tree(self) -> cKDTree:
        return cKDTree(self.positions)


@dataclass(frozen=True)
class Frame:
    """From a file's space to a cloud's."""

    centre: Floats  # [3]
    length: float

    @classmethod
    def around(cls, points: Floats) -> "Frame":
        return cls((points.min(0) + points.max(0)) / 2, float(np.ptp(points, axis=0).max()))

    def enter(self, points: Floats) -> Floats:
        return (points - self.centre) / self.length


def choose_points(surface: Floats, count: int) -> Floats:  # [N, 6] -> [count, 6]
    """Farthest-point samples, closer together where the surface turns, and in canonical order."""
    spacing = _farthest(surface[:, :3], count // 16)[1] / 4
    chosen = surface[_farthest(surface * np.repeat([1, TURNING * spacing], 3), count)[0]]
    return chosen[canonical_order(chosen[:, :3])]


def canonical_order(points: Floats) -> Ints:
    """Halve the points along their longest axis, again and again: each run is then one patch."""
    parts = [np.arange(len(points))]
    while len(parts[0]) > 2:
        ranked = (p[points[p, points[p].var(0).argmax()].argsort(kind="stable")] for p in parts)
        parts = [half for part in ranked for half in np.array_split(part, 2)]
    return np.concatenate(parts)


def _farthest(points: Floats, count: int) -> tuple[Ints, float]:
    """The chosen rows, and how far the last lay from the others."""
    columns = np.ascontiguousarray(points.T, np.float32)
    squares = np.square(columns).sum(0)
    nearest, chosen, gap = np.full(len(points), np.inf, np.float32), np.zeros(count, int), 0.0
    for step in range(count):
        row = chosen[step] = nearest.argmax()
        gap = float(nearest[row])
        np.minimum(nearest, squares + squares[row] - 2 * columns[:, row] @ columns, out=nearest)
    return chosen, max(gap, 0) ** 0.5


def _workers(places: Floats) -> int:
    return torch.get_num_threads() if len(places) > 4096 else 1
