"""Small libraries of quadrupeds, built from capsules."""

import igl
import numpy as np
import trimesh
from PIL import Image


def capsules(leg=0.4, neck=0.25, girth=0.15, horns=False):
    """Start, end and radius of each capsule of the left half, by name."""
    back = leg + girth
    head = np.array([0, back + neck, 0.47])
    parts = {
        "torso": ((0, back, -0.26), (0, back, 0.22), girth),
        "neck": ((0, back + 0.03, 0.27), head, 0.07),
        "skull": (head, head + (0, -0.01, 0.03), 0.078),
        "muzzle": (head, head + (0, -0.06, 0.17), 0.048),
        "front": ((0.095, back, 0.22), (0.1, 0.03, 0.22), 0.042),
        "hind": ((0.095, back, -0.26), (0.1, 0.03, -0.27), 0.044),
        "tail": ((0, back + 0.06, -0.36), (0, back - 0.1, -0.62), 0.02),
        "ear": (head + (0.05, 0.02, -0.02), head + (0.16, 0.05, -0.04), 0.018),
    }
    if horns:
        parts["horn"] = (head + (0.035, 0.05, 0.02), head + (0.07, 0.27, 0.03), 0.015)
    return parts


def body(parts, colour=(150, 100, 60), pitch=0.014):
    """A textured mesh of the capsules' union. The coat has dark feet."""
    axes = [np.arange(-a, b, pitch) for a, b in [(0.2871, 0.29), (0.04, 1.25), (0.7, 0.75)]]
    z, y, x = np.meshgrid(*axes[::-1], indexing="ij")
    grid = np.stack([x, y, z], axis=-1).reshape(-1, 3)
    left, distance = np.column_stack([np.abs(grid[:, 0]), grid[:, 1:]]), np.full(len(grid), 9.0)
    for start, end, radius in parts.values():
        offset, along = left - start, np.subtract(end, start)
        t = (offset @ along / (along @ along)).clip(0, 1)
        distance = np.minimum(
            distance, np.linalg.norm(offset - t[:, None] * along, axis=1) - radius
        )
    vertices, faces, *_ = igl.marching_cubes(distance, grid, *map(len, axes), 0)
    mesh = trimesh.Trimesh(vertices, faces)
    mesh.fix_normals()
    coat = np.full((64, 64, 3), colour, np.uint8)
    coat[:, ::8] //= 2
    coat[-7:] = 10
    uv = np.column_stack([(mesh.vertices[:, 2] + 0.7) / 1.5, (mesh.vertices[:, 1] + 0.04) / 1.3])
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=Image.fromarray(coat))
    mesh.visual = trimesh.visual.TextureVisuals(uv, material)
    return mesh


LIBRARY = {
    "grazer/horned": (capsules(horns=True), (190, 140, 80)),
    "grazer/plain": (capsules(leg=0.44), (170, 130, 90)),
    "rooter/stout": (capsules(leg=0.22, neck=0.1, girth=0.18), (90, 80, 80)),
}


def build_library(folder):
    for name, (parts, colour) in LIBRARY.items():
        path = folder / f"{name}.glb"
        path.parent.mkdir(parents=True, exist_ok=True)
        body(parts, colour).export(path)
    return folder
