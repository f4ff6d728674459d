"""DDIM (Song et al. 2021). It knows the model only as a function from noisy data to clean."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from dartide_core.diffusion.constraints import Constraint
from dartide_core.networks.passes import to_device

Estimate = Callable[[Tensor, int], Tensor]  # noisy data and its timestep -> x0


class SeededNoise:
    """One random stream a row, on the CPU: a row is the same in any batch and on any device."""

    def __init__(
        self, seeds: Sequence[int], shape: tuple[int, ...], device: torch.device | str = "cpu"
    ) -> None:
        self.streams = [torch.Generator().manual_seed(seed) for seed in seeds]
        self.shape, self.device = shape, device

    def __call__(self) -> Tensor:  # [B, *shape]
        rows = [torch.randn(self.shape, generator=stream) for stream in self.streams]
        return to_device(torch.stack(rows), self.device)


def ddim(
    estimate: Estimate,
    alpha_bar: Tensor,  # [T]
    noise: Callable[[], Tensor],
    steps: int,
    eta: float = 0.0,
    constrain: Constraint | None = None,
) -> Tensor:
    """Thesis Eq. 3.14, with alpha_bar for its alpha and its first root closed after sigma."""
    times = [len(alpha_bar) * left // steps - 1 for left in range(steps, 0, -1)]
    levels = alpha_bar[times].tolist()
    x = noise()
    for time, now, after in zip(times, levels, [*levels[1:], 1.0], strict=True):
        x = constrain(x, now) if constrain else x
        x0 = estimate(x, time)
        variance = eta**2 * (1 - after) / (1 - now) * (1 - now / after)
        kept = (max(1 - after - variance, 0) / (1 - now)) ** 0.5
        x = kept * x + (after**0.5 - kept * now**0.5) * x0
        if variance:
            x = x + variance**0.5 * noise()
    return constrain(x, 1.0) if constrain else x
