"""Paints the shared atlas from a body's own coats, and describes its texels."""

from dataclasses import dataclass

import igl
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from dartide_core.detail.tangent_space import unit
from dartide_core.gltf.reader import Scene
from dartide_core.mesh.probing import ray_scene, sample
from dartide_core.mesh.raster import Floats, Fragments, Ints, rasterise
from dartide_training.geometry.anatomy import Anatomy
from dartide_training.geometry.atlas import CELLS, CHARTS, GUTTER, Atlas
from dartide_training.geometry.layout import EYE, LEGS, PARTS, TINES, layout
from dartide_training.geometry.target import Target

HAIR_HEIGHT = 0.02
HAIR_LAYERS = 3
FREEST = 0.55  # Any more slide stretches fur into streaks.


@dataclass(frozen=True)
class Texels:
    atlas: Atlas
    fragments: Fragments
    nearest: Ints  # [S, S] the fragment that each texel copies, which fills the gutters

    def on(self, x: Floats) -> tuple[Floats, Floats]:
        """The place and normal [P, 3] of each fragment on a fitted half."""
        normals = np.nan_to_num(igl.per_vertex_normals(x, self.atlas.faces[self.atlas.used]))
        values = self.fragments.interpolate(np.hstack([x, normals]), self.atlas.faces)
        return values[:, :3], unit(values[:, 3:])


def make_texels(atlas: Atlas, size: int) -> Texels:
    on_skin = np.isin(atlas.faces, atlas.faces[atlas.used]).min(1)  # Sockets fill as gutters do.
    corners = np.pad(atlas.uv * size, [(0, 0), (0, 0), (0, 1)]) * on_skin[:, None, None]
    fragments = rasterise(corners, size)
    index = np.full((size, size), -1)
    index.flat[fragments.pixel] = np.arange(len(fragments.pixel))
    return Texels(
        atlas, fragments, index[*ndimage.distance_transform_edt(index < 0, None, False, True)]
    )


def bake(
    scene: Scene, target: Target, anatomy: Anatomy, x: Floats, texels: Texels
) -> NDArray[np.uint8]:
    """Every coat of the body, [T, S, S, 3]: the nearest skin, under any hair that covers it."""
    points, normals = texels.on(x)
    part = texels.atlas.part[texels.fragments.face]
    face, at = np.zeros(len(points), int), np.zeros_like(points)
    skin = np.any(
        [anatomy.body, *(anatomy.limbs[leg].members & target.skin for leg in LEGS)], axis=0
    )
    buds = {
        PARTS.index(name): limb.members for name, limb in anatomy.limbs.items() if name not in LEGS
    }
    buds |= {
        PARTS.index(name): anatomy.limbs["horn"].members
        for name in TINES
        if "horn" in anatomy.limbs
    }
    for soft in {PARTS.index("ear"), PARTS.index("tail")} & set(buds):  # These blend into the skin.
        buds[soft] = buds[soft] | skin
    groups = [(part == index, members) for index, members in buds.items()]
    for chosen, members in [(~np.isin(part, list(buds)), skin), *groups]:
        faces = np.flatnonzero(members[target.faces].all(1))
        _, nearest, at[chosen] = igl.point_mesh_squared_distance(
            points[chosen], target.points, target.faces[faces]
        )
        face[chosen] = faces[nearest]
    layers = [(np.arange(len(points)), face, at), *_hair_layers(target, points, normals)]
    lookups = [
        (index, target.surface[face], _paint(target, face, at)) for index, face, at in layers
    ]

    coats = np.zeros((len(scene.surfaces[0].coats), len(points), 3))
    for number, coat in enumerate(coats):
        for depth, (index, surface, paint) in enumerate(lookups):
            for each in np.unique(surface):
                image = np.asarray(scene.surfaces[each].coats[number], np.float32)
                uv, tint = np.hsplit(paint[surface == each], [2])
                colour, where = sample(image, uv, order=3), index[surface == each]
                cover = (colour[:, 3:] / 128 - 0.5).clip(0, 1) if depth else 1
                coat[where] += cover * (tint * colour[:, :3] - coat[where])
    if anatomy.added_eye:
        _paint_eye(coats, points, x[layout().rows["body"][EYE[0]][EYE[1]]], anatomy.added_eye)
    return coats.clip(0, 255).round().astype(np.uint8)[:, texels.nearest]


def slack(size: int) -> Floats:  # [S, S, 2]
    """How freely markings may slide in u and v: never over a seam, on the face or on a hoof."""
    result = np.zeros((size, size, 2))
    cells = (np.arange(size) + 0.5) * CELLS / size

    def ramp(low: float, high: float, width: float) -> Floats:
        inside = (np.minimum(cells - low, high - cells) - GUTTER) / width
        result: Floats = np.sin(inside.clip(0, 1) * np.pi / 2)
        return result

    left, top, right, bottom = CHARTS["torso"]
    along = ramp(left, right, 6)
    # Legs join the torso two thirds of the way down. Stripes may slide along the spine.
    result[..., 0] += ramp(top - 9, 0.68 * bottom, 6)[:, None] * along
    result[..., 1] += ramp(top, 0.68 * bottom, 6)[:, None] * along
    for leg in LEGS:
        left, top, right, bottom = CHARTS[leg]
        result += 0.5 * (ramp(top, bottom, 4)[:, None] * ramp(left, right - 7, 4))[..., None]
    return FREEST * result


def _paint_eye(coats: Floats, points: Floats, centre: Floats, radius: float) -> None:
    """An almond of pale lid, dark rim, brown iris and pupil."""
    distance = np.linalg.norm((points - centre) * [0.6, 1.35, 0.85], axis=1, keepdims=True) / radius
    discs = [
        (1.3, 0.3, (190, 175, 155)),
        (1, 1, (18, 14, 12)),
        (0.72, 1, (95, 58, 24)),
        (0.42, 1, (8, 6, 6)),
    ]
    for size, opacity, colour in discs:
        coats += opacity * ((size - distance) / 0.2 + 0.5).clip(0, 1) * (colour - coats)


def _paint(target: Target, face: Ints, at: Floats) -> Floats:
    corners = [np.ascontiguousarray(target.points[index]) for index in target.faces[face].T]
    barycentric = np.nan_to_num(igl.barycentric_coordinates(at, *corners), nan=1 / 3).clip(0, 1)
    result: Floats = np.einsum(
        "pk,pkc->pc", barycentric / barycentric.sum(1, keepdims=True), target.paint[face]
    )
    return result


def _hair_layers(
    target: Target, points: Floats, normals: Floats
) -> list[tuple[Ints, Ints, Floats]]:
    """The cards that each texel's normal passes through, innermost first."""
    faces = np.flatnonzero(target.hair[target.faces].all(1))
    if not len(faces):
        return []
    scene, layers = ray_scene(target.points, target.faces[faces]), []
    index, height = np.arange(len(points)), np.full(len(points), -HAIR_HEIGHT / 2)
    for _ in range(HAIR_LAYERS):
        origins = points[index] + height[:, None] * normals[index]
        hits = scene.run(origins.astype("f4"), normals[index].astype("f4"), output=1)
        height += hits["tfar"] + 1e-5
        hit = (hits["primID"] >= 0) & (height < HAIR_HEIGHT)
        index, height = index[hit], height[hit]
        if not len(index):
            break
        layers.append(
            (index, faces[hits["primID"][hit]], points[index] + height[:, None] * normals[index])
        )
    return layers
