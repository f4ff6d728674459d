"""Sampling with part of the answer given."""

from collections.abc import Callable

import torch
from torch import Tensor

Constraint = Callable[[Tensor, float], Tensor]  # noisy data and its alpha_bar -> the same, changed


def pinned(
    known: Tensor,  # [B, C, M], normalised
    keep: Tensor,  # [C, 1] bool: the shape for appearance-only, the features for shape-only
    noise: Tensor,  # [B, C, M], drawn once so that the kept channels follow a single path
) -> Constraint:
    """Hold some channels on their forward trajectory (NPCD poster, lines 1 and 4)."""

    def constrain(x: Tensor, alpha_bar: float) -> Tensor:
        return torch.where(keep, alpha_bar**0.5 * known + (1 - alpha_bar) ** 0.5 * noise, x)

    return constrain
