"""Levels of detail: triangles chosen once on a guide, then fitted to each body like it."""

import numpy as np
from numpy.typing import NDArray

from dartide_core.detail.collapse import NEVER, collapse
from dartide_core.detail.half import Half, sum_by
from dartide_core.detail.tangent_space import encode, tangents
from dartide_core.detail.texels import cover, spread
from dartide_core.mesh.body import Body
from dartide_core.mesh.normals import area_vectors, smooth_normals
from dartide_core.mesh.raster import Floats, Fragments, Ints
from dartide_core.mesh.template import Template

FEWEST = 500  # triangles; with fewer, ears and tails go
FIT_SIZE = 128  # The two surfaces are compared at the texels of an atlas of this size.
UNBENT = (128, 128, 255)


class Simplifier:
    """Its triangles depend on the template and the guide alone, and suit bodies like the guide."""

    def __init__(self, template: Template, guide: Body) -> None:
        self._template = template
        self._full = Half.of(template, guide.vertices)
        self._history = collapse(template, guide, FEWEST // 2)
        self.fewest = max(FEWEST, 2 * int((self._history.end == NEVER).sum()))

    def level(self, triangles: int) -> "Level":
        """The finest level with no more than so many triangles."""
        if triangles >= len(self._template.faces):
            return Level(self._template, self._full, self._full)
        if triangles < self.fewest:
            raise ValueError(f"this body needs at least {self.fewest} triangles, not {triangles}")
        return Level(self._template, self._full, self._history.down_to(triangles // 2))


class Level:
    """A smaller template, on the joints and the atlas of the full one."""

    def __init__(self, template: Template, full: Half, half: Half) -> None:
        self.template, self.kept = half.whole(template)
        self._source, self._full, self._half = template, full, half
        self._pairs: dict[int, tuple[Fragments, Fragments]] = {}
        self._gutters: dict[int, Ints] = {}

    def body(self, full: Body) -> Body:
        """The kept vertices, moved along their normals to win back the volume cut off."""
        template, (fine, coarse) = self.template, self._pair(FIT_SIZE)
        start = full.vertices[self.kept].astype(np.float64)
        vectors = area_vectors(start, template.faces)
        gaps = fine.interpolate(full.vertices, self._full.vertex[self._full.faces])
        gaps = gaps - coarse.interpolate(start, template.faces)
        lost = np.einsum("pc,pc->p", gaps, vectors[coarse.face])  # volume
        lost = sum_by(coarse.face, lost, len(vectors))
        lost /= np.bincount(coarse.face, minlength=len(vectors)).clip(1)

        def around(values: Floats) -> Floats:
            return sum_by(template.faces.ravel(), values.repeat(3), len(start))

        normals = smooth_normals(start, template.faces)
        facing = np.linalg.norm([around(axis) for axis in vectors.T], axis=0)
        facing = np.maximum(facing, around(np.linalg.norm(vectors, axis=1)) / 2)  # at sharp tips
        lost = around(lost)
        moved = start + normals * ((lost + lost[template.mirror]) / facing)[:, None]
        return Body(_settle(moved, start, template), full.joints, full.weights[self.kept])

    def normal_map(self, full: Body, size: int) -> NDArray[np.uint8]:  # [size, size, 3]
        """Shades this level of the body as the full body. One map serves both sides."""
        template, vertices = self.template, self.body(full).vertices
        fine, coarse = self._pair(size)
        wanted = smooth_normals(full.vertices, self._source.faces)[self._full.vertex]
        normals = smooth_normals(vertices, template.faces)
        colours = encode(
            fine.interpolate(wanted, self._full.faces),
            coarse.interpolate(normals, template.faces),
            coarse.interpolate(tangents(template, vertices), template.corner_faces),
        )
        if size not in self._gutters:
            self._gutters[size] = spread(coarse.pixel, size).astype(np.int32)
        return np.vstack([colours, np.array(UNBENT, np.uint8)]).take(self._gutters[size], axis=0)

    def _pair(self, size: int) -> tuple[Fragments, Fragments]:
        """The texels that both surfaces cover: on the full one, and on this level's left half."""
        if size not in self._pairs:
            fine, coarse = (cover(half.uv[half.faces], size) for half in (self._full, self._half))
            pixel, a, b = np.intersect1d(fine.pixel, coarse.pixel, True, return_indices=True)
            self._pairs[size] = (
                Fragments(pixel, fine.face[a], fine.barycentric[a].astype(np.float32, "F")),
                Fragments(pixel, coarse.face[b], coarse.barycentric[b].astype(np.float32, "F")),
            )
        return self._pairs[size]


def _settle(moved: Floats, start: Floats, template: Template) -> NDArray[np.float32]:
    """Exactly mirrored, with no vertex across the mirror plane, and standing on y = 0."""
    x, y, z = ((moved + moved[template.mirror] * [-1, 1, 1]) / 2).T
    x = np.sign(start[:, 0]) * np.maximum(x * np.sign(start[:, 0]), np.abs(start[:, 0]) / 2)
    y = np.maximum(y, start[:, 1] / 2)
    y = (y - y.min()) * y.max() / np.ptp(y)
    return np.stack([x, y, z], axis=1).astype(np.float32)
