"""Mirrors the fitted halves into whole, closed bodies on one `Template`."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dartide_core.decoder.network import FLAT_SUPPORT
from dartide_core.mesh.raster import Floats, Ints
from dartide_core.mesh.template import Template
from dartide_training.geometry import skeleton
from dartide_training.geometry.atlas import Atlas
from dartide_training.geometry.buds import flat_map
from dartide_training.geometry.layout import BUDS, PARTS, TINES, layout


@dataclass(frozen=True)
class Halves:
    """Whole bodies list the left half's vertices, midline included, and then the right's."""

    source: Ints  # [V] into the layout
    right: NDArray[np.bool_]  # [V]
    mirror: Ints  # [V]

    def faces(self, half: Ints) -> Ints:  # [F, 3] into the layout -> [2 F, 3]
        left = np.searchsorted(self.source[~self.right], half)
        return np.concatenate([left, self.mirror[left][:, ::-1]])

    def whole(self, half: Floats) -> Floats:  # [..., V', 3] -> [..., V, 3]
        return half[..., self.source, :] * np.where(self.right[:, None], [-1, 1, 1], 1)


def halves() -> Halves:
    left = np.unique(layout().faces())
    sided = np.flatnonzero(~np.isin(left, layout().midline))
    mirror = np.concatenate([np.arange(len(left)), sided])
    mirror[sided] = len(left) + np.arange(len(sided))
    return Halves(np.r_[left, left[sided]], np.arange(len(mirror)) >= len(left), mirror)


def roots() -> Ints:  # [V, 2]
    sides, pairs = halves(), np.arange(layout().count)[:, None].repeat(2, 1)
    for name in (name for name in BUDS if name not in ("tail", "ear")):
        rim = layout().rows["horn" if name in TINES else name][0]
        pairs[layout().vertices(name)] = rim[[0, -1 if BUDS[name].on_midline else len(rim) // 2]]
    left = np.searchsorted(sides.source[~sides.right], pairs[sides.source])
    return np.where(sides.right[:, None], sides.mirror[left], left)


def flat_maps() -> tuple[Ints, Floats]:
    """For each vertex of a bud that may be absent: itself, its bud, and the vertices that place it
    when flat, [N, 2 + M]; and their weights [N, M]."""
    left, rows, shares = np.unique(layout().faces()), [], []
    for number, name in enumerate(name for name in BUDS if name not in ("tail", "ear")):
        own, weights = flat_map(name)
        support = np.argsort(-np.abs(weights[:, left]), axis=1, kind="stable")[:, :FLAT_SUPPORT]
        rows.append(
            np.column_stack([np.searchsorted(left, own), np.full(len(own), number), support])
        )
        shares.append(np.take_along_axis(weights[:, left], support, axis=1))
    return np.concatenate(rows), np.concatenate(shares)


def assemble(atlas: Atlas, weights: Floats) -> Template:
    """From weights [N, V', K] on the half."""
    sides = halves()
    faces = sides.faces(atlas.faces[atlas.used])
    uv = np.concatenate([atlas.uv[atlas.used], atlas.uv[atlas.used][:, ::-1]])
    keys = np.column_stack([faces.ravel(), uv.reshape(-1, 2)])
    corners, corner_faces = np.unique(keys, axis=0, return_inverse=True)
    influences = np.argsort(-weights.mean(0), axis=1, kind="stable")[:, :4]
    influences = influences[sides.source]
    return Template(
        faces=faces.astype(np.int32),
        mirror=sides.mirror.astype(np.int32),
        corner_faces=corner_faces.reshape(-1, 3).astype(np.int32),
        corner_vertex=corners[:, 0].astype(np.int32),
        corner_uv=corners[:, 1:].astype(np.float32),
        influences=np.where(sides.right[:, None], skeleton.MIRROR[influences], influences).astype(
            np.int32
        ),
        parents=skeleton.PARENTS,
        joint_names=skeleton.NAMES,
    )


def atlas_of(template: Template) -> Atlas:
    """The inverse of `assemble`, but for the triangles of no area."""
    count, parts = len(template.faces) // 2, np.zeros(layout().count, int)
    for index, name in enumerate(PARTS):
        parts[layout().vertices(name)] = index
    faces, uv = halves().source[template.faces[:count]], template.corner_uv[template.corner_faces]
    return Atlas(faces, uv[:count].astype(float), parts[faces].max(1), np.ones(count, bool))


def four_weights(template: Template, weights: Floats) -> Floats:  # [N, V', K] -> [N, V, 4]
    sides = halves()
    left = np.where(sides.right[:, None], template.influences[sides.mirror], template.influences)
    kept = np.take_along_axis(weights[:, sides.source], left[None], axis=2)
    result: Floats = kept / kept.sum(-1, keepdims=True)
    return result
