"""What a user asks for. Only the species is needed."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError, model_validator

from dartide_core.spec.coats import Checkpoint
from dartide_core.spec.errors import RequestError, quoted, unknown
from dartide_core.spec.fields import (
    ANY_CASE,
    Atlas,
    Clips,
    Count,
    Edits,
    Engine,
    FactorName,
    Formats,
    Guidance,
    Height,
    ImageFormat,
    Lods,
    Mix,
    Morphs,
    Name,
    Seed,
    Sha256,
    Steps,
    TextureSize,
    Triangles,
)
from dartide_core.spec.inputs import Picture


class Factor(BaseModel, frozen=True, extra="forbid"):
    """Where one of shape, articulation, texture and motion comes from."""

    species: Name | None = Field(default=None, description="Defaults to the animal's.")
    variant: Name | None = Field(default=None, description="The animal's, within its species.")
    seed: Seed | None = Field(default=None, description="Defaults to own_seed.")
    own_seed: Seed | None = Field(default=None, description="Follows from the animal's seed.")
    mix: Mix = Field(default=1.0, description="0 is the animal's own, 1 is wholly borrowed.")


class Subject(BaseModel, frozen=True, extra="forbid"):
    """What is sampled for an animal."""

    species: Name
    variant: Name | None = Field(default=None, description="Follows from the seed unless given.")
    seed: Seed | None = Field(default=None, description="Random, and reported, unless given.")
    shape: Factor = Factor()
    articulation: Factor = Factor()
    texture: Factor = Factor()
    motion: Factor = Factor()
    guidance: Guidance | None = Field(default=None, description="0 is unguided.")
    steps: Steps | None = Field(default=None, description="The sampler's steps.")
    picture: Picture | None = Field(default=None, description="A recipe's reconstruction.")

    def factor(self, name: FactorName) -> Factor:
        factor: Factor = getattr(self, name)
        return factor


class Toward(Subject, frozen=True):
    """A second animal. Its seed, guidance and steps are the first's unless given."""

    mix: Mix = Field(default=0.5, description="0 is the first animal, and 1 is this one.")


class Request(Subject, frozen=True):
    """One or more animals of a species. Names ignore letter case and surrounding spaces."""

    count: Count = Field(default=1, description="The seed advances by one for each animal.")
    name: Name | None = Field(default=None, description="For its files. No part of the recipe.")
    edits: Edits = Field(default={}, description="Strengths by direction; -1 to 1 is natural.")
    toward: Toward | None = Field(default=None, description="An animal to interpolate toward.")
    morphs: Morphs = Field(default=(), description="Shape directions to export as morph targets.")
    clips: Clips | None = Field(default=None, description="Beside `pose`. Gaits unless given.")
    root_motion: bool = Field(default=False, description="Gaits move the root forward.")
    height: Height | None = Field(default=None, description="In metres. Natural unless given.")
    triangles: Triangles | None = Field(default=None, description="The most that a mesh may have.")
    lods: Lods = Field(default=(), description="A budget for each file, or true for the usual.")
    normal_map: bool | None = Field(default=None, description="On low budgets, unless given.")
    atlas: Annotated[Atlas, ANY_CASE] | None = Field(default=None, description="Do sides overlap?")
    texture_size: TextureSize | None = Field(default=None, description="The model's unless given.")
    formats: Formats = ("glb",)
    image_format: Annotated[ImageFormat, ANY_CASE] = "jpeg"
    engine: Annotated[Engine, ANY_CASE] | None = Field(default=None, description="The model's own.")
    surface: Sha256 | None = Field(default=None, description="A recipe's fixed shape, of a mesh.")
    model: Name | None = Field(default=None, description="Any other model refuses the request.")
    esrgan: Checkpoint | None = Field(
        default=None, description="A recipe's Real-ESRGAN checkpoint."
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, data: Any) -> Any:
        return _without_blanks(data, depth=3)


def _without_blanks(data: Any, depth: int) -> Any:
    """Null and {} mean the same as a field left out."""
    if depth == 0 or not isinstance(data, dict):
        return data
    return {k: _without_blanks(v, depth - 1) for k, v in data.items() if v not in (None, {})}


def parse_request(data: object) -> Request:
    """Validate plain data, such as parsed JSON. Raises RequestError."""
    try:
        return Request.model_validate(data)
    except ValidationError as error:
        raise explain(error.errors()) from None


def explain(faults: list[Any]) -> RequestError:
    """The most telling of pydantic's faults in a Request: a misspelt field causes others."""
    fault = min(faults, key=lambda each: each["type"] != "extra_forbidden")
    path = [part for part in fault["loc"] if isinstance(part, str) and part != "[key]"]
    if path[:1] == ["edits"]:  # The rest of the path is the user's own text.
        path[1:] = [name if name.isidentifier() else quoted(name) for name in path[1:]]
    match fault["type"]:
        case "extra_forbidden":
            owners: dict[str, type[BaseModel]] = {
                "": Request,
                "esrgan": Checkpoint,
                "picture": Picture,
                "toward": Toward,
                "toward.picture": Picture,
            }
            fields = owners.get(".".join(path[:-1]), Factor).model_fields
            return RequestError(unknown("field", path[-1], fields), ".".join(path[:-1]) or None)
        case "missing":
            reason = "is required"
        case "model_type" if path == ["esrgan"]:
            reason = "should be as a recipe gives it; a file is named by --esrgan or DARTIDE_ESRGAN"
        case "model_type" if path[-1:] == ["picture"]:
            reason = "should be as a recipe gives it; a picture itself goes to `reconstruct`"
        case "string_pattern_mismatch" if path == ["surface"]:
            reason = "should be as a recipe gives it; a mesh itself is given as `mesh`"
        case "model_type" | "model_attributes_type":
            reason = f'should be an object like {{"species": NAME}}, not {quoted(fault["input"])}'
        case "dict_type":
            reason = f"should be an object like {{DIRECTION: 0.5}}, not {quoted(fault['input'])}"
        case "tuple_type":
            reason = f"should be a list, not {quoted(fault['input'])}"
        case _:
            reason = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
            reason = f"{reason[0].lower()}{reason[1:]} (got {quoted(fault['input'])})"
    return RequestError(reason, ".".join(path)) if path else RequestError(f"a request {reason}")
