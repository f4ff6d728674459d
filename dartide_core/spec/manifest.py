"""A model folder's `model.json`: its classes, defaults, credit and file hashes."""

import hashlib
import json
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints, ValidationError

from dartide_core.spec.directions import DIRECTIONS_FILE, Direction, Index
from dartide_core.spec.errors import ModelError, RequestError, quoted
from dartide_core.spec.fields import Engine, Guidance, Steps
from dartide_core.spec.files import write_atomically

BUNDLED = Path(__file__).parent.parent / "bundled"
POINTS_FOLDER = "points"  # in which a mesh model may hold a model of the points engine
ENCODERS_FILE = "picture/encoders.safetensors"  # optional, and no part of the model's id
MANIFEST_FILE = "model.json"
MODEL_FILES = tuple(
    f"{part}.safetensors"
    for part in ("template", "decoder", "features", "motion", "texture", "upscaler")
)
_NEEDED = {"mesh": MODEL_FILES, "points": ("field.safetensors", "clouds.safetensors")}

_FileName = Annotated[str, StringConstraints(pattern=r"^\w+\.safetensors$")]


class Manifest(BaseModel, frozen=True, extra="forbid"):
    """All that can be known of a model without loading its weights."""

    format: Literal[1] = 1
    engine: Engine = "mesh"
    variants: dict[str, Annotated[tuple[str, ...], Field(min_length=1)]] = Field(min_length=1)
    guidance: Guidance
    steps: Steps
    credit: str
    licence: str
    files: dict[_FileName, str]  # name -> SHA-256: those of its engine, and any optional weights
    directions: tuple[Direction, ...] = ()  # the named ones
    components: tuple[Direction, ...] = ()  # raw principal components, which `edits` also takes
    points: "Manifest | None" = Field(default=None, exclude=True)  # that of its POINTS_FOLDER

    @property
    def engines(self) -> dict[Engine, "Manifest"]:
        """Each engine's model, the default first."""
        return {each.engine: each for each in (self, self.points) if each}

    @property
    def whole_id(self) -> str:
        """Equal only for folders that agree in every engine."""
        return "+".join(each.id for each in self.engines.values())

    def of(self, engine: Engine | None) -> "Manifest":
        """Raises RequestError."""
        if found := self.engines.get(engine or self.engine):
            return found
        raise RequestError(f"this model has only the {self.engine} engine, not {engine}", "engine")

    @cached_property
    def id(self) -> str:
        """A hash of what decides a recipe's animal: the classes and the weights."""
        content = json.dumps([self.variants, self.files], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:16]

    @cached_property
    def species(self) -> tuple[str, ...]:
        return tuple(sorted(self.variants))

    @cached_property
    def names(self) -> tuple[tuple[str, str], ...]:
        """Every species and variant, in the order of the networks' class labels."""
        return tuple(sorted((s, v) for s, variants in self.variants.items() for v in variants))

    def label(self, species: str, variant: str) -> int:
        return self.names.index((species, variant))

    @cached_property
    def factors(self) -> dict[str, str]:
        """The factor that each direction and component changes."""
        return {each.name: each.factor for each in self.directions + self.components}


def write_manifest(
    folder: Path,
    names: Iterable[tuple[str, str]],
    guidance: float,
    steps: int,
    credit: str,
    licence: str,
    engine: Engine = "mesh",
) -> Manifest:
    """Seal a folder whose weights are all written."""
    variants: dict[str, tuple[str, ...]] = {}
    for species, variant in sorted(names):
        variants[species] = (*variants.get(species, ()), variant)
    present = sorted(path.name for path in folder.glob("*.safetensors"))
    index = Index.read(folder / DIRECTIONS_FILE) if DIRECTIONS_FILE in present else Index()
    manifest = Manifest(
        engine=engine,
        variants=variants,
        guidance=guidance,
        steps=steps,
        credit=credit,
        licence=licence,
        files={name: _sha256(folder / name) for name in (*_NEEDED[engine], *present)},
        directions=index.directions,
        components=index.components,
    )
    write_atomically(folder / MANIFEST_FILE, f"{manifest.model_dump_json(indent=2)}\n".encode())
    return manifest


def read_manifest(folder: Path) -> Manifest:
    """Read a model folder's manifest and check every file against it. Raises ModelError.

    The weights of a points model inside it are checked when they load.
    """
    manifest = _parsed(folder)
    for name in dict.fromkeys([*_NEEDED[manifest.engine], *manifest.files]):
        if not (folder / name).is_file():
            raise _damaged(folder, f"{name} is missing")
        if _sha256(folder / name) != manifest.files.get(name):
            raise _damaged(folder, f"{name} does not match its hash in {MANIFEST_FILE}")
    points = None
    if manifest.engine == "mesh" and (folder / POINTS_FOLDER / MANIFEST_FILE).exists():
        points = _parsed(folder / POINTS_FOLDER)
        if points.engine != "points":
            raise _damaged(folder, f"its folder {POINTS_FOLDER} holds a mesh model")
    return manifest.model_copy(update={"points": points})


def folder_of(engine: Engine | None, folder: Path) -> Path:
    """Where this engine's model lies in a model folder. Raises DartideError."""
    manifest = read_manifest(folder)
    return folder if manifest.of(engine) is manifest else folder / POINTS_FOLDER


def _parsed(folder: Path) -> Manifest:
    if not (folder / MANIFEST_FILE).is_file():
        raise ModelError(f"{folder} is not a model folder: it has no {MANIFEST_FILE}")
    try:
        return Manifest.model_validate_json((folder / MANIFEST_FILE).read_bytes())
    except ValidationError as error:
        faults = {fault["loc"]: fault for fault in error.errors()}
        if fault := faults.get(("format",)):
            raise ModelError(
                f"the model in {folder} has format {quoted(fault['input'])}, "
                "and this version of DART-IDE reads format 1"
            ) from None
        where, fault = next(iter(faults.items()))
        detail = ": ".join([MANIFEST_FILE, *map(quoted, where[:1]), fault["msg"]])
        raise _damaged(folder, detail) from None


def _damaged(folder: Path, detail: str) -> ModelError:
    return ModelError(f"the model in {folder} is damaged: {detail}")


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
