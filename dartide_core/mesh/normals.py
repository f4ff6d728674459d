"""Normals of a triangle mesh."""

import numpy as np
from numpy.typing import NDArray


def cross(a: NDArray[np.floating], b: NDArray[np.floating]) -> NDArray[np.float64]:  # each [N, 3]
    """As numpy's, but stored axis by axis, which makes this and later steps much faster."""
    pairs = (1, 2), (2, 0), (0, 1)
    return np.stack([a[:, i] * b[:, j] - a[:, j] * b[:, i] for i, j in pairs]).T


def area_vectors(
    vertices: NDArray[np.floating],  # [V, 3]
    faces: NDArray[np.integer],  # [F, 3]
) -> NDArray[np.float64]:  # [F, 3]
    """Each triangle's normal, as long as its area."""
    corners = np.ascontiguousarray(vertices.T, np.float64).take(faces.T, axis=1)  # [3 axes, 3, F]
    return cross((corners[:, 1] - corners[:, 0]).T, (corners[:, 2] - corners[:, 0]).T) / 2


def smooth_normals(
    vertices: NDArray[np.floating],  # [V, 3]
    faces: NDArray[np.integer],  # [F, 3]
) -> NDArray[np.float32]:  # [V, 3]
    """Unit normals, weighted by area. A vertex whose triangles have no area points up."""
    corners, vectors = faces.T.astype(np.intp, order="C").ravel(), area_vectors(vertices, faces).T
    sums = np.stack([np.bincount(corners, axis, len(vertices)) for axis in np.tile(vectors, 3)])
    sums[1, ~sums.any(axis=0)] = 1
    return (sums / np.sqrt(np.square(sums).sum(axis=0))).T.astype(np.float32, order="C")
