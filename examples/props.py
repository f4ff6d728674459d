"""Build a library of props, for training the points engine: python examples/props.py FOLDER"""

import argparse
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import numpy as np
import trimesh
from trimesh import Trimesh

from dartide_core.mesh.raster import Floats

Triple = tuple[float, float, float]
Paint = Callable[[Floats], Floats]  # places [N, 3] -> colours [N, 3] from 0 to 255
Parts = Iterator[tuple[Trimesh, Paint]]

SIDES = -1, 1


def mottled(colour: Triple, depth: float = 0.0, waves: Triple = (20, 20, 20)) -> Paint:
    def paint(places: Floats) -> Floats:
        random = np.random.default_rng(0)
        angles = places @ (random.normal(size=(12, 3)) * waves).T + random.uniform(0, 7, 12)
        return np.array(colour) * (1 + depth * np.sin(angles).sum(1, keepdims=True) / 6**0.5)

    return paint


GRAIN = 45, 4, 8
OAK, WALNUT, PINE = (
    mottled(c, 0.08, GRAIN) for c in [(176, 126, 72), (96, 60, 38), (214, 184, 128)]
)
RED, GREEN, BLUE, WHITE = map(
    mottled, [(170, 40, 36), (58, 112, 76), (48, 84, 150), (222, 218, 206)]
)
IRON, RUBBER, GLASS, LAMP = map(
    mottled, [(70, 72, 78), (28, 28, 30), (52, 74, 92), (250, 226, 140)]
)


def box(size: Triple, centre: Triple) -> Trimesh:
    mesh: Trimesh = trimesh.creation.box(size).apply_translation(centre)
    return mesh


def rod(radius: float, start: Triple, end: Triple) -> Trimesh:
    return trimesh.creation.cylinder(radius, segment=[start, end], sections=24)


def legs(width: float, depth: float, height: float, paint: Paint) -> Parts:
    for x, z in product(SIDES, SIDES):
        yield box((0.05, height, 0.05), (x * width / 2, height / 2, z * depth / 2)), paint


def chair(back: str, arms: bool, frame: Paint, seat: Paint) -> Parts:
    yield from legs(0.42, 0.4, 0.44, frame)
    yield box((0.5, 0.06, 0.48), (0, 0.46, 0)), seat
    yield box((0.47, 0.08, 0.045), (0, 0.94, -0.2)), frame
    for x in SIDES:
        yield box((0.05, 0.46, 0.05), (0.21 * x, 0.69, -0.2)), frame
        if arms:
            yield box((0.06, 0.04, 0.46), (0.23 * x, 0.69, 0)), frame
            yield box((0.04, 0.2, 0.04), (0.225 * x, 0.58, 0.17)), frame
    pieces = {
        "slats": [box((0.045, 0.44, 0.03), (x, 0.69, -0.2)) for x in (-0.105, 0, 0.105)],
        "ladder": [box((0.4, 0.06, 0.03), (0, y, -0.2)) for y in (0.62, 0.78)],
        "padded": [box((0.38, 0.33, 0.07), (0, 0.74, -0.19))],
    }
    yield from ((piece, seat if back == "padded" else frame) for piece in pieces[back])


def table(shelf: bool, paint: Paint) -> Parts:
    height = 0.46 if shelf else 0.72
    yield from legs(0.95, 0.55, height, paint)
    yield box((1.1, 0.05, 0.7), (0, height, 0)), paint
    yield box((0.95, 0.04, 0.55), (0, 0.15 if shelf else height - 0.045, 0)), paint


def pedestal() -> Parts:
    yield rod(0.42, (0, 0.69, 0), (0, 0.73, 0)), WHITE
    yield rod(0.04, (0, 0.02, 0), (0, 0.7, 0)), IRON
    yield rod(0.24, (0, 0, 0), (0, 0.04, 0)), IRON


def barrel(bulge: float, staves: Paint, hoops: Paint) -> Parts:
    def turned(low: float, high: float, extra: float) -> Trimesh:
        heights = np.linspace(low, high, 12)
        radii = 0.27 + extra + bulge * np.sin(np.pi * heights / 0.9)
        outline = np.vstack([[0, low], np.column_stack([radii, heights]), [0, high]])
        mesh = trimesh.creation.revolve(outline, sections=32)
        return Trimesh(mesh.vertices[:, [1, 2, 0]], mesh.faces)

    yield turned(0, 0.9, 0), staves
    yield from ((turned(y - 0.03, y + 0.03, 0.012), hoops) for y in (0.08, 0.3, 0.6, 0.82))


def rock(seed: int, size: Triple, colour: Triple) -> Parts:
    corners = np.random.default_rng(seed).normal(size=(26, 3))
    corners *= np.array(size) / 2 / np.linalg.norm(corners, axis=1, keepdims=True)
    corners[:, 1] = corners[:, 1].clip(-0.3 * size[1])
    yield trimesh.convex.convex_hull(corners), mottled(colour, 0.13)


def car(rear: float, height: float, paint: Paint, bed: bool = False) -> Parts:
    """The cabin runs back to `rear`, and up to `height`."""
    ends = [(0.78, 0.9, 1.1), (0.78, 0.9, rear), (0.68, height, 0.6), (0.68, height, rear + 0.2)]
    corners = np.array([(s * x, y, z) for x, y, z in ends for s in SIDES])
    yield trimesh.convex.convex_hull(corners), GLASS
    yield box((1.42, 0.08, 0.5 - rear), (0, height, 0.4 + rear / 2)), paint
    yield box((1.7, 0.62, 4), (0, 0.61, 0)), paint
    for side in SIDES:
        yield box((0.34, 0.16, 0.06), (0.56 * side, 0.72, 2)), LAMP
        yield box((1.74, 0.14, 0.16), (0, 0.38, 2 * side)), IRON
        if bed:
            yield box((0.14, 0.26, 1.6), (0.78 * side, 1.03, -1.2)), paint
        for z in SIDES:
            yield rod(0.36, (0.62 * side, 0.36, 1.25 * z), (0.93 * side, 0.36, 1.25 * z)), RUBBER
            yield rod(0.19, (0.9 * side, 0.36, 1.25 * z), (0.95 * side, 0.36, 1.25 * z)), WHITE


def props() -> dict[str, Parts]:
    return {
        "chair/slats": chair("slats", False, OAK, OAK),
        "chair/slats_arms": chair("slats", True, WALNUT, GREEN),
        "chair/ladder": chair("ladder", False, WHITE, PINE),
        "chair/ladder_arms": chair("ladder", True, PINE, BLUE),
        "chair/padded": chair("padded", False, IRON, BLUE),
        "chair/padded_arms": chair("padded", True, WALNUT, RED),
        "table/dining": table(False, OAK),
        "table/low": table(True, WALNUT),
        "table/pedestal": pedestal(),
        "barrel/cask": barrel(0.07, OAK, IRON),
        "barrel/drum": barrel(0, BLUE, BLUE),
        "rock/boulder": rock(1, (1.2, 0.9, 1.4), (128, 126, 120)),
        "rock/standing": rock(2, (0.8, 2, 0.7), (156, 124, 96)),
        "car/saloon": car(-1.3, 1.42, RED),
        "car/pickup": car(-0.4, 1.55, GREEN, bed=True),
        "car/van": car(-1.98, 1.75, WHITE),
    }


def assembled(parts: Parts) -> Trimesh:
    """Colour is on the vertices, so triangles are first split until they can show a grain."""
    meshes, paints = zip(*parts, strict=True)
    edge = max(np.ptp(np.vstack([mesh.vertices for mesh in meshes]), axis=0)) / 25
    pieces = [mesh.subdivide_to_size(edge) for mesh in meshes]
    colours = np.vstack([paint(each.vertices) for paint, each in zip(paints, pieces, strict=True)])
    vertices, faces = trimesh.util.append_faces(
        [p.vertices for p in pieces], [p.faces for p in pieces]
    )
    return Trimesh(vertices, faces, vertex_colors=colours.clip(0, 255).astype("u1"), process=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    if folder.exists():
        parser.exit(1, f"{folder} already exists: name a new folder\n")
    for name, parts in props().items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        assembled(parts).export(folder / f"{name}.obj")
    (folder / "library.json").write_text('{"format": 1, "licence": "MIT"}\n')
    print(f"Wrote {len(props())} props to {folder}")


if __name__ == "__main__":
    main()
