"""Whether each named direction moves its own attribute, steadily and alone, on fresh animals.

Attributes are measured on finished animals: the neutral stand, the clip `pose` and the full coat.
"""

import itertools
import time
from collections.abc import Sequence
from statistics import median

import numpy as np
import torch
from torch import Tensor

from benchmarks.harness import fresh, options, positive, run, table, verdict
from dartide_core.mesh.inspection import faults
from dartide_core.mesh.portrait import portrait
from dartide_core.mesh.skinning import rotation_vectors
from dartide_core.networks.tones import to_tones
from dartide_core.pipelines.animal import Animal
from dartide_core.pipelines.generator import Generator
from dartide_core.spec import Direction, Recipe, edited, resolve
from dartide_training.directions.attributes import SLIDERS, CoatGauge, measure_pose, measure_shape
from dartide_training.directions.trial import PURITY, Trial, deviations

STRENGTHS = (-1, -0.5, 0, 0.5, 1)
MONOTONIC = 0.9
# Visible: strength 1 is this many deviations, and from -1 to 1 this share of a portrait changes.
DEVIATIONS, SHOWN, CONTRAST = 1.5, 0.01, 12
SLIDER_SECONDS = 0.5


def main() -> bool:
    parser = options(__doc__)
    parser.add_argument("--count", type=positive, default=2, help="animals of each species")
    parser.add_argument("--steps", type=positive, help="default: the model's")
    parser.add_argument("--guidance", type=float, help="default: the model's")
    arguments = parser.parse_args()
    generator = Generator(arguments.model, "cpu")
    manifest = generator.manifest
    fields = {"steps": arguments.steps, "guidance": arguments.guidance, "clips": []}

    def herd(listings: Sequence[Direction]) -> list[Recipe]:
        suited = {each.species: each.variants or [None] for each in listings}
        return [
            fresh(manifest, species, 1, variant=variant, **fields)[0]
            for species in manifest.species
            for variant in itertools.islice(
                itertools.cycle(suited.get(species, suited.get(None, []))), arguments.count
            )
        ]

    spread, attributes = _natural_spread(generator, 3 * arguments.count, fields)
    rows, passed = [], []
    for name in dict.fromkeys(direction.name for direction in manifest.directions):
        listings = [each for each in manifest.directions if each.name == name]
        recipes = herd(listings)
        values, shown, sound = zip(*(_sweep(generator, r, name) for r in recipes), strict=True)
        trial = Trial(torch.stack(values, dim=1), attributes.index(name))
        steady, effect = float(trial.monotonic.float().mean()), float(trial.effect.mean())
        size, purity = effect / float(spread[trial.own]), trial.purity(spread)
        other = attributes[int(trial.side_effects(spread).mean(0).argmax())]
        visible = size >= DEVIATIONS and median(shown) >= SHOWN
        passed.append(steady >= MONOTONIC and visible and purity >= PURITY and all(sound))
        figures = f"{steady:.0%}", f"{effect:.2f}", f"{size:.1f}", f"{median(shown):.0%}"
        rows.append((name, len(recipes), *figures, f"{purity:.1f} ({other})", sum(sound)))
    header = "monotonic", "effect", "in deviations", "picture changed", "over the next", "sound"
    table(("direction", "animals", *header), rows)

    good = [SLIDERS[row[0]].factor for row, met in zip(rows, passed, strict=True) if met]
    coats, slowest = good.count("texture"), _slowest_slider(generator)
    return all(
        [
            verdict(f"{len(good)} of {len(rows)} directions meet every target", all(passed)),
            verdict(f"{len(good) - coats} for shape and pose, of 8 wanted", len(good) - coats >= 8),
            verdict(f"{coats} for the coat, of 3 wanted", coats >= 3),
            verdict(f"the slowest slider's GLB took {slowest:.3f} s", slowest < SLIDER_SECONDS),
        ]
    )


def _measure(generator: Generator, animal: Animal, gauge: CoatGauge) -> dict[str, Tensor]:
    template, body = animal.template, animal.body
    points = torch.tensor(body.vertices)[None], torch.tensor(body.joints)[None]
    return (
        measure_shape(template, generator.model.decoder, *points)
        | measure_pose(template, rotation_vectors(torch.tensor(animal.pose.rotations[:1])))
        | gauge.measure(to_tones(torch.tensor(animal.coat)[None]))
    )


def _row(generator: Generator, animals: Sequence[Animal]) -> tuple[Tensor, list[str]]:  # [N, A]
    """Coats are read with the areas of the middle animal, so that a change of shape is none."""
    gauge = CoatGauge(animals[0].template, animals[len(animals) // 2].body.vertices)
    measured = [_measure(generator, animal, gauge) for animal in animals]
    return torch.stack([torch.cat([*each.values()]) for each in measured]), list(measured[0])


def _natural_spread(
    generator: Generator, count: int, fields: dict[str, object]
) -> tuple[Tensor, list[str]]:
    """Each attribute's deviation among fresh animals of one variant and look, and the names."""
    manifest, rows, looks = generator.manifest, [], []
    for label, (species, variant) in enumerate(manifest.names):
        recipes = fresh(manifest, species, count, variant=variant, **fields)
        values, names = _row(generator, generator.generate(recipes))
        seeds = [recipe.texture.seed for recipe in recipes]
        looks.append(generator.model.texture.choose_looks([label] * count, seeds))
        rows.append(values)
    return deviations(torch.cat(rows), torch.cat(looks)), names


def _moved(generator: Generator, recipe: Recipe, name: str, strength: float) -> Recipe:
    return resolve(edited(recipe, {"edits": {name: strength}}), generator.manifest)[0]


def _sweep(generator: Generator, recipe: Recipe, name: str) -> tuple[Tensor, float, bool]:
    """Attributes [S, A], the share of the portrait that changes, and whether the ends are sound."""
    animals = generator.generate(_moved(generator, recipe, name, s) for s in STRENGTHS)
    ends = animals[0], animals[-1]
    both = [animal.posed for animal in ends]  # Unused points give the two pictures one frame.
    pictures = (portrait(a.template, np.vstack([a.posed, *both]), a.coat, 128) for a in ends)
    low, high = (np.asarray(picture, np.int16) for picture in pictures)
    covered = np.maximum(low, high)[..., 3] > 127
    changed = (np.abs(high - low).max(axis=2) > CONTRAST)[covered].mean()
    sound = not any(faults(v, a.template.faces) for a in ends for v in (a.body.vertices, a.posed))
    return _row(generator, animals)[0], float(changed), sound


def _slowest_slider(generator: Generator) -> float:
    """Seconds from a change of one direction to the GLB, with the default clips."""
    manifest, seconds = generator.manifest, [0.0]
    for direction in (each for each in manifest.directions if each.species is None):
        (recipe,) = fresh(manifest, manifest.species[0], 1)
        generator.generate([recipe])
        start = time.perf_counter()
        generator.generate([_moved(generator, recipe, direction.name, 0.7)])[0].glb()
        seconds.append(time.perf_counter() - start)
    return max(seconds)


if __name__ == "__main__":
    run(main)
