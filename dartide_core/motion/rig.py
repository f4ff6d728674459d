"""What fitting a clip needs to know of a batch of bodies."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dartide_core.decoder.network import Bodies
from dartide_core.mesh.skinning import dense_weights, joint_transforms, product, quaternions
from dartide_core.mesh.template import Template
from dartide_core.motion.legs import Legs, leg_joints

PROBE_STRIDE = 11  # Every so many vertices stand for the skin in tests against the ground.
CLEARANCES = 0.03, 0.1  # of a leg's length, under the nose and under the tail


class Probes(NamedTuple):
    """Some vertices, ready to be skinned by one matrix product for each body."""

    joints: Tensor  # [J] those that move them, and all that those hang from
    parents: NDArray[np.int32]  # [J] among these
    terms: Tensor  # [B, N, 4 J] each position, times its weight for each joint

    def among(self, transforms: Tensor) -> Tensor:  # [B, T, K, 3, 4] -> [B, T, J, 3, 4]
        """They are stored with the batch last, and are many times faster to pick from that way."""
        return transforms.permute(3, 4, 2, 0, 1).index_select(2, self.joints).permute(3, 4, 2, 0, 1)

    def lowest(self, transforms: Tensor, rows: Tensor | slice = slice(None)) -> Tensor:  # [B, T]
        """The least y, under these joints' transforms [B, T, J, 3, 4], for all bodies or some."""
        heights = transforms[..., 1, :].permute(0, 3, 2, 1).flatten(1, 2)
        return (self.terms[rows] @ heights).amin(1)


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

    def transforms(self, rotations: Tensor) -> Tensor:  # [B, T, K, 4] -> [B, T, K, 3, 4]
        return _transforms(self.bodies.joints, rotations, self.parents)

    def places(self, transforms: Tensor, joints: Tensor) -> Tensor:  # [B, T, J, 3]
        chosen = transforms[:, :, joints]
        return (chosen[..., :3] * self.bodies.joints[:, None, joints, None]).sum(-1) + chosen[
            ..., 3
        ]

    def probes(self, vertices: Tensor) -> Probes:
        influences = self.influences[vertices]
        needed = set(influences.unique().tolist())
        for joint in range(len(self.parents) - 1, 0, -1):  # Parents come first.
            if joint in needed:
                needed.add(int(self.parents[joint]))
        order = sorted(needed)
        parents = np.array([-1, *(order.index(self.parents[j]) for j in order[1:])], np.int32)
        joints = influences.new_tensor(order)
        weights = self.bodies.weights[:, vertices]
        dense = dense_weights(weights, torch.searchsorted(joints, influences), len(joints))
        points = torch.nn.functional.pad(self.bodies.vertices[:, vertices], (0, 1), value=1)
        return Probes(joints, parents, (points[..., None] * dense[:, :, None]).flatten(2))

    def girdle_rotations(self, rotations: Tensor) -> Tensor:  # [B, T, 4, 4] of each leg's parent
        pelvis, spine, chest = rotations[:, :, self.torso].unbind(2)
        front = product(product(pelvis, spine), chest)
        return torch.stack([front, front, pelvis, pelvis], dim=2)

    def ankle_height(self, flick: Tensor) -> Tensor:  # [B, T, 4]
        """At which a foot that is tipped backward by this angle stands on its toes."""
        ankles = self.legs.joints[..., 3, :]
        return ankles[..., 1] * flick.cos() + (self._toes - ankles[..., 2]) * flick.sin()

    @cached_property
    def _toes(self) -> Tensor:  # [B, 1, 4] the z of each foot's tip
        feet = [self.influences[:, 0] == foot for foot in self.chains[::2, 3]]
        tips = torch.stack([self.bodies.vertices[:, foot, 2].amax(1) for foot in feet], dim=1)
        return tips.repeat_interleave(2, 1)[:, None]

    @cached_property
    def headroom(self) -> Tensor:  # [B, 1, 1]
        """1 for a body that stands well clear of the ground, and less for a low belly."""
        torso = torch.isin(self.influences[:, 0], self.influences.new_tensor(self.torso))
        belly = self.bodies.vertices[:, torso, 1].amin(1)[:, None, None]
        return (belly / (0.55 * self.leg)).clamp(max=1)

    def clear_of_ground(self, turns: Tensor, transforms: Tensor, root: Tensor) -> Tensor:
        """Rotations with the neck and the tail raised at their base, where they would dig in."""
        turns = turns.clone()
        for lever, raising, clearance in zip(self._levers, (-1, 1), CLEARANCES, strict=True):
            (base, probes, reach), floor = lever, clearance * self.leg.flatten()
            rows = torch.arange(len(turns), device=turns.device)  # of the bodies still too low
            lowest = probes.lowest(probes.among(transforms))
            for _ in range(8):
                depth = floor[rows] - (lowest + root[rows, :, 1]).amin(1)
                rows, depth = rows[depth > 0], depth[depth > 0]
                if not len(rows):
                    break
                # The step fades to nothing at the threshold, so like samples get like results.
                step = (3 * depth / reach[rows]).clamp(max=0.25)
                turns[rows, :, base, 0] += raising * step[:, None]
                joints = self.bodies.joints[rows][:, probes.joints]
                rotations = quaternions(turns[rows][:, :, probes.joints])
                lowest = probes.lowest(_transforms(joints, rotations, probes.parents), rows)
        return quaternions(turns)

    @cached_property
    def _levers(self) -> list[tuple[int, Probes, Tensor]]:
        """For the neck and the tail: the joint at its base, its probes, and its reach [B]."""
        levers = []
        for joints in self.ends:
            chosen = self.sparse[joints[self.influences[self.sparse, 0]]]
            base = int(joints.int().argmax())
            offsets = self.bodies.vertices[:, chosen] - self.bodies.joints[:, base, None]
            levers.append((base, self.probes(chosen), offsets.norm(dim=-1).amax(1)))
        return levers


def _transforms(joints: Tensor, rotations: Tensor, parents: NDArray[np.int32]) -> Tensor:
    each = joints.repeat_interleave(rotations.shape[1], 0), rotations.flatten(0, 1)
    return joint_transforms(*each, parents).unflatten(0, rotations.shape[:2])
