"""What an evaluation finds: the content of its JSON file."""

from typing import Literal

from pydantic import BaseModel

CAVEAT = (
    "These figures are not comparable with the thesis's, whose data is not public. "
    "Compare only reports of one library with the same sample counts."
)


class Spread(BaseModel, frozen=True):
    median: float
    least: float


class Distances(BaseModel, frozen=True):
    shape: Spread  # percent
    coat: Spread  # 255ths


class Shapes(BaseModel, frozen=True):
    ampcd: float
    fidelity: float
    coverage: float
    samples: int
    originals: int


class Pictures(BaseModel, frozen=True):
    fid: float | None  # None where the library has only one picture
    kid: float | None
    samples: int
    originals: int


class Species(BaseModel, frozen=True):
    shapes: Shapes
    variety: Distances  # between samples
    nearness: Distances  # from each sample to its nearest original


class Figures(BaseModel, frozen=True):
    """Of one strength of guidance."""

    guidance: float
    shapes: Shapes
    coats: Pictures
    renders: Pictures
    variety: Distances
    nearness: Distances
    species: dict[str, Species]


class Report(BaseModel, frozen=True):
    format: Literal[1] = 1
    caveat: str = CAVEAT
    model: str
    credit: str
    library: str  # a hash of its prepared bodies and coats
    inception: str
    steps: int
    compared: int  # samples of each species, for variety and nearness
    unmeasured: tuple[str, ...]  # species that only the model or only the library has
    sweep: tuple[Figures, ...]  # the model's own guidance first
