"""The command line's batches on a server."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from dartide.client import Client, described
from dartide.inputs import read_upload
from dartide.transport import ServiceError
from dartide_core.spec import RequestError
from dartide_core.spec.answers import Failure, Job
from dartide_core.spec.batch import Row, with_seeds
from dartide_core.spec.inputs import named

if TYPE_CHECKING:
    from dartide.generation import Run


@dataclass(frozen=True)
class Errand:
    client: Client
    inputs: Sequence[Path]
    mesh: Path | None
    run: "Run"

    def order(self, rows: list[Row], salt: str) -> None:
        """Seeds are drawn here, so a batch has the same animals wherever it runs."""
        run, job = self.run, self._submit(rows, salt)
        run.start(job.progress.total)
        failures = self._collect(job)
        if job.ended:  # It failed in an earlier run, for a cause that may have passed.
            missing = [(f.recipe, f.label) for f in failures if f.recipe]
            again = [r.model_dump() | {"name": name} for r, name in missing if run.needs(r, name)]
            failures = self._collect(self._send(again)) if again else []
        for failure in failures:
            run.fail(described(failure))

    def _send(self, requests: list[dict[str, object]], key: str | None = None) -> Job:
        return self.client.submit(requests, inputs=self.inputs, mesh=self.mesh, idempotency_key=key)

    def _collect(self, job: Job) -> list[Failure]:
        failures: list[Failure] = []
        needs = self.run.needs
        for animal in self.client.download(
            job, lambda a: needs(a.recipe, a.label), failures.append
        ):
            self.run.add(animal, animal.asset.label)
        return failures

    def _submit(self, rows: list[Row], salt: str) -> Job:
        """The job that an earlier run submitted, unless that was cancelled or is gone."""
        requests, model = with_seeds(rows, salt), self.client.model()
        files = named(read_upload(file, "mesh") for file in [self.mesh] if file)
        key = json.dumps([salt, model.id, model.points and model.points.id, requests, *files])
        try:
            while True:
                key = hashlib.sha256(key.encode()).hexdigest()
                if (job := self._send(requests, key)).status != "cancelled":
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
