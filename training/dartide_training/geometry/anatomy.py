"""Finds a body's legs, tail, face and the buds on its head, from its shape alone."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from dartide_core.mesh.raster import Floats
from dartide_training.geometry.landmarks import Landmarks, Point
from dartide_training.geometry.layout import TINES
from dartide_training.geometry.target import Mask, Target, left
from dartide_training.geometry.thickness import RADII, Thickness, measure_thickness

SHORTEST_BUD = 0.018


@dataclass(frozen=True)
class Limb:
    members: Mask  # [V]
    level: Floats  # [V] 0 at the base, 1 at the tip
    base: Floats  # [3]
    tip: Floats  # [3]
    length: float


@dataclass(frozen=True)
class Anatomy:
    limbs: dict[str, Limb]  # by the name of the template's tube
    body: Mask  # [V] the skin that belongs to no limb
    fringe: Mask  # [V] thin scraps on the body, such as teats and beards
    nose: Floats
    eye: Floats
    mouth: Floats
    tines: dict[str, Floats]  # their tips
    added_eye: float  # its radius, or 0
    added_ear: tuple[Floats, Floats, float] | None  # base, tip and width


def find_anatomy(target: Target, marks: Landmarks) -> Anatomy:
    def marked(point: Point) -> Floats:
        result: Floats = (np.array(point) - target.origin) / target.scale
        return result

    points, limbs = target.points, _legs(target)
    thickness = measure_thickness(target)
    nose = _nose(target, thickness, limbs["front"].base)
    nose = points[target.nearest(marked(marks.nose))] if marks.nose else nose
    tips: dict[str, int] = {
        name: target.nearest(marked(tip)) for name, tip in (marks.tips or {}).items()
    }

    partner = cKDTree(points).query(left(points))[1]
    legs = (limbs["front"].members | limbs["hind"].members)[partner]
    rump = np.where(legs, RADII[-1], thickness.at_skin)
    limbs["tail"] = _tail(target, rump, limbs["hind"], tips.pop("tail", None))

    if marks.tips is None:
        limbs |= _head_buds(target, thickness, nose, limbs["front"].base)
    tines = {name: points[tips.pop(name)] for name in TINES if name in tips}
    limbs |= {name: _bud(target, thickness.at_skin, tip) for name, tip in tips.items()}

    taken = np.any([limb.members for limb in limbs.values()], axis=0)
    by_bud = target.distances(np.flatnonzero(taken & ~legs)) < 0.03
    taken |= np.isin(target.piece, [p for tip in tips.values() if (p := target.piece[tip])])
    body = target.skin & ~taken & ~taken[partner]
    thin = target.distances(np.flatnonzero(thickness.at_skin > 0)) > np.where(by_bud, 0.004, 0.015)
    crest = (np.abs(points[:, 0]) < 0.004) & (points[:, 1] > limbs["front"].base[1] + 0.15)
    eye, mouth = _face(target, body, nose, limbs)
    eye, mouth = (marked(m) if m else p for m, p in [(marks.eye, eye), (marks.mouth, mouth)])
    ear = marks.added_ear
    added = (marked(ear.base), marked(ear.tip), ear.width / target.scale) if ear else None
    return Anatomy(
        limbs,
        body,
        thin & ~crest,
        nose * [0, 1, 1],
        eye,
        mouth,
        tines,
        (marks.added_eye or 0) / target.scale,
        added,
    )


def _legs(target: Target) -> dict[str, Limb]:
    """Raise a water level until each leg joins the belly."""
    x, y, z = target.points.T
    ground = y[target.skin].min()
    feet: dict[str, int] = {}
    found: dict[str, tuple[Mask, float]] = {}
    for height in np.arange(ground + 0.03, y.max(), 0.004):
        wet = np.flatnonzero((y < height) & (x > 0) & ~target.hair)
        piece = np.full(len(y), -1)
        piece[wet] = connected_components(target.graph[wet][:, wet], directed=False)[1]
        central = set(piece[wet][x[wet] < 0.003])
        if not found:
            sizes = np.bincount(piece[wet], target.areas[wet])
            pair = [wet[piece[wet] == p][0] for p in np.argsort(-sizes) if p not in central][:2]
            if len(pair) < 2:
                raise ValueError("it does not stand on two feet on each side")
            feet = dict(zip(("hind", "front"), sorted(pair, key=lambda i: z[i]), strict=True))
        merged = len({piece[foot] for foot in feet.values()}) < len(feet)
        feet = {n: foot for n, foot in feet.items() if not merged and piece[foot] not in central}
        widths = {name: np.ptp(z[piece == piece[foot]]) for name, foot in feet.items()}
        # A belly that hangs lower than the groin shows as a sudden widening.
        feet = {
            n: f
            for n, f in feet.items()
            if n not in found or widths[n] < np.ptp(z[found[n][0]]) + 0.03
        }
        found |= {name: (piece == piece[foot], height) for name, foot in feet.items()}
        if not feet:
            break
    legs = {}
    for name, (members, height) in found.items():
        top = ground + 0.93 * (height - ground)
        members = members & (y < top)
        base, tip = (target.points[members & (abs(y - at) < 0.015)].mean(0) for at in (top, ground))
        legs[name] = Limb(members, (top - y) / (top - ground), base, tip, top - ground)
    return legs


def _nose(target: Target, thickness: Thickness, shoulder: Floats) -> Floats:
    """The front of the muzzle, which is the last thick place on the way from the torso."""
    centres, radii = thickness.centres, thickness.radii
    central = np.flatnonzero((centres[:, 0] == 0) & (centres[:, 2] > shoulder[2]))
    reach = np.linalg.norm(centres[central] - shoulder * [0, 1, 1], axis=1)
    score = reach + centres[central, 2] + 6 * radii[central]
    muzzle = central[np.where(radii[central] > 0.12 * radii.max(), score, -np.inf).argmax()]
    offset = target.points - centres[muzzle]
    near = target.skin & (np.linalg.norm(offset, axis=1) < 2.5 * radii[muzzle])
    forward = offset @ [0, -0.4, 1] - 3 * np.abs(offset[:, 0])
    result: Floats = target.points[np.where(near, forward, -np.inf).argmax()]
    return result


def _bud(target: Target, thickness: Floats, tip: int) -> Limb:
    """The points that lie nearly on a shortest way from a tip to the thick part beneath it."""
    to_tip = target.distances(np.array([tip]))
    if target.piece[tip]:  # A loose piece ends where it meets another.
        thickness = np.where(target.piece == target.piece[tip], thickness, RADII[-1] * ~target.hair)
    cores = [(thickness >= radius) & (to_tip > SHORTEST_BUD / 2) for radius in RADII]
    lengths = np.array([to_tip[core].min() if core.any() else 0 for core in cores])
    # Along a bud, a larger ball stops much farther from the tip. At its base, hardly farther.
    chosen = (lengths - 1.2 * RADII).argmax()
    to_core, length = target.distances(np.flatnonzero(cores[chosen])), lengths[chosen]
    width = target.areas[(to_tip < length) & ~target.hair].sum() / (2 * length)
    members = (to_core > 0) & (to_tip + to_core < length + 0.8 * width) & ~target.hair
    root = members & (to_core <= np.quantile(to_core[members], 0.2))
    base = np.average(target.points[root], axis=0, weights=target.areas[root] + 1e-12)
    return Limb(members, to_core / (to_core + to_tip), base, target.points[tip], float(length))


def _tail(target: Target, thickness: Floats, hind: Limb, tip: int | None) -> Limb:
    points = target.points
    behind = points[:, 2] < hind.base[2]
    if tip is None:
        reach = target.distances(np.flatnonzero(thickness >= min(0.045, thickness.max())))
        tip = int(np.where(behind & target.skin & (np.abs(points[:, 0]) < 0.04), reach, 0).argmax())
    tail = _bud(target, thickness, tip)
    hair = target.hair & target.opaque & behind & (np.abs(points[:, 0]) < 0.06)
    if target.areas[hair].sum() < 0.3 * target.areas[tail.members].sum():
        return tail
    members, from_base = tail.members | hair, np.linalg.norm(points - tail.base, axis=1)
    length = float(np.quantile(from_base[members], 0.995))
    end = points[members & (from_base >= length)].mean(0)
    return Limb(members, from_base / length, tail.base, end, length)


def _head_buds(
    target: Target, measured: Thickness, nose: Floats, shoulder: Floats
) -> dict[str, Limb]:
    """Peel off what sticks out of the head, longest first, and name it by where it grows."""
    points, sides = target.points, []
    neck = np.linalg.norm(nose - shoulder)
    free = target.skin & (points[:, 0] > -0.003) & (points[:, 1] > shoulder[1])
    free &= points[:, 2] > shoulder[2] - 0.03
    skull = measured.radii[np.linalg.norm(measured.centres - nose, axis=1) < 0.55 * neck]
    # A big head has thick ears.
    core = RADII[max(2, int(np.searchsorted(RADII, 0.3 * skull.max(initial=0))) - 1)]
    thickness = measured.at_skin
    reach = target.distances(np.flatnonzero(thickness >= core))
    buds: dict[str, Limb] = {}
    for _ in range(8):
        if reach[free].max(initial=0) < SHORTEST_BUD:
            break
        tip = int(np.where(free, reach, 0).argmax())
        bud = _bud(target, thickness, tip)
        # Everything beyond the base goes with it, tines and lobes included.
        beyond = np.flatnonzero(free & (reach > 0.3 * SHORTEST_BUD))
        piece = connected_components(target.graph[beyond][:, beyond], directed=False)[1]
        free[beyond[piece == piece[beyond == tip]]] = False
        growth = (bud.tip - bud.base) / bud.length
        slender = target.areas[bud.members].sum() < 0.65 * bud.length**2
        # The tip of a square chin is off the midline, but an open jaw still lies across it.
        if bud.tip[0] < 0.006 or points[bud.members & (bud.level > 0.6), 0].min(initial=1) < 0.003:
            if growth[1] > 0.3 and np.linalg.norm(bud.base - nose) < 0.4 * neck:
                buds.setdefault("brow_horn" if "nose_horn" in buds else "nose_horn", bud)
        elif slender and growth[2] > 0.3 and growth[1] < 0:
            buds.setdefault("tusk", bud)
        elif bud.base[1] > nose[1] and np.linalg.norm(bud.base - nose) > 0.25 * neck:
            sides.append((bud, slender))
    # The bud nearest the crown is the ear, unless it has a neighbour and is slender or shorter.
    sides.sort(key=lambda side: side[0].base[0] - side[0].base[1])
    horned = len(sides) > 1 and (sides[0][1] or sides[0][0].length < sides[1][0].length)
    names = ("horn", "ear") if horned else ("ear",)
    return buds | {name: bud for name, (bud, _) in zip(names, sides, strict=False)}


def _face(
    target: Target, body: Mask, nose: Floats, limbs: dict[str, Limb]
) -> tuple[Floats, Floats]:
    """The eye and the corner of the mouth, by the proportions that most quadrupeds share."""
    neck = limbs["front"].base + [0, 0.25, 0] - nose
    ear = limbs["ear"].base if "ear" in limbs else nose + 0.17 * neck / np.linalg.norm(neck)
    along = (ear - nose) * [0, 1, 1]
    down = np.cross([1, 0, 0], -along)
    side = target.points[body & (target.points[:, 0] > 0)]

    def outermost(point: Floats) -> Floats:
        gap = np.linalg.norm((side - point)[:, 1:], axis=1)
        result: Floats = side[(8 * gap - side[:, 0]).argmin()]
        return result

    return outermost(nose + 0.62 * along), outermost(nose + 0.25 * along + 0.22 * down)
