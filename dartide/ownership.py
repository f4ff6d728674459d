"""Whose a file is. Every file that we write carries its animal's recipe."""

import json
from pathlib import Path

from PIL import Image

from dartide_core.gltf.buffer import read_document
from dartide_core.spec import Recipe

_GLB_HEADER = 20


def recipe_in(path: Path) -> Recipe | None:
    """The recipe in a GLB's `asset.extras`, a PNG's text or an OBJ's comments, if any."""
    try:
        with path.open("rb") as file:
            if path.suffix.lower() == ".glb":
                header = file.read(_GLB_HEADER)
                text = file.read(min(int.from_bytes(header[12:16], "little"), path.stat().st_size))
                recipe = read_document(header + text)["asset"]["extras"]["recipe"]
            elif path.suffix.lower() == ".png":
                recipe = json.loads(Image.open(file, formats=["png"]).info["recipe"])
            else:
                comments = file.read(2**16)
                recipe = json.loads(comments.partition(b"# recipe ")[2].partition(b"\n")[0])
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
