"""glTF's tangent space: x along u, y toward the top of the picture, z along the normal."""

import numpy as np
from numpy.typing import NDArray

from dartide_core.detail.half import sum_by, uv_areas
from dartide_core.mesh.normals import cross, smooth_normals
from dartide_core.mesh.raster import Floats
from dartide_core.mesh.template import Template


def unit(vectors: Floats) -> Floats:
    """Zero stays zero."""
    return vectors / np.sqrt(np.einsum("...c,...c->...", vectors, vectors)).clip(1e-30)[..., None]


def tangents(template: Template, vertices: Floats) -> NDArray[np.float32]:  # [U, 4]
    """Unit tangents across the smooth normals, and the sign w of the bitangent w (n x t).

    Mirrored triangles must not share corners, as they do not in a level's template.
    """
    corners, count = template.corner_faces.ravel(), len(template.corner_vertex)
    uv = template.corner_uv[template.corner_faces].astype(np.float64)
    areas = uv_areas(uv)
    rise = np.roll(uv[..., 1], -1, axis=1) - np.roll(uv[..., 1], 1, axis=1)
    along = np.einsum("fk,fkc->fc", rise * np.sign(areas)[:, None], vertices[template.faces])
    each = np.column_stack([along, areas]).repeat(3, axis=0)
    sums = np.stack([sum_by(corners, column, count) for column in each.T], axis=1)
    normals = smooth_normals(vertices, template.faces)[template.corner_vertex].astype(np.float64)
    across = cross(normals, sums[:, :3])
    unmapped = ~across.any(axis=1)  # The corner's triangles cover no texel: any tangent will do.
    across[unmapped] = cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)])[unmapped]
    sign = np.where(sums[:, 3] > 0, -1, 1)  # v runs down the picture.
    return np.column_stack([unit(cross(across, normals)), sign]).astype(np.float32)


def encode(wanted: Floats, normal: Floats, tangent: Floats) -> NDArray[np.uint8]:
    """The colours [P, 3] that shade as `wanted`, given interpolated normals and tangents [P, 4].

    Interpolated axes are not quite square to one another, so this inverts them as they are.
    """
    n, t, w = unit(normal), unit(tangent[:, :3]), np.sign(tangent[:, 3:])
    b = unit(cross(n, t))
    duals = cross(b, n), w * cross(n, t), cross(t, b)
    local = unit(np.stack([np.einsum("pc,pc->p", wanted, dual) for dual in duals]).T)
    local[:, 2] = local[:, 2].clip(0.1)  # Engines that store only x and y take z as positive.
    return np.rint(127.5 + 127.5 * unit(local)).astype(np.uint8)
