"""The bounds that HTTP adds to those of a request."""

from dartide_common.settings import Settings
from dartide_core.spec import answers, limits

MAX_BODY_BYTES = 64 * 1024
MAX_PARTS = 256  # of a form
MAX_WAIT_SECONDS = 300
MAX_OFFSET = 2**31
MAX_PAGE, DEFAULT_PAGE = limits.MAX_COUNT, 1000
MAX_JOBS, DEFAULT_JOBS = 1000, 100
MAX_SHEET = 256


def batch_animals(settings: Settings) -> int:
    """A job that the queue could never hold is a bad request, not one to send again."""
    return min(limits.MAX_BATCH, settings.queue_limit)


def stated(settings: Settings) -> answers.Limits:
    return answers.Limits(
        count=limits.MAX_COUNT,
        seed=limits.MAX_SEED,
        guidance=limits.MAX_GUIDANCE,
        steps=limits.MAX_STEPS,
        height=limits.MAX_HEIGHT,
        triangles=limits.MAX_TRIANGLES,
        lods=limits.MAX_LODS,
        body_bytes=MAX_BODY_BYTES,
        batch_bytes=limits.MAX_REQUEST_FILE_BYTES,
        upload_bytes=limits.MAX_UPLOAD_BYTES,
        pixels=limits.MAX_PIXELS,
        batch_animals=batch_animals(settings),
        queued_animals=settings.queue_limit,
        requests_per_minute=settings.rate_limit if settings.api_keys else None,
        wait=MAX_WAIT_SECONDS,
        limit=MAX_PAGE,
    )
