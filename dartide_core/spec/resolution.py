"""From a request to its recipes."""

import secrets
from collections.abc import Iterator
from typing import Any

from dartide_core.spec import limits
from dartide_core.spec.coats import CoatSizes
from dartide_core.spec.directions import check_suits, find_direction
from dartide_core.spec.engines import FACTORS_OF, settled
from dartide_core.spec.errors import RequestError, quoted, unknown
from dartide_core.spec.fields import FACTORS, FactorName
from dartide_core.spec.manifest import Manifest
from dartide_core.spec.recipe import PICTURED, MixedDraw, Origin, Recipe, factor_seed
from dartide_core.spec.request import Request, Subject

_RANDOM_SEEDS = 10**9  # leaves room for any count below MAX_SEED


def resolve(request: Request, manifest: Manifest, sizes: CoatSizes | None = None) -> list[Recipe]:
    """One recipe for each animal of the request. Raises RequestError.

    Without `sizes`, a coat that is too large is only refused by the generator.
    """
    return list(each_recipe(request, manifest, sizes))


def each_recipe(
    request: Request, manifest: Manifest, sizes: CoatSizes | None = None
) -> Iterator[Recipe]:
    """The same, one at a time. Every check is made before the first."""
    manifest = manifest.of(request.engine or ("points" if request.surface else None))
    request = settled(request, manifest)
    check_model(request.model or manifest.id, manifest)
    if request.triangles and request.lods:
        raise RequestError('give either this or "lods", whose first is the same thing', "triangles")
    if request.normal_map and not (request.triangles or request.lods):
        raise RequestError('needs "triangles" or "lods": the full mesh lacks nothing', "normal_map")
    if sizes and manifest.engine == "mesh":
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
        return spelling(given, variants, f"{species} variant", field)

    species = spelling(subject.species, manifest.species, "species", "species")
    variant = variant_of(species, subject.variant, "variant")

    def draw(name: FactorName) -> MixedDraw:
        factor = subject.factor(name)
        lender = spelling(factor.species or species, manifest.species, "species", f"{name}.species")
        inherited = variant if lender == species else None
        own_seed = factor_seed(seed, name, factor.own_seed)
        return MixedDraw(
            species=lender,
            variant=variant_of(lender, factor.variant or inherited, f"{name}.variant"),
            seed=own_seed if factor.seed is None else factor.seed,
            own_seed=own_seed if factor.mix < 1 else factor.own_seed,
            mix=factor.mix,
        )

    fields: dict[str, Any] = dict.fromkeys(FACTORS)
    fields |= {name: draw(name) for name in FACTORS_OF[manifest.engine]} | {
        "species": species,
        "variant": variant,
        "seed": seed,
        "guidance": usual.guidance if subject.guidance is None else subject.guidance,
        "steps": usual.steps if subject.steps is None else subject.steps,
        "picture": subject.picture,
    }
    if subject.picture and not _shows_picture(Origin(**fields)):
        fields["picture"] = None  # The animal owes it nothing, so its files must not carry it.
    return fields


def _shows_picture(origin: Origin) -> bool:
    return any(origin.picture_for(n, draw) for n in PICTURED for draw, _ in origin.draws(n))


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


def spelling(name: str, known: tuple[str, ...], kind: str, field: str) -> str:
    """The model's own spelling of a name."""
    for each in known:
        if each.casefold() == name.casefold():
            return each
    raise RequestError(unknown(kind, name, known), field)
