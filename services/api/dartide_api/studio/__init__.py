"""The studio: a static page that uses only the public API. It holds no data, so needs no key."""

import base64
import hashlib
import re
from functools import cache
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.staticfiles import StaticFiles

router = APIRouter(include_in_schema=False)

_PAGE = Path(__file__).parent / "page"
_FILES = StaticFiles(directory=_PAGE)


@router.get("/")
async def page(request: Request) -> Response:
    return await file("index.html", request)


@router.get("/studio/{path:path}")
async def file(path: str, request: Request) -> Response:
    response = await _FILES.get_response(path, request.scope)
    if path.endswith(".js"):  # Windows's registry may name a type that browsers will not run.
        response.headers["Content-Type"] = "text/javascript; charset=utf-8"
    response.headers["Cache-Control"] = "no-cache"  # An upgrade must not mix old and new modules.
    response.headers["Content-Security-Policy"] = _policy()
    return response


@cache
def _policy() -> str:
    """Nothing from another origin, no frame around the page, no inline script but its imports."""
    html = (_PAGE / "index.html").read_text("utf-8")
    (imports,) = re.findall(r'<script type="importmap">(.*?)</script>', html, re.DOTALL)
    digest = base64.b64encode(hashlib.sha256(imports.encode()).digest()).decode()
    return (
        f"default-src 'self'; script-src 'self' 'sha256-{digest}'; img-src 'self' blob:; "
        "connect-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
