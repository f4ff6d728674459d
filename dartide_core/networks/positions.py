"""Learned features of each position, for data whose classes all share one layout."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn


class Look(NamedTuple):
    """One of the distinct ways in which a class can appear, such as a bay or a grey horse."""

    label: int  # its class
    pattern: int  # looks with the same markings share their features


class PatternFeatures(nn.Module):
    """Features for each pattern at each position. Each look scales and shifts their channels."""

    patterns: Tensor

    def __init__(self, patterns: Sequence[int], channels: int, grid: Sequence[int]) -> None:
        super().__init__()
        self.shape = (*grid, channels)
        self.register_buffer("patterns", torch.tensor(patterns), persistent=False)
        self.table = zero_rows(max(patterns) + 1, math.prod(self.shape))
        self.modulation = zero_rows(len(patterns), 2 * channels)

    def forward(self, looks: Tensor) -> Tensor:  # [B, channels, *grid]
        features = self.table(self.patterns[looks]).view(len(looks), -1, self.shape[-1])
        scale, shift = self.modulation(looks)[:, None].chunk(2, dim=2)
        return torch.addcmul(shift, features, 1 + scale).view(-1, *self.shape).movedim(-1, 1)


def zero_rows(rows: int, length: int) -> nn.Embedding:
    """Sparse, so that a training step touches only the rows that it used."""
    return nn.Embedding.from_pretrained(torch.zeros(rows, length), freeze=False, sparse=True)
