"""Inverse kinematics for four legs of three bones.

A leg works in its side plane, as complex numbers y + iz. A positive angle swings it backward.
"""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from dartide_core.mesh.skinning import product

LIMBS = {
    "front": ("upper_arm", "forearm", "hand", "finger"),
    "hind": ("thigh", "shin", "foot", "toe"),
}
# Elbows and hocks point backward; front knees and stifles point forward.
BEND_SIGNS = [[-1.0, 1.0]] * 2 + [[1.0, -1.0]] * 2
LEAST_BENDS = [[0.15, 0.0]] * 2 + [[0.15, 0.15]] * 2
MOST_BEND = 2.3
BISECTIONS = 6  # A straight line across the last interval does the rest.


def leg_joints(names: tuple[str, ...]) -> list[list[int]]:
    """Front left, front right, hind left, hind right; each from the body down to the ankle."""
    return [[names.index(f"{j}_{side}") for j in leg] for leg in LIMBS.values() for side in "lr"]


@dataclass(frozen=True)
class Legs:
    """The legs of B animals at rest. The second axis is for time."""

    joints: Tensor  # [B, 1, 4, 4, 3]

    @cached_property
    def bones(self) -> Tensor:  # [B, 1, 4, 3] complex
        steps = self.joints.diff(dim=3)
        return torch.complex(steps[..., 1], steps[..., 2])

    @cached_property
    def reach(self) -> Tensor:  # [B, 1, 4] from the top joint to the ankle, when straightened
        length = self._span(self._bends(0)[0]).abs()
        return torch.hypot(length, self.joints[..., 3, 0] - self.joints[..., 0, 0])

    def solve(
        self,
        targets: Tensor,  # [B, T, 4, 3] from the top joint to the ankle, in its parent's frame
        flexion: Tensor,  # [B, T, 4, 2] how much more than at rest each knee would like to bend
    ) -> Tensor:  # [B, T, 4, 3, 4] the rotations of the three upper joints
        """Both knees bend in a fixed ratio, and only their own way, until the length is right."""
        x, y, z = targets.unbind(-1)
        sideways = self.joints[..., 3, 0] - self.joints[..., 0, 0]
        down = (x**2 + y**2 - sideways**2).clamp(min=1e-10).sqrt()
        aim = torch.complex(-down, z)
        straight, bend = self._bends(flexion)
        knees = straight + self._amount(straight, bend, down**2 + z**2)[..., None] * bend
        pitch = (aim / self._span(knees)).angle()
        roll = (torch.complex(x, y) / torch.complex(sideways.expand_as(down), -down)).angle()
        turns = about(0, torch.cat([pitch[..., None], knees], dim=-1))
        turns[..., 0, :] = product(about(2, roll), turns[..., 0, :])
        return turns

    def _amount(self, straight: Tensor, bend: Tensor, squared: Tensor) -> Tensor:  # [B, T, 4]
        """How much of the bend gives a leg this squared length, by the law of cosines."""
        first, second, third = self.bones.unbind(-1)
        pairs = torch.stack([second * first.conj(), third * second.conj(), third * first.conj()])
        phases, rates = (
            torch.stack([upper, lower, upper + lower])
            for upper, lower in (straight.unbind(-1), bend.unbind(-1))
        )
        phases, sizes = phases + pairs.angle(), 2 * pairs.abs()
        wanted = squared - self.bones.abs().square().sum(-1)

        def excess(amount: Tensor) -> Tensor:
            return (torch.addcmul(phases, rates, amount).cos() * sizes).sum(0) - wanted

        step = MOST_BEND / bend.abs().amax(-1)
        low = torch.zeros_like(squared)
        for _ in range(BISECTIONS):
            step = step / 2
            low = torch.addcmul(low, step, excess(low + step) > 0)
        before, after = excess(low), excess(low + step)
        return low + step * (before / (before - after).clamp(min=1e-12)).clamp(0, 1)

    def _bends(self, flexion: Tensor | float) -> tuple[Tensor, Tensor]:
        """The knee rotations that straighten the leg, and the bend to be scaled and added."""
        bones, signs = self.bones, self.joints.new_tensor(BEND_SIGNS)
        natural = ((bones[..., 1:] / bones[..., :-1]).angle() * signs).clamp(min=0)
        wanted = natural.maximum(self.joints.new_tensor(LEAST_BENDS)) + flexion
        return -signs * natural, signs * wanted

    def _span(self, knees: Tensor) -> Tensor:
        first, second, third = self.bones.unbind(-1)
        upper, lower = torch.complex(knees.cos(), knees.sin()).unbind(-1)
        return first + upper * (second + lower * third)


def about(axis: int, angles: Tensor) -> Tensor:  # [...] -> [..., 4]
    half = angles / 2
    parts = [torch.zeros_like(half)] * 3 + [half.cos()]
    parts[axis] = half.sin()
    return torch.stack(parts, dim=-1)
