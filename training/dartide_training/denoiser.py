"""Training for any diffusion model, from a function that draws its data."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from dartide_core.diffusion.denoiser import Denoiser, DenoiserConfig
from dartide_training import processes
from dartide_training.loop import LoopSettings, Share, minimise
from dartide_training.stopping import Stopping, Verdict, Watch
from dartide_training.sweep import Sweep, sweep

CALIBRATION_SAMPLES = 2048

DrawBatch = Callable[[torch.Generator], tuple[Tensor, Tensor]]  # data [B, *shape], labels [B]
Adopt = Callable[[Denoiser], None]  # gives a new network the weights that it starts from
Judge = Callable[[Denoiser, Stopping], Verdict]


@dataclass(frozen=True)
class DenoiserSettings:
    loop: LoopSettings
    class_dropout: Share = 0.1
    snr_range: tuple[float, float] = (1.0, 5.0)  # Min-SNR's floor and gamma; (0, 5) for "noise"
    stopping: Stopping | None = field(default=None, repr=False)
    sweep: Sweep | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.sweep and not self.stopping:
            raise ValueError("a sweep needs `stopping`, which says how its runs are scored")


def species_of(names: Sequence[tuple[str, str]]) -> tuple[int, ...]:
    """Each label's species, counted from 0."""
    kinds = sorted({species for species, _ in names})
    return tuple(kinds.index(species) for species, _ in names)


def train_denoiser(
    config: DenoiserConfig,
    draw_batch: DrawBatch,
    settings: DenoiserSettings,
    checkpoint: Path,
    device: torch.device | str = "cpu",
    judge: Judge | None = None,  # needed where the settings stop early
    adopt: Adopt | None = None,
) -> Denoiser:
    fit, stopping = partial(_fit, config, draw_batch, device, judge, adopt), settings.stopping
    if not (settings.sweep and stopping and judge):
        return fit(settings, checkpoint)

    def one_run(dropout: float, seed: int) -> Denoiser:
        loop = replace(settings.loop, seed=settings.loop.seed + seed)
        path = checkpoint.with_stem(f"{checkpoint.stem}-dropout{dropout}-seed{seed}")
        return fit(replace(settings, loop=loop, class_dropout=dropout, sweep=None), path)

    return sweep(
        settings.sweep,
        one_run,
        lambda model, guidance: judge(model, replace(stopping, guidance=guidance)),
        stopping.guidance,
        checkpoint.with_name(f"{checkpoint.stem}-sweep.json"),
    )


def _fit(
    config: DenoiserConfig,
    draw_batch: DrawBatch,
    device: torch.device | str,
    judge: Judge | None,
    adopt: Adopt | None,
    settings: DenoiserSettings,
    checkpoint: Path,
) -> Denoiser:
    torch.manual_seed(settings.loop.seed)
    model, watch = Denoiser(config), None
    if settings.stopping:
        assert judge, f"{checkpoint.stem} has no measure to stop on"
        watch = Watch(settings.stopping, partial(judge, model, settings.stopping))
    generator = torch.Generator().manual_seed(settings.loop.seed)
    batches = [draw_batch(generator)[0]]
    while sum(map(len, batches)) < CALIBRATION_SAMPLES:
        batches.append(draw_batch(generator)[0])
    data = torch.cat(batches).cpu()
    model.calibrate(data)
    if adopt:
        adopt(model)
    model.to(device)

    def backpropagate(generator: torch.Generator, scale: float) -> Tensor:
        x0, labels = (tensor.to(device) for tensor in draw_batch(generator))
        step = processes.Step(config, settings.class_dropout, settings.snr_range, scale)
        return processes.backpropagate(model, step, x0, labels, generator)

    key = f"{settings} {len(batches[0])} {hashlib.sha256(data.numpy().tobytes()).hexdigest()}"
    scaled = processes.precision() == torch.float16
    minimise(model, backpropagate, settings.loop, checkpoint, key, watch, scaled)
    return model
