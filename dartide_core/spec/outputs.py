"""The files of one animal, and their names."""

from collections.abc import Iterable
from typing import NamedTuple

from dartide_core.spec.fields import Format

_EXTENSIONS = {"skeleton": "glb", "thumbnail": "png", "turntable": "png"}  # or else the format
_MESHES = ("glb", "obj")


class Output(NamedTuple):
    format: Format
    level: int = 0  # of detail

    @property
    def key(self) -> str:
        """Its name in a listing of files: `glb`, `glb_lod1`, `thumbnail`."""
        return f"{self.format}_lod{self.level}" if self.level else self.format

    def stem(self, name: str) -> str:
        if self.format in _EXTENSIONS:
            return f"{name}_{self.format}"
        return f"{name}_LOD{self.level}" if self.level else name

    def file_name(self, name: str) -> str:
        return f"{self.stem(name)}.{_EXTENSIONS.get(self.format, self.format)}"


def outputs(formats: Iterable[Format], levels: int) -> list[Output]:
    return [Output(f, level) for f in formats for level in range(levels if f in _MESHES else 1)]
