"""Who is asking: their key, their rate and their jobs."""

import hashlib
import hmac
import time
from typing import Annotated

from fastapi import Depends, HTTPException
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from dartide_api.backend import AppBackend, Backend
from dartide_common import jobs, keys

_LOCAL = "local"  # the owner of every job on a server without keys

_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


async def _owner(bearer: _Bearer, backend: AppBackend) -> str:
    """Keys of one name share their jobs, so that a key can be replaced. Redis holds no key."""
    if not backend.settings.api_keys:
        return _LOCAL
    given = bearer.credentials.encode() if bearer else b""
    for entry in backend.settings.api_keys:
        name, _, key = entry.rpartition(":")
        if hmac.compare_digest(given, key.encode()):
            return f"name-{name}" if name else f"key-{hashlib.sha256(given).hexdigest()[:32]}"
    reason = "this key is not known" if bearer else "this server needs a key"
    message = f"{reason}; send the header `Authorization: Bearer KEY`"
    raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


Downloader = Annotated[str, Depends(_owner)]


async def _counted(owner: Downloader, backend: AppBackend) -> str:
    if owner != _LOCAL:
        minute, second = divmod(int(time.time()), 60)
        key, limit = keys.requests(owner, minute), backend.settings.rate_limit
        transaction = backend.redis.pipeline()
        transaction.incr(key)
        transaction.expire(key, 120)
        made, _ = await run_in_threadpool(transaction.execute)
        if made > limit:
            message = f"a key may make {limit} requests a minute; try again in {60 - second} s"
            raise HTTPException(429, message, {"Retry-After": str(60 - second)})
    return owner


Caller = Annotated[str, Depends(_counted)]


def find_own(backend: Backend, owner: str, job_id: str) -> jobs.Job | None:
    """Another's job looks just like none."""
    job = jobs.find(backend.redis, job_id)
    return job if job and job.owner == owner else None


def own_job(job_id: str, owner: Caller, backend: AppBackend) -> jobs.Job:
    if job := find_own(backend, owner, job_id):
        return job
    raise HTTPException(404, "there is no such job; it may have been deleted, or have expired")


OwnJob = Annotated[jobs.Job, Depends(own_job)]
