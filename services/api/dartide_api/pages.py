"""A job as the routes answer it: now, or as it changes."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Annotated

from fastapi import HTTPException, Query, Response
from fastapi.concurrency import run_in_threadpool
from redis import RedisError

from dartide_api import limits
from dartide_api.backend import Backend
from dartide_common import jobs, keys

Offset = Annotated[int, Query(ge=0, le=limits.MAX_OFFSET, description="The first, from 0.")]
Wait = Annotated[
    float,
    Query(ge=0, le=limits.MAX_WAIT_SECONDS, description="Seconds to wait for the job to end."),
]


async def states(
    backend: Backend, job: jobs.Job, seconds: float
) -> AsyncGenerator[jobs.Job | None, None]:
    """The job each time it changes, until it ends or the time is up. None if it is deleted."""
    last: jobs.Job | None = job
    async with aclosing(backend.watcher.changes(job.id, seconds)) as changes:
        while last and not last.ended and await anext(changes, False) is None:
            with suppress(RedisError):  # The job is safe, and Redis may well return in time.
                if (found := await run_in_threadpool(jobs.find, backend.redis, job.id)) != last:
                    yield (last := found)


async def after_waiting(backend: Backend, job: jobs.Job, seconds: float) -> jobs.Job:
    if seconds:
        async with aclosing(states(backend, job, seconds)) as changes:
            async for state in changes:
                if state is None:
                    raise HTTPException(404, "the job was deleted")
                job = state
    return job


def page(
    backend: Backend, job: jobs.Job, offset: int = 0, limit: int = limits.DEFAULT_PAGE
) -> Response:
    """An `answers.Job`. Animals are kept as JSON and only joined here, since a page may be huge."""
    redis, end = backend.redis, offset + limit
    assets = jobs.rows(redis, keys.assets(job.id), offset, limit) if job.succeeded else []
    failures = jobs.rows(redis, keys.failures(job.id), offset, limit) if job.failed else []
    pictured = any(b'"thumbnail":"/files/' in asset for asset in assets)
    fields = job.summary().model_dump(mode="json") | {
        "sheet": f"/jobs/{job.id}/sheet?offset={offset}" if pictured else None,
        "next": f"/jobs/{job.id}?offset={end}&limit={limit}" if end < job.total else None,
    }
    opening = json.dumps(fields, separators=(",", ":")).removesuffix("}").encode()
    lists = b",".join(assets), b",".join(failures)
    del assets
    body = b'%s,"assets":[%s],"failures":[%s]}' % (opening, *lists)
    return Response(body, media_type="application/json")
