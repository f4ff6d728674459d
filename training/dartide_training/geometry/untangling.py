"""Irons out the folds and ripples that a fit leaves."""

import numpy as np
from scipy import sparse
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import cKDTree

from dartide_core.detail.tangent_space import unit
from dartide_core.mesh.raster import Floats, Ints
from dartide_training.geometry.layout import BUDS, LEGS, POLL, SHOULDER, layout
from dartide_training.geometry.subdivision import edges_of, hinges

CLEARANCE = 0.0012
CREST = 7  # spokes
ROUNDS = 40
SHARPEST = 0.35  # The least cosine between neighbouring faces.


def fair(x: Floats, faces: Ints) -> Floats:
    """Even out neighbouring face normals, then move the body's vertices to agree with them.

    Where the rings run askew to the surface's curvature, their triangles look like saw teeth.
    """
    x, free = x.copy(), np.zeros((len(x), 1))
    free[layout().vertices("body")] = 1
    free[np.concatenate([layout().rows[leg][row] for leg in LEGS for row in (1, 2, 3)])] = 1
    for name in BUDS:  # A bud that lies flat is part of the skin.
        rim, *_, tip = layout().rows[name]
        if np.linalg.norm(x[tip[0]] - x[rim].mean(0)) < 0.4 * np.ptp(x[rim], axis=0).max():
            free[layout().vertices(name)] = free[rim[0]]
    one, other = hinges(faces)[0].T // 3
    one, other = np.r_[one, other], np.r_[other, one]
    corners = sparse.csr_matrix(
        (np.ones(faces.size), (faces.ravel(), np.arange(faces.size))), (len(x), faces.size)
    )
    shares = free / np.asarray(corners.sum(1)).clip(1)
    normals = _normals(x, faces)
    for _ in range(3):
        likeness = np.exp(-((normals[one] - normals[other]) ** 2).sum(1) / 1.2)
        normals = unit(
            normals + sparse.csr_matrix((likeness, (one, other)), (len(faces),) * 2) @ normals
        )
    for _ in range(12):
        heights = ((x[faces].mean(1, keepdims=True) - x[faces]) * normals[:, None]).sum(
            -1, keepdims=True
        )
        x += shares * (corners @ (heights * normals[:, None]).reshape(-1, 3))
    return on_its_side(x)


def fill_crest(x: Floats) -> Floats:
    """On a thin neck the midline can sink between the two sides. Arch those rings over it."""
    x, rows = x.copy(), np.array(layout().rows["body"][SHOULDER : POLL - 1])
    rings = x[rows[:, : CREST + 1]]
    up = unit(np.cross(np.gradient(x[rows].mean(1), axis=0), [1, 0, 0]))[:, None]
    heights = ((rings - rings[:, -1:]) * up).sum(-1, keepdims=True)
    top = heights.max(1, keepdims=True)
    sunken = gaussian_filter1d(2.0 * (top - heights[:, :1] > 0.002), 0.8, axis=0).clip(0, 1)
    angles = np.linspace(0, np.pi / 2, CREST + 1)[:, None]
    arch = rings[:, -1:] * (1 - (1 - np.sin(angles)) * [1, 0, 0]) + top * np.cos(angles) * up
    x[rows[:, : CREST + 1]] = rings + sunken * (gaussian_filter1d(arch, 0.5, axis=0) - rings)
    return x


def on_its_side(x: Floats) -> Floats:
    """Above the ground, and clear of the mirror plane but for the midline."""
    x = x.clip([CLEARANCE, 0, -np.inf])
    x[layout().midline, 0] = 0
    return x


def _normals(x: Floats, faces: Ints) -> Floats:
    return unit(np.cross(x[faces[:, 1]] - x[faces[:, 0]], x[faces[:, 2]] - x[faces[:, 0]]))


def neighbour_mean(faces: Ints, count: int) -> sparse.csr_matrix:  # [V, V]
    edges = edges_of(faces)[0]
    links = sparse.csr_matrix((np.ones(len(edges)), edges.T), (count, count))
    links += links.T
    return sparse.diags(1 / np.asarray(links.sum(1)).ravel().clip(1)) @ links


def untangle(x: Floats, buds: list[str], samples: Floats) -> Floats:
    """Relax the vertices of sharp creases, and of faces that oppose the skin's samples [P, 6]."""
    template, x = layout(), x.copy()
    faces = template.faces(("body", *LEGS), opened=tuple(buds))
    mean = neighbour_mean(faces, len(x))
    sides, hinge = hinges(faces)
    one, other = sides.T // 3
    free = np.ones(len(x))
    free[[vertex for name in buds for vertex in template.rows[name][0]]] = 0.25
    tree = cKDTree(samples[:, :3])
    by_plane = np.isin(faces, template.midline).sum(1) == 2
    for _ in range(ROUNDS):
        normals = _normals(x, faces)
        bad = np.zeros(len(x))
        bad[hinge[(normals[one] * normals[other]).sum(1) < SHARPEST]] = 1
        bad[faces[by_plane & (normals[:, 0] < -0.8)]] = 1
        skin = samples[tree.query(x[faces].mean(1), k=3)[1], 3:]
        bad[faces[(skin * normals[:, None]).sum(-1).max(1) < -0.1]] = 1
        if not bad.any():
            break
        x += (free * np.maximum(bad, mean @ bad) / 2)[:, None] * (mean @ x - x)
        x[template.midline, 0] = 0
    # Spokes crowd together at the rump, where small errors between them show as pleats.
    for row in template.rows["body"][1:5]:
        mirrored = np.concatenate([x[row], x[row[-2:0:-1]] * [-1, 1, 1]])
        once = gaussian_filter1d(mirrored, 1.3, axis=0, mode="wrap")
        x[row] = (2 * once - gaussian_filter1d(once, 1.3, axis=0, mode="wrap"))[: len(row)]
    return x
