"""The contents of a GLB or glTF file: its arrays and the base colours of its materials."""

import base64
import io
import math
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pygltflib
from PIL import Image

from dartide_core.mesh.raster import Floats
from dartide_core.spec.errors import DartideError
from dartide_core.spec.limits import MAX_MESH_VALUES

COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
TRANSFORM, WEBP = "KHR_texture_transform", "EXT_texture_webp"
UNDERSTOOD = {TRANSFORM, WEBP, "KHR_mesh_quantization", "KHR_materials_unlit"}
GAMMA = 2.2


class Document:
    """Raises DartideError for what it knows to be missing or unsupported.

    A file given as bytes may come from anyone, so it can name no other file, and may unpack to only
    so much.
    """

    def __init__(self, source: Path | bytes) -> None:
        self._folder = source.parent if isinstance(source, Path) else None
        self._allowance = math.inf if self._folder else MAX_MESH_VALUES
        content = source.read_bytes() if isinstance(source, Path) else source
        if content.startswith(b"glTF"):
            self.gltf = pygltflib.GLTF2.load_from_bytes(content)
        else:
            self.gltf = pygltflib.GLTF2.gltf_from_json(content.decode("utf-8-sig"))
        if self.gltf is None:
            raise DartideError("it is damaged")
        if required := sorted(set(self.gltf.extensionsRequired) - UNDERSTOOD):
            raise DartideError(f"it requires {', '.join(required)}: export it without that")
        self._buffers = [
            self._fetch(buffer.uri, "buffer") if buffer.uri else self.gltf.binary_blob()
            for buffer in self.gltf.buffers
        ]
        self.coat = cache(self._coat)

    def spend(self, values: int) -> None:
        self._allowance -= max(values, 0)
        if self._allowance < 0:
            limit = f"{MAX_MESH_VALUES // 10**6} million numbers and texels"
            raise DartideError(f"it unpacks to over {limit}: simplify it, or drop its textures")

    def array(self, index: int) -> Any:  # [count, width]
        accessor = self.gltf.accessors[index]
        kind, width = np.dtype(COMPONENTS[accessor.componentType]), WIDTHS[accessor.type]
        values = self._view(accessor, accessor.count, width, kind)
        if sparse := accessor.sparse:
            rows = np.dtype(COMPONENTS[sparse.indices.componentType])
            changed = self._view(sparse.indices, sparse.count, 1, rows)[:, 0]
            values[changed] = self._view(sparse.values, sparse.count, width, kind)
        if accessor.normalized:
            return (values / np.iinfo(kind).max).clip(-1)
        return values.astype(float if kind.kind == "f" else int)

    def uv(self, primitive: Any, count: int) -> Floats:  # [V, 2] into the primitive's coat
        texture = self._colour(primitive.material).baseColorTexture
        change = ((texture and texture.extensions) or {}).get(TRANSFORM, {})
        channel = change.get("texCoord", (texture and texture.texCoord) or 0)
        if (index := getattr(primitive.attributes, f"TEXCOORD_{channel}", None)) is None:
            return np.zeros((count, 2))
        scaled = self.array(index) * change.get("scale", 1) @ [1, 1j]
        turned = scaled * np.exp(-1j * change.get("rotation", 0))
        result: Floats = np.column_stack([turned.real, turned.imag]) + change.get("offset", 0)
        return result

    def _coat(self, index: int | None) -> Image.Image:
        """A material's base colour, with alpha only where the material uses it."""
        colour, image = self._colour(index), Image.new("RGBA", (1, 1), "white")
        if colour.baseColorTexture:
            image = self._texture(self.gltf.textures[colour.baseColorTexture.index])
        factor = np.power(colour.baseColorFactor, [1 / GAMMA] * 3 + [1])  # Factors are linear.
        texels = (np.asarray(image.convert("RGBA")) * factor).round().astype(np.uint8)
        if index is None or self.gltf.materials[index].alphaMode == pygltflib.OPAQUE:
            texels[..., 3] = 255
        return Image.fromarray(texels)

    def _colour(self, index: int | None) -> Any:
        own = None if index is None else self.gltf.materials[index].pbrMetallicRoughness
        return own or pygltflib.PbrMetallicRoughness()

    def _texture(self, texture: Any) -> Image.Image:
        source = self.gltf.images[texture.extensions.get(WEBP, {}).get("source", texture.source)]
        if source.uri:
            content = self._fetch(source.uri, "texture")
        else:
            view = self.gltf.bufferViews[source.bufferView]
            content = self._buffers[view.buffer][view.byteOffset or 0 :][: view.byteLength]
        image: Image.Image = Image.open(io.BytesIO(content))
        self.spend(max(image.width * image.height, 512**2))
        sampler = None if texture.sampler is None else self.gltf.samplers[texture.sampler]
        if sampler and sampler.magFilter == pygltflib.NEAREST and max(image.size) < 256:
            times = 512 // max(image.size)  # A palette's colours must not run into one another.
            image = image.resize([times * side for side in image.size], Image.Resampling.NEAREST)
        return image

    def _view(self, owner: Any, count: int, width: int, kind: np.dtype[Any]) -> Any:
        self.spend(count * width)
        if owner.bufferView is None:
            return np.zeros((count, width), kind)
        view = self.gltf.bufferViews[owner.bufferView]
        offset = (view.byteOffset or 0) + (owner.byteOffset or 0)
        strides = (view.byteStride or kind.itemsize * width, kind.itemsize)
        return np.ndarray((count, width), kind, self._buffers[view.buffer], offset, strides).copy()

    def _fetch(self, uri: str, kind: str) -> bytes:
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        if self._folder is None:
            raise DartideError(
                f"its {kind} is a file of its own: send one GLB that holds everything"
            )
        return beside(self._folder, unquote(uri), kind).read_bytes()


def beside(folder: Path, name: str, kind: str) -> Path:
    """A file that a model names. Exporters often keep the path and case of the artist's machine."""
    path = folder / name.replace("\\", "/")
    alike = [each for each in folder.iterdir() if each.name.casefold() == path.name.casefold()]
    if found := next((each for each in (path, *alike) if each.is_file()), None):
        return found
    raise DartideError(f"its {kind} {name} is missing")
