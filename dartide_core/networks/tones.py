"""The passes over a full-size coat. They work in place where they can: memory sets their speed."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

SCALE = 8  # texels along the side of one cell of G_texture's map
SLIDE_UNIT = 0.1  # of the coat's width
SHARPENING = 0.35  # at which rendered coats have the fine contrast of their library's own
_BLACK = 0.1


def to_tones(texels: Tensor) -> Tensor:  # [B, S, S, 3] uint8 -> [B, 3, S, S]
    """The logarithm of sRGB. There shading is a sum, and detail survives recolouring."""
    return texels.permute(0, 3, 1, 2).contiguous().div(255).add_(_BLACK).log_()


def to_texels(tones: Tensor) -> Tensor:
    light = (tones * math.log2(math.e)).exp2_()  # Twice as fast as exp on some processors.
    colours = light.mul_(255).add_(0.5 - 255 * _BLACK).clamp_(0, 255)  # The cast rounds down.
    return torch.stack(colours.short().byte().unbind(1), dim=-1)  # Two casts are faster than one.


def spread(tones: Tensor) -> Tensor:  # [B, C, H, W] -> [B, C * 64, H, W]
    """Bilinear enlargement, with each cell's texels left as channels."""
    offsets = (torch.arange(SCALE, device=tones.device) + 0.5) / SCALE - 0.5
    taps = torch.stack([F.relu(-offsets), 1 - offsets.abs(), F.relu(offsets)])  # [3, 8]
    padded, (rows, columns) = F.pad(tones, (1, 1, 1, 1), "replicate"), tones.shape[2:]
    shifts = [padded[..., i : i + rows, j : j + columns] for i in range(3) for j in range(3)]
    around = torch.stack([shifted.movedim(1, -1) for shifted in shifts])  # [9, B, H, W, C]
    texels = around.flatten(1).T @ torch.kron(taps, taps)
    return texels.view(len(tones), rows, columns, -1).movedim(-1, 1)


def detail_of(texels: Tensor) -> Tensor:  # [B, S, S, 3] uint8 -> [B, 3 * 64, S / 8, S / 8]
    """What a perfect upscaler would add to the smooth enlargement of a coat's own map."""
    tones = to_tones(texels)
    return F.pixel_unshuffle(tones, SCALE) - spread(F.avg_pool2d(tones, SCALE))


def unfold_cells(cells: Tensor) -> Tensor:  # [B, C * 64, H, W] -> [B, C, 8 H, 8 W]
    """A pixel shuffle. torch's own would keep channels last, which slows every later pass."""
    planes = cells.unflatten(1, (-1, SCALE, SCALE)).permute(0, 1, 4, 2, 5, 3).contiguous()
    return planes.flatten(4).flatten(2, 3)


def sharpen_(tones: Tensor) -> Tensor:  # [B, 3, S, S]
    """Give back the fine contrast that baking, the slide and an engine's mipmaps take from fur.

    The limit keeps halos off stripes, which are sharp already.
    """
    light = (tones[:, :1] + tones[:, 1:2]).add_(tones[:, 2:])
    around = F.pad(light, (2, 2, 2, 2), "replicate")
    for axis in (2, 3):
        first, second, *rest = (around.narrow(axis, i, light.shape[axis]) for i in range(5))
        around = first + second
        for shifted in rest:
            around += shifted
    return tones.add_(light.sub_(around, alpha=1 / 25).mul_(SHARPENING / 3).clamp_(-0.12, 0.12))


class Slide:
    """Moves the markings over the skin. Most texels have no slack, and are never resampled."""

    def __init__(self, slack: Tensor) -> None:  # [2, S / 4, S / 4] along u and v
        self._slack, size = slack * (2 * SLIDE_UNIT), 4 * slack.shape[-1]
        reached = F.interpolate(slack.abs().sum(0)[None, None], size, mode="bilinear")
        self._loose = reached.flatten().nonzero()[:, 0]
        places = torch.stack([self._loose % size, self._loose // size], dim=-1)
        self._centres = ((2 * places + 1) / size - 1)[None, None]  # [1, 1, N, 2]
        self._planar = self._centres.movedim(-1, 1).contiguous()  # as samples are laid out

    def __call__(
        self,
        picture: Tensor,  # [B, C, S, S], changed in place
        flow: Tensor,  # [B, 2, S / 8, S / 8] in SLIDE_UNITs: where each texel looks for its colour
    ) -> Tensor:
        """Smoothing keeps G_texture's errors from kinking the markings."""
        if not len(self._loose):
            return picture
        smooth = F.interpolate(F.avg_pool2d(flow, 4), self._slack.shape[1:], mode="bicubic")
        centres = self._centres.expand(len(flow), -1, -1, -1)
        moves = F.grid_sample(smooth * self._slack, centres, "bilinear", "border", False)
        grid = moves.add_(self._planar).movedim(1, -1)
        moved = F.grid_sample(picture, grid, "bicubic", "border", False)
        picture.flatten(2).scatter_(2, self._loose.expand_as(moved[:, :, 0]), moved[:, :, 0])
        return picture
