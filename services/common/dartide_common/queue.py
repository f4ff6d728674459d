"""One model's waiting work. Each of our jobs is an RQ queue, whose RQ jobs are its parts.

Quick jobs are served first, in order. Larger ones take turns, so none waits for another to end.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any, NamedTuple, cast

import rq
from redis import Redis
from redis.client import Pipeline
from rq.serializers import JSONSerializer
from rq.utils import as_text

from dartide_common import jobs, keys, scripts
from dartide_common.connection import now
from dartide_common.scripts import PART_SIZE
from dartide_core.spec import answers
from dartide_core.spec.batch import Batch

QUICK_JOB = 32  # animals
_ATTACHING_SECONDS = 3600


class Idempotency(NamedTuple):
    key: str  # a digest of the caller's key,
    fingerprint: str  # and one of what was asked


class Outcome(NamedTuple):
    job_id: str
    answer: answers.Asset | answers.Failure
    counter: str = "animals"  # or "failures:" and the reason


@dataclass(frozen=True)
class Part:
    id: str
    slots: tuple[jobs.Slot, ...]
    dropped: bool  # A worker has died holding it.


class Queue:
    def __init__(self, redis: Redis, model_id: str) -> None:
        self.redis = redis
        self.model_id = model_id

    def submit(
        self,
        batch: Batch,
        owner: str,
        webhook: str | None = None,
        once: Idempotency | None = None,
        attach: Callable[[str], None] | None = None,
        **uploads: Any,
    ) -> jobs.Job:
        """Create a job and queue all of it, or nothing. A used key returns its earlier job.

        `attach` stores the job's files under its id. `uploads` are fields for each of its slots.
        """
        accepted = now(self.redis)
        job = jobs.Job(
            id=jobs.new_id(accepted),
            owner=owner,
            model=self.model_id,
            total=len(batch),
            created_at=accepted,
            fingerprint=once.fingerprint if once else None,
            webhook_url=webhook,
            webhook="pending" if webhook else None,
        )
        used = [keys.idempotency(owner, once.key)] if once else []
        if attach:  # The trash takes the files, should the job never be written.
            self.redis.zadd(keys.TRASH, {job.id: accepted + _ATTACHING_SECONDS})
            attach(job.id)

        found: jobs.Job | None = None

        def attempt(transaction: Pipeline) -> None:
            # This runs again if the connection broke, perhaps after the job had been written.
            nonlocal found
            if (found := self.earlier(owner, once)) or transaction.exists(keys.job(job.id)):
                return
            transaction.multi()
            self._write(transaction, job, batch, uploads)
            if attach:
                transaction.zrem(keys.TRASH, job.id)
            for key in used:
                transaction.set(key, job.id)
                transaction.hset(keys.job(job.id), "idempotency", key)

        self.redis.transaction(attempt, keys.job(job.id), *used)
        return found or job

    def earlier(self, owner: str, once: Idempotency | None) -> jobs.Job | None:
        job_id = self.redis.get(keys.idempotency(owner, once.key)) if once else None
        return jobs.find(self.redis, as_text(job_id)) if job_id else None

    def _write(
        self, transaction: Pipeline, job: jobs.Job, batch: Batch, uploads: dict[str, Any]
    ) -> None:
        queue = rq.Queue(keys.queue_name(job.id), self.redis, serializer=JSONSerializer)
        slots = (
            jobs.Slot(job_id=job.id, index=index, **order._asdict(), **uploads)
            for index, order in enumerate(batch)
        )
        parts = 0
        for own in _parts(slots):
            parts += 1
            name, args = f"{job.id}-{own[0].index}", [s.model_dump(mode="json") for s in own]
            # RQ wants a function's name. Our worker never imports or calls it.
            part = queue.prepare_data(
                "dartide_worker.part", args, job_id=name, description="animals"
            )
            queue.enqueue_many([part], pipeline=transaction)
        turn = scripts.QUICK if parts * PART_SIZE <= QUICK_JOB else scripts.NEW
        record = job.model_dump(exclude_defaults=True, exclude={"id"}) | {"turn": turn}
        transaction.hset(keys.job(job.id), mapping=record)  # type: ignore[arg-type]
        transaction.zadd(keys.jobs_of(job.owner), {job.id: job.created_at})
        transaction.zadd(keys.unfinished(self.model_id), {job.id: job.created_at})
        transaction.hincrby(keys.backlog(self.model_id), job.owner, job.total)
        transaction.zadd(keys.turns(self.model_id), {job.id: turn})
        transaction.lpush(keys.bell(self.model_id), 1)
        transaction.ltrim(keys.bell(self.model_id), 0, 0)

    def take(self, animals: int, lease_seconds: float) -> list[Part]:
        """The next parts, up to that many animals but at least one part, without waiting."""
        taken = scripts.run(self.redis, scripts.TAKE, self.model_id, animals, lease_seconds)
        found = rq.job.Job.fetch_many(list(map(as_text, taken[::2])), self.redis, JSONSerializer)
        return [
            Part(part.id, tuple(map(jobs.Slot.model_validate, part.args)), bool(dropped))
            for part, dropped in zip(found, taken[1::2], strict=True)
            if part is not None  # A worker whose lease ran out has just finished it.
        ]

    def wait(self, seconds: float) -> None:
        """Until a job arrives, or at most that long."""
        self.redis.blpop([keys.bell(self.model_id)], seconds)

    def attempt(self, slot: jobs.Slot) -> int:
        """Count an attempt to make one animal alone. 0 means that it is no longer wanted."""
        return scripts.run(self.redis, scripts.ATTEMPT, slot.job_id, slot.index)

    def finish(
        self, outcomes: Iterable[Outcome], parts: Iterable[Part], counts: Mapping[str, float]
    ) -> list[str]:
        """Record the outcomes and forget the parts. Returns the jobs that have been deleted."""
        rows = [(o.job_id, o.answer.index, o.counter, o.answer.model_dump_json()) for o in outcomes]
        arguments = map(json.dumps, (rows, [part.id for part in parts], counts))
        deleted = scripts.run(self.redis, scripts.FINISH, self.model_id, *arguments)
        return list(map(as_text, deleted))

    def renew(self, worker: str, parts: Sequence[Part], seconds: float) -> list[str]:
        """Extend a worker's leases, then requeue the parts whose leases ran out and name them."""
        held = (part.id for part in parts)
        recovered = scripts.run(self.redis, scripts.RENEW, self.model_id, worker, seconds, *held)
        return list(map(as_text, recovered))

    def leave(self, worker: str) -> None:
        self.redis.zrem(keys.workers(self.model_id), worker)

    def workers(self) -> list[str]:
        """Those that have the model loaded and are alive."""
        alive = self.redis.zrangebyscore(keys.workers(self.model_id), now(self.redis), "+inf")
        return list(map(as_text, cast(list[bytes], alive)))

    def backlog(self, owner: str) -> int:
        """How many of an owner's animals are still to be made."""
        return int(self.redis.hget(keys.backlog(self.model_id), owner) or 0)

    def counters(self) -> dict[str, float]:
        totals = self.redis.hgetall(keys.counters(self.model_id))
        return {as_text(name): float(total) for name, total in totals.items()}


def _parts(slots: Iterable[jobs.Slot]) -> Iterator[list[jobs.Slot]]:
    """An object of the points engine takes longer than a part of animals, so it goes alone."""
    for engine, run in groupby(slots, lambda slot: slot.recipe.engine):
        while part := list(islice(run, PART_SIZE if engine == "mesh" else 1)):
            yield part
