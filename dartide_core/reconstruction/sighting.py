"""Finds the animal in a picture, and gathers what the encoders see of it."""

from dataclasses import dataclass

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from dartide_core.reconstruction import masks
from dartide_core.reconstruction.backbone import SIZE, Backbone
from dartide_core.reconstruction.encoders import Encoders, Guess, pool
from dartide_core.reconstruction.framing import PADDING, Square

PLACES = 600
SMALLEST = 0.004  # of a square's area
_RIVAL = 0.3  # of the animal's area


@dataclass(frozen=True)
class Sighting:
    """One animal, in a square around it."""

    square: Square
    picture: Tensor  # [3, S, S]
    mask: Tensor  # [1, S, S]
    inside: Tensor  # [1, S, S] 0 beyond the picture's edges
    maps: Tensor  # [1, E + 1, H, H] for Encoders.locate
    places: Tensor  # [N, 2] spread over the mask
    sites: Tensor  # [N, sites] log-probabilities
    depth: Tensor  # [N]
    guess: Guess
    crowded: bool  # whether another animal was passed over


@dataclass(frozen=True)
class Finder:
    backbone: Backbone
    encoders: Encoders

    def find(self, picture: Image.Image, mask: Image.Image | None) -> Sighting | None:
        """A first pass over the whole picture, unless there is a mask, and a second close by."""
        crowded = False
        if mask is None:
            whole = Square.around((0, 0, *picture.size), 1)
            logits, _ = self.encoders(self.backbone(self._cut(whole, picture)[None])[0])
            found, rival = masks.largest(logits[0].sigmoid())
            if (found > 0.5).float().mean() < SMALLEST:
                return None
            bounds, crowded = whole.bounds(found), rival > _RIVAL
        else:
            bounds = mask.getbbox() or (0, 0, *mask.size)
        return self.look(picture, mask, Square.around(bounds), crowded)

    def look(
        self,
        picture: Image.Image,
        given: Image.Image | None,
        square: Square,
        crowded: bool,
        closely: bool = False,
    ) -> Sighting | None:
        """`closely` averages the mask with those of the mirror image and of an enlargement."""
        pixels = self._cut(square, picture)
        inside = self._cut(square, Image.new("L", picture.size, 255), beyond=0).round()
        mask = self._cut(square, given, beyond=0) if given else None
        shown = pixels if mask is None else (pixels - PADDING) * mask + PADDING
        patches, whole = self.backbone(shown[None])
        logits, maps = self.encoders(patches)
        if mask is None:
            opinions = [logits]
            if closely:
                larger = self._cut(square, picture, SIZE * 3 // 2).flip(2)
                opinions.append(self.encoders(self.backbone(larger[None])[0])[0].flip(3))
            logits = torch.cat([F.interpolate(each, SIZE, mode="bicubic") for each in opinions])
            mask, rival = masks.largest(masks.sharpen(logits.mean(0), pixels) * inside)
            crowded |= rival > _RIVAL
        if (mask > 0.5).float().mean() < SMALLEST:
            return None
        places = masks.spread_over(mask, PLACES)[None]
        sites, depth = self.encoders.locate(maps, places)
        guess = self.encoders.guess(pool(patches, whole, mask[None]), places, sites, depth)
        seen = maps, places[0], sites[0], depth[0]
        return Sighting(square, pixels, mask, inside, *seen, guess, crowded)

    def _cut(
        self, square: Square, image: Image.Image, size: int = SIZE, beyond: float = PADDING
    ) -> Tensor:
        return square.cut(image, size, beyond).to(self.encoders.means.device)
