"""Generating animals from Python."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from dartide.editing import Earlier, edit_requests, interpolation_requests
from dartide_core.spec import (
    BUNDLED,
    BrokenAnimal,
    CoatSizes,
    DartideError,
    Recipe,
    read_manifest,
)
from dartide_core.spec.documents import RequestLike, Row, resolve_rows, rows_of

if TYPE_CHECKING:
    from dartide_core.pipelines.animal import Animal
    from dartide_core.pipelines.generator import Generator


class Model:
    """A model folder. It is checked at once, and its weights load with the first animal."""

    def __init__(
        self,
        folder: str | PathLike[str] = BUNDLED,
        device: str | None = None,
        esrgan: str | PathLike[str] | None = None,
        half: bool = True,
        exporters: int = 0,
    ) -> None:
        self.folder = Path(folder)
        self.manifest = read_manifest(self.folder)
        self._device, self._esrgan = device, Path(esrgan) if esrgan else None
        self._half, self._exporters = half, exporters
        self.sizes = CoatSizes.read(self.folder, self._esrgan)

    def generate(
        self, request: RequestLike | Iterable[RequestLike], /, **fields: object
    ) -> list["Animal"]:
        """The animals of one request or several. Keywords set request fields in each."""
        return list(self.stream(self.recipes(request, **fields)))

    def recipes(
        self, request: RequestLike | Iterable[RequestLike], /, **fields: object
    ) -> list[Recipe]:
        """What `generate` would make, without making it."""
        return self.resolve(rows_of(request, fields))

    def edit(
        self, earlier: Earlier, /, redraw: str | Iterable[str] = (), **changes: object
    ) -> list["Animal"]:
        """An animal, recipe or file again, with request fields changed or factors redrawn."""
        return self.generate(edit_requests(earlier, changes, redraw))

    def interpolate(
        self, first: Earlier, second: Earlier, /, frames: int = 5, **changes: object
    ) -> list["Animal"]:
        """Animals evenly spaced from the first to the second, both included."""
        return self.generate(interpolation_requests(first, second, frames, changes))

    def resolve(self, rows: Iterable[Row]) -> list[Recipe]:
        """The recipes of a request file's rows."""
        return resolve_rows(rows, self.manifest, self.sizes)

    def stream(
        self, recipes: Iterable[Recipe], on_broken: Callable[[BrokenAnimal], object] | None = None
    ) -> Iterator["Animal"]:
        """The animals of these recipes in order, with few in memory at a time.

        One that fails inspection raises BrokenAnimal, or goes to `on_broken` and is left out.
        """
        return self._generator.stream(recipes, on_broken)

    def copy(self, folder: str | PathLike[str]) -> None:
        """Copy the model to a new folder, so that its recipes outlive an upgrade."""
        target = Path(folder).absolute()
        if target.exists() and any(target.iterdir()):
            raise DartideError(f"{folder} is not empty; choose a new folder")
        files = [path for path in self.folder.iterdir() if path.is_file()]
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            partial = Path(scratch, "model")
            partial.mkdir()
            for path in files:
                shutil.copyfile(path, partial / path.name)
            if target.exists():
                target.rmdir()
            partial.rename(target)

    @cached_property
    def _generator(self) -> "Generator":
        from dartide_core.pipelines.generator import Generator

        return Generator(
            self.folder,
            self._device,
            esrgan=self._esrgan,
            half=self._half,
            exporters=self._exporters,
        )


def generate(request: RequestLike | Iterable[RequestLike], /, **fields: object) -> list["Animal"]:
    """`Model.generate` on the bundled model, which is loaded once."""
    return _bundled().generate(request, **fields)


def edit(
    earlier: Earlier, /, redraw: str | Iterable[str] = (), **changes: object
) -> list["Animal"]:
    """`Model.edit` on the bundled model."""
    return _bundled().edit(earlier, redraw, **changes)


def interpolate(
    first: Earlier, second: Earlier, /, frames: int = 5, **changes: object
) -> list["Animal"]:
    """`Model.interpolate` on the bundled model."""
    return _bundled().interpolate(first, second, frames, **changes)


@cache
def _bundled() -> Model:
    return Model()
