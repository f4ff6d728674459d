"""Requests that start from earlier animals, wherever those are kept."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

from dartide.ownership import recipe_in
from dartide_core.spec import FACTORS, DartideError, Recipe, Request, RequestError, between, edited
from dartide_core.spec.errors import quoted, unknown
from dartide_core.spec.request import Subject, parse_request

MAX_FRAMES = 1000


class HasRecipe(Protocol):
    @property
    def recipe(self) -> Recipe: ...


Earlier = str | PathLike[str] | Recipe | HasRecipe  # a file that DART-IDE wrote, or an animal


def recipe_of(earlier: Earlier) -> Recipe:
    if isinstance(earlier, Recipe):
        return earlier
    if not isinstance(earlier, str | PathLike):
        return earlier.recipe
    if not (path := Path(earlier)).is_file():
        raise DartideError(f"there is no file {path}")
    if (recipe := recipe_in(path)) is None:
        raise DartideError(
            f"{path} holds no recipe; use a GLB, OBJ or thumbnail as DART-IDE wrote it, "
            "since other programs drop the recipe when they save"
        )
    return recipe


def edit_requests(
    earlier: Earlier,
    changes: Mapping[str, object],
    redraw: str | Iterable[str] = (),
    vary: float | None = None,
) -> list[Request]:
    """The same animal but for these request fields, and with new seeds for the factors named.

    `vary` moves those factors, or all, only that share of the way to their new draws. With either,
    a `count` is the number of different draws.
    """
    request, factors = edited(recipe_of(earlier), changes), []
    for name in [redraw] if isinstance(redraw, str) else redraw:
        if name.strip().casefold() not in FACTORS:
            raise RequestError(unknown("factor", name, FACTORS), "redraw")
        factors.append(name.strip().casefold())
    if vary is not None:
        return [_varied(request, factors or FACTORS, vary) for _ in range(request.count)]
    if not factors:
        return [request]
    return [_redrawn(request, factors) for _ in range(request.count)]


def interpolation_requests(
    first: Earlier, second: Earlier, frames: int, changes: Mapping[str, object]
) -> list[Request]:
    """Evenly spaced from the first animal to the second, both included. One frame is halfway."""
    if not isinstance(frames, int) or not 1 <= frames <= MAX_FRAMES:
        raise RequestError(f"should be from 1 to {MAX_FRAMES} (got {quoted(frames)})", "frames")
    start, end = recipe_of(first), recipe_of(second)
    mixes = [frame / (frames - 1) for frame in range(frames)] if frames > 1 else [0.5]
    stem = changes.get("name") or f"{start.name}_to_{end.name}"[:90]
    names = (f"{stem}_{frame:0{len(str(frames - 1))}}" for frame in range(frames))
    pairs = zip(mixes, names, strict=True)
    return [between(start, end, mix, {**changes, "name": name}) for mix, name in pairs]


def _varied(request: Request, factors: Sequence[str], share: float) -> Request:
    if not (isinstance(share, int | float) and 0 <= share <= 1):
        raise RequestError(f"should be from 0 to 1 (got {quoted(share)})", "vary")
    if request.toward:
        raise RequestError("this animal lies between two already; vary the first of them", "vary")
    other = _redrawn(request, list(factors)).model_dump(include=set(Subject.model_fields))
    return parse_request(request.model_dump() | {"count": 1, "toward": other | {"mix": share}})


def _redrawn(request: Request, factors: list[str]) -> Request:
    fields: dict[str, Any] = request.model_dump() | {"count": 1}
    for end in filter(None, (fields, fields["toward"])):
        for factor in factors:
            end[factor] |= {"seed": secrets.randbits(32), "own_seed": secrets.randbits(32)}
    return Request.model_validate(fields)
