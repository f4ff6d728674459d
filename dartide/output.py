"""A folder of generated animals, in which none overwrites another."""

import hashlib
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Protocol, Self

from filelock import FileLock

from dartide.ledger import Ledger
from dartide.ownership import is_whole, recipe_in
from dartide_core.mesh.sheet import sheet_of_thumbnails
from dartide_core.spec import DartideError, Measures, Output, Recipe
from dartide_core.spec.fields import FORMATS
from dartide_core.spec.files import PARTIAL_FILES, write_atomically
from dartide_core.spec.listing import Entry
from dartide_core.spec.names import candidates, folded

_SHEET = 64  # thumbnails
_THUMBNAIL = Output("thumbnail")


class Files(Protocol):
    """An animal that was made here, or downloaded."""

    @property
    def recipe(self) -> Recipe: ...
    @property
    def measures(self) -> Measures: ...
    def file(self, output: Output) -> bytes: ...
    def obj(self, stem: str, level: int) -> dict[str, bytes]: ...


def save(animals: Iterable[Files], folder: str | PathLike[str] = "out") -> list[Path]:
    """Write the files that each recipe asks for, and contact sheets of any thumbnails."""
    paths: list[Path] = []
    with Folder(Path(folder), paths.append) as out:
        for animal in animals:
            out.add(animal)
    return paths


class Folder:
    """`report` hears of each finished file. The manifest is complete once the block has ended."""

    def __init__(self, path: Path, report: Callable[[Path], object]) -> None:
        self.path, self._report = path, report
        self._lock = FileLock(path / ".dartide.lock")  # Several runs may share a folder.
        self._ledger = Ledger(path)
        self._listed: dict[str, list[str]] = {}  # the keys of each earlier animal's files
        self._spellings: dict[str, str] = {}  # of every file's name, by its folded form
        self._leftovers: list[Path] = []  # of a run that was killed
        self._thumbnails: list[str] = []

    def __enter__(self) -> Self:
        if self.path.exists() and not self.path.is_dir():
            raise DartideError(f"{self.path} is not a folder")
        # Someone else's manifest is refused before any work is done.
        entries = self._ledger.read()
        self._listed = {name: list(json.loads(entries[name])["files"]) for name in entries}
        self._spellings = {folded(path.name): path.name for path in self.path.glob("*")}
        self._leftovers = list(self.path.glob(PARTIAL_FILES))
        return self

    def __exit__(self, error_type: object, *details: object) -> None:
        if self._ledger.is_behind():
            # On a full disk the log stays for the next run, and the first error is the one shown.
            with suppress(*[OSError] if error_type else []), self._lock:
                for leftover in self._leftovers:
                    leftover.unlink(missing_ok=True)
                self._ledger.settle()
        if not error_type:
            self._write_sheet()

    def has(self, recipe: Recipe, label: str | None = None) -> bool:
        """Did an earlier run finish this animal? If so, its files are reported."""
        if not self._listed:
            return False
        name, outputs = self._name(recipe, label), recipe.outputs()
        if not {output.key for output in outputs} <= set(self._listed.get(name, ())):
            return False
        paths = [self.path / output.file_name(name) for output in outputs]
        endings = ".mtl", ".png" if recipe.image_format == "png" else ".jpg"
        paths += [p.with_suffix(end) for p in paths if p.suffix == ".obj" for end in endings]
        if not all(path.is_file() and is_whole(path) for path in paths):
            return False
        self._finished(name, recipe)
        return True

    def add(self, animal: Files, label: str | None = None) -> None:
        recipe = animal.recipe
        self.path.mkdir(parents=True, exist_ok=True)
        with self._lock:
            name = self._name(recipe, label)
            self._write(animal, name)
            files = {output.key: path.name for output, path in self._existing(name, recipe).items()}
            measures = {field: getattr(animal.measures, field) for field in Measures.model_fields}
            self._ledger.append(
                Entry(name=name, label=label, recipe=recipe, files=files, **measures)
            )
        self._finished(name, recipe)

    def _finished(self, name: str, recipe: Recipe) -> None:
        for output in recipe.outputs():
            self._report(self.path / output.file_name(name))
        if "thumbnail" in recipe.formats:
            self._thumbnails.append(name)
            if len(self._thumbnails) == _SHEET:
                self._write_sheet()

    def _write_sheet(self) -> None:
        """Named for its content, so that no other batch's sheet is overwritten."""
        names, self._thumbnails = self._thumbnails, []
        if names:
            cells = ((n, (self.path / _THUMBNAIL.file_name(n)).read_bytes()) for n in names)
            sheet = sheet_of_thumbnails(cells)
            path = self.path / f"sheet_{hashlib.sha256(sheet).hexdigest()[:10]}.jpg"
            with self._lock:
                write_atomically(path, sheet)
            self._report(path)

    def _write(self, animal: Files, name: str) -> None:
        files: dict[str, bytes] = {}
        for output in animal.recipe.outputs():
            if output.format == "obj":
                files |= animal.obj(name, output.level)
            else:
                files[output.file_name(name)] = animal.file(output)
        new = [self.path / file for file in files if not (self.path / file).exists()]
        try:
            for file, content in files.items():
                write_atomically(self.path / file, content)
        except BaseException:
            for path in new:  # An OBJ without its material is a partial animal.
                path.unlink(missing_ok=True)
            raise
        self._spellings |= {folded(file): file for file in files}

    def _name(self, recipe: Recipe, label: str | None) -> str:
        names = candidates(recipe, label)
        plain, hashed = next(names), next(names)
        # An animal keeps its hash when the one that had its name is deleted.
        for name in (hashed, plain) if hashed in self._listed else (plain, hashed):
            if self._is_free(name, recipe):
                return name
        return next(name for name in names if self._is_free(name, recipe))

    def _is_free(self, name: str, recipe: Recipe) -> bool:
        """The files themselves say whose a name is: the manifest may be lost or out of date."""
        existing = self._existing(name, recipe)
        files = [output.file_name(name) for output in recipe.outputs(FORMATS)]
        for output in recipe.outputs():
            if output.format == "obj" and output not in existing:
                companions = [output.stem(name) + ending for ending in (".mtl", ".jpg", ".png")]
                if any((self.path / file).exists() for file in companions):
                    return False
                files += companions
        # `Rex.glb` beside `rex.glb` would lose one of them on the way to Windows or macOS.
        if any(self._spellings.get(folded(file), file) != file for file in files):
            return False
        for path in existing.values():
            emptied = name in self._listed and not path.stat().st_size  # by a power cut
            if not emptied and not ((owner := recipe_in(path)) and owner.digest == recipe.digest):
                return False
        return True

    def _existing(self, name: str, recipe: Recipe) -> dict[Output, Path]:
        paths = {output: self.path / output.file_name(name) for output in recipe.outputs(FORMATS)}
        return {output: path for output, path in paths.items() if path.exists()}
