"""From a library's folder to its prepared set, which is kept for as long as the files stay."""

import hashlib
import shutil
from pathlib import Path

from dartide_training.geometry.landmarks import Landmarks, LandmarksFile, read_landmarks
from dartide_training.geometry.review import review_prepared
from dartide_training.geometry.stage import Source, prepare
from dartide_training.library import find_bodies
from dartide_training.prepared import Prepared


def prepare_library(
    library: Path, landmarks: Path | None, size: int, work: Path
) -> tuple[Prepared, str]:
    """The prepared set, with coats `size` texels wide, and the library's licence."""
    bodies = find_bodies(library)
    names = ["/".join(name) for name in bodies]
    notes = read_landmarks(landmarks, names) if landmarks else LandmarksFile(format=1, bodies={})
    sources = {
        name: Source(path, notes.bodies.get("/".join(name), Landmarks()))
        for name, path in bodies.items()
    }
    content = repr([size, *((name, source.key) for name, source in sources.items())])
    folder = work / f"prepared-{hashlib.sha256(content.encode()).hexdigest()[:16]}"
    if not folder.exists():
        prepared, partial = prepare(sources, size, work), work / "partial"
        prepared.save(partial)
        review_prepared(prepared, work)
        for stale in work.glob("prepared-*"):
            shutil.rmtree(stale)
        partial.rename(folder)
    return Prepared.load(folder), notes.licence
