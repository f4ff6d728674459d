"""Recipes in, animals out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dartide_core.decoder.network import Bodies
from dartide_core.mesh.body import Body, Clip
from dartide_core.mesh.skinning import skin
from dartide_core.mesh.solid import Solid
from dartide_core.mesh.template import Template
from dartide_core.motion.planting import plant_pose
from dartide_core.networks.passes import half_type
from dartide_core.pipelines import lanes
from dartide_core.pipelines.animal import Animal, Lod
from dartide_core.pipelines.blends import Blend, Samples
from dartide_core.pipelines.coats import Coat, Painter
from dartide_core.pipelines.exporters import Exporters
from dartide_core.pipelines.levels import Cut, Cuts
from dartide_core.pipelines.likeness import Likeness
from dartide_core.pipelines.likenesses import Likenesses
from dartide_core.pipelines.model import Model
from dartide_core.pipelines.motions import clips_of
from dartide_core.spec import (
    BUNDLED,
    BrokenAnimal,
    CoatSizes,
    FactorName,
    Recipe,
    check_model,
)
from dartide_core.spec.inputs import Inputs, picked

OnBroken = Callable[[BrokenAnimal], object]

_KEPT_COATS, _KEPT_SAMPLES = 32, 512  # about 25 MB of coats, and 7 MB of clips
_CPU_BATCH, _LARGEST_BATCH = 32, 256
_GPU_BYTES = 64e6  # for each animal of a batch, while two batches are under way


class _Figure(NamedTuple):
    """An animal before it has a coat."""

    body: Body
    posed: NDArray[np.float32]  # [V, 3]
    clips: tuple[Clip, ...]


@dataclass(frozen=True)
class _Batch:
    """Work under way on the lanes."""

    recipes: list[Recipe]
    figures: Future[list[_Figure]]
    coats: list[Callable[[], Coat]]
    likenesses: list[Likeness]  # held until the batch is finished


class Generator:
    """A loaded model. A recipe gives the same animal alone or anywhere in any batch.

    With `cache`, the latest samples are kept, so that an edit samples only what it changes. With
    `half`, coats are painted in half precision where the device has it. `exporters` is a number of
    processes that encode files; a script that uses them needs the `__main__` guard.
    """

    def __init__(
        self,
        model_folder: Path | str = BUNDLED,
        device: torch.device | str | None = None,
        batch_size: int | None = None,
        esrgan: Path | None = None,
        cache: bool = True,
        half: bool = True,
        exporters: int = 0,
    ) -> None:
        if batch_size is not None and batch_size < 1:
            raise ValueError(f"batch_size must be at least 1, not {batch_size}")
        if exporters < 0:
            raise ValueError(f"exporters must be at least 0, not {exporters}")
        self.device = chosen_device(device)
        self.model = Model.load(Path(model_folder), self.device)
        self.batch_size = batch_size or _batch_size(self.device)
        self.half = half_type(self.device) if half else None
        self.model.accelerate(self.device, self.half)
        self.manifest = self.model.manifest
        self._sizes = CoatSizes.read(Path(model_folder), esrgan)
        self._likenesses = likenesses = Likenesses(self.model)
        self._painter = Painter(self.model, likenesses, esrgan, self.device, cache * _KEPT_COATS)
        features = likenesses.beside(partial(self.model.sample, "features"), Likeness.latent)
        self._latents = Samples(features, cache * _KEPT_SAMPLES)
        self._motions = Samples(partial(self.model.sample, "motion"), cache * _KEPT_SAMPLES)
        self._cuts = Cuts(self.model)
        self._exporters = Exporters(exporters) if exporters else None

    def generate(self, recipes: Iterable[Recipe]) -> list[Animal]:
        """The animals in the recipes' order. Each holds about 1 MB: `stream` large numbers."""
        return list(self.stream(recipes))

    def stream(
        self,
        recipes: Iterable[Recipe],
        on_broken: OnBroken | None = None,
        inputs: Inputs | None = None,
    ) -> Iterator[Animal]:
        """The same, in bounded memory. The next batch is sampled while the caller handles one.

        An animal that fails inspection raises BrokenAnimal, or goes to `on_broken` and is left out.
        """
        animals = self._stream(iter(recipes), on_broken, inputs or {})
        return self._exporters.encode(animals) if self._exporters else animals

    @torch.inference_mode()
    def latents(self, recipes: Sequence[Recipe]) -> tuple[Tensor, Tensor]:  # each [B, L]
        """Two draws of G_features for each animal: one for its shape and one for its pose."""
        factors: tuple[FactorName, ...] = "shape", "articulation"
        blends = [Blend.of(r, factor, self.manifest) for factor in factors for r in recipes]
        shapes, poses = torch.cat(self._latents.realise(blends)).chunk(2)
        return shapes, poses

    @torch.inference_mode()
    def bodies(self, recipes: Sequence[Recipe]) -> Bodies:
        """Decoded, with the feet of each pose planted, and scaled to any height asked for."""
        bodies: Bodies = self.model.decoder(*self.latents(recipes))
        bodies = replace(bodies, rotations=plant_pose(bodies, self.model.template))
        self._likenesses.turn(recipes, bodies.rotations)
        if not any(recipe.height for recipe in recipes):
            return bodies
        tops = bodies.vertices[..., 1].amax(dim=1)
        wanted = tops.new_tensor([recipe.height or 0 for recipe in recipes])
        scale = (wanted / tops).where(wanted > 0, 1)[:, None, None]
        return replace(bodies, vertices=bodies.vertices * scale, joints=bodies.joints * scale)

    @torch.inference_mode()
    def coats(self, recipes: Sequence[Recipe]) -> list[Tensor]:  # each [S, S, 3] uint8
        """At the model's own size, in the mirrored atlas."""
        return self._painter.paint(recipes)

    @torch.inference_mode()
    def motions(self, recipes: Sequence[Recipe], bodies: Bodies) -> list[list[Clip]]:
        return clips_of(self.model, self._motions, recipes, bodies)

    def _stream(
        self, waiting: Iterator[Recipe], on_broken: OnBroken | None, inputs: Inputs
    ) -> Iterator[Animal]:
        tasks: list[Future[Any]] = []
        try:
            following = self._start(waiting, tasks, inputs)
            while batch := following:
                following = self._start(waiting, tasks, inputs)
                for parts in zip(batch.recipes, batch.figures.result(), batch.coats, strict=True):
                    try:
                        yield self._finish(*parts, inputs)
                    except BrokenAnimal as error:
                        if on_broken is None:
                            raise
                        on_broken(error)
                tasks[:] = [task for task in tasks if not task.done()]
        finally:
            for task in tasks:
                task.cancel()

    def _start(
        self, waiting: Iterator[Recipe], tasks: list[Future[Any]], inputs: Inputs
    ) -> _Batch | None:
        if not (recipes := list(islice(waiting, self.batch_size))):
            return None
        for recipe in recipes:
            check_model(recipe.model, self.manifest)
            self._sizes.checkpoint_for(recipe.texture_size, recipe.esrgan)
        held = [each for recipe in recipes for each in self._likenesses.hold(recipe, inputs)]
        tasks.append(figures := lanes.submit(self._figures, recipes))
        return _Batch(recipes, figures, self._painter.start(recipes, tasks), held)

    def _figures(self, recipes: list[Recipe]) -> list[_Figure]:
        bodies = self.bodies(recipes)
        posed, roots = _stand(bodies, self.model.template)
        fields = bodies.vertices, bodies.joints, bodies.weights, bodies.rotations, roots, posed
        rows = zip(*(map(_array, field.cpu()) for field in fields), strict=True)
        return [
            _Figure(Body(*body), points, (Clip.held("pose", turns, root), *clips))
            for (*body, turns, root, points), clips in zip(
                rows, self.motions(recipes, bodies), strict=True
            )
        ]

    @torch.inference_mode()
    def _finish(
        self, recipe: Recipe, figure: _Figure, painted: Callable[[], Coat], inputs: Inputs
    ) -> Animal:
        full, posed, clips = figure
        _inspect(recipe, "body", full, self.model.template)
        for clip in clips:
            if not _finite(clip.times, clip.rotations, clip.root, clip.speed):
                raise BrokenAnimal(recipe.name, f"its clip {clip.name} is not finite")
        coat, morphed = painted(), self._morphed(recipe)

        def lod(cut: Cut) -> Lod:
            morphs = {name: cut.body(body).vertices for name, body in morphed.items()}
            if cut.level is None:
                return Lod(full, posed, None, cut.writers, morphs)
            body, template = cut.body(full), cut.writers.template
            _inspect(recipe, f"mesh of {len(template.faces)} triangles", body, template)
            fields = body.vertices, body.joints, body.weights, clips[0].rotations[0]
            points, _ = _stand(Bodies(*(torch.tensor(field)[None] for field in fields)), template)
            normal_map = cut.normal_map(full, recipe, len(coat))
            return Lod(body, _array(points[0]), normal_map, cut.writers, morphs)

        lods, own = tuple(map(lod, self._cuts.of(recipe))), picked(recipe.needs, inputs)
        credit = self.manifest.credit
        return Animal(recipe=recipe, coat=coat, credit=credit, inputs=own, lods=lods, clips=clips)

    def _morphed(self, recipe: Recipe) -> dict[str, Body]:
        """For each morph target, the body with that direction's strength raised by 1."""
        if not recipe.morphs:
            return {}
        raised = [recipe.edits | {name: recipe.edits.get(name, 0) + 1} for name in recipe.morphs]
        kin = [recipe.model_copy(update={"edits": edits}) for edits in (recipe.edits, *raised)]
        bodies: Bodies = self.model.decoder(*self.latents(kin))
        scale = recipe.height / bodies.vertices[0, :, 1].max() if recipe.height else 1
        fields = bodies.vertices[1:] * scale, bodies.joints[1:] * scale, bodies.weights[1:]
        rows = zip(recipe.morphs, *fields, strict=True)
        morphed = {name: Body(*map(_array, row)) for name, *row in rows}
        for name, body in morphed.items():
            _inspect(recipe, f"morph target {name}", body, self.model.template)
        return morphed


def chosen_device(device: torch.device | str | None) -> torch.device:
    return torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))


def _batch_size(device: torch.device) -> int:
    if device.type != "cuda":
        return _CPU_BATCH
    fitting = min(int(torch.cuda.mem_get_info(device)[0] / _GPU_BYTES), _LARGEST_BATCH)
    return 1 << max(fitting.bit_length() - 1, 0)


def _stand(bodies: Bodies, template: Template) -> tuple[Tensor, Tensor]:  # [B, V, 3], [B, 3]
    """The posed vertices and the root's position, moved so that the lowest point has y = 0."""
    tree = template.influences, template.parents
    posed = skin(bodies.vertices, bodies.joints, bodies.rotations, bodies.weights, *tree)
    lift = torch.zeros_like(posed[:, 0])
    lift[:, 1] = -posed[..., 1].amin(dim=1)
    return posed + lift[:, None], bodies.joints[:, 0] + lift


def _inspect(recipe: Recipe, part: str, body: Body, template: Template) -> None:
    """Closedness is the template's, and is checked once for each."""
    finite = _finite(body.joints, body.weights)
    if faults := Solid(body.vertices, template.faces).faults() if finite else ["not finite"]:
        raise BrokenAnimal(recipe.name, f"its {part} is {' and '.join(faults)}")


def _finite(*arrays: NDArray[np.float32] | float) -> bool:
    return all(np.isfinite(array).all() for array in arrays)


def _array(row: Tensor) -> NDArray[Any]:
    """A copy, so that one kept animal does not keep its whole batch in memory."""
    return np.copy(row.numpy(force=True))
