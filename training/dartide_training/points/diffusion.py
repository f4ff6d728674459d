"""Stage two: a denoiser over the autodecoder's clouds."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from dartide_core.diffusion.denoiser import Denoiser, DenoiserConfig
from dartide_core.networks.positions import Look
from dartide_core.points.sampling import to_denoiser
from dartide_training.denoiser import DenoiserSettings, species_of, train_denoiser
from dartide_training.library import Name
from dartide_training.loop import LoopSettings
from dartide_training.points.settings import PointsPreset
from dartide_training.points.widening import widened

SIGNAL = 0.25  # A stretch or a tint spans thousands of values, so it shows through much noise.


def train_clouds(
    clouds: Tensor,  # [N, M, C]
    labels: Sequence[int],  # [N]
    names: Sequence[Name],  # each label's
    preset: PointsPreset,
    work: Path,
    device: torch.device,
) -> Denoiser:
    settings, data = preset.diffusion, clouds.mT.contiguous()
    size, shape, species = settings.size, tuple(data.shape[1:]), species_of(names)
    config, classes = DenoiserConfig(shape, species, size), torch.tensor(labels)
    if size.embedded:
        looks = tuple(Look(label, pattern) for pattern, label in enumerate(labels))
        config = DenoiserConfig(shape, species, size, "x0", SIGNAL, looks=looks)
        classes = torch.arange(len(looks))
    coats = Counter(labels)
    odds = torch.tensor([coats[label] ** -0.3 for label in labels])

    def draw_batch(generator: torch.Generator) -> tuple[Tensor, Tensor]:
        rows = torch.multinomial(odds, settings.batch, replacement=True, generator=generator)
        return to_denoiser(widened(data[rows], settings.widening, generator).mT), classes[rows]

    loop = LoopSettings(
        steps=max(settings.least_steps, settings.visits * len(data) // settings.batch),
        rate=settings.rate,
        rates=tuple((f"transformer.{t}", settings.embedding_rate) for t in ("shapes", "features")),
        muon=size.embedded,
        ema=0 if size.embedded else 0.9999,
    )
    training = DenoiserSettings(loop, class_dropout=0.1 if preset.guidance else 0)
    return train_denoiser(config, draw_batch, training, work / "diffusion.safetensors", device)
