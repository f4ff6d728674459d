"""Endless natural variations of a library's coats, drawn as G_texture's small maps.

Every change is a function of a texel's place on the body, so it is continuous over atlas seams.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from dartide_core.networks.tones import SCALE, SLIDE_UNIT, detail_of, to_tones
from dartide_training.denoiser import species_of
from dartide_training.prepared import Prepared

# Deviations, in tone unless said otherwise. The first three are for a coat of middling brightness.
BRIGHTNESS = 0.08
SHADING = 0.035  # for each of the body's regions
MOTTLING = 0.05
CONTRAST = 0.07  # as a share
SATURATION = 0.13  # as a share
WARMTH = 0.02
SLIDE = 0.014  # of the coat's width

BROWN = (0.8, 0.15, -0.95)  # more or less of fur's own pigment, which is never green or purple
WAVES = 96


@dataclass(frozen=True)
class Drawn:
    maps: Tensor  # [B, MAP_CHANNELS, S / 8, S / 8]
    parents: Tensor  # [B, 2] the library's coats that each is made of
    shares: Tensor  # [B, 2] how much of each parent's pattern it has

    @property
    def looks(self) -> Tensor:  # [B] the main parent
        return self.parents[:, 0]


class WidenedCoats:
    def __init__(self, prepared: Prepared) -> None:
        self.texels = torch.from_numpy(prepared.coats)
        self.labels = torch.from_numpy(prepared.coat_body).long()
        self.tones = torch.cat([F.avg_pool2d(to_tones(c), SCALE) for c in self.texels.split(8)])
        species = torch.tensor(species_of(prepared.names))[self.labels]
        # A species with many coats has more to learn, but must not crowd the others out.
        self.odds = species.bincount()[species] ** -0.5
        self.likeness = _likeness(self.tones)
        surface, normals = (
            F.avg_pool2d(torch.from_numpy(array).permute(2, 0, 1), 2)
            for array in (prepared.surface, prepared.normals)
        )
        self.regions = _regions(surface, normals)
        self.broad, self.mottles = _waves(surface, 1.2), _waves(surface, 2.5)

    def draw(self, count: int, generator: torch.Generator) -> Drawn:
        def normal(*shape: int) -> Tensor:
            return torch.randn(count, *shape, generator=generator).clamp(-2.2, 2.2)

        def field(basis: Tensor, channels: int = 1) -> Tensor:
            return torch.tensordot(normal(channels, len(basis)), basis, dims=1)

        first = self.odds.multinomial(count, replacement=True, generator=generator)
        siblings = (self.labels[first, None] == self.labels).float()
        second = siblings.multinomial(1, generator=generator)[:, 0]
        blend = torch.rand(count, generator=generator) ** 2 / 2 * self.likeness[first, second]
        parents, shares = torch.stack([first, second], 1), torch.stack([1 - blend, blend], 1)
        tones = _combine(self.tones[parents], shares)

        contrast, mean = 1 + CONTRAST * normal(1, 1, 1), tones.mean((2, 3), keepdim=True)
        tones = mean + contrast * (tones - mean)
        chroma = tones - tones.mean(1, keepdim=True)
        # Colour fades more readily than it deepens. Grey may turn brownish, but hardly bluish.
        pigment = -F.leaky_relu(0.8 * normal(1, 1, 1) + 0.6 * field(self.broad), 0.5)
        warmth = WARMTH * F.leaky_relu(0.8 * normal(1, 1, 1) + 0.6 * field(self.broad), 0.3)
        tones = tones + SATURATION * pigment * chroma + warmth * torch.tensor(BROWN)[:, None, None]

        light = BRIGHTNESS * normal(1, 1, 1) + SHADING * field(self.regions)
        light = light + MOTTLING * field(self.mottles)
        # The same ratio shows less on a dark coat, and looks like dirt on a white one.
        light = light * torch.exp(-0.7 * (mean.mean(1, keepdim=True) + 0.7))
        headroom = (0.1 - tones.amax(1, keepdim=True)).clamp(min=0.01)
        tones = tones + torch.minimum(light, headroom * torch.tanh(light / headroom))

        maps = torch.cat([tones, SLIDE / SLIDE_UNIT * field(self.broad, 2)], dim=1)
        return Drawn(maps, parents, shares * contrast.view(count, 1))

    def detail(self, drawn: Drawn) -> Tensor:  # [B, 3 * 64, S / 8, S / 8]
        """What a smooth enlargement of the drawn tones lacks."""
        return _combine(self.details[drawn.parents].float(), drawn.shares).movedim(-1, 1)

    @cached_property
    def details(self) -> Tensor:  # [T, S / 8, S / 8, 3 * 64]
        return torch.cat([detail_of(c).movedim(1, -1).half() for c in self.texels.split(8)])


def blur(maps: Tensor) -> Tensor:
    for _ in range(2):
        maps = F.avg_pool2d(F.pad(maps, (2, 2, 2, 2), "replicate"), 5, stride=1)
    return maps


def _combine(pairs: Tensor, shares: Tensor) -> Tensor:  # [B, 2, ...], [B, 2] -> [B, ...]
    return torch.einsum("bp,bp...->b...", shares, pairs)


def _likeness(tones: Tensor) -> Tensor:  # [T, T]
    """1 for near twins, less as colours part, and 0 where a blend would show ghost markings."""
    unit = F.normalize((tones - blur(tones)).mean(1).flatten(1), dim=1)
    apart = torch.cdist(tones.flatten(1), tones.flatten(1)) / tones[0].numel() ** 0.5
    return ((unit @ unit.T - 0.6) / 0.25).clamp(0, 1) * (0.3 / apart).clamp(max=1)


def _regions(surface: Tensor, normals: Tensor) -> Tensor:  # [R, H, W]
    """Where animals are commonly darker or paler: belly, back, legs, head, and either end."""
    low, high = surface.flatten(1).aminmax(dim=1)
    _, up, forward = (surface - low[:, None, None]) / (high - low).clamp(min=1e-6)[:, None, None]
    regions = [
        1.4 * normals[1],
        2.5 * normals[1].clamp(min=0) ** 3,
        3.0 * torch.sigmoid((0.25 - up) * 14),
        2.5 * torch.sigmoid((forward - 0.75) * 14),
        2.5 * forward,
    ]
    stacked = torch.stack(regions)
    return stacked - stacked.mean((1, 2), keepdim=True)


def _waves(surface: Tensor, cycles: float) -> Tensor:  # [WAVES, H, W]
    """Plane waves through the body. Normal weights sum them to a smooth field of unit variance."""
    generator = torch.Generator().manual_seed(0)
    frequencies = torch.randn(WAVES // 2, 3, generator=generator) * cycles
    angles = 2 * math.pi * torch.tensordot(frequencies, surface, dims=1)
    return torch.cat([angles.sin(), angles.cos()]) * (2 / WAVES) ** 0.5
