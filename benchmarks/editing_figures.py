"""Draws our versions of the thesis's Figs. 5.7, 5.8 and 5.9, for docs/editing.md."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.harness import fresh, options, run
from dartide_core.mesh.portrait import portrait
from dartide_core.mesh.sheet import contact_sheet
from dartide_core.pipelines.generator import Generator

Cell = tuple[str, str, dict[str, object]]  # a label, a species and other request fields
SIZE = 220
STRENGTHS = (-1, -0.5, 0, 0.5, 1)


def main() -> bool:
    parser = options(__doc__)
    add = parser.add_argument
    add("--borrower", default="elephant", help="default: elephant")
    add("--lender", default="giraffe", help="default: giraffe")
    rows = ["horse:leg_length", "lion:girth", "deer:head_raise", "wolf:darkness"]
    add("--sweeps", nargs="+", default=rows, metavar="SPECIES:DIRECTION")
    add("-o", "--out", type=Path, default=Path("docs"), metavar="DIR", help="default: docs")
    arguments = parser.parse_args()
    generator, own, lender = Generator(arguments.model), arguments.borrower, arguments.lender

    def borrowing(factor: str, seed: int) -> list[Cell]:
        loan = {"species": lender, "seed": seed}
        mixes = 0, 0.33, 0.67, 1
        cells: list[Cell] = [(f"{own}, mix {m}", own, {factor: loan | {"mix": m}}) for m in mixes]
        return [*cells, (lender, lender, {factor: loan})]

    def sweep(species: str, name: str) -> list[Cell]:
        return [(f"{name} {s:+g}", species, {"edits": {name: s}}) for s in STRENGTHS]

    # The pose that differs most from the borrower's own shows the transfer best.
    poses = [fresh(generator.manifest, own, 1, seed=0)[0]]
    for seed in range(16):
        poses += fresh(generator.manifest, lender, 1, seed=0, articulation={"seed": seed})
    turns = generator.bodies(poses).rotations
    seed = int((turns[1:] - turns[0]).flatten(1).norm(dim=1).argmax())
    figures = {
        "coat-transfer": [borrowing("texture", 0)],
        "pose-transfer": [borrowing("articulation", seed)],
        "directions": [sweep(*row.split(":")) for row in arguments.sweeps],
    }
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name, cells in figures.items():
        _save(generator, cells, arguments.out / f"{name}.jpg")
    return True


def _save(generator: Generator, rows: Sequence[list[Cell]], path: Path) -> None:
    pictures = []
    for row in rows:
        recipes = (fresh(generator.manifest, s, 1, seed=0, **fields)[0] for _, s, fields in row)
        animals = generator.generate(recipes)
        for (label, species, _), animal in zip(row, animals, strict=True):
            kin = np.vstack([a.posed for a in animals if a.recipe.species == species])
            # Points that no triangle uses only widen the frame, to one scale for each species.
            vertices = np.vstack([animal.posed, kin])
            pictures.append((label, portrait(animal.template, vertices, animal.coat, SIZE)))
    contact_sheet(pictures, len(rows[0])).save(path, quality=85)
    print(path)


if __name__ == "__main__":
    run(main)
