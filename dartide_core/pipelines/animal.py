"""A generated animal, and its files."""

import io
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL.PngImagePlugin import PngInfo

from dartide_core.detail import tangents
from dartide_core.gltf.buffer import Json
from dartide_core.gltf.writer import GlbWriter, Relief
from dartide_core.mesh.body import Body, Clip
from dartide_core.mesh.coat import CoatFile
from dartide_core.mesh.obj import ObjWriter, zipped
from dartide_core.mesh.portrait import portrait
from dartide_core.mesh.solid import Solid
from dartide_core.mesh.template import Template
from dartide_core.spec import Measures, Output, Recipe
from dartide_core.spec.measures import ClipMeasures


@dataclass(frozen=True, eq=False)
class Writers:
    """What the files of one template have in common, prepared when the first is written."""

    template: Template
    credit: str

    @cached_property
    def glb(self) -> GlbWriter:
        return GlbWriter(self.template)

    @cached_property
    def obj(self) -> ObjWriter:
        return ObjWriter(self.template)


@dataclass(frozen=True, eq=False, repr=False)
class Lod:
    """One level of detail."""

    body: Body
    posed: NDArray[np.float32]  # [V, 3] the vertices in the sampled pose
    normal_map: NDArray[np.uint8] | None  # linear, green up
    writers: Writers
    morphs: dict[str, NDArray[np.float32]]  # each [V, 3]: the vertices at a weight of 1

    @property
    def template(self) -> Template:
        return self.writers.template


@dataclass(frozen=True, eq=False)
class Animal:
    """Plain arrays in metres, +Y up, facing +Z. Files are encoded when asked for."""

    recipe: Recipe
    lods: tuple[Lod, ...] = field(repr=False)  # the most detailed first
    clips: tuple[Clip, ...] = field(repr=False)  # `pose` first
    coat: NDArray[np.uint8] = field(repr=False)  # [S, S, 3] sRGB; twice as wide without overlap
    encoded: dict[str, bytes] = field(default_factory=dict, repr=False)  # by an exporter

    @property
    def template(self) -> Template:
        return self.lods[0].template

    @property
    def body(self) -> Body:
        return self.lods[0].body

    @property
    def posed(self) -> NDArray[np.float32]:
        return self.lods[0].posed

    @property
    def pose(self) -> Clip:
        return self.clips[0]

    @cached_property
    def measures(self) -> Measures:
        clips = (
            ClipMeasures(name=c.name, duration=round(float(c.times[-1]), 4), **c.extras)
            for c in self.clips
        )
        return Measures(
            height=round(float(self.body.vertices[:, 1].max()), 4),
            triangles=len(self.template.faces),
            lods=tuple(len(lod.template.faces) for lod in self.lods),
            clips=tuple(clips),
            capsule=Solid(self.body.vertices, self.template.faces).capsule(),
        )

    def glb(self, level: int = 0) -> bytes:
        """Skinned and bound in the neutral stand, with every clip."""
        lod, relief = self.lods[level], None
        if lod.normal_map is not None:
            image = CoatFile.encode(lod.normal_map, self.recipe.image_format, quality=95)
            relief = Relief(image, tangents(lod.template, lod.body.vertices))
        name = Output("glb", level).stem(self.recipe.name)
        parts = lod.body, self._image, self.clips, self._asset, relief, lod.morphs
        return lod.writers.glb.write(name, *parts)

    def skeleton(self) -> bytes:
        """A GLB of the joints and clips, with no mesh."""
        return self.lods[0].writers.glb.write_skeleton(self.body, self.clips, self._asset)

    def obj(self, stem: str | None = None, level: int = 0) -> dict[str, bytes]:
        """The OBJ in the sampled pose, its MTL and its image, by file name."""
        lod, name = self.lods[level], Output("obj", level).stem(stem or self.recipe.name)
        comment = f"{lod.writers.credit}\nrecipe {self.recipe.model_dump_json()}"
        return lod.writers.obj.write(name, lod.posed, self._image, comment)

    def thumbnail(self, size: int = 256) -> bytes:
        """A PNG of the sampled pose on a transparent background."""
        file, text = io.BytesIO(), PngInfo()
        text.add_text("recipe", self.recipe.model_dump_json())
        text.add_text("Copyright", self.lods[0].writers.credit)
        portrait(self.template, self.posed, self.coat, size).save(file, "png", pnginfo=text)
        return file.getvalue()

    def file(self, output: Output) -> bytes:
        if output.key in self.encoded:
            return self.encoded[output.key]
        match output.format:
            case "glb":
                return self.glb(output.level)
            case "obj":
                return zipped(self.obj(level=output.level))
            case "skeleton":
                return self.skeleton()
            case "thumbnail":
                return self.thumbnail()

    def files(self) -> dict[str, bytes]:
        """One file for each format of the recipe and each level of detail. An OBJ is a ZIP."""
        return {output.key: self.file(output) for output in self.recipe.outputs()}

    def binary_files(self) -> dict[str, bytes]:
        """The same without OBJs, whose text holds a file name that the caller may yet choose."""
        return {o.key: self.file(o) for o in self.recipe.outputs() if o.format != "obj"}

    @property
    def _asset(self) -> Json:
        recipe = self.recipe.model_dump(mode="json")
        return {"copyright": self.lods[0].writers.credit, "extras": {"recipe": recipe}}

    @cached_property
    def _image(self) -> CoatFile:
        return CoatFile.encode(self.coat, self.recipe.image_format)
