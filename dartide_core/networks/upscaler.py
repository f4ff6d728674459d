"""The ESRGAN-style upscaler: G_texture's small map in, the finished coat out."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dartide_core.networks.positions import PatternFeatures
from dartide_core.networks.tones import SCALE as SCALE
from dartide_core.networks.tones import Slide, sharpen_, spread, to_texels, unfold_cells

MAP_CHANNELS = 5  # three of tone, then the slide in u and v


@dataclass(frozen=True)
class UpscalerConfig:
    size: int  # of the coat, in texels
    patterns: tuple[int, ...]  # of each of G_texture's looks
    pattern_features: int  # channels learned for each pattern at each position
    width: int
    growth: int
    blocks: int


class Upscaler(nn.Module):
    """All its layers work at the map's resolution; a pixel shuffle then gives the texels."""

    quantised = ("patterns.table.weight",)
    slack: Tensor

    def __init__(self, config: UpscalerConfig) -> None:
        super().__init__()
        self.config = config
        cells, known, width = config.size // SCALE, config.pattern_features, config.width
        self.patterns = PatternFeatures(config.patterns, known, (cells, cells))
        self.stem = nn.Conv2d(3, width, 3, padding=1, padding_mode="replicate")
        self.recall = Pointwise(known, width, bias=False)
        self.blocks = nn.Sequential(
            *(DenseBlock(width, config.growth) for _ in range(config.blocks))
        )
        self.head = Pointwise(width, 3 * SCALE**2)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)
        self.register_buffer("slack", torch.ones(2, 2 * cells, 2 * cells))

    @torch.no_grad()
    def paint(
        self,
        maps: Tensor,  # [B, MAP_CHANNELS, S / 8, S / 8], from G_texture
        looks: Tensor,  # [B], from its choose_looks
    ) -> Tensor:  # [B, S, S, 3] uint8 sRGB
        tones = maps[:, :3]
        picture = unfold_cells(spread(tones).add_(self.detail(tones, looks)))
        return to_texels(self._slide(sharpen_(picture), maps[:, 3:]))

    def detail(self, tones: Tensor, looks: Tensor) -> Tensor:  # [B, 3 * 64, S / 8, S / 8]
        """What a smooth enlargement lacks."""
        centred = (tones + 1).contiguous(memory_format=torch.channels_last)
        x = self.stem(centred).add_(self.recall(self.patterns(looks)))
        return self.head(self.blocks(x) * 0.1)

    @cached_property
    def _slide(self) -> Slide:
        return Slide(self.slack)


class DenseBlock(nn.Module):
    """ESRGAN's residual dense block (Wang et al. 2018), with three layers for its five."""

    def __init__(self, width: int, growth: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Conv2d(width + i * growth, growth, 3, padding=1) for i in range(2)
        )
        self.fuse = Pointwise(width + 2 * growth, width)

    def forward(self, x: Tensor) -> Tensor:
        dense = x
        for layer in self.layers:
            dense = torch.cat([dense, F.leaky_relu_(layer(dense), 0.2)], dim=1)
        return self.fuse(dense).add_(x)


class Pointwise(nn.Linear):
    """A 1 x 1 convolution. On channels-last data one matrix product is much the fastest."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.movedim(1, -1)).movedim(-1, 1)
