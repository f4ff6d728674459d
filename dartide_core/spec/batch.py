"""Many requests, all checked before any animal is made."""

import hashlib
import secrets
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dartide_core.spec import limits
from dartide_core.spec.coats import CoatSizes
from dartide_core.spec.errors import RequestError
from dartide_core.spec.manifest import Manifest
from dartide_core.spec.names import Names
from dartide_core.spec.recipe import Recipe
from dartide_core.spec.request import Request, parse_request
from dartide_core.spec.resolution import each_recipe

Row = tuple[str, object]  # a place such as "line 3", which may be empty, and unchecked data

_DRAWN_SEEDS = 10**9  # leaves room for any count below MAX_SEED
_PLACES_SHOWN = 5


class Order(NamedTuple):
    """One animal of a batch."""

    recipe: Recipe
    label: str | None  # the request's `name` as it was written, numbered if it names several
    name: str  # the stem of its files, which no different animal of the batch shares


class Batch:
    """The animals of some rows. Raises a RequestError that names the first bad row.

    Rows without a seed draw one from `salt`, so the same salt gives the same animals again. Recipes
    are large, so they are made anew by each iteration and never kept.
    """

    def __init__(
        self,
        rows: Iterable[Row],
        manifest: Manifest,
        sizes: CoatSizes | None = None,
        salt: str | None = None,
        limit: int = limits.MAX_BATCH,
    ) -> None:
        self._manifest, self._sizes = manifest, sizes
        self._rows: list[tuple[object, int]] = []  # each with its first seed
        self._total, seeds = 0, _Seeds(salt or secrets.token_hex())
        self.needs: dict[str, str] = {}  # the hashes that its recipes name, each with its field
        faults: list[RequestError] = []
        for place, data in rows:
            try:
                request = parse_request(data)
                self._total += request.count
                _check_size(self._total, limit)
                seed = seeds.first(request)
                recipes = self._recipes(request, seed)
                self.needs |= next(recipes).needs
                if request.picture or (request.toward and request.toward.picture):
                    for recipe in recipes:  # Any one of the seeds may be the picture's.
                        self.needs |= recipe.needs
                self._rows.append((data, seed))
            except RequestError as error:
                faults.append(error.at(place))
                if len(faults) > _PLACES_SHOWN + 1 or self._total > limit:
                    break
        if faults:
            raise _with_other_places(*faults)

    def __len__(self) -> int:
        return self._total

    def __iter__(self) -> Iterator[Order]:
        names = Names()
        for data, seed in self._rows:
            request = parse_request(data)
            for number, recipe in enumerate(self._recipes(request, seed), 1):
                label = request.name
                if label and request.count > 1:
                    label = f"{label}-{number}"
                yield Order(recipe, label, names.give(recipe, label))

    def _recipes(self, request: Request, seed: int) -> Iterator[Recipe]:
        return each_recipe(request.model_copy(update={"seed": seed}), self._manifest, self._sizes)


def with_seeds(rows: Iterable[Row], salt: str) -> list[dict[str, object]]:
    """Plain requests, with the seeds that a Batch would draw. Raises RequestError."""
    seeds, requests, total = _Seeds(salt), [], 0
    for place, data in rows:
        try:
            request = parse_request(data)
            _check_size(total := total + request.count, limits.MAX_BATCH)
        except RequestError as error:
            raise error.at(place) from None
        requests.append(request.model_dump(exclude_defaults=True) | {"seed": seeds.first(request)})
    return requests


def with_surface(rows: Iterable[Row], name: str) -> list[Row]:
    """Each request with this input as its fixed shape."""
    return [(at, data | {"surface": name} if isinstance(data, dict) else data) for at, data in rows]


def _check_size(animals: int, limit: int) -> None:
    if animals > limit:
        raise RequestError(f"a batch holds at most {limit} animals; split it", "count")


class _Seeds:
    """A drawn seed depends on its own row, so that editing one row leaves the others' alone."""

    def __init__(self, salt: str) -> None:
        self._salt = salt
        self._draws: Counter[bytes] = Counter()
        # Among 10,000 free draws two are equal one time in twenty, and an animal would be missing.
        self._drawn: set[int] = set()

    def first(self, request: Request) -> int:
        if request.seed is not None:
            return request.seed
        row = request.model_dump_json(exclude={"count", "formats"}, exclude_defaults=True)
        key = hashlib.sha256(f"{self._salt}:{row}".encode()).digest()
        while True:
            self._draws[key] += 1
            draw = hashlib.sha256(key + self._draws[key].to_bytes(8)).digest()
            first = int.from_bytes(draw[:8]) % _DRAWN_SEEDS
            if self._drawn.isdisjoint(seeds := range(first, first + request.count)):
                self._drawn.update(seeds)
                return first


def _with_other_places(first: RequestError, *others: RequestError) -> RequestError:
    if not (places := [fault.place for fault in others[:_PLACES_SHOWN] if fault.place]):
        return first
    more = " and more" if len(others) > _PLACES_SHOWN else ""
    reason = f"{first.reason}; also check {', '.join(places)}{more}"
    return RequestError(reason, first.field, first.place)
