"""Cameras, and volume rendering of a cloud along their rays."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from dartide_core.mesh.raster import Floats, Ints
from dartide_core.points.cloud import REACH, Cloud
from dartide_core.points.field import Field

SAMPLES = -0.3, -0.1, 0.1, 0.3, 0.7, 1.3  # spacings along a ray from where it meets the surface
SOFTNESS = 0.17  # The logistic scale, in pixels, that is most like a pixel's box filter.
MARCHES = 48


@dataclass(frozen=True)
class Camera:
    """A pinhole in OpenCV's convention: x right, y down, z forward, and pixel centres at +0.5."""

    axes: Floats  # [3, 3] its x, y and z as columns
    position: Floats  # [3]
    lens: Floats  # [3] the focal length and the principal point, in picture widths

    def directions(self, size: int, pixels: Ints | None = None) -> Floats:  # [R, 3] unit
        """Through some pixels of a square picture, or through all of them, row by row."""
        row, column = np.divmod(np.arange(size**2) if pixels is None else pixels, size)
        x, y = (np.stack([column, row]) + 0.5) / size - self.lens[1:, None]
        rays = self.axes @ np.stack([x, y, np.full_like(x, self.lens[0])])
        return (rays / np.sqrt(np.square(rays).sum(0))).T

    def project(self, points: Floats) -> tuple[Floats, Floats]:
        """Column and row [2, N] in picture widths, and depth [N]."""
        seen = self.axes.T @ (points - self.position).T
        return self.lens[0] * seen[:2] / seen[2].clip(1e-9) + self.lens[1:, None], seen[2]

    def footprint(self, size: int) -> float:
        """The width of a pixel at the origin."""
        return float(np.linalg.norm(self.position) / (self.lens[0] * size))


def render(
    field: Field, cloud: Cloud, origins: Floats, directions: Floats, footprint: float
) -> Tensor:  # [R, 3] over white
    """A ray that grazes an outline goes on to whatever lies behind it."""
    colours, left, ends = _layer(field, cloud, origins, directions, footprint)
    rays = np.flatnonzero(np.isfinite(ends) & (left > 0.02).numpy(force=True))
    onward = origins[rays] + ends[rays, None] * directions[rays]
    behind = _layer(field, cloud, onward, directions[rays], footprint)[0] - 1
    rows = torch.from_numpy(rays).to(left.device)
    return colours.index_add(0, rows, left[rows, None] * behind)


def _layer(
    field: Field, cloud: Cloud, origins: Floats, directions: Floats, footprint: float
) -> tuple[Tensor, Tensor, Floats]:  # [R, 3], [R], [R]
    """The first surface over white, the light that passes it, and how far along that happens.

    Density follows from H as in NeuS: the light left is the logistic of the least distance.
    """
    depths = _trace(field, cloud, origins, directions)
    white = cloud.values.new_ones(len(origins), 3)
    if not len(rays := np.flatnonzero(np.isfinite(depths))):
        return white, white[:, 0], depths
    along = depths[rays, None] + cloud.spacing * np.array(SAMPLES)
    places = (origins[rays, None] + along[..., None] * directions[rays, None]).reshape(-1, 3)
    near, at = cloud.neighbours(places), torch.from_numpy(places).to(cloud.values)
    distances = field.distance(cloud.values, cloud.spacings, at, near).view(along.shape)
    left = (distances / (SOFTNESS * footprint)).sigmoid().cummin(1).values
    weights = -left.diff(prepend=torch.ones_like(left[:, :1])).flatten()
    # The light was lost between this sample and the one before.
    middles = at.view(*along.shape, 3)
    middles = torch.cat([middles[:, :1], (middles[:, 1:] + middles[:, :-1]) / 2], 1).flatten(0, 1)
    lit = (weights > 0.004).nonzero()[:, 0]
    colours = field.colour(cloud.values, cloud.spacings, middles[lit], near[lit])
    rows = torch.from_numpy(rays).to(lit.device)
    seen = white.index_add(0, rows[lit // len(SAMPLES)], weights[lit, None] * (colours - 1))
    passed = white[:, 0].index_copy(0, rows, left[:, -1])
    return seen, passed, depths + cloud.spacing * SAMPLES[-1]


@torch.no_grad()
def picture(field: Field, cloud: Cloud, camera: Camera, size: int) -> Floats:  # [size, size, 3]
    directions = camera.directions(size)
    origins = np.broadcast_to(camera.position, directions.shape)
    colours = render(field, cloud, origins, directions, camera.footprint(size))
    return colours.view(size, size, 3).numpy(force=True)


def _trace(field: Field, cloud: Cloud, origins: Floats, directions: Floats) -> Floats:  # [R]
    """How far along each ray meets the surface or grazes it. Infinite where it passes clear."""
    spacing = cloud.spacing
    box = np.stack([cloud.positions.min(0) - spacing, cloud.positions.max(0) + spacing])
    walls = (box[:, None] - origins) / np.where(directions == 0, 1e-12, directions)
    depth, end = walls.min(0).max(1).clip(0), walls.max(0).min(1)
    least, found = np.full(len(depth), 0.3 * spacing), np.full(len(depth), np.inf)
    rays = np.flatnonzero(depth < end)
    for _ in range(MARCHES):
        if not len(rays):
            break
        places = origins[rays] + depth[rays, None] * directions[rays]
        gaps = cloud.gaps(places)
        distances, close = gaps - 0.7 * spacing, gaps < REACH * spacing
        distances[close] = field.distances_at(cloud, places[close])
        better = distances < least[rays]
        least[rays[better]] = distances[better]
        found[rays[better]] = (depth[rays] + distances.clip(max=0.05 * spacing))[better]
        depth[rays] += distances.clip(0.15 * spacing)
        rays = rays[(distances > 0.02 * spacing) & (depth[rays] < end[rays])]
    return found
