"""What surrounds an animal in a picture, and what a camera does to it. Pictures are [3, S, S]."""

import io
import math
from pathlib import Path
from random import Random

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFilter
from torch import Tensor
from torch.nn import functional as F

from dartide_core.reconstruction.framing import to_image, to_tensor
from dartide_core.spec.errors import DartideError

SUFFIXES = ".jpg", ".jpeg", ".png", ".webp"
_KEPT = 1200  # pixels along a photograph's longer side
_EARTHS = (0.3, 0.45, 0.15), (0.7, 0.6, 0.35), (0.4, 0.3, 0.2), (0.5, 0.5, 0.5), (0.15, 0.25, 0.1)
_SKIES = (0.5, 0.65, 0.9), (0.85, 0.87, 0.9), (0.1, 0.15, 0.08)


def read_photographs(folder: Path | None) -> list[Image.Image]:
    if folder is None:
        return []
    photographs = []
    for path in sorted(each for each in folder.rglob("*") if each.suffix.lower() in SUFFIXES):
        try:
            with Image.open(path) as image:
                image.thumbnail((_KEPT, _KEPT))
                photographs.append(image.convert("RGB"))
        except (OSError, Image.DecompressionBombError) as error:
            raise DartideError(f"{path} cannot be read as a picture") from error
    if not photographs:
        raise DartideError(f"{folder} holds no JPEG, PNG or WebP pictures")
    return photographs


class Scenery:
    """One picture's worth of random choices."""

    def __init__(self, photographs: list[Image.Image], size: int, seed: int) -> None:
        self.photographs, self.size = photographs, size
        self.random, self.generator = Random(seed), torch.Generator().manual_seed(seed)

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator)

    def noise(self, cells: int, channels: int = 1, tall: float = 1) -> Tensor:  # [C, S, S]
        coarse = self.normal(1, channels, max(round(cells / tall), 2), cells)
        return F.interpolate(coarse, self.size, mode="bilinear")[0]

    def photograph(self) -> Tensor:
        """Any part of any of them, as it is."""
        image = self.random.choice(self.photographs)
        side = min(image.size) * self.random.uniform(0.45, 1) ** 2
        left, top = (self.random.uniform(0, whole - side) for whole in image.size)
        part = image.resize((self.size,) * 2, box=(left, top, left + side, top + side))
        return to_tensor(part).flip(2) if self.chance(0.5) else to_tensor(part)

    def background(self, animal: Tensor) -> Tensor:  # [3] the coat's mean colour
        """Ground under a horizon, with trunks, rails and rocks: not all things are animal."""
        if self.chance(0.08):
            plain = self.random.choice([1, 1, 0.5, self.random.random()])
            return (plain + self.chance(0.4) * 0.2 * self.noise(2, 3)).clamp(0, 1)
        picture, rows = self._surface(_EARTHS, animal), torch.linspace(0, 1, self.size)[:, None]
        if self.chance(0.55):
            horizon = self.random.uniform(0.1, 0.7) + 0.04 * self.noise(6)
            above = ((horizon - rows) * self.random.uniform(15, 150)).sigmoid()
            picture = picture.lerp(self._surface(_EARTHS + _SKIES, animal), above)
        if self.chance(0.6):
            picture = self._blurred(picture, self.random.uniform(0, 1.7) ** 2)
        if self.chance(0.5):
            picture = picture.lerp(self._surface(_EARTHS, animal), self._things())
        return picture

    def shadow(self, places: Tensor) -> Tensor:  # [N, 2] on the ground -> [1, S, S] light left
        cells = ((places + 1) * 20).long()
        cells = cells[((cells >= 0) & (cells < 40)).all(1)]
        dark = torch.zeros(1, 1, 40, 40)
        dark[0, 0, cells[:, 1], cells[:, 0]] = self.random.uniform(0, 0.8)
        return 1 - F.interpolate(dark, self.size, mode="bilinear")[0]

    def grass(self, feet: float) -> Tensor:  # [1, S, S]
        """Blades that rise over the lowest part of the animal, which lies at `feet`."""
        uniform, size = self.random.uniform, 2 * self.size
        image, tallest = Image.new("L", (size, size)), uniform(0.03, 0.25) * size
        pen = ImageDraw.Draw(image)
        for _ in range(self.random.randrange(60, 500)):
            x, y = uniform(0, size), (feet + 1 + uniform(-0.03, 0.1)) * size / 2
            tall = tallest * uniform(0.2, 1)
            pen.line([x, y, x + tall * uniform(-0.5, 0.5), y - tall], 255, max(size // 300, 1))
        return to_tensor(image.reduce(2))

    def photographed(self, picture: Tensor) -> Tensor:
        """With a camera's exposure, colour, blur, noise and compression."""
        uniform = self.random.uniform
        picture = picture.clamp(1e-4, 1) ** math.exp(uniform(-0.35, 0.25))
        picture = picture * (0.05 * self.normal(3, 1, 1) + uniform(-0.15, 0.15)).exp()
        grey = picture.mean(0, keepdim=True)
        picture = grey + (picture - grey) * (0 if self.chance(0.04) else uniform(0.6, 1.3))
        picture = picture + uniform(0, 0.15) ** 2 * self.normal(*picture.shape)
        image, file = to_image(picture), io.BytesIO()
        if self.chance(0.25):
            image = image.filter(ImageFilter.GaussianBlur(uniform(0.3, 1.3)))
        image.save(file, "jpeg", quality=self.random.randrange(45, 96))
        return to_tensor(Image.open(file))

    def _surface(self, colours: tuple[tuple[float, ...], ...], animal: Tensor) -> Tensor:
        colour = torch.tensor(self.random.choice(colours)) * (0.12 * self.normal(3)).exp()
        colour = (animal if self.chance(0.25) else colour)[:, None, None]
        colour = colour * self.random.uniform(0.6, 1.3)
        if self.photographs and self.chance(0.75):
            part = self.photograph()
            tint = colour / part.mean((1, 2), keepdim=True).clamp(min=0.05)
            return (part * tint if self.chance(0.45) else part).clamp(0, 1)
        tall, uniform = self.random.choice([1, 1, 0.3, 6]), self.random.uniform
        light = sum(uniform(0, 0.3) * self.noise(2**i, tall=tall) for i in range(2, 8))
        return (colour * (light + 0.1 * self.noise(8, 3)).exp()).clamp(0, 1)

    def _things(self) -> Tensor:  # [1, S, S]
        uniform, size = self.random.uniform, 2 * self.size
        image = Image.new("L", (size, size))
        pen = ImageDraw.Draw(image)
        for _ in range(self.random.randrange(1, 7)):
            x, y, reach = uniform(0, size), uniform(0, size), uniform(0.05, 0.25) * size
            if self.chance(0.6):
                angle = self.random.choice([0, math.pi / 2, math.pi / 2]) + uniform(-0.2, 0.2)
                dx, dy = 4 * reach * math.cos(angle), 4 * reach * math.sin(angle)
                pen.line([x - dx, y - dy, x + dx, y + dy], 255, int(uniform(0.1, 0.3) ** 2 * size))
            else:
                turns = np.linspace(0, 2 * math.pi, 11, endpoint=False)
                rim = [(reach * uniform(0.6, 1), turn) for turn in turns]
                pen.polygon([(x + r * math.cos(a), y + r * math.sin(a)) for r, a in rim], 255)
        return to_tensor(image.reduce(2))

    def _blurred(self, picture: Tensor, radius: float) -> Tensor:
        return to_tensor(to_image(picture).filter(ImageFilter.GaussianBlur(radius)))
