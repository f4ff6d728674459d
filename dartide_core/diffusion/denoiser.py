"""A class-conditional diffusion model: network, schedule and the statistics of its data."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from dartide_core.diffusion.constraints import pinned
from dartide_core.diffusion.loss import min_snr_weight
from dartide_core.diffusion.sampler import SeededNoise, ddim
from dartide_core.diffusion.schedule import (
    TIMESTEPS,
    Objective,
    add_noise,
    cosine_schedule,
    target,
    to_x0,
)
from dartide_core.networks.blocks import per_channel
from dartide_core.networks.positions import Look
from dartide_core.networks.transformer import EmbeddedTransformer, Transformer, TransformerSize
from dartide_core.networks.unet import Tap, UNet, UNetSize

Shift = Callable[[int], Tensor]  # a timestep -> [B, D] to add to the flattened bottleneck


@dataclass(frozen=True)
class DenoiserConfig:
    shape: tuple[int, ...]  # of one sample: channels, then one or two spatial axes
    species: tuple[int, ...]  # each label's species, counted from 0
    size: UNetSize | TransformerSize
    objective: Objective = "v"
    signal: float = 1.0  # the data's deviation under the noise; less shifts the schedule noisier
    stretch: float = 1.0  # of the schedule's log-SNR
    guided_from: int = 0  # guidance acts at this timestep and the noisier ones
    looks: tuple[Look, ...] = ()  # where classes divide into distinct looks
    distilled_from: tuple[float, int] | None = None  # the guidance and steps that one pass gives


def shifted(by: Tensor) -> Tap:  # [B, D]
    return lambda bottleneck: bottleneck + by.reshape(bottleneck.shape)


class Denoiser(nn.Module):
    """G_features, G_texture, motion or clouds. Data goes in and comes out in its own units."""

    exact = ("mean", "deviation", "low", "high")
    alpha_bar: Tensor
    mean: Tensor
    deviation: Tensor
    low: Tensor
    high: Tensor

    def __init__(self, config: DenoiserConfig) -> None:
        super().__init__()
        self.config = config
        self.no_class = len(config.looks or config.species)
        channels = (config.shape[0], *[1] * len(config.shape[1:]))
        self.register_buffer("alpha_bar", cosine_schedule(config.stretch), persistent=False)
        self.register_buffer("mean", torch.zeros(config.shape))
        self.register_buffer("deviation", torch.ones(()))
        self.register_buffer("low", torch.full(channels, -5.0))
        self.register_buffer("high", torch.full(channels, 5.0))
        size, data = config.size, (config.shape, config.species, config.looks)
        self.transformer: Transformer | EmbeddedTransformer | None = None
        if isinstance(size, UNetSize):
            self.unet = UNet(size, *data)
        elif size.embedded:
            self.transformer = EmbeddedTransformer(size, *data, self.alpha_bar, config.signal)
        else:
            self.transformer = Transformer(size, *data)

    @property
    def quantised(self) -> tuple[str, ...]:
        """Stored smaller: the features of clouds, and a distilled network's copy of patterns."""
        if self.transformer:
            return ("transformer.features.weight",)
        return ("unet.patterns.table.weight",) if self.config.distilled_from else ()

    def calibrate(self, data: Tensor) -> None:  # [N, *shape]
        """Take the mean, the deviation and each channel's range from training data."""
        self.mean.copy_(data.mean((0, 2))[:, None] if self.transformer else data.mean(0))
        self.deviation.copy_((data - self.mean).std().clamp(min=1e-6))
        low, high = data.transpose(0, 1).flatten(1).aminmax(dim=1)
        self.low.copy_(low.view_as(self.low))
        self.high.copy_(high.view_as(self.high))

    def loss(
        self,
        data: Tensor,  # [B, *shape]
        labels: Tensor,  # [B] looks, where the config has them, or else classes
        generator: torch.Generator,  # on the CPU
        dropout: float,
        snr_range: tuple[float, float],
        rows: slice = slice(None),  # the part of the batch that this process computes
    ) -> Tensor:
        """Min-SNR loss at timesteps spread evenly over the batch, with some classes hidden."""
        count, device, objective = len(data), data.device, self.config.objective
        strata = torch.randperm(count, generator=generator) * TIMESTEPS
        times = ((strata + torch.randint(TIMESTEPS, (), generator=generator)) // count).to(device)
        hidden = (torch.rand(count, generator=generator) < dropout).to(device)
        noise = torch.randn(data.shape, generator=generator).to(device)
        data, labels, times, hidden, noise = (a[rows] for a in (data, labels, times, hidden, noise))
        x0, alpha_bar = self._normalise(data), per_channel(self.alpha_bar[times], data)
        labels = labels.masked_fill(hidden, self.no_class)
        output = self._predict(add_noise(x0, noise, alpha_bar), times, labels)
        error = (output - target(objective, x0, noise, alpha_bar)) / self._output_scale
        floor, gamma = snr_range
        return (min_snr_weight(objective, alpha_bar, gamma, floor) * error.square()).mean()

    @torch.no_grad()
    def sample(
        self,
        labels: Tensor | Sequence[int],  # [B]
        seeds: Sequence[int],  # [B]
        guidance: Tensor | Sequence[float] | float,  # [B], or one for all: the thesis's omega
        steps: int,
        shift: Shift | None = None,
        held: tuple[Tensor, Tensor] | None = None,  # data, and which of its channels to keep
        looks: Tensor | None = None,  # in place of those that the seeds choose
    ) -> Tensor:  # [B, *shape]
        """DDIM with classifier-free guidance (thesis Alg. 3). Rows do not affect one another.

        Guidance is taken from passes without the shift, so that it does not multiply an edit.
        """
        if self.config.distilled_from:
            guidance, steps = 0, 1
        device, count = self.mean.device, len(seeds)
        omega = torch.as_tensor(guidance, dtype=torch.float32, device=device).expand(count)
        guided = omega.nonzero()[:, 0]
        if steps == 1 and self.config.guided_from:  # no later step could undo the overshoot
            guided = guided[:0]
        noise = SeededNoise(seeds, self.config.shape, device)
        own = self.choose_looks(labels, seeds) if looks is None else looks
        both = torch.cat([own, torch.full_like(guided, self.no_class)])
        low, high = self._normalise(self.low), self._normalise(self.high)

        def estimate(x: Tensor, time: int) -> Tensor:
            tap = shifted(shift(time)) if shift else None
            if time < self.config.guided_from or not len(guided):
                return self._estimate(x, time, own, tap).clamp(low, high)
            x0, blind = self._estimate(torch.cat([x, x[guided]]), time, both).tensor_split([count])
            push = per_channel(omega[guided], x) * (x0[guided] - blind)
            if tap:
                x0 = self._estimate(x, time, own, tap)
            return x0.index_add(0, guided, push).clamp(low, high)

        pin = held and pinned(self._normalise(held[0]), held[1], noise())
        return self._denormalise(ddim(estimate, self.alpha_bar, noise, steps, constrain=pin))

    def choose_looks(self, labels: Tensor | Sequence[int], seeds: Sequence[int]) -> Tensor:  # [B]
        """The look that each seed draws from its class. An undivided class is its own look."""
        chosen = torch.as_tensor(labels).tolist()
        if self.config.looks:
            for row, seed in enumerate(seeds):
                own = [i for i, look in enumerate(self.config.looks) if look.label == chosen[row]]
                chosen[row] = own[int(random.Random(seed).random() * len(own))]
        return torch.tensor(chosen, device=self.mean.device)

    def redraw(
        self,
        data: Tensor,
        labels: Tensor,
        noise: Tensor,
        time: int | Tensor,
        tap: Tap | None = None,
    ) -> Tensor:
        """Known data as a sampler's last step would give it, with this model's own errors.

        The labels are those of `loss`. The time is one for all rows, or one for each.
        """
        times = torch.as_tensor(time, device=labels.device).expand_as(labels)
        alpha_bar = per_channel(self.alpha_bar[times], data)
        x = add_noise(self._normalise(data), noise, alpha_bar)
        output = self._predict(x, times, labels, tap)
        return self._denormalise(to_x0(self.config.objective, output, x, alpha_bar))

    @property
    def _output_scale(self) -> float:
        """The network's own output stays near unit variance, however weak the signal."""
        return self.config.signal if self.config.objective == "x0" else 1.0

    def _normalise(self, data: Tensor) -> Tensor:
        return (data - self.mean) * (self.config.signal / self.deviation)

    def _denormalise(self, x0: Tensor) -> Tensor:
        return x0 * (self.deviation / self.config.signal) + self.mean

    def _predict(self, x: Tensor, times: Tensor, labels: Tensor, tap: Tap | None = None) -> Tensor:
        if self.transformer:
            return self.transformer(x, times, labels) * self._output_scale
        return self.unet(x, times, labels, tap) * self._output_scale

    def _estimate(self, x: Tensor, time: int, labels: Tensor, tap: Tap | None = None) -> Tensor:
        output = self._predict(x, torch.full_like(labels, time), labels, tap)
        return to_x0(self.config.objective, output, x, self.alpha_bar[time])
