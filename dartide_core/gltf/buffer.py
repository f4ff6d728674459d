"""The binary half of a GLB file: one buffer, its views and their accessors."""

import json
import struct
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json, to_json

Json = dict[str, Any]

VERTICES, INDICES = 34962, 34963  # a view's target
_COMPONENTS = {"|u1": 5121, "<u2": 5123, "<u4": 5125, "<f4": 5126}
_ELEMENTS = {(): "SCALAR", (2,): "VEC2", (3,): "VEC3", (4,): "VEC4", (4, 4): "MAT4"}


@dataclass
class Buffer:
    data: bytearray = field(default_factory=bytearray)
    views: list[Json] = field(default_factory=list)
    accessors: list[Json] = field(default_factory=list)

    def copy(self) -> "Buffer":
        return Buffer(self.data.copy(), self.views.copy(), self.accessors.copy())

    def view(self, data: bytes, target: int | None = None) -> int:
        """Append bytes, and return the index of their view."""
        view = {"buffer": 0, "byteOffset": len(self.data), "byteLength": len(data)}
        self.views.append(view | ({"target": target} if target else {}))
        self.data += _padded(data, b"\0")
        return len(self.views) - 1

    def accessor(self, array: NDArray[Any], target: int | None = None, bounds: bool = False) -> int:
        """Append an array of elements [N, ...], and return the index of its accessor."""
        accessor = _describe(array, self.view(array.tobytes(), target))
        if bounds:
            columns = np.ascontiguousarray(array.reshape(len(array), -1).T)
            accessor |= {"min": columns.min(1).tolist(), "max": columns.max(1).tolist()}
        self.accessors.append(accessor)
        return len(self.accessors) - 1

    def tracks(self, arrays: NDArray[np.float32]) -> range:
        """Append several arrays [M, N, ...] in one view, and return their accessors' indices."""
        first, track = len(self.accessors), _describe(arrays[0], self.view(arrays.tobytes()))
        self.accessors += [track | {"byteOffset": i * arrays[0].nbytes} for i in range(len(arrays))]
        return range(first, len(self.accessors))

    def glb(self, document: Json) -> bytes:
        """The whole file, for a document that refers to these views and accessors."""
        document = document | {
            "buffers": [{"byteLength": len(self.data)}],
            "bufferViews": self.views,
            "accessors": self.accessors,
        }
        text = _padded(to_json(document), b" ")  # three times as fast as the json module
        if b"NaN" in text or b"Infinity" in text:
            from_json(text, allow_inf_nan=False)  # Raises ValueError, unless they are only words.
        chunks: list[bytes | bytearray] = [struct.pack("<I4s", len(text), b"JSON"), text]
        chunks += [struct.pack("<I4s", len(self.data), b"BIN\0"), self.data]
        return b"".join([struct.pack("<4sII", b"glTF", 2, 12 + sum(map(len, chunks))), *chunks])


def read_document(glb: bytes) -> Json:
    """The JSON half of a GLB file. Raises ValueError for anything else."""
    return json.loads(glb[20 : 20 + int.from_bytes(glb[12:16], "little")])


def _describe(array: NDArray[Any], view: int) -> Json:
    return {
        "bufferView": view,
        "componentType": _COMPONENTS[array.dtype.str],
        "count": len(array),
        "type": _ELEMENTS[array.shape[1:]],
    }


def _padded(data: bytes, filler: bytes) -> bytes:
    return data + filler * (-len(data) % 4)
