"""Ears, horns, tusks and the tail: lofted where a body has them, and laid flat where not."""

from dataclasses import replace
from functools import cache

import numpy as np

from dartide_core.detail.tangent_space import unit
from dartide_core.mesh.raster import Floats, Ints
from dartide_training.geometry.anatomy import Anatomy
from dartide_training.geometry.layout import BUDS, TINES, layout
from dartide_training.geometry.lofting import Loft, leaf, loft
from dartide_training.geometry.target import Target

WIDEST_RIM = 0.05


def bud_lofts(target: Target, anatomy: Anatomy) -> dict[str, Loft]:
    """One ring for the socket's rim, then the bud's own, closer together toward the tip."""
    lofts = {}
    for name, tube in BUDS.items():
        even = np.linspace(0, 1, tube.rings + 2)[:-1]
        first = 0.12 if name == "ear" else 0.03  # The very root of an ear is mostly head.
        levels = first + (1 - first) * (even + 0.2 * np.sin(np.pi * even) * even)
        if name == "ear" and anatomy.added_ear:
            lofts[name] = leaf(*anatomy.added_ear, levels)
        elif limb := anatomy.limbs.get(name):
            members = limb.members & (target.openness > 0.03)
            blur = 1.0 if tube.rings > 10 else 0.5
            rings = loft(target, members, limb.level, levels, tube.on_midline, blur)
            lofts[name] = _fleshed(rings, levels) if name == "ear" else rings.rounded(0.75)
            if name == "tail":  # Crossed cards of hair fill far less than the space they span.
                hair = np.average(target.hair[members], weights=target.areas[members])
                for axis in (lofts[name].major, lofts[name].minor):
                    axis *= 1 + 0.7 * hair * np.interp(even, [0.06, 0.35], [0, 1])[:, None]
    for axis in (lofts["tail"].major, lofts["tail"].minor):  # A tail is never pinched at its root.
        size = np.linalg.norm(axis[:4], axis=1, keepdims=True)
        axis[:3] *= (min(0.012, size[3, 0]) / size[:3]).clip(1)
    return lofts


def _fleshed(ear: Loft, levels: Floats) -> Loft:
    """An ellipse narrows an ear's foot, and a mere sheet would cross itself at the head."""
    wide, thick = (np.linalg.norm(axis, axis=1, keepdims=True) for axis in (ear.major, ear.minor))
    least = wide * np.interp(levels, [0, 0.3, 1], [0.25, 0.09, 0.06])[:, None]
    broader = np.interp(levels, [0.12, 0.25, 0.65, 1], [0.074, 0.25, 0, -0.15])[:, None]
    major = ear.major * (1 + broader * (wide < 0.03))
    return replace(ear, major=major, minor=ear.minor * (least / thick).clip(1))


def socket_rim(name: str, rings: Loft, model: Floats) -> Floats:
    """Where the rim should lie. That of a flat ear is shorter and wider than the ear's base."""
    if name == "ear":
        rings = rings.rounded(0.4)
        size = min(1, WIDEST_RIM / np.linalg.norm(rings.major[0]))
        rings = replace(rings, major=rings.major * size, minor=rings.minor * size)
    return _ring(name, rings, 0, model)


def grow_buds(x: Floats, lofts: dict[str, Loft], anatomy: Anatomy) -> None:
    for name in BUDS:
        if name in lofts:
            _grow(x, name, lofts[name])
        elif name in anatomy.tines and "horn" in lofts:
            _grow(x, name, _tine(x, name, lofts["horn"], anatomy.tines[name]))
        else:
            own, flat = flat_map(name)
            x[own] = flat @ x


def _tine(x: Floats, name: str, beam: Loft, tip: Floats) -> Loft:
    """A cone from its socket, as long and as steep as the source's tine is on its own beam."""
    tube = BUDS[name]
    growth = tip - beam.centre[np.linalg.norm(beam.centre - tip, axis=1).argmin()]
    levels = np.linspace(0, 1, tube.rings + 2)[:-1, None]
    radii = 0.8 * np.linalg.norm(beam.minor[tube.window[0]]) * (1 - levels) ** 0.6
    major = unit(np.cross(growth, beam.major[0]))
    centres = x[layout().rows[name][0][1:]].mean(0) + 1.1 * growth * levels**1.3
    return Loft(centres, radii * major, radii * unit(np.cross(major, growth)), 0 * centres)


def _ring(name: str, rings: Loft, index: int, model: Floats) -> Floats:
    if BUDS[name].on_midline:
        return rings.ring(index, np.linspace(0, np.pi, len(model)))
    return rings.ring_like(index, model)


def _resampled(ring: Floats, count: int) -> Floats:
    at = np.linspace(0, len(ring) - 1, count)
    return np.stack([np.interp(at, np.arange(len(ring)), c) for c in ring.T], axis=1)


def _grow(x: Floats, name: str, rings: Loft) -> None:
    rim, *rows, end = layout().rows[name]
    edge = _resampled(x[rim], len(rows[0]))
    shapes = [_ring(name, rings, 0, edge)]
    for index in range(1, len(rows) + 1):
        shapes.append(_ring(name, rings, index, shapes[-1]))
    if name == "ear":  # One phase throughout keeps a spoke on each thin edge.
        angles = np.linspace(0, 2 * np.pi, len(edge)) + rings.phase(0, edge, len(edge) - 1)
        shapes = [rings.ring(index, angles) for index in range(len(shapes))]
    # The rim never quite reaches the bud's base, so the first rings make up the difference.
    miss = edge - shapes[0]
    shift = miss.mean(0) * {"tusk": 1, "ear": 0.5}.get(name, 0)
    for index, row in enumerate(rows, start=1):
        x[row] = shapes[index] + shift + (miss - shift) * max(0, 1 - index / 4) ** 2
    x[end] = rings.centre[-1] + 0.7 * (rings.centre[-1] - rings.centre[-2]) + shift


@cache
def flat_map(name: str) -> tuple[Ints, Floats]:
    """A bud's vertices [N], and the weights [N, V] of other vertices that lay it flat.

    Its rings become concentric in the socket, domed as the skin around the socket suggests.
    """
    template, tube = layout(), BUDS[name]
    rim, *rows, tip = template.rows[name]
    first, last, low, high = tube.window
    grid = template.rows[tube.parent]

    def mean(vertices: Ints | list[int]) -> Floats:
        return np.bincount(vertices, minlength=template.count) / len(vertices)

    if name in TINES:  # This socket is bent round the horn, so its mean lies outside it.
        centre, dome = mean([grid[first][low + 1], grid[last][low + 1]]), 0 * mean(rim)
    elif tube.on_midline:
        centre = mean(rim[[0, -1]])
        dome = centre - mean([grid[first - 1][0], grid[last + 1][0]])
    else:
        around = np.array(grid[first - 1 : last + 2])[:, low - 1 : high + 2]
        centre = mean(rim[1:])
        dome = centre - mean(np.r_[around[[0, -1]].ravel(), around[1:-1, [0, -1]].ravel()])
    edge = _resampled(np.stack([mean([vertex]) for vertex in rim]), len(rows[0]))
    radii = np.linspace(0.85, 0, len(rows) + 1)[:, None, None]
    weights = centre + radii * (edge - centre) + 0.3 * dome * (1 - radii**2)
    own, index = np.unique([*rows, tip], return_index=True)
    return own, weights.reshape(-1, template.count)[index]
