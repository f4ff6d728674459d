"""From a library's folder to its prepared set, which is kept for as long as the files stay."""

import hashlib
import shutil
from pathlib import Path

from dartide_core.pipelines.model import Model
from dartide_training.geometry.review import review_prepared
from dartide_training.geometry.stage import prepare
from dartide_training.importing.notes import UNSTATED
from dartide_training.inheritance.recall import with_recalled
from dartide_training.library import open_library, require
from dartide_training.prepared import Prepared


def prepare_library(
    library: Path, landmarks: Path | None, size: int, work: Path, earlier: Model | None = None
) -> tuple[Prepared, str]:
    """The prepared set, with coats `size` texels wide, and the licence of all that went in."""
    sources = open_library(library, landmarks)
    require("read", lambda source: source.key, sources.values())
    content = repr(
        [
            size,
            earlier and earlier.manifest.id,
            *((name, source.key) for name, source in sources.items()),
        ]
    )
    folder = work / f"prepared-{hashlib.sha256(content.encode()).hexdigest()[:16]}"
    if not folder.exists():
        require("inspect", lambda source: source.anatomy, sources.values())
        require("fit", lambda source: source.fit(work), sources.values())
        prepared = prepare(sources, size, work, earlier.template if earlier else None)
        partial = work / "partial"
        (with_recalled(prepared, earlier) if earlier else prepared).save(partial)
        review_prepared(prepared, work)
        for stale in work.glob("prepared-*"):
            shutil.rmtree(stale)
        partial.rename(folder)
    licences = {source.notes.licence or UNSTATED for source in sources.values()}
    licences |= {earlier.manifest.licence} if earlier else set()
    return Prepared.load(folder), "; ".join(sorted(licences))
