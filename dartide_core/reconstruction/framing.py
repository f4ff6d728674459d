"""Squares cut from a picture. Within one, places run from -1 to 1, rightward and downward."""

from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from dartide_core.spec.pictures import Box

PADDING = 128 / 255  # the grey beyond a picture's edges
MARGIN = 1.2  # a square's side over the animal's


def to_tensor(image: Image.Image) -> Tensor:  # [C, H, W] from 0 to 1
    return torch.from_numpy(np.atleast_3d(np.array(image))).permute(2, 0, 1).contiguous() / 255


def to_image(picture: Tensor) -> Image.Image:  # [1 or 3, H, W]
    pixels = (picture.clamp(0, 1) * 255).round().byte().permute(1, 2, 0).squeeze(2)
    return Image.fromarray(pixels.numpy(force=True))


@dataclass(frozen=True)
class Square:
    """In the picture's pixels. It may reach beyond the picture."""

    left: int
    top: int
    side: int

    @classmethod
    def around(cls, box: Box, margin: float = MARGIN) -> "Square":
        left, top, right, bottom = box
        side = max(round(max(right - left, bottom - top) * margin), 1)
        return cls(round((left + right - side) / 2), round((top + bottom - side) / 2), side)

    def cut(self, image: Image.Image, size: int, beyond: float = PADDING) -> Tensor:  # [C, S, S]
        canvas = Image.new(image.mode, (self.side,) * 2, (round(255 * beyond),) * len(image.mode))
        canvas.paste(image, (-self.left, -self.top))
        return to_tensor(canvas.resize((size, size), Image.Resampling.BICUBIC))

    def bounds(self, mask: Tensor) -> Box:  # [1, S, S], not empty
        """Of the mask, in the picture's pixels."""
        low, high = (mask[0] > 0.5).nonzero().aminmax(dim=0)
        top, left, bottom, right = (torch.cat([low, high + 1]) * self.side / len(mask[0])).tolist()
        return self.left + left, self.top + top, self.left + right, self.top + bottom
