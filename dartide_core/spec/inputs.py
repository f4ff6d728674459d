"""What a recipe needs that is too large to stand in it. The recipe names each by its hash."""

import hashlib
from collections.abc import Iterable, Mapping

from pydantic import BaseModel

from dartide_core.spec.errors import RequestError
from dartide_core.spec.fields import Name, Sha256

Inputs = Mapping[str, bytes]  # by SHA-256

MESH_SUFFIXES = ".glb", ".gltf", ".obj", ".ply", ".stl"


class Picture(BaseModel, frozen=True, extra="forbid"):
    """A reconstruction. It takes the place of one seed of one variant, in whichever factor."""

    sha256: Sha256
    species: Name
    variant: Name

    @property
    def seed(self) -> int:
        return int(self.sha256[:8], 16) % 10**9


def mesh_suffix(name: str) -> str:
    """Of a file that is to be a fixed shape. Raises RequestError."""
    if not (found := [end for end in MESH_SUFFIXES if name.lower().endswith(end)]):
        raise RequestError(f"its name should end in one of {', '.join(MESH_SUFFIXES)}", "mesh")
    return found[0]


def named(contents: Iterable[bytes]) -> dict[str, bytes]:
    return {hashlib.sha256(content).hexdigest(): content for content in contents}


def picked(wanted: Mapping[str, str], inputs: Inputs) -> dict[str, bytes]:
    """`wanted` has the field that names each input. Raises RequestError."""
    for name, field in wanted.items():
        if name not in inputs:
            reason = f"this recipe needs the data {name[:12]}..., which its GLB holds"
            raise RequestError(f"{reason}; edit that file, or give it as an input", field)
    return {name: inputs[name] for name in wanted}
