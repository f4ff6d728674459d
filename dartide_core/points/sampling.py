"""Whole clouds, and the poster's appearance-only and shape-only sampling."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from dartide_core.diffusion.denoiser import Denoiser
from dartide_core.networks.transformer import TransformerSize
from dartide_core.points.cloud import SHAPE
from dartide_core.points.field import TINT

SCALES = 5.0, 0.5, 0.9, 0.3  # of positions, normals, tints and other features, for the denoiser


def to_denoiser(values: Tensor) -> Tensor:  # [B, M, C] -> [B, C, M]
    return (values * _scales(values)).mT.contiguous()


def from_denoiser(data: Tensor) -> Tensor:  # [B, C, M] -> [B, M, C]
    return with_unit_normals(data.mT / _scales(data.mT))


def with_unit_normals(values: Tensor) -> Tensor:
    normals = F.normalize(values[..., 3:SHAPE], dim=-1)
    return torch.cat([values[..., :3], normals, values[..., SHAPE:]], dim=-1)


@dataclass(frozen=True)
class Sampler:
    """One cloud at a time: meshing turns a rounding error into other triangles."""

    denoiser: Denoiser
    guidance: float
    steps: int

    @property
    def size(self) -> TransformerSize:
        assert isinstance(self.denoiser.config.size, TransformerSize)
        return self.denoiser.config.size

    def whole(self, label: int, seed: int) -> Tensor:  # [M, C]
        return self._sample(label, seed)

    def shape_only(self, features: Tensor, label: int, seed: int, features_seed: int) -> Tensor:
        """A new shape [M, 6] under features [M, D], which a draw of this class and seed gave."""
        looks = self.denoiser.choose_looks([label], [features_seed])
        known = F.pad(features, (SHAPE, 0))
        return self._sample(label, seed, known, keep_shape=False, looks=looks)[:, :SHAPE]

    def appearance_only(self, shape: Tensor, label: int, seed: int) -> Tensor:
        """New features [M, D] for a shape [M, 6]."""
        known = F.pad(shape, (0, self.denoiser.config.shape[0] - SHAPE))
        return self._sample(label, seed, known, keep_shape=True)[:, SHAPE:]

    def _sample(
        self,
        label: int,
        seed: int,
        known: Tensor | None = None,
        keep_shape: bool = True,
        looks: Tensor | None = None,
    ) -> Tensor:
        held = None
        if known is not None:
            is_shape = torch.arange(known.shape[1], device=known.device)[:, None] < SHAPE
            held = to_denoiser(known[None]), is_shape == keep_shape
        data = self.denoiser.sample([label], [seed], self.guidance, self.steps, None, held, looks)
        return from_denoiser(data)[0]


def _scales(values: Tensor) -> Tensor:  # [..., C] -> [C]
    counts = torch.tensor([3, 3, TINT, values.shape[-1] - SHAPE - TINT])
    return torch.tensor(SCALES).repeat_interleave(counts).to(values)
