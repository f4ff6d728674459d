"""Finds which way a body stands and faces, and in what unit, from its shape alone."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

import igl
import numpy as np
import trimesh
from scipy.spatial import cKDTree

from dartide_core.detail.tangent_space import unit
from dartide_core.gltf.reader import Scene
from dartide_core.mesh.raster import Floats

Axis = Literal["+x", "+y", "+z", "-x", "-y", "-z"]
AXES = dict(zip(get_args(Axis), np.vstack([np.eye(3), -np.eye(3)]), strict=True))
UNITS = {"metres": 1, "centimetres": 0.01, "millimetres": 0.001, "hectometres": 100}
HEIGHTS = 0.1, 8  # metres, of any animal
SAMPLES = 6000


@dataclass(frozen=True)
class Placement:
    """From a file's space to metres, with +Y up and the body facing +Z."""

    axes: Floats  # [3, 3] the body's left, up and forward, in the file's space
    scale: float

    @property
    def matrix(self) -> Floats:
        return self.scale * self.axes

    def __str__(self) -> str:
        up, facing = (max(AXES, key=lambda name: AXES[name] @ axis) for axis in self.axes[1:])
        askew = round(np.degrees(np.arccos(min(1, AXES[facing] @ self.axes[2]))))
        return f"up {up}, facing {facing}" + (f" and {askew} degrees aside" if askew else "")

    def place(self, scene: Scene) -> Scene:
        whole = np.eye(4)
        whole[:3, :3] = self.matrix
        return replace(
            scene,
            surfaces=tuple(replace(s, vertices=s.vertices @ self.matrix.T) for s in scene.surfaces),
            pivots=scene.pivots @ self.matrix.T,
            clips={name: whole @ each @ np.linalg.inv(whole) for name, each in scene.clips.items()},
        )


def find_placement(
    scene: Scene, up: Axis | None = None, facing: Axis | None = None, height: float | None = None
) -> Placement:
    """What is not given is found. Up is one of the file's axes, and the facing may be any."""
    corners = np.concatenate([surface.vertices[surface.faces] for surface in scene.surfaces])
    soup = trimesh.Trimesh(**trimesh.triangles.to_kwargs(corners / np.ptp(corners)), process=False)
    points = trimesh.sample.sample_surface(soup, SAMPLES, seed=0)[0]
    if facing and up:
        left = np.cross(AXES[up], AXES[facing])
    else:
        left = _mirror_normal(points, soup, [AXES[name] for name in (up, facing) if name])
    level = [AXES[up]] if up else [axis for axis in AXES.values() if abs(axis @ left) < 0.1]
    level = [axis for axis in level if not facing or axis @ AXES[facing] == 0]
    if not level:
        raise ValueError("it is tilted: none of the file's axes points up")
    top = max(level, key=lambda axis: _clearance(points @ _frame(left, axis).T))
    axes = _frame(left, top)
    if (AXES[facing] @ axes[2] if facing else _lean(soup, axes)) < 0:
        axes = _frame(-left, top)
    tall = float(np.ptp(corners @ top))
    return Placement(axes, height / tall if height else _unit(tall))


def _frame(left: Floats, up: Floats) -> Floats:
    forward = unit(np.cross(left, up))
    return np.stack([np.cross(up, forward), up, forward])


def _mirror_normal(points: Floats, soup: trimesh.Trimesh, within: list[Floats]) -> Floats:
    """A mirror's normal is a principal axis. One of the file's own wins unless it is much worse."""
    middles = (soup.triangles + np.roll(soup.triangles, 1, axis=1)).reshape(-1, 3) / 2
    spread = np.cov(middles.T, aweights=soup.area_faces.repeat(3))  # exact for triangles
    tree = cKDTree(points)

    def misfit(normal: Floats) -> float:
        side = (points - middles.T @ soup.area_faces.repeat(3) / (3 * soup.area)) @ normal
        return float(tree.query(points - 2 * side[:, None] * normal)[0].mean())

    choices = [(1, axis) for axis in np.eye(3)] + [
        (1.15, axis) for axis in np.linalg.eigh(spread)[1].T
    ]
    choices = [(bias, n) for bias, n in choices if all(abs(n @ axis) < 0.1 for axis in within)]
    return min(choices, key=lambda choice: choice[0] * misfit(choice[1]))[1]


def _clearance(points: Floats) -> float:
    """How far the middle of the underside is above both the front and the hind feet."""
    x, y, z = (points - points.mean(0)).T
    middle = (np.abs(x) < 0.3 * x.std()) & (np.abs(z) < 0.35 * z.std())
    feet = max(y[z > 0].min(), y[z < 0].min())
    return float((y[middle].min(initial=y.max()) - feet) / np.ptp(y))


def _lean(soup: trimesh.Trimesh, axes: Floats) -> float:
    """Positive if more flesh stands out ahead of the legs than behind: a head outweighs a tail."""
    corners = soup.vertices @ axes.T
    low, high = corners.min(0), corners.max(0)
    pitch = ((high - low).prod() / 40_000) ** (1 / 3)
    grid = np.mgrid[*(slice(a + pitch / 2, b, pitch) for a, b in zip(low, high, strict=True))]
    grid = np.ascontiguousarray(grid.reshape(3, -1).T)
    flesh = grid[np.abs(igl.fast_winding_number(corners, np.array(soup.faces), grid)) > 0.5]
    if not len(flesh):
        raise ValueError("it encloses no volume")
    y, z = flesh[:, 1] - low[1], flesh[:, 2]
    legs = np.quantile(z[y < y.min() + 0.25 * y.mean()], [0.15, 0.85])
    beyond = z - z.clip(*legs)
    return float((beyond * y).sum())


def _unit(height: float) -> float:
    for scale in UNITS.values():
        if HEIGHTS[0] <= height * scale <= HEIGHTS[1]:
            return scale
    return float(10 ** -np.round(np.log10(height)))
