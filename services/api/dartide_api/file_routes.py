"""Collecting files: one, a contact sheet, or all of a job's."""

from itertools import chain
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Path, Query, Response
from fastapi.responses import StreamingResponse

from dartide_api import limits
from dartide_api.archive import archive
from dartide_api.backend import AppBackend, Backend
from dartide_api.callers import Downloader, OwnJob, own_job
from dartide_api.pages import Offset
from dartide_common import jobs
from dartide_core.mesh.sheet import sheet_of_thumbnails
from dartide_core.spec import Format, Output

router = APIRouter(tags=["files"])

_MEDIA_TYPES: dict[Format, str] = {
    "glb": "model/gltf-binary",
    "obj": "application/zip",
    "skeleton": "model/gltf-binary",
    "ply": "text/plain",
    "thumbnail": "image/png",
    "turntable": "image/png",
}


def _binary(*media_types: str) -> dict[str, Any]:
    content: dict[str, Any] = {media_type: {} for media_type in media_types}
    return {"response_class": Response, "responses": {200: {"content": content}}}


@router.get("/files/{job_id}/{index}/{name}", **_binary(*_MEDIA_TYPES.values()))
def read_file(
    job_id: str,
    index: Annotated[int, Path(ge=0)],
    name: str,
    owner: Downloader,
    backend: AppBackend,
) -> Response:
    """A file of a finished animal. Take the path from the job."""
    for asset in jobs.assets(backend.redis, own_job(job_id, owner, backend), index, 1):
        for output in asset.recipe.outputs():
            if name == jobs.download_name(asset.name, output):
                content = _content(backend, job_id, index, output)
                return Response(content, media_type=_MEDIA_TYPES[output.format])
    raise HTTPException(404, "the job has no such file")


@router.get("/jobs/{job_id}/sheet", **_binary("image/jpeg"))
def sheet(
    job: OwnJob,
    backend: AppBackend,
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, le=limits.MAX_SHEET)] = limits.MAX_SHEET,
) -> Response:
    """A contact sheet of the thumbnails that are finished."""
    assets = jobs.assets(backend.redis, job, offset, limit)
    if not (shown := [asset for asset in assets if "thumbnail" in asset.files]):
        raise HTTPException(404, 'no thumbnail is finished here; "formats" must hold "thumbnail"')
    cells = ((a.name, _content(backend, job.id, a.index, Output("thumbnail"))) for a in shown)
    return Response(sheet_of_thumbnails(cells), media_type="image/jpeg")


@router.get("/jobs/{job_id}/archive", **_binary("application/zip"))
def read_archive(job: OwnJob, backend: AppBackend) -> Response:
    """A ZIP of an ended job's animals, with their `manifest.json`."""
    if not job.ended:
        message = f"the job is still {job.status}; wait for it to end, or cancel it"
        raise HTTPException(409, message)
    pieces = archive(backend.redis, job, lambda *file: _content(backend, job.id, *file))
    headers = {"Content-Disposition": f'attachment; filename="animals-{job.id}.zip"'}
    whole = chain([next(pieces)], pieces)  # A store that is away or empty can still be refused.
    return StreamingResponse(whole, media_type="application/zip", headers=headers)


def _content(backend: Backend, job_id: str, index: int, output: Output) -> bytes:
    if (content := backend.store.get(job_id, jobs.stored_name(index, output))) is None:
        raise HTTPException(404, "the file is gone; post its recipe to make it again")
    return content
