"""Every refusal has one JSON shape."""

import logging
from collections.abc import Mapping

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from redis import OutOfMemoryError, RedisError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from dartide_common.store import StoreError, StoreFull
from dartide_core.spec import RequestError
from dartide_core.spec.answers import Error, ErrorBody
from dartide_core.spec.request import explain

_CODES = {
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    409: "conflict",
    413: "too_large",
    422: "invalid_request",
    429: "too_many_requests",
    500: "internal_error",
    503: "unavailable",
    507: "storage_full",
}
_SOON = {"Retry-After": "1"}

log = logging.getLogger(__name__)


def refusal(
    status: int,
    message: str,
    field: str | None = None,
    place: str | None = None,
    headers: Mapping[str, str] | None = None,
) -> Response:
    code = _CODES.get(status, "bad_request")
    error = Error(code=code, message=message, field=field, place=place or None)
    return JSONResponse(ErrorBody(error=error).model_dump(), status, headers)


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(RequestError)
    async def bad_request(request: Request, error: RequestError) -> Response:
        return refusal(422, str(error), error.field, error.place)

    @app.exception_handler(RequestValidationError)
    async def bad_parameter(request: Request, error: RequestValidationError) -> Response:
        faults = [fault | {"loc": fault["loc"][1:]} for fault in error.errors()]
        return await bad_request(request, explain(faults))

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        headers = dict(error.headers or {})
        path = getattr(request.scope.get("route"), "path", None)
        if error.status_code == 405 and (methods := app.openapi()["paths"].get(path)):
            # Starlette names only the methods of the first route that has this path.
            headers["Allow"] = ", ".join(methods).upper()
        return refusal(error.status_code, error.detail, headers=headers)

    @app.exception_handler(ClientDisconnect)
    async def cut_short(request: Request, error: ClientDisconnect) -> Response:
        return refusal(400, "the body was cut short")

    @app.exception_handler(RedisError)
    async def no_redis(request: Request, error: RedisError) -> Response:
        if isinstance(error, OutOfMemoryError):
            return refusal(507, "Redis has no memory left; delete jobs, or raise its maxmemory")
        message = f"Redis cannot be used ({type(error).__name__}); try again"
        return refusal(503, message, headers=_SOON)

    @app.exception_handler(StoreError)
    async def no_store(request: Request, error: StoreError) -> Response:
        if isinstance(error, StoreFull):
            return refusal(507, str(error))
        log.warning("The store failed: %s", str(error.__cause__).partition("\n")[0])
        return refusal(503, f"{error}; try again", headers=_SOON)

    @app.exception_handler(Exception)
    async def fault(request: Request, error: Exception) -> Response:
        return refusal(500, "the server met a fault; its log has the details")
