"""Which points of one shape answer to which of another."""

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from dartide_core.mesh.raster import Floats, Ints

WIDTHS = np.geomspace(1.0, 0.16, 12)  # of the bends tried in turn, in deviations of the points
FACING = 0.35  # what a unit of difference between normals counts for


def partners(first: Floats, second: Floats) -> Ints:  # each [M, 6]
    """For each point of the first its partner in the second.

    The first is bent smoothly onto the second, so that neighbours get neighbouring partners.
    """
    return cKDTree(_standardised(second)).query(_bent(first, second))[1]


def bent_onto(first: Floats, second: Floats) -> Floats:  # [M, 3]
    """Where that bend takes each point of the first, in the second's space."""
    return _bent(first, second)[:, :3] * _scales(second) + second[:, :3].mean(0)


def _bent(first: Floats, second: Floats) -> Floats:
    moving, fixed = _standardised(first), _standardised(second)
    tree = cKDTree(fixed)
    for width in WIDTHS:
        forth, back = tree.query(moving)[1], cKDTree(moving).query(fixed)[1]
        at = np.vstack([moving, moving[back]])[:, :3]
        pulls = np.vstack([fixed[forth], fixed])[:, :3] - at
        knots = moving[::8, :3]
        moving[:, :3] += _smoothed(_smoothed(pulls, at, knots, width), knots, moving[:, :3], width)
    return moving


def _standardised(shape: Floats) -> Floats:
    centred = shape[:, :3] - shape[:, :3].mean(0)
    return np.hstack([centred / _scales(shape), FACING * shape[:, 3:6]])


def _scales(shape: Floats) -> Floats:  # [3]
    """Each axis is stretched halfway to the same deviation as the others."""
    deviations = shape[:, :3].std(0)
    return np.sqrt(deviations * np.sqrt(np.square(deviations).mean())) + 1e-6


def _smoothed(values: Floats, at: Floats, wanted: Floats, width: float) -> Floats:
    weights = np.exp(
        cdist(wanted, at, "sqeuclidean").astype("f4").clip(max=60 * width**2) / -(width**2)
    )
    return weights @ values.astype("f4") / weights.sum(1, keepdims=True)
