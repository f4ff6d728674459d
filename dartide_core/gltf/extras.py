"""What a GLB's `asset.extras` holds, so that the file alone makes its animal again."""

import base64
from typing import Any, BinaryIO

from dartide_core.gltf.buffer import Json, read_document
from dartide_core.spec import Recipe, limits
from dartide_core.spec.inputs import Inputs, named

_HEADER = 20
_LARGEST_DOCUMENT = 4 * limits.MAX_INPUT_BYTES  # two inputs in base64, and the rest


def asset(recipe: Recipe, credit: str, inputs: Inputs) -> Json:
    """Inputs stand in the JSON, since tools drop or renumber a view that nothing refers to."""
    extras: Json = {"recipe": recipe.model_dump(mode="json")}
    if inputs:
        extras["inputs"] = {name: base64.b64encode(data).decode() for name, data in inputs.items()}
    return {"copyright": credit, "extras": extras}


def read_extras(glb: BinaryIO) -> tuple[Any, dict[str, bytes]]:
    """The unchecked recipe, and the inputs by their true hashes. Raises ValueError."""
    header = glb.read(_HEADER)
    try:
        text = glb.read(min(int.from_bytes(header[12:16], "little"), _LARGEST_DOCUMENT))
        extras = read_document(header + text)["asset"]["extras"]
        contents = map(base64.b64decode, dict(extras.get("inputs", {})).values())
        return extras["recipe"], named(c for c in contents if len(c) <= limits.MAX_INPUT_BYTES)
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
        raise ValueError(
            "holds no recipe; use a file as DART-IDE wrote it, "
            "since other programs drop the recipe when they save"
        ) from None
