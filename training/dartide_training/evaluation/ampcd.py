"""Average Minimum Pairwise Chamfer Distance (thesis Eq. 4.5 and 4.6)."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F


class Ampcd(NamedTuple):
    """The two terms of Eq. 4.6. Noise raises both, and a collapse raises the second."""

    fidelity: float  # from each sample to its nearest original
    coverage: float  # from each original to its nearest sample

    @property
    def total(self) -> float:
        return self.fidelity + self.coverage


def ampcd(samples: Tensor, originals: Tensor) -> Ampcd:  # [A, P, 3], [B, Q, 3]
    distances = chamfer(samples, originals)
    return Ampcd(distances.amin(1).mean().item(), distances.amin(0).mean().item())


def chamfer(clouds: Tensor, others: Tensor) -> Tensor:  # [A, P, 3], [B, Q, 3] -> [A, B]
    """The mean squared distance to the nearest point, one way plus the other."""
    # |x - y|^2 = (x, |x|^2, 1) . (-2 y, 1, |y|^2), so that one product gives every pair.
    left = F.pad(torch.cat([clouds, clouds.square().sum(-1, True)], -1), (0, 1), value=1)
    right = torch.cat([F.pad(-2 * others, (0, 1), value=1), others.square().sum(-1, True)], -1)
    squares = (a @ b for a in left for b in right.mT.contiguous())
    sums = torch.stack([each.amin(0).mean() + each.amin(1).mean() for each in squares])
    return sums.clamp(min=0).view(len(clouds), len(others))


def normalised(clouds: Tensor) -> Tensor:  # [N, P, 3]
    """Centred, with a root mean square radius of 1, so that an elephant counts as a fox does."""
    centred = clouds - clouds.mean(1, keepdim=True)
    return centred / centred.square().sum(2, keepdim=True).mean(1, keepdim=True).sqrt()


def spread_evenly(points: Tensor, count: int) -> Tensor:  # [V, 3] -> [count] indices
    """Farthest-point sampling. A template's vertices crowd on the face and in unused buds."""
    chosen, gaps = [0], torch.full((len(points),), torch.inf)
    for _ in range(min(count, len(points)) - 1):
        gaps = gaps.minimum((points - points[chosen[-1]]).square().sum(1))
        chosen.append(int(gaps.argmax()))
    return torch.tensor(chosen)
