"""The service from Python. Nothing here loads torch."""

import os
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from pydantic_core import to_json

from dartide.downloads import Download, in_parallel
from dartide.inputs import File, inputs_of, read_upload
from dartide.output import Folder
from dartide.transport import ServiceError, Transport
from dartide_core.spec.answers import Asset, Failure, Job, JobList, JobSummary, Model
from dartide_core.spec.documents import RequestLike, Row, read_file, rows_of
from dartide_core.spec.files import replacing
from dartide_core.spec.pictures import BoxLike

JobLike = str | JobSummary  # a string is a job's id
_Part = tuple[str, tuple[str, bytes]]  # a form's field, and a file's name and content

_JSON = "application/json"
_PAGE = 200
_POLL_SECONDS = 0.5  # for more animals; the end of a job is heard at once
_LONG_POLL_SECONDS = 30


class Client:
    """Calls are repeated for up to `patience` seconds while the service is down or busy.

    Every submission carries an idempotency key, so a repeat never makes a second job. The API key
    defaults to DARTIDE_API_KEY. Refusals raise ServiceError.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        api_key: str | None = None,
        *,
        patience: float = 600,
        connections: int = 8,
    ) -> None:
        key = (api_key or os.environ.get("DARTIDE_API_KEY", "")).strip()
        self._transport, self._connections = Transport(url, key, patience), connections

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def model(self) -> Model:
        """The species, directions, defaults and limits."""
        return self._transport.ask(Model, "GET", "/model")

    def generate(
        self,
        request: RequestLike | Iterable[RequestLike],
        /,
        *,
        inputs: Iterable[object] = (),
        mesh: File | None = None,
        **fields: object,
    ) -> list[Download]:
        """Submit, wait and fetch into memory. For large numbers, `submit` and then `save`."""
        body = _body(rows_of(request, fields))
        return list(self.download(self._post(*body, _LONG_POLL_SECONDS, _parts(inputs, mesh))))

    def reconstruct(
        self,
        picture: File | bytes,
        /,
        *,
        mask: File | bytes | None = None,
        box: BoxLike | None = None,
        refine: bool = True,
        **fields: object,
    ) -> list[Download]:
        """As `Model.reconstruct`."""
        files = {"picture": picture} | ({} if mask is None else {"mask": mask})
        parts = [(name, (name, read_upload(file, name))) for name, file in files.items()]
        corners = box if box is None or isinstance(box, str) else ",".join(map(str, box))
        request = to_json(fields | {"box": corners, "refine": refine})
        job = self._post("/reconstruct", request, _JSON, _LONG_POLL_SECONDS, parts)
        return list(self.download(job))

    def submit(
        self,
        request: RequestLike | Iterable[RequestLike] | PathLike[str],
        /,
        *,
        inputs: Iterable[object] = (),
        mesh: File | None = None,
        wait: float = 0,
        idempotency_key: str | None = None,
        webhook: str | None = None,
    ) -> Job:
        """Queue one request, several, or a request file given as a Path."""
        if isinstance(request, PathLike):
            body = "/batches", *read_file(Path(request))
        else:
            body = _body(rows_of(request, {}))
        return self._post(*body, wait, _parts(inputs, mesh), idempotency_key, webhook)

    def edit(self, asset: str | Asset, /, **changes: object) -> list[Download]:
        """An earlier animal with these request fields changed."""
        body = to_json({"asset": asset if isinstance(asset, str) else asset.id} | changes)
        return list(self.download(self._post("/edit", body, _JSON, _LONG_POLL_SECONDS)))

    def job(
        self, job: JobLike, *, offset: int = 0, limit: int | None = None, wait: float = 0
    ) -> Job:
        """Its status now, and one page of its animals."""
        params = {"offset": offset, "limit": limit, "wait": wait}
        return self._transport.ask(Job, "GET", _path(job), params=params)

    def jobs(self) -> Iterator[JobSummary]:
        """This key's jobs, the newest first."""
        path: str | None = "/jobs"
        seen = set()  # A new job pushes the others on to later pages.
        while path:
            page = self._transport.ask(JobList, "GET", path)
            yield from (job for job in page.jobs if job.id not in seen)
            seen |= {job.id for job in page.jobs}
            path = page.next

    def wait(self, job: JobLike, timeout: float = float("inf")) -> Job:
        """The job once it has ended, with its first page. Raises TimeoutError."""
        deadline = time.monotonic() + timeout
        while True:
            left = max(0, deadline - time.monotonic())
            if self.job(job, limit=1, wait=min(left, _LONG_POLL_SECONDS)).ended:
                return self.job(job)
            if time.monotonic() >= deadline:
                raise TimeoutError(f"the job has not ended after {timeout:g} s")

    def cancel(self, job: JobLike) -> Job:
        """Stop it, and keep what is finished."""
        return self._transport.ask(Job, "POST", f"{_path(job)}/cancel")

    def delete(self, job: JobLike) -> None:
        """Remove it and its files. A job that is already gone is no error."""
        try:
            self._transport.read("DELETE", _path(job))
        except ServiceError as error:
            if error.code != "not_found":
                raise

    def results(self, job: JobLike) -> Iterator[Asset | Failure]:
        """Every animal once and in order, as each ends. A cancelled job ends in ServiceError."""
        if isinstance(job, Job) and len(job.assets) == job.progress.total:
            yield from job.assets
            return
        index, missing, wait = 0, 0, 0.0
        while True:
            page = self.job(job, offset=index, limit=_PAGE, wait=wait)
            both: list[Asset | Failure] = [*page.assets, *page.failures]
            ended = {result.index: result for result in both}
            end = min(index + _PAGE, page.progress.total)
            while index < end and (index in ended or page.ended):
                if index in ended:
                    yield ended[index]
                else:
                    missing += 1
                index += 1
            if index == page.progress.total:
                break
            wait = 0 if index == end else _POLL_SECONDS
        if missing:
            raise ServiceError(f"job {page.id} is {page.status}: {missing} animals were not made")

    def fetch(self, asset: Asset) -> Download:
        """All the files of one animal."""
        files = {key: self._transport.read("GET", path) for key, path in asset.files.items()}
        return Download(asset, files)

    def download(
        self,
        job: JobLike,
        wanted: Callable[[Asset], bool] = lambda asset: True,
        on_failure: Callable[[Failure], object] | None = None,
    ) -> Iterator[Download]:
        """A job's animals in order, fetched in parallel while it runs.

        A failed animal goes to `on_failure`, or raises ServiceError after the others have arrived.
        """
        errors: list[ServiceError] = []

        def assets() -> Iterator[Asset]:
            try:
                for result in self.results(job):
                    if isinstance(result, Asset):
                        if wanted(result):
                            yield result
                    elif on_failure:
                        on_failure(result)
                    else:
                        errors.append(ServiceError(described(result), field=result.field))
            except ServiceError as error:  # What is on its way is still worth having.
                errors.insert(0, error)

        yield from in_parallel(self.fetch, assets(), self._connections)
        if errors:
            raise errors[0]

    def save(self, job: JobLike, folder: str | PathLike[str] = "out") -> list[Path]:
        """Write a job's animals as `dartide generate` does. Those already there are not fetched."""
        paths: list[Path] = []
        with Folder(Path(folder), paths.append) as out:
            for animal in self.download(job, lambda asset: not out.has(asset.recipe, asset.label)):
                out.add(animal, animal.asset.label)
        return paths

    def archive(self, job: JobLike, path: str | PathLike[str]) -> None:
        """Wait for a job to end, and write its ZIP."""

        def attempt() -> None:
            answer = self._transport.stream("GET", f"{_path(job)}/archive")
            with answer as response, replacing(Path(path)) as file:
                file.writelines(response.iter_bytes())

        self.wait(job)
        self._transport.retrying(attempt)

    def _post(
        self,
        route: str,
        content: bytes,
        media_type: str,
        wait: float,
        parts: Sequence[_Part] = (),
        key: str | None = None,
        webhook: str | None = None,
    ) -> Job:
        headers = {"Idempotency-Key": key or secrets.token_hex(16)}
        body: dict[str, Any] = {"content": content}
        if parts:
            body = {"files": [("request", ("request", content, media_type)), *parts]}
        else:
            headers["Content-Type"] = media_type
        params = {"wait": wait, "webhook": webhook}
        return self._transport.ask(Job, "POST", route, headers=headers, params=params, **body)


def described(failure: Failure) -> str:
    """One line that names the animal."""
    named = failure.recipe is None or failure.message.startswith(f"{failure.name} ")
    return failure.message if named else f"{failure.name}: {failure.message}"


def _parts(inputs: Iterable[object], mesh: File | None) -> list[_Part]:
    parts = [("input", each) for each in sorted(inputs_of(inputs).items())]
    return parts + ([("mesh", (Path(mesh).name, read_upload(mesh, "mesh")))] if mesh else [])


def _body(rows: list[Row]) -> tuple[str, bytes, str]:
    """The route, content and media type for one request or several."""
    requests = [data for _, data in rows]
    if len(rows) == 1 and not rows[0][0]:
        return "/generate", to_json(requests[0]), _JSON
    return "/batches", to_json({"requests": requests}), _JSON


def _path(job: JobLike) -> str:
    return f"/jobs/{quote(job if isinstance(job, str) else job.id, safe='')}"
