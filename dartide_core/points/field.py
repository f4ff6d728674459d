"""Point-NeRF's networks: F reads each neighbour, G gives colour, and H gives the surface.

In the poster H reads the features too. Here it reads positions and normals alone, and gives a
signed distance, so that no change of appearance can move the surface.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
import torch
from pydantic import Field as Bounds
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from dartide_core.mesh.raster import Floats
from dartide_core.points.cloud import SHAPE, Cloud

TINT = 3  # The first features skip F and G, and are added to the colour's logits.
BULGE = 0.7  # spacings by which the surface may stand out from its points
AT_ONCE = 2048  # places, so that a pass stays in the processor's cache


@dataclass(frozen=True)
class FieldSize:
    features: Annotated[int, Bounds(gt=TINT)] = 19
    waves: PositiveInt = 12  # functions of the offset, by which F multiplies each feature
    width: PositiveInt = 64  # of G
    surface_width: PositiveInt = 24  # of H


@dataclass(frozen=True)
class FieldConfig:
    size: FieldSize
    metres: tuple[float, ...] = ()  # each class's length


class Field(nn.Module):
    """Each place comes with the rows of its nearest points, so clouds may be laid end to end."""

    def __init__(self, config: FieldConfig) -> None:
        super().__init__()
        self.config, size = config, config.size
        self.waves = nn.Linear(3, size.waves)
        self.f = nn.Linear((size.features - TINT) * size.waves, size.width)
        self.g = nn.Sequential(
            nn.LeakyReLU(),
            nn.Linear(size.width, size.width),
            nn.LeakyReLU(),
            nn.Linear(size.width, 3),
        )
        self.h_each = nn.Linear(6, size.surface_width)
        self.h_vote = nn.Linear(size.surface_width, 2)
        self.h_pooled = nn.Sequential(
            nn.Linear(size.surface_width, size.width), nn.SiLU(), nn.Linear(size.width, 1)
        )
        nn.init.normal_(self.waves.weight, std=1.6)
        nn.init.uniform_(self.waves.bias, -np.pi, np.pi)
        for name in "h_vote", "h_pooled.2":
            for parameter in self.get_submodule(name).parameters():
                nn.init.zeros_(parameter)

    def distance(
        self,
        values: Tensor,  # [M, 6 + D]
        spacings: Tensor,  # [M]
        places: Tensor,  # [Q, 3]
        near: Tensor,  # [Q, K]
    ) -> Tensor:  # [Q] negative inside
        """H corrects and reweights the height above each neighbour's tangent plane."""
        offsets, normals, spacing = _gathered(values, spacings, places, near)
        squares = offsets.square().sum(0)
        weights, heights = _weights(squares), (offsets * normals).sum(0)
        usual = (normals * weights).sum(1, keepdim=True)
        agreement, along_usual = (normals * usual).sum(0), (offsets * usual).sum(0)
        above = heights - (heights * weights).sum(0)
        scale = (spacing * weights).sum(0)
        lengths = torch.stack([heights, above, along_usual, (squares + 1e-10).sqrt()]) / scale
        inputs = torch.cat([lengths, torch.stack([agreement, 3 * weights])])
        hidden = self.h_each(inputs.flatten(1).T).relu_()
        trust, correction = self.h_vote(hidden).T.contiguous().view(2, *weights.shape)
        weights = weights * (4 * F.softsign(trust)).exp()
        weights = weights / weights.sum(0)
        pooled = (hidden.unflatten(0, weights.shape) * weights[..., None]).sum(0)
        blended = (weights * torch.addcmul(heights, correction, scale)).sum(0)
        return blended + scale * self.h_pooled(pooled)[:, 0]

    def colour(self, values: Tensor, spacings: Tensor, places: Tensor, near: Tensor) -> Tensor:
        """sRGB [Q, 3] from 0 to 1. F is linear in the features, so neighbours are pooled first."""
        with torch.no_grad():
            offsets, normals, spacing = _gathered(values, spacings, places, near)
            weights = _weights(offsets.square().sum(0)).T.contiguous()
            along = (offsets - (offsets * normals).sum(0) * normals) / spacing
        tints = values[:, SHAPE : SHAPE + TINT].contiguous()
        tints = F.embedding_bag(near, tints, mode="sum", per_sample_weights=weights)
        features = values[:, SHAPE + TINT :].contiguous().index_select(0, near.flatten())
        waves = self.waves(along.permute(2, 1, 0).contiguous()).sin() * weights[..., None]
        pooled = waves.mT @ features.unflatten(0, near.shape)  # [Q, waves, D - TINT]
        return (tints + self.g(self.f(pooled.flatten(1)))).sigmoid()

    def distances_at(self, cloud: Cloud, places: Floats) -> Floats:
        return _probe(self._bounded, cloud, places)

    def colours_at(self, cloud: Cloud, places: Floats) -> Floats:
        return _probe(self.colour, cloud, places)

    def _bounded(self, values: Tensor, spacings: Tensor, places: Tensor, near: Tensor) -> Tensor:
        """Beside a thin part, H may find solid where there are no points. That is cut away."""
        offsets, normals, spacing = _gathered(values, spacings, places, near[:, :3])
        gap, found = offsets[:, 0].norm(dim=0), self.distance(values, spacings, places, near)
        in_front = (offsets * normals).sum(0).amax(0) > 0.3 * gap
        return found.maximum(gap - BULGE * spacing.mean(0)).where(in_front, found)


@torch.no_grad()
def _probe(part: Callable[..., Tensor], cloud: Cloud, places: Floats) -> Floats:
    near = cloud.neighbours(places).split(AT_ONCE)
    chunks = torch.from_numpy(places).to(cloud.values).split(AT_ONCE)
    answers = map(partial(part, cloud.values, cloud.spacings), chunks, near)
    return torch.cat(list(answers)).numpy(force=True)


def _gathered(
    values: Tensor, spacings: Tensor, places: Tensor, near: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Offsets and normals [3, K, Q], and spacings [K, Q]. torch is fast along a long last axis."""
    table = torch.cat([values[:, :SHAPE], spacings[:, None]], dim=1).T.contiguous()
    rows = table.gather(1, near.T.flatten().expand(len(table), -1)).unflatten(1, near.T.shape)
    positions, normals, spacing = rows.split([3, 3, 1])
    return places.T.contiguous()[:, None] - positions, normals, spacing[0]


def _weights(squares: Tensor) -> Tensor:  # [K, Q]
    """The farthest neighbour has none, so the field does not jump when another takes its place."""
    squares = squares.detach()
    weights = (1 - squares / squares.amax(0).clamp(min=1e-12)).square().square() + 1e-7
    return weights / weights.sum(0)
