"""Time the points engine, and check and draw its appearance-only and shape-only sampling."""

import io
import secrets
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from statistics import median
from typing import Any, cast

import numpy as np
from PIL import Image

import dartide
from benchmarks.harness import options, run, seconds, verdict
from benchmarks.picture import small_jpeg
from dartide_core.mesh.sheet import contact_sheet
from dartide_core.pipelines.statue import Statue
from dartide_core.spec.files import write_atomically

SECONDS = 3
COLUMNS, SIZE = 6, 220


def main() -> bool:
    parser = options(__doc__)
    add = parser.add_argument
    add("species", nargs="*", help="a row of each grid (default: the first three)")
    add("--lenders", nargs="*", default=[], help="species whose looks the last columns borrow")
    add("--seed", type=int, default=secrets.randbelow(10**9))
    add("-o", "--out", type=Path, help="a folder for appearance-only.jpg and shape-only.jpg")
    given = parser.parse_args()
    model, seed = dartide.Model(given.model), given.seed
    every = model.manifest.of("points").species

    def make(species: str, **fields: Any) -> Statue:
        return cast(Statue, model.generate(species, engine="points", **fields)[0])

    make(every[0])
    times = [seconds(lambda name=name: make(name).glb()) for name in every]
    own = [{"seed": seed + column} for column in range(COLUMNS - len(given.lenders))]
    looks, rows = own + [{"species": name} for name in given.lenders], given.species or every[:3]
    coated = [[make(name, seed=seed, texture=look) for look in looks] for name in rows]
    shapes = [{"seed": seed + column} for column in range(COLUMNS)]
    shaped = [[make(name, seed=seed, shape=shape) for shape in shapes] for name in rows]
    for name, grid in {"appearance-only": coated, "shape-only": shaped}.items():
        if given.out:
            cells = [("", Image.open(io.BytesIO(s.thumbnail(SIZE)))) for row in grid for s in row]
            write_atomically(given.out / f"{name}.jpg", small_jpeg(contact_sheet(cells, COLUMNS)))

    recoloured, moved = median(_gaps(coated, "colours")), median(_gaps(shaped, "points"))
    still, kept = max(_gaps(coated, "points")), max(_gaps(shaped, "features"))
    timing = f"{median(times):.2f} s for one object, and {max(times):.2f} s at most ({SECONDS})"
    met = [
        verdict(timing, max(times) < SECONDS),
        verdict(
            f"appearance-only: points differ by {still:g}, and colours by {recoloured:.1f}/255",
            still == 0 and recoloured > 2,
        ),
        verdict(
            f"shape-only: features differ by {kept:g}, and points by {100 * moved:.1f} cm",
            kept == 0 and moved > 0,
        ),
    ]
    return all(met)


def _gaps(grid: Sequence[Sequence[Statue]], part: str) -> list[float]:
    """The mean absolute difference, for each pair of a row."""
    rows = ([getattr(statue.prop, part).astype(float) for statue in row] for row in grid)
    return [np.abs(a - b).mean() for row in rows for a, b in combinations(row, 2)]


if __name__ == "__main__":
    run(main)
