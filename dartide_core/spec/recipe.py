"""A recipe: one animal with nothing left to chance. It is itself a valid request."""

import hashlib
import re
import secrets
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import BaseModel

from dartide_core.spec import limits
from dartide_core.spec.coats import Checkpoint, CoatSizes
from dartide_core.spec.directions import check_suits, find_direction
from dartide_core.spec.errors import RequestError, quoted, unknown
from dartide_core.spec.fields import (
    FACTORS,
    Atlas,
    ClipName,
    Engine,
    FactorName,
    Format,
    ImageFormat,
)
from dartide_core.spec.manifest import Manifest
from dartide_core.spec.outputs import Output, outputs
from dartide_core.spec.request import Request, Subject

_RANDOM_SEEDS = 10**9  # leaves room for any count below MAX_SEED


class Draw(BaseModel, frozen=True, extra="forbid"):
    """One sample of a factor: a class of the model and a random stream."""

    species: str
    variant: str
    seed: int


class MixedDraw(Draw, frozen=True):
    """A factor is (1 - mix) of the animal's own draw plus mix of this one."""

    own_seed: int | None  # may be left to follow from the animal's seed, where mix is 1
    mix: float


class Origin(BaseModel, frozen=True, extra="forbid"):
    """All that is sampled for an animal."""

    species: str
    variant: str
    seed: int
    shape: MixedDraw
    articulation: MixedDraw
    texture: MixedDraw
    motion: MixedDraw
    guidance: float
    steps: int

    def factor(self, name: FactorName) -> MixedDraw:
        draw: MixedDraw = getattr(self, name)
        return draw

    def own(self, name: FactorName) -> Draw:
        """The animal's own draw, which the factor is at mix 0."""
        seed = factor_seed(self.seed, name, self.factor(name).own_seed)
        return Draw(species=self.species, variant=self.variant, seed=seed)

    def draws(self, name: FactorName) -> list[tuple[Draw, float]]:
        """The draws that have a share in a factor."""
        mix = self.factor(name).mix
        shares = (self.own(name), 1 - mix), (self.factor(name), mix)
        return [(draw, share) for draw, share in shares if share]


class MixedOrigin(Origin, frozen=True):
    mix: float


class Recipe(Origin, frozen=True):
    """One animal of one model, with every default and seed filled in."""

    edits: dict[str, float]  # by name, with no zeros
    toward: MixedOrigin | None
    morphs: tuple[str, ...]
    clips: tuple[ClipName, ...]
    root_motion: bool
    height: float | None  # None is the natural height,
    triangles: int | None  # every triangle,
    lods: tuple[int, ...]
    normal_map: bool | None  # a map on low budgets only,
    atlas: Atlas
    texture_size: int | None  # and the model's own size.
    formats: tuple[Format, ...]
    image_format: ImageFormat
    engine: Engine
    model: str
    esrgan: Checkpoint | None

    def __hash__(self) -> int:
        return hash(self.digest)

    @property
    def ends(self) -> list[tuple[Origin, float]]:
        """The animals that this one lies between, or itself alone, each with its share."""
        if self.toward is None:
            return [(self, 1.0)]
        return [(self, 1 - self.toward.mix), (self.toward, self.toward.mix)]

    def species_in(self, name: FactorName) -> set[str]:
        return {draw.species for origin, _ in self.ends for draw, _ in origin.draws(name)}

    @property
    def budgets(self) -> tuple[int | None, ...]:
        """The triangles allowed at each level of detail."""
        return self.lods or (self.triangles,)

    def outputs(self, formats: Iterable[Format] | None = None) -> list[Output]:
        """The animal's files in these formats, or in its own."""
        return outputs(formats or self.formats, len(self.budgets))

    @property
    def name(self) -> str:
        """The stem of the animal's files."""
        return re.sub(r"[^\w-]", "_", f"{self.species}-{self.seed}")

    @property
    def digest(self) -> str:
        """Equal for recipes of the same animal, whichever formats they ask for."""
        return hashlib.sha256(self.model_dump_json(exclude={"formats"}).encode()).hexdigest()


def resolve(request: Request, manifest: Manifest, sizes: CoatSizes | None = None) -> list[Recipe]:
    """One recipe for each animal of the request. Raises RequestError.

    Without `sizes`, a coat that is too large is only refused by the generator.
    """
    return list(each_recipe(request, manifest, sizes))


def each_recipe(
    request: Request, manifest: Manifest, sizes: CoatSizes | None = None
) -> Iterator[Recipe]:
    """The same, one at a time. Every check is made before the first."""
    check_model(request.model or manifest.id, manifest)
    if request.triangles and request.lods:
        raise RequestError('give either this or "lods", whose first is the same thing', "triangles")
    if request.normal_map and not (request.triangles or request.lods):
        raise RequestError('needs "triangles" or "lods": the full mesh lacks nothing', "normal_map")
    if sizes:
        esrgan = sizes.checkpoint_for(request.texture_size, request.esrgan)
        request = request.model_copy(update={"esrgan": esrgan})
    first = secrets.randbelow(_RANDOM_SEEDS) if request.seed is None else request.seed
    if first + request.count - 1 > limits.MAX_SEED:
        raise RequestError(f"with this count, seeds would pass {limits.MAX_SEED}", "seed")
    # A factor that stays fixed must suit every animal, so they all take the first's variants.
    factors = map(request.factor, FACTORS)
    fixed = any((factor.seed, factor.own_seed) != (None, None) for factor in factors)
    for seed in range(first, first + request.count):
        recipe = _recipe(request, manifest, seed, first if fixed else seed)
        if seed == first:
            _check_directions(request, recipe, manifest)
        yield recipe


def check_model(model: str, manifest: Manifest) -> None:
    if model != manifest.id:
        raise RequestError(
            f"this recipe is for model {quoted(model)}, but {manifest.id!r} is loaded; "
            'load that model, or drop "model" to get a new animal',
            "model",
        )


def _recipe(request: Request, manifest: Manifest, seed: int, variant_seed: int) -> Recipe:
    fields = {name: getattr(request, name) for name in Recipe.model_fields}
    fields |= _origin(request, manifest, seed, variant_seed, manifest)
    if other := request.toward:
        seeds = (seed, variant_seed) if other.seed is None else (other.seed, other.seed)
        try:
            end = _origin(other, manifest, *seeds, Origin.model_construct(**fields))
        except RequestError as error:
            raise RequestError(error.reason, f"toward.{error.field}") from None
        fields["toward"] = end | {"mix": other.mix}
    edits = {name: strength for name, strength in sorted(request.edits.items()) if strength}
    return Recipe.model_validate(fields | {"edits": edits, "model": manifest.id})


def _origin(
    subject: Subject, manifest: Manifest, seed: int, variant_seed: int, usual: Manifest | Origin
) -> dict[str, Any]:
    """The fields of an Origin. `usual` has the default guidance and steps."""

    def variant_of(species: str, given: str | None, field: str) -> str:
        variants = manifest.variants[species]
        if given is None:
            return variants[variant_seed % len(variants)]
        return _spelling(given, variants, f"{species} variant", field)

    species = _spelling(subject.species, manifest.species, "species", "species")
    variant = variant_of(species, subject.variant, "variant")

    def draw(name: FactorName) -> MixedDraw:
        factor = subject.factor(name)
        lender = _spelling(
            factor.species or species, manifest.species, "species", f"{name}.species"
        )
        inherited = variant if lender == species else None
        own_seed = factor_seed(seed, name, factor.own_seed)
        return MixedDraw(
            species=lender,
            variant=variant_of(lender, factor.variant or inherited, f"{name}.variant"),
            seed=own_seed if factor.seed is None else factor.seed,
            own_seed=own_seed if factor.mix < 1 else factor.own_seed,
            mix=factor.mix,
        )

    return {name: draw(name) for name in FACTORS} | {
        "species": species,
        "variant": variant,
        "seed": seed,
        "guidance": usual.guidance if subject.guidance is None else subject.guidance,
        "steps": usual.steps if subject.steps is None else subject.steps,
    }


def _check_directions(request: Request, recipe: Recipe, manifest: Manifest) -> None:
    known = manifest.directions + manifest.components
    for field, names in ("edits", request.edits), ("morphs", request.morphs):
        for name in names:
            listings = find_direction(name, known, field)
            factor = listings[0].factor
            if field == "morphs" and factor != "shape":
                reason = f"{name} changes the {factor}; a morph target can only change the shape"
                raise RequestError(reason, field)
            if field == "morphs" or request.edits[name]:
                check_suits(listings, recipe.species_in(factor), field)


def _spelling(name: str, known: tuple[str, ...], kind: str, field: str) -> str:
    """The model's own spelling of a name."""
    for each in known:
        if each.casefold() == name.casefold():
            return each
    raise RequestError(unknown(kind, name, known), field)


def factor_seed(seed: int, name: FactorName, given: int | None = None) -> int:
    if given is not None:
        return given
    return int.from_bytes(hashlib.sha256(f"{name}:{seed}".encode()).digest()[:4], "big")
