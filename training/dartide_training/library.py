"""Finds the bodies of a library: LIBRARY/<species>/<variant>.glb, .gltf or .obj."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import torch
from tqdm import tqdm

from dartide_core.spec.errors import DartideError
from dartide_training.geometry.source import Source
from dartide_training.importing.notes import NOTES_FILE, read_notes

SUFFIXES = ".glb", ".gltf", ".obj"

Name = tuple[str, str]  # species and variant
Result = TypeVar("Result")


def open_library(library: Path, notes: Path | None = None) -> dict[Name, Source]:
    """Sorted by name. `notes` stands in for the library's own file of them."""
    bodies = find_bodies(library)
    notes = notes or next(library.glob(NOTES_FILE), None)
    said = read_notes(notes, ["/".join(name) for name in bodies])
    return {name: Source(bodies[name], own) for name, own in zip(bodies, said, strict=True)}


def find_bodies(library: Path) -> dict[Name, Path]:
    """Names are lower case, as in requests. A file outside any folder is a species of its own."""
    if not library.is_dir():
        raise DartideError(f"the library {library} is not a folder")
    bodies: dict[Name, Path] = {}
    for path in sorted([*library.glob("*"), *library.glob("*/*")]):
        parts = path.relative_to(library).with_suffix("").parts
        if path.suffix.lower() in SUFFIXES and not any(part.startswith(".") for part in parts):
            name = parts[0].strip().lower(), parts[-1].strip().lower()
            if bodies.setdefault(name, path) != path:
                raise DartideError(f"{bodies[name]} and {path} would both be {'/'.join(name)}")
    if not bodies:
        raise DartideError(f"{library} holds no animals: they go in <species>/<variant>.glb")
    return dict(sorted(bodies.items()))


def attempt(
    title: str, step: Callable[[Source], Result], sources: Iterable[Source]
) -> list[Result | DartideError]:
    """A step for every source, on all cores. One unusable file does not hide the next."""

    def outcome(source: Source) -> Result | DartideError:
        try:
            return step(source)
        except DartideError as error:
            return error

    sources = list(sources)
    pool = ThreadPoolExecutor(min(4, torch.get_num_threads()))
    try:
        return list(tqdm(pool.map(outcome, sources), title, len(sources)))
    finally:
        pool.shutdown(cancel_futures=True)


def require(title: str, step: Callable[[Source], object], sources: Iterable[Source]) -> None:
    if faults := [each for each in attempt(title, step, sources) if isinstance(each, DartideError)]:
        raise DartideError("; ".join(map(str, faults)))
