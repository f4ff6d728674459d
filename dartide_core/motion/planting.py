"""Puts feet where they should be, and stands a sampled pose firmly on the ground."""

import torch
from torch import Tensor

from dartide_core.decoder.network import Bodies
from dartide_core.mesh.skinning import product, quaternions, rotation_vectors
from dartide_core.mesh.template import Template
from dartide_core.motion.legs import about
from dartide_core.motion.rig import Rig

STRAIGHTEST = 0.998
HOVER = 0.06  # of a leg's length. A foot that a pose lifts less than this is meant to stand.


def plant_pose(bodies: Bodies, template: Template) -> Tensor:  # [B, K, 4]
    """The pose with its feet on one level. As sampled, it may leave some hovering."""
    rig, turns = Rig(bodies, template), rotation_vectors(bodies.rotations)[:, None]
    turns[:, :, 0] = 0
    rest = rig.legs.joints[..., 3, :]
    ankles = rig.places(rig.transforms(quaternions(turns)), rig.chains[:, 3])
    front, hind = (ankles - rest)[..., 1].unflatten(2, (2, 2)).amin(3).unbind(2)
    turns[:, :, rig.torso[0], 0] += (front - hind) / (rest[..., 0, 2] - rest[..., 2, 2])

    transforms = rig.transforms(quaternions(turns))
    goals = rig.places(transforms, rig.chains[:, 3])
    rise = (goals - rest)[..., 1]
    root = torch.zeros_like(goals[:, :, 0])
    root[..., 1] = -rise.amin(2)
    lower = rise.unflatten(2, (2, 2)).amin(3).repeat_interleave(2, 2)  # One of each pair stands.
    lift = (rise - lower - HOVER * rig.leg).clamp(min=0)
    swing = (lift / (HOVER * rig.leg)).clamp(max=1)
    goals[..., 1] = rig.ankle_height(0.6 * swing) + lift
    return plant(rig, turns, transforms, root, goals, swing, 0.7 * swing, 0.6 * swing)[:, 0]


def plant(
    rig: Rig,
    turns: Tensor,  # [B, T, K, 3] rotation vectors, of which those of the legs are replaced
    transforms: Tensor,  # [B, T, K, 3, 4] of those turns
    root: Tensor,  # [B, T, 3], lowered in place where a foot could not reach
    goals: Tensor,  # [B, T, 4, 3] for the ankles
    swing: Tensor,  # [B, T, 4] 0 for a foot on the ground
    flexion: Tensor,  # [B, T, 4] of the front knee or the hock
    flick: Tensor,  # [B, T, 4] how far the foot tips backward
) -> Tensor:  # [B, T, K, 4]
    tops = rig.places(transforms, rig.chains[:, 0])
    root[..., 1] -= _crouch(tops + root[:, :, None], goals, swing, rig)
    parents = transforms[:, :, rig.girdles, :, :3]
    targets = ((goals - tops - root[:, :, None])[..., None] * parents).sum(-2)
    rotations = rig.clear_of_ground(turns, transforms, root)
    legs = rig.legs.solve(targets, flexion[..., None] * flexion.new_tensor([0.55, 1]))
    above = rig.girdle_rotations(rotations)
    for joint in legs.unbind(3):
        above = product(above, joint)
    foot = product(above * above.new_tensor([-1, -1, -1, 1]), about(0, flick))
    rotations[:, :, rig.chains] = torch.cat([legs, foot[:, :, :, None]], dim=3)
    return rotations


def _crouch(tops: Tensor, goals: Tensor, swing: Tensor, rig: Rig) -> Tensor:  # [B, T]
    """The least smooth lowering of the body at which every planted foot reaches the ground."""
    offset = tops - goals
    level = (STRAIGHTEST * rig.legs.reach) ** 2 - offset[..., 0] ** 2 - offset[..., 2] ** 2
    needed = (offset[..., 1] - level.clamp(min=0).sqrt() - 2 * swing * rig.leg).amax(-1)
    deepest = needed.amax(1, keepdim=True)
    # Rise a little where the legs allow it, as a body vaults over its feet.
    needed = needed.lerp(deepest, 0.5).maximum(deepest - 0.03 * rig.leg[:, 0])
    widened = torch.stack([needed.roll(shift, 1) for shift in range(-2, 3)]).amax(0)
    smooth = torch.stack([widened.roll(shift, 1) for shift in range(-2, 3)]).mean(0)
    return smooth.clamp(min=0)
