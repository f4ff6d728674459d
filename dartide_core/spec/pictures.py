"""Asking for the animal in a picture."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel

from dartide_core.spec.batch import Row
from dartide_core.spec.errors import RequestError, quoted
from dartide_core.spec.fields import FACTORS
from dartide_core.spec.inputs import Picture
from dartide_core.spec.manifest import Manifest
from dartide_core.spec.request import parse_request
from dartide_core.spec.resolution import spelling

Box = tuple[float, float, float, float]  # left, top, right, bottom
BoxLike = str | Iterable[float]

_FROM_THE_PICTURE = ("seed", "count", "picture", "surface", "toward", "edits", "morphs", *FACTORS)


class Hints(BaseModel, frozen=True):
    """What the user says of a picture, and of the files that they want."""

    species: str | None
    variant: str | None
    box: Box | None  # in the upright picture's pixels
    refine: bool
    fields: dict[str, Any]  # the rest of the request

    def row(self, picture: Picture) -> Row:
        """The request for the animal that was found."""
        found = {"species": picture.species, "variant": picture.variant, "seed": picture.seed}
        return "", self.fields | found | {"picture": picture.model_dump()}

    def trial(self, manifest: Manifest) -> Row:
        """The same for any animal, so that a bad field is refused before the work."""
        return "", self.fields | {"species": self.species or manifest.species[0], "seed": 0}


def read_hints(
    manifest: Manifest, box: BoxLike | None, refine: bool, fields: Mapping[str, object]
) -> Hints:
    """Raises RequestError."""
    given = {name: value for name, value in fields.items() if value not in (None, {})}
    for name in _FROM_THE_PICTURE:
        if name in given:
            raise RequestError("is not for a reconstruction; make that first, then edit it", name)
    request = parse_request({"species": manifest.species[0]} | given)
    if "points" in (request.engine, manifest.engine):
        raise RequestError("the points engine cannot reconstruct a picture", "engine")
    species = variant = None
    if given.pop("species", None):
        species = spelling(request.species, manifest.species, "species", "species")
    if given.pop("variant", None):
        if species is None:
            raise RequestError('needs "species"', "variant")
        known = manifest.variants[species]
        variant = spelling(str(request.variant), known, f"{species} variant", "variant")
    return Hints(
        species=species,
        variant=variant,
        box=None if box is None else _box(box),
        refine=refine,
        fields=request.model_dump(mode="json", include=set(given)),
    )


def _box(box: BoxLike) -> Box:
    try:
        numbers = re.findall(r"[^\s,;()\[\]]+", box) if isinstance(box, str) else box
        left, top, right, bottom = map(float, numbers)
    except (TypeError, ValueError):
        left = top = right = bottom = math.nan
    if not (0 < right - left < math.inf and 0 < bottom - top < math.inf):
        raise RequestError(f"should be left,top,right,bottom in pixels (got {quoted(box)})", "box")
    return left, top, right, bottom
