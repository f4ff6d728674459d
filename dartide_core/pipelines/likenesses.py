"""The reconstructions that recipes name, in the place of samples."""

from collections.abc import Callable, Iterable, Sequence
from weakref import WeakValueDictionary

from torch import Tensor

from dartide_core.diffusion.steering import Edits
from dartide_core.pipelines.blends import Blend, Source
from dartide_core.pipelines.likeness import Likeness
from dartide_core.pipelines.model import Model
from dartide_core.spec import Recipe
from dartide_core.spec.inputs import Inputs, picked
from dartide_core.spec.packing import unpacked

Make = Callable[[list[Source]], Iterable[Tensor]]


class Likenesses:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._held: WeakValueDictionary[str, Likeness] = WeakValueDictionary()

    def hold(self, recipe: Recipe, inputs: Inputs) -> list[Likeness]:
        """The recipe can be made for as long as the caller keeps these. Raises RequestError."""
        held = []
        for name, content in picked(recipe.needs, inputs).items():
            with unpacked("picture", content, self._model.manifest.id) as arrays:
                held.append(self._held.setdefault(name, Likeness.from_arrays(arrays, self._model)))
        return held

    def beside(self, make: Make, take: Callable[[Likeness, Model, Edits], Tensor]) -> Make:
        """`make` for sources that are sampled, and `take` for those of a picture."""

        def either(sources: list[Source]) -> Iterable[Tensor]:
            sampled = [source for source in sources if not source.picture]
            made = iter(make(sampled) if sampled else ())
            return [
                take(self._held[s.picture], self._model, s.edits) if s.picture else next(made)
                for s in sources
            ]

        return either

    def turn(self, recipes: Sequence[Recipe], rotations: Tensor) -> None:  # [B, K, 4], changed
        """Into each picture's pose, by its share."""
        for row, recipe in enumerate(recipes):
            if recipe.needs:
                for source, share in Blend.of(recipe, "articulation", self._model.manifest).parts:
                    if source.picture:
                        rotations[row] = self._held[source.picture].turned(rotations[row], share)
