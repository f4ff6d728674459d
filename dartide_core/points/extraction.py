"""From a cloud's field to a closed, textured mesh."""

from dataclasses import dataclass

import fast_simplification
import numpy as np
import xatlas
from numpy.typing import NDArray
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components
from skimage.measure import marching_cubes

from dartide_core.detail.texels import cover
from dartide_core.mesh.raster import Floats, Ints
from dartide_core.points.cloud import REACH, Cloud
from dartide_core.points.field import Field
from dartide_core.spec.errors import DartideError

PITCH = 0.24  # of the grid, in spacings
MOST_CELLS = 320  # along a side
SPECK = 0.004  # A piece with a smaller share of the vertices is dropped.
PAINTED = 512  # The field has no finer detail, so a larger coat is enlarged from this.


@dataclass(frozen=True)
class Unwrapped:
    corner_vertex: Ints  # [U]
    corner_faces: Ints  # [F, 3]
    corner_uv: Floats  # [U, 2]


def surface(field: Field, cloud: Cloud) -> tuple[Floats, Ints]:
    """Marching cubes. H is asked on a grid twice as coarse first, and then only near its zero."""
    pitch = max(PITCH * cloud.spacing, np.ptp(cloud.positions, axis=0).max() / MOST_CELLS)
    reach = max(REACH * cloud.spacing, 3 * pitch)
    low = cloud.positions.min(0) - reach - 2 * pitch
    cells = np.ceil((cloud.positions.max(0) + reach - low) / (2 * pitch)).astype(int) + 2
    places = low + 2 * pitch * np.indices(cells).reshape(3, -1).T
    band = np.isfinite(cloud.gaps(places, reach))
    coarse = np.zeros(len(places), np.float32)
    coarse[band] = field.distances_at(cloud, places[band])
    volume = _doubled(_filled(coarse.reshape(cells), band.reshape(cells), reach))
    wanted = np.abs(volume) < 1.15 * pitch
    wanted[::2, ::2, ::2] = False
    volume[wanted] = field.distances_at(cloud, low + pitch * np.argwhere(wanted))
    if not volume.min() < 0:
        raise DartideError("its points enclose nothing")
    volume[np.abs(volume) < 0.01 * pitch] = 0.01 * pitch  # so that no triangle lacks an area
    vertices, faces, *_ = marching_cubes(np.pad(volume, 1, constant_values=reach), 0)
    return _without_specks(low + pitch * (vertices.astype(float) - 1), faces)


def decimated(vertices: Floats, faces: Ints, triangles: int) -> tuple[Floats, Ints]:
    """Its thresholds are absolute, and suit a mesh of about this size."""
    for haste in 5, 9:
        if len(faces) > triangles:
            vertices, faces = fast_simplification.simplify(
                vertices, faces, target_count=triangles, agg=haste
            )
    # A thin part may collapse into pairs of triangles that lie back to back.
    _, same, counts = np.unique(np.sort(faces), axis=0, return_inverse=True, return_counts=True)
    return _compact(vertices, faces[counts[same] == 1])


def unwrapped(vertices: Floats, faces: Ints, size: int) -> Unwrapped:
    atlas, charts, packing = xatlas.Atlas(), xatlas.ChartOptions(), xatlas.PackOptions()
    packing.resolution, packing.padding = min(size, PAINTED), 1
    atlas.add_mesh(100 * vertices.astype(np.float32), faces.astype(np.uint32))
    atlas.generate(charts, packing)
    corner_vertex, corner_faces, uv = atlas[0]
    return Unwrapped(corner_vertex.astype(int), corner_faces.astype(int), uv)


def painted(
    field: Field, cloud: Cloud, vertices: Floats, atlas: Unwrapped, size: int
) -> NDArray[np.uint8]:  # [S, S, 3] with S at most PAINTED
    """G at each texel and each corner. The rest copy the nearest, so that no seam shows."""
    size, corners = min(size, PAINTED), vertices[atlas.corner_vertex]
    fragments = cover(atlas.corner_uv[atlas.corner_faces], size)
    column, row = (atlas.corner_uv * size).astype(int).clip(0, size - 1).T
    pixels = np.concatenate([row * size + column, fragments.pixel])
    places = np.concatenate([corners, fragments.interpolate(corners, atlas.corner_faces)])
    texels, bare = np.zeros((size, size, 3), np.uint8), np.ones((size, size), bool)
    texels.reshape(-1, 3)[pixels] = to_bytes(field.colours_at(cloud, places))
    bare.flat[pixels] = False
    return texels[*ndimage.distance_transform_edt(bare, None, False, True)]


def to_bytes(colours: Floats) -> NDArray[np.uint8]:
    return np.rint(255 * colours.clip(0, 1)).astype(np.uint8)


def _filled(distances: Floats, band: NDArray[np.bool_], reach: float) -> Floats:
    """Beyond the band, the region at the grid's corner is outside. Others follow their shore."""
    regions, count = ndimage.label(~band)
    shores = ndimage.grey_dilation(regions, 3)[band]
    signs = np.sign(np.bincount(shores, np.sign(distances[band]), count + 1) + 0.5)
    signs[regions.flat[0]] = 1
    return np.where(band, distances, reach * signs[regions]).astype(np.float32)


def _doubled(volume: Floats) -> Floats:
    """Trilinear, with a new sample between each two."""
    for _ in range(3):
        finer = np.empty((2 * len(volume) - 1, *volume.shape[1:]), np.float32)
        finer[::2], finer[1::2] = volume, (volume[1:] + volume[:-1]) / 2
        volume = np.moveaxis(finer, 0, 2)
    return np.ascontiguousarray(volume)


def _without_specks(vertices: Floats, faces: Ints) -> tuple[Floats, Ints]:
    """Cavities go too: their volume is negative."""
    ends = faces[:, :2].ravel(), faces[:, 1:].ravel()
    links = sparse.coo_matrix((np.ones(len(ends[0]), bool), ends), (len(vertices),) * 2)
    piece = connected_components(links, directed=False)[1]
    a, b, c = vertices[faces.T]
    volumes = np.bincount(piece[faces[:, 0]], np.einsum("fc,fc->f", np.cross(a, b), c))
    sizes = np.bincount(piece) * (volumes > 0)
    return _compact(vertices, faces[(sizes > SPECK * sizes.sum())[piece[faces[:, 0]]]])


def _compact(vertices: Floats, faces: Ints) -> tuple[Floats, Ints]:
    used, renumbered = np.unique(faces, return_inverse=True)
    return vertices[used], renumbered.reshape(-1, 3)
