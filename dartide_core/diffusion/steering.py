"""Editing directions: what to add to a U-Net's bottleneck at each timestep (thesis section 4.2)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from dartide_core.diffusion.denoiser import Shift
from dartide_core.spec.directions import Index

Edits = tuple[tuple[str, float], ...]  # names and strengths
_FACTORS = "mixtures", "paths", "axes"


class Steering(nn.Module):
    """A model's directions file. A network's shifts [E, T, D] are stored as three factors."""

    def __init__(self, config: Index) -> None:
        super().__init__()
        self.config = config
        self.quantised = [f"{name}_{part}" for name in config.tables for part in _FACTORS[1:]]
        for network, table in config.tables.items():
            paths = table.rank, len(table.times), table.axes
            shapes = (table.count, table.rank), paths, (table.axes, table.width)
            for part, shape in zip(_FACTORS, shapes, strict=True):
                self.register_buffer(f"{network}_{part}", torch.zeros(shape))

    def factors(self, network: str) -> list[Tensor]:  # [E, R], [R, T, K], [K, D]
        return [self.get_buffer(f"{network}_{part}") for part in _FACTORS]

    def shift(self, network: str, labels: Sequence[int], edits: Sequence[Edits]) -> Shift:
        """For a batch with these classes, each row with its own edits."""
        table, (mixtures, paths, axes) = self.config.tables[network], self.factors(network)
        sums = mixtures.new_zeros(len(labels), table.rank)
        for total, label, wanted in zip(sums, labels, edits, strict=True):
            for name, strength in wanted:
                if (row := table.rows[name][label]) is not None:
                    total.add_(mixtures[row], alpha=strength)
        path = interpolated(torch.tensordot(sums, paths, dims=1), table.times)
        return lambda time: path(time) @ axes


def interpolated(vectors: Tensor, times: Sequence[int]) -> Shift:  # [B, T, D], T rising timesteps
    """Linear between the timesteps given, so that a direction serves any number of steps."""

    def at(time: int) -> Tensor:
        place = float(np.interp(time, times, range(len(times))))
        before, after = vectors[:, int(place)], vectors[:, min(int(place) + 1, len(times) - 1)]
        return before.lerp(after, place % 1)

    return at
