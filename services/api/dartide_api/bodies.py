"""The body of a submission: a request alone, or a form with files beside its `request`."""

import hashlib
from collections.abc import AsyncGenerator, Collection
from dataclasses import dataclass
from typing import NamedTuple

from fastapi import HTTPException, Request
from python_multipart.exceptions import FormParserError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from dartide_api.limits import MAX_BODY_BYTES, MAX_PARTS
from dartide_core.spec import RequestError
from dartide_core.spec.errors import unknown
from dartide_core.spec.limits import MAX_UPLOAD_BYTES


class Part(NamedTuple):
    field: str
    file_name: str
    media_type: str | None
    content: bytes


@dataclass(frozen=True)
class Body:
    content: bytes  # the request
    media_type: str | None
    parts: tuple[Part, ...] = ()  # the others

    @property
    def digest(self) -> str:
        """The same for a form that is sent again with another boundary."""
        pieces = [self.content, *(x for p in self.parts for x in (p.field.encode(), p.content))]
        return "".join(hashlib.sha256(piece).hexdigest() for piece in pieces)

    def one(self, field: str) -> Part | None:
        if len(found := [part for part in self.parts if part.field == field]) > 1:
            raise RequestError("is given twice", field)
        return found[0] if found else None


async def read(request: Request, max_bytes: int, fields: Collection[str]) -> Body:
    """`max_bytes` bounds the request itself, and `fields` are those that a form may add."""
    media_type = request.headers.get("content-type")
    if not (media_type or "").lower().startswith("multipart/form-data"):
        return Body(b"".join([chunk async for chunk in _chunks(request, max_bytes)]), media_type)
    parts = await _parts(request)
    for part in parts:
        if part.field not in (known := ["request", *fields]):
            raise RequestError(unknown("form field", part.field, known))
    own = Body(b"", None, parts).one("request") or Part("request", "", None, b"{}")
    if len(own.content) > max_bytes:
        raise _too_large(max_bytes)
    return Body(own.content, own.media_type, tuple(part for part in parts if part is not own))


async def _parts(request: Request) -> tuple[Part, ...]:
    """A browser sends the fields that were left empty too."""
    most = {"max_files": MAX_PARTS, "max_fields": MAX_PARTS, "max_part_size": MAX_UPLOAD_BYTES}
    try:
        parser = MultiPartParser(request.headers, _chunks(request, MAX_UPLOAD_BYTES), **most)
        form = await parser.parse()
    except (MultiPartException, FormParserError) as error:
        raise RequestError(f"the form cannot be read: {str(error)[:100]!r}") from None
    parts = [
        Part(name.strip().casefold(), value.filename or "", value.content_type, await value.read())
        if isinstance(value, UploadFile)
        else Part(name.strip().casefold(), "", None, value.encode())
        for name, value in form.multi_items()
    ]
    await form.close()
    return tuple(part for part in parts if part.content or part.file_name)


async def _chunks(request: Request, max_bytes: int) -> AsyncGenerator[bytes, None]:
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise _too_large(max_bytes)
    size = 0
    async for chunk in request.stream():
        if (size := size + len(chunk)) > max_bytes:
            raise _too_large(max_bytes)
        yield chunk


def _too_large(max_bytes: int) -> HTTPException:
    hint = "send many requests to /batches" if max_bytes == MAX_BODY_BYTES else "send less at once"
    return HTTPException(413, f"the body is over {max_bytes} bytes; {hint}")
