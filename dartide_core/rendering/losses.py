"""SAOR's losses (thesis section 2.2). Pictures are [B, C, H, W]; each loss is one number for each.

Its part balance has no use here, because the parts are a fixed joint tree.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from dartide_core.rendering.contours import Edges


def _mean(values: Tensor, weights: Tensor) -> Tensor:  # [B, C, H, W], [B, 1, H, W] -> [B, C, 1, 1]
    total = weights.sum((2, 3), keepdim=True).clamp(min=1e-6)
    return (values * weights).sum((2, 3), keepdim=True) / total


def pyramid(pictures: Tensor, levels: int = 4) -> list[Tensor]:
    """The pictures, and then blurred at half the size, again and again."""
    found = [pictures]
    for _ in range(levels - 1):
        found.append(F.avg_pool2d(found[-1], 4, stride=2, padding=1))
    return found


def silhouette_loss(silhouette: Tensor, mask: Tensor, levels: int = 4) -> Tensor:
    """Squared error, averaged over a pyramid so that an outline feels a distant one."""
    errors = [each.square().mean((1, 2, 3)) for each in pyramid(silhouette - mask, levels)]
    return torch.stack(errors).mean(0)


def colour_loss(colour: Tensor, silhouette: Tensor, picture: Tensor, mask: Tensor) -> Tensor:
    """Squared error where both show the animal. `colour` is premultiplied; `picture` is not."""
    error = (colour - picture * silhouette).square()
    return _mean(error, mask * (silhouette > 0)).mean((1, 2, 3))


def perceptual_loss(
    rendered: Tensor, picture: Tensor, features: Callable[[Tensor], list[Tensor]] = pyramid
) -> Tensor:
    """Squared error of features of two pictures on one background. SAOR's come from VGG-16."""
    pairs = zip(features(rendered), features(picture), strict=True)
    return torch.stack([(a - b).square().flatten(1).mean(1) for a, b in pairs]).mean(0)


def depth_loss(depth: Tensor, estimate: Tensor, weights: Tensor) -> Tensor:
    """L1 after the best scale and shift of the estimate, as in SAOR's code; the thesis says L2."""
    depth, estimate = depth - _mean(depth, weights), estimate - _mean(estimate, weights)
    scale = _mean(depth * estimate, weights) / _mean(estimate.square(), weights).clamp(min=1e-12)
    return _mean((depth - scale.detach() * estimate).abs(), weights).flatten()


def laplacian_loss(values: Tensor, edges: Edges) -> Tensor:  # [B, V, C]
    """The mean squared distance from a vertex to the mean of its neighbours.

    Give it displacements to keep the detail that a body already has.
    """
    first, second = torch.from_numpy(edges.ends).long().to(values.device)
    own, other = torch.cat([first, second]), torch.cat([second, first])
    total = torch.zeros_like(values).index_add(1, own, values.index_select(1, other))
    return (total / own.bincount()[:, None] - values).square().sum(2).mean(1)


def normal_loss(vertices: Tensor, faces: Tensor, edges: Edges) -> Tensor:  # [B, V, 3], [F, 3]
    """One minus the mean cosine between the normals of neighbouring faces."""
    a, b, c = (vertices.index_select(1, corner) for corner in faces.T)
    normals = F.normalize(torch.linalg.cross(b - a, c - a), dim=-1)
    first, second = torch.from_numpy(edges.faces).to(vertices.device)
    return 1 - (normals.index_select(1, first) * normals.index_select(1, second)).sum(2).mean(1)
