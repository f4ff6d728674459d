"""A creature as a GLB file of a library: its own skeleton, and a material variant for each coat."""

import io
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from dartide_core.gltf.buffer import INDICES, VERTICES, Buffer, Json
from dartide_core.gltf.reader import VARIANTS
from dartide_core.mesh.raster import Floats
from dartide_training.zero_ad.archive import Archive
from dartide_training.zero_ad.creature import Creature
from dartide_training.zero_ad.formats import NO_BONE, Mesh

FRAME_RATE, MOST_KEYS = 30, 49
MIRROR = np.array([1.0, 1, -1, 1])  # The game is left-handed, and its animals face -Z.


@dataclass(frozen=True)
class _Space:
    """From the game's space to glTF's, in metres with the feet at y = 0."""

    scale: float
    floor: float

    def points(self, points: Floats) -> Floats:
        return (points * MIRROR[:3] - [0, self.floor, 0]) * self.scale

    def bones(self, places: Floats) -> Floats:  # [..., K, 4, 4] -> [..., K + 1, 4, 4]
        """They stay rigid. The last is added: it never moves, and holds the game's roots."""
        bones = places * np.outer(MIRROR, MIRROR)
        bones[..., :3, 3] = self.points(places[..., :3, 3])
        return np.concatenate([bones, np.broadcast_to(np.eye(4), bones[..., :1, :, :].shape)], -3)


def export(archive: Archive, creature: Creature, name: str, height: float, credit: str) -> bytes:
    body, buffer = creature.parts[0], Buffer()
    heights, parents = body.mesh.vertices[:, 1], creature.skeleton.parents
    space, root = _Space(height / float(np.ptp(heights)), heights.min()), len(parents)
    skins = list(dict.fromkeys((t, part.cutout) for part in creature.parts for t in part.textures))
    primitives = []
    for part in creature.parts:
        worn = [skins.index((texture, part.cutout)) for texture in part.textures]
        mappings = [
            {"material": each, "variants": [i for i, own in enumerate(worn) if own == each]}
            for each in dict.fromkeys(worn)
        ]
        dress = {"material": worn[0], "extensions": {VARIANTS: {"mappings": mappings}}}
        primitives.append(_geometry(part.mesh, space, root, buffer) | dress)
    rest = space.bones(body.mesh.rest)
    nodes = _nodes([*creature.skeleton.names, "armature"], parents, rest)
    binds = np.linalg.inv(rest).mT.astype(np.float32)
    binds[..., 3] = [0, 0, 0, 1]  # exactly, as glTF demands
    skin = {"joints": list(range(root + 1)), "inverseBindMatrices": buffer.accessor(binds)}
    variants = [{"name": PurePosixPath(texture).stem} for texture in body.textures]
    document: Json = _materials(archive, skins, buffer) | {
        "asset": {"version": "2.0", "generator": "DART-IDE", "copyright": credit},
        "scene": 0,
        "scenes": [{"nodes": [root, root + 1]}],
        "nodes": [*nodes, {"name": name, "mesh": 0, "skin": 0}],
        "meshes": [{"primitives": primitives}],
        "skins": [skin],
        "extensionsUsed": [VARIANTS],
        "extensions": {VARIANTS: {"variants": variants}},
    }
    for clip, frames in creature.clips.items():
        animation = _animation(space.bones(frames), parents, buffer)
        document.setdefault("animations", []).append({"name": clip} | animation)
    return buffer.glb(document)


def _geometry(mesh: Mesh, space: _Space, root: int, buffer: Buffer) -> Json:
    """A vertex with no bone, or with one beyond the skeleton, follows the root."""
    shares = np.where(mesh.bones == NO_BONE, 0, mesh.weights)
    dense = np.einsum("vk,vkb->vb", shares, np.eye(root + 1)[mesh.bones.clip(max=root)])
    dense[:, root] += ~dense.any(1)
    joints = np.argsort(-dense, axis=1)[:, :4]
    weights = np.take_along_axis(dense, joints, 1) / dense.sum(1, keepdims=True)
    lengths = np.linalg.norm(mesh.normals, axis=1, keepdims=True)
    normals = np.where(lengths > 1e-6, mesh.normals * MIRROR[:3] / lengths.clip(1e-6), [0, 1, 0])
    fields = {
        "POSITION": _floats(space.points(mesh.vertices)),
        "NORMAL": _floats(normals),
        "TEXCOORD_0": _floats(mesh.uv * [1, -1] + [0, 1]),
        "JOINTS_0": (joints * (weights > 0)).astype(np.uint8),
        "WEIGHTS_0": _floats(weights),
    }
    return {
        "attributes": {k: buffer.accessor(v, VERTICES, k == "POSITION") for k, v in fields.items()},
        "indices": buffer.accessor(mesh.faces.ravel(), INDICES),
    }


def _nodes(names: list[str], parents: list[int], rest: Floats) -> list[Json]:
    nodes: list[Json] = [{"name": name} for name in names]
    for bone, (offset, turn) in enumerate(zip(*_relative(rest, parents), strict=True)):
        nodes[bone] |= {"translation": offset.tolist(), "rotation": turn.tolist()}
        nodes[parents[bone]].setdefault("children", []).append(bone)
    return nodes


def _animation(frames: Floats, parents: list[int], buffer: Buffer) -> Json:
    keys = np.linspace(0, len(frames) - 1, min(len(frames), MOST_KEYS)).round().astype(int)
    offsets, turns = (_floats(each) for each in _relative(frames[keys], parents))
    times = buffer.accessor(_floats(keys / FRAME_RATE), bounds=True)
    tracks = [
        ({"node": bone, "path": path}, output)
        for path, values in {"translation": offsets, "rotation": turns}.items()
        for bone, output in enumerate(buffer.tracks(values.swapaxes(0, 1)))
    ]
    return {
        "samplers": [{"input": times, "output": output} for _, output in tracks],
        "channels": [{"sampler": i, "target": target} for i, (target, _) in enumerate(tracks)],
    }


def _relative(bones: Floats, parents: list[int]) -> tuple[Floats, Floats]:
    """Translations [..., K, 3] and quaternions [..., K, 4] on each parent, where -1 is the last."""
    local = np.linalg.solve(bones[..., parents, :, :], bones[..., :-1, :, :])
    turns = Rotation.from_matrix(local[..., :3, :3].reshape(-1, 3, 3)).as_quat()
    return local[..., :3, 3], turns.reshape(*local.shape[:-2], 4)


def _materials(archive: Archive, skins: list[tuple[str, bool]], buffer: Buffer) -> Json:
    materials, images = [], []
    for index, (texture, cutout) in enumerate(skins):
        picture, file = archive.texture(texture), io.BytesIO()
        surface = {"baseColorTexture": {"index": index}, "metallicFactor": 0}
        material: Json = {"name": PurePosixPath(texture).stem, "pbrMetallicRoughness": surface}
        if cutout and np.asarray(picture)[..., 3].min() < 128:
            kind, material = "png", material | {"alphaMode": "MASK", "doubleSided": True}
        else:
            kind, picture = "jpeg", picture.convert("RGB")
        picture.save(file, kind, quality=92)
        materials.append(material)
        images.append({"bufferView": buffer.view(file.getvalue()), "mimeType": f"image/{kind}"})
    textures = [{"source": index} for index in range(len(images))]
    return {"materials": materials, "textures": textures, "images": images}


def _floats(values: Floats) -> NDArray[np.float32]:
    return values.astype(np.float32)
