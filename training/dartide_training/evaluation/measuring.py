"""Draws a model's animals and takes every measure of them."""

import io
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from tqdm import tqdm

from dartide_core.mesh.coat import CoatFile
from dartide_core.mesh.portrait import portrait
from dartide_core.networks.inception import SIZE, Inception
from dartide_core.pipelines.generator import Generator
from dartide_core.spec import Recipe, parse_request, resolve
from dartide_training.evaluation.ampcd import Ampcd
from dartide_training.evaluation.distances import coat_distances, shape_distances
from dartide_training.evaluation.figures import (
    Distances,
    Figures,
    Pictures,
    Shapes,
    Species,
    Spread,
)
from dartide_training.evaluation.frechet import fid, kid
from dartide_training.evaluation.originals import Originals, cycled, in_pose

COMPARED = 8  # samples of each species, for variety and nearness
BATCH = 32
THUMBNAIL = 168


class Specimen(NamedTuple):
    """Enough of an animal to draw it."""

    vertices: NDArray[np.float32]
    coat: NDArray[np.uint8]


class Bench:
    """One model and one library. Seeds count from 0, so an evaluation can be repeated."""

    def __init__(
        self, generator: Generator, originals: Originals, inception: Inception, samples: int
    ) -> None:
        self._generator, self._originals, self._inception = generator, originals, inception
        self._samples, self._known = samples, originals.prepared
        self.compared = min(COMPARED, samples)
        self.species = [name for name in originals.bodies if name in generator.manifest.species]
        coats = originals.coats_of([b for name in self.species for b in originals.bodies[name]])
        # Each of the library's coats calls for as many samples, so both sides mix species alike.
        self._pictured = self._known.coat_body[coats].tolist() * math.ceil(3 * samples / len(coats))
        self._coats = inception(Image.fromarray(self._known.coats[coat]) for coat in coats)
        posed = coats.tolist() * min(4, math.ceil(2 * samples / len(coats)))
        self._renders = inception(
            self._render(self._original(coat, coat + index // len(coats)))
            for index, coat in enumerate(tqdm(posed, "library"))
        )

    def measure(self, guidance: float) -> Figures:
        species = {name: self._species(name, guidance) for name in tqdm(self.species, "shapes")}
        terms = {name: Ampcd(s.shapes.fidelity, s.shapes.coverage) for name, s in species.items()}
        meshes = sum(each.shapes.originals for each in species.values())
        animals = self._animals(self._recipes(self._pictured, guidance))
        features = self._inception(
            picture
            for animal in tqdm(animals, "pictures", len(self._pictured))
            for picture in (Image.fromarray(animal.coat), self._render(animal))
        )
        return Figures(
            guidance=guidance,
            shapes=_shapes(self._originals.weighted(terms), self._samples * len(species), meshes),
            coats=_pictures(features[::2], self._coats),
            renders=_pictures(features[1::2], self._renders),
            variety=_overall([each.variety for each in species.values()]),
            nearness=_overall([each.nearness for each in species.values()]),
            species=species,
        )

    def gallery(self, species: str, guidance: float) -> list[tuple[str, Image.Image]]:
        """A row of pictures: an original, and the first samples."""
        bodies = self._originals.bodies[species]
        recipes = self._recipes(cycled(bodies, min(4, self.compared)), guidance)
        animals = list(self._animals(recipes))
        coats = self._originals.coats_of(bodies[:1])
        nearest = coats[coat_distances([animals[0].coat], list(self._known.coats[coats])).argmin()]
        cells = [(f"library: {recipes[0].variant}", self._original(nearest, 0))]
        cells += [(f"{r.variant} {r.seed}", a) for r, a in zip(recipes, animals, strict=True)]
        row = [(label, portrait(self._known.template, *each, THUMBNAIL)) for label, each in cells]
        return row + [(t, Image.fromarray(a.coat).resize(row[0][1].size)) for t, a in cells[:2]]

    def _species(self, name: str, guidance: float) -> Species:
        own, known = self._originals.bodies[name], self._known
        recipes = self._recipes(cycled(own, self._samples), guidance)
        parts = [self._generator.bodies(batch) for batch in _batches(recipes)]
        posed = torch.cat([in_pose(part, self._generator.model.template) for part in parts])
        meshes = sum(len(self._originals.posed(body)) for body in own)
        bodies = list(parts[0].vertices[: self.compared].numpy(force=True))
        coats = [coat.numpy(force=True) for coat in self._generator.coats(recipes[: self.compared])]
        originals = list(known.coats[self._originals.coats_of(own)])
        return Species(
            shapes=_shapes(self._originals.ampcd(name, posed), len(posed), meshes),
            variety=_distances(shape_distances(bodies), coat_distances(coats)),
            nearness=_distances(
                shape_distances(bodies, list(known.vertices[own])).amin(1),
                coat_distances(coats, originals).amin(1),
            ),
        )

    def _recipes(self, bodies: Iterable[int], guidance: float) -> list[Recipe]:
        """An animal like each of the library's bodies: of its variant, if the model has that."""
        manifest, recipes = self._generator.manifest, []
        for seed, (species, variant) in enumerate(self._known.names[body] for body in bodies):
            request = {"species": species, "seed": seed, "guidance": guidance}
            if variant in manifest.variants[species]:
                request["variant"] = variant
            recipes += resolve(parse_request(request), manifest)
        return recipes

    def _animals(self, recipes: Sequence[Recipe]) -> Iterator[Specimen]:
        """Their coats have been through JPEG, as a GLB's and the prepared set's have."""
        for batch in _batches(recipes):
            posed = in_pose(self._generator.bodies(batch), self._generator.model.template)
            for vertices, coat in zip(posed, self._generator.coats(batch), strict=True):
                file = io.BytesIO(CoatFile.encode(coat.numpy(force=True), "jpeg").data)
                yield Specimen(vertices.numpy(force=True), np.asarray(Image.open(file)))

    def _original(self, coat: int, pose: int) -> Specimen:
        posed = self._originals.posed(self._known.coat_body[coat])
        return Specimen(posed[pose % len(posed)].numpy(), self._known.coats[coat])

    def _render(self, animal: Specimen) -> Image.Image:
        picture = portrait(self._known.template, *animal, SIZE)
        return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert(
            "RGB"
        )


def _batches(recipes: Sequence[Recipe]) -> Iterator[Sequence[Recipe]]:
    return (recipes[start : start + BATCH] for start in range(0, len(recipes), BATCH))


def _shapes(score: Ampcd, samples: int, originals: int) -> Shapes:
    return Shapes(ampcd=score.total, **score._asdict(), samples=samples, originals=originals)


def _pictures(samples: Tensor, originals: Tensor) -> Pictures:
    enough = len(originals) > 1
    return Pictures(
        fid=fid(samples, originals) if enough else None,
        kid=kid(samples, originals) if enough else None,
        samples=len(samples),
        originals=len(originals),
    )


def _distances(shapes: Tensor, coats: Tensor) -> Distances:
    shape, coat = (
        Spread(median=each.quantile(0.5).item(), least=each.min().item())
        for each in (shapes, coats)
    )
    return Distances(shape=shape, coat=coat)


def _overall(species: Sequence[Distances]) -> Distances:
    """The median species, and the least of all."""
    shape, coat = (
        Spread(median=float(np.median([s.median for s in each])), least=min(s.least for s in each))
        for each in ([d.shape for d in species], [d.coat for d in species])
    )
    return Distances(shape=shape, coat=coat)
