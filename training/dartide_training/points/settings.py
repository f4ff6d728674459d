"""The points engine's presets."""

from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from dartide_core.networks.transformer import POSTER_40M, POSTER_300M, TransformerSize
from dartide_core.points.field import FieldSize
from dartide_core.spec.fields import Guidance, Steps
from dartide_training.points.autodecoder import FitSettings
from dartide_training.points.widening import Widening


@dataclass(frozen=True)
class DiffusionSettings:
    size: TransformerSize = TransformerSize(64, 3, attention_heads=2, fold=32, embedded=True)
    visits: PositiveInt = 600  # training examples of each object
    least_steps: PositiveInt = 2000
    batch: PositiveInt = 16
    rate: PositiveFloat = 0.004
    embedding_rate: PositiveFloat = 0.08
    widening: Widening = Widening()


@dataclass(frozen=True)
class PointsPreset:
    points: Annotated[int, Field(ge=64, le=16384)] = 3072
    coats: PositiveInt = 3  # the most that are taken from one file
    views: Annotated[int, Field(ge=3)] = 10  # drawn of each mesh
    field: FieldSize = FieldSize()
    fit: FitSettings = FitSettings()
    diffusion: DiffusionSettings = DiffusionSettings()
    guidance: Guidance = (
        0  # At 0 no unconditional pass is trained, and requests may not ask for it.
    )
    steps: Steps = 16

    def __post_init__(self) -> None:
        size = self.diffusion.size
        if self.points % size.fold:
            raise ValueError("the points should be a multiple of the transformer's fold")
        if size.embedded and (self.guidance or size.fold == 1):
            raise ValueError("a transformer with embeddings needs no guidance and a fold above 1")


def _poster(size: TransformerSize) -> PointsPreset:
    """The poster's cloud, transformer and length of training, which needs a GPU."""
    diffusion = DiffusionSettings(size, visits=1, least_steps=1_800_000, batch=32, rate=7e-5)
    return PointsPreset(
        points=512,
        views=50,
        field=FieldSize(features=32, waves=24, width=256, surface_width=64),
        fit=FitSettings(visits=1000, ray_visits=500, objects=8),
        diffusion=diffusion,
        guidance=1,
        steps=50,
    )


PRESETS = {
    "quick": PointsPreset(
        points=1024,
        coats=1,
        views=6,
        fit=FitSettings(visits=60, ray_visits=2, least_steps=150, colours=2048, distances=1024),
        diffusion=replace(DiffusionSettings(), visits=200, least_steps=500, batch=8),
    ),
    "default": PointsPreset(),
    "poster-40m": _poster(POSTER_40M),
    "poster-300m": _poster(POSTER_300M),
}
