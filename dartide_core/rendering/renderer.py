"""Silhouette, depth and colour of a closed mesh, with gradients to its vertices and the camera.

SAOR blends 25 faces at every pixel. Here numpy finds the one visible face, torch interpolates on
it, and only pixels on an outline are blended, which costs a small fraction of that on a CPU.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dartide_core.mesh.raster import Floats, Ints, rasterise
from dartide_core.mesh.template import Template
from dartide_core.rendering.camera import Camera
from dartide_core.rendering.contours import Blend, Edges, find_crossings


class Renderer:
    def __init__(self, template: Template, device: torch.device) -> None:
        self.template, self.edges = template, Edges.of(template.faces)
        self.faces = torch.tensor(template.faces, dtype=torch.long, device=device)  # [F, 3]
        self.uv = torch.tensor(template.corner_uv[template.corner_faces], device=device)

    def __call__(self, vertices: Tensor, camera: Camera, size: int) -> "View":  # [B, V, 3]
        projected = camera.project(vertices)
        flat = (projected[..., :2] + 1) * (size / 2)
        # Depth times magnification is linear across a triangle in the picture, as depth is not.
        order = projected[..., 2:3] * projected[..., 3:]
        placed = torch.cat([flat, order], dim=-1).detach().double().cpu().numpy()
        found = [self._visible(points, size, index) for index, points in enumerate(placed)]
        fragments, crossings = (
            torch.from_numpy(np.hstack(each)).to(vertices.device)
            for each in zip(*found, strict=True)
        )
        blend = Blend.of(flat.flatten(0, 1), crossings, size)
        return View(self, size, vertices, camera, projected, fragments[0], fragments[1], blend)

    def _visible(self, points: Floats, size: int, index: int) -> tuple[Ints, Ints]:
        """Covered pixels with their faces, and crossings, numbered through the batch."""
        faces = self.template.faces
        x, y = np.ascontiguousarray(points.T[:2]).take(faces.T, axis=1)
        front = (x[2] - x[0]) * (y[1] - y[0]) > (x[1] - x[0]) * (y[2] - y[0])
        shown = faces[front]
        fragments = rasterise(points.take(shown, axis=0), size)
        depth = np.full(size * size, np.inf)
        depth[fragments.pixel] = fragments.interpolate(points[:, 2:], shown)[:, 0]
        crossings = find_crossings(points, self.edges.contour(front), depth, size)
        crossings[:2] += index * len(points)
        crossings[3:] += index * size * size
        pixel, face = fragments.pixel + index * size * size, np.flatnonzero(front)[fragments.face]
        return np.stack([pixel, face]), crossings


@dataclass(frozen=True)
class View:
    """B bodies as their cameras see them. Pictures are [B, C, size, size], and zero where empty.

    Each is computed when first asked for. Colours are premultiplied by the silhouette.
    """

    renderer: Renderer
    size: int
    vertices: Tensor  # [B, V, 3]
    camera: Camera
    projected: Tensor  # [B, V, 4], see Camera.project
    pixel: Tensor  # [P] those whose centres are covered, numbered through the batch
    face: Tensor  # [P]
    blend: Blend

    @cached_property
    def covered(self) -> Tensor:
        """1 where a pixel's centre is on the body. It has no gradient."""
        return self._picture(self.projected.new_ones(len(self.pixel), 1), smooth=False)

    @cached_property
    def silhouette(self) -> Tensor:
        return self._picture(self.projected.new_ones(len(self.pixel), 1))

    @cached_property
    def depth(self) -> Tensor:
        """Behind the origin, at the covered pixels. Outlines are not blended."""
        return self._picture(self._interpolate(self.projected[..., 2:3]), smooth=False)

    def painted(self, values: Tensor) -> Tensor:  # [B, V, C]
        """Any values on the vertices, such as colours or normals."""
        return self._picture(self._interpolate(values))

    def textured(self, coats: Tensor) -> Tensor:  # [B, C, S, S], or [1, C, S, S] for all
        """Unlit and bilinear. A coat much finer than the picture should be reduced first."""
        uv = (self.renderer.uv.index_select(0, self.face) * self._barycentric[..., None]).sum(1)
        counts = self._owner.bincount(minlength=len(coats)).tolist()
        grids = (2 * uv - 1).split(counts if len(coats) > 1 else [len(uv)])
        colours = [
            sample(coat[None], grid[None])[0] for coat, grid in zip(coats, grids, strict=True)
        ]
        return self._picture(torch.cat(colours))

    @cached_property
    def _owner(self) -> Tensor:  # [P]
        return self.pixel // self.size**2

    def _at_corners(self, values: Tensor) -> Tensor:  # [B, V, C] -> [P, 3, C]
        corners = self.renderer.faces[self.face] + self._owner[:, None] * values.shape[1]
        return values.flatten(0, 1).index_select(0, corners.flatten()).unflatten(0, (-1, 3))

    @cached_property
    def _barycentric(self) -> Tensor:  # [P, 3] corrected for perspective
        x, y, _, magnified = self._at_corners(self.projected).unbind(-1)
        x = (x + 1) * (self.size / 2) - (self.pixel % self.size + 0.5)[:, None]
        y = (y + 1) * (self.size / 2) - (self.pixel // self.size % self.size + 0.5)[:, None]
        weights = (torch.linalg.cross(y, x) * magnified).clamp(min=1e-9)
        return weights / weights.sum(1, keepdim=True)

    def _interpolate(self, values: Tensor) -> Tensor:  # [B, V, C] -> [P, C]
        return (self._at_corners(values) * self._barycentric[..., None]).sum(1)

    def _picture(self, values: Tensor, smooth: bool = True) -> Tensor:  # [P, C]
        shape = len(self.projected), self.size, self.size, values.shape[1]
        pixels = values.new_zeros(shape).flatten(0, 2).index_copy(0, self.pixel, values)
        return (self.blend(pixels) if smooth else pixels).view(shape).permute(0, 3, 1, 2)


def sample(pictures: Tensor, places: Tensor) -> Tensor:  # [B, C, H, W], [B, N, 2] -> [B, N, C]
    """Bilinear, at places from -1 to 1."""
    found = F.grid_sample(pictures, places[:, None], padding_mode="border", align_corners=False)
    return found[:, :, 0].mT
