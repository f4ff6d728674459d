"""Horns and tusks, taken off the known bodies so that a new one can try each on."""

import torch
from torch import Tensor

from dartide_core.decoder.network import LEAST_BUD
from dartide_training.geometry.layout import BUDS, TINES
from dartide_training.prepared import Prepared

NAMES = [name for name in BUDS if name not in ("tail", "ear")]


class Horns:
    """A blend of antlers and none is no horn at all, so these are chosen and not blended."""

    def __init__(self, prepared: Prepared, halves: Tensor) -> None:  # [N, H, 3]
        table = torch.from_numpy(prepared.flat_vertices).long()
        self.vertices, buds, self.bare = table[:, 0], table[:, 1], halves.clone()
        for own in buds == buds.unique()[:, None]:
            weights = torch.from_numpy(prepared.flat_weights)[own, :, None]
            self.bare[:, self.vertices[own]] = (self.bare[:, table[own, 2:]] * weights).sum(2)
        self.growths = (halves - self.bare)[:, self.vertices]  # [N, Q, 3]
        kinds = [NAMES.index("horn" if name in TINES else name) for name in NAMES]
        self.kind, self.kinds = torch.tensor(kinds)[buds], max(kinds) + 1

    def choices(self, kind: int, growth: Tensor) -> list[Tensor]:  # each [Q, 3]
        """`growth` without this kind of horn, and then with each known one."""
        own = (self.kind == kind)[:, None]
        worn = [each for each in self.growths if (each * own).norm(dim=1).max() > 2 * LEAST_BUD]
        return [each.where(own, growth) for each in (torch.zeros_like(growth), *worn)]

    def grown(self, points: Tensor, growth: Tensor, stretches: Tensor) -> Tensor:  # [kinds, 3, 3]
        return points.index_add(
            0, self.vertices, (stretches[self.kind] @ growth[..., None])[..., 0]
        )
