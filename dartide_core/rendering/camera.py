"""A camera that looks at the origin, with parameters that gradient descent can move."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Camera:
    """Centre a body on the origin first. A picture spans -1 to 1, rightward and downward.

    SAOR fixes the field of view. Here it is free, and apart from the size in the picture.
    """

    azimuth: Tensor  # [B] radians: 0 is in front of the animal, pi / 2 on its left
    elevation: Tensor  # [B] radians above it
    roll: Tensor  # [B] radians by which the picture's content turns anticlockwise
    zoom: Tensor  # [B] half pictures to a unit of length at the origin
    right: Tensor  # [B] where the origin is in the picture
    down: Tensor  # [B]
    perspective: Tensor  # [B] one over the distance to the origin; 0 is orthographic

    @classmethod
    def of(
        cls,
        azimuth: Tensor,
        elevation: Tensor | float = 0,
        roll: Tensor | float = 0,
        zoom: Tensor | float = 1,
        right: Tensor | float = 0,
        down: Tensor | float = 0,
        perspective: Tensor | float = 0,
    ) -> "Camera":
        others = elevation, roll, zoom, right, down, perspective
        return cls(azimuth, *(torch.zeros_like(azimuth) + each for each in others))

    @classmethod
    def unpack(cls, values: Tensor) -> "Camera":  # [B, 7] in the order of the fields
        return cls(*values.unbind(-1))

    def pack(self) -> Tensor:  # [B, 7]
        return torch.stack(list(vars(self).values()), dim=-1)

    @property
    def rotation(self) -> Tensor:  # [B, 3, 3] rows point right, up and at the viewer
        sin, cos, level = self.azimuth.sin(), self.azimuth.cos(), self.elevation.cos()
        right = torch.stack([cos, torch.zeros_like(cos), -sin], dim=-1)
        back = torch.stack([sin * level, self.elevation.sin(), cos * level], dim=-1)
        up = torch.linalg.cross(back, right)
        sin, cos = self.roll.sin()[:, None], self.roll.cos()[:, None]
        return torch.stack([cos * right - sin * up, sin * right + cos * up, back], dim=1)

    def project(self, points: Tensor) -> Tensor:  # [B, N, 3] -> [B, N, 4]
        """Right, down, depth behind the origin, and how much perspective magnifies the point."""
        x, y, z = (self.rotation @ points.mT).unbind(1)
        magnified = 1 / (1 - self.perspective[:, None] * z).clamp(min=0.05)
        scale = self.zoom[:, None] * magnified
        across, down = self.right[:, None] + x * scale, self.down[:, None] - y * scale
        return torch.stack([across, down, -z, magnified], dim=-1)
