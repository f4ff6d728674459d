"""A library of meshes or of posed views, checked whole and then prepared object by object."""

import hashlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from tqdm import tqdm

from dartide_core.mesh.raster import Floats
from dartide_core.points.skin import Soup
from dartide_core.spec.errors import DartideError
from dartide_training.geometry.source import Source
from dartide_training.importing.notes import NOTES_FILE, UNSTATED, BodyNotes, read_notes
from dartide_training.importing.placement import AXES, Axis, Placement
from dartide_training.library import Name, open_library
from dartide_training.points.hull import checked_views, hull_subject
from dartide_training.points.rounding import is_rigged, rounded
from dartide_training.points.settings import PointsPreset
from dartide_training.points.srn import find_objects
from dartide_training.points.subjects import FORMAT, Subject, mesh_subject

MOST_NAMED = 20  # faulty objects in one message


@dataclass(frozen=True)
class Entry:
    """An object that has passed its checks."""

    key: bytes  # changes when it does
    credit: str
    licence: str
    prepare: Callable[[PointsPreset], Subject]


def check_library(library: Path, notes: Path | None = None) -> dict[Name, Entry]:
    """Raises DartideError with the faults of all objects."""
    checks: dict[Name, Callable[[], Entry]]
    if folders := find_objects(library):
        notes = notes or next(library.glob(NOTES_FILE), None)
        said = read_notes(notes, ["/".join(name) for name in folders])
        pairs = zip(folders.items(), said, strict=True)
        checks = {name: partial(_posed, folder, own) for (name, folder), own in pairs}
    else:
        # A body that borrows its coats has none that fit its own triangles.
        sources = open_library(library, notes).sources.items()
        if not sources:
            raise DartideError(f"{library} has no meshes, and its pictures have no cameras")
        checks = {name: partial(_mesh, each) for name, each in sources if not each.notes.coats_from}
    entries, faults = {}, []
    for name, check in tqdm(checks.items(), "check"):
        try:
            entries[name] = check()
        except DartideError as error:
            faults.append(str(error))
    if more := faults[MOST_NAMED:]:
        faults[MOST_NAMED:] = [f"and {len(more)} more objects have faults"]
    if faults:
        raise DartideError("; ".join(faults))
    return entries


def prepare(entries: Collection[Entry], preset: PointsPreset, work: Path) -> list[Path]:
    """Each object's file, which is kept for as long as the object and these settings stay."""
    files, settings = [], repr((FORMAT, preset.points, preset.coats, preset.views)).encode()
    for entry in tqdm(entries, "prepare"):
        name = hashlib.sha256(settings + entry.key).hexdigest()[:16]
        files.append(work / "objects" / f"{name}.safetensors")
        if not files[-1].exists():
            entry.prepare(preset).save(files[-1])
    return files


def _mesh(source: Source) -> Entry:
    notes, scene = source.notes, source.as_exported
    axes = _axes(notes, "+y")
    tall = np.ptp(np.concatenate([surface.vertices for surface in scene.surfaces]) @ axes[1])
    scene = Placement(axes, notes.height / tall if notes.height and tall else 1).place(scene)
    try:
        soup = Soup.of(scene)
    except DartideError as error:
        raise DartideError(f"{source.path}: {error}") from None
    digest = hashlib.sha256(repr((soup.frame.length, is_rigged(scene))).encode())
    digest.update(soup.corners.tobytes() + soup.paint.tobytes())
    for coat in chain.from_iterable(soup.coats):
        digest.update(coat.tobytes())

    def subject(preset: PointsPreset) -> Subject:
        try:
            return mesh_subject(
                rounded(soup) if is_rigged(scene) else soup,
                preset.points,
                preset.coats,
                preset.views,
            )
        except DartideError as error:
            raise DartideError(f"{source.path}: {error}") from None

    credit = notes.credit or scene.copyright
    return Entry(digest.digest(), credit, notes.licence or UNSTATED, subject)


def _posed(folder: Path, notes: BodyNotes) -> Entry:
    views = checked_views(folder)[0]
    # Cameras are seldom rolled, so up is square to their x axes, and against their y axes.
    right, down, _ = np.stack([camera.axes for camera in views.cameras]).transpose(2, 0, 1)
    up = min(AXES, key=lambda axis: np.mean(np.abs(right @ AXES[axis]) + down @ AXES[axis]))
    axes = _axes(notes, up)
    digest = hashlib.sha256(views.pictures.tobytes() + repr(notes.height).encode())
    for each in axes, *(array for camera in views.cameras for array in vars(camera).values()):
        digest.update(each.tobytes())

    def subject(preset: PointsPreset) -> Subject:
        return hull_subject(folder, axes, notes.height, preset.points)

    return Entry(digest.digest(), notes.credit or "", notes.licence or UNSTATED, subject)


def _axes(notes: BodyNotes, usual_up: Axis) -> Floats:
    """Left, up and forward. Nothing is guessed from the shape, which may be anything."""
    up = AXES[notes.up or usual_up]
    forward = AXES[notes.facing or ("+y" if up[2] else "+z")]
    if up @ forward:
        raise DartideError(f"the library's notes say that it faces {notes.facing}, but not its up")
    return np.stack([np.cross(up, forward), up, forward])
