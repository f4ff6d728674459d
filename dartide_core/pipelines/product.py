"""What either engine makes, and the files that both kinds have."""

import io
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from dartide_core.gltf import extras
from dartide_core.gltf.buffer import Json
from dartide_core.mesh.coat import CoatFile
from dartide_core.mesh.obj import zipped
from dartide_core.mesh.portrait import portrait, turntable
from dartide_core.mesh.template import Layout
from dartide_core.spec import Measures, Output, Recipe
from dartide_core.spec.inputs import Inputs


@dataclass(frozen=True, eq=False, kw_only=True)
class Product(ABC):
    """Plain arrays in metres, +Y up, facing +Z. Files are encoded when asked for."""

    recipe: Recipe
    coat: NDArray[np.uint8] = field(repr=False)  # [S, S, 3] sRGB; twice as wide for unlike sides
    credit: str = field(repr=False)
    inputs: Inputs = field(default_factory=dict, repr=False)  # those that the recipe names
    notices: tuple[str, ...] = ()
    encoded: dict[str, bytes] = field(default_factory=dict, repr=False)  # by an exporter

    @property
    @abstractmethod
    def template(self) -> Layout: ...

    @property
    @abstractmethod
    def posed(self) -> NDArray[np.float32]: ...

    @property
    @abstractmethod
    def measures(self) -> Measures: ...

    @abstractmethod
    def glb(self, level: int = 0) -> bytes: ...

    @abstractmethod
    def obj(self, stem: str | None = None, level: int = 0) -> dict[str, bytes]: ...

    def thumbnail(self, size: int = 256) -> bytes:
        """A PNG on a transparent background."""
        return self._png(portrait, size)

    def turntable(self, size: int = 256) -> bytes:
        """One such PNG of eight views from all round, each of this size."""
        return self._png(turntable, size)

    def file(self, output: Output) -> bytes:
        if output.key in self.encoded:
            return self.encoded[output.key]
        if output.format == "obj":
            return zipped(self.obj(level=output.level))
        return self.glb(output.level) if output.format == "glb" else getattr(self, output.format)()

    def files(self) -> dict[str, bytes]:
        """One file for each format of the recipe and each level of detail. An OBJ is a ZIP."""
        return {output.key: self.file(output) for output in self.recipe.outputs()}

    def binary_files(self) -> dict[str, bytes]:
        """The same without OBJs, whose text holds a file name that the caller may yet choose."""
        return {o.key: self.file(o) for o in self.recipe.outputs() if o.format != "obj"}

    def _png(self, draw: Callable[..., Image.Image], size: int) -> bytes:
        file, text = io.BytesIO(), PngInfo()
        text.add_text("recipe", self.recipe.model_dump_json())
        text.add_text("Copyright", self.credit)
        draw(self.template, self.posed, self.coat, size).save(file, "png", pnginfo=text)
        return file.getvalue()

    @property
    def _asset(self) -> Json:
        return extras.asset(self.recipe, self.credit, self.inputs)

    @property
    def _comment(self) -> str:
        return f"{self.credit}\nrecipe {self.recipe.model_dump_json(ensure_ascii=True)}"

    @cached_property
    def _image(self) -> CoatFile:
        return CoatFile.encode(self.coat, self.recipe.image_format)
