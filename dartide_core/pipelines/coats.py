"""From recipes to coats of the size and atlas that each asks for."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from dartide_core.detail import Seams, Sides
from dartide_core.networks.passes import to_host
from dartide_core.pipelines import lanes
from dartide_core.pipelines.blends import Blend, Samples, Source
from dartide_core.pipelines.esrgan import Esrgan
from dartide_core.pipelines.likeness import Likeness
from dartide_core.pipelines.likenesses import Likenesses
from dartide_core.pipelines.model import Model
from dartide_core.spec import Recipe

Coat = NDArray[np.uint8]  # [S, S or 2 S, 3]

# The coats in one task, and in one pass of the upscaler. A CPU is fastest while one fits its cache.
_CPU_SHARES, _GPU_SHARES = (8, 1), (32, 32)


class Painter:
    def __init__(
        self,
        model: Model,
        likenesses: Likenesses,
        esrgan: Path | None,
        device: torch.device,
        kept: int,
    ) -> None:
        self._model = model
        self._coats = Samples(likenesses.beside(self._paint, Likeness.coat), kept)
        self._seams = Seams(model.template)
        self._esrgan = Esrgan(esrgan, device) if esrgan else None
        self._device = device
        self._in_task, self._in_pass = _CPU_SHARES if device.type == "cpu" else _GPU_SHARES

    def start(
        self, recipes: Sequence[Recipe], tasks: list[Future[Any]]
    ) -> list[Callable[[], Coat]]:
        """Paint on the lanes, adding to `tasks`. Each call waits for one recipe's finished coat."""
        alike: dict[tuple[Source, ...], list[int]] = {}  # rows that need the same samples
        for row, blend in enumerate(self._blends(recipes)):
            alike.setdefault(tuple(source for source, _ in blend.parts), []).append(row)
        groups = list(alike.values())
        coats: dict[int, Callable[[], Coat]] = {}
        while groups:  # The last tasks are the smallest, so that the lanes end together.
            share = min(self._in_task, math.ceil(len(groups) / lanes.count()))
            rows, groups = list(chain(*groups[:share])), groups[share:]
            tasks.append(task := lanes.submit(self._prepare, [recipes[row] for row in rows]))
            coats |= {row: partial(self._wait, recipes[row], task, i) for i, row in enumerate(rows)}
        return [coats[row] for row in range(len(recipes))]

    def paint(self, recipes: Sequence[Recipe]) -> list[Tensor]:  # each [S, S, 3] uint8
        """The model's own coats: for both sides, or for the left where the sides differ."""
        return self._coats.realise(self._blends(recipes))

    def _prepare(self, recipes: list[Recipe]) -> list[Coat | Tensor]:
        """Real-ESRGAN is left to the caller's thread, where it has every core."""
        pairs = zip(recipes, self.paint(recipes), strict=True)
        return [coat if recipe.esrgan else self._finish(recipe, coat) for recipe, coat in pairs]

    def _wait(self, recipe: Recipe, task: Future[list[Coat | Tensor]], index: int) -> Coat:
        coat = task.result()[index]
        return self._finish(recipe, coat) if isinstance(coat, Tensor) else coat

    def _finish(self, recipe: Recipe, coat: Tensor) -> Coat:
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
        for part in zip(maps.split(self._in_pass), looks.split(self._in_pass), strict=True):
            yield from to_host(self._model.upscaler.paint(*part))

    def _other_side(self, source: Source) -> Source:
        """Another draw of the same look, so that a bay horse is bay on both sides."""

        def look(seed: int) -> int:
            return int(self._model.texture.choose_looks([source.label], [seed]))

        seeds = random.Random(f"right {source.seed}")
        while look(seed := seeds.getrandbits(32)) != look(source.seed):
            pass
        return source._replace(seed=seed)

    def _sized(self, coat: Tensor, recipe: Recipe) -> Coat:
        size = recipe.texture_size or len(coat)
        if self._esrgan and recipe.esrgan:
            coat = self._esrgan.enlarge(coat.to(self._device), size)
        texels = coat.numpy(force=True)
        if len(texels) != size:  # A box filter, since a wider one would mix neighbouring charts.
            texels = np.asarray(Image.fromarray(texels).resize((size, size), Image.Resampling.BOX))
        return self._seams.stitch(texels)

    @cached_property
    def _sides(self) -> Sides:
        return Sides(self._model.template)
