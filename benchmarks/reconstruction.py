"""Reconstruct renders of fresh animals, over photographs that the encoders have not seen."""

import io
import math
import secrets
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

import dartide
from benchmarks.harness import options, positive, run, table, verdict
from dartide_core.pictures import decode
from dartide_core.pipelines.animal import Animal
from dartide_core.reconstruction import masks
from dartide_core.reconstruction.framing import to_image
from dartide_core.reconstruction.puppet import extent
from dartide_core.reconstruction.reconstructor import Reconstruction
from dartide_core.rendering.camera import Camera
from dartide_core.rendering.renderer import Renderer
from dartide_core.spec import RequestError
from dartide_training.encoders.scenery import Scenery, read_photographs
from dartide_training.encoders.scenes import draw_camera, light

SIZE = 384
AWAY = math.radians(60)
GIVEN, TURNED = 0.8, 0.7  # the least mean overlap from each view
FIRST_SECONDS, REFINED_SECONDS = 1, 10


def main() -> bool:
    parser = options(__doc__)
    parser.add_argument("backgrounds", type=Path, help="a folder of photographs")
    parser.add_argument("--each", type=positive, default=3, help="of a species (default: 3)")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**9))
    given = parser.parse_args()
    model, photographs = dartide.Model(given.model), read_photographs(given.backgrounds)
    animals = model.engines.mesh.generate(
        model.recipes(model.manifest.species, count=given.each, seed=given.seed)
    )
    trials = [
        Trial(model, animal, Scenery(photographs, SIZE, given.seed + index))
        for index, animal in enumerate(animals)
    ]
    trials[0].scores(refine=True)  # loads the networks
    first, refined = (
        np.array([each.scores(refine) for each in trials]) for refine in (False, True)
    )
    rows = [
        [name, *(f"{x:.3f}" for x in (*own[:, :4].mean(0), np.median(own[:, 4]), own[:, 4].max()))]
        for name, own in (("first", first), ("refined", refined))
    ]
    print(f"{len(trials)} pictures, seed {given.seed}. One that is refused scores 0.")
    table(["result", "accepted", "species", "IoU", "IoU at 60 degrees", "median s", "most s"], rows)
    seen, turned = refined[:, 2:4].mean(0)
    quick, slow = np.median(first[:, 4]), np.median(refined[:, 4])
    met = [
        verdict(f"IoU {seen:.3f} from the given view (at least {GIVEN})", seen >= GIVEN),
        verdict(f"IoU {turned:.3f} from 60 degrees away (at least {TURNED})", turned >= TURNED),
        verdict(f"the first result in {quick:.2f} s ({FIRST_SECONDS})", quick < FIRST_SECONDS),
        verdict(f"the refined one in {slow:.2f} s ({REFINED_SECONDS})", slow < REFINED_SECONDS),
    ]
    return all(met)


class Trial:
    """One animal, lit and seen from anywhere, as a JPEG."""

    def __init__(self, model: dartide.Model, animal: Animal, scenery: Scenery) -> None:
        self.model, self.species = model, animal.recipe.species
        self.renderer = Renderer(model.engines.mesh.model.template, torch.device("cpu"))
        # One picture cannot tell distance, so each body turns about the centre of its own stand.
        stand, sites = torch.tensor(animal.body.vertices)[None], model.engines.reconstructor.sites
        centre, radius = extent(stand, sites)
        self.vertices = ((torch.tensor(animal.posed) - centre) / radius)[0]
        self.camera = draw_camera(self.vertices, scenery, scenery.random.uniform(0.55, 0.9))
        self.turn = scenery.random.choice([-AWAY, AWAY])
        view = self.renderer(self.vertices[None], self.camera, SIZE)
        colour, shadow = light(view, torch.tensor(animal.coat).permute(2, 0, 1) / 255, scenery)
        picture, file = (
            colour + (1 - view.silhouette[0]) * scenery.photograph() * shadow,
            io.BytesIO(),
        )
        to_image(picture).save(file, "jpeg", quality=90)
        self.jpeg = file.getvalue()

    def scores(self, refine: bool) -> list[float]:
        """Accepted, the right species, the two overlaps, and the seconds to a finished GLB."""
        start = time.perf_counter()
        try:
            (animal,) = self.model.reconstruct(self.jpeg, refine=refine)
        except RequestError:
            return [0, 0, 0, 0, time.perf_counter() - start]
        animal.glb()
        seconds = time.perf_counter() - start
        reconstructor = self.model.engines.reconstructor
        found = reconstructor.reconstruct(decode(self.jpeg).image, refine=refine)
        vertices, camera = torch.tensor(animal.posed) - found.centre, _in_picture(found)
        overlaps = [
            masks.overlap(
                self._outline(vertices, camera, turn),
                self._outline(self.vertices, self.camera, turn),
            )
            for turn in (0, self.turn)
        ]
        return [1, animal.recipe.species == self.species, *overlaps, seconds]

    def _outline(self, vertices: Tensor, camera: Camera, turn: float) -> Tensor:
        """With room around the picture, so that nothing leaves it when it turns."""
        wide = camera.pack() * torch.tensor([1, 1, 1, 0.5, 0.5, 0.5, 1])
        wide[:, 0] += turn
        return self.renderer(vertices[None], Camera.unpack(wide), SIZE).silhouette[0]


def _in_picture(found: Reconstruction) -> Camera:
    """Its camera sees a square of the picture. This one sees the whole."""
    square, camera = found.square, found.camera
    scale = square.side / SIZE
    right, down = ((2 * start + square.side) / SIZE - 1 for start in (square.left, square.top))
    shifted = {"right": right + scale * camera.right, "down": down + scale * camera.down}
    return replace(camera, zoom=scale * camera.zoom, **shifted)


if __name__ == "__main__":
    run(main)
