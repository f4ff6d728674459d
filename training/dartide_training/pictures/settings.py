"""How long, and how finely, a species is learned from pictures."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

SIZE = 128  # SAOR's, and the finest at which pictures are compared


@dataclass(frozen=True)
class Round:
    passes: PositiveInt  # over the pictures
    size: Annotated[int, Field(ge=32, le=SIZE)]  # pixels
    triangles: PositiveInt
    fields: Annotated[int, Field(ge=1, le=3)]  # the scales of deformation in use, broadest first
    parts: NonNegativeFloat = 1.5  # the weight of the encoders' parts, which are only roughly right


@dataclass(frozen=True)
class PictureSettings:
    rounds: Annotated[tuple[Round, ...], Field(min_length=1)] = (
        Round(10, 48, 2400, 1),
        Round(16, 48, 2400, 2, parts=1),
        Round(24, 64, 2400, 3, parts=0.5),
        Round(30, 128, 5000, 3, parts=0.3),
    )
    trials: NonNegativeInt = 8  # steps for each camera hypothesis, between rounds
    batch: PositiveInt = 12
    rate: PositiveFloat = 0.05
    least: PositiveInt = 150  # Fewer pictures than this take as many steps as this many would.


TINY = PictureSettings((Round(5, 32, 1200, 1), Round(5, 48, 1200, 2)), 3, 8, 0.1, 48)
