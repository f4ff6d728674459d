"""What FastAPI cannot see of the routes: those that queue work parse their own bodies."""

from typing import Any

from dartide_api.backend import Backend
from dartide_api.orders import PICTURE_TEXTS
from dartide_core.spec import Request

Json = dict[str, Any]

_SCHEMAS = "#/components/schemas/"


def complete(document: Json, backend: Backend) -> None:
    """The examples name a species that this model has."""
    request = Request.model_json_schema(ref_template=_SCHEMAS + "{model}")
    schemas = document["components"]["schemas"]
    schemas |= request.pop("$defs") | {"Request": request, "Edit": _edit(request)}
    species = backend.manifest.species[0]
    one, example = {"$ref": f"{_SCHEMAS}Request"}, {"species": species}
    several = {"type": "array", "items": one, "minItems": 1}
    named = {"type": "object", "properties": {"requests": several}, "required": ["requests"]}
    text = {"type": "string"}
    bodies: dict[str, dict[str, tuple[Json, object]]] = {
        "/generate": {"application/json": (one, example)},
        "/edit": {
            "application/json": (
                {"$ref": f"{_SCHEMAS}Edit"},
                {"asset": "the id of an asset", "texture": {"seed": 2}},
            )
        },
        "/batches": {
            "application/json": ({"anyOf": [named, several, one]}, {"requests": [example]}),
            "application/jsonl": (text, None),
            "text/csv": (text, f"name,species,seed\nfirst,{species},1\n"),
        },
    }
    file = {"type": "string", "contentMediaType": "application/octet-stream"}
    held = {"type": "array", "items": file, "description": "GLBs that hold what recipes name."}
    shape = file | {"description": "A fixed shape for the points engine."}
    forms: dict[str, Json] = {
        "/generate": {"input": held, "mesh": shape},
        "/edit": {"input": held},
        "/batches": {"input": held, "mesh": shape},
        "/reconstruct": {"picture": file, "mask": file} | dict.fromkeys(PICTURE_TEXTS, text),
    }
    for path, fields in forms.items():
        form = {"type": "object", "properties": fields | {"request": text}}
        form |= {"required": ["picture"]} if "picture" in fields else {}
        bodies.setdefault(path, {})["multipart/form-data"] = form, None
    for path, kinds in bodies.items():
        content = {
            kind: {"schema": schema} | ({"example": sample} if sample else {})
            for kind, (schema, sample) in kinds.items()
        }
        document["paths"][path]["post"]["requestBody"] = {"required": True, "content": content}
    error = {"application/json": {"schema": {"$ref": f"{_SCHEMAS}ErrorBody"}}}
    for operations in document["paths"].values():
        for operation in operations.values():
            for codes in ("4XX", "5XX"):  # FastAPI gives them the media type of a success.
                operation["responses"][codes]["content"] = error
            if not backend.settings.api_keys:
                operation.pop("security", None)
    if not backend.settings.api_keys:
        del document["components"]["securitySchemes"]


def _edit(request: Json) -> Json:
    source = {
        "asset": {"type": "string", "description": "The id of an earlier animal."},
        "recipe": {"$ref": f"{_SCHEMAS}Recipe"},
    }
    fields = {name: {"anyOf": [s, {"type": "null"}]} for name, s in request["properties"].items()}
    return {
        "type": "object",
        "description": "An asset or a recipe, and the fields to change. Null restores a default.",
        "properties": source | fields,
        "oneOf": [{"required": [name]} for name in source],
        "additionalProperties": False,
    }
