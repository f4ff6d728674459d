"""An input as bytes: arrays in safetensors, with their kind and the version of this format."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from dartide_core.spec.errors import RequestError, quoted

Arrays = Mapping[str, NDArray[Any]]

_FORMAT = 1


def pack(field: str, arrays: Arrays, model: str | None = None) -> bytes:
    """`field` is the recipe's field that names it, and `model` the only one that can use it."""
    about = np.frombuffer(json.dumps([_FORMAT, field, model]).encode(), np.uint8)
    return save({k: np.ascontiguousarray(v) for k, v in arrays.items()} | {"about": about})


@contextmanager
def unpacked(field: str, content: bytes, model: str | None = None) -> Iterator[Arrays]:
    """Raises RequestError, also for a ValueError with which the block refuses the arrays."""
    try:
        arrays = load(content)
        version, kind, maker = json.loads(arrays.pop("about").tobytes())
        if (version, kind) != (_FORMAT, field):
            raise ValueError(f"it is not a {field} of format {_FORMAT}")
        if maker != model:
            reason = f"was made by model {quoted(maker)}; load that, or reconstruct it again"
            raise RequestError(reason, field)
        yield arrays
    except (SafetensorError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise RequestError(f"its input is damaged: {quoted(str(error))}", field) from None
