"""Posed pictures of an object, and how a mesh is drawn for them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dartide_core.mesh.portrait import camera
from dartide_core.mesh.probing import ray_scene
from dartide_core.mesh.raster import Floats
from dartide_core.points.extraction import to_bytes
from dartide_core.points.rays import Camera
from dartide_core.points.skin import Soup

SIZE = 128
SPAN = 0.8  # of the frame, along the object's longer side in each picture
DISTANCE = 2.5
LAYERS = 6  # transparent surfaces that a ray may pass through
SUBPIXELS = 2  # along a pixel's side


@dataclass(frozen=True)
class Views:
    cameras: tuple[Camera, ...]
    pictures: NDArray[np.uint8]  # [coats, V, S, S, 4] unlit colour over white, then coverage

    @property
    def size(self) -> int:
        return self.pictures.shape[2]

    def only(self, rows: Sequence[int]) -> "Views":
        return Views(tuple(self.cameras[row] for row in rows), self.pictures[:, list(rows)])


def orbit(points: Floats, count: int, seed: int) -> tuple[Camera, ...]:
    """Cameras all around, in no order, from a little below to well above.

    Each frames the points by SPAN.
    """
    random, cameras = np.random.default_rng(seed), []
    for azimuth in 360 * (random.permutation(count) + random.random()) / count:
        right, up, back = camera(azimuth, random.uniform(-15, 50))
        axes, position = np.column_stack([right, -up, -back]), DISTANCE * back
        seen = Camera(axes, position, np.array([1.0, 0, 0])).project(points)[0]
        focal = SPAN / np.ptp(seen, axis=1).max()
        middle = 0.5 - focal * (seen.min(1) + seen.max(1)) / 2
        cameras.append(Camera(axes, position, np.array([focal, *middle])))
    return tuple(cameras)


def draw_views(soup: Soup, coats: Sequence[int], cameras: Sequence[Camera]) -> Views:
    scene, fine = ray_scene(*soup.mesh), SIZE * SUBPIXELS
    pictures = np.ones((len(coats), len(cameras), fine**2, 4), np.float32)
    pictures[..., 3] = 0
    for view, own in enumerate(cameras):
        directions = own.directions(fine).astype("f4", order="C")
        origins, rays = np.tile(own.position.astype("f4"), (fine**2, 1)), np.arange(fine**2)
        for _ in range(LAYERS):
            hits = scene.run(origins[rays], directions[rays], output=1)
            hit = hits["primID"] >= 0
            rays, face, u, v = rays[hit], hits["primID"][hit], hits["u"][hit], hits["v"][hit]
            barycentric = np.column_stack([1 - u - v, u, v])
            colours = np.stack([soup.colours(face, barycentric, coat) for coat in coats])
            opaque = colours[0, :, 3] > 0.5
            colours[..., 3] = 1
            pictures[:, view, rays[opaque]] = colours[:, opaque]
            origins[rays] += (hits["tfar"][hit, None] + 1e-5) * directions[rays]
            if not len(rays := rays[~opaque]):
                break
    blocks = pictures.reshape(len(coats), len(cameras), SIZE, SUBPIXELS, SIZE, SUBPIXELS, 4)
    return Views(tuple(cameras), to_bytes(blocks.sum(3).sum(4) / SUBPIXELS**2))
