"""Samples of one denoiser, and its bottleneck on them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from dartide_core.diffusion.denoiser import Denoiser
from dartide_core.diffusion.steering import interpolated
from dartide_core.spec import Manifest

# Directions are fitted at these timesteps and interpolated between them. The low ones serve
# samplers of many steps.
TIMES = (20, 82, 200, 400, 600, 800, 999)
_NUMBERS_AT_ONCE = 2**18  # of the samples in one pass


@dataclass(frozen=True)
class Draws:
    labels: Tensor  # [N] classes
    seeds: Tensor  # [N]
    looks: Tensor  # [N]
    data: Tensor  # [N, *shape]

    def __getitem__(self, rows: Tensor | slice) -> "Draws":
        return Draws(*(values[rows] for values in vars(self).values()))


def centred(values: Tensor, groups: Tensor) -> Tensor:  # [N, ...], [N]
    """Less the mean of each row's group."""
    _, index, counts = groups.unique(return_inverse=True, return_counts=True)
    sums = values.new_zeros(len(counts), *values.shape[1:]).index_add_(0, index, values)
    return values - (sums.movedim(0, -1) / counts).movedim(-1, 0)[index]


class Probe:
    """Everything goes in and comes out on the CPU."""

    def __init__(self, denoiser: Denoiser, manifest: Manifest) -> None:
        self.denoiser, self._manifest, self.device = denoiser, manifest, denoiser.mean.device
        self.times = TIMES[-1:] if denoiser.config.distilled_from else TIMES
        self._batch = max(1, _NUMBERS_AT_ONCE // denoiser.mean.numel())

    def draw(self, labels: Tensor, seeds: Tensor, vectors: Tensor | None = None) -> Draws:
        """At the model's default settings, each row shifted by its `vectors` [N, T, D]."""
        settings, parts = (self._manifest.guidance, self._manifest.steps), []
        for rows in torch.arange(len(labels)).split(self._batch):
            shift = None
            if vectors is not None:
                shift = interpolated(vectors[rows].to(self.device), self.times)
            parts.append(self.denoiser.sample(labels[rows], seeds[rows].tolist(), *settings, shift))
        looks = self.denoiser.choose_looks(labels, seeds.tolist())
        return Draws(labels, seeds, looks.cpu(), torch.cat(parts).cpu())

    def bottlenecks(self, draws: Draws, noise: Tensor, time: int) -> Tensor:  # [N, D]
        """On the unconditional pass, as in the thesis."""
        looks, seen = torch.full_like(draws.looks, self.denoiser.no_class), []

        def record(bottleneck: Tensor) -> Tensor:
            seen.append(bottleneck.flatten(1).cpu())
            return bottleneck

        for rows in torch.arange(len(looks)).split(self._batch):
            data, own, added = (each[rows].to(self.device) for each in (draws.data, looks, noise))
            self.denoiser.redraw(data, own, added, time, record)
        return torch.cat(seen)
