"""Distances between two sets of feature vectors, each [N, D] with N at least 2."""

import torch
from torch import Tensor


def fid(first: Tensor, second: Tensor) -> float:
    """Thesis Eq. 4.7, with no matrix square root, so it stays exact for fewer samples than D.

    If the covariances are A'A and B'B, the root of their product has the trace |AB'|, the sum
    of that matrix's singular values.
    """
    first, second = first.double(), second.double()
    a, b = (
        torch.linalg.qr((x - x.mean(0)) / (len(x) - 1) ** 0.5, mode="r").R for x in (first, second)
    )
    traces = a.square().sum() + b.square().sum() - 2 * torch.linalg.matrix_norm(a @ b.T, "nuc")
    return float((first.mean(0) - second.mean(0)).square().sum() + traces.clamp(min=0))


def kid(first: Tensor, second: Tensor) -> float:
    """The unbiased squared MMD under a cubic kernel (Binkowski et al. 2018), over all samples."""

    def kernel(x: Tensor, y: Tensor) -> Tensor:
        return (x.double() @ y.double().T / x.shape[1] + 1) ** 3

    within = (
        kernel(x, x).fill_diagonal_(0).sum() / (len(x) ** 2 - len(x)) for x in (first, second)
    )
    return float(sum(within) - 2 * kernel(first, second).mean())
