"""Loop subdivision that keeps the volume of a low-polygon mesh and copes with open ones."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from dartide_core.mesh.raster import Floats, Ints

CHILDREN = [[0, 3, 5], [1, 4, 3], [2, 5, 4], [3, 4, 5]]  # corners 0-2, then edge midpoints
SOFTNESS = 0.04  # Keeps the control points near the artist's, so that the fit does not ripple.


def edges_of(faces: Ints) -> tuple[Ints, Ints]:
    """The distinct edges [E, 2], and each face's three [F, 3]."""
    pairs = np.sort(np.stack([faces, np.roll(faces, -1, axis=1)], axis=-1), axis=-1)
    count = int(faces.max()) + 1
    keys, index = np.unique(pairs.astype(np.int64) @ [count, 1], return_inverse=True)
    return np.stack(np.divmod(keys, count), axis=1), index.reshape(-1, 3)


def hinges(faces: Ints) -> tuple[Ints, Ints]:
    """For each inner edge, its two sides [H, 2] as face * 3 + edge, and its vertices [H, 2]."""
    edges, index = edges_of(faces)
    order = index.ravel().argsort()
    shared = np.flatnonzero(np.diff(index.ravel()[order]) == 0)
    return np.stack([order[shared], order[shared + 1]], axis=1), edges[index.flat[order[shared]]]


def split_corners(values: Floats) -> Floats:
    """Carry values at face corners [F, 3, C] to the four children of each face."""
    six = np.concatenate([values, (values + np.roll(values, -1, axis=1)) / 2], axis=1)
    return six[:, CHILDREN].reshape(-1, *values.shape[1:])


def smooth(vertices: Floats, faces: Ints, levels: int) -> tuple[Floats, Floats, Ints]:
    """The Loop surface nearest to the polyhedron, the same points on the polyhedron, and faces.

    Plain Loop would shrink legs and horns.
    """
    loop = flat = sparse.identity(len(vertices), format="csr")
    for level in range(levels):
        step, midpoints, faces = _step(faces, loop.shape[0])
        loop, flat = step @ loop, midpoints @ flat
        if level < 2:
            fitted, goal = loop, flat @ vertices
    pull = SOFTNESS * fitted.shape[0] / len(vertices)
    system = fitted.T @ fitted + pull * sparse.identity(len(vertices))
    control = splu(system.tocsc()).solve(fitted.T @ goal + pull * vertices)
    return loop @ control, flat @ vertices, faces


def _step(faces: Ints, count: int) -> tuple[sparse.csr_matrix, sparse.csr_matrix, Ints]:
    edges, index = edges_of(faces)
    ones, shape = np.ones(edges.size), (len(edges), count)
    ends = sparse.csr_matrix((ones, (np.arange(edges.size) // 2, edges.ravel())), shape)
    opposite = np.roll(faces, 1, axis=1).ravel()
    wings = sparse.csr_matrix((np.ones(faces.size), (index.ravel(), opposite)), shape)
    crease = np.bincount(index.ravel()) != 2
    odd = sparse.diags(np.where(crease, 1 / 2, 3 / 8)) @ ends + sparse.diags(~crease / 8) @ wings

    creases = ends.T @ crease
    along = sparse.diags(1.0 * (creases > 0)) @ ends[crease].T @ ends[crease]
    around = sparse.diags(1.0 * (creases == 0)) @ ends.T @ ends + along
    around = around - sparse.diags(around.diagonal())
    share = np.select([creases == 0, creases == 2], [3 / 8, 1 / 4], 0)
    valence = np.asarray(around.sum(1)).ravel().clip(1)
    even = sparse.diags(1 - share) + sparse.diags(share / valence) @ around

    children = np.concatenate([faces, count + index], axis=1)[:, CHILDREN].reshape(-1, 3)
    midpoints = sparse.vstack([sparse.identity(count), ends / 2], format="csr")
    return sparse.vstack([even, odd], format="csr"), midpoints, children
