"""The game's binary files: PMD meshes and PSA animations. Their space is left-handed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.spatial.transform import Rotation

from dartide_core.mesh.raster import Floats, Ints

NO_BONE = 255
_PLACE = np.dtype([("translation", "<f4", 3), ("rotation", "<f4", 4)])


@dataclass(frozen=True)
class Mesh:
    vertices: Floats  # [V, 3]
    normals: Floats  # [V, 3]
    uv: Floats  # [V, 2] origin at the bottom left
    bones: Ints  # [V, 4] or NO_BONE
    weights: Floats  # [V, 4]
    faces: Ints  # [F, 3]
    rest: Floats  # [K, 4, 4] each bone in the mesh's space; none for a rigid mesh
    sockets: dict[str, tuple[int, Floats]]  # where props go: a bone, and a place [4, 4] on it


def read_pmd(content: bytes) -> Mesh:
    file = _Cursor(content, b"PSMD", version=4)
    count, uv_sets = file.number(), file.number()
    fields = [("vertices", "<f4", (3,)), ("normals", "<f4", (3,)), ("uv", "<f4", (uv_sets, 2))]
    table = file.take([*fields, ("bones", "u1", (4,)), ("weights", "<f4", (4,))], count)
    faces = file.take(("<u2", 3), file.number())
    rest = file.places(file.number())
    sockets = {}
    for _ in range(file.number()):
        name, (place,), (bone,) = file.text(), file.places(1), file.take("u1", 1)
        sockets[name] = int(bone), place
    vertices, normals, uv, weights = (
        table[name].astype(float) for name in ("vertices", "normals", "uv", "weights")
    )
    return Mesh(vertices, normals, uv[:, 0], table["bones"], weights, faces, rest, sockets)


def read_psa(content: bytes) -> Floats:  # [T, K, 4, 4] each bone in the mesh's space
    file = _Cursor(content, b"PSSA", version=1)
    file.text()  # a name
    file.take("<f4", 1)  # the length of a frame
    bones, frames = file.number(), file.number()
    return file.places(frames * bones).reshape(frames, bones, 4, 4)


class _Cursor:
    def __init__(self, content: bytes, magic: bytes, version: int) -> None:
        self._content, self._offset = content, len(magic)
        if not content.startswith(magic) or self.number() != version:
            raise ValueError(f"it is not version {version} of {magic.decode()}")
        self.number()  # the size of the rest

    def take(self, kind: DTypeLike, count: int) -> NDArray[Any]:
        values = np.frombuffer(self._content, kind, count, self._offset)
        self._offset += values.nbytes
        return values

    def number(self) -> int:
        return int(self.take("<u4", 1)[0])

    def text(self) -> str:
        return self.take("u1", self.number()).tobytes().decode()

    def places(self, count: int) -> Floats:  # [count, 4, 4]
        stored, places = self.take(_PLACE, count), np.tile(np.eye(4), (count, 1, 1))
        places[:, :3, :3] = Rotation.from_quat(stored["rotation"].astype(float)).as_matrix()
        places[:, :3, 3] = stored["translation"]
        return places
