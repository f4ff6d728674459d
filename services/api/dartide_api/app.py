"""The FastAPI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from dartide_api import file_routes, job_routes, status_routes, studio, submit_routes
from dartide_api.backend import Backend
from dartide_api.chores import doing_chores
from dartide_api.errors import handle_errors
from dartide_api.guard import Guard
from dartide_api.openapi import complete
from dartide_core.spec.answers import ErrorBody


def create_app(backend: Backend) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with backend.watcher.running(), doing_chores(backend):
            yield

    app = FastAPIOffline(
        title="DART-IDE",
        summary="Generates textured, rigged quadrupeds.",
        version="1",
        redoc_url=None,
        static_url="/docs/static",
        redirect_slashes=False,
        lifespan=lifespan,
        generate_unique_id_function=lambda route: route.name,
        responses={codes: {"model": ErrorBody} for codes in ("4XX", "5XX")},
    )
    app.state.backend = backend
    app.add_middleware(Guard, local=not backend.settings.api_keys)
    handle_errors(app)
    for routes in (submit_routes, job_routes, file_routes, status_routes, studio):
        app.include_router(routes.router)
    complete(app.openapi(), backend)
    return app
