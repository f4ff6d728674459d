"""The points engine: a recipe in, a static textured mesh and its cloud out."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from dartide_core.diffusion.denoiser import Denoiser
from dartide_core.mesh.raster import Floats, Ints
from dartide_core.networks.transformer import TransformerSize
from dartide_core.pipelines.loading import load_network, load_part
from dartide_core.points import extraction
from dartide_core.points.cloud import SHAPE, Cloud, Frame, choose_points
from dartide_core.points.field import Field
from dartide_core.points.matching import partners
from dartide_core.points.sampling import Sampler, with_unit_normals
from dartide_core.points.transfer import transferred
from dartide_core.spec import DartideError, ModelError, Recipe, read_manifest
from dartide_core.spec.errors import BrokenAnimal
from dartide_core.spec.recipe import Draw

TRIANGLES, COAT_SIZE = 6000, 512  # unless the recipe says


@dataclass(frozen=True, eq=False)
class Prop:
    """In metres, with +Y up and the lowest vertex at y = 0."""

    vertices: NDArray[np.float32]  # [V, 3]
    faces: Ints  # [F, 3]
    corner_vertex: Ints  # [U]
    corner_faces: Ints  # [F, 3]
    corner_uv: Floats  # [U, 2]
    coat: NDArray[np.uint8]  # [S, S, 3]
    points: NDArray[np.float32]  # [M, 3]
    point_normals: Floats  # [M, 3]
    colours: NDArray[np.uint8]  # [M, 3]
    features: Floats  # [M, D]


class _Body(NamedTuple):
    shape: Tensor  # [M, 6]
    base: Tensor  # [M, 6] the shape on which its appearance is sampled
    metres: float
    label: int | None


class PointsPipeline:
    def __init__(self, folder: Path, device: torch.device | str = "cpu") -> None:
        """Raises ModelError for a folder that is incomplete, altered or of mismatched parts."""
        self.manifest, load = read_manifest(folder), partial(load_network, device=device)
        if self.manifest.engine != "points":
            raise ModelError(f"the model in {folder} is not one of the points engine")
        self.field = load_part(folder, "field", partial(load, Field))
        self.denoiser = load_part(folder, "clouds", partial(load, Denoiser))
        field, clouds = self.field.config, self.denoiser.config
        if not (
            isinstance(clouds.size, TransformerSize)
            and clouds.shape[0] == SHAPE + field.size.features
            and len(field.metres) == len(clouds.species) == len(self.manifest.names)
        ):
            raise ModelError(f"the model in {folder} is damaged: its parts do not fit together")

    def make(self, recipe: Recipe, surface: Floats | None = None) -> Prop:
        """`surface` [N, 6] is a fixed shape, from `surface_of`. The result has its size."""
        cloud, metres = self.cloud(recipe, surface)
        try:
            whole = extraction.surface(self.field, cloud)
            vertices, faces = extraction.decimated(*whole, recipe.triangles or TRIANGLES)
        except DartideError as error:
            raise BrokenAnimal(recipe.name, str(error)) from None
        size = recipe.texture_size or COAT_SIZE
        atlas = extraction.unwrapped(vertices, faces, size)
        coat = Image.fromarray(extraction.painted(self.field, cloud, vertices, atlas, size))
        ground = np.array([0, vertices[:, 1].min(), 0])
        return Prop(
            vertices=(metres * (vertices - ground)).astype(np.float32),
            faces=faces,
            **vars(atlas),
            coat=np.asarray(coat.resize((size, size), Image.Resampling.LANCZOS)),
            points=(metres * (cloud.positions - ground)).astype(np.float32),
            point_normals=cloud.values[:, 3:SHAPE].numpy(force=True),
            colours=extraction.to_bytes(self.field.colours_at(cloud, cloud.positions)),
            features=cloud.values[:, SHAPE:].numpy(force=True),
        )

    def cloud(self, recipe: Recipe, surface: Floats | None = None) -> tuple[Cloud, float]:
        """The cloud, and the metres in its unit.

        Shape and appearance are each sampled with the other held at a base cloud's, and not at
        the result's. So a new seed for one leaves every bit of the other as it was.
        """
        sampler = Sampler(self.denoiser, recipe.guidance, recipe.steps)
        body = self._drawn(sampler, recipe) if surface is None else self._given(surface)
        features = torch.zeros(()).to(body.shape)
        for draw, share in recipe.draws("texture"):
            features = features + share * self._look(sampler, body, draw)
        values = torch.cat([body.shape, features], dim=1)
        if not values.isfinite().all():
            raise BrokenAnimal(recipe.name, "its points are not finite")
        return Cloud(values), body.metres

    def _look(self, sampler: Sampler, body: _Body, draw: Draw) -> Tensor:  # [M, D]
        """A network that relies on its points' order draws a foreign look on its own shape."""
        if (label := self._label(draw)) == body.label or sampler.size.fold == 1:
            return sampler.appearance_only(body.base, label, draw.seed)
        usual = sampler.whole(label, 0)[:, :SHAPE]
        lender = torch.cat([usual, sampler.appearance_only(usual, label, draw.seed)], dim=1)
        return transferred(self.field, Cloud(lender), body.base)

    def _given(self, surface: Floats) -> _Body:
        frame = Frame.around(surface[:, :3].astype(float))
        framed = np.hstack([frame.enter(surface[:, :3]), surface[:, 3:]])
        chosen = choose_points(framed, self.denoiser.config.shape[1])
        shape = torch.from_numpy(chosen).to(self.denoiser.mean)
        return _Body(shape, shape, frame.length, None)

    def _drawn(self, sampler: Sampler, recipe: Recipe) -> _Body:
        """In a mix, the points of the greater share move toward their partners in the lesser."""
        (draw, _), *lesser = sorted(recipe.draws("shape"), key=lambda each: -each[1])
        body = self._body(sampler, recipe, draw)
        for draw, share in lesser:
            other = self._body(sampler, recipe, draw)
            goal = other.shape
            if other.label != body.label:
                goal = goal[partners(body.base.numpy(force=True), other.base.numpy(force=True))]
            body = body._replace(
                shape=with_unit_normals(body.shape.lerp(goal, share)),
                metres=body.metres + share * (other.metres - body.metres),
            )
        return body

    def _body(self, sampler: Sampler, recipe: Recipe, draw: Draw) -> _Body:
        """With embeddings a class is one family, and one base serves it. Without, the features
        decide much of the shape, so each object has a base of its own.
        """
        label, seed = self._label(draw), 0 if sampler.size.embedded else recipe.own("shape").seed
        base, features = sampler.whole(label, seed).tensor_split([SHAPE], dim=1)
        shape = base if draw.seed == seed else sampler.shape_only(features, label, draw.seed, seed)
        return _Body(shape, base, self.field.config.metres[label], label)

    def _label(self, draw: Draw) -> int:
        return self.manifest.label(draw.species, draw.variant)
