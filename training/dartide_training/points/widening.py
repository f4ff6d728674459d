"""Endless variations of a library's clouds: new proportions, bends and colouring.

Every change is smooth over space and mirrored about x = 0. Features travel with their points.
"""

import math
from dataclasses import dataclass

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from dartide_core.points.cloud import SHAPE
from dartide_core.points.field import TINT
from dartide_training.coats.widening import BROWN


@dataclass(frozen=True)
class Widening:
    """Deviations. Those of colour are in logits."""

    stretch: NonNegativeFloat = 0.06  # along each axis, as a share
    proportions: NonNegativeFloat = 0.1  # of that stretch, from one end of an axis to the other
    bend: NonNegativeFloat = 0.03  # of the object's length. It alone curves straight edges.
    brightness: NonNegativeFloat = 0.22
    warmth: NonNegativeFloat = 0.1
    mottling: NonNegativeFloat = 0.14
    contrast: NonNegativeFloat = 0.07


def widened(clouds: Tensor, amounts: Widening, generator: torch.Generator) -> Tensor:  # [B, C, M]
    def drawn(deviation: float, *shape: int) -> Tensor:
        noise = torch.randn(len(clouds), *shape, 1, generator=generator)
        return deviation * noise.clamp(-2, 2).to(clouds.device)

    positions, normals, tints, detail = clouds.tensor_split([3, SHAPE, SHAPE + TINT], dim=1)
    x, y, z = positions.unbind(1)
    turns = 2 * math.pi * positions
    sin, cos = turns.sin(), turns.cos()

    # Each axis is respaced by itself, which keeps boxes square.
    whole, even, odd = drawn(amounts.stretch, 3), *drawn(amounts.proportions, 2, 3).unbind(1)
    odd[:, 0] = 0
    slopes = 1 + whole + even * cos + odd * sin
    moved = (1 + whole) * positions + (even * sin + odd * (1 - cos)) / (2 * math.pi)

    # The ends rise or fall, the top leans, and the girth changes along the length.
    lift, arch, lean, girth = drawn(amounts.bend, 4).unbind(1)
    above = (y - y.amin(1, keepdim=True)) / (y.amax(1, keepdim=True) - y.amin(1, keepdim=True))
    rise, swell = 2 * lift * z + 4 * arch * z**2, 1 + 2.5 * girth * sin[:, 2]
    moved_x, moved_y = moved[:, 0] * swell, moved[:, 1] + rise * above
    moved_z = moved[:, 2] + lean * above**2

    # Normals turn by the cofactors of the change's Jacobian, in which y and z ignore x.
    height = y.amax(1, keepdim=True) - y.amin(1, keepdim=True)
    xx, xz = slopes[:, 0] * swell, x * 5 * math.pi * girth * cos[:, 2]
    yy, yz = slopes[:, 1] + rise / height, (2 * lift + 8 * arch * z) * above
    zy, zz = 2 * lean * above / height, slopes[:, 2]
    across = normals[:, 0] / xx
    up, ahead, area = normals[:, 1], normals[:, 2] - xz * across, yy * zz - yz * zy
    turned = torch.stack([across * area, zz * up - zy * ahead, yy * ahead - yz * up], dim=1)
    turned = turned * turned.square().sum(1, keepdim=True).rsqrt()

    patches = torch.stack([sin[:, 1], cos[:, 1], sin[:, 2], cos[:, 2]], dim=1)
    shade = drawn(amounts.brightness, 1) + drawn(amounts.mottling / 2**0.5, 4).mT @ patches
    tints = tints + shade + drawn(amounts.warmth, 1) * clouds.new_tensor(BROWN)[:, None]
    detail = detail * (1 + drawn(amounts.contrast, 1))
    return torch.cat([torch.stack([moved_x, moved_y, moved_z], 1), turned, tints, detail], dim=1)
