"""Asks questions of a mesh with rays, and of a picture with texture coordinates."""

from collections.abc import Iterator

import numpy as np
from embreex import mesh_construction, rtcore_scene
from scipy import ndimage

from dartide_core.mesh.raster import Floats, Ints

RAYS = 24


def ray_scene(points: Floats, faces: Ints) -> rtcore_scene.EmbreeScene:
    scene = rtcore_scene.EmbreeScene()
    mesh_construction.TriangleMesh(scene, points.astype("f4"), faces.astype("i4"))
    return scene


def openness(scene: rtcore_scene.EmbreeScene, points: Floats, normals: Floats) -> Floats:
    """The share of the sky that each point sees, on a body about 1 long."""
    origins = (points + 2e-4 * normals).astype("f4")
    escaped = [scene.run(origins, rays, query="OCCLUDED") == -1 for rays in hemisphere(normals)]
    return np.mean(escaped, axis=0)


def hemisphere(normals: Floats, count: int = RAYS) -> Iterator[Floats]:  # each [N, 3]
    """A unit vector plus the normal is cosine-distributed."""
    for direction in np.random.default_rng(0).normal(size=(count // 2, 3)):
        for side in 1, -1:
            yield (normals * 1.01 + side * direction / np.linalg.norm(direction)).astype("f4")


def sample(image: Floats, uv: Floats, order: int = 1) -> Floats:  # [H, W, C], [P, 2] -> [P, C]
    places = (uv % 1 * image.shape[1::-1] - 0.5).T[::-1]
    channels = np.moveaxis(image, 2, 0)
    values = [ndimage.map_coordinates(c, places, order=order, mode="nearest") for c in channels]
    return np.stack(values, axis=1)
