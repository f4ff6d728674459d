"""The values that a request's fields may take."""

from collections.abc import Callable, Mapping
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from dartide_core.spec import limits

FactorName = Literal["shape", "articulation", "texture", "motion"]
Format = Literal["glb", "obj", "skeleton", "ply", "thumbnail", "turntable"]
ClipName = Literal["idle_loop", "walk_loop", "run_loop", "feed", "attack", "death"]
ImageFormat = Literal["jpeg", "png"]
Atlas = Literal["mirrored", "unique"]
Engine = Literal["mesh", "points"]

FACTORS: tuple[FactorName, ...] = get_args(FactorName)
FORMATS: tuple[Format, ...] = get_args(Format)
CLIPS: tuple[ClipName, ...] = get_args(ClipName)  # The order numbers the motion network's classes.
DEFAULT_CLIPS = CLIPS[:3]
DEFAULT_LODS = (5000, 1500, 500)
MAX_STRENGTH = 2.0  # of an edit; animals stay natural up to 1
MAX_EDITS = 100
MAX_MORPHS = 32


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _folded(value: object) -> object:
    return value.strip().casefold() if isinstance(value, str) else value


def _between(low: float, high: float, unit: str) -> Callable[[float], float]:
    def check(value: float) -> float:
        if not low <= value <= high:
            raise ValueError(f"should be from {low:.10g} to {high:.10g} {unit}")
        return value

    return check


def _texture_size(size: int) -> int:
    if size not in limits.TEXTURE_SIZES:
        raise ValueError(f"should be one of {', '.join(map(str, limits.TEXTURE_SIZES))}")
    return size


def _formats(formats: tuple[Format, ...]) -> tuple[Format, ...]:
    if not formats:
        raise ValueError("should name at least one format")
    return tuple(sorted(set(formats)))


def _clips(clips: tuple[ClipName, ...]) -> tuple[ClipName, ...]:
    return tuple(clip for clip in CLIPS if clip in clips)


def _usual_lods(value: object) -> object:
    return (DEFAULT_LODS if value else ()) if isinstance(value, bool) else value


def _lods(budgets: tuple[int, ...]) -> tuple[int, ...]:
    if len(set(budgets)) > limits.MAX_LODS:
        raise ValueError(f"should name at most {limits.MAX_LODS} budgets")
    return tuple(sorted(set(budgets), reverse=True))


def _distinct_edits(edits: object) -> object:
    if isinstance(edits, Mapping):
        if len(edits) > MAX_EDITS:
            raise ValueError(f"should name at most {MAX_EDITS} directions")
        if len(set(map(_folded, edits))) < len(edits):
            raise ValueError("should name each direction once")
    return edits


def _morphs(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(names)) > MAX_MORPHS:
        raise ValueError(f"should name at most {MAX_MORPHS} directions")
    return tuple(dict.fromkeys(names))


_NUMBER = BeforeValidator(_not_boolean)
ANY_CASE = BeforeValidator(_folded)

Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=limits.MAX_NAME_LENGTH)
]
Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
Seed = Annotated[int, Field(ge=0, le=limits.MAX_SEED), _NUMBER]
Count = Annotated[int, Field(ge=1, le=limits.MAX_COUNT), _NUMBER]
Mix = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False), _NUMBER]
Guidance = Annotated[float, Field(ge=0, le=limits.MAX_GUIDANCE, allow_inf_nan=False), _NUMBER]
Steps = Annotated[int, Field(ge=1, le=limits.MAX_STEPS), _NUMBER]
Strength = Annotated[float, Field(ge=-MAX_STRENGTH, le=MAX_STRENGTH, allow_inf_nan=False), _NUMBER]
Edits = Annotated[dict[Annotated[Name, ANY_CASE], Strength], BeforeValidator(_distinct_edits)]
Morphs = Annotated[tuple[Annotated[Name, ANY_CASE], ...], AfterValidator(_morphs)]
Height = Annotated[
    float, AfterValidator(_between(limits.MIN_HEIGHT, limits.MAX_HEIGHT, "metres")), _NUMBER
]
Triangles = Annotated[
    int, AfterValidator(_between(limits.MIN_TRIANGLES, limits.MAX_TRIANGLES, "triangles")), _NUMBER
]
TextureSize = Annotated[int, AfterValidator(_texture_size), _NUMBER]
Formats = Annotated[tuple[Annotated[Format, ANY_CASE], ...], AfterValidator(_formats)]
Clips = Annotated[tuple[Annotated[ClipName, ANY_CASE], ...], AfterValidator(_clips)]
Lods = Annotated[
    tuple[Triangles, ...],
    AfterValidator(_lods),
    BeforeValidator(_usual_lods, json_schema_input_type=bool | list[int]),
]
