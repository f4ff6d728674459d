"""New poses from the library's: softened, mirrored, and looking about."""

import torch
from torch import Tensor

from dartide_core.mesh.template import mirrored_joints
from dartide_training.denoiser import species_of
from dartide_training.prepared import Prepared

# Deviations of pitch, yaw and roll in radians. Joints of one name move together.
FIDGETS = {
    "neck": (0.015, 0.07, 0),
    "head": (0.07, 0.12, 0.04),
    "ear": (0.1, 0.1, 0.06),
    "tail": (0.02, 0.06, 0.06),
}


def draw_poses(
    prepared: Prepared, bodies: Tensor, generator: torch.Generator
) -> Tensor:  # [B, K, 3]
    names, count = prepared.template.joint_names, len(bodies)
    owners, species = torch.from_numpy(prepared.pose_body), torch.tensor(species_of(prepared.names))
    own = (owners == bodies[:, None]) + 0.1 * (species[owners] == species[bodies, None])
    poses = torch.from_numpy(prepared.poses)[torch.multinomial(own, 1, generator=generator)[:, 0]]
    poses *= 1 - 0.35 * torch.rand(count, 1, 1, generator=generator)
    for word, spread in FIDGETS.items():
        joints = [i for i, name in enumerate(names) if name.startswith(word)]
        noise = torch.randn(count, 1, 3, generator=generator).clamp(-2, 2)
        poses[:, joints] += noise * torch.tensor(spread)
    flipped = mirrored(poses, names)
    return torch.where(torch.rand(count, 1, 1, generator=generator) < 0.5, poses, flipped)


def mirrored(poses: Tensor, names: tuple[str, ...]) -> Tensor:  # [B, K, 3]
    return poses[:, mirrored_joints(names)] * torch.tensor([1, -1, -1])
