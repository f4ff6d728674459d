"""All that a model folder can make. Each engine, and reconstruction, loads when first used."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from dartide_core.pipelines.generator import Generator, OnBroken, chosen_device
from dartide_core.pipelines.product import Product
from dartide_core.spec import BrokenAnimal, Recipe
from dartide_core.spec.errors import needing
from dartide_core.spec.inputs import Inputs, Picture, named
from dartide_core.spec.manifest import folder_of
from dartide_core.spec.packing import pack
from dartide_core.spec.pictures import Hints

if TYPE_CHECKING:
    from dartide_core.pipelines.points import PointsPipeline
    from dartide_core.reconstruction.reconstructor import Reconstructor


class Found(NamedTuple):
    """The animal in a picture."""

    picture: Picture
    inputs: Inputs
    notices: tuple[str, ...]


class Engines:
    """`options` are the mesh engine's: those of Generator."""

    def __init__(self, folder: Path, device: str | None = None, **options: Any) -> None:
        self._folder, self._device, self._options = folder, chosen_device(device), options

    @cached_property
    def mesh(self) -> Generator:
        return Generator(self._folder, self._device, **self._options)

    @cached_property
    def points(self) -> "PointsPipeline":
        from dartide_core.pipelines.points import PointsPipeline

        return PointsPipeline(folder_of("points", self._folder), self._device)

    @cached_property
    def reconstructor(self) -> "Reconstructor":
        with needing("pictures", "reconstruction"):
            from dartide_core.reconstruction.reconstructor import Reconstructor

        return Reconstructor(self.mesh.model, self._folder, self._device)

    def stream(
        self,
        recipes: Iterable[Recipe],
        on_broken: OnBroken | None = None,
        inputs: Inputs | None = None,
    ) -> Iterator[Product]:
        """As `Generator.stream`, for recipes of either engine."""
        return chain.from_iterable(
            (self.mesh.stream if engine == "mesh" else self._statues)(run, on_broken, inputs or {})
            for engine, run in groupby(recipes, lambda recipe: recipe.engine)
        )

    def find(self, picture: bytes, mask: bytes | None, hints: Hints) -> Found:
        """From the content of the user's files. Raises DartideError."""
        from dartide_core.pictures import decode, decode_mask, fitted

        decoded, box = decode(picture), None
        cover = None if mask is None else fitted(decode_mask(mask), decoded)
        if hints.box:
            (left, top, right, bottom), (width, height) = hints.box, decoded.size
            box = left / width, top / height, right / width, bottom / height
        result = self.reconstructor.reconstruct(
            decoded.image, hints.species, hints.variant, cover, box, hints.refine
        )
        inputs = named([pack("picture", result.likeness.arrays(), self.mesh.manifest.id)])
        found = Picture(sha256=next(iter(inputs)), species=result.species, variant=result.variant)
        return Found(found, inputs, result.notices)

    def _statues(
        self, recipes: Iterable[Recipe], on_broken: OnBroken | None, inputs: Inputs
    ) -> Iterator[Product]:
        from dartide_core.pipelines.statue import Statue

        for recipe in recipes:
            try:
                yield Statue.make(self.points, recipe, inputs)
            except BrokenAnimal as error:
                if on_broken is None:
                    raise
                on_broken(error)
