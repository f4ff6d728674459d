"""What the routes work with."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Request
from redis import Redis

from dartide_api.watcher import Watcher
from dartide_common import jobs
from dartide_common.logs import about
from dartide_common.queue import Queue
from dartide_common.settings import Settings
from dartide_common.store import Store, StoreError
from dartide_core.spec import CoatSizes, Manifest
from dartide_core.spec.manifest import ENCODERS_FILE

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Backend:
    settings: Settings
    manifest: Manifest
    sizes: CoatSizes
    queue: Queue
    store: Store
    watcher: Watcher
    # Large jobs are checked one at a time, so that memory does not grow with the callers.
    large_lane: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def redis(self) -> Redis:
        return self.queue.redis

    @property
    def reconstructs(self) -> bool:
        return (self.settings.model / ENCODERS_FILE).is_file()

    def delete(self, job_id: str) -> None:
        """A worker may still be writing, or we may die here, so the trash is swept later too."""
        jobs.delete(self.redis, job_id, self.settings.deadline_seconds)
        with suppress(StoreError):
            self.store.remove(job_id)
        log.info("Deleted", extra=about(job_id))


async def _of_app(request: Request) -> Backend:
    return request.app.state.backend


AppBackend = Annotated[Backend, Depends(_of_app)]
