"""Asking for animals."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from redis import RedisError

from dartide_api import bodies, limits, orders, pages
from dartide_api.backend import AppBackend, Backend
from dartide_api.callers import Caller
from dartide_api.orders import Order
from dartide_api.webhooks import check_address
from dartide_common import jobs
from dartide_common.logs import about
from dartide_common.queue import QUICK_JOB, Idempotency
from dartide_core.spec import answers
from dartide_core.spec.batch import Batch, Row
from dartide_core.spec.inputs import picked
from dartide_core.spec.limits import MAX_REQUEST_FILE_BYTES

Read = Callable[[bodies.Body], Order]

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
    """What the routes have in common."""

    request: Request
    backend: Backend
    owner: str
    wait: float
    webhook: str | None
    key: str | None

    async def answer(
        self, read: Read, files: list[str], max_bytes: int = limits.MAX_BODY_BYTES
    ) -> Response:
        body = await bodies.read(self.request, max_bytes, files)
        async with AsyncExitStack() as lane:
            if long := len(body.content) > limits.MAX_BODY_BYTES:
                await lane.enter_async_context(self.backend.large_lane)
            once, job, order = await run_in_threadpool(self._read, read, body)
            if job is None:
                if not long:
                    await lane.enter_async_context(self.backend.large_lane)
                job = await run_in_threadpool(self._queue, order, once)
        del body, order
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
        self, read: Read, body: bodies.Body
    ) -> tuple[Idempotency | None, jobs.Job | None, Order]:
        """Queues a quick job at once. A repeat finds its job even if it would now be refused."""
        once = None
        if self.key:
            asked = f"{self.request.url.path} {self.webhook!r} {body.digest}".encode()
            once = Idempotency(*(hashlib.sha256(x).hexdigest() for x in (self.key.encode(), asked)))
        if earlier := self.backend.queue.earlier(self.owner, once):
            return once, earlier, Order([])
        if self.webhook is not None:
            check_address(self.webhook, self.backend.settings)
        self.backend.store.check_room()
        order = read(body)
        return once, self._queue(order, once) if _is_quick(order.rows) else None, order

    def _queue(self, order: Order, once: Idempotency | None) -> jobs.Job:
        backend, settings = self.backend, self.backend.settings
        limit = limits.batch_animals(settings)
        batch = Batch(order.rows, backend.manifest, backend.sizes, limit=limit)
        files = order.uploads or picked(batch.needs, order.inputs)
        if (waiting := backend.queue.backlog(self.owner)) + len(batch) > settings.queue_limit:
            message = (
                f"{waiting} of your animals are waiting, and the queue holds "
                f"{settings.queue_limit}; try again when some are made, or cancel a job"
            )
            raise HTTPException(429, message, {"Retry-After": "10"})

        def attach(job_id: str) -> None:
            for name, content in files.items():
                backend.store.put(job_id, jobs.attached_name(name), content)

        sent = self.owner, self.webhook, once, attach if files else None
        job = backend.queue.submit(batch, *sent, **order.slot)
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
    return await submission.answer(orders.of_request, ["input", "mesh"])


@router.post("/edit", **_ANSWERS)
async def edit(submission: Submitted) -> Response:
    """Queue an earlier animal with some fields changed. The earlier one stays."""
    read = partial(orders.of_edit, submission.backend, submission.owner)
    return await submission.answer(read, ["input"])


@router.post("/batches", **_ANSWERS)
async def batches(submission: Submitted) -> Response:
    """Queue a file of requests as one job. If any row is bad, none is queued."""
    return await submission.answer(orders.of_file, ["input", "mesh"], MAX_REQUEST_FILE_BYTES)


@router.post("/reconstruct", **_ANSWERS)
async def reconstruct(submission: Submitted) -> Response:
    """Queue the animal of a picture. If it shows none, the job fails and says why."""
    read = partial(orders.of_picture, submission.backend)
    return await submission.answer(read, ["picture", "mask", *orders.PICTURE_TEXTS])


def _is_quick(rows: list[Row]) -> bool:
    """Judged before the rows are checked. Either answer is safe."""
    counts = [data.get("count") or 1 if isinstance(data, dict) else 1 for _, data in rows]
    return all(isinstance(count, int) for count in counts) and sum(counts) <= QUICK_JOB
