"""First guesses of cameras, by matching each mask with outlines drawn from all round."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from dartide_core.rendering.camera import Camera
from dartide_core.rendering.renderer import Renderer, View
from dartide_training.pictures.form import Known, centred

SIZE, GRID = 48, 24  # pixels of an outline, as drawn and as compared
SPAN = 2.2  # radii to each side
PERSPECTIVE = 0.25
SHADING = 1.5  # against the mask

Marks = Callable[[View], list[Tensor]]


@dataclass(frozen=True)
class Outlines:
    """Masks with their place and size taken out."""

    shapes: Tensor  # [N, C * GRID * GRID] the mask, and any marks within it
    centres: Tensor  # [N, 2]
    radii: Tensor  # [N] root mean square

    @classmethod
    def of(cls, masks: Tensor, *marks: Tensor) -> "Outlines":  # [N, 1, S, S], each [N, C, S, S]
        """`marks` are premultiplied."""
        layers = torch.cat([masks, *marks], dim=1)
        layers = F.interpolate(layers, SIZE, mode="bilinear", antialias=True)
        masks = layers[:, :1]
        places, weights = _grid(SIZE).flatten(0, 1), F.normalize(masks.flatten(1), p=1)
        centres = weights @ places
        radii = (weights @ places.square().sum(1) - centres.square().sum(1)).clamp(min=1e-6).sqrt()
        grids = centres[:, None, None] + SPAN * radii[:, None, None, None] * _grid(2 * GRID)
        shapes = F.grid_sample(layers, grids, align_corners=False)
        return cls(F.avg_pool2d(shapes, 4, 2, 1).flatten(1), centres, radii)


def shading(masks: Tensor, colours: Tensor) -> Tensor:
    """Premultiplied colours as marks, against each picture's own mean."""
    mean = colours.sum((2, 3), True) / masks.sum((2, 3), True).clamp(min=1e-3)
    return SHADING * (colours - mean * masks) / (mean.mean(1, True) + 0.1)


def _grid(size: int) -> Tensor:  # [size, size, 2]
    ramp = (torch.arange(size) + 0.5) / size * 2 - 1
    return torch.stack(torch.meshgrid(ramp, ramp, indexing="xy"), dim=-1)


def _all_round(
    renderer: Renderer,
    vertices: Tensor,
    azimuths: int,
    elevations: tuple[float, ...],
    marks: Marks = lambda view: [],
) -> tuple[Camera, Outlines]:
    turns = (torch.arange(azimuths) + 0.5) * 2 * torch.pi / azimuths
    azimuth, elevation = torch.cartesian_prod(turns, torch.tensor(elevations)).T
    zoom = 0.9 / vertices.norm(dim=1).max()
    camera = Camera.of(azimuth, elevation, zoom=zoom, perspective=PERSPECTIVE)
    view = renderer(vertices.expand(len(azimuth), -1, -1), camera, SIZE)
    return camera, Outlines.of(view.silhouette, *marks(view))


def likeness(known: Known, masks: Outlines) -> Tensor:
    """Logits for a blend of the known bodies, by how well each explains the masks."""
    renderer, errors = Renderer(known.template, masks.shapes.device), []
    for half in known.proportions.vertices:
        vertices = known.whole(centred(half, known.shares(half)))
        _, drawn = _all_round(renderer, vertices, 14, (0.2,))
        errors.append(torch.cdist(masks.shapes, drawn.shapes).amin(1).log().mean())
    logits = -20 * torch.stack(errors)
    return (logits - logits.max()).clamp(min=-6)


def guess(
    renderer: Renderer, vertices: Tensor, masks: Outlines, avoid: Tensor | None, marks: Marks
) -> Camera:
    """The best view of a body [V, 3] for each mask, away from some azimuths [N, A]."""
    camera, drawn = _all_round(renderer, vertices, 32, (0, 0.2, 0.45, 0.7), marks)
    errors = torch.cdist(masks.shapes, drawn.shapes)
    if avoid is not None:
        errors += 1000 * ((avoid[..., None] - camera.azimuth).cos() > 0.87).any(1)
    best = errors.argmin(1)
    values, ratio = camera.pack()[best], masks.radii / drawn.radii[best]
    values[:, 3] *= ratio
    values[:, 4:6] = masks.centres - drawn.centres[best] * ratio[:, None]
    return Camera.unpack(values)
