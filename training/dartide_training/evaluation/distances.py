"""How far animals are from one another, and from the library's originals."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dartide_core.mesh.raster import Floats


def shape_distances(
    bodies: Sequence[Floats],  # each [V, 3]
    others: Sequence[Floats] | None = None,
    stretch: bool = True,
) -> Tensor:
    """Percent RMS for a coordinate, with each body scaled to its own unit box.

    Each axis is stretched to length 1. Without `stretch` only the longest is, and the body keeps
    its proportions. The result is every pair of `bodies`, or else the matrix against `others`.
    """

    def rows(group: Sequence[Floats]) -> Tensor:
        points = torch.tensor(np.stack(group), dtype=torch.float64)
        low, high = points.aminmax(dim=1, keepdim=True)
        sides = high - low if stretch else (high - low).amax(dim=2, keepdim=True)
        return ((points - (low + high) / 2) / sides).flatten(1)

    pairs = torch.pdist(rows(bodies)) if others is None else torch.cdist(rows(bodies), rows(others))
    return 100 * pairs / bodies[0].size ** 0.5


def coat_distances(
    coats: Sequence[NDArray[np.uint8]],  # each [S, S, 3]
    others: Sequence[NDArray[np.uint8]] | None = None,
) -> Tensor:
    """The mean absolute difference in 255ths, after each channel's mean difference is removed."""

    def rows(group: Sequence[NDArray[np.uint8]]) -> Tensor:
        texels = torch.from_numpy(np.stack(group)).flatten(1, 2).float()
        return texels.sub_(texels.mean(dim=1, keepdim=True)).flatten(1)

    own = rows(coats)
    pairs = torch.pdist(own, p=1) if others is None else torch.cdist(own, rows(others), p=1)
    return pairs / coats[0].size
