"""What can be seen of any mesh, as dense samples with outward normals.

The mesh may be open, inside out, or made of overlapping pieces and alpha-cut cards.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.spatial import cKDTree

from dartide_core.detail.tangent_space import unit
from dartide_core.gltf.reader import Scene
from dartide_core.mesh.normals import area_vectors
from dartide_core.mesh.probing import hemisphere, openness, ray_scene, sample
from dartide_core.mesh.raster import Floats, Ints
from dartide_core.points.cloud import Frame
from dartide_core.spec.errors import DartideError

Mask = NDArray[np.bool_]

SURFACE_POINTS = 16384
SHEET = 0.004  # Half the thickness given to what has none, on an object of unit area.
PATCH = 0.025  # Samples of one triangle within a cell this wide are seen or hidden together.


@dataclass(frozen=True, eq=False)
class Soup:
    """All of a scene's triangles, in a cloud's frame."""

    frame: Frame
    corners: Floats  # [F, 3, 3]
    paint: Floats  # [F, 3, 5] at each corner, its place in the coat and its tint
    surface: Ints  # [F]
    coats: tuple[tuple[Image.Image, ...], ...]  # each surface's

    @classmethod
    def of(cls, scene: Scene) -> "Soup":
        parts = scene.surfaces
        paint = np.concatenate([np.hstack([s.uv, s.tints])[s.faces] for s in parts])
        surface = np.repeat(np.arange(len(parts)), [len(s.faces) for s in parts])
        frame, corners = _framed(np.concatenate([s.vertices[s.faces] for s in parts]))
        return cls(frame, corners, paint, surface, tuple(s.coats for s in parts))

    @classmethod
    def unpainted(cls, corners: Floats) -> "Soup":
        white, count = Image.new("RGBA", (1, 1), "white"), len(corners)
        return cls(*_framed(corners), np.ones((count, 3, 5)), np.zeros(count, int), ((white,),))

    @property
    def mesh(self) -> tuple[Floats, Ints]:
        return self.corners.reshape(-1, 3), np.arange(3 * len(self.corners)).reshape(-1, 3)

    def colours(self, face: Ints, barycentric: Floats, coat: int = 0) -> Floats:  # [N, 4] 0 to 1
        paint = np.einsum("nk,nkc->nc", barycentric, self.paint[face])
        result = np.ones((len(face), 4))
        for number, coats in enumerate(self.coats):
            own = self.surface[face] == number
            result[own] = sample(np.asarray(coats[coat], np.float32), paint[own, :2]) / 255
        result[:, :3] *= paint[:, 2:]
        return result


@dataclass(frozen=True, eq=False)
class Skin:
    """In random order. A sheet has samples on both sides, each a little way out."""

    points: Floats  # [N, 3]
    normals: Floats  # [N, 3]
    lift: Floats  # [N] how far each was moved out
    face: Ints  # [N]
    barycentric: Floats  # [N, 3]

    @property
    def surface(self) -> Floats:  # [N, 6]
        return np.hstack([self.points, self.normals])

    def distances(self, places: Floats) -> Floats:  # [Q] negative inside
        """To the solid parts by their normals, and to thin ones as if they had no inside."""
        bare = self.points - self.lift[:, None] * self.normals
        tree = cKDTree(bare)
        gaps, near = tree.query(places, 4, eps=0.1)
        heights = np.einsum("qkc,qkc->qk", places[:, None] - bare[near], self.normals[near])
        # Part of the gap to the nearest sample lies along the surface.
        grain = 2 * tree.query(bare[:500], 2)[0][:, 1].mean()
        lengths = np.maximum(np.sqrt((gaps[:, 0] ** 2 - grain**2).clip(0)), np.abs(heights[:, 0]))
        thin = self.lift[near] > 0
        inside = ((heights * ~thin).sum(1) < 0) & (thin.sum(1) < 2)
        result = np.where(inside, -lengths, lengths)
        if self.lift.any():
            gaps = cKDTree(bare[self.lift > 0]).query(places, distance_upper_bound=0.1)[0]
            result = np.minimum(result, gaps - 1.1 * self.lift.max())
        return result


def skin_of(soup: Soup, count: int) -> Skin:
    """About `count` samples, less those that are hidden or transparent."""
    random, vectors = np.random.default_rng(0), area_vectors(*soup.mesh)
    areas = np.linalg.norm(vectors, axis=1)
    face = random.choice(len(areas), count, p=areas / areas.sum())
    barycentric = random.dirichlet([1, 1, 1], count)
    opaque = soup.colours(face, barycentric)[:, 3] > 0.5
    clear = np.bincount(face, ~opaque, len(areas)) > 0.1 * np.bincount(face, None, len(areas))
    face, barycentric = face[opaque], barycentric[opaque]
    if not len(face):
        raise DartideError("it is wholly transparent")
    points = np.einsum("nk,nkc->nc", barycentric, soup.corners[face])

    cells = np.ravel_multi_index(((points + 1) / PATCH).astype(int).T, [int(2 / PATCH)] * 3)
    _, first, patch = np.unique(cells * len(areas) + face, return_index=True, return_inverse=True)
    lift = SHEET * np.sqrt(areas.sum() * opaque.mean())
    sides = _sides(soup, ~clear | clear.all(), points[first], face[first], lift)
    normals, seen, thin = sides[0][patch], sides[1][patch], sides[2][patch]
    solid, sheet = np.flatnonzero(seen & ~thin), np.flatnonzero(seen & thin)
    own, outward = _wrapped(points[sheet], normals[sheet], lift, random)
    order = random.permutation(len(solid) + len(own))
    rows, normals = np.r_[solid, sheet[own]][order], np.vstack([normals[solid], outward])[order]
    lifts = lift * thin[rows]
    return Skin(
        points[rows] + lifts[:, None] * normals, normals, lifts, face[rows], barycentric[rows]
    )


def _sides(
    soup: Soup, blocking: Mask, points: Floats, face: Ints, lift: float
) -> tuple[Floats, Mask, Mask]:
    """Each point's outward normal, whether it can be seen, and whether it has no body behind it."""
    (vertices, faces), outward = soup.mesh, unit(area_vectors(*soup.mesh))
    scene, normals = ray_scene(vertices, faces[blocking]), outward[face]
    front, back = (openness(scene, points, side * normals) for side in (1, -1))
    fronts, backs = (np.bincount(face, side, len(faces))[blocking] for side in (front, back))
    outward, normals = outward[blocking], np.where((back > front)[:, None], -normals, normals)
    # Behind a thin part, rays escape or land on the outside of something else.
    behind, votes = (points - 1.5 * lift * normals).astype("f4"), []
    for rays in hemisphere(-normals, 8):
        struck = scene.run(behind, rays)
        frontal = np.einsum("nc,nc->n", outward[struck], rays) < 0
        lit = np.where(frontal, fronts[struck], backs[struck]) > 0.05 * (fronts + backs)[struck]
        votes.append((struck < 0) | lit)
    seen = np.maximum(front, back) > 0
    thin = (np.mean(votes, axis=0) > 0.55) | (np.minimum(front, back) > 0.1) | ~blocking[face]
    return normals, seen, thin


def _wrapped(
    points: Floats, normals: Floats, lift: float, random: np.random.Generator
) -> tuple[Ints, Floats]:
    """Rows and directions that lead to a sheet's two faces and its rim, and not into the sheet."""
    if len(points) < 6:
        return np.zeros(0, int), np.zeros((0, 3))
    rows = np.tile(np.arange(len(points)), 4)
    across = unit(np.cross(normals, random.normal(size=normals.shape)))
    directions = np.vstack([normals, -normals, across, -across])
    places = points[rows] + lift * directions
    gaps, near = cKDTree(points).query(places, 6)
    clear = np.einsum("nkc,nc->nk", places[:, None] - points[near], directions).min(1) > 0.4 * lift
    kept = clear & (gaps[:, 0] > 0.8 * lift)
    return rows[kept], directions[kept]


def surface_of(scene: Scene) -> NDArray[np.float32]:
    """A mesh as a fixed shape: positions in the file's units and normals, [SURFACE_POINTS, 6]."""
    return _surface(Soup.of(scene))


def surface_of_triangles(corners: Floats) -> NDArray[np.float32]:  # [F, 3, 3]
    return _surface(Soup.unpainted(corners))


def _surface(soup: Soup) -> NDArray[np.float32]:
    surface = np.resize(skin_of(soup, 3 * SURFACE_POINTS).surface, (SURFACE_POINTS, 6))
    surface[:, :3] = surface[:, :3] * soup.frame.length + soup.frame.centre
    return surface.astype(np.float32)


def _framed(corners: Floats) -> tuple[Frame, Floats]:
    if not np.isfinite(corners).all():
        raise DartideError("it has vertices that are not finite")
    sides = corners[:, 1:] - corners[:, :1]
    if not np.cross(sides[:, 0], sides[:, 1]).any():
        raise DartideError("its triangles have no area")
    frame = Frame.around(corners.reshape(-1, 3).astype(float))
    return frame, frame.enter(corners)
