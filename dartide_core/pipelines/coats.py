"""From recipes to coats of the size and atlas that each asks for."""

import random
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from dartide_core.detail import Seams, Sides
from dartide_core.pipelines.blends import Blend, Samples, Source
from dartide_core.pipelines.esrgan import Esrgan
from dartide_core.pipelines.model import Model
from dartide_core.spec import Recipe

_COATS_AT_ONCE = 4  # Full-size coats in floating point are the largest tensors by far.


class Painter:
    def __init__(self, model: Model, esrgan: Path | None, device: torch.device, kept: int) -> None:
        self._model = model
        self._coats = Samples(self._paint, kept)
        self._seams = Seams(model.template)
        self._esrgan = Esrgan(esrgan, device) if esrgan else None

    def paint(self, recipes: Sequence[Recipe]) -> list[Tensor]:  # each [S, S, 3] uint8
        """The model's own coats: for both sides, or for the left where the sides differ."""
        return self._coats.realise(self._blends(recipes))

    def finish(self, recipe: Recipe, coat: Tensor) -> NDArray[np.uint8]:  # [S, S or 2 S, 3]
        left = self._sized(coat, recipe)
        if recipe.atlas == "mirrored":
            return left
        (blend,) = self._blends([recipe])
        (right,) = self._coats.realise([blend.map(self._other_side)])
        return self._sides.coat(left, self._sized(right, recipe))

    def _blends(self, recipes: Sequence[Recipe]) -> list[Blend]:
        return [Blend.of(recipe, "texture", self._model.manifest) for recipe in recipes]

    def _paint(self, sources: list[Source]) -> Iterator[Tensor]:
        networks = [self._model.texture_for(source.guidance, source.steps) for source in sources]
        drawn: dict[Source, Tensor] = {}
        for network in set(networks):
            group = [s for s, each in zip(sources, networks, strict=True) if each == network]
            drawn.update(zip(group, self._model.sample(network, group), strict=True))
        maps = torch.stack([drawn[source] for source in sources])
        labels, seeds, *_ = zip(*sources, strict=True)
        looks = self._model.texture.choose_looks(labels, seeds)
        for part in zip(maps.split(_COATS_AT_ONCE), looks.split(_COATS_AT_ONCE), strict=True):
            yield from self._model.upscaler.paint(*part)

    def _other_side(self, source: Source) -> Source:
        """Another draw of the same look, so that a bay horse is bay on both sides."""

        def look(seed: int) -> int:
            return int(self._model.texture.choose_looks([source.label], [seed]))

        seeds = random.Random(f"right {source.seed}")
        while look(seed := seeds.getrandbits(32)) != look(source.seed):
            pass
        return source._replace(seed=seed)

    def _sized(self, coat: Tensor, recipe: Recipe) -> NDArray[np.uint8]:
        size = recipe.texture_size or len(coat)
        if self._esrgan and recipe.esrgan:
            coat = self._esrgan.enlarge(coat, size)
        texels = coat.numpy(force=True)
        if len(texels) != size:  # A box filter, since a wider one would mix neighbouring charts.
            texels = np.asarray(Image.fromarray(texels).resize((size, size), Image.Resampling.BOX))
        return self._seams.stitch(texels)

    @cached_property
    def _sides(self) -> Sides:
        return Sides(self._model.template)
