"""Editing directions: what to add to a U-Net's bottleneck at each timestep (thesis section 4.2)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from dartide_core.diffusion.denoiser import Shift
from dartide_core.spec.directions import Index, Table

Edits = tuple[tuple[str, float], ...]  # names and strengths


class Steering(nn.Module):
    """A model's directions file: for each network, the vectors [E, T, D] of its table."""

    def __init__(self, config: Index) -> None:
        super().__init__()
        self.config, self.quantised = config, tuple(config.tables)
        for network, table in config.tables.items():
            self.register_buffer(network, torch.zeros(table.count, len(table.times), table.width))

    def shift(self, network: str, labels: Sequence[int], edits: Sequence[Edits]) -> Shift:
        """For a batch with these classes, each row with its own edits."""
        table: Table = self.config.tables[network]
        vectors = self.get_buffer(network)
        sums = vectors.new_zeros(len(labels), *vectors.shape[1:])
        for total, label, wanted in zip(sums, labels, edits, strict=True):
            for name, strength in wanted:
                if (row := table.rows[name][label]) is not None:
                    total.add_(vectors[row], alpha=strength)
        return interpolated(sums, table.times)


def interpolated(vectors: Tensor, times: Sequence[int]) -> Shift:  # [B, T, D], T rising timesteps
    """Linear between the timesteps given, so that a direction serves any number of steps."""

    def at(time: int) -> Tensor:
        place = float(np.interp(time, times, range(len(times))))
        before, after = vectors[:, int(place)], vectors[:, min(int(place) + 1, len(times) - 1)]
        return before.lerp(after, place % 1)

    return at
