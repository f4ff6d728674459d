"""Following, listing, cancelling and deleting jobs."""

import logging
import math
from collections.abc import AsyncIterable
from contextlib import aclosing
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse, ServerSentEvent

from dartide_api import limits, pages
from dartide_api.backend import AppBackend
from dartide_api.callers import Caller, OwnJob, own_job
from dartide_common import jobs
from dartide_common.logs import about
from dartide_core.spec import answers

router = APIRouter(tags=["jobs"])

log = logging.getLogger(__name__)


@router.get("/jobs")
def list_jobs(
    owner: Caller,
    backend: AppBackend,
    offset: pages.Offset = 0,
    limit: Annotated[int, Query(ge=1, le=limits.MAX_JOBS)] = limits.DEFAULT_JOBS,
) -> answers.JobList:
    """The caller's jobs, the newest first."""
    found, total = jobs.newest(backend.redis, owner, offset, limit)
    following = f"/jobs?offset={offset + limit}&limit={limit}" if offset + limit < total else None
    return answers.JobList(jobs=[job.summary() for job in found], total=total, next=following)


@router.get("/jobs/{job_id}", response_model=answers.Job)
async def read_job(
    job: OwnJob,
    backend: AppBackend,
    offset: pages.Offset = 0,
    limit: Annotated[int, Query(ge=1, le=limits.MAX_PAGE)] = limits.DEFAULT_PAGE,
    wait: pages.Wait = 0,
) -> Response:
    """A job's status, and those of animals `offset` to `offset + limit - 1` that have ended."""
    job = await pages.after_waiting(backend, job, wait)
    return await run_in_threadpool(pages.page, backend, job, offset, limit)


@router.get("/jobs/{job_id}/events", response_class=EventSourceResponse)
async def events(job: OwnJob, backend: AppBackend) -> AsyncIterable[ServerSentEvent]:
    """`progress` now and at each change, then `end`, each with the job's summary; or `deleted`."""
    yield _event(job)
    async with aclosing(pages.states(backend, job, math.inf)) as states:
        async for state in states:
            yield _event(state) if state else ServerSentEvent(event="deleted", data={"id": job.id})


@router.post("/jobs/{job_id}/cancel", response_model=answers.Job)
def cancel(job: OwnJob, backend: AppBackend) -> Response:
    """Stop a job, and keep the animals that are finished. One that has ended stays as it is."""
    if not job.ended:
        jobs.cancel(backend.redis, job.id)
        log.info("Cancelled", extra=about(job.id))
    return pages.page(backend, own_job(job.id, job.owner, backend))


@router.delete("/jobs/{job_id}", status_code=204)
def delete(job: OwnJob, backend: AppBackend) -> None:
    """Stop a job, and remove it and its files."""
    backend.delete(job.id)


def _event(job: jobs.Job) -> ServerSentEvent:
    return ServerSentEvent(event="end" if job.ended else "progress", data=job.summary())
