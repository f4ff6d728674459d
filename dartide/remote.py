"""The command line's batches on a server."""

import hashlib
import json
import re
from typing import TYPE_CHECKING

from dartide.client import Client, described
from dartide.transport import ServiceError
from dartide_core.spec import RequestError
from dartide_core.spec.answers import Failure, Job
from dartide_core.spec.batch import Row, with_seeds

if TYPE_CHECKING:
    from dartide.generation import Run


def order(client: Client, model: str, rows: list[Row], salt: str, run: "Run") -> None:
    """Seeds are drawn here, so a batch has the same animals wherever and however often it runs."""
    job = _submit(client, model, rows, salt)
    run.start(job.progress.total)
    failures = _collect(client, job, run)
    if job.ended:  # It failed in an earlier run, for a cause that may have passed.
        missing = [each for each in failures if run.needs(each.recipe, each.label)]
        again = [each.recipe.model_dump() | {"name": each.label} for each in missing]
        failures = _collect(client, client.submit(again), run) if again else []
    for failure in failures:
        run.fail(described(failure))


def _collect(client: Client, job: Job, run: "Run") -> list[Failure]:
    failures: list[Failure] = []
    for animal in client.download(job, lambda a: run.needs(a.recipe, a.label), failures.append):
        run.add(animal, animal.asset.label)
    return failures


def _submit(client: Client, model: str, rows: list[Row], salt: str) -> Job:
    """The job that an earlier run submitted, unless that was cancelled or is gone."""
    requests = with_seeds(rows, salt)
    key = json.dumps([salt, model, requests])
    try:
        while True:
            key = hashlib.sha256(key.encode()).hexdigest()
            if (job := client.submit(requests, idempotency_key=key)).status != "cancelled":
                return job
    except ServiceError as error:
        if error.status != 422:
            raise
        # The server counts requests, and the user's file has rows or lines.
        places = {f"request {number}": place for number, (place, _) in enumerate(rows, 1)}
        message = re.sub(r"request \d+", lambda at: places.get(at[0], at[0]), str(error))
        if not rows[0][0]:  # They came from arguments, and have no places.
            message = message.removeprefix(": ").partition("; also check")[0]
        raise RequestError(message) from None
