"""A body at the triangle budgets and in the atlas that its recipe asks for."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from dartide_core.detail import Level, Sides, Simplifier, unmirror
from dartide_core.mesh.body import Body
from dartide_core.mesh.solid import is_closed
from dartide_core.pipelines.animal import Writers
from dartide_core.pipelines.blends import Blend, Samples, Source
from dartide_core.pipelines.model import Model
from dartide_core.spec import ModelError, Recipe, RequestError
from dartide_core.spec.fields import Atlas

NORMAL_MAP_TRIANGLES = 2000  # Above this budget, a normal map adds little that can be seen.
_NORMAL_MAP_SIZE = 256  # The full mesh has little finer detail.
_KEPT_SHAPES, _KEPT_LEVELS = 48, 64


@dataclass(frozen=True, eq=False)
class Cut:
    """The triangles of one budget and atlas, which all bodies of one kind of shape share."""

    writers: Writers
    level: Level | None = None  # None keeps every triangle.

    def body(self, full: Body) -> Body:
        return self.level.body(full) if self.level else full

    def normal_map(self, full: Body, recipe: Recipe, size: int) -> NDArray[np.uint8] | None:
        low = len(self.writers.template.faces) <= NORMAL_MAP_TRIANGLES
        if not self.level or not (low if recipe.normal_map is None else recipe.normal_map):
            return None
        texels = self.level.normal_map(full, min(size, _NORMAL_MAP_SIZE))
        return Sides.normal_map(texels) if recipe.atlas == "unique" else texels


class Cuts:
    """Finding a cut takes far longer than making an animal, so the latest ones are kept."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._simplifier = lru_cache(_KEPT_SHAPES)(self._find_simplifier)
        self._whole = cache(self._find_whole)
        self._cut = lru_cache(_KEPT_LEVELS)(self._find_cut)

    def of(self, recipe: Recipe) -> Iterator[Cut]:
        """One for each of the recipe's levels of detail."""
        for triangles in recipe.budgets:
            if triangles is None or triangles >= len(self._model.template.faces):
                yield self._whole(recipe.atlas)
            else:
                shape = Blend.of(recipe, "shape", self._model.manifest)
                yield self._cut(
                    shape.map(lambda s: self._typical(s.label)), triangles, recipe.atlas
                )

    def _find_whole(self, atlas: Atlas) -> Cut:
        template, any_shape = self._model.template, self._typical(0)
        if atlas == "unique":
            template = unmirror(template, self._guide(Blend.only(any_shape)))
        return Cut(Writers(template))

    def _find_cut(self, shape: Blend, triangles: int, atlas: Atlas) -> Cut:
        simplifier = self._simplifier(shape)
        if triangles < simplifier.fewest:
            reason = f"this body needs at least {simplifier.fewest} (got {triangles})"
            raise RequestError(reason, "triangles")
        level = simplifier.level(triangles)
        template = level.template
        if not is_closed(template.faces):
            raise ModelError(f"the model's mesh of {len(template.faces)} triangles is not closed")
        if atlas == "unique":
            template = unmirror(template, level.body(self._guide(shape)))
        return Cut(Writers(template), level)

    def _find_simplifier(self, shape: Blend) -> Simplifier:
        return Simplifier(self._model.template, self._guide(shape))

    def _typical(self, label: int) -> Source:
        return Source(label, 0, self._model.manifest.guidance, self._model.manifest.steps)

    def _guide(self, shape: Blend) -> Body:
        """Decoded alone: rounding differs between batches, and would change the triangles."""
        (latent,) = Samples(partial(self._model.sample, "features")).realise([shape])
        bodies = self._model.decoder(latent, latent)
        fields = bodies.vertices, bodies.joints, bodies.weights
        return Body(*(field[0].numpy(force=True) for field in fields))
