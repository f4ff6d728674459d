"""Whether a direction does what its name says."""

from dataclasses import dataclass

import torch
from torch import Tensor

from dartide_training.directions.draws import centred

PURITY = 3  # the least ratio of a direction's own effect to any other, in deviations


def deviations(attributes: Tensor, groups: Tensor) -> Tensor:  # [N, A], [N] -> [A]
    """Of each attribute among animals of one group, leaving out the groups that lack it."""
    offsets = centred(attributes, groups)
    varied = (offsets.abs() > 1e-5).sum(0).clamp(min=1)
    freedom = max(1 - len(groups.unique()) / len(groups), 1e-3)
    return (offsets.square().sum(0) / varied / freedom).sqrt().clamp(min=1e-3)


@dataclass(frozen=True)
class Trial:
    """Animals' attributes at rising strengths of one direction, from -1 to 1."""

    values: Tensor  # [S, N, A]
    own: int  # the direction's attribute

    @property
    def monotonic(self) -> Tensor:  # [N] bool
        return (self.values[..., self.own].diff(dim=0) > 0).all(0)

    @property
    def effect(self) -> Tensor:  # [N] half the change from -1 to 1
        return (self.values[-1] - self.values[0])[:, self.own] / 2

    def side_effects(self, spread: Tensor) -> Tensor:  # [A] -> [N, A]
        """How far either end is from strength 0, in deviations, but zero for its own attribute."""
        ends = (self.values[[0, -1]] - self.values[len(self.values) // 2]).abs().mean(0)
        return (ends / spread).index_fill(1, torch.tensor(self.own), 0)

    def purity(self, spread: Tensor) -> float:
        """The mean effect over the largest mean side effect."""
        worst = self.side_effects(spread).mean(0).max().clamp(min=1e-9)
        return float(self.effect.mean() / spread[self.own] / worst)

    def works(self, labels: Tensor, spread: Tensor, least: float) -> Tensor:  # [classes] bool
        """The classes that it moves steadily and enough, provided that it moves little else."""
        each = (self.among(labels == label) for label in labels.unique())
        moved = torch.tensor([one.monotonic.all() and one.effect.mean() > least for one in each])
        return moved & (self.among(moved[labels]).purity(spread) > PURITY)

    def among(self, rows: Tensor) -> "Trial":
        return Trial(self.values[:, rows], self.own)
