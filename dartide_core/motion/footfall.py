"""Reads a gait from the feet of a sampled clip, and redraws their paths so that none slides."""

from dataclasses import dataclass

import torch
from torch import Tensor

Range = tuple[float, float]


@dataclass(frozen=True)
class Gait:
    """What a gait must stay within. Lengths are shares of the leg's."""

    duty: Range  # the share of a cycle that a foot is on the ground
    travel: Range  # of a foot under the body, while it is on the ground
    lift: Range
    flexion: Range  # of the front knee and the hock, in radians
    alternating: bool  # left and right are half a cycle apart


GAITS = {
    "walk_loop": Gait((0.58, 0.68), (0.32, 0.56), (0.06, 0.14), (0.4, 1.15), alternating=True),
    "run_loop": Gait((0.27, 0.38), (0.44, 0.66), (0.13, 0.28), (0.85, 1.65), alternating=False),
}


@dataclass(frozen=True)
class Footfall:
    forward: Tensor  # [B, T, 4] each ankle's distance ahead of the middle of its stance
    lift: Tensor  # [B, T, 4]
    swing: Tensor  # [B, T, 4] 0 on the ground, rising to 1 early in the swing
    stride: Tensor  # [B] how far the body goes in a cycle


def first_harmonic(values: Tensor) -> Tensor:  # [B, T, ...] -> [B, ...] complex amplitude
    result: Tensor = torch.fft.rfft(values, dim=1, norm="forward")[:, 1] * 2
    return result


def footfall(gait: Gait, ankles: Tensor, leg: Tensor, flourish: Tensor) -> Footfall:
    """From ankles [B, T, 4, 3] over one cycle, the leg's length and a factor, each [B, 1, 1]."""
    y, z = ankles[..., 1] / leg, ankles[..., 2] / leg
    wave = first_harmonic(z)[:, None]
    if gait.alternating:
        left = (wave[..., ::2] - wave[..., 1::2]) / 2
        wave = torch.stack([left, -left], dim=-1).flatten(-2)
    speed = z.roll(-1, 1) - z
    backward = (-4 * speed / (speed.std(1, keepdim=True) + 1e-6)).sigmoid()
    duty = within(
        backward.mean((1, 2), keepdim=True) + (0.1 if gait.alternating else -0.17), gait.duty
    )
    travel = flourish * within(
        wave.abs().mean(2, keepdim=True) * (2 if gait.alternating else 1.3), gait.travel
    )
    heights = 2.6 * y.std(1, keepdim=True)
    lift = within(heights.unflatten(2, (2, 2)).mean(3).repeat_interleave(2, 2), gait.lift)

    # A foot is in the middle of its stance a quarter of a cycle after it is farthest ahead.
    time = torch.arange(z.shape[1], device=z.device)[:, None] / z.shape[1]
    since_landing = (time + wave.angle() / (2 * torch.pi) - 0.25 + duty / 2) % 1
    air = ((since_landing - duty) / (1 - duty)).clamp(min=0)
    # The foot keeps the ground's speed as it leaves and lands, and makes up a stride in between.
    eased = air**2 * (3 - 2 * air)
    forward = travel * (0.5 + (eased - since_landing) / duty)
    return Footfall(
        forward=forward * leg,
        lift=lift * flourish**2 * leg * (torch.pi * air**0.85).sin().clamp(min=0),
        swing=(torch.pi * air**0.7).sin().square(),
        stride=(travel / duty * leg).flatten(),
    )


def within(values: Tensor, limits: Range) -> Tensor:
    """A soft clamp, so that samples beyond a limit still differ from one another."""
    middle, half = (limits[0] + limits[1]) / 2, (limits[1] - limits[0]) / 2
    return middle + half * ((values - middle) / (1.5 * half)).tanh()
