"""The one training loop: rate schedule, moving average, early stopping and checkpoints."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from tqdm import tqdm

from dartide_core.spec.errors import DartideError
from dartide_training.checkpoint import State
from dartide_training.curves import add_sheet, open_run
from dartide_training.muon import Muon
from dartide_training.stopping import Watch

FORMAT = 1
CHECKPOINT_SECONDS = 60

Share = Annotated[float, Field(ge=0, le=1)]
# Draws a batch, leaves the gradients of its loss times a scale in the module, and returns the loss.
Backpropagate = Callable[[torch.Generator, float], Tensor]


@dataclass(frozen=True)
class Segments:
    """The thesis's schedule: two straight lines, from the loop's `rate` at the first step."""

    turn: PositiveInt  # the step at which they meet
    middle: NonNegativeFloat  # the rate there
    last: NonNegativeFloat


@dataclass(frozen=True)
class LoopSettings:
    steps: PositiveInt
    rate: PositiveFloat  # the peak learning rate
    rates: tuple[tuple[str, float], ...] = ()  # other peaks, for parameters by a part of the name
    muon: bool = True  # for linear and convolution weights without a rate of their own; else Adam
    warmup: Share = 0.03  # of the steps, over which the rate rises from 0
    cooldown: Share = 0.6  # of the steps, over which it falls to 0
    ema: Share = 0.99  # decay of the weights' moving average; 0 keeps the last weights
    seed: NonNegativeInt = 0
    segments: Segments | None = field(default=None, repr=False)  # in place of warmup and cooldown


def train(
    module: nn.Module,
    loss: Callable[[torch.Generator], Tensor],  # draws a batch, from this CPU generator alone
    settings: LoopSettings,
    checkpoint: Path,  # its stem labels the progress bar and the curves
    data_key: str = "",  # anything that changes when the data does
    watch: Watch | None = None,
) -> None:
    """Minimise `loss`, and leave in `module` the weights' moving average: the last, or the best.

    A checkpoint of the same settings, config and data is resumed, to the same result as an
    unbroken run. Any other is replaced.
    """

    def backpropagate(generator: torch.Generator, scale: float) -> Tensor:
        value = loss(generator)
        (value * scale).backward()
        return value

    minimise(module, backpropagate, settings, checkpoint, data_key, watch)


def minimise(
    module: nn.Module,
    backpropagate: Backpropagate,
    settings: LoopSettings,
    checkpoint: Path,
    data_key: str,
    watch: Watch | None,
    scaled: bool = False,  # whether gradients pass through fp16, and so must be kept in its range
) -> None:
    """`train`, for a caller that works out the gradients itself."""
    live = dict(module.named_parameters())
    average = {name: p.detach().clone() for name, p in live.items()} if settings.ema else {}
    device = next(module.parameters()).device
    scaler = torch.GradScaler(device.type, enabled=scaled)
    key = repr((FORMAT, settings, getattr(module, "config", None), data_key))
    key += "".join(map(repr, filter(None, [settings.segments, watch and watch.stopping])))
    state = State(module, average, _optimisers(module, settings), scaler, watch, key)
    start, saved_at, recent = state.restore(checkpoint), time.monotonic(), 0.0
    module.train()
    steps = range(start, settings.steps)
    with (
        tqdm(steps, checkpoint.stem, settings.steps, initial=start, mininterval=1) as bar,
        open_run(checkpoint.parent, checkpoint.stem, start + 1) as curves,
    ):
        for step in bar:
            if watch and watch.exhausted:
                break
            module.zero_grad()
            generator = torch.Generator().manual_seed(settings.seed * 1_000_003 + step)
            value = backpropagate(generator, float(scaler.scale(torch.ones((), device=device))))
            if not value.isfinite():
                raise DartideError(f"{checkpoint.stem} diverged at step {step}: lower its rate")
            factor, taken = rate_factor(step, settings), step + 1
            _descend(state, factor)
            for name, mean in average.items():
                mean.lerp_(live[name].detach(), max(1 - settings.ema, 9 / (step + 9)))
            recent += (value.item() - recent) / min(taken - start, 100)
            bar.set_postfix(loss=f"{recent:.4g}", refresh=False)
            curves.add_scalar("loss", value.item(), taken)
            curves.add_scalar("rate", settings.rate * factor, taken)
            ends = taken == settings.steps
            if watch and (watch.due(taken) or ends):
                verdict = watch.check(module, average)
                curves.add_scalar(verdict.measure, verdict.score, taken)
                add_sheet(curves, "samples", verdict.sheet, taken)
                ends |= watch.exhausted
            if ends or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                curves.flush()
                state.save(checkpoint, taken)
                saved_at = time.monotonic()
    module.load_state_dict(watch.best if watch and watch.best else average, strict=False)
    module.eval().zero_grad()


def rate_factor(step: int, settings: LoopSettings) -> float:
    """Two segments, or else a trapezium: up, level, down."""
    if segments := settings.segments:
        steps = 0, segments.turn, max(settings.steps - 1, segments.turn + 1)
        rates = settings.rate, segments.middle, segments.last
        return float(np.interp(step, steps, rates)) / settings.rate
    rising = (step + 1) / max(settings.warmup * settings.steps, 1)
    falling = (settings.steps - step) / max(settings.cooldown * settings.steps, 1)
    return min(rising, 1, falling)


def _descend(state: State, factor: float) -> None:
    """Gradients that overflowed fp16 are dropped, and the scaler then lowers its scale."""
    for optimiser in state.optimisers:
        state.scaler.unscale_(optimiser)
    dense = [p for p in state.module.parameters() if p.grad is not None and not p.grad.is_sparse]
    norm = nn.utils.clip_grad_norm_(dense, 1.0)
    if norm.isfinite() or not state.scaler.is_enabled():
        for optimiser in state.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * factor
            state.scaler.step(optimiser)
    state.scaler.update()


def _optimisers(module: nn.Module, settings: LoopSettings) -> list[torch.optim.Optimizer]:
    """Sparse tables update only the rows that a batch used."""
    sparse, matrices, others = [], [], []
    for name, parameter in module.named_parameters():
        owner = module.get_submodule(name.rpartition(".")[0])
        own = [rate for part, rate in settings.rates if part in name]
        group = {"params": [parameter], "peak": own[0] if own else settings.rate}
        is_matrix = isinstance(owner, nn.Linear | nn.Conv1d | nn.Conv2d) and parameter.ndim > 1
        if isinstance(owner, nn.Embedding) and owner.sparse:
            sparse.append(group)
        elif settings.muon and is_matrix and not own:
            matrices.append(group)
        else:
            others.append(group)
    optimisers: list[torch.optim.Optimizer] = []
    if sparse:
        optimisers.append(torch.optim.SparseAdam(sparse, betas=(0.8, 0.99), eps=1e-12))
    if matrices:
        optimisers.append(Muon(matrices))
    if others:
        optimisers.append(torch.optim.Adam(others, betas=(0.9, 0.99), eps=1e-12, fused=True))
    return optimisers
