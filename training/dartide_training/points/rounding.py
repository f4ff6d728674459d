"""A rigged mesh is a creature, whose facets are no part of its shape. A static one keeps them."""

from dataclasses import replace

import numpy as np

from dartide_core.gltf.reader import Scene
from dartide_core.points.skin import Soup
from dartide_training.geometry.subdivision import smooth, split_corners

FACES = 8000  # Subdivide until there are at least this many.


def is_rigged(scene: Scene) -> bool:
    """Whether some vertex follows more than one joint."""
    return any(np.ptp(surface.nodes, axis=1).any() for surface in scene.surfaces)


def rounded(soup: Soup) -> Soup:
    keys = np.column_stack([soup.mesh[0].round(4) + 0.0, soup.surface.repeat(3)])
    welded, index = np.unique(keys, axis=0, return_inverse=True)
    ordered, first = np.unique(np.sort(index.reshape(-1, 3)), axis=0, return_index=True)
    kept = first[np.diff(ordered).all(1)]
    if not 0 < len(kept) < FACES:
        return soup
    levels = int(np.ceil(np.log(FACES / len(kept)) / np.log(4)))
    used, renumbered = np.unique(index.reshape(-1, 3)[kept], return_inverse=True)
    points, _, faces = smooth(welded[used, :3], renumbered.reshape(-1, 3), levels)
    paint = soup.paint[kept]
    for _ in range(levels):
        paint = split_corners(paint)
    surface = soup.surface[kept].repeat(4**levels)
    return replace(soup, corners=points[faces], paint=paint, surface=surface)
