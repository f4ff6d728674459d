"""Reads the geometry, coats, skin and clips of a GLB or glTF file into arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pygltflib
import torch
from PIL import Image

from dartide_core.gltf.document import GAMMA, Document
from dartide_core.mesh.raster import Floats, Ints
from dartide_core.mesh.skinning import matrices

VARIANTS = "KHR_materials_variants"


@dataclass(frozen=True)
class Surface:
    """One primitive, in world space and at rest."""

    vertices: Floats  # [V, 3]
    faces: Ints  # [F, 3]
    uv: Floats  # [V, 2]
    tints: Floats  # [V, 3] sRGB from 0 to 1, by which the coat is multiplied
    nodes: Ints  # [V, 4] the nodes that move each vertex
    weights: Floats  # [V, 4]
    coats: tuple[Image.Image, ...]  # RGBA, one for each material variant of the file


@dataclass(frozen=True)
class Scene:
    surfaces: tuple[Surface, ...]
    pivots: Floats  # [N, 3] where each node is at rest
    clips: dict[str, Floats]  # [T, N, 4, 4] each node's movement from rest, from first key to last
    copyright: str


def read_glb(source: Path | bytes, frames: int = 49) -> Scene:
    file = _File(source)
    gltf = file.gltf
    rest = file.world_matrices(None, 1)[0]
    undo = np.linalg.inv(rest)
    clips = {
        clip.name or f"clip_{i}": file.world_matrices(clip, frames) @ undo
        for i, clip in enumerate(gltf.animations)
    }
    surfaces = tuple(
        file.surface(primitive, index, rest)
        for index, _ in file.walk()
        if gltf.nodes[index].mesh is not None
        for primitive in gltf.meshes[gltf.nodes[index].mesh].primitives
        if primitive.mode == pygltflib.TRIANGLES
    )
    return Scene(surfaces, rest[:, :3, 3], clips, gltf.asset.copyright or "")


def move(points: Floats, nodes: Ints, weights: Floats, transforms: Floats) -> Floats:
    """Skin points [V, 3] with one matrix for each node, [N, 4, 4]."""
    blended = np.einsum("vk,vkab->vab", weights, transforms[nodes, :3])
    result: Floats = np.einsum("vab,vb->va", blended[..., :3], points) + blended[..., 3]
    return result


class _File(Document):
    def walk(self) -> Iterator[tuple[int, int | None]]:
        """The scene's nodes with their parents, parents first."""
        waiting = [(node, None) for node in self.gltf.scenes[self.gltf.scene or 0].nodes]
        for _ in self.gltf.nodes:
            if waiting:
                node, parent = waiting.pop()
                yield node, parent
                waiting += [(child, node) for child in self.gltf.nodes[node].children]

    def world_matrices(self, clip: Any, frames: int) -> Floats:  # [T, N, 4, 4]
        self.spend(16 * frames * len(self.gltf.nodes))
        tracks = self.tracks(clip, frames) if clip else {}
        world = np.tile(np.eye(4), (frames, len(self.gltf.nodes), 1, 1))
        for index, parent in self.walk():
            node, local = self.gltf.nodes[index], world[:, index]
            if node.matrix:
                local[:] = np.reshape(node.matrix, (4, 4)).T
            else:
                turn = np.array(tracks.get((index, "rotation"), node.rotation or [0.0, 0, 0, 1]))
                turn = turn / np.linalg.norm(turn, axis=-1, keepdims=True)
                scale = np.array(tracks.get((index, "scale"), node.scale or [1, 1, 1]))
                local[:, :3, :3] = matrices(torch.from_numpy(turn)).numpy() * scale[..., None, :]
                local[:, :3, 3] = tracks.get((index, "translation"), node.translation or 0)
            if parent is not None:
                local[:] = world[:, parent] @ local
        return world

    def tracks(self, clip: Any, frames: int) -> dict[tuple[int, str], Floats]:
        """Values at even times, interpolated linearly between the keys."""
        end = max(self.array(sampler.input).max() for sampler in clip.samplers)
        times, tracks = np.linspace(0, end, frames), {}
        for channel in clip.channels:
            sampler, target = clip.samplers[channel.sampler], channel.target
            if target.path == "weights":
                continue
            keys, values = self.array(sampler.input)[:, 0], self.array(sampler.output)
            values = values[1::3] if sampler.interpolation == "CUBICSPLINE" else values
            if target.path == "rotation":
                flips = np.where((values[1:] * values[:-1]).sum(1) < 0, -1, 1)
                values[1:] *= flips.cumprod()[:, None]
            columns = [np.interp(times, keys, column) for column in values.T]
            tracks[target.node, target.path] = np.stack(columns, axis=1)
        return tracks

    def surface(self, primitive: Any, index: int, rest: Floats) -> Surface:
        attributes, skin_index = primitive.attributes, self.gltf.nodes[index].skin
        points = self.array(attributes.POSITION)
        count, bind = len(points), rest.copy()
        nodes, weights = np.full((count, 4), index), np.full((count, 4), 0.25)
        if skin_index is not None:
            skin = self.gltf.skins[skin_index]
            if skin.inverseBindMatrices is not None:
                bind[skin.joints] @= self.array(skin.inverseBindMatrices).reshape(-1, 4, 4).mT
            nodes = np.array(skin.joints)[self.array(attributes.JOINTS_0)]
            weights = self.array(attributes.WEIGHTS_0)
            weights /= weights.sum(1, keepdims=True)
        corners = np.arange(count) if primitive.indices is None else self.array(primitive.indices)
        faces = corners.reshape(-1, 3)
        if np.linalg.det(rest[index]) < 0:
            faces = faces[:, ::-1]
        tints = np.ones((count, 3))
        if attributes.COLOR_0 is not None:
            tints = self.array(attributes.COLOR_0)[:, :3].clip(0) ** (1 / GAMMA)
        variants = self.gltf.extensions.get(VARIANTS, {}).get("variants") or [None]
        self.spend(len(rest) + len(variants))
        materials = [primitive.material] * len(variants)
        for mapping in primitive.extensions.get(VARIANTS, {}).get("mappings", []):
            for variant in mapping["variants"]:
                materials[variant] = mapping["material"]
        coats = tuple(self.coat(material) for material in materials)
        uv = self.uv(primitive, count)
        return Surface(move(points, nodes, weights, bind), faces, uv, tints, nodes, weights, coats)
