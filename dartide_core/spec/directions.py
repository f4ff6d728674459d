"""The editing directions that a model offers, and the names by which a request asks for them."""

import difflib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel
from safetensors import safe_open

from dartide_core.spec.errors import RequestError, quoted

DIRECTIONS_FILE = "directions.safetensors"

EditedFactor = Literal["shape", "articulation", "texture"]


class Direction(BaseModel, frozen=True, extra="forbid"):
    """A slider. One that suits only some species is listed once for each of them."""

    name: str
    factor: EditedFactor
    species: str | None = None  # None suits every species,
    variants: tuple[str, ...] | None = None  # and every variant. It leaves the others as they are.
    description: str = ""


class Table(BaseModel, frozen=True, extra="forbid"):
    """One network's shifts: `count` mixtures of `rank` paths through `times`."""

    times: tuple[int, ...]
    count: int
    rank: int
    axes: int  # along which the paths run
    width: int  # of the bottleneck
    rows: dict[str, tuple[int | None, ...]]  # a direction's mixture for each class that it suits


class Index(BaseModel, frozen=True, extra="forbid"):
    """What a directions file says of itself."""

    directions: tuple[Direction, ...] = ()
    components: tuple[Direction, ...] = ()
    tables: dict[str, Table] = {}  # by the stem of the network's file
    fitted_on: dict[str, str] = {}  # file name -> SHA-256

    @classmethod
    def read(cls, path: Path) -> "Index":
        with safe_open(path, framework="numpy") as file:
            return cls.model_validate_json(file.metadata()["config.1"])


def find_direction(name: str, known: Sequence[Direction], field: str) -> list[Direction]:
    """Every listing of this name. Raises RequestError."""
    if found := [direction for direction in known if direction.name == name]:
        return found
    if not known:
        raise RequestError(f"unknown direction {quoted(name)}; this model has none", field)
    names = dict.fromkeys(direction.name for direction in known)
    nearest = ", ".join(difflib.get_close_matches(name, names, n=3, cutoff=0))
    raise RequestError(f"unknown direction {quoted(name)}; the nearest are {nearest}", field)


def check_suits(listings: Sequence[Direction], species: Collection[str], field: str) -> None:
    """`species` are those that have a share in the direction's factor."""
    if not any(each.species is None or each.species in species for each in listings):
        suited = ", ".join(each.species or "" for each in listings)
        reason = f"{listings[0].name} suits only {suited}, not {' or '.join(sorted(species))}"
        raise RequestError(reason, field)
