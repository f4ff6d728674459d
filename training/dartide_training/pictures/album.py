"""A species folder of pictures with masks, in place of meshes."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from dartide_core.pictures import decode, decode_mask, fitted, solid
from dartide_core.reconstruction.framing import Square
from dartide_core.spec.errors import DartideError, RequestError
from dartide_training.importing.notes import BodyNotes
from dartide_training.pictures.settings import SIZE

SUFFIXES = ".jpg", ".jpeg", ".png", ".webp"
FEWEST, MOST = 8, 4096
MOST_NAMED = 10  # faulty pictures in one message
_BESIDE = {"mask": "masks", "depth": "depths"}  # a name's ending, or else a folder


def pictures_in(folder: Path) -> list[Path]:
    return [path for path in _images(folder) if not any(_bare(path, k) for k in _BESIDE)]


@dataclass
class Album:
    """Each step is worked out when first needed, and raises DartideError naming the files."""

    folder: Path
    notes: BodyNotes

    @cached_property
    def files(self) -> list[Path]:
        if not FEWEST <= len(files := pictures_in(self.folder)) <= MOST:
            raise DartideError(
                f"{self.folder} has no mesh and {len(files)} pictures; a species needs a mesh, or "
                f"{FEWEST} to {MOST} pictures with masks"
            )
        return files

    @cached_property
    def pictures(self) -> Tensor:  # [N, 5, SIZE, SIZE] bytes: colour, mask and depth
        pictures, faults = [], []
        for path in self.files:
            try:
                pictures.append((self.cut(path, SIZE) * 255).round().byte())
            except RequestError as error:
                faults.append(str(error))
            if len(faults) > MOST_NAMED:
                faults[-1] = "and more"
                break
        if faults:
            raise DartideError("; ".join(faults))
        return torch.stack(pictures)

    @cached_property
    def key(self) -> str:
        content = self.pictures.numpy().tobytes() + self.notes.model_dump_json().encode()
        return hashlib.sha256(content).hexdigest()[:16]

    def cut(self, path: Path, size: int) -> Tensor:  # [5, size, size] from 0 to 1
        """A square around the animal. Depth is 0 where none is given."""
        picture = decode(path.read_bytes(), str(path))
        mask = solid(picture.image.getchannel("A"))
        if beside := self._beside["mask"].get(path.stem.casefold()):
            mask = fitted(decode_mask(beside.read_bytes(), str(beside)), picture, str(beside))
        elif mask.getextrema() != (0, 255):
            reason = (
                f"has no mask: cut it out, or add {path.stem}.mask.png or masks/{path.stem}.png"
            )
            raise RequestError(reason, str(path))
        depth = Image.new("L", mask.size)
        if beside := self._beside["depth"].get(path.stem.casefold()):
            depth = fitted(decode(beside.read_bytes(), str(beside)), picture, str(beside))
        square = Square.around(mask.getbbox() or (0, 0, *mask.size), 1.15)
        layers = picture.image.convert("RGB"), mask, depth.convert("L")
        return torch.cat([square.cut(layer, size, beyond=0) for layer in layers])

    @cached_property
    def _beside(self) -> dict[str, dict[str, Path]]:
        """Masks and depth maps, by their pictures' names."""
        found: dict[str, dict[str, Path]] = {}
        for kind, name in _BESIDE.items():
            folders = [f for f in self.folder.iterdir() if f.name.casefold() in (kind, name)]
            found[kind] = {path.stem.casefold(): path for f in folders for path in _images(f)}
            found[kind] |= {_bare(path, kind): path for path in _images(self.folder)}
        return found


def _images(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in SUFFIXES)


def _bare(path: Path, kind: str) -> str:
    """`photo` for `photo.mask.png`, `photo_mask.png` or `photo-mask.png`. Empty for others."""
    stem = path.stem.casefold()
    ends = tuple(mark + kind for mark in "._-")
    return stem[: -len(kind) - 1] if stem.endswith(ends) else ""
