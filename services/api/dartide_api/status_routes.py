"""The model, health and metrics. Only the model needs a key."""

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from dartide_api import limits
from dartide_api.backend import AppBackend
from dartide_api.callers import Caller
from dartide_api.metrics import Metrics
from dartide_core.spec import answers
from dartide_core.spec.fields import CLIPS

router = APIRouter(tags=["service"])


@router.get("/model")
async def model(owner: Caller, backend: AppBackend) -> answers.Model:
    """The species, directions, defaults, limits and licence."""
    manifest = backend.manifest
    return answers.Model(
        **dict(answers.EngineModel.of(manifest)),
        points=answers.EngineModel.of(manifest.points) if manifest.points else None,
        reconstructs=backend.reconstructs,
        directions=manifest.directions,
        components=manifest.components,
        clips=CLIPS if manifest.engine == "mesh" else (),
        texture_sizes=backend.sizes.allowed,
        esrgan=backend.sizes.esrgan,
        limits=limits.stated(backend.settings),
    )


@router.get("/healthz")
async def healthz() -> answers.Health:
    """The API is alive."""
    return answers.Health()


@router.get("/readyz")
def readyz(backend: AppBackend) -> answers.Health:
    """Redis answers, and a worker has this model loaded."""
    if not backend.queue.workers():
        raise HTTPException(503, "no worker has this model loaded yet", {"Retry-After": "1"})
    return answers.Health()


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(backend: AppBackend) -> Response:
    """For Prometheus."""
    return Response(generate_latest(Metrics(backend)), media_type=CONTENT_TYPE_LATEST)
