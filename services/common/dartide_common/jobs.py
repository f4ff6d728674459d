"""Job records. A job is a list of animals, each of which ends as an asset or a failure."""

import re
import secrets
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import cast
from urllib.parse import quote

from pydantic import BaseModel
from redis import Redis
from rq.utils import as_text

from dartide_common import keys, scripts
from dartide_core.spec import Measures, Output, Recipe, answers
from dartide_core.spec.pictures import Hints

_ID = re.compile(r"[0-9a-f]{32}")
_CHUNK = 200  # assets read at a time


class Slot(BaseModel, frozen=True):
    """One animal of a job."""

    job_id: str
    index: int
    name: str
    label: str | None
    recipe: Recipe  # provisional, while one of the next two is set
    hints: Hints | None = None  # for the picture that was uploaded
    mesh: str | None = None  # the suffix of the mesh that was uploaded

    def asset(self, measures: Measures) -> answers.Asset:
        folder, outputs = f"/files/{self.job_id}/{self.index}", self.recipe.outputs()
        files = {o.key: f"{folder}/{quote(download_name(self.name, o))}" for o in outputs}
        fields = dict(self) | dict(measures)
        return answers.Asset(id=f"{self.job_id}-{self.index}", files=files, **fields)

    def failure(self, message: str, field: str | None = None) -> answers.Failure:
        unknown = {"recipe": None, "name": self.label or "picture"} if self.hints else {}
        return answers.Failure.model_validate(dict(self, message=message, field=field) | unknown)


class Job(BaseModel, frozen=True):
    """The status is derived from the outcomes, so no crash can leave the two at odds."""

    id: str
    owner: str
    model: str  # the whole id
    total: int
    created_at: float
    ended_at: float | None = None
    started: bool = False
    succeeded: int = 0
    failed: int = 0
    fingerprint: str | None = None  # of the HTTP request, if it had an idempotency key
    webhook_url: str | None = None
    webhook: answers.WebhookStatus | None = None
    webhook_attempts: int = 0

    @property
    def ended(self) -> bool:
        return self.ended_at is not None

    @property
    def status(self) -> answers.Status:
        if not self.ended:
            return "running" if self.started else "queued"
        if self.succeeded + self.failed < self.total:
            return "cancelled"
        return "failed" if self.failed else "succeeded"

    def summary(self) -> answers.JobSummary:
        return answers.JobSummary(
            id=self.id,
            status=self.status,
            model=self.model.partition("+")[0],
            created_at=datetime.fromtimestamp(self.created_at, UTC),
            ended_at=datetime.fromtimestamp(self.ended_at, UTC) if self.ended_at else None,
            progress=answers.Progress.model_validate(self, from_attributes=True),
            webhook=self.webhook,
        )


def new_id(now: float) -> str:
    """Ids sort by age, which is the order that Redis gives to jobs of equal turn."""
    return f"{int(now * 1e6):014x}{secrets.token_hex(9)}"


def download_name(name: str, output: Output) -> str:
    return f"{output.stem(name)}.zip" if output.format == "obj" else output.file_name(name)


def stored_name(index: int, output: Output) -> str:
    """No text of a user's reaches the store."""
    return download_name(str(index), output)


def attached_name(name: str) -> str:
    """In the store: an input by its hash, or the `picture`, `mask` or `mesh` that was uploaded."""
    return f"attached-{name}"


def find(redis: Redis, job_id: str) -> Job | None:
    return next(iter(_find_all(redis, [job_id])), None) if _ID.fullmatch(job_id) else None


def newest(redis: Redis, owner: str, offset: int, limit: int) -> tuple[list[Job], int]:
    """One page of an owner's jobs, and how many there are."""
    ids = cast(list[bytes], redis.zrevrange(keys.jobs_of(owner), offset, offset + limit - 1))
    return _find_all(redis, list(map(as_text, ids))), redis.zcard(keys.jobs_of(owner))


def _find_all(redis: Redis, ids: Sequence[str]) -> list[Job]:
    transaction = redis.pipeline()
    for job_id in ids:
        transaction.hgetall(keys.job(job_id))
        transaction.zcard(keys.assets(job_id))
        transaction.zcard(keys.failures(job_id))
    replies = iter(transaction.execute())
    return [
        Job.model_validate(
            {name.decode(): value.decode() for name, value in record.items()}
            | {"id": job_id, "succeeded": succeeded, "failed": failed}
        )
        for job_id, record, succeeded, failed in zip(ids, replies, replies, replies, strict=False)
        if record
    ]


def rows(redis: Redis, key: str, offset: int, limit: int) -> list[bytes]:
    """The JSON of the assets or failures among animals `offset` to `offset + limit - 1`."""
    return cast(list[bytes], redis.zrangebyscore(key, offset, offset + limit - 1))


def assets(redis: Redis, job: Job, offset: int, limit: int) -> Iterator[answers.Asset]:
    """The finished ones among those animals, with few in memory at a time."""
    end = min(offset + limit, job.total)
    for first in range(offset, end, _CHUNK):
        chunk = rows(redis, keys.assets(job.id), first, min(_CHUNK, end - first))
        yield from map(answers.Asset.model_validate_json, chunk)


def cancel(redis: Redis, job_id: str) -> None:
    """End a job with the animals that it has. Those being made are dropped."""
    scripts.run(redis, scripts.CANCEL, job_id)


def delete(redis: Redis, job_id: str, sweep_seconds: float) -> None:
    """Forget a job. Its id comes due in the trash after that long, for any files left."""
    scripts.run(redis, scripts.DELETE, job_id, sweep_seconds)


def claim(redis: Redis, key: str, count: int, seconds: float) -> list[str]:
    """Jobs that are due in the trash or for a webhook. They come due again unless removed."""
    return list(map(as_text, scripts.run(redis, scripts.CLAIM, key, count, seconds)))
