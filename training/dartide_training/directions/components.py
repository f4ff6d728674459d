"""Principal components of the bottleneck at each timestep (thesis Eq. 4.4)."""

import torch
from scipy.optimize import linear_sum_assignment
from sklearn.decomposition import IncrementalPCA
from torch import Tensor
from torch.nn import functional as F

from dartide_training.directions.draws import Draws, Probe, centred

_BATCH = 512


def principal_components(
    probe: Probe, draws: Draws, count: int, generator: torch.Generator
) -> Tensor:  # [K, T, D]
    """Each has the length of its deviation. The thesis's singular values grow with the samples.

    All samples get the same noise and each look's mean is taken off, or the leading components
    would be the noise and the differences between species.
    """
    noise, steps = torch.randn(draws.data.shape[1:], generator=generator), []
    for time in probe.times:
        bottlenecks = centred(
            probe.bottlenecks(draws, noise.expand_as(draws.data), time), draws.looks
        )
        kept = min(count, len(bottlenecks) - 1, bottlenecks.shape[1])
        pca = IncrementalPCA(kept, batch_size=max(_BATCH, kept)).fit(bottlenecks.numpy())
        steps.append(torch.tensor(pca.components_ * pca.explained_variance_[:, None] ** 0.5))
    return aligned(torch.stack(steps, dim=1).float())


def aligned(components: Tensor) -> Tensor:  # [K, T, D]
    """Each timestep's order and signs follow the one before, or a component would undo itself."""
    steps = [components[:, 0]]
    for step in components.unbind(1)[1:]:
        overlap = steps[-1] @ step.T
        before, order = linear_sum_assignment(overlap.abs().numpy(), maximize=True)
        steps.append(step[order] * (1 - 2 * (overlap[before, order, None] < 0)))
    return torch.stack(steps, dim=1)


def shared_basis(components: Tensor) -> Tensor:  # [K, T, D] -> [K, D]
    """Orthonormal combinations that best span the components of all timesteps.

    One step's own would not do: under heavy noise the network hardly sees the sample.
    """
    rows = components.flatten(0, 1)
    return leading_axes(F.normalize(rows) * rows.norm(dim=1, keepdim=True).sqrt(), len(components))


def leading_axes(rows: Tensor, count: int) -> Tensor:  # [N, D] -> [count or fewer, D]
    return torch.linalg.svd(rows, full_matrices=False).Vh[:count]
