"""From a library's folder to its prepared set, which is kept for as long as the files stay."""

import hashlib
import shutil
from pathlib import Path

from safetensors import SafetensorError

from dartide_core.pipelines.model import Model
from dartide_core.spec.errors import DartideError
from dartide_training.geometry.review import review_prepared
from dartide_training.geometry.stage import prepare
from dartide_training.importing.notes import UNSTATED, credit_lines
from dartide_training.inheritance.recall import blank_of, with_recalled
from dartide_training.library import Library, require
from dartide_training.pictures.parts import PartFinder
from dartide_training.pictures.settings import PictureSettings
from dartide_training.pictures.stage import learn_species
from dartide_training.prepared import Prepared


def prepared_set(folder: Path, landmarks: Path | None) -> Prepared | None:
    """The set that this folder is, if it is one."""
    if not (folder / "set.safetensors").exists():
        return None
    if landmarks:
        raise DartideError(f"{folder} is a prepared set, which is already fitted: drop --landmarks")
    try:
        return Prepared.load(folder)
    except (SafetensorError, LookupError, TypeError, ValueError) as error:
        raise DartideError(f"the prepared set in {folder} is damaged: {error}") from error


def prepare_library(
    library: Library,
    size: int,
    work: Path,
    earlier: Model | None = None,
    learning: PictureSettings | None = None,
    finder: PartFinder | None = None,
) -> tuple[Prepared, str]:
    """The prepared set, with coats `size` texels wide, and the licence of all that went in."""
    (sources, albums), learning = library, learning or PictureSettings()
    if not (sources or (earlier and set(earlier.manifest.species) - library.species)):
        raise DartideError("pictures need other bodies to start from: add a mesh, or use --from")
    require("read", lambda source: source.key, sources.values())
    keys = [(name, each.key) for own in (sources, albums) for name, each in own.items()]
    content = repr(
        [size, earlier and earlier.manifest.id, albums and (learning, bool(finder)), *keys]
    )
    key = hashlib.sha256(content.encode()).hexdigest()[:16]
    if not (folder := work / f"prepared-{key}").exists():
        require("inspect", lambda source: source.anatomy, sources.values())
        require("fit", lambda source: source.fit(work), sources.values())
        if earlier is None:
            known = prepare(sources, size, work)
        else:
            own = prepare(sources, size, work, earlier.template) if sources else blank_of(earlier)
            known = with_recalled(own, earlier, library.species)
        work.mkdir(parents=True, exist_ok=True)
        learned = {
            n: learn_species(known, album, finder, learning, work, key)
            for n, album in albums.items()
        }
        credits = credit_lines((each.notes.credit, each.notes.licence) for each in albums.values())
        prepared = known.joined(learned, credits)
        prepared.save(work / "partial")
        new = {n: prepared.part(i) for i, n in enumerate(prepared.names) if n[0] in library.species}
        review_prepared(prepared.holding(new), work)
        for stale in work.glob("prepared-*"):
            shutil.rmtree(stale)
        (work / "partial").rename(folder)
    licences = {
        each.notes.licence or UNSTATED for own in (sources, albums) for each in own.values()
    }
    licences |= {earlier.manifest.licence} if earlier else set()
    return Prepared.load(folder), "; ".join(sorted(licences))
