"""Gives hooves, muzzles, ears and tails back the edges that the artist modelled.

Registration needs a smooth target and a stiff template, and both round off whatever is small.
"""

from dataclasses import replace
from itertools import pairwise

import igl
import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import cKDTree

from dartide_core.detail.tangent_space import unit
from dartide_core.mesh.probing import ray_scene
from dartide_core.mesh.raster import Floats, Ints
from dartide_training.geometry import layout as grid
from dartide_training.geometry.anatomy import Anatomy, Limb
from dartide_training.geometry.buds import bud_lofts, grow_buds
from dartide_training.geometry.layout import LEGS, layout
from dartide_training.geometry.target import Mask, Target
from dartide_training.geometry.untangling import fill_crest, neighbour_mean, on_its_side

CRISPNESS = 0.8  # Any nearer to the facets, and they show.
RIM = 0.003  # The height of a hoof's widest ring.
MUZZLE = grid.MOUTH[0] - 2, grid.MOUTH[0] + 5  # The rings over which it begins.
LIP = 0.008  # How far the muzzle may swell.


def sharpen_extremities(x: Floats, target: Target, anatomy: Anatomy) -> Floats:
    x, crisp = fill_crest(x), target.crisper(CRISPNESS)
    _sharpen_head(x, target, crisp, anatomy.body & ~anatomy.fringe)
    for name in LEGS:
        _sharpen_leg(x, np.array(layout().rows[name][1:]), crisp, anatomy.limbs[name])
    if ear := anatomy.limbs.get("ear"):
        anatomy = replace(anatomy, limbs=anatomy.limbs | {"ear": _sliced_straight(ear, crisp)})
    grow_buds(x, bud_lofts(target.crisper(0.9), anatomy), anatomy)
    return on_its_side(x)


def _sharpen_head(x: Floats, target: Target, crisp: Target, skin: Mask) -> None:
    """The head moves as the smoothing would be undone, and the muzzle then swells to the skin."""
    ring, faces = np.zeros((len(x), 1)), layout().faces(("body",))
    for index, row in enumerate(layout().rows["body"]):
        ring[row] = index
    mean = neighbour_mean(faces, len(x))

    def softened(field: Floats, rounds: int) -> Floats:
        for _ in range(rounds):
            field = (field + mean @ field) / 2
        return field

    near = cKDTree(target.points[skin]).query(x, k=8)[1]
    shift = softened((crisp.points - target.points)[skin][near].mean(1), 4)
    x += np.interp(ring, [grid.POLL - 3, grid.POLL + 3, *MUZZLE], [0, 0.6, 0.6, 1]) * shift
    x[layout().midline, 0] = 0
    normals = np.nan_to_num(igl.per_vertex_normals(x, faces))
    normals[layout().midline, 0] = 0
    swelling = np.nan_to_num(_gaps(x, normals, np.full_like(ring, LIP), crisp, skin)).clip(0)
    x += np.interp(ring, MUZZLE, [0, 1]) * softened(swelling * normals, 3)


def _sharpen_leg(x: Floats, rows: Ints, crisp: Target, leg: Limb) -> None:
    """Each ring below the knee moves out or in to the leg's outline, and the sole is flat."""
    skin, rings = leg.members & ~crisp.hair, x[rows[:-3, :-1]]
    ground, index = max(0, crisp.points[skin, 1].min()), np.arange(len(rings))[:, None, None]

    def softened(field: Floats, along: float, around: float) -> Floats:
        result: Floats = gaussian_filter(
            field, (along, around), mode=("nearest", "wrap"), axes=(0, 1)
        )
        return result

    lower = np.interp(index, [grid.KNEE, grid.ANKLE - 2], [0, 1])
    centres = rings.mean(1, keepdims=True)
    rings += lower * (centres + softened(rings - centres, 1, 0.5) * [1, 0, 1] - rings)
    rings[..., 1:2] += np.interp(
        index, index[[-5, -1], 0, 0], [0, ground + RIM - centres[-1, 0, 1]]
    )
    outward = (rings - centres) * [1, 0, 1]
    radius = np.linalg.norm(outward, axis=-1, keepdims=True)
    outward /= radius
    wanted = radius + _gaps(rings, outward, 1.5 * radius, crisp, skin)
    wanted[wanted < 0.3 * radius] = np.nan
    wanted[0] = radius[0]
    for above, own in pairwise(wanted):  # A tilted hoof leaves rays unmet.
        np.copyto(own, above, where=np.isnan(own))
    share = np.interp(index, [3, grid.KNEE, grid.ANKLE - 2], [0, 0.6, 1])
    x[rows[:-3, :-1]] = rings + share * softened(wanted - radius, 0.4, 0.6) * outward
    rim = x[rows[-4]] * [1, 0, 1] + [0, ground, 0]
    centre = rim[1:].mean(0)
    for row, size in zip(rows[-3:], (0.93, 0.5, 0), strict=True):
        x[row] = centre + size * (rim - centre)


def _sliced_straight(ear: Limb, target: Target) -> Limb:
    """Levels that close in on one point would give a blunt ear a nipple."""
    points = target.points
    middle = points[ear.members & (abs(ear.level - 0.4) < 0.15)].mean(0)
    along = (points - middle) @ unit(points[ear.members & (ear.level > 0.8)].mean(0) - middle)
    straight = 0.4 + 0.6 * along / along[ear.members].max()
    share = np.interp(ear.level, [0.15, 0.55], [0, 1])
    return replace(ear, level=ear.level + share * (straight - ear.level))


def _gaps(points: Floats, outward: Floats, reach: Floats, target: Target, skin: Mask) -> Floats:
    """How far out [..., 1] the outermost skin lies from each point, or NaN if beyond its reach."""
    scene = ray_scene(target.points, target.faces[skin[target.faces].all(1)])
    rays = (each.reshape(-1, 3).astype("f4") for each in (points + reach * outward, -outward))
    gaps = reach - scene.run(*rays, output=1)["tfar"].reshape(reach.shape)
    return np.where(gaps > -reach, gaps, np.nan)
