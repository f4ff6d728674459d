"""How each factor is read from its network's samples."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from dartide_core.pipelines.model import Model
from dartide_core.spec.directions import EditedFactor
from dartide_training.directions.attributes import CoatGauge, Measured, measure_pose, measure_shape


@dataclass(frozen=True)
class Reading:
    """One factor of a network's samples."""

    factor: EditedFactor
    word: str  # that begins the names of its raw components
    part: slice  # of a flattened sample
    by_class: bool  # whether the same change is a different move in each class
    _measure: Callable[[Tensor], Measured]
    _example: Tensor

    @cached_property
    def attributes(self) -> list[str]:
        return list(self._measure(self._example))

    def raw_names(self, count: int) -> list[str]:
        return [f"{self.word}_pc{number + 1}" for number in range(count)]

    def measure(self, data: Tensor) -> Tensor:  # [N, *shape] -> [N, A]
        parts = (self._measure(part).values() for part in data.split(128))
        return torch.cat([torch.stack([*part], dim=1) for part in parts])


def readings(model: Model) -> dict[str, list[Reading]]:
    """By the name of the network. The model's decoder must be on the CPU."""
    template, decoder, latent = model.template, model.decoder, model.features.mean[None].cpu()
    split, coat = decoder.config.shape_dims, model.texture.mean[None].cpu()
    gauge = CoatGauge(template, decoder(latent[0], latent[0]).vertices[0].numpy())

    def shape(latents: Tensor) -> Measured:
        bodies = decoder(latents[:, 0], latents[:, 0])
        return measure_shape(template, decoder, bodies.vertices, bodies.joints)

    def pose(latents: Tensor) -> Measured:
        return measure_pose(template, decoder.rotation_vectors(latents[:, 0]))

    def colour(maps: Tensor) -> Measured:
        return gauge.measure(maps[:, :3])

    return {
        "features": [
            Reading("shape", "shape", slice(split), True, shape, latent),
            Reading("articulation", "pose", slice(split, None), False, pose, latent),
        ],
        "texture": [Reading("texture", "coat", slice(coat[:, :3].numel()), False, colour, coat)],
    }
