"""What every API process does in the background: expiry, the trash and webhooks."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import cast

from fastapi.concurrency import run_in_threadpool
from redis import RedisError

from dartide_api import webhooks
from dartide_api.backend import Backend
from dartide_common import jobs, keys
from dartide_common.connection import now
from dartide_common.store import StoreError

_EVERY_SECONDS = 0.5
_AT_ONCE = 100
_SWEEP_SECONDS = 60

log = logging.getLogger(__name__)


@asynccontextmanager
async def doing_chores(backend: Backend) -> AsyncIterator[None]:
    chores: list[Callable[[], Awaitable[None]]] = [partial(run_in_threadpool, _tidy, backend)]
    if backend.settings.webhook_hosts:
        chores.append(partial(webhooks.send_due, backend))
    tasks = [asyncio.create_task(_repeat(chore)) for chore in chores]
    yield
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)


async def _repeat(chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await chore()
        except (RedisError, StoreError):
            pass  # What is undone comes due again.
        except Exception:
            log.exception("A chore failed")
        await asyncio.sleep(_EVERY_SECONDS)


def _tidy(backend: Backend) -> None:
    redis = backend.redis
    if retention := backend.settings.retention_seconds:
        expired = redis.zrangebyscore(keys.ENDED, 0, now(redis) - retention, 0, _AT_ONCE)
        for job_id in cast(list[bytes], expired):
            backend.delete(job_id.decode())
    for deleted in jobs.claim(redis, keys.TRASH, _AT_ONCE, _SWEEP_SECONDS):
        backend.store.remove(deleted)
        redis.zrem(keys.TRASH, deleted)
