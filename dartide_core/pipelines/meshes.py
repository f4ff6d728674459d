"""Animals as PyTorch3D's `Meshes`, where that package is installed."""

from __future__ import annotations  # PyTorch3D's builds may be for older Pythons.

from collections.abc import Iterable
from typing import TYPE_CHECKING

import torch

if TYPE_CHECKING:
    from pytorch3d.structures import Meshes

    from dartide_core.pipelines.animal import Animal


def to_pytorch3d(animals: Iterable[Animal], posed: bool = True) -> Meshes:
    """One closed, textured mesh for each animal, in its sampled pose or else its neutral stand.

    The axes stay glTF's, which PyTorch3D's world shares. Its v runs upward, and ours downward.
    """
    from pytorch3d.renderer import TexturesUV
    from pytorch3d.structures import Meshes

    herd = list(animals)
    if not herd:
        return Meshes([], [])
    textures = TexturesUV(
        maps=[torch.tensor(a.coat) / 255 for a in herd],
        faces_uvs=[torch.tensor(a.template.corner_faces).long() for a in herd],
        verts_uvs=[torch.tensor(a.template.corner_uv * [1, -1] + [0, 1]).float() for a in herd],
        align_corners=False,  # 0 and 1 are the coat's edges, not its outer texels' centres
    )
    return Meshes(
        verts=[torch.tensor(a.posed if posed else a.body.vertices) for a in herd],
        faces=[torch.tensor(a.template.faces).long() for a in herd],
        textures=textures,
    )
