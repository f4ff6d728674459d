"""A textured mesh as a GLB file: skinned and animated, or static."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dartide_core.gltf.buffer import INDICES, VERTICES, Buffer, Json
from dartide_core.mesh.body import Body, Clip
from dartide_core.mesh.coat import CoatFile
from dartide_core.mesh.normals import smooth_normals
from dartide_core.mesh.template import Layout, Template

_SAMPLER = {"magFilter": 9729, "minFilter": 9987, "wrapS": 33071, "wrapT": 33071}  # mips, clamped
_SURFACE = {"baseColorTexture": {"index": 0}, "metallicFactor": 0, "roughnessFactor": 0.9}


class Relief(NamedTuple):
    normal_map: CoatFile
    tangents: NDArray[np.float32]  # [U, 4]


class GlbWriter:
    """Writes the bodies of one template. Node k is joint k, and the mesh is the last node."""

    def __init__(self, template: Template) -> None:
        self._template = template
        self._shared = Buffer()
        self._indices, self._uv = _atlas(template, self._shared)
        self._influences = template.influences.astype(np.min_scalar_type(len(template.parents)))
        self._joints: list[Json] = [{"name": name} for name in template.joint_names]
        for child, parent in enumerate(template.parents[1:], start=1):
            self._joints[parent].setdefault("children", []).append(child)
        targets = [{"node": joint, "path": "rotation"} for joint in range(len(self._joints))]
        targets.append({"node": 0, "path": "translation"})
        self._channels = [{"sampler": i, "target": target} for i, target in enumerate(targets)]

    def write(
        self,
        name: str,
        body: Body,
        coat: CoatFile,
        clips: Sequence[Clip],
        asset: Json,
        relief: Relief | None = None,
        morphs: Mapping[str, NDArray[np.float32]] | None = None,  # each [V, 3] at a weight of 1
    ) -> bytes:
        """`name` labels the mesh, material and image. `asset` joins glTF's object of that name."""
        buffer = self._shared.copy()
        attributes = self._attributes(body, buffer)
        if relief:
            attributes["TANGENT"] = buffer.accessor(relief.tangents, VERTICES)
        primitive: Json = {"attributes": attributes, "indices": self._indices, "material": 0}
        mesh: Json = {"name": name, "primitives": [primitive]}
        if morphs:
            primitive["targets"] = self._targets(body.vertices, morphs.values(), buffer)
            mesh |= {"weights": [0] * len(morphs), "extras": {"targetNames": list(morphs)}}
        document = self._rig(body, clips, asset, buffer) | {"meshes": [mesh]}
        document |= _material(name, coat, relief, buffer)
        document["scenes"][0]["nodes"].append(len(self._joints))
        document["nodes"].append({"name": "animal", "mesh": 0, "skin": 0})
        return buffer.glb(document)

    def write_skeleton(self, body: Body, clips: Sequence[Clip], asset: Json) -> bytes:
        """No mesh uses its skin, but importers make a skeleton only from a skin."""
        buffer = Buffer()
        return buffer.glb(self._rig(body, clips, asset, buffer))

    def _rig(self, body: Body, clips: Sequence[Clip], asset: Json, buffer: Buffer) -> Json:
        joints, binds = list(range(len(self._joints))), buffer.accessor(_inverse_binds(body.joints))
        document = _scene(asset, self._skeleton(body))
        document["skins"] = [{"joints": joints, "skeleton": 0, "inverseBindMatrices": binds}]
        if clips:
            document["animations"] = [self._animation(clip, buffer) for clip in clips]
        return document

    def _animation(self, clip: Clip, buffer: Buffer) -> Json:
        times = buffer.accessor(clip.times, bounds=True)
        turns = buffer.tracks(_continuous(clip.rotations).swapaxes(0, 1))
        outputs = [*turns, buffer.accessor(clip.root)]
        return {
            "name": clip.name,
            "samplers": [{"input": times, "output": output} for output in outputs],
            "channels": self._channels,
            "extras": clip.extras,
        }

    def _attributes(self, body: Body, buffer: Buffer) -> dict[str, int]:
        """Computed for vertices and then copied to corners, so that no seam shows."""
        per_corner = partial(self._per_corner, buffer)
        joints, weights = _exact_skin(self._influences, body.weights)
        return {
            "POSITION": per_corner(body.vertices, bounds=True),
            "NORMAL": per_corner(smooth_normals(body.vertices, self._template.faces)),
            "TEXCOORD_0": self._uv,
            "JOINTS_0": per_corner(joints),
            "WEIGHTS_0": per_corner(weights),
        }

    def _targets(
        self, base: NDArray[np.float32], morphs: Iterable[NDArray[np.float32]], buffer: Buffer
    ) -> list[Json]:
        faces = self._template.faces
        normals = smooth_normals(base, faces)
        return [
            {
                "POSITION": self._per_corner(buffer, vertices - base, bounds=True),
                "NORMAL": self._per_corner(buffer, smooth_normals(vertices, faces) - normals),
            }
            for vertices in morphs
        ]

    def _per_corner(self, buffer: Buffer, values: NDArray[np.generic], bounds: bool = False) -> int:
        return buffer.accessor(values.take(self._template.corner_vertex, axis=0), VERTICES, bounds)

    def _skeleton(self, body: Body) -> list[Json]:
        offsets = body.joints.astype(np.float64)
        offsets[1:] -= body.joints[self._template.parents[1:]]
        pairs = zip(self._joints, offsets.tolist(), strict=True)
        return [joint | {"translation": offset} for joint, offset in pairs]


def write_static(
    name: str, layout: Layout, vertices: NDArray[np.float32], coat: CoatFile, asset: Json
) -> bytes:
    """One node, with no skin and no clips."""
    buffer = Buffer()
    indices, uv = _atlas(layout, buffer)
    normals = smooth_normals(vertices, layout.faces)
    attributes = {
        "POSITION": buffer.accessor(vertices[layout.corner_vertex], VERTICES, bounds=True),
        "NORMAL": buffer.accessor(normals[layout.corner_vertex], VERTICES),
        "TEXCOORD_0": uv,
    }
    primitive = {"attributes": attributes, "indices": indices, "material": 0}
    document = _scene(asset, [{"name": name, "mesh": 0}]) | _material(name, coat, None, buffer)
    return buffer.glb(document | {"meshes": [{"name": name, "primitives": [primitive]}]})


def _scene(asset: Json, nodes: list[Json]) -> Json:
    return {
        "asset": {"version": "2.0", "generator": "DART-IDE"} | asset,
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": nodes,
    }


def _atlas(layout: Layout, buffer: Buffer) -> tuple[int, int]:
    """The accessors of the triangles and of the texture coordinates."""
    index = np.uint16 if len(layout.corner_vertex) < 2**16 else np.uint32
    indices = buffer.accessor(layout.corner_faces.ravel().astype(index), INDICES)
    return indices, buffer.accessor(layout.corner_uv.astype(np.float32), VERTICES)


def _material(name: str, coat: CoatFile, relief: Relief | None, buffer: Buffer) -> Json:
    images = {name: coat}
    material: Json = {"name": name, "pbrMetallicRoughness": _SURFACE}
    if relief:
        images[f"{name}_normal"] = relief.normal_map
        material["normalTexture"] = {"index": 1}
    return {
        "materials": [material],
        "textures": [{"source": index, "sampler": 0} for index in range(len(images))],
        "images": [
            {"name": key, "bufferView": buffer.view(i.data), "mimeType": f"image/{i.format}"}
            for key, i in images.items()
        ],
        "samplers": [_SAMPLER],
    }


def _exact_skin(
    influences: NDArray[np.unsignedinteger],  # [V, 4]
    weights: NDArray[np.float32],  # [V, 4]
) -> tuple[NDArray[np.unsignedinteger], NDArray[np.float32]]:
    """Heaviest joint first, for engines that keep fewer than four; joint 0 in unused slots.

    Weights become multiples of 2^-16, which add up to exactly 1 in float32 in any order.
    """
    order = np.argsort(-weights, axis=1) + np.arange(0, weights.size, 4)[:, None]
    exact = (np.floor(weights.take(order) * 2**16) / 2**16).astype(np.float32)
    exact[:, 0] = 1 - exact[:, 1] - exact[:, 2] - exact[:, 3]
    return influences.take(order) * (exact > 0), exact


def _inverse_binds(joints: NDArray[np.float32]) -> NDArray[np.float32]:  # [K, 4, 4] by columns
    matrices = np.tile(np.eye(4, dtype=np.float32), (len(joints), 1, 1))
    matrices[:, 3, :3] = -joints
    return matrices


def _continuous(rotations: NDArray[np.float32]) -> NDArray[np.float32]:  # [T, K, 4]
    """Unit quaternions, each on the side of the key before it, so that none turns the long way."""
    unit: NDArray[np.float32] = rotations / np.linalg.norm(rotations, axis=-1, keepdims=True)
    opposed = (unit[1:] * unit[:-1]).sum(axis=-1) < 0
    unit[1:][np.logical_xor.accumulate(opposed)] *= -1
    return unit
