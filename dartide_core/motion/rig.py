"""What fitting a clip needs to know of a batch of bodies."""

import numpy as np
import torch
from torch import Tensor

from dartide_core.decoder.network import Bodies
from dartide_core.mesh.skinning import joint_transforms, product, quaternions
from dartide_core.mesh.template import Template
from dartide_core.motion.legs import Legs, leg_joints

PROBE_STRIDE = 11  # Every so many vertices stand for the skin in tests against the ground.
CLEARANCES = 0.03, 0.1  # of a leg's length, under the nose and under the tail


class Rig:
    def __init__(self, bodies: Bodies, template: Template) -> None:
        names, device = template.joint_names, bodies.joints.device
        self.bodies, self.names, self.parents = bodies, names, template.parents
        self.influences = torch.tensor(template.influences, dtype=torch.long, device=device)
        self.chains = torch.tensor(leg_joints(names), device=device)  # [4, 4]
        self.torso = [names.index(name) for name in ("pelvis", "spine", "chest")]
        self.girdles = [self.torso[2]] * 2 + [self.torso[0]] * 2
        self.legs = Legs(bodies.joints[:, None, self.chains])
        self.leg = self.legs.joints[..., 0, 1].mean(-1, keepdim=True)  # [B, 1, 1]
        index = np.arange(len(template.mirror))
        tips = np.isin(template.influences[:, 0], [names.index("nose_3"), names.index("tail_4")])
        probes = (index % PROBE_STRIDE == 0) | tips & (template.mirror == index)
        self.sparse = torch.tensor(index[probes], device=device)
        self.ends = [
            torch.tensor([name.startswith(words) for name in names], device=device)
            for words in (("neck", "head", "jaw", "nose", "ear"), ("tail",))
        ]

    def transforms(self, rotations: Tensor, rows: Tensor | slice = slice(None)) -> Tensor:
        """[B, T, K, 4] -> [B, T, K, 3, 4], for all bodies or some rows."""
        joints = self.bodies.joints[rows].repeat_interleave(rotations.shape[1], 0)
        return joint_transforms(joints, rotations.flatten(0, 1), self.parents).unflatten(
            0, rotations.shape[:2]
        )

    def places(self, transforms: Tensor, joints: Tensor) -> Tensor:  # [B, T, J, 3]
        chosen = transforms[:, :, joints]
        return (chosen[..., :3] * self.bodies.joints[:, None, joints, None]).sum(-1) + chosen[
            ..., 3
        ]

    def heights(self, transforms: Tensor, vertices: Tensor) -> Tensor:  # [B, T, N]
        """The y of some skinned vertices, as one matrix product for each body."""
        weights = self.bodies.weights[:, vertices]
        dense = weights.new_zeros(*weights.shape[:2], len(self.parents))
        dense.scatter_add_(2, self.influences[vertices].expand_as(weights), weights)
        points = torch.nn.functional.pad(self.bodies.vertices[:, vertices], (0, 1), value=1)
        return (
            transforms[..., 1, :].flatten(2) @ (dense[..., None] * points[:, :, None]).flatten(2).mT
        )

    def girdle_rotations(self, rotations: Tensor) -> Tensor:  # [B, T, 4, 4] of each leg's parent
        pelvis, spine, chest = rotations[:, :, self.torso].unbind(2)
        front = product(product(pelvis, spine), chest)
        return torch.stack([front, front, pelvis, pelvis], dim=2)

    def ankle_height(self, flick: Tensor) -> Tensor:  # [B, T, 4]
        """At which a foot that is tipped backward by this angle stands on its toes."""
        ankles = self.legs.joints[..., 3, :]
        feet = [self.influences[:, 0] == foot for foot in self.chains[::2, 3]]
        tips = torch.stack([self.bodies.vertices[:, foot, 2].amax(1) for foot in feet], dim=1)
        ahead = tips.repeat_interleave(2, 1)[:, None] - ankles[..., 2]
        return ankles[..., 1] * flick.cos() + ahead * flick.sin()

    @property
    def headroom(self) -> Tensor:  # [B, 1, 1]
        """1 for a body that stands well clear of the ground, and less for a low belly."""
        torso = torch.isin(self.influences[:, 0], self.influences.new_tensor(self.torso))
        belly = self.bodies.vertices[:, torso, 1].amin(1)[:, None, None]
        return (belly / (0.55 * self.leg)).clamp(max=1)

    def clear_of_ground(self, turns: Tensor, transforms: Tensor, root: Tensor) -> Tensor:
        """Rotations with the neck and the tail raised at their base, where they would dig in."""
        turns, transforms = turns.clone(), transforms.clone()
        for joints, raising, clearance in zip(self.ends, (-1, 1), CLEARANCES, strict=True):
            floor = clearance * self.leg.flatten()
            probes, base = (
                self.sparse[joints[self.influences[self.sparse, 0]]],
                joints.int().argmax(),
            )
            offsets = self.bodies.vertices[:, probes] - self.bodies.joints[:, base, None]
            reach = offsets.norm(dim=-1).amax(1)
            for _ in range(8):
                lowest = (self.heights(transforms, probes) + root[..., 1:2]).amin((1, 2))
                if not (low := lowest < floor).any():
                    break
                # The step fades to nothing at the threshold, so like samples get like results.
                step = (3 * (floor - lowest) / reach).clamp(0, 0.25)
                turns[:, :, base, 0] += raising * step[:, None]
                transforms[low] = self.transforms(quaternions(turns[low]), low)
        return quaternions(turns)
