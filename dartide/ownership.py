"""Whose a file is. Every file that we write carries its animal's recipe."""

import json
import re
from pathlib import Path

from PIL import Image

from dartide_core.gltf.extras import read_extras
from dartide_core.spec import Recipe


def recipe_in(path: Path) -> Recipe | None:
    """The recipe in a GLB's `asset.extras`, a PNG's text, or an OBJ's or PLY's comments, if any."""
    try:
        with path.open("rb") as file:
            if path.suffix.lower() == ".glb":
                recipe = read_extras(file)[0]
            elif path.suffix.lower() == ".png":
                recipe = json.loads(Image.open(file, formats=["png"]).info["recipe"])
            else:
                recipe = json.loads(re.findall(rb"(?:#|comment) recipe (.*)", file.read(2**16))[0])
        return Recipe.model_validate(recipe)
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return None


def is_whole(path: Path) -> bool:
    """A power cut or an interrupted copy can leave the start of a file under its full name."""
    with path.open("rb") as file:
        if path.suffix == ".glb":
            return 0 < int.from_bytes(file.read(12)[8:], "little") == path.stat().st_size
        endings = {".png": b"IEND\xaeB`\x82", ".jpg": b"\xff\xd9"}
        return file.read().endswith(endings.get(path.suffix, b"\n"))
