"""From the encoders' coarse mask to the outline of one animal. Masks are [1, S, S]."""

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional as F

_REACHES = 3, 7  # pixels to the neighbours whose colours are compared
_ALIKE = 0.06  # the difference at which two colours are still the same
_BINS = 20  # of grey, and of each hue
_SWAY = 2.0  # the most that colour adds to a logit


def sharpen(logits: Tensor, picture: Tensor) -> Tensor:  # [1, S, S], [3, S, S] -> probabilities
    """Each pixel leans to the side, animal or background, whose nearby colours it shares."""
    size, far = picture.shape[-1], max(_REACHES)
    padded = F.pad(torch.cat([picture, logits.sigmoid()]), (far,) * 4, "replicate")
    alike, total = picture.new_zeros(2, 2, size, size)
    steps = [(y * r, x * r) for r in _REACHES for y in (-1, 0, 1) for x in (-1, 0, 1) if x or y]
    for y, x in steps:
        colour, inside = padded.narrow(1, far + y, size).narrow(2, far + x, size).split([3, 1])
        sides = torch.cat([inside, 1 - inside]).square()
        alike += sides / (1 + (colour - picture).square().mean(0) / _ALIKE**2).square()
        total += sides
    animal, background = ((alike + 0.02) / (total + 0.2)).log()
    return (logits + (animal - background).clamp(-_SWAY, _SWAY)).sigmoid()


def largest(mask: Tensor) -> tuple[Tensor, float]:
    """The largest body with what nearly touches it, and the next one's area over its own."""
    solid = mask[0].numpy(force=True) > 0.5
    labels, count = ndimage.label(ndimage.maximum_filter(solid, len(solid) // 40 + 1))
    if not count:
        return torch.zeros_like(mask), 0.0
    areas = np.bincount(labels[solid], minlength=count + 1)
    second, first = areas.argsort()[-2:]
    return mask * torch.from_numpy(labels == first).to(mask), float(areas[second] / areas[first])


def inward(mask: Tensor) -> Tensor:
    """Each pixel's distance from the background, as a share of the picture's side."""
    distance = ndimage.distance_transform_edt(mask[0].numpy(force=True) > 0.5)
    return torch.from_numpy(distance).to(mask)[None] / mask.shape[-1]


def ownness(picture: Tensor, mask: Tensor) -> Tensor:  # [3, P, P], [1, S, S] -> [1, P, P]
    """How much commoner each pixel's colour is deep in the animal than around it, as a logarithm.

    Grass before a leg lies within any mask, but is not of the animal's colours.
    """
    grey = picture.mean(0, keepdim=True)
    hues = (picture[[0, 2]] - picture[1]) / (grey + 0.15)
    cells = (torch.cat([grey, 0.5 + hues / 1.6]) * _BINS).long().clamp(0, _BINS - 1)
    index = (cells[0] * _BINS + cells[1]) * _BINS + cells[2]
    coarse = F.interpolate(index[None, None].float(), mask.shape[1:], mode="nearest-exact").long()

    def shares(weights: Tensor) -> Tensor:
        counts = coarse.flatten().bincount(weights.flatten(), _BINS**3).numpy(force=True)
        smooth = ndimage.gaussian_filter(counts.reshape((_BINS,) * 3), (2.5, 0.6, 0.6))
        return torch.from_numpy(smooth / max(smooth.sum(), 1e-9)).to(mask).flatten() + 1e-4

    outward = inward(1 - mask)
    around = ((outward > 0.01) & (outward < 0.08)).float()
    return (shares((inward(mask) - 0.015).clamp(0, 0.05)) / shares(around)).log()[index][None]


def overlap(first: Tensor, second: Tensor) -> float:
    """Intersection over union."""
    first, second = first > 0.5, second > 0.5
    return float((first & second).sum() / (first | second).sum().clamp(min=1))


def spread_over(mask: Tensor, count: int) -> Tensor:  # [N, 2], about `count` places
    """A regular grid, so that no chance enters."""
    cells = round((count / float((mask > 0.5).float().mean())) ** 0.5)
    inside = F.interpolate(mask[None], min(cells, mask.shape[-1]), mode="nearest-exact")[0, 0] > 0.5
    return (inside.nonzero().flip(1) + 0.5) * (2 / len(inside)) - 1
