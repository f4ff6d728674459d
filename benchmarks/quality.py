"""Measure variety and validity on fresh seeds and default settings."""

import math
import random
import tempfile
from pathlib import Path

import numpy as np

import dartide
from benchmarks.harness import fresh, herd, options, positive, run, table, verdict
from benchmarks.validity import report_crossings, validity
from dartide_core.mesh.raster import Floats
from dartide_core.pipelines import Animal, Generator
from dartide_core.spec import DartideError
from dartide_training.evaluation.distances import coat_distances, shape_distances
from dartide_training.prepared import Prepared

ANIMALS, SEEDS, CROWD = 220, 8, 100
TARGETS = {"shape": 1.0, "coat": 4.0}  # percent, and 255ths
CROWD_SHARE = 1 / 5
HEIGHT_RATIOS = 0.75, 1.33  # to the library's body of that variant


def main() -> bool:
    parser = options(__doc__)
    add = parser.add_argument
    add("--prepared", type=Path, metavar="DIR", help="the prepared set that the model learned")
    add("--crowds", type=positive, metavar="N", help=f"draw {CROWD} of only N random variants")
    add("--write", type=Path, metavar="DIR", help="measure nothing; write animals for drawing")
    add("--seeds", type=positive, default=6, metavar="N", help="a species, to write (default: 6)")
    arguments = parser.parse_args()
    generator = Generator(arguments.model)
    manifest, template = generator.manifest, generator.model.template
    if arguments.write:
        paths = dartide.save(generator.stream(herd(manifest, arguments.seeds)), arguments.write)
        print(f"Wrote {len(paths)} animals to {arguments.write}")
        return True
    library = Prepared.load(arguments.prepared) if arguments.prepared else None
    if library and not (
        library.names == manifest.names and np.array_equal(library.template.faces, template.faces)
    ):
        raise DartideError(f"the model was not trained on {arguments.prepared}")

    recipes = herd(manifest, max(SEEDS, math.ceil(ANIMALS / len(manifest.species))))
    print(f"model {manifest.id}, {len(recipes)} animals")
    animals = generator.generate(recipes)
    with tempfile.TemporaryDirectory() as folder:
        dartide.save(animals, folder)
        results = [validity(Path(folder))]
    groups = {name: [a for a in animals if a.recipe.species == name] for name in manifest.species}
    report_crossings([group[0] for group in groups.values()])
    results.append(variety(groups))
    if library:
        results.append(likeness(groups, library))
    else:
        print("Heights and the distance to the library were not measured: give --prepared.")
    variants = random.sample(manifest.names, len(manifest.names))[: arguments.crowds]
    return crowds(generator, sorted(variants)) and all(results)


def variety(groups: dict[str, list[Animal]]) -> bool:
    """The median pair of each species' first eight seeds."""
    rows = {
        f"{name} from {group[0].recipe.seed}": [
            float(np.median(d)) for d in distances(group[:SEEDS])
        ]
        for name, group in groups.items()
    }
    return judge(f"median pair of {SEEDS} seeds", rows, share=1)


def crowds(generator: Generator, variants: list[tuple[str, str]]) -> bool:
    """The closest pair among a hundred of one variant."""
    rows = {}
    for species, variant in variants:
        recipes = fresh(generator.manifest, species, CROWD, variant=variant)
        crowd = generator.generate(recipes)
        rows[f"{species} {variant} from {recipes[0].seed}"] = [d.min() for d in distances(crowd)]
    return judge(f"closest pair of {CROWD}", rows, CROWD_SHARE)


def distances(animals: list[Animal]) -> list[Floats]:
    """Coats are compared before they are encoded, so that JPEG's noise is not variety."""
    bodies, coats = [a.body.vertices for a in animals], [a.coat for a in animals]
    pairs = shape_distances(bodies), coat_distances(coats), shape_distances(bodies, stretch=False)
    return [each.numpy() for each in pairs]


def judge(title: str, rows: dict[str, list[float]], share: float) -> bool:
    header = [title, "shape, %", "coat, /255", "shape with proportions kept, %"]
    table(header, [[name, *(f"{value:.2f}" for value in row)] for name, row in rows.items()])
    least = dict(zip(TARGETS, np.min(list(rows.values()), axis=0), strict=False))
    goals = {name: share * target for name, target in TARGETS.items()}
    results = [
        verdict(f"least in {name}: {least[name]:.2f} (target {goal:g})", least[name] >= goal)
        for name, goal in goals.items()
    ]
    return all(results)


def likeness(groups: dict[str, list[Animal]], library: Prepared) -> bool:
    """Each animal against the originals of its species, and its height against its variant's."""
    rows, ratios = [], []
    for name, group in groups.items():
        own = np.flatnonzero([species == name for species, _ in library.names])
        coats = library.coats[np.isin(library.coat_body, own)]
        bodies = [animal.body.vertices for animal in group]
        nearest = [
            shape_distances(bodies, list(library.vertices[own])).amin(1).numpy(),
            coat_distances([a.coat for a in group], list(coats)).amin(1).numpy(),
        ]
        heights = np.array([body[:, 1].max() for body in bodies])
        originals = [library.names.index((name, animal.recipe.variant)) for animal in group]
        ratios += list(heights / library.vertices[originals, :, 1].max(axis=1))
        figures = [f"{np.median(each):.2f} ({each.min():.2f})" for each in nearest]
        rows.append([name, *figures, f"{heights.min():.2f} to {heights.max():.2f}"])
    table(["to the nearest original: median (least)", "shape, %", "coat, /255", "height, m"], rows)
    low, high = HEIGHT_RATIOS
    claim = (
        f"heights are {min(ratios):.2f} to {max(ratios):.2f} of the original's ({low} to {high})"
    )
    return verdict(claim, low <= min(ratios) and max(ratios) <= high)


if __name__ == "__main__":
    run(main)
