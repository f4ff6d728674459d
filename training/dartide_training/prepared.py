"""The prepared set: all that the network stages need of a library, in one small folder."""

import io
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import save_file

from dartide_core.mesh.template import Template

FORMAT = 1
COARSE = ("weights", "poses", "clips", "surface", "normals", "slack")  # stored in half precision
OWNERS = {"poses": "pose_body", "clips": "clip_body", "coats": "coat_body"}
OF_BODY = "vertices", "joints", "weights"

Name = tuple[str, str]  # species and variant
Part = Mapping[str, ArrayLike]  # one body's rows of OF_BODY, OWNERS and `clip_kind`


@dataclass(frozen=True)
class Prepared:
    """N bodies on one template, with P poses, M clips and T coats of S x S texels."""

    template: Template
    names: tuple[tuple[str, str], ...]  # [N] species and variant, sorted
    credits: tuple[str, ...]  # the distinct copyright lines of the library's files
    vertices: NDArray[np.float32]  # [N, V, 3] metres, in a neutral stand
    joints: NDArray[np.float32]  # [N, K, 3]
    weights: NDArray[np.float32]  # [N, V, 4] for template.influences
    roots: NDArray[np.int32]  # [V, 2] the vertices that a horn or tusk grows between; else itself
    flat_vertices: NDArray[np.int32]  # [Q, 2 + R] a bud's vertex, its bud, and R others, which
    flat_weights: NDArray[np.float32]  # [Q, R] with these weights place it when the bud is absent
    poses: NDArray[np.float32]  # [P, K, 3] rotation vectors, each relative to its parent
    pose_body: NDArray[np.int32]  # [P]
    clips: NDArray[np.float32]  # [M, FRAMES, K + 1, 3] such poses, then the root's offset in legs
    clip_kind: NDArray[np.int32]  # [M] into CLIPS
    clip_body: NDArray[np.int32]  # [M]
    coats: NDArray[np.uint8]  # [T, S, S, 3] sRGB, gutters filled
    coat_body: NDArray[np.int32]  # [T]
    surface: NDArray[np.float32]  # [S/4, S/4, 3] texels' places on the mean body, about 1 long
    normals: NDArray[np.float32]  # [S/4, S/4, 3]
    slack: NDArray[np.float32]  # [S/4, S/4, 2] 0 to 1: how freely markings may slide in u and v

    @property
    def species(self) -> set[str]:
        return {species for species, _ in self.names}

    def part(self, body: int) -> Part:
        own = {field: getattr(self, field)[body : body + 1] for field in OF_BODY}
        own |= {f: getattr(self, f)[getattr(self, owner) == body] for f, owner in OWNERS.items()}
        return own | {"clip_kind": self.clip_kind[self.clip_body == body]}

    def holding(self, parts: Mapping[Name, Part]) -> "Prepared":
        """With these bodies in place of its own."""
        if not (names := tuple(sorted(parts))):
            return self
        rows = [{field: np.asarray(each) for field, each in parts[name].items()} for name in names]
        fields: dict[str, Any] = {f: np.concatenate([row[f] for row in rows]) for f in rows[0]}
        for field, owner in OWNERS.items():
            counts = [len(row[field]) for row in rows]
            fields[owner] = np.repeat(np.arange(len(rows), dtype=np.int32), counts)
        return replace(self, names=names, **fields)

    def joined(self, parts: Mapping[Name, Part], credits: Iterable[str]) -> "Prepared":
        own = {name: self.part(body) for body, name in enumerate(self.names)}
        lines = tuple(sorted({*self.credits, *credits} - {""}))
        return replace(self.holding({**own, **parts}), credits=lines)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.template.save(folder / "template.safetensors")
        arrays = {k: v for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        arrays |= {f"coat.{i}": _to_jpeg(coat) for i, coat in enumerate(arrays.pop("coats"))}
        arrays |= {name: arrays[name].astype(np.float16) for name in COARSE}
        about = {"format": FORMAT, "names": self.names, "credits": self.credits}
        arrays = {k: np.ascontiguousarray(v) for k, v in arrays.items()}
        save_file(arrays, folder / "set.safetensors", metadata={"about": json.dumps(about)})

    @classmethod
    def load(cls, folder: Path) -> "Prepared":
        with safe_open(folder / "set.safetensors", framework="numpy") as file:
            about, arrays = json.loads(file.metadata()["about"]), file.get_tensors()
        arrays |= {name: arrays[name].astype(np.float32) for name in COARSE}
        files = [io.BytesIO(arrays.pop(f"coat.{i}")) for i in range(len(arrays["coat_body"]))]
        return cls(
            template=Template.load(folder / "template.safetensors"),
            names=tuple((species, variant) for species, variant in about["names"]),
            credits=tuple(about["credits"]),
            coats=np.stack([np.asarray(Image.open(file)) for file in files]),
            **arrays,
        )


def _to_jpeg(coat: NDArray[np.uint8]) -> NDArray[np.uint8]:
    file = io.BytesIO()
    Image.fromarray(coat).save(file, "JPEG", quality=88)
    return np.frombuffer(file.getvalue(), np.uint8)
