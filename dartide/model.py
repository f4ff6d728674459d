"""Generating animals from Python."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dartide.editing import Earlier, edit_requests, interpolation_requests
from dartide.inputs import File, inputs_of, read_upload
from dartide_core.spec import (
    BUNDLED,
    BrokenAnimal,
    CoatSizes,
    DartideError,
    Recipe,
    read_manifest,
)
from dartide_core.spec.batch import with_surface
from dartide_core.spec.documents import RequestLike, Row, resolve_rows, rows_of
from dartide_core.spec.inputs import Inputs, named
from dartide_core.spec.manifest import ENCODERS_FILE, POINTS_FOLDER
from dartide_core.spec.pictures import BoxLike, read_hints

if TYPE_CHECKING:
    from dartide_core.engines import Engines
    from dartide_core.pipelines.product import Product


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
        self,
        request: RequestLike | Iterable[RequestLike],
        /,
        *,
        inputs: Iterable[Earlier] = (),
        mesh: File | None = None,
        **fields: object,
    ) -> list["Product"]:
        """The animals of one request or several. Other keywords set request fields in each.

        `inputs` are animals or GLB files that hold what recipes name by hash. `mesh` is a fixed
        shape for the points engine.
        """
        rows, held = with_mesh(rows_of(request, fields), mesh)
        return list(self.stream(self.resolve(rows), inputs=inputs_of(inputs) | held))

    def reconstruct(
        self,
        picture: File | bytes,
        /,
        *,
        mask: File | bytes | None = None,
        box: BoxLike | None = None,
        refine: bool = True,
        **fields: object,
    ) -> list["Product"]:
        """The one animal of a JPEG, PNG or WebP. Its `notices` say what had to be guessed."""
        hints = read_hints(self.manifest, box, refine, fields)
        self.resolve([hints.trial(self.manifest)])
        content = read_upload(picture, "picture")
        cover = None if mask is None else read_upload(mask, "mask")
        found = self.engines.find(content, cover, hints)
        animals = self.stream(self.resolve([hints.row(found.picture)]), inputs=found.inputs)
        return [replace(animal, notices=found.notices) for animal in animals]

    def recipes(
        self, request: RequestLike | Iterable[RequestLike], /, **fields: object
    ) -> list[Recipe]:
        """What `generate` would make, without making it."""
        return self.resolve(rows_of(request, fields))

    def edit(
        self,
        earlier: Earlier,
        /,
        redraw: str | Iterable[str] = (),
        vary: float | None = None,
        **changes: object,
    ) -> list["Product"]:
        """An animal, recipe or file again, with request fields changed or factors redrawn."""
        return self.generate(edit_requests(earlier, changes, redraw, vary), inputs=[earlier])

    def interpolate(
        self, first: Earlier, second: Earlier, /, frames: int = 5, **changes: object
    ) -> list["Product"]:
        """Animals evenly spaced from the first to the second, both included."""
        requests = interpolation_requests(first, second, frames, changes)
        return self.generate(requests, inputs=[first, second])

    def resolve(self, rows: Iterable[Row]) -> list[Recipe]:
        """The recipes of a request file's rows."""
        return resolve_rows(rows, self.manifest, self.sizes)

    def stream(
        self,
        recipes: Iterable[Recipe],
        on_broken: Callable[[BrokenAnimal], object] | None = None,
        inputs: Inputs | None = None,
    ) -> Iterator["Product"]:
        """The animals of these recipes in order, with few in memory at a time.

        One that fails inspection raises BrokenAnimal, or goes to `on_broken` and is left out.
        """
        return self.engines.stream(recipes, on_broken, inputs)

    def copy(self, folder: str | PathLike[str]) -> None:
        """Copy the model to a new folder, so that its recipes outlive an upgrade."""
        target = Path(folder).absolute()
        if target.exists() and any(target.iterdir()):
            raise DartideError(f"{folder} is not empty; choose a new folder")
        folders = [self.folder / name for name in ("", POINTS_FOLDER, Path(ENCODERS_FILE).parent)]
        files = [path for each in folders for path in each.glob("*") if path.is_file()]
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            partial = Path(scratch, "model")
            for path in files:
                copied = partial / path.relative_to(self.folder)
                copied.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copied)
            if target.exists():
                target.rmdir()
            partial.rename(target)

    @cached_property
    def engines(self) -> "Engines":
        from dartide_core.engines import Engines

        return Engines(
            self.folder,
            self._device,
            esrgan=self._esrgan,
            half=self._half,
            exporters=self._exporters,
        )


def with_mesh(rows: list[Row], mesh: File | None) -> tuple[list[Row], dict[str, bytes]]:
    """The rows with this mesh as their fixed shape, and the input that they then need."""
    if mesh is None:
        return rows, {}
    from dartide_core.surfaces import surface_input

    inputs = named([surface_input(Path(mesh), Path(mesh).name)])
    return with_surface(rows, *inputs), inputs


def generate(request: RequestLike | Iterable[RequestLike], /, **fields: Any) -> list["Product"]:
    """`Model.generate` on the bundled model, which is loaded once."""
    return _bundled().generate(request, **fields)


def reconstruct(picture: File | bytes, /, **options: Any) -> list["Product"]:
    """`Model.reconstruct` on the bundled model."""
    return _bundled().reconstruct(picture, **options)


def edit(earlier: Earlier, /, redraw: str | Iterable[str] = (), **changes: Any) -> list["Product"]:
    """`Model.edit` on the bundled model."""
    return _bundled().edit(earlier, redraw, **changes)


def interpolate(
    first: Earlier, second: Earlier, /, frames: int = 5, **changes: object
) -> list["Product"]:
    """`Model.interpolate` on the bundled model."""
    return _bundled().interpolate(first, second, frames, **changes)


@cache
def _bundled() -> Model:
    return Model()
