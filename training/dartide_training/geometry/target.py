"""A library body as the smooth, visible surface that the template should match."""

from dataclasses import dataclass, replace

import igl
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import cKDTree

from dartide_core.gltf.reader import Scene
from dartide_core.mesh.probing import openness, ray_scene, sample
from dartide_core.mesh.raster import Floats, Ints
from dartide_training.geometry.landmarks import Landmarks
from dartide_training.geometry.subdivision import edges_of, hinges, smooth, split_corners

Mask = NDArray[np.bool_]

AREA = 2.2  # Every body is scaled to this, which makes it about 1 long.
FACES = 30_000  # Subdivide until there are at least this many.
TOUCHING = 0.02


@dataclass(frozen=True)
class Target:
    scale: float  # metres to one unit
    origin: Floats  # [3] in the file's space
    points: Floats  # [V, 3]
    modelled: Floats  # [V, 3] the same points on the artist's own facets
    normals: Floats  # [V, 3] toward the open side
    areas: Floats  # [V]
    openness: Floats  # [V] the share of the sky that a point sees
    hair: Mask  # [V] part of an alpha-cut card
    opaque: Mask  # [V]
    piece: Ints  # [V] the connected piece, where 0 is the body itself
    faces: Ints  # [F, 3]
    paint: Floats  # [F, 3, 5] at each corner, its place in the coat and its tint
    surface: Ints  # [F] into the scene's surfaces
    graph: sparse.csr_matrix  # [V, V] edge lengths, with loose parts tied on

    @property
    def skin(self) -> Mask:
        return ~self.hair & (self.openness > 0.06)

    def crisper(self, share: float) -> "Target":
        """Part of the way back from the smooth surface to the facets."""
        return replace(self, points=self.points + share * (self.modelled - self.points))

    def distances(self, sources: Ints) -> Floats:
        """Along the surface, from the nearest source."""
        result: Floats = dijkstra(self.graph, directed=False, indices=sources, min_only=True)
        return result

    def inside(self, grid: Floats) -> Mask:  # [..., 3] -> [...]
        """By winding number, which tolerates holes and overlapping pieces."""
        solid = self.faces[~self.hair[self.faces].all(1)]
        winding = igl.fast_winding_number(self.points, solid, grid.reshape(-1, 3))
        result: Mask = np.abs(winding).reshape(grid.shape[:-1]) > 0.5
        return result

    def nearest(self, point: Floats) -> int:
        return int(
            np.where(self.skin, np.linalg.norm(self.points - point, axis=1), np.inf).argmin()
        )


def make_target(scene: Scene, marks: Landmarks) -> Target:
    corners = np.concatenate([s.vertices[s.faces] for s in scene.surfaces])
    paint = np.concatenate([np.hstack([s.uv, s.tints])[s.faces] for s in scene.surfaces])
    surface = np.concatenate([np.full(len(s.faces), i) for i, s in enumerate(scene.surfaces)])
    hair = _hair(scene, corners, paint[..., :2], surface)
    solid = corners[~hair].reshape(-1, 3)
    low, high = solid.min(0), solid.max(0)
    origin = np.array([(low[0] + high[0]) / 2, low[1], (low[2] + high[2]) / 2])
    scale = float(np.sqrt(_areas(corners[~hair]).sum() / AREA))
    vertices, faces = _weld((corners - origin) / scale, hair[:, None].repeat(3, 1))
    # A two-sided card is often stored as the same triangle twice.
    kept = np.sort(np.unique(np.sort(faces, axis=1), axis=0, return_index=True)[1])
    kept = kept[_areas(vertices[faces[kept]]) > 1e-12]
    faces, paint, surface, hair = faces[kept], paint[kept], surface[kept], hair[kept]
    if marks.lips and marks.mouth:
        vertices = _shut(vertices, faces, *(np.array([marks.mouth, *marks.lips]) - origin) / scale)

    levels = max(1, int(np.ceil(np.log(FACES / len(faces)) / np.log(4))))
    points, modelled, faces = smooth(vertices, faces, levels)
    for _ in range(levels):
        paint = split_corners(paint)
    surface, hair = surface.repeat(4**levels), hair.repeat(4**levels)
    points[:, 1] = points[:, 1].clip(0)

    def onto_points(values: Floats | Mask) -> Floats:
        return np.bincount(faces.ravel(), values.repeat(3), len(points)).astype(float)

    normals = np.nan_to_num(igl.per_vertex_normals(points, faces))
    blockers = ray_scene(points, faces[~hair])
    front, back = (openness(blockers, points, side * normals) for side in (1, -1))
    opaque = ~hair | (_alpha(scene, paint[..., :2].mean(1), surface) > 0.5)
    piece = _pieces(faces, len(points))
    piece = np.argsort(np.argsort(-np.bincount(piece, onto_points(_areas(points[faces]) * ~hair))))[
        piece
    ]
    return Target(
        scale=scale,
        origin=origin,
        points=points,
        modelled=modelled,
        normals=np.where((back > 2 * front + 0.1)[:, None], -normals, normals),
        areas=onto_points(_areas(points[faces])) / 3,
        openness=np.maximum(front, back),
        hair=onto_points(hair) > 0,
        opaque=onto_points(opaque) > onto_points(~opaque),
        piece=piece,
        faces=faces,
        paint=paint,
        surface=surface,
        graph=_graph(points, faces, piece),
    )


def left(points: Floats) -> Floats:
    """Fold points onto the +X side."""
    return np.column_stack([np.abs(points[:, 0]), points[:, 1:]])


def _areas(triangles: Floats) -> Floats:
    sides = triangles[:, 1:] - triangles[:, :1]
    result: Floats = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1) / 2
    return result


def _weld(corners: Floats, group: Floats | Ints | Mask) -> tuple[Floats, Ints]:
    keys: Floats = np.column_stack([corners.reshape(-1, 3), group.reshape(corners.size // 3, -1)])
    _, first, index = np.unique(keys.round(4) + 0.0, axis=0, return_index=True, return_inverse=True)
    return keys[first, :3], index.reshape(-1, 3)


def _pieces(faces: Ints, count: int) -> Ints:
    edges = edges_of(faces)[0]
    links = sparse.coo_matrix((np.ones(len(edges)), edges.T), (count, count))
    result: Ints = connected_components(links, directed=False)[1]
    return result


def _shut(vertices: Floats, faces: Ints, corner: Floats, upper: Floats, lower: Floats) -> Floats:
    """Swing the lower jaw up about the corner of the mouth, in the complex plane z + iy."""
    place, top, bottom = ((p - corner) @ [0, 1j, 1] for p in (vertices, upper, lower))
    gape = np.angle(top / bottom)
    below = np.angle(top / np.where(place == 0, top, place)) - gape / 2
    share = (below > 0) * np.clip(2.5 - 1.5 * below, 0, 1) * (np.abs(place) < 1.6 * abs(bottom))
    piece = _pieces(faces, len(vertices))
    for loose in np.argsort(-np.bincount(piece))[1:]:  # Teeth go whole, with their jaw.
        share[piece == loose] = share[piece == loose].max()
    # A little past shut, since smoothing draws the lips apart again.
    moved = place * (np.exp(1.2j * gape * share) - 1)
    return vertices + np.column_stack([0 * share, moved.imag, moved.real])


def _alpha(scene: Scene, uv: Floats, surface: Ints) -> Floats:
    alpha = np.ones(len(uv))
    for index, part in enumerate(scene.surfaces):
        image = np.asarray(part.coats[0])[..., 3:] / 255
        alpha[surface == index] = sample(image, uv[surface == index])[:, 0]
    return alpha


def _hair(scene: Scene, corners: Floats, uv: Floats, surface: Ints) -> Mask:
    """Faces that are noticeably transparent, and the small loose pieces that mostly are."""
    vertices, faces = _weld(corners / np.ptp(corners), surface.repeat(3))
    piece = _pieces(faces, len(vertices))[faces[:, 0]]
    probes = split_corners(split_corners(uv)).mean(1)
    clear = (_alpha(scene, probes, surface.repeat(16)) < 0.5).reshape(-1, 16).mean(1)
    areas = np.bincount(piece, _areas(corners))
    cards = (np.bincount(piece, clear * _areas(corners)) > 0.03 * areas) & (areas < areas.max())
    result: Mask = cards[piece] | (clear > 0.1)
    return result


def _graph(points: Floats, faces: Ints, piece: Ints) -> sparse.csr_matrix:
    def lengths(edges: Ints) -> sparse.csr_matrix:
        length = np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1) + 1e-9
        return sparse.csr_matrix((length, edges.T), (len(points),) * 2)

    # The other diagonal of each pair of triangles makes distances depend less on direction.
    links = [edges_of(faces)[0], np.roll(faces, 1, axis=1).ravel()[hinges(faces)[0]]]
    held, loose = piece == 0, [np.flatnonzero(piece == each) for each in range(1, piece.max() + 1)]
    while loose:  # An ear may be loose on a head that is itself loose.
        anchors = np.flatnonzero(held)
        tree = cKDTree(points[anchors])
        found = [(members, *tree.query(points[members])) for members in loose]
        reach = max(TOUCHING, min(gap.min() for _, gap, _ in found))
        for members, gap, nearest in found:
            if gap.min() <= reach:
                links.append(np.stack([members, anchors[nearest]], 1)[gap <= gap.min() + 0.003])
                held[members] = True
        loose = [members for members in loose if not held[members[0]]]
    return lengths(np.unique(np.sort(np.concatenate(links), axis=1), axis=0))
