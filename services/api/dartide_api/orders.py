"""What each route's body asks for: rows of requests, and the files that go with them."""

import io
import re
from dataclasses import dataclass, field
from typing import Any

from fastapi import HTTPException
from pydantic import TypeAdapter, ValidationError

from dartide_api.backend import Backend
from dartide_api.bodies import Body
from dartide_api.callers import find_own
from dartide_common import jobs
from dartide_core import spec
from dartide_core.gltf.extras import read_extras
from dartide_core.pictures import open_picture
from dartide_core.spec import RequestError
from dartide_core.spec.batch import Row, with_surface
from dartide_core.spec.documents import decode, load_json, read_body
from dartide_core.spec.errors import quoted
from dartide_core.spec.inputs import mesh_suffix, named
from dartide_core.spec.limits import MAX_INPUT_BYTES
from dartide_core.spec.pictures import read_hints

PICTURE_TEXTS = "species", "variant", "box", "refine"


@dataclass(frozen=True)
class Order:
    rows: list[Row]
    inputs: dict[str, bytes] = field(default_factory=dict)  # by hash; those needed are stored
    uploads: dict[str, bytes] = field(default_factory=dict)  # for the worker to read
    slot: dict[str, Any] = field(default_factory=dict)  # what tells it of those


def of_request(body: Body) -> Order:
    """JSON whatever the stated type, since `curl -d` states another."""
    return _with_files([("", load_json(decode(body.content)))], body)


def of_file(body: Body) -> Order:
    return _with_files(read_body(body.content, body.media_type), body)


def of_edit(backend: Backend, owner: str, body: Body) -> Order:
    changes, (recipes, inputs) = load_json(decode(body.content)), _held(body)
    if isinstance(changes, dict) and len(recipes) == 1 and "asset" not in changes:
        changes.setdefault("recipe", recipes[0])
    if not isinstance(changes, dict) or ("asset" in changes) == ("recipe" in changes):
        raise RequestError('give the id of the animal to change, or else its "recipe"', "asset")
    if "asset" in changes:
        job, recipe = _asset(backend, owner, changes.pop("asset"))
        stored = (backend.store.get(job.id, jobs.attached_name(name)) for name in recipe.needs)
        inputs |= named(filter(None, stored))
    else:
        recipe = _checked_recipe(backend, changes.pop("recipe"))
    return Order([("", spec.edited(recipe, changes).model_dump())], inputs)


def of_picture(backend: Backend, body: Body) -> Order:
    """Only the files' headers are read here. The worker decodes them."""
    uploads = {name: part.content for name in ("picture", "mask") if (part := body.one(name))}
    if "picture" not in uploads:
        raise RequestError("is required, as a file in a multipart form", "picture")
    for name, content in uploads.items():
        open_picture(content, name).close()
    if not isinstance(fields := load_json(decode(body.content)), dict):
        raise RequestError("should be an object of request fields", "request")
    fields |= {name: decode(part.content) for name in PICTURE_TEXTS if (part := body.one(name))}
    try:
        refine = TypeAdapter(bool).validate_python(fields.pop("refine", True))
    except ValidationError:
        raise RequestError("should be true or false", "refine") from None
    hints = read_hints(backend.manifest, fields.pop("box", None), refine, fields)
    if not backend.reconstructs:
        reason = "this model has no encoders for pictures; `dartide train-encoders` adds them"
        raise RequestError(reason, "model")
    return Order([hints.trial(backend.manifest)], uploads=uploads, slot={"hints": hints})


def _with_files(rows: list[Row], body: Body) -> Order:
    """A mesh stands in for its surface, until the worker has sampled that."""
    if (mesh := body.one("mesh")) is None:
        return Order(rows, _held(body)[1])
    (name,), slot = named([mesh.content]), {"mesh": mesh_suffix(mesh.file_name)}
    return Order(with_surface(rows, name), uploads={"mesh": mesh.content}, slot=slot)


def _held(body: Body) -> tuple[list[object], dict[str, bytes]]:
    """The recipes and inputs of the `input` files. Each is a GLB of ours, or one bare input."""
    recipes = []
    inputs: dict[str, bytes] = {}
    for content in (part.content for part in body.parts if part.field == "input"):
        if content.startswith(b"glTF") or len(content) > MAX_INPUT_BYTES:
            try:
                recipe, own = read_extras(io.BytesIO(content))
            except ValueError as error:
                raise RequestError(str(error), "input") from None
            recipes.append(recipe)
            inputs |= own
        else:
            inputs |= named([content])
    return recipes, inputs


def _asset(backend: Backend, owner: str, asset_id: object) -> tuple[jobs.Job, spec.Recipe]:
    parts = re.fullmatch(r"(\w+)-([0-9]{1,9})", asset_id) if isinstance(asset_id, str) else None
    if parts is None:
        raise RequestError(f"should be an id from a job's assets (got {quoted(asset_id)})", "asset")
    if job := find_own(backend, owner, parts[1]):
        for asset in jobs.assets(backend.redis, job, int(parts[2]), 1):
            return job, asset.recipe
        raise HTTPException(404, f"the job is {job.status} and has not made that animal")
    raise HTTPException(
        404,
        'the asset has expired, was deleted or never existed; send its "recipe" in place of '
        '"asset": its GLB holds that in asset.extras.recipe',
    )


def _checked_recipe(backend: Backend, data: object) -> spec.Recipe:
    try:
        one = spec.parse_request(data).model_copy(update={"count": 1})
        return spec.resolve(one, backend.manifest, backend.sizes)[0]
    except RequestError as error:
        raise RequestError(error.reason, f"recipe.{error.field or ''}".rstrip(".")) from None
