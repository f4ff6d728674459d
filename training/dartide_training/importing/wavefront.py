"""Reads an OBJ file, with its materials or vertex colours, as a scene without a skeleton."""

from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from PIL import Image

from dartide_core.gltf.document import beside
from dartide_core.gltf.reader import Scene, Surface
from dartide_core.spec.errors import DartideError


class _Neighbours(trimesh.resolvers.FilePathResolver):
    """trimesh goes on without a file that it cannot find, so this keeps the reason."""

    missing: DartideError | None = None

    def get(self, name: str) -> bytes:
        kind = "material file" if name.lower().endswith(".mtl") else "texture"
        try:
            return beside(Path(self.parent), name, kind).read_bytes()
        except DartideError as error:
            self.missing = error
            raise


def read_obj(path: Path) -> Scene:
    neighbours = _Neighbours(str(path))
    parts = trimesh.load_scene(path, "obj", neighbours, process=False).geometry.values()
    if neighbours.missing:
        raise neighbours.missing
    surfaces = tuple(_surface(part) for part in parts if isinstance(part, trimesh.Trimesh))
    return Scene(surfaces, np.zeros((1, 3)), {}, "")


def _surface(mesh: Any) -> Surface:
    count, visual = len(mesh.vertices), mesh.visual
    uv, tints, coat = np.zeros((count, 2)), np.ones((count, 3)), Image.new("RGB", (1, 1), "white")
    if visual.kind == "vertex":
        tints = visual.vertex_colors[:, :3] / 255
    elif visual.kind == "texture" and visual.material.image and visual.uv is not None:
        uv, coat = visual.uv * [1, -1] + [0, 1], visual.material.image
    elif visual.kind == "texture":
        tints *= visual.material.diffuse[:3] / 255
    nodes, weights = np.zeros((count, 4), int), np.full((count, 4), 0.25)
    points, faces = np.array(mesh.vertices), np.array(mesh.faces)
    return Surface(points, faces, uv, tints, nodes, weights, (coat.convert("RGBA"),))
