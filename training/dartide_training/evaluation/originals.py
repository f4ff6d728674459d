"""A library's bodies and coats, in the form in which a model's are compared with them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from scipy.spatial import KDTree
from torch import Tensor

from dartide_core.decoder.network import Bodies
from dartide_core.mesh.raster import Floats, Ints, rasterise
from dartide_core.mesh.skinning import quaternions, skin
from dartide_core.mesh.template import Template
from dartide_training.evaluation.ampcd import Ampcd, ampcd, normalised, spread_evenly
from dartide_training.prepared import Prepared

POINTS = 1024  # of each mesh, for Chamfer distances
POSES = 4  # of each of the library's bodies, where its clips hold so many


class Originals:
    def __init__(self, prepared: Prepared) -> None:
        self.prepared = prepared
        self.bodies: dict[str, list[int]] = {}
        for body, (species, _) in enumerate(prepared.names):
            self.bodies.setdefault(species, []).append(body)
        shapes = normalised(torch.from_numpy(prepared.vertices))
        self._points = spread_evenly(shapes.mean(0), POINTS)

    def posed(self, body: int) -> Tensor:  # [POSES or fewer, V, 3]
        """In poses taken evenly from the body's clips."""
        known = self.prepared
        poses = known.poses[known.pose_body == body]
        poses = poses[np.linspace(0, len(poses), min(POSES, len(poses)), endpoint=False, dtype=int)]
        rest = (known.vertices, known.joints, known.weights)
        vertices, joints, weights = (torch.tensor(a[[body] * len(poses)]) for a in rest)
        rotations = quaternions(torch.from_numpy(poses))
        return in_pose(Bodies(vertices, joints, weights, rotations), known.template)

    def ampcd(self, species: str, samples: Tensor) -> Ampcd:  # [A, V, 3] posed
        own = torch.cat([self.posed(body) for body in self.bodies[species]]).to(samples.device)
        return ampcd(normalised(samples[:, self._points]), normalised(own[:, self._points]))

    def weighted(self, scores: dict[str, Ampcd]) -> Ampcd:
        """Each species counts by its share of the bodies."""
        counts = [len(self.bodies[species]) for species in scores]
        return Ampcd(*np.average(list(scores.values()), axis=0, weights=counts).tolist())

    def coats_of(self, bodies: Sequence[int]) -> Ints:
        return np.flatnonzero(np.isin(self.prepared.coat_body, bodies))


def in_pose(bodies: Bodies, template: Template) -> Tensor:  # [B, V, 3] standing on y = 0
    tree = template.influences, template.parents
    posed = skin(bodies.vertices, bodies.joints, bodies.rotations, bodies.weights, *tree)
    posed[..., 1] -= posed[..., 1].amin(1, keepdim=True)
    return posed


def cycled(items: Sequence[int], count: int) -> list[int]:
    return [items[index % len(items)] for index in range(count)]


def on_atlas(prepared: Prepared, template: Template, size: int) -> Prepared:
    """The set with its coats laid out as a model's are. Every library gets an atlas of its own."""
    sized = (Image.fromarray(c).resize((size, size), Image.Resampling.BOX) for c in prepared.coats)
    coats = np.stack([np.asarray(coat) for coat in sized])
    if not np.array_equal(prepared.template.corner_uv, template.corner_uv):
        body = prepared.vertices.mean(0)
        (places, covered), (wanted, _) = (
            _texel_places(each, body, size) for each in (prepared.template, template)
        )
        nearest = np.flatnonzero(covered)[KDTree(places[covered]).query(wanted)[1]]
        coats = coats.reshape(len(coats), -1, 3)[:, nearest]
    faces = {
        name: getattr(template, name)
        for name in ("faces", "corner_faces", "corner_vertex", "corner_uv")
    }
    return replace(prepared, coats=coats, template=replace(prepared.template, **faces))


def _texel_places(template: Template, body: Floats, size: int) -> tuple[Floats, NDArray[np.bool_]]:
    """Where each texel [S, S] lies on the body's left half, and whether it is outside a gutter."""
    uv = template.corner_uv[template.corner_faces] * size
    fragments = rasterise(np.pad(uv, [(0, 0), (0, 0), (0, 1)]), size)
    places, covered = np.zeros((size, size, 3)), np.zeros((size, size), bool)
    places.reshape(-1, 3)[fragments.pixel] = fragments.interpolate(body, template.faces)
    places[..., 0] = np.abs(places[..., 0])
    covered.flat[fragments.pixel] = True
    return places[*ndimage.distance_transform_edt(~covered, None, False, True)], covered
