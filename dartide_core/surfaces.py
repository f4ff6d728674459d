"""A user's mesh as the input that fixes a shape."""

import io
from pathlib import Path

import numpy as np
import trimesh

from dartide_core.gltf.reader import read_glb
from dartide_core.points.skin import surface_of, surface_of_triangles
from dartide_core.spec import DartideError, RequestError
from dartide_core.spec.inputs import mesh_suffix
from dartide_core.spec.packing import pack

_PLAIN = (".obj", ".ply", ".stl")


def surface_input(source: Path | bytes, name: str) -> bytes:
    """Only a mesh on a path may name other files. Raises RequestError."""
    suffix = mesh_suffix(name)
    try:
        surface = _surface(source, suffix)
    except DartideError as error:
        raise RequestError(f"cannot be used: {error}", "mesh") from None
    except MemoryError:
        raise RequestError("is too detailed; simplify it", "mesh") from None
    except Exception as error:  # The parsers raise all kinds on a damaged file.
        if isinstance(error, OSError) and error.errno:
            raise
        raise RequestError(f"is not a whole {suffix[1:].upper()} file", "mesh") from None
    return pack("surface", {"points": surface[:, :3], "normals": surface[:, 3:].astype(np.float16)})


def _surface(source: Path | bytes, suffix: str) -> np.ndarray:
    if suffix in _PLAIN:
        file = io.BytesIO(source.read_bytes() if isinstance(source, Path) else source)
        mesh = trimesh.load_mesh(file, suffix[1:], process=False, skip_materials=True)
        if len(mesh.faces):
            return surface_of_triangles(np.asarray(mesh.triangles))
    elif (scene := read_glb(source, frames=1)).surfaces:
        return surface_of(scene)
    raise DartideError("it has no triangles")
