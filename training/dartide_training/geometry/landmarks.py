"""Points that correct what geometry alone finds, such as where a painted eye is."""

from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, FiniteFloat, PositiveFloat

from dartide_core.mesh.raster import Floats

Point = tuple[FiniteFloat, FiniteFloat, FiniteFloat]
Bud = Literal["tail", "ear", "horn", "tusk", "nose_horn", "brow_horn", "tine_1", "tine_2", "tine_3"]


class AddedEar(BaseModel, frozen=True, extra="forbid"):
    """A leaf-shaped ear, for a body whose own is only painted on or lies flat."""

    base: Point
    tip: Point
    width: PositiveFloat


class Landmarks(BaseModel, frozen=True, extra="forbid"):
    """Points on one body's left side."""

    nose: Point | None = None
    eye: Point | None = None
    mouth: Point | None = None  # its corner
    lips: tuple[Point, Point] | None = None  # upper and lower, of an open mouth to be shut
    tips: dict[Bud, Point] | None = None  # when given, the head has these buds and no others
    added_ear: AddedEar | None = None
    added_eye: PositiveFloat | None = None  # the radius of an eye to paint, where none is

    def moved(self, matrix: Floats) -> "Landmarks":
        """Through a rotation and a uniform scale, [3, 3]."""

        def move(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: move(each) for key, each in value.items()}
            return (
                value @ matrix.T if np.ndim(value) else value * np.linalg.norm(matrix[0])
            ).tolist()

        return Landmarks(
            **move(self.model_dump(include={*Landmarks.model_fields}, exclude_none=True))
        )
