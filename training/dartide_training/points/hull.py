"""An object's points from its posed views alone: the surface of what every silhouette allows."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage.measure import marching_cubes

from dartide_core.mesh.probing import ray_scene
from dartide_core.mesh.raster import Floats
from dartide_core.points.cloud import Frame
from dartide_core.points.rays import Camera
from dartide_core.points.skin import Skin, Soup, skin_of
from dartide_core.spec.errors import DartideError
from dartide_training.points.autodecoder import HELD_OUT
from dartide_training.points.srn import read_views, refuse
from dartide_training.points.subjects import SKIN_SAMPLES, Subject, subject_of
from dartide_training.points.views import Views

COARSE, FINE = 40, 96  # cells along the longest side
DISSENT = 0.2  # The share of views that may be wrong while the rest still name them.
TRUST = 0.1  # A hull has no hollows, so the views themselves soon count for more.


def checked_views(folder: Path) -> tuple[Views, Floats]:
    """The views, and a box [2, 3] around the object. Names cameras that disagree with the rest."""
    names, views = read_views(folder)
    places, pitch = _grid(_stage(views), COARSE)
    places = places.reshape(-1, 3)
    inside = np.stack(list(_outside(views, places))) < pitch / 2
    agreed = inside.mean(0) >= 1 - DISSENT
    if not agreed.any():
        raise DartideError(
            f"{folder}: the cameras do not look at one object. Each pose should be "
            "camera-to-world, with x right, y down and z forward"
        )
    # What a sound view rules out, others doubt too.
    votes = inside.sum(0)
    shares = [own[votes - own >= np.max(votes - own)].mean() for own in inside]
    faulty = (name for name, share in zip(names, shares, strict=True) if share < 0.45)
    refuse(folder, dict.fromkeys(faulty, "the camera disagrees with the other views"))
    return views, np.stack([places[agreed].min(0) - 2 * pitch, places[agreed].max(0) + 2 * pitch])


def hull_subject(folder: Path, axes: Floats, height: float | None, points: int) -> Subject:
    """`axes` [3, 3] are the object's left, up and forward in the cameras' world."""
    views, box = checked_views(folder)
    taught = views.only(range(len(views.cameras) - HELD_OUT))
    places, pitch = _grid(box, FINE)
    volume = np.full(places[..., 0].size, -np.inf)
    for distances in _outside(taught, places.reshape(-1, 3)):
        np.maximum(volume, distances, out=volume)
    if volume.min() >= 0:
        raise DartideError(f"{folder}: no point lies within all of the silhouettes")
    padded = np.pad(volume.reshape(places.shape[:3]), 1, constant_values=pitch)
    vertices, faces, *_ = marching_cubes(padded, 0)
    soup = Soup.unpainted(((box[0] + pitch * (vertices - 1)) @ axes.T)[faces])
    views, skin = _reframed(views, axes, soup.frame), skin_of(soup, SKIN_SAMPLES * points)
    colours = _projected(views.only(range(len(taught.cameras))), soup, skin)
    metres = height / np.ptp(soup.corners[..., 1]) if height else soup.frame.length
    return subject_of(skin, colours[None], views, points, float(metres), TRUST)


def _stage(views: Views) -> Floats:  # [2, 3]
    """A cube as wide as the cameras see, about the point that most of them look at."""
    origins = np.stack([camera.position for camera in views.cameras])
    ahead = np.stack([camera.axes[:, 2] for camera in views.cameras])
    across, weights = np.eye(3) - ahead[:, :, None] * ahead[:, None], np.ones(len(ahead))
    for _ in range(20):  # Reweighting gives the least sum of distances, which a stray cannot drag.
        weighted = across * weights[:, None, None]
        centre = np.linalg.pinv(weighted.sum(0)) @ np.einsum("vab,vb->a", weighted, origins)
        misses = np.linalg.norm(np.einsum("vab,vb->va", across, centre - origins), axis=1)
        weights = 1 / (misses + 1e-3 * np.median(misses) + 1e-12)
    reach = 0.55 * np.median(np.linalg.norm(origins - centre, axis=1)) / views.cameras[0].lens[0]
    return np.stack([centre - reach, centre + reach])


def _grid(box: Floats, cells: int) -> tuple[Floats, float]:
    pitch = max(float(np.ptp(box, axis=0).max()) / cells, 1e-9)
    counts = np.ceil(np.ptp(box, axis=0) / pitch).astype(int) + 1
    return box[0] + pitch * np.moveaxis(np.indices(counts), 0, -1), pitch


def _outside(views: Views, places: Floats) -> Iterator[Floats]:
    """For each view, how far each place lies outside its silhouette's cone."""
    for camera, picture in zip(views.cameras, views.pictures[0], strict=True):
        mask = np.pad(picture[..., 3] > 127, 1)
        pixels = np.where(mask, 0.5 - ndimage.distance_transform_edt(mask), -0.5)
        pixels = ndimage.gaussian_filter(pixels + ndimage.distance_transform_edt(~mask), 0.6)
        seen, depth = camera.project(places)
        at = (seen[::-1] * views.size + 0.5).clip(-1e6, 1e6)
        beyond = np.abs(at - at.clip(0, views.size + 1)).max(0)
        found = ndimage.map_coordinates(pixels, at, order=1, mode="nearest") + beyond
        yield np.where(depth > 0, found * depth / (camera.lens[0] * views.size), 1e6)


def _reframed(views: Views, axes: Floats, frame: Frame) -> Views:
    cameras = (Camera(axes @ c.axes, frame.enter(axes @ c.position), c.lens) for c in views.cameras)
    return replace(views, cameras=tuple(cameras))


def _projected(views: Views, soup: Soup, skin: Skin) -> Floats:  # [N, 3]
    """Each sample's colour in the views that see it, and most in those that face it."""
    scene, total = ray_scene(*soup.mesh), np.zeros((4, len(skin.points)))
    origins = (skin.points + 0.01 * skin.normals).astype("f4")
    for camera, picture in zip(views.cameras, views.pictures[0], strict=True):
        toward = camera.position - skin.points
        facing = np.einsum("nc,nc->n", toward, skin.normals) / np.linalg.norm(toward, axis=1)
        clear = scene.run(origins, toward.astype("f4"), query="OCCLUDED") == -1
        at = camera.project(skin.points)[0][::-1] * views.size - 0.5
        *colour, coverage = (
            ndimage.map_coordinates(plane / 255, at, order=1, mode="nearest")
            for plane in picture.transpose(2, 0, 1)
        )
        weights = (clear * facing.clip(0) ** 4 + 1e-4) * (coverage**4 + 1e-4)
        total += weights * np.stack([*colour, np.ones_like(coverage)])
    return (total[:3] / total[3]).T
