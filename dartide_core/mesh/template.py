"""What every animal of a model shares: triangles, atlas and joint tree."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save_file

from dartide_core.mesh.raster import Floats, Ints


def mirrored_joints(names: tuple[str, ...]) -> list[int]:
    """Each joint's partner across x = 0, by the endings _l and _r."""
    other = {"_l": "_r", "_r": "_l"}
    return [names.index(name[:-2] + other.get(name[-2:], name[-2:])) for name in names]


class Layout(Protocol):
    """The triangles and atlas of any textured mesh, as a Template has them."""

    @property
    def faces(self) -> Ints: ...
    @property
    def corner_faces(self) -> Ints: ...
    @property
    def corner_vertex(self) -> Ints: ...
    @property
    def corner_uv(self) -> Floats: ...


@dataclass(frozen=True)
class Template:
    """A closed, mirrored genus-0 surface. Files hold corners: vertices split at atlas seams."""

    faces: NDArray[np.int32]  # [F, 3] into vertices, counter-clockwise from outside
    mirror: NDArray[np.int32]  # [V] each vertex's partner across x = 0
    corner_faces: NDArray[np.int32]  # [F, 3] the same triangles, into corners
    corner_vertex: NDArray[np.int32]  # [U]
    corner_uv: NDArray[np.float32]  # [U, 2] origin at the top left
    influences: NDArray[np.int32]  # [V, 4] the distinct joints that may move each vertex
    parents: NDArray[np.int32]  # [K] parents come first; the root has -1
    joint_names: tuple[str, ...]  # [K]

    def save(self, path: Path) -> None:
        arrays = {k: np.ascontiguousarray(v) for k, v in vars(self).items() if k != "joint_names"}
        save_file(arrays, path, metadata={"joint_names": " ".join(self.joint_names)})

    @classmethod
    def load(cls, path: Path) -> "Template":
        with safe_open(path, framework="numpy") as file:
            names = tuple(file.metadata()["joint_names"].split())
            return cls(**file.get_tensors(), joint_names=names)
