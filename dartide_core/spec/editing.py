"""New requests from earlier animals: one with some fields changed, or one between two."""

from collections.abc import Mapping
from typing import Any

from dartide_core.spec.errors import RequestError, quoted
from dartide_core.spec.fields import FACTORS
from dartide_core.spec.recipe import Origin, Recipe, factor_seed
from dartide_core.spec.request import Request, parse_request

Fields = dict[str, Any]

_OF_ANY_ENGINE = ("species", "variant", "seed", "shape", "texture", "height", "image_format")


def edited(recipe: Recipe, changes: Mapping[str, object]) -> Request:
    """The recipe with these request fields changed. Raises RequestError.

    Factors, `edits` and `toward` change field by field, and null restores a field's default.
    """
    fields = _loosened(recipe)
    if recipe.toward:
        fields["toward"] = _loosened(recipe.toward)
    if _folded(changes.get("engine") or recipe.engine) != recipe.engine:
        fields = {name: value for name, value in fields.items() if name in _OF_ANY_ENGINE}
    if "shape" in changes:
        fields.pop("surface", None)
    return _changed(fields, changes)


def between(first: Recipe, second: Recipe, mix: float, changes: Mapping[str, object]) -> Request:
    """The first at 0 and the second at 1, with the first's options for files and clips.

    Edits and heights are blended, and `changes` then apply as in `edited`. Raises RequestError.
    """
    if first.toward or second.toward:
        raise RequestError("an animal that lies between two others cannot be interpolated again")
    if "points" in (first.engine, second.engine):
        raise RequestError(
            'the points engine cannot interpolate; give "shape" or "texture" a "mix"'
        )
    if first.model != second.model:
        models = f"{quoted(first.model)} and {quoted(second.model)}"
        raise RequestError(f"the two animals come from different models, {models}")

    def blend(start: float, end: float) -> float:
        return round(start + mix * (end - start), 6)

    names = first.edits | second.edits
    fields = _loosened(first) | {
        "toward": second.model_dump(include=set(Origin.model_fields)) | {"mix": mix},
        "edits": {
            name: blend(first.edits.get(name, 0), second.edits.get(name, 0)) for name in names
        },
    }
    if first.height and second.height:
        fields["height"] = blend(first.height, second.height)
    elif (first.height or second.height) and "height" not in changes:
        raise RequestError("only one of the animals was given a height; give one for all", "height")
    return _changed(fields, changes)


def _changed(fields: Fields, changes: Mapping[str, object]) -> Request:
    for given, replaced in ("triangles", "lods"), ("lods", "triangles"):
        if changes.get(given):
            fields.pop(replaced, None)
    fields = _merged(fields, changes)
    if not (fields.get("triangles") or fields.get("lods") or "normal_map" in changes):
        fields.pop("normal_map", None)
    return parse_request(fields)


def _loosened(origin: Origin) -> Fields:
    """Without what its factors only inherit, so that they follow a new species, variant or seed."""
    fields = origin.model_dump()
    for name in filter(fields.get, FACTORS):
        factor, own = fields[name], origin.own(name)
        if (factor["species"], factor["variant"]) == (own.species, own.variant):
            del factor["species"], factor["variant"]
        if factor["seed"] == own.seed:
            del factor["seed"]
        if own.seed == factor_seed(origin.seed, name):
            del factor["own_seed"]
    return fields


def _merged(fields: Fields, changes: Mapping[str, object]) -> Fields:
    merged = dict(fields)
    if "species" in changes and _folded(changes["species"]) != _folded(fields.get("species")):
        merged.pop("variant", None)
    for name, value in changes.items():
        old = fields.get(name)
        if not (isinstance(old, dict) and isinstance(value, Mapping)):
            merged[name] = value
        elif name == "edits":
            named = set(map(_folded, value))
            merged[name] = {k: v for k, v in old.items() if k not in named} | dict(value)
        else:
            merged[name] = _merged(old, value)
    return merged


def _folded(name: object) -> str:
    return str(name).strip().casefold()
