"""Linear blend skinning on a joint tree whose bind rotations are all the identity."""

from functools import lru_cache, partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


def quaternions(turns: Tensor) -> Tensor:  # [..., 3] rotation vectors -> [..., 4] xyzw
    x, y, z = turns.unbind(-1)
    angle = (x * x + y * y + z * z + 1e-20).sqrt()  # so that no turn at all has a gradient too
    scale = (angle / 2).sin() / angle
    return torch.stack([x * scale, y * scale, z * scale, (angle / 2).cos()], dim=-1)


def rotation_vectors(rotations: Tensor) -> Tensor:  # [..., 4] xyzw -> [..., 3]
    axis, cosine = rotations.split([3, 1], dim=-1)
    half = torch.atan2(axis.norm(dim=-1, keepdim=True), cosine)
    result: Tensor = 2 * axis / torch.sinc(half / torch.pi)
    return result


def matrices(rotations: Tensor) -> Tensor:  # [..., 4] xyzw -> [..., 3, 3]
    return _matrices(rotations.movedim(-1, 0)).movedim((0, 1), (-2, -1))


def _matrices(rotations: Tensor) -> Tensor:  # [4, ...] -> [3, 3, ...]
    x, y, z, w = rotations.contiguous()
    entries = [
        *(0.5 - y * y - z * z, x * y - z * w, x * z + y * w),
        *(x * y + z * w, 0.5 - x * x - z * z, y * z - x * w),
        *(x * z - y * w, y * z + x * w, 0.5 - x * x - y * y),
    ]
    return 2 * torch.stack(entries).unflatten(0, (3, 3))


def joint_transforms(
    joints: Tensor,  # [B, K, 3] at rest
    rotations: Tensor,  # [B, K, 4] relative to the parent
    parents: NDArray[np.int32],  # [K]
) -> Tensor:  # [B, K, 3, 4] from rest to posed
    """Each joint turns about its own position, so the identity pose moves nothing."""
    # With the batch as the last axis, this is several times faster than 3 x 3 matrix products.
    turn, pivots = _matrices(rotations.permute(2, 1, 0)), joints.permute(2, 1, 0).contiguous()
    local = torch.cat([turn, (pivots - (turn * pivots).sum(1))[:, None]], dim=1)  # [3, 4, K, B]
    levels, order = _levels(tuple(parents.tolist()), joints.device)
    world: list[Tensor] = []
    for members, above in levels:
        own = local.index_select(2, members)
        if world:
            parent = world[-1].index_select(2, above)
            own = (parent[:, :3, None] * own).sum(1)
            own[:, 3] += parent[:, 3]
        world.append(own)
    return torch.cat(world, dim=2).index_select(2, order).permute(3, 2, 0, 1)


@lru_cache(16)
@torch.inference_mode(False)  # Training may use them later.
def _levels(
    parents: tuple[int, ...], device: torch.device
) -> tuple[list[tuple[Tensor, Tensor]], Tensor]:
    """The joints at each depth, with their parents' places one level up; and each joint's place."""
    index = partial(torch.tensor, dtype=torch.long, device=device)
    levels, above = [], [-1]
    while members := [joint for joint, parent in enumerate(parents) if parent in above]:
        levels.append((index(members), index([above.index(parents[joint]) for joint in members])))
        above = members
    return levels, torch.cat([members for members, _ in levels]).argsort()


def skin(
    vertices: Tensor,  # [B, V, 3]
    joints: Tensor,  # [B, K, 3]
    rotations: Tensor,  # [B, K, 4]
    weights: Tensor,  # [B, V, 4]
    influences: NDArray[np.int32],  # [V, 4]
    parents: NDArray[np.int32],  # [K]
) -> Tensor:  # [B, V, 3]
    """Thesis Eq. 2.3 and 2.4, with a joint tree in place of loose parts and no per-part scale."""
    index = torch.tensor(influences, dtype=torch.long, device=weights.device)
    return blend(vertices, joint_transforms(joints, rotations, parents), weights, index)


def blend(vertices: Tensor, transforms: Tensor, weights: Tensor, influences: Tensor) -> Tensor:
    """Move each vertex by its weighted mean of the joints' transforms [B, K, 3, 4]."""
    dense = dense_weights(weights, influences, transforms.shape[1])
    blended = (transforms.flatten(2).mT @ dense.mT).unflatten(1, (3, 4))  # [B, 3, 4, V]
    moved = (blended[:, :, :3] * vertices.mT.contiguous()[:, None]).sum(2) + blended[:, :, 3]
    return moved.mT.contiguous()


def dense_weights(weights: Tensor, influences: Tensor, joints: int) -> Tensor:  # [B, V, K]
    dense = weights.new_zeros(*weights.shape[:2], joints)
    return dense.scatter_add_(2, influences.expand_as(weights), weights)


def product(a: Tensor, b: Tensor) -> Tensor:  # [..., 4] each, xyzw: the rotation b, then a
    (u, s), (v, t) = a.split([3, 1], dim=-1), b.split([3, 1], dim=-1)
    vector = s * v + t * u + torch.linalg.cross(u, v)
    return torch.cat([vector, s * t - (u * v).sum(-1, keepdim=True)], dim=-1)
