"""The reverse of drawing: from pictures back onto the coat."""

import torch
import torch.nn.functional as F
from torch import Tensor

from dartide_core.mesh.raster import rasterise
from dartide_core.mesh.template import Template
from dartide_core.rendering.renderer import View, sample

HIDDEN = 2.5  # pixels' widths behind the nearest surface


class Lifter:
    """Both flanks share the atlas, so what is seen on either is mirrored onto the other."""

    def __init__(self, template: Template, size: int, device: torch.device) -> None:
        uv = torch.tensor(template.corner_uv[template.corner_faces] * size)
        texels = rasterise(F.pad(uv, (0, 1)).numpy(), size)
        faces = torch.tensor(template.faces[texels.face], dtype=torch.long, device=device)
        mirror = torch.tensor(template.mirror, dtype=torch.long, device=device)
        self.size, self.texel = size, torch.tensor(texels.pixel, device=device)
        self.corners = torch.cat([faces, mirror[faces]])  # [2T, 3]
        self.barycentric = torch.tensor(texels.barycentric, device=device).float().repeat(2, 1)

    @torch.no_grad()
    def __call__(self, view: View, pictures: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        """Colours [B, C, S, S] and their weights [B, 1, S, S]: 0 if unseen, 1 if seen squarely.

        The pictures and masks may be finer than the view. Erode a mask to keep background out.
        """
        a, b, c = (view.vertices.index_select(1, corner) for corner in view.renderer.faces.T)
        areas, normals = torch.linalg.cross(b - a, c - a), torch.zeros_like(view.vertices)
        for corner in view.renderer.faces.T:
            normals.index_add_(1, corner, areas)
        facing = F.normalize(normals, dim=-1) @ view.camera.rotation[:, 2, :, None]
        known = torch.cat([view.projected[..., :3], facing], dim=-1)
        texels = torch.stack(
            [
                F.embedding_bag(self.corners, each, per_sample_weights=self.barycentric, mode="sum")
                for each in known
            ]
        )
        places, depth, facing = texels.split([2, 1, 1], dim=-1)
        nearest, covered = sample(torch.cat([view.depth, view.covered], 1), places).split(1, -1)
        behind = (depth - nearest / covered.clamp(min=1e-6)) * view.camera.zoom[:, None, None]
        seen = (behind * view.size / 2 < HIDDEN) & (covered > 0)
        seen &= places.abs().amax(-1, keepdim=True) < 1
        weights = seen * facing.clamp(min=0).square()
        found = weights * sample(torch.cat([pictures * masks, masks], dim=1), places)
        atlas = found.new_zeros(len(found), found.shape[2], self.size**2)
        atlas[:, :, self.texel] = found.unflatten(1, (2, -1)).sum(1).mT
        colours, weights = atlas.unflatten(2, (self.size, -1)).split([pictures.shape[1], 1], dim=1)
        return colours / weights.clamp(min=1e-6), weights
