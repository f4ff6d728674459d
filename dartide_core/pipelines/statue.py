"""A static object of the points engine, and its files."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dartide_core.gltf.writer import write_static
from dartide_core.mesh.obj import ObjWriter
from dartide_core.mesh.ply import ply
from dartide_core.mesh.raster import Floats
from dartide_core.pipelines.points import PointsPipeline, Prop
from dartide_core.pipelines.product import Product
from dartide_core.spec import Measures, Recipe, check_model
from dartide_core.spec.inputs import Inputs, picked
from dartide_core.spec.packing import unpacked

_FEWEST_SAMPLES, _FARTHEST = 4096, 1e9  # of a fixed shape


@dataclass(frozen=True, eq=False, kw_only=True)
class Statue(Product):
    prop: Prop = field(repr=False)  # its mesh and its cloud

    @classmethod
    def make(cls, pipeline: PointsPipeline, recipe: Recipe, inputs: Inputs) -> "Statue":
        check_model(recipe.model, pipeline.manifest)
        own = picked(recipe.needs, inputs)
        prop = pipeline.make(recipe, _surface(own[recipe.surface]) if recipe.surface else None)
        if recipe.height:
            scale = np.float32(recipe.height) / prop.vertices[:, 1].max()
            prop = replace(prop, vertices=prop.vertices * scale, points=prop.points * scale)
        credit = pipeline.manifest.credit
        return cls(recipe=recipe, coat=prop.coat, credit=credit, inputs=own, prop=prop)

    @property
    def template(self) -> Prop:
        return self.prop

    @property
    def posed(self) -> NDArray[np.float32]:
        return self.prop.vertices

    @cached_property
    def measures(self) -> Measures:
        height, count = round(float(self.posed[:, 1].max()), 4), len(self.prop.faces)
        return Measures(height=height, triangles=count, lods=(count,), clips=(), capsule=None)

    def glb(self, level: int = 0) -> bytes:
        return write_static(self.recipe.name, self.prop, self.posed, self._image, self._asset)

    def obj(self, stem: str | None = None, level: int = 0) -> dict[str, bytes]:
        """The OBJ, its MTL and its image, by file name."""
        name = stem or self.recipe.name
        return ObjWriter(self.prop).write(name, self.posed, self._image, self._comment)

    def ply(self) -> bytes:
        """The cloud: positions, normals, colours and features."""
        prop = self.prop
        return ply(prop.points, prop.point_normals, prop.colours, prop.features, self._comment)


def _surface(content: bytes) -> Floats:  # [N, 6]
    with unpacked("surface", content) as arrays:
        points, normals = arrays["points"], arrays["normals"]
        if not (
            points.shape == normals.shape == (len(points), 3) and len(points) >= _FEWEST_SAMPLES
        ):
            raise ValueError("its arrays have the wrong size")
        surface = np.hstack([points, normals]).astype(np.float32)
        if not ((np.abs(surface) < _FARTHEST).all() and np.ptp(points, axis=0).any()):
            raise ValueError("it holds numbers that are out of range")
        return surface
