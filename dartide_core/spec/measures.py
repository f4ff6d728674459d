"""What a pipeline wants to know of an animal without opening its files."""

from typing import Literal

from pydantic import BaseModel, Field


class ClipMeasures(BaseModel, frozen=True, extra="forbid"):
    name: str
    duration: float = Field(description="In seconds.")
    speed: float = Field(description="Metres a second along +Z at which planted feet stay still.")
    loop: bool


class Capsule(BaseModel, frozen=True, extra="forbid"):
    """A collision shape for the trunk, in metres in the neutral stand."""

    center: tuple[float, float, float]
    radius: float
    length: float = Field(description="From end to end, with the caps.")
    axis: Literal["z"] = "z"


class Measures(BaseModel, frozen=True, extra="forbid"):
    height: float = Field(description="In metres, to the top of the neutral stand.")
    triangles: int = Field(description="Of the most detailed file.")
    lods: tuple[int, ...] = Field(description="The triangles of each level of detail.")
    clips: tuple[ClipMeasures, ...]
    capsule: Capsule | None = Field(description="Null for a static object.")
    notices: tuple[str, ...] = Field(default=(), description="What a reconstruction had to guess.")
