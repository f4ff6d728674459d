"""A generated animal, and its files."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dartide_core.detail import tangents
from dartide_core.gltf.writer import GlbWriter, Relief
from dartide_core.mesh.body import Body, Clip
from dartide_core.mesh.coat import CoatFile
from dartide_core.mesh.obj import ObjWriter
from dartide_core.mesh.solid import Solid
from dartide_core.mesh.template import Template
from dartide_core.pipelines.product import Product
from dartide_core.spec import Measures, Output
from dartide_core.spec.measures import ClipMeasures


@dataclass(frozen=True, eq=False)
class Writers:
    """What the files of one template have in common, prepared when the first is written."""

    template: Template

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


@dataclass(frozen=True, eq=False, kw_only=True)
class Animal(Product):
    """A rigged animal of the mesh engine."""

    lods: tuple[Lod, ...] = field(repr=False)  # the most detailed first
    clips: tuple[Clip, ...] = field(repr=False)  # `pose` first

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
            notices=self.notices,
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
        return lod.writers.obj.write(name, lod.posed, self._image, self._comment)
