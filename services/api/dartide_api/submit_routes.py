"""Asking for animals."""

import hashlib
import logging
import re
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from redis import RedisError

from dartide_api import limits, pages
from dartide_api.backend import AppBackend, Backend
from dartide_api.callers import Caller, find_own
from dartide_api.webhooks import check_address
from dartide_common import jobs
from dartide_common.logs import about
from dartide_common.queue import QUICK_JOB, Idempotency
from dartide_core import spec
from dartide_core.spec import RequestError, answers
from dartide_core.spec.batch import Batch, Row
from dartide_core.spec.documents import decode, load_json, read_body
from dartide_core.spec.errors import quoted
from dartide_core.spec.limits import MAX_REQUEST_FILE_BYTES

router = APIRouter(tags=["animals"])

_ANSWERS: dict[str, Any] = {
    "status_code": 202,
    "response_model": answers.Job,
    "response_description": "The job, which has not ended yet.",
    "responses": {200: {"model": answers.Job, "description": "The job, which has ended."}},
}
_ONCE = "Sending the same key and body again returns the same job, for as long as it is kept."

log = logging.getLogger(__name__)


@dataclass
class Submission:
    """What the three routes have in common."""

    request: Request
    backend: Backend
    owner: str
    wait: float
    webhook: str | None
    key: str | None

    async def answer(
        self, read: Callable[[bytes], list[Row]], max_bytes: int = limits.MAX_BODY_BYTES
    ) -> Response:
        content = await _body(self.request, max_bytes)
        async with AsyncExitStack() as lane:
            if long := len(content) > limits.MAX_BODY_BYTES:
                await lane.enter_async_context(self.backend.large_lane)
            once, job, rows = await run_in_threadpool(self._read, read, content)
            if job is None:
                if not long:
                    await lane.enter_async_context(self.backend.large_lane)
                job = await run_in_threadpool(self._queue, rows, once)
        del content, rows
        if once and job.fingerprint != once.fingerprint:
            raise HTTPException(409, "this Idempotency-Key was used for another request")
        latest = await pages.after_waiting(self.backend, job, self.wait)
        try:
            response = await run_in_threadpool(pages.page, self.backend, latest)
        except RedisError:  # The job was accepted, so the caller must learn its id.
            response = pages.page(self.backend, latest := job)
        response.status_code = 200 if latest.ended else 202
        response.headers["Location"] = f"/jobs/{job.id}"
        return response

    def _read(
        self, read: Callable[[bytes], list[Row]], content: bytes
    ) -> tuple[Idempotency | None, jobs.Job | None, list[Row]]:
        """Queues a quick job at once. A repeat finds its job even if it would now be refused."""
        once = None
        if self.key:
            asked = f"{self.request.url.path} {self.webhook!r} ".encode() + content
            once = Idempotency(*(hashlib.sha256(x).hexdigest() for x in (self.key.encode(), asked)))
        if earlier := self.backend.queue.earlier(self.owner, once):
            return once, earlier, []
        if self.webhook is not None:
            check_address(self.webhook, self.backend.settings)
        self.backend.store.check_room()
        rows = read(content)
        return once, self._queue(rows, once) if _is_quick(rows) else None, rows

    def _queue(self, rows: list[Row], once: Idempotency | None) -> jobs.Job:
        backend, settings = self.backend, self.backend.settings
        batch = Batch(rows, backend.manifest, backend.sizes, limit=limits.batch_animals(settings))
        if (waiting := backend.queue.backlog(self.owner)) + len(batch) > settings.queue_limit:
            message = (
                f"{waiting} of your animals are waiting, and the queue holds "
                f"{settings.queue_limit}; try again when some are made, or cancel a job"
            )
            raise HTTPException(429, message, {"Retry-After": "10"})
        job = backend.queue.submit(batch, self.owner, self.webhook, once)
        log.info("Accepted %d animals", job.total, extra=about(job.id, owner=job.owner))
        return job


async def _submission(
    request: Request,
    backend: AppBackend,
    owner: Caller,
    wait: pages.Wait = 0,
    webhook: Annotated[
        str | None, Query(max_length=2000, description="Called when the job ends.")
    ] = None,
    idempotency_key: Annotated[str | None, Header(max_length=255, description=_ONCE)] = None,
) -> Submission:
    return Submission(request, backend, owner, wait, webhook, idempotency_key)


Submitted = Annotated[Submission, Depends(_submission)]


@router.post("/generate", **_ANSWERS)
async def generate(submission: Submitted) -> Response:
    """Queue the animals of one request."""
    # JSON whatever the stated type, since `curl -d` states another.
    return await submission.answer(lambda content: [("", load_json(decode(content)))])


@router.post("/edit", **_ANSWERS)
async def edit(submission: Submitted) -> Response:
    """Queue an earlier animal with some fields changed. The earlier one stays."""
    return await submission.answer(partial(_edited, submission.backend, submission.owner))


@router.post("/batches", **_ANSWERS)
async def batches(submission: Submitted) -> Response:
    """Queue a file of requests as one job. If any row is bad, none is queued."""
    read = partial(read_body, content_type=submission.request.headers.get("content-type"))
    return await submission.answer(read, MAX_REQUEST_FILE_BYTES)


async def _body(request: Request, max_bytes: int) -> bytes:
    body = bytearray()
    if int(request.headers.get("content-length", 0)) <= max_bytes:
        async for chunk in request.stream():
            body += chunk
            if len(body) > max_bytes:
                break
        else:
            return bytes(body)
    hint = "send many requests to /batches" if max_bytes == limits.MAX_BODY_BYTES else "split it"
    raise HTTPException(413, f"the body is over {max_bytes} bytes; {hint}")


def _is_quick(rows: list[Row]) -> bool:
    """Judged before the rows are checked. Either answer is safe."""
    counts = [data.get("count") or 1 if isinstance(data, dict) else 1 for _, data in rows]
    return all(isinstance(count, int) for count in counts) and sum(counts) <= QUICK_JOB


def _edited(backend: Backend, owner: str, content: bytes) -> list[Row]:
    changes = load_json(decode(content))
    if not isinstance(changes, dict) or ("asset" in changes) == ("recipe" in changes):
        raise RequestError('give the id of the animal to change, or else its "recipe"', "asset")
    if "asset" in changes:
        recipe = _recipe_of(backend, owner, changes.pop("asset"))
    else:
        recipe = _checked_recipe(backend, changes.pop("recipe"))
    return [("", spec.edited(recipe, changes).model_dump())]


def _recipe_of(backend: Backend, owner: str, asset_id: object) -> spec.Recipe:
    parts = re.fullmatch(r"(\w+)-([0-9]{1,9})", asset_id) if isinstance(asset_id, str) else None
    if parts is None:
        raise RequestError(f"should be an id from a job's assets (got {quoted(asset_id)})", "asset")
    if job := find_own(backend, owner, parts[1]):
        for asset in jobs.assets(backend.redis, job, int(parts[2]), 1):
            return asset.recipe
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
