"""Leave species out of a model, add them from masked renders, and compare them with the truth."""

import argparse
import io
from dataclasses import replace
from pathlib import Path

import igl
import numpy as np
import trimesh
from PIL import Image

import dartide
from benchmarks.harness import positive, run, table, verdict
from dartide_core.gltf.reader import Scene, move, read_glb
from dartide_core.mesh.raster import Floats, Ints
from dartide_core.points.skin import Soup
from dartide_core.spec import DartideError
from dartide_core.spec.files import write_atomically
from dartide_core.spec.manifest import ENCODERS_FILE
from dartide_training.encoders.stage import add_encoders
from dartide_training.points.views import draw_views, orbit
from dartide_training.prepared import Prepared
from dartide_training.run import train

SHARE = 0.5  # of the nearest known species' distance
DRAWS = 64  # generated bodies, whose mean stands for the added species
POINTS = 10_000
CALM = "idle", "walk", "feed"


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("prepared", type=Path, help="the prepared set of a library")
    add("bodies", type=Path, nargs="+", help="rigged <species>/<variant>.glb of that library")
    add("-o", "--out", type=Path, required=True, help="for the pictures and both models")
    add("--pictures", type=positive, default=200, help="of each (default: 200)")
    add("--preset", default="quick", help="default: quick")
    given = parser.parse_args()
    whole, out = Prepared.load(given.prepared), given.out
    left_out = {(path.parent.name, path.stem): path for path in given.bodies}
    if missing := set(left_out) - set(whole.names):
        raise DartideError(f"{given.prepared} has no body {'/'.join(min(missing))}")
    kept = whole.species - {species for species, _ in left_out}
    known = whole.holding({n: whole.part(i) for i, n in enumerate(whole.names) if n[0] in kept})
    known.save(out / "others")
    for (species, _), path in left_out.items():
        draw_album(read_glb(path), given.pictures, out / "pictures" / species)
    if not (out / "without").exists():
        train(out / "others", out / "without", given.preset)
    if not (out / "without" / ENCODERS_FILE).exists():
        add_encoders(out / "without", given.preset)
    if not (out / "with").exists():
        train(out / "pictures", out / "with", given.preset, earlier=out / "without")

    model, faces, rows, met = dartide.Model(out / "with"), whole.template.faces, [], []
    for name in left_out:
        true = whole.vertices[whole.names.index(name)]
        gaps = np.stack([chamfer(body, true, faces) for body in known.vertices])
        bodies = model.engines.mesh.bodies(model.recipes(name[0], count=DRAWS)).vertices
        added = chamfer(bodies.mean(0).numpy(), true, faces)
        (plain, squared), nearest = added / gaps.min(0), known.names[gaps[:, 0].argmin()]
        figures = (f"{each:.3f}" for each in (gaps[:, 0].min(), added[0], plain, squared))
        rows.append([name[0], "/".join(nearest), *figures])
        met.append(verdict(f"{name[0]}: {plain:.2f} of the nearest's ({SHARE})", plain <= SHARE))
    table(["added", "nearest known", "its distance", "ours", "share", "share, squared"], rows)
    return all(met)


def draw_album(scene: Scene, count: int, folder: Path) -> None:
    """The artist's own mesh, in frames of its calm clips, from all round, as cut-outs."""
    random = np.random.default_rng(0)
    clips = [frames for name, frames in scene.clips.items() if name.lower().startswith(CALM)]
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        posed = scene
        if clips:
            frame = random.choice(clips[number % len(clips)])
            moved = (move(s.vertices, s.nodes, s.weights, frame) for s in scene.surfaces)
            pairs = zip(scene.surfaces, moved, strict=True)
            posed = replace(scene, surfaces=tuple(replace(s, vertices=v) for s, v in pairs))
        soup, file = Soup.of(posed), io.BytesIO()
        pixels = draw_views(soup, [0], orbit(soup.mesh[0], 1, number)).pictures[0, 0]
        Image.fromarray(pixels).save(file, "png")
        write_atomically(folder / f"{number:03}.png", file.getvalue())


def chamfer(first: Floats, second: Floats, faces: Ints) -> Floats:  # [2]
    """The mean distance to the other surface, one way plus the other, in root mean square radii.

    Then the same of squared distances, as the thesis has it.
    """
    (a, on_a), (b, on_b) = (_normalised(each, faces) for each in (first, second))
    gaps = (igl.point_mesh_squared_distance(*pair, faces)[0] for pair in ((on_a, b), (on_b, a)))
    return np.sum([[np.sqrt(each).mean(), each.mean()] for each in gaps], axis=0)


def _normalised(vertices: Floats, faces: Ints) -> tuple[Floats, Floats]:
    """The vertices and samples of the surface, which are centred and have a radius of 1."""
    mesh = trimesh.Trimesh(vertices, faces, process=False)
    points = np.asarray(trimesh.sample.sample_surface(mesh, POINTS, seed=0)[0])
    centre, radius = points.mean(0), np.sqrt(points.var(0).sum())
    return (vertices - centre) / radius, (points - centre) / radius


if __name__ == "__main__":
    run(main)
