"""The one class-conditional U-Net: G_features with one spatial axis, G_texture with two."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dartide_core.networks.blocks import Attention, ResidualBlock, conv
from dartide_core.networks.positions import Look, PatternFeatures

Tap = Callable[[Tensor], Tensor]  # is shown the bottleneck and skips as [B, D], and replaces them


@dataclass(frozen=True)
class UNetSize:
    """The architecture, apart from its data and classes. The defaults are the thesis's."""

    widths: tuple[int, ...]  # multiples of 8: the stem's, then the one after each level
    blocks: int = 2  # residual blocks a level
    kernel: int = 3
    stem_kernel: int = 7
    patch: int = 1  # the stem folds this many samples along each axis into channels
    context: int = 512  # width of the time embedding, and of the class embedding
    heads: int = 4  # 0 leaves attention out
    level_attention: bool = True  # linear attention on every level, beside the bottleneck's
    standardise: bool = True  # weight standardisation
    positions: bool = False  # a learned embedding of each position
    pattern_features: int = 0  # channels learned for each pattern at each position


THESIS_FEATURES = UNetSize(widths=(128, 128, 256, 512, 1024))
THESIS_TEXTURE = UNetSize(widths=(128, 128, 256, 512))


class UNet(nn.Module):
    """`species` gives each class's species. The label after the last stands for no class.

    Classes may be divided into looks. Then labels count looks.
    """

    def __init__(
        self,
        size: UNetSize,
        shape: tuple[int, ...],
        species: tuple[int, ...],
        looks: tuple[Look, ...] = (),
    ) -> None:
        super().__init__()
        self.size, axes, widths = size, len(shape) - 1, size.widths
        folded, grid = shape[0] * size.patch**axes, [n // size.patch for n in shape[1:]]
        # With one position left and no layer that needs an axis, plain matrix products are faster.
        spatial = size.heads or size.positions or size.pattern_features
        self._flat = grid == [1] and size.kernel == size.stem_kernel == 1 and not spatial
        block = partial(
            ResidualBlock,
            axes,
            context=2 * size.context,
            kernel=size.kernel,
            standardise=size.standardise,
        )
        self.context = Context(widths[0], size.context, species, looks)
        self.stem = conv(axes, folded + size.pattern_features, widths[0], size.stem_kernel)
        self.positions = nn.Parameter(torch.zeros(widths[0], *grid)) if size.positions else None
        self.patterns = None
        if size.pattern_features:
            rows = [look.pattern for look in looks] or list(range(len(species)))
            self.patterns = PatternFeatures([*rows, max(rows) + 1], size.pattern_features, grid)
            self.shortcut = conv(axes, size.pattern_features, folded, 1, bias=False)

        self.down: Any = nn.ModuleList()  # of Levels, which its type cannot say
        self.up: Any = nn.ModuleList()
        for depth, (outer, inner) in enumerate(pairwise(widths)):
            down: nn.Module = conv(axes, outer, inner, size.kernel)
            up: nn.Module = conv(axes, inner, outer, size.kernel)
            if depth < len(widths) - 2:
                down = conv(axes, outer, inner, 4, stride=2)
            if depth > 0:
                up = nn.Sequential(nn.Upsample(scale_factor=2), up)
            falling = [block(outer, outer) for _ in range(size.blocks)]
            rising = [block(inner + outer, inner) for _ in range(size.blocks)]
            self.down.append(Level(falling, _attention(size, outer, linear=True), down))
            self.up.insert(0, Level(rising, _attention(size, inner, linear=True), up))
        self.middle_in = block(widths[-1], widths[-1])
        self.middle_attention = _attention(size, widths[-1], linear=False)
        self.bottleneck = block(widths[-1], widths[-1])
        self.last = block(2 * widths[0], widths[0])
        self.head = conv(axes, widths[0], folded, 1)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)

    def forward(
        self,
        x: Tensor,  # [B, C, L] or [B, C, H, W]
        times: Tensor,  # [B]
        labels: Tensor,  # [B]
        tap: Tap | None = None,
    ) -> Tensor:  # as x
        context = self.context(times, labels)
        shape, x = x.shape, x.flatten(1) if self._flat else _fold(x, self.size.patch)
        if self.patterns is not None:
            known = self.patterns(labels)
            x = torch.cat([x, known], dim=1)
        x = self.stem(x)
        if self.positions is not None:
            x = x + self.positions
        skips = [x]
        for level in self.down:
            x = level.descend(x, context, skips)
        x = self.bottleneck(self.middle_attention(self.middle_in(x, context)), context)
        if tap:
            # The skips carry most of what tells two samples apart, so an edit must reach them too.
            joined = len(skips) if self._flat else 1
            x, *skips[:joined] = _tapped(tap, [x, *skips[:joined]])
        for level in self.up:
            x = level.ascend(x, context, skips)
        x = self.head(self.last(torch.cat([x, skips.pop()], dim=1), context))
        if self.patterns is not None:
            x = x + self.shortcut(known)
        return x.view(shape) if self._flat else _unfold(x, self.size.patch)


class Level(nn.Module):
    """One resolution, on the way down or on the way up."""

    def __init__(self, blocks: list[ResidualBlock], attention: nn.Module, out: nn.Module) -> None:
        super().__init__()
        self.blocks, self.attention, self.out = nn.ModuleList(blocks), attention, out

    def descend(self, x: Tensor, context: Tensor, skips: list[Tensor]) -> Tensor:
        for block in self.blocks:
            skips.append(x := block(x, context))
        skips[-1] = self.attention(x)
        return self.out(skips[-1])

    def ascend(self, x: Tensor, context: Tensor, skips: list[Tensor]) -> Tensor:
        for block in self.blocks:
            x = block(torch.cat([x, skips.pop()], dim=1), context)
        return self.out(self.attention(x))


class Context(nn.Module):
    """Time and class as one vector. The embeddings of species, variant and look add up."""

    species: Tensor
    classes: Tensor
    frequencies: Tensor

    def __init__(
        self, width: int, context: int, species: tuple[int, ...], looks: tuple[Look, ...]
    ) -> None:
        super().__init__()
        kinds = max(species) + 1
        self.register_buffer("species", torch.tensor([*species, kinds]), persistent=False)
        classes = [*([look.label for look in looks] or range(len(species))), len(species)]
        self.register_buffer("classes", torch.tensor(classes), persistent=False)
        self.register_buffer("frequencies", torch.logspace(0, -4, width // 2), persistent=False)
        self.of_species = nn.Embedding(kinds + 1, width)
        self.of_variant = nn.Embedding(len(species) + 1, width) if len(species) > kinds else None
        self.of_look = nn.Embedding(len(looks) + 1, width) if looks else None
        self.time_mlp, self.class_mlp = (
            nn.Sequential(nn.Linear(width, context), nn.GELU(), nn.Linear(context, context))
            for _ in range(2)
        )

    def forward(self, times: Tensor, labels: Tensor) -> Tensor:  # [B, 2 * context]
        classes = self.classes[labels]
        kind = self.of_species(self.species[classes])
        if self.of_variant is not None:
            kind = kind + self.of_variant(classes)
        if self.of_look is not None:
            kind = kind + self.of_look(labels)
        return F.silu(torch.cat([self.of_time(times), self.class_mlp(kind)], dim=1))

    def of_time(self, times: Tensor) -> Tensor:  # [B, context]
        angles = times[:, None] * self.frequencies
        return self.time_mlp(torch.cat([angles.sin(), angles.cos()], dim=1))


def _tapped(tap: Tap, parts: list[Tensor]) -> list[Tensor]:
    rows = [part.flatten(1) for part in parts]
    rows = list(tap(torch.cat(rows, dim=1)).split([row.shape[1] for row in rows], dim=1))
    return [row.view(part.shape) for row, part in zip(rows, parts, strict=True)]


def _attention(size: UNetSize, width: int, linear: bool) -> nn.Module:
    wanted = size.heads and (size.level_attention or not linear)
    return Attention(width, size.heads, linear) if wanted else nn.Identity()


def _fold(x: Tensor, patch: int) -> Tensor:
    if x.ndim == 4:
        return F.pixel_unshuffle(x, patch)
    return x.unflatten(2, (-1, patch)).mT.flatten(1, 2)


def _unfold(x: Tensor, patch: int) -> Tensor:
    if x.ndim == 4:
        return F.pixel_shuffle(x, patch)
    return x.unflatten(1, (-1, patch)).mT.flatten(2)
