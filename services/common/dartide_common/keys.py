"""Every Redis key of ours. RQ keeps its own under `rq:`."""

_ROOT = "dartide:v2"  # the version of everything stored below it

PROGRESS = f"{_ROOT}:progress"  # channel: the id of a job that has advanced
ENDED = f"{_ROOT}:ended"  # sorted set: jobs by the time they ended
TRASH = f"{_ROOT}:trash"  # sorted set: deleted jobs, by when to look for their files once more
WEBHOOKS = f"{_ROOT}:webhooks"  # sorted set: jobs by the time of their webhook's next attempt


def job(job_id: str) -> str:
    """Hash: the record."""
    return f"{_ROOT}:job:{job_id}"


def assets(job_id: str) -> str:
    """Sorted set: finished animals by index, as the API answers them."""
    return f"{job(job_id)}:assets"


def failures(job_id: str) -> str:
    """Sorted set: failed animals by index, as the API answers them."""
    return f"{job(job_id)}:failures"


def queue_name(job_id: str) -> str:
    """The RQ queue of a job's waiting parts."""
    return f"dartide-v2-{job_id}"


def jobs_of(owner: str) -> str:
    """Sorted set: jobs by the time they were accepted."""
    return f"{_ROOT}:owner:{owner}:jobs"


def idempotency(owner: str, digest: str) -> str:
    """String: the job that an idempotency key made."""
    return f"{_ROOT}:owner:{owner}:idempotency:{digest}"


def requests(owner: str, minute: int) -> str:
    """String: how many requests were made in that minute."""
    return f"{_ROOT}:owner:{owner}:requests:{minute}"


def turns(model_id: str) -> str:
    """Sorted set: jobs with waiting parts, the next to be served first."""
    return f"{_ROOT}:model:{model_id}:turns"


def bell(model_id: str) -> str:
    """List: holds one item to wake an idle worker."""
    return f"{_ROOT}:model:{model_id}:bell"


def leases(model_id: str) -> str:
    """Sorted set: parts being worked on, by deadline."""
    return f"{_ROOT}:model:{model_id}:leases"


def unfinished(model_id: str) -> str:
    """Sorted set: jobs that have not ended, by the time they were accepted."""
    return f"{_ROOT}:model:{model_id}:unfinished"


def backlog(model_id: str) -> str:
    """Hash: owner -> animals still to be made."""
    return f"{_ROOT}:model:{model_id}:backlog"


def workers(model_id: str) -> str:
    """Sorted set: workers with the model loaded, by deadline."""
    return f"{_ROOT}:model:{model_id}:workers"


def counters(model_id: str) -> str:
    """Hash: name -> total, and `advanced_at`, when an animal last ended."""
    return f"{_ROOT}:model:{model_id}:counters"
