"""DDIM backward: the noise from which the sampler draws given data (Song et al. 2021, 4.3)."""

import torch
from torch import Tensor

from dartide_core.diffusion.denoiser import Denoiser, Shift, shifted
from dartide_core.diffusion.sampler import Estimate, ddim

CORRECTIONS = 3


def invert_ddim(estimate: Estimate, alpha_bar: Tensor, clean: Tensor, steps: int) -> Tensor:
    """Undo the sampler's steps one by one, by fixed-point iteration.

    The usual inversion takes the first iterate, which is far off when steps are few. The sampler's
    last step keeps no noise and cannot be undone, so the data stands for that step's input.
    """
    times = [len(alpha_bar) * done // steps - 1 for done in range(1, steps + 1)]
    levels = alpha_bar[times].tolist()
    x = clean * levels[0] ** 0.5
    for time, now, after in zip(times[1:], levels[1:], levels, strict=False):
        kept, goal = ((1 - after) / (1 - now)) ** 0.5, x
        share = after**0.5 - kept * now**0.5
        x = (goal - share * estimate(goal * (now / after) ** 0.5, time)) / kept
        for _ in range(CORRECTIONS):
            x = x + goal - (kept * x + share * estimate(x, time))
    return x


@torch.no_grad()
def invert(denoiser: Denoiser, data: Tensor, labels: Tensor, steps: int) -> Tensor:  # [B, *shape]
    estimate = _unguided(denoiser, labels, None)
    return invert_ddim(estimate, denoiser.alpha_bar, denoiser._normalise(data), steps)


@torch.no_grad()
def replay(
    denoiser: Denoiser, noise: Tensor, labels: Tensor, steps: int, shift: Shift | None = None
) -> Tensor:
    """The unguided sample that starts from this noise."""
    estimate = _unguided(denoiser, labels, shift)
    return denoiser._denormalise(ddim(estimate, denoiser.alpha_bar, lambda: noise, steps))


def _unguided(denoiser: Denoiser, labels: Tensor, shift: Shift | None) -> Estimate:
    low, high = denoiser._normalise(denoiser.low), denoiser._normalise(denoiser.high)

    def estimate(x: Tensor, time: int) -> Tensor:
        tap = shifted(shift(time)) if shift else None
        return denoiser._estimate(x, time, labels, tap).clamp(low, high)

    return estimate
