"""Finds the bodies of a library: LIBRARY/<species>/<variant>.glb, .gltf or .obj, or pictures."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar
from urllib.parse import unquote_to_bytes

import torch
from tqdm import tqdm

from dartide_core.spec.errors import DartideError
from dartide_training.geometry.source import Source
from dartide_training.importing.notes import NOTES_FILE, read_notes
from dartide_training.pictures.album import Album, pictures_in
from dartide_training.prepared import Name as Name

SUFFIXES = ".glb", ".gltf", ".obj"

Result = TypeVar("Result")


class Library(NamedTuple):
    """Each is sorted by name."""

    sources: dict[Name, Source]
    albums: dict[Name, Album]

    @property
    def species(self) -> set[str]:
        return {species for species, _ in [*self.sources, *self.albums]}


def open_library(library: Path, notes: Path | None = None) -> Library:
    """`notes` stands in for the library's own file of them."""
    bodies = find_bodies(library)
    folders = _picture_folders(library, bodies)
    if not (names := [*bodies, *folders]):
        raise DartideError(f"{library} holds no animals: they go in <species>/<variant>.glb")
    notes = notes or next(library.glob(NOTES_FILE), None)
    said = dict(zip(names, read_notes(notes, ["/".join(name) for name in names]), strict=True))
    return Library(
        {name: Source(path, said[name]) for name, path in bodies.items()},
        {name: Album(folder, said[name]) for name, folder in folders.items()},
    )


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
    return dict(sorted(bodies.items()))


def _picture_folders(library: Path, bodies: dict[Name, Path]) -> dict[Name, Path]:
    """Those with pictures and no mesh, unless the files of other bodies take textures from them."""
    meshed = {species for species, _ in bodies}
    folders = {(each.name.strip().lower(),) * 2: each for each in sorted(library.glob("[!.]*/"))}
    if found := {(a, b): f for (a, b), f in folders.items() if a not in meshed and pictures_in(f)}:
        for path in [*bodies.values(), *library.rglob("*.mtl")]:
            with path.open("rb") as file:
                text = unquote_to_bytes(file.read(2**22)).replace(b"\\", b"/")
            found = {name: f for name, f in found.items() if os.fsencode(f.name) + b"/" not in text}
    return dict(sorted(found.items()))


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
