"""A library's optional `library.json`, which overrides what is found from its files."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, model_validator

from dartide_core.spec.errors import DartideError
from dartide_training.geometry.landmarks import Landmarks
from dartide_training.importing.placement import Axis

NOTES_FILE = "library.json"
UNSTATED = "the terms of the library that it was trained on"

Direction = Annotated[Axis, BeforeValidator(lambda name: str(name).strip().lower().rjust(2, "+"))]


class Defaults(BaseModel, frozen=True, extra="forbid"):
    """What may be said of a whole library, and of one body in its place."""

    up: Direction | None = None
    facing: Direction | None = None
    credit: str | None = None
    licence: str | None = None

    @model_validator(mode="after")
    def _at_right_angles(self) -> Self:
        if self.up and self.facing and self.up[1] == self.facing[1]:
            raise ValueError(f"a body whose up is {self.up} cannot face {self.facing}")
        return self


class BodyNotes(Defaults, Landmarks, frozen=True):
    height: float | None = Field(default=None, gt=0, allow_inf_nan=False)  # metres, to its top
    coats_from: str | None = None  # "species/variant", for a body whose own coats are unusable


class LibraryNotes(Defaults, frozen=True):
    format: Literal[1]
    note: str = ""
    bodies: dict[str, BodyNotes] = Field(default_factory=dict)  # by "species/variant"


def read_notes(path: Path | None, names: list[str]) -> list[BodyNotes]:
    """One for each name, with the library's own values filled in."""
    try:
        text = path.read_text("utf-8-sig") if path else '{"format": 1}'
        notes = LibraryNotes.model_validate_json(text)
        shared = notes.model_dump(include={*Defaults.model_fields}, exclude_none=True)
        bodies = {
            name.strip().lower(): BodyNotes(**shared | own.model_dump(exclude_none=True))
            for name, own in notes.bodies.items()
        }
    except ValidationError as error:
        first = error.errors()[0]
        place = [".".join(map(str, first["loc"]))] if first["loc"] else []
        raise DartideError(": ".join([f"{path} is faulty", *place, first["msg"]])) from error
    except (OSError, UnicodeError) as error:
        raise DartideError(f"cannot read {path}: {error}") from error
    named = {*bodies, *(body.coats_from for body in bodies.values() if body.coats_from)}
    if unknown := sorted(named - set(names)):
        raise DartideError(f"{path} names bodies that the library lacks: {', '.join(unknown)}")
    return [bodies.get(name, BodyNotes(**shared)) for name in names]


def credit_lines(given: Iterable[tuple[str | None, str | None]]) -> tuple[str, ...]:
    """From credits and licences. A line names both, since it is all that an animal's file has."""
    lines = set()
    for credit, licence in ((credit or "", licence or "") for credit, licence in given):
        lines.add(credit if licence in credit else f"{credit} ({licence})" if credit else licence)
    return tuple(sorted(lines - {""}))
